"""The method of last resort for a stored matrix: an augmented Lagrangian, by semismooth Newton.

With ``X(u) = shrunk(x + step A^H u, step weights)``, each round solves

    A X(u) + penalty u + damping (u - u_0) = y

for u, moves x to ``X(u)``, and lengthens the step. That equation is the gradient of a convex
function, so a line search makes Newton's method safe. See Li, Sun and Toh (2018) for the Lasso.
"""

from dataclasses import replace
from math import inf, sqrt

import numpy as np

from ...arrays import Numbers
from ...kernels.conditions import TOLERANCE
from ...operators import Operator, real_view
from ..conditions import measure
from ..problem import Answer, Problem, dot, length
from .fitting import Span
from .witness import line_minimum

ROUNDS, STEPS, FAILURES = 50, 80, 4
FIRST, GROWTH, LONGEST = 30.0, 10.0, 1e11  # the step, of ||x|| / ||u||
DAMPING = 1e-2  # the damping times the step, of the square of that ratio
INEXACT = 1e-1  # A round ends when a step could gain only this share of what it has moved.
ROUNDING = 1e-15
RIDGE = 1e-8  # added to A A^H, of its mean eigenvalue, before the rows are made orthonormal
SHARP = 1e-13  # an error that cannot usefully be lowered
LARGEST = 2**26  # entries in the images of the blocks in use
TALLEST, WIDEST = 4096, 8192  # rows, and columns in use, of the matrices that are factorised


def cholesky(rows: Numbers, shift: float) -> Numbers:
    """The lower Cholesky factor of ``rows rows^H + shift I``, shifted further if need be."""
    from scipy.linalg import get_blas_funcs, get_lapack_funcs  # Most solves never come here.

    update = get_blas_funcs("herk" if rows.dtype.kind == "c" else "syrk", (rows,))
    if rows.flags.f_contiguous:
        matrix = update(1.0, rows, lower=True)
    else:
        matrix = update(1.0, rows.T, trans=2, lower=True).conj()
    diagonal, factorise = matrix.diagonal().real.copy(), get_lapack_funcs("potrf", (matrix,))
    while True:
        np.fill_diagonal(matrix, diagonal + shift)
        factor, failed = factorise(matrix, lower=True)
        if not failed or not shift < inf:
            return np.asarray(factor)
        shift = max(100 * shift, 1e-15 * diagonal.max())


def solved(factor: Numbers, values: Numbers, adjoint: bool = False) -> Numbers:
    from scipy.linalg import get_blas_funcs

    solve = get_blas_funcs("trsm", (factor, values))
    columns = values.reshape(len(values), -1)
    return np.asarray(solve(1.0, factor, columns, lower=True, trans_a=2 * adjoint)).reshape(
        values.shape
    )


def whitened(p: Problem) -> tuple[Operator, Numbers]:
    """Nearly orthonormal rows, and the L that turns them into those of A."""
    m, n = p.A.shape
    A, allowed = p.A.formed(), p.weights < inf
    A = A if allowed.all() else A * p.blocks.spread(allowed)
    factor = cholesky(A, RIDGE * n / m) * sqrt(m / n)
    rows = Operator.of(solved(factor, A))
    rows.tight = n / m  # A bound is all that the step sizes need.
    return rows, factor


def on_rows(p: Problem, rows: Operator, factor: Numbers) -> Problem:
    """Basis pursuit on the `whitened` rows. Its dual vector is ``L^H u``."""
    return replace(p, A=rows, y=solved(factor, p.y))


def unwhitened(factor: Numbers, dual: Numbers) -> Numbers:
    return solved(factor, dual, adjoint=True)


def _direction(
    p: Problem, trial: Numbers, step: float, shift: float, misfit: Numbers
) -> tuple[Numbers, Numbers]:
    """Newton's change of u, and the change of ``X(u)`` that it predicts.

    The derivative of X on a block is ``step (kept I + (1 - kept) e e^T)``, with e its direction.
    The first term is the same for all columns of y; the second joins it by Woodbury's formula.
    """
    norms, change = p.blocks.norms(trial), p.zeros()
    (active,) = (norms > step * p.weights).nonzero()
    if not len(active):
        return misfit / shift, change
    rows, blocks = p.blocks.part(active)
    norms = norms[active]
    lost = step * p.weights[active] / norms
    columns, across = p.A.columns(rows), step * (1 - lost)
    factor = cholesky(columns * blocks.spread(np.sqrt(across)), shift)
    radial = blocks.times(trial[rows], np.sqrt(step * lost) / norms)
    images = solved(factor, blocks.images(columns, radial)).swapaxes(0, 1)
    images, rest = real_view(images.reshape(len(active), -1)), solved(factor, misfit)
    coupling = cholesky(images, 1.0)
    along = solved(coupling, solved(coupling, images @ real_view(rest).ravel()), adjoint=True)
    rest = rest - (along @ images).view(rest.dtype).reshape(rest.shape)
    direction = solved(factor, rest, adjoint=True)
    turning = blocks.times(Operator.of(columns).adjoint(direction), across)
    change[rows] = blocks.times(radial, along) + turning
    return direction, change


