"""Ways to choose the Lasso's penalty."""

from __future__ import annotations

import heapq
from itertools import pairwise
from math import sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from .arrays import Floats
from .conic.problem import Problem, checked_problem, length
from .equality import EQUAL
from .operators import MatrixLike, is_plain, real_view
from .path import Path, top_of_path
from .program import (
    Bounds,
    InputError,
    Program,
    checked_count,
    checked_point,
    checked_program,
)
from .solution import Solution, Status
from .solving import Backend, candidates

if TYPE_CHECKING:
    from .conic.path import Path as CurvedPath

PER_DECADE = 33  # penalties that cross-validation tries
DECADES, MOST_DECADES = 3, 9  # It goes past the first only while the last penalty is the best.
CURVED_DECADES = 6  # the most with blocks or complex entries, whose smaller ones rounding blurs
LOWEST = 1e-10  # the end of the path, of the penalty at which the costliest coordinate could move
SPENT = 1e-6  # It ends sooner if the penalty can move the residual by only this share.
GAIN = 1e-3  # A smaller share of the error, 0.009 dB, is not worth looking for.
BEND = 0.5  # how far the path is taken to stray from a chord, of the chord's length
NARROWEST = 1e-7  # the least gap between two penalties, of the larger
BLUR = 1e-7  # the end of a curved path, as for LOWEST; and its shortest chord, of the signal
GAVE_UP = "a solve that the choice of penalty needs could not be certified"


class UncertifiedError(RuntimeError):
    """A solver gave up, where the result has no status to say so."""


def _certified(solution: Solution) -> Solution:
    if solution.status is not Status.OPTIMAL:
        raise UncertifiedError(GAVE_UP)
    return solution


def _posed(
    A: MatrixLike, y: ArrayLike, weights: Any, blocks: Any, bounds: Bounds | None, storing: str = ""
) -> Program | Problem:
    """A checked Lasso for the engine that it belongs to. ``storing`` names what needs A formed."""
    if is_plain(A, y, blocks):
        return checked_program(A, y, weights, 1.0, bounds)
    problem = checked_problem(A, y, weights, blocks, bounds, penalty=1.0)
    problem = problem.formed(storing) if storing else problem
    return problem.as_program() if problem.scalar and problem.stored else problem


def _path(posed: Program | Problem, backend: str) -> Path | CurvedPath:
    if isinstance(posed, Program):
        return Path(posed, posed.weights, backend)
    from .conic import path

    return path.Path(posed, backend)


def _top(posed: Program | Problem, backend: str) -> float:
    if isinstance(posed, Program):
        top, fit = top_of_path(posed, backend)
        _certified(fit)
        return top
    from .conic import engine

    candidates(backend)
    top, certified = engine.max_penalty(posed)
    if not certified:
        raise UncertifiedError(GAVE_UP)
    return top


def max_penalty(
    A: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    backend: Backend = "native",
) -> float:
    """The least penalty at which the Lasso leaves every entry of positive weight at zero.

    It is ``max(|A.T @ r| / weights)``, where ``r`` is what the entries of zero weight leave of
    ``y``. An entry whose bounds exclude zero rests on the nearer one.

    Parameters
    ----------
    A, y, weights, blocks, bounds, backend
        As in `weighted_lasso`.

    Returns
    -------
    float
        The penalty; 0 if every penalty has the same solution.

    Examples
    --------
    >>> max_penalty([[1, 0], [0, 1]], [3, -4], [1, 2])
    3.0
    """
    return _top(_posed(A, y, weights, blocks, bounds), backend)


def cross_validated_penalty(
    A: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    backend: Backend = "native",
    folds: int = 5,
) -> float:
    """The Lasso's penalty that best predicts measurements which the solve has not seen.

    Row ``i`` belongs to fold ``i % folds``. The penalties fall from `max_penalty`, 33 to a decade,
    for three decades, and for up to nine while the last is the best, or six with blocks or complex
    entries. A solve on a share of the rows has the root of that share times the penalty, as the
    noise in ``A.T @ y`` has.

    Parameters
    ----------
    A, y, weights, blocks, bounds, backend
        As in `weighted_lasso`.
    folds
        From 2 to ``m``.

    Returns
    -------
    float
        The penalty, for all the rows, of least squared error; 1 if the penalty does not matter.

    Raises
    ------
    UncertifiedError
        If a solver gave up.
    """
    program = _posed(A, y, weights, blocks, bounds, "cross-validation")
    rows = program.matrix.A if isinstance(program, Program) else program.A.formed()
    count, m = checked_count("folds", folds), len(program.y)
    if not 2 <= count <= m:
        raise InputError(f"folds={folds} must lie between 2 and the {m} rows of A")
    top = _top(program, backend)
    if top == 0:
        return 1.0
    decades = MOST_DECADES if isinstance(program, Program) else CURVED_DECADES
    penalties = top * 10 ** (-np.arange(decades * PER_DECADE + 1) / PER_DECADE)
    errors, paths = np.zeros(len(penalties)), []
    for fold in range(count):
        seen = np.arange(m) % count != fold
        data = np.asfortranarray(rows[seen]), program.y[seen]
        paths.append(_path(_posed(*data, weights, blocks, bounds), backend))
    ends = range(DECADES * PER_DECADE + 1, len(penalties) + 1, PER_DECADE)
    for start, end in pairwise([0, *ends]):
        for fold, path in enumerate(paths):
            scaled = penalties[start:end] * sqrt((m - len(rows[fold::count])) / m)
            estimates = np.array([_certified(solution).x for solution in path.along(scaled)])
            missed = program.y[fold::count].T - estimates.swapaxes(1, -1) @ rows[fold::count].T
            errors[start:end] += (np.abs(missed) ** 2).reshape(len(missed), -1).sum(1)
        best = int(np.argmax(errors[:end] <= errors[:end].min() * (1 + EQUAL)))
        if best < end - 1:
            break
    return float(penalties[best])


