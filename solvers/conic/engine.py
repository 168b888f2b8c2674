"""From the stages' answers to a certified solution."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from .. import implied
from ..arrays import Numbers
from ..certificate import Certificate
from ..kernels.conditions import TOLERANCE
from ..program import Warmth
from ..solution import Solution, Status
from ..solving import candidates
from . import stages
from .columns import solve_on_columns
from .conditions import Measured, measure
from .ends import OutOfReachError, refuse_if_out_of_reach, top_of_path
from .problem import Answer, Problem, Units, in_units
from .stages import Kept
from .steps.newton import SHARP
from .stopping import ROUGH, is_crowded, may_stop
from .ties import Moves
from .zoom import fine_scale, solve_zoomed

CLEAR = 1e-8  # A block that moves A x by more, of ||y||, is nonzero from any start.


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


def _inward(units: Units, start: Numbers | None) -> Numbers:
    p = units.problem
    x = p.zeros() if start is None else p.blocks.times(units.inward(start), p.weights < inf)
    return p.within_bounds(x)


def _answers(units: Units, backend: str, start: Numbers | None, kept: Kept) -> Iterator[Answer]:
    if backend == "cvxpy":
        from . import reference  # Importing cvxpy takes a second.

        return reference.answers(units.problem)
    return stages.answers(units.problem, _inward(units, start), kept)


def _optimal(p: Problem, moves: Moves, measured: Measured, plain: bool) -> Solution:
    """The solution of a certified answer, which stays uncertified if a tie cannot be told."""
    answer = moves.x, moves.dual
    unique: bool | None = plain
    if not plain:
        x, unique = moves.settled()
        if unique is False and (proof := measure(p, x, moves.dual)).error <= TOLERANCE:
            answer, measured = (x, moves.dual), proof
    status = Status.UNCERTIFIED if unique is None else Status.OPTIMAL
    solution = _ended(p, answer, measured, status, bool(unique))
    if p.radius and not moves.dual.any():
        return replace(solution, penalty=max_penalty(p)[0])
    return solution


def _natively(p: Problem, start: Numbers) -> Solution:
    return solve(p, "native", start)


def _by_zoom(p: Problem, x: Numbers, scale: float) -> Solution | None:
    if (found := solve_zoomed(p, x, scale, _natively)) is None:
        return None
    solution, measured = found
    moves = Moves(p, solution.x, solution.certificate.dual, measured)
    return _optimal(p, moves, measured, solution.certificate.unique)


def _by_columns(p: Problem, answer: Answer, measured: Measured) -> Solution | None:
    return solve_on_columns(p, answer[0], measured.pull, _natively)


def _first_certified(p: Problem, units: Units, answers: Iterator[Answer]) -> Solution:
    best: tuple[Answer, Measured] | None = None
    tied: tuple[Moves, Measured] | None = None
    untried = unzoomed = True
    for inner, dual in answers:
        answer = _outward(p, units, units.problem.snapped(inner)), units.dual * dual
        measured = measure(p, *answer)
        if best is None or measured.error < best[1].error:
            best = answer, measured
        if measured.error <= TOLERANCE:
            if (moves := Moves(p, *answer, measured)).are_plainly_none():
                return _optimal(p, moves, measured, True)
            tied = (moves, measured) if best[1] is measured else tied
            if not p.stored or measured.error <= SHARP:
                break  # Else a sharper answer may come, which shows a tie more surely.
        elif may_stop(p, answer, measured):
            return _ended(p, answer, measured, Status.UNCERTIFIED)
        elif unzoomed and tied is None and (scale := fine_scale(p, answer[0])):
            if found := _by_zoom(p, answer[0], scale):
                return found
            unzoomed = False
        elif untried and measured.error <= ROUGH / 4 and is_crowded(p, answer[0]):
            if found := _by_columns(p, answer, measured):
                return found
            untried = False
    assert best is not None
    if tied:
        return _optimal(p, *tied, False)
    if p.formable and not p.stored:
        return solve(p.formed(), "native", best[0][0])
    if not p.stored:
        return _by_columns(p, *best) or _ended(p, *best, Status.UNCERTIFIED)
    if not (p.penalty or p.ratio):
        refuse_if_out_of_reach(units.problem)
    return _ended(p, *best, Status.UNCERTIFIED)


def solve(
    p: Problem, backend: str, start: Numbers | None = None, kept: Kept | None = None
) -> Solution:
    """Take the first answer that the certificate accepts, or say why there is none."""
    if backend != "native":
        candidates(backend)
        p = p.formed(f"backend={backend!r}")
    if p.scalar and p.stored:
        return implied.solve(p.as_program(), p.weights, backend, Warmth(start))
    with np.errstate(all="ignore"):  # The certificate judges what comes of absurd magnitudes.
        units = in_units(p)
        try:
            return _first_certified(p, units, _answers(units, backend, start, kept or Kept()))
        except OutOfReachError as error:
            answer = _outward(p, units, error.x), 0 * p.y
            status = Status.INFEASIBLE if error.clearly else Status.UNCERTIFIED
            return _ended(p, answer, measure(p, *answer), status)


def _beyond_doubt(p: Problem, start: Numbers, kept: Kept) -> Solution | None:
    """The only minimiser, if it is soon found from ``start`` and no block is near to changing."""
    units = in_units(p)
    for inner, dual in stages.quick_answers(units.problem, _inward(units, start), kept):
        answer = _outward(p, units, units.problem.snapped(inner)), units.dual * dual
        if (measured := measure(p, *answer)).error <= TOLERANCE:
            clear = (p.blocks.norms(inner)[measured.tight & (p.weights > 0)] > CLEAR).all()
            if clear and Moves(p, *answer, measured).are_plainly_none():
                return _ended(p, answer, measured, Status.OPTIMAL, True)
            break
    return None


def solve_next(p: Problem, warmth: Warmth) -> Solution:
    """One of a series on the same A and y. Whatever a start could sway is solved afresh."""
    solution, kept = None, warmth.kept or Kept()
    if warmth.x is not None and not (p.scalar and p.stored):
        with np.errstate(all="ignore"):
            solution = _beyond_doubt(p, warmth.x, kept)
    if solution is None:
        kept = Kept(white=kept.white)
        solution = solve(p, "native", None, kept)
    warmth.x = solution.x if solution.certificate.unique else None
    warmth.memory, warmth.kept = None, kept
    return solution


def max_penalty(p: Problem) -> tuple[float, bool]:
    """`penalties.max_penalty`, and whether the fit behind it is certified."""
    units = in_units(p.as_lasso(1.0))
    top, fit = top_of_path(units.problem)
    return top / units.problem.penalty, fit.certified