def _share(
    p: Problem, trial: Numbers, change: Numbers, step: float, gain: float, stiffness: float
) -> float:
    """How much of a Newton step to take. ``stiffness`` is the curvature that X has no part in."""
    cuts = step * p.weights
    x = p.blocks.shrunk(trial, cuts)

    def slope_at(share: float) -> float:
        further = p.blocks.shrunk(trial + share * change, cuts) - x
        return dot(further, change) / step + share * stiffness - gain

    return 1.0 if -gain / 2 <= slope_at(1.0) <= gain / 3 else line_minimum(slope_at, -gain, 1.0)


def _round(p: Problem, start: Answer, step: float, damping: float) -> Answer | None:
    """The next x and u, if their equation can be solved as well as the round needs."""
    blocks, cuts, shift, (x, dual) = p.blocks, step * p.weights, p.penalty + damping, start
    target, trial = p.y + damping * dual, x + step * p.A.adjoint(dual)
    for _ in range(STEPS):
        x = blocks.shrunk(trial, cuts)
        if (used := np.count_nonzero(x)) > WIDEST * x[0].size or used * len(p.y) > LARGEST:
            break
        misfit = target - p.A.forward(x) - shift * dual
        direction, predicted = _direction(p, trial, step, shift, misfit)
        change, gain = step * p.A.adjoint(direction), dot(misfit, direction)
        moved = length(x - start[0]) ** 2 / step + damping * length(dual - start[1]) ** 2
        if not gain > INEXACT * moved or length(misfit) <= ROUNDING * (
            1 + length(trial * (x != 0))
        ):
            # Rounding spoils X(u) in proportion to the step, but not the predicted change.
            ending = blocks.norms(trial + change) >= cuts * (1 - ROUNDING)
            return blocks.times(x + predicted, ending), dual + direction
        share = _share(p, trial, change, step, gain, shift * length(direction) ** 2)
        trial, dual = trial + share * change, dual + share * direction
    return None


def _rounds(p: Problem, start: Answer, goal: float, unit: float) -> Answer:
    """The best answer that the rounds reach."""
    best, least, reach, growth, failures = start, inf, FIRST, GROWTH, 0
    usual = max(length(start[0]), 1e-3) / max(length(start[1]), 1e-3)
    unit = unit or usual
    for _ in range(ROUNDS):
        if (ended := _round(p, start, reach * unit, DAMPING * unit / reach)) is None:
            reach, growth = reach / growth, max(sqrt(growth), 2.0)
            if (failures := failures + 1) > FAILURES:
                break
            continue
        x, dual = start = ended
        answer = p.snapped(x), dual
        error = measure(p, *answer).error
        stalled = least < TOLERANCE / 10 and error > least / 2
        if error < least:
            best, least = answer, error
        if stalled or least <= goal or error == inf:
            break
        reach = min(reach * growth, LONGEST * (usual / unit))
    return best


def polished(p: Problem, start: Answer, goal: float = SHARP, unit: float = 0.0) -> Answer:
    """Solve a Lasso or basis pursuit without bounds, as far as rounding allows or to ``goal``.

    Costless blocks are projected out first, since they may have to be huge. A ``unit`` replaces
    ``||x|| / ||u||`` as that of the steps.
    """
    free = p.weights == 0
    if not free.any():
        return _rounds(p, start, goal, unit)
    rows, A = p.blocks.spread(free), p.A.formed()
    span = Span(A[:, rows])
    rest = replace(
        p,
        A=Operator.of(span.removed(A)),
        y=span.removed(p.y),
        weights=np.where(free, inf, p.weights),
    )
    start = p.blocks.times(start[0], ~free), span.removed(start[1])
    x, dual = _rounds(rest, start, goal, unit)
    x[rows] = span.coefficients(p.residual(x))
    return x, span.removed(dual)
