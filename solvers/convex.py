"""The convex programs: the weighted Lasso, its path, basis pursuit and the square-root Lasso."""

from __future__ import annotations

from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .conic.problem import checked_problem
from .implied import solve
from .operators import MatrixLike, is_plain
from .path import Path
from .program import (
    Bounds,
    InputError,
    Program,
    Warmth,
    checked_penalty,
    checked_point,
    checked_program,
    checked_radius,
    per_column,
    real_array,
)
from .solution import Solution
from .solving import Backend
from .toy import TOY, solve_toy

SPARSE = 1 / 3  # Along a sweep, an exact fit with more nonzeros, of m, is no start for the next.


def _solve_as_given(
    program: Program, weights: ArrayLike | None, start: ArrayLike | Warmth | None, backend: str
) -> Solution:
    n, reported = len(program.low), program.weights
    if weights is not None and weights is not reported:
        reported = per_column("weights", weights, n, 1.0)
    reported = reported.copy()
    if type(start) is Warmth and program.interpolates:
        nonzeros = 0 if start.x is None else np.count_nonzero(start.x)
        if program.data.size <= TOY or nonzeros > SPARSE * len(program.y):
            start.x = start.memory = None
    if not isinstance(start, Warmth):  # A sweep hands on the last solve's own.
        start = Warmth(None if start is None else checked_point("start", start, n))
    return solve(program, reported, backend, start)


def _solve_conic(
    start: ArrayLike | Warmth | None, backend: str, *given: Any, **fit: Any
) -> Solution:
    from .conic import engine

    problem = checked_problem(*given, **fit)
    if isinstance(start, Warmth):
        return engine.solve_next(problem, start)
    x = None if start is None else problem.checked_point("start", start)
    return engine.solve(problem, backend, x)


def weighted_lasso(
    A: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    penalty: float,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    linear: ArrayLike | None = None,
    start: ArrayLike | None = None,
    backend: Backend = "native",
) -> Solution:
    """Minimise ``0.5 * ||y - A x||^2 + penalty * (sum(weights * |x|) + linear @ x)``.

    This is Zhang et al.'s (3). Their ``h`` in (5) is ``penalty / m``.

    Parameters
    ----------
    A, y
        Real or complex, of shapes ``(m, n)`` and ``(m,)``. ``A`` may be a SciPy or PyLops operator.
        If ``y`` has several columns, so has ``x``, and ``|x|`` holds the norms of its rows.
    weights
        ``n`` values in ``[0, inf]``, or one for each block; by default 1. A zero weight leaves its
        coordinate free; an infinite one holds it at zero.
    penalty
        A positive number.
    blocks
        A size, or a label for each entry. Then ``|x|`` holds the blocks' 2-norms, in the order of
        their sorted labels.
    bounds
        ``(low, high)``, each a number, ``n`` numbers or None. Only for real entries without blocks.
    linear
        ``n`` signed coefficients, by default 0. Only for a stored real matrix without blocks.
    start
        A nearby solution to start from.
    backend
        ``"native"`` for the Numba kernels, or ``"cvxpy"``.

    Returns
    -------
    Solution
        The minimiser, with its status and certificate.

    Examples
    --------
    >>> solution = weighted_lasso([[1, 0, 0], [0, 1, 0]], [3, 3], penalty=0.5)
    >>> solution.x.tolist(), solution.status.value, solution.certificate.unique
    ([2.5, 2.5, 0.0], 'optimal', True)
    """
    penalty = checked_penalty(penalty)
    simple = start is None and blocks is None and linear is None and backend == "native"
    if simple and (solution := solve_toy(A, y, weights, bounds, penalty, 0.0, 0.0)):
        return solution
    if linear is not None and hasattr(A, "tocsc"):
        A = real_array("A", A)
    if not is_plain(A, y, blocks):
        if linear is not None:
            raise InputError("linear needs a stored real matrix, one real y and no blocks")
        return _solve_conic(start, backend, A, y, weights, blocks, bounds, penalty=penalty)
    program = checked_program(A, y, weights, penalty, bounds, linear)
    return _solve_as_given(program, weights, start, backend)


