"""The recovery algorithms of Zhang et al., Sections III and IV.

With a ``belief`` (the prior probability that each entry is 1) and ``noise_std``, an algorithm
recovers a binary signal: it starts from the guess ``belief >= 1/2``, minimises
``0.5 * ||y - A x||^2 + noise_std^2 * weights @ e`` over that guess's errors ``e`` in [0, 1], and
flips the entries with ``e >= 1/2``.

Without a belief, `bpdn`, `irl1`, `sdrl1` and `isd` recover a real signal, by weighted Lassos if
``penalty`` is given and else by weighted basis pursuit.
"""

from math import inf
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .convex import Backend, checked_penalty
from .program import (
    Bounds,
    InputError,
    Matrix,
    Unchanging,
    checked_belief,
    checked_number,
    checked_program,
    checked_variance,
)
from .recovery import Recovery
from .reweighting import reweight
from .updates import BELIEF, ENERGY, FIXED, INVERSE, JUMP, Update, log_odds


def _recover(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike | None,
    noise_std: float,
    penalty: float | None,
    bounds: Bounds | None,
    update: Update,
    max_solves: int,
    backend: Backend,
) -> Recovery:
    if belief is not None:
        if penalty is not None or bounds is not None:
            raise InputError("a belief means a binary signal, which takes no penalty or bounds")
        variance = checked_variance(noise_std)
        program = checked_program(A, y, 0.0, variance, (0.0, 1.0))
        prior = checked_belief(belief, len(program.low)).copy()
    elif noise_std != 0 and penalty is None:
        raise InputError("noisy measurements of a real signal need a penalty")
    else:
        strength = 0.0 if penalty is None else checked_penalty(penalty)
        program, prior = checked_program(A, y, None, strength, bounds), np.empty(0)
    trail = reweight(program, prior, update, max_solves, backend)
    return Recovery(trail.estimate(), trail if isinstance(A, Unchanging) else trail[:])


def bpdn(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    bounds: Bounds | None = None,
    backend: Backend = "native",
) -> Recovery:
    """Basis pursuit denoising: one solve with unit weights."""
    update = FIXED, 1.0, 0.0, 0.0
    return _recover(A, y, belief, noise_std, penalty, bounds, update, 1, backend)


def irl1(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    bounds: Bounds | None = None,
    p: float = 0.0,
    rho: float | None = None,
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Iteratively reweighted l1 (Candes, Wakin and Boyd): weights ``(|x| + rho)^(p - 1)``, (36).

    The weights are scaled to a largest of 1. By default ``rho`` after solve t is
    ``max(2^(1 - t) s, 2^-8 s, noise_std / a)``. Here ``s`` is the first solve's largest ``|x|``,
    and ``a`` is the root mean square of ``A``'s entries. For a binary signal ``s`` is 1, and ``a``
    is rounded to a power of two.

    Examples
    --------
    >>> A, y = [[2, 1, 1], [1, 1, 2]], [1, 1]
    >>> result = irl1(A, y, rho=0.1, max_solves=3)
    >>> len(result.iterations), result.iterations[0].weights.tolist()
    (3, [1.0, 1.0, 1.0])
    """
    if not 0 <= checked_number("p", p, -inf, inf) <= 1:
        raise InputError(f"p={p} must lie between 0 and 1")
    offset = 0.0 if rho is None else checked_number("rho", rho, 0, inf)
    update = INVERSE, float(p), offset, checked_number("noise_std", noise_std, -inf, inf)
    return _recover(A, y, belief, noise_std, penalty, bounds, update, max_solves, backend)


def sdrl1(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    bounds: Bounds | None = None,
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Support-driven reweighted l1 (Mansour and Yilmaz): weights 0, 1/2 and 1."""
    update = ENERGY, 0.0, 0.0, 0.0
    return _recover(A, y, belief, noise_std, penalty, bounds, update, max_solves, backend)


def isd(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    bounds: Bounds | None = None,
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Threshold iterative support detection (Wang and Yin): weight 0 on the detected support."""
    update = JUMP, 0.0, 0.0, 0.0
    return _recover(A, y, belief, noise_std, penalty, bounds, update, max_solves, backend)


def cbir(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike,
    *,
    noise_std: float,
    backend: Backend = "native",
) -> Recovery:
    """Compact belief incorporation-based recovery: one solve with the weights (26)."""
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

    Examples
    --------
    >>> bprl1([[1, 2, 4]], [5], [0.7, 0.2, 0.4], noise_std=0.1).x.tolist()
    [1.0, 0.0, 1.0]
    """
    if variant not in ("printed", "lagged"):
        raise InputError(f"variant={variant!r} is unknown; use 'printed' or 'lagged'")
    update = BELIEF, float(variant == "lagged"), 0.0, 0.0
    prior = 0.5 if belief is None else belief
    return _recover(A, y, prior, noise_std, None, None, update, max_solves, backend)


def box_l1(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    *,
    density: float,
    noise_std: float,
    backend: Backend = "native",
) -> Recovery:
    """One solve on a binary signal itself, with the weight ``ln((1 - density) / density)``."""
    update = FIXED, log_odds(checked_number("density", density, 0, 1)), 0.0, 0.0
    return _recover(A, y, 0.0, noise_std, None, None, update, 1, backend)
