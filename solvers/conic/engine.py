"""From the stages' answers to a certified solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import inf

import numpy as np

from .. import implied
from ..arrays import Floats, Numbers
from ..certificate import Certificate
from ..kernels.conditions import TOLERANCE
from ..program import Warmth
from ..solution import Solution, Status
from ..solving import candidates
from . import stages
from .conditions import Measured, measure
from .ends import OutOfReachError, refuse_if_out_of_reach, top_of_path
from .problem import Answer, Problem, Units, in_units
from .ties import Moves

# Given an answer that is not certified: whether the caller has no use for a better one.
Enough = Callable[[Problem, Numbers, Measured], bool]


def _ended(
    p: Problem, answer: Answer, measured: Measured, status: Status, unique: bool = False
) -> Solution:
    x, dual = answer
    certificate = Certificate(measured.primal_error, measured.dual_error, dual, unique)
    return Solution(x + 0.0, status, certificate, p.weights, p.stated_penalty(dual))


def _outward(p: Problem, units: Units, x: Numbers) -> Numbers:
    """``x`` in the given units, and exactly on each bound that it was on."""
    given, inner = p.blocks.times(x, units.primal), units.problem.bounds
    for side, bound in zip(inner or (), p.bounds or (), strict=True):
        given = np.where(x == side, bound, given)
    return p.within_bounds(given)


def _answers(units: Units, backend: str, start: Numbers | None) -> Iterator[Answer]:
    p = units.problem
    if backend == "cvxpy":
        from . import reference  # Importing cvxpy takes a second.

        return reference.answers(p)
    x = p.zeros() if start is None else p.blocks.times(units.inward(start), p.weights < inf)
    return stages.answers(p, p.within_bounds(x))


def _settled(p: Problem, answer: Answer, measured: Measured, moves: Moves) -> Solution:
    """An optimal answer that is not plainly unique. It is uncertified if a tie cannot be told."""
    x, unique = moves.settled()
    if unique is False and (proof := measure(p, x, answer[1])).error <= TOLERANCE:
        answer, measured = (x, answer[1]), proof
    status = Status.UNCERTIFIED if unique is None else Status.OPTIMAL
    solution = _ended(p, answer, measured, status, bool(unique))
    if p.radius and not answer[1].any():
        return replace(solution, penalty=max_penalty(p)[0])
    return solution


def _solve(p: Problem, backend: str, start: Numbers | None, enough: Enough | None) -> Solution:
    units, best, tied = in_units(p), None, None
    try:
        for inner, dual in _answers(units, backend, start):
            answer = _outward(p, units, inner), units.dual * dual
            measured = measure(p, *answer)
            if measured.error <= TOLERANCE:
                if (moves := Moves(p, *answer, measured)).are_plainly_none():
                    solution = _ended(p, answer, measured, Status.OPTIMAL, True)
                    if p.radius and not dual.any():
                        return replace(solution, penalty=max_penalty(p)[0])
                    return solution
                if tied is None or measured.error < tied[1].error:
                    tied = answer, measured, moves
                if not p.stored or measured.error <= stages.newton.SHARP:
                    break  # Else a sharper answer may come, which shows a tie more surely.
            elif enough and enough(p, answer[0], measured):
                return _ended(p, answer, measured, Status.UNCERTIFIED)
            if best is None or measured.error < best[1].error:
                best = answer, measured
        if tied:
            return _settled(p, *tied)
        if p.stored and not (p.penalty or p.ratio):
            refuse_if_out_of_reach(units.problem)
    except OutOfReachError as error:
        answer = _outward(p, units, error.x), 0 * p.y
        return _ended(p, answer, measure(p, *answer), Status.INFEASIBLE)
    assert best is not None
    if p.formable and not p.stored:
        return solve(p.formed(), backend, best[0][0])
    return _ended(p, *best, Status.UNCERTIFIED)


def solve(
    p: Problem, backend: str, start: Numbers | None = None, enough: Enough | None = None
) -> Solution:
    """Take the first answer that the certificate accepts, or say why there is none."""
    if backend != "native":
        candidates(backend)
        p = p.formed(f"backend={backend!r}")
    if p.scalar and p.stored:
        return implied.solve(p.as_program(), p.weights, backend, Warmth(start))
    with np.errstate(all="ignore"):  # The certificate judges what comes of absurd magnitudes.
        return _solve(p, backend, start, enough)


def max_penalty(p: Problem) -> tuple[float, bool]:
    """`penalties.max_penalty`, and whether the fit behind it is certified."""
    units = in_units(p.as_lasso(1.0))
    top, fit = top_of_path(units.problem)
    return top / units.problem.penalty, fit.certified


class Path:
    """Solves at any penalty, each from the latest solution."""

    def __init__(self, problem: Problem, backend: str) -> None:
        self.problem, self.backend = problem, backend
        self.start: Numbers | None = None

    def at(self, penalty: float) -> Solution:
        solution = solve(self.problem.as_lasso(float(penalty)), self.backend, self.start)
        self.start = solution.x
        return solution

    def along(self, penalties: Floats) -> list[Solution]:
        return [self.at(penalty) for penalty in penalties]