class _Point(NamedTuple):
    """A point of the path. Between two of one ``pattern`` the path is straight."""

    penalty: float
    miss: Floats  # the solution less the signal
    error: float
    pattern: bytes


def _prospect(upper: _Point, lower: _Point, blur: float) -> tuple[float, float]:
    """The least error that the path may reach between two points, and the penalty to try."""
    chord = lower.miss - upper.miss
    span = length(chord)
    if span <= blur or lower.penalty > (1 - NARROWEST) * upper.penalty:
        return upper.error, upper.penalty
    share = min(max(-float(upper.miss.dot(chord)) / span / span, 0.0), 1.0)
    nearest = length(upper.miss + share * chord)
    if upper.pattern == lower.pattern:
        return nearest, upper.penalty + share * (lower.penalty - upper.penalty)
    return nearest - BEND * span, sqrt(upper.penalty) * sqrt(lower.penalty)


def least_error_penalty(
    A: MatrixLike,
    y: ArrayLike,
    x: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    blocks: ArrayLike | None = None,
    bounds: Bounds | None = None,
    backend: Backend = "native",
) -> float:
    """The Lasso's penalty whose solution is nearest to the true ``x``. It knows the signal.

    The penalty is halved down the whole path. Then each stretch that could gain 0.009 dB is split,
    until it is straight or could not.

    Parameters
    ----------
    A, y, weights, blocks, bounds, backend
        As in `weighted_lasso`.
    x
        The true signal.

    Returns
    -------
    float
        The penalty; 1 if it does not matter. If the error falls all the way to basis pursuit, the
        penalty is about 1e-10 of `max_penalty`, or 1e-7 with blocks or complex entries.

    Raises
    ------
    UncertifiedError
        If a solver gave up.

    Examples
    --------
    >>> round(least_error_penalty([[1, 0], [0, 1]], [3, 0.25], [2.5, 0]), 9)
    0.5
    """
    program = _posed(A, y, weights, blocks, bounds, "the search for the least error")
    if isinstance(program, Program):
        truth, end, blur = checked_point("x", x, len(program.low)), LOWEST, 0.0
    else:
        truth, end = program.checked_point("x", x), BLUR
        blur = BLUR * float(norm(truth))
    top = _top(program, backend)
    if top == 0:
        return 1.0
    path, steepest = _path(program, backend), program.steepest()

    def visit(penalty: float) -> tuple[_Point, Solution]:
        solution = _certified(path.at(penalty))
        miss, z = real_view(solution.x - truth).ravel(), solution.x
        if isinstance(program, Program):
            sides = (z == program.low, z == program.high) if bounds is not None else ()
            pattern = b"".join([side.tobytes() for side in (z > 0.0, z < 0.0, *sides)])
        else:  # With blocks or complex entries, no stretch is straight.
            pattern = np.array(penalty).tobytes()
        return _Point(penalty, miss, length(miss), pattern), solution

    points, lowest = [visit(top)[0]], end * min(top, float(norm(program.y)) / steepest or top)
    while points[-1].penalty > lowest:
        point, solution = visit(points[-1].penalty / 2)
        points.append(point)
        if SPENT * norm(solution.certificate.dual) > steepest:
            break
    best = min(points, key=lambda point: point.error)
    stretches = sorted((*_prospect(*ends, blur), ends) for ends in pairwise(points))
    while stretches and stretches[0][0] < (1 - GAIN) * best.error:
        _, penalty, (upper, lower) = heapq.heappop(stretches)
        if lower.penalty < penalty < upper.penalty:
            point = visit(penalty)[0]
            best = min(best, point, key=lambda point: point.error)
            for ends in () if upper.pattern == lower.pattern else ((upper, point), (point, lower)):
                heapq.heappush(stretches, (*_prospect(*ends, blur), ends))
    return float(best.penalty)