def basis_pursuit(
    A: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    radius: float = 0.0,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    start: ArrayLike | None = None,
    backend: Backend = "native",
) -> Solution:
    """Minimise ``sum(weights * |x|)`` subject to ``||y - A x|| <= radius``.

    With no radius, this is Zhang et al.'s (4), and Stojnic's (4), (10) and (27).

    Parameters
    ----------
    A, y, weights, blocks, bounds, start, backend
        As in `weighted_lasso`.
    radius
        At least 0. If no ``x`` within the bounds meets it, the status is ``infeasible``.

    Returns
    -------
    Solution
        The minimiser, with its status and certificate.

    Examples
    --------
    >>> basis_pursuit([[1, 0, 1], [0, 1, 1]], [2, 2]).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    >>> basis_pursuit([[1, 0], [0, 1]], [9, 3], radius=5).x.round(12).tolist()
    [5.0, 0.0]
    """
    radius = checked_radius(radius)
    cold = start is None or (isinstance(start, Warmth) and not radius)  # No warmth repays in a toy.
    simple = cold and blocks is None and backend == "native"
    if simple and (solution := solve_toy(A, y, weights, bounds, 0.0, radius, 0.0)):
        return solution
    if not is_plain(A, y, blocks):
        return _solve_conic(start, backend, A, y, weights, blocks, bounds, radius=radius)
    program = checked_program(A, y, weights, 0.0, bounds, None, radius)
    return _solve_as_given(program, weights, start, backend)


def sqrt_lasso(
    A: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    penalty: float,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    start: ArrayLike | None = None,
    backend: Backend = "native",
) -> Solution:
    """Minimise ``||y - A x|| + penalty * sum(weights * |x|)``.

    Its penalty need not know the noise's size. A small enough one gives basis pursuit.

    Parameters
    ----------
    A, y, weights, blocks, bounds, start, backend
        As in `weighted_lasso`.
    penalty
        A positive number, in the units of ``A``.

    Returns
    -------
    Solution
        The minimiser, with its status and certificate.

    Examples
    --------
    >>> sqrt_lasso([[1, 0], [0, 1]], [9, 3], penalty=0.8).x.round(12).tolist()
    [5.0, 0.0]
    """
    ratio = checked_penalty(penalty)
    simple = start is None and blocks is None and backend == "native"
    if simple and (solution := solve_toy(A, y, weights, bounds, 0.0, 0.0, ratio)):
        return solution
    if not is_plain(A, y, blocks):
        return _solve_conic(start, backend, A, y, weights, blocks, bounds, ratio=ratio)
    program = checked_program(A, y, weights, 0.0, bounds, ratio=ratio)
    return _solve_as_given(program, weights, start, backend)


def lasso_path(
    A: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    penalties: ArrayLike,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    backend: Backend = "native",
) -> list[Solution]:
    """Solve `weighted_lasso` at many penalties, from the largest down, with one factorisation.

    Parameters
    ----------
    A, y, weights, blocks, bounds, backend
        As in `weighted_lasso`.
    penalties
        Positive numbers, in any order.

    Returns
    -------
    list of Solution
        One for each penalty, in their order.

    Examples
    --------
    >>> path = lasso_path([[1, 0], [0, 1]], [3, 1], penalties=[0.5, 4, 2])
    >>> [solution.x.tolist() for solution in path]
    [[2.5, 0.5], [0.0, 0.0], [1.0, 0.0]]
    """
    levels = real_array("penalties", penalties)
    if levels.ndim != 1:
        raise InputError(f"penalties must be a list of numbers, not of shape {levels.shape}")
    order = (-levels).argsort(kind="stable")
    falling = levels[order]
    if len(levels) and not (falling[0] < inf and falling[-1] > 0):  # NaN is sorted last.
        place = (~(np.isfinite(levels) & (levels > 0))).argmax()
        checked_penalty(levels[place].item(), f"penalties[{place}]")
    if is_plain(A, y, blocks):
        program = checked_program(A, y, weights, 1.0, bounds)
        path = Path(program, per_column("weights", weights, len(program.low), 1.0).copy(), backend)
        solutions = path.along(falling)
    else:
        from .conic.path import Path as CurvedPath

        problem = checked_problem(A, y, weights, blocks, bounds)
        solutions = CurvedPath(problem, backend).along(falling)
    return [solutions[place] for place in order.argsort().tolist()]
