"""The algorithms that recover only binary signals; `algorithms` states their problem."""

from __future__ import annotations

from typing import Literal

from numpy.typing import ArrayLike

from ..program import InputError, Matrix, checked_number
from ..solving import Backend
from .algorithms import recover
from .recovery import Recovery
from .updates import BELIEF, FIXED, log_odds


def cbir(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike,
    *,
    noise_std: float,
    backend: Backend = "native",
) -> Recovery:
    """Compact belief incorporation-based recovery: one solve with the weights (26).

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    belief
        The prior probability that each entry is 1.
    noise_std
        The noise's standard deviation, above 0.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.
    """
    return bprl1(A, y, belief, noise_std=noise_std, max_solves=1, backend=backend)


def bprl1(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike,
    *,
    noise_std: float,
    variant: Literal["printed", "lagged"] = "printed",
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Binary sparsity-promoting reweighted l1: Algorithm 1, until the estimate repeats.

    The ``"lagged"`` variant takes the sign in (35) from the estimate before the latest flips, so
    its weights may be negative.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    belief
        The prior probability that each entry is 1.
    noise_std
        The noise's standard deviation, above 0.
    variant
        ``"printed"`` or ``"lagged"``.
    max_solves
        The most solves to make.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.

    Examples
    --------
    >>> bprl1([[1, 2, 4]], [5], [0.7, 0.2, 0.4], noise_std=0.1).x.tolist()
    [1.0, 0.0, 1.0]
    """
    if variant not in ("printed", "lagged"):
        raise InputError(f"variant={variant!r} is unknown; use 'printed' or 'lagged'")
    update = BELIEF, float(variant == "lagged"), 0.0, 0.0
    prior = 0.5 if belief is None else belief
    return recover(A, y, prior, noise_std, None, 0.0, None, update, max_solves, backend)


def box_l1(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    *,
    density: float,
    noise_std: float,
    backend: Backend = "native",
) -> Recovery:
    """One solve on a binary signal itself, with the weight ``ln((1 - density) / density)``.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    density
        The prior share of ones.
    noise_std
        The noise's standard deviation, above 0.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.
    """
    update = FIXED, log_odds(checked_number("density", density, 0, 1)), 0.0, 0.0
    return recover(A, y, 0.0, noise_std, None, 0.0, None, update, 1, backend)
