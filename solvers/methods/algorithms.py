"""The recovery algorithms of Zhang et al., Sections III and IV.

With a ``belief`` (the prior probability that each entry is 1) and ``noise_std``, an algorithm
recovers a binary signal: it starts from the guess ``belief >= 1/2``, minimises
``0.5 * ||y - A x||^2 + noise_std^2 * weights @ e`` over that guess's errors ``e`` in [0, 1], and
flips the entries with ``e >= 1/2``.

Without a belief, `bpdn`, `irl1`, `sdrl1` and `isd` recover a real signal, by weighted Lassos if
``penalty`` is given and else by weighted basis pursuit, within a ``radius`` if that is given.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Numbers
from ..conic.problem import checked_problem
from ..operators import MatrixLike, is_plain
from ..program import (
    Bounds,
    InputError,
    Unchanging,
    checked_belief,
    checked_count,
    checked_number,
    checked_penalty,
    checked_program,
    checked_radius,
    checked_variance,
    checked_weights,
    per_column,
)
from ..solving import Backend
from .recovery import Recovery, Trail
from .reweighting import Enquiry, Recipe, reweight, reweight_blocks
from .updates import ENERGY, FIXED, INVERSE, JUMP, Update


def _fit(penalty: float | None, radius: float) -> tuple[float, float]:
    """The checked penalty and radius, of which at most one is above 0."""
    if penalty is None:
        return 0.0, checked_radius(radius)
    if checked_radius(radius):
        raise InputError(f"penalty={penalty} and radius={radius} each set the fit; give only one")
    return checked_penalty(penalty), 0.0


def _recovery(A: MatrixLike, trail: Trail) -> Recovery:
    return Recovery(trail.estimate(), trail if isinstance(A, Unchanging) else trail[:])


def recover(
    A: MatrixLike,
    y: ArrayLike,
    belief: ArrayLike | None,
    noise_std: float,
    penalty: float | None,
    radius: float,
    bounds: Bounds | None,
    update: Update,
    max_solves: int,
    backend: Backend,
    blocks: ArrayLike | None = None,
) -> Recovery:
    if belief is not None:
        if blocks is not None:
            raise InputError("a belief means a binary signal: give no blocks")
        if penalty is not None or bounds is not None or checked_radius(radius):
            raise InputError("a belief means a binary signal: give no penalty, radius or bounds")
        variance = checked_variance(noise_std)
        if isinstance(A, Enquiry):
            own = belief if isinstance(belief, float) else None
            A.append(Recipe(update, checked_count("max_solves", max_solves), variance, own))
            return Recovery(np.empty(0))
        program = checked_program(A, y, 0.0, variance, (0.0, 1.0))
        prior = checked_belief(belief, len(program.low)).copy()
    elif noise_std != 0 and penalty is None and not checked_radius(radius):
        raise InputError("noisy measurements of a real signal need a penalty or a radius")
    else:
        penalty, radius = _fit(penalty, radius)
        if not is_plain(A, y, blocks):
            problem = checked_problem(A, y, None, blocks, bounds, penalty, radius)
            return reweight_blocks(problem, update, max_solves, backend)
        program, prior = checked_program(A, y, None, penalty, bounds, None, radius), np.empty(0)
    return _recovery(A, reweight(program, prior, update, max_solves, backend))


def reweighted(
    A: MatrixLike,
    y: ArrayLike,
    update: Callable[[Numbers], ArrayLike],
    *,
    weights: ArrayLike | None = None,
    penalty: float | None = None,
    radius: float = 0.0,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Reweighted l1 with your own update of the weights, and the built-in loop's warm starts.

    Parameters
    ----------
    A, y
        As in `weighted_lasso`.
    update
        ``update(estimate)`` gives the next solve's weights, in ``[0, inf]``: one for each entry,
        row or block. The estimate is a copy.
    weights
        Those of the first solve, by default 1.
    penalty
        Solve Lassos with this penalty in place of basis pursuit.
    radius
        Or let basis pursuit miss ``y`` by this much.
    blocks
        As in `weighted_lasso`. Each then has one weight, and its 2-norm stands for ``|x|``.
    bounds
        ``(low, high)``, each a number, ``n`` numbers or None.
    max_solves
        The number of solves, unless one is not optimal.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.

    Examples
    --------
    >>> A, y = [[2, 1, 1], [1, 1, 2]], [1, 1]
    >>> result = reweighted(A, y, lambda x: 1 / (abs(x) + 0.1), weights=[3, 1, 3], max_solves=2)
    >>> result.x.round(12).tolist(), result.iterations[1].weights.round(2).tolist()
    ([0.0, 1.0, 0.0], [10.0, 0.91, 10.0])
    """
    if not callable(update):
        raise InputError("update must be a function that turns an estimate into the next weights")
    penalty, radius = _fit(penalty, radius)

    def updated(estimate: Numbers) -> ArrayLike:
        if (returned := update(estimate)) is None:
            raise InputError("update(estimate) returned None; it must return the next weights")
        return returned

    if not is_plain(A, y, blocks):
        problem = checked_problem(A, y, weights, blocks, bounds, penalty, radius)
        return reweight_blocks(problem, updated, max_solves, backend)
    program = checked_program(A, y, None, penalty, bounds, None, radius)

    def next_weights(estimate: Floats | None) -> Floats:
        if estimate is None:
            first = per_column("weights", weights, len(program.low), 1.0)
            return checked_weights("weights", first, program)
        return checked_weights("update(estimate)", updated(estimate), program)

    return _recovery(A, reweight(program, np.empty(0), next_weights, max_solves, backend))


def bpdn(
    A: MatrixLike,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    radius: float = 0.0,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    backend: Backend = "native",
) -> Recovery:
    """Basis pursuit denoising: one solve with unit weights.

    It is Zhang et al.'s name for the plain Lasso. For ``||y - A x|| <= radius``, give a ``radius``.

    Parameters
    ----------
    A, y
        As in `weighted_lasso`; with a belief, real arrays.
    belief
        For a binary signal, the prior probability that each entry is 1.
    noise_std
        The noise's standard deviation, which a binary signal needs.
    penalty
        For a real signal, solve Lassos with this penalty in place of basis pursuit.
    radius
        Or let basis pursuit miss ``y`` by this much.
    blocks
        As in `weighted_lasso`. Each then has one weight, and its 2-norm stands for ``|x|``.
    bounds
        ``(low, high)`` for a real signal, each a number, ``n`` numbers or None.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.
    """
    update = FIXED, 1.0, 0.0, 0.0
    return recover(A, y, belief, noise_std, penalty, radius, bounds, update, 1, backend, blocks)


def irl1(
    A: MatrixLike,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    radius: float = 0.0,
    blocks: ArrayLike | None = None,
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

    Parameters
    ----------
    A, y
        As in `weighted_lasso`; with a belief, real arrays.
    belief
        For a binary signal, the prior probability that each entry is 1.
    noise_std
        The noise's standard deviation, which a binary signal needs.
    penalty
        For a real signal, solve Lassos with this penalty in place of basis pursuit.
    radius
        Or let basis pursuit miss ``y`` by this much.
    blocks
        As in `weighted_lasso`. Each then has one weight, and its 2-norm stands for ``|x|``.
    bounds
        ``(low, high)`` for a real signal, each a number, ``n`` numbers or None.
    p
        The power, from 0 to 1, of the norm that the weights imitate.
    rho
        A fixed offset, in the units of ``x``.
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
    >>> A, y = [[2, 1, 1], [1, 1, 2]], [1, 1]
    >>> result = irl1(A, y, rho=0.1, max_solves=3)
    >>> len(result.iterations), result.iterations[0].weights.tolist()
    (3, [1.0, 1.0, 1.0])
    """
    if not 0 <= checked_number("p", p, -inf, inf) <= 1:
        raise InputError(f"p={p} must lie between 0 and 1")
    offset = 0.0 if rho is None else checked_number("rho", rho, 0, inf)
    update = INVERSE, float(p), offset, checked_number("noise_std", noise_std, -inf, inf)
    return recover(
        A, y, belief, noise_std, penalty, radius, bounds, update, max_solves, backend, blocks
    )


def sdrl1(
    A: MatrixLike,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    radius: float = 0.0,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Support-driven reweighted l1 (Mansour and Yilmaz): weights 0, 1/2 and 1.

    Parameters
    ----------
    A, y
        As in `weighted_lasso`; with a belief, real arrays.
    belief
        For a binary signal, the prior probability that each entry is 1.
    noise_std
        The noise's standard deviation, which a binary signal needs.
    penalty
        For a real signal, solve Lassos with this penalty in place of basis pursuit.
    radius
        Or let basis pursuit miss ``y`` by this much.
    blocks
        As in `weighted_lasso`. Each then has one weight, and its 2-norm stands for ``|x|``.
    bounds
        ``(low, high)`` for a real signal, each a number, ``n`` numbers or None.
    max_solves
        The most solves to make.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.
    """
    update = ENERGY, 0.0, 0.0, 0.0
    return recover(
        A, y, belief, noise_std, penalty, radius, bounds, update, max_solves, backend, blocks
    )


def isd(
    A: MatrixLike,
    y: ArrayLike,
    belief: ArrayLike | None = None,
    *,
    noise_std: float = 0.0,
    penalty: float | None = None,
    radius: float = 0.0,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    max_solves: int = 10,
    backend: Backend = "native",
) -> Recovery:
    """Threshold iterative support detection (Wang and Yin): weight 0 on the detected support.

    Parameters
    ----------
    A, y
        As in `weighted_lasso`; with a belief, real arrays.
    belief
        For a binary signal, the prior probability that each entry is 1.
    noise_std
        The noise's standard deviation, which a binary signal needs.
    penalty
        For a real signal, solve Lassos with this penalty in place of basis pursuit.
    radius
        Or let basis pursuit miss ``y`` by this much.
    blocks
        As in `weighted_lasso`. Each then has one weight, and its 2-norm stands for ``|x|``.
    bounds
        ``(low, high)`` for a real signal, each a number, ``n`` numbers or None.
    max_solves
        The most solves to make.
    backend
        ``"native"`` or ``"cvxpy"``.

    Returns
    -------
    Recovery
        The estimate, and each solve with its weights and certificate.
    """
    update = JUMP, 0.0, 0.0, 0.0
    return recover(
        A, y, belief, noise_std, penalty, radius, bounds, update, max_solves, backend, blocks
    )
