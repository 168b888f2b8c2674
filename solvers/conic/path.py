"""The Lasso's solutions as the penalty varies, each from its neighbours.

With a stored matrix, descent takes a run of penalties in one call, and their certificates share
the passes over A. Where it crawls, Newton's method takes over. What neither certifies as the only
minimiser goes to the whole engine.
"""

from bisect import bisect_left, insort
from math import inf, sqrt
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Numbers
from ..kernels.block_descent import SWEEPS
from ..kernels.conditions import TOLERANCE
from ..solution import Solution, proved
from .conditions import each, measure_run
from .engine import solve
from .problem import SNAP, Problem, in_units
from .stages import ACCURACY, Kept
from .steps.correcting import Corrector
from .steps.descent import ROOM, SMALLEST, WorkingSet
from .steps.fitting import strongest
from .ties import Moves

RUN, RUN_FALL = 12, 0.6  # the most penalties in a run, and its least, of the one before it
STEP, LEAP = 0.45, 0.09  # the least penalty for a run, and for Newton's method, of its neighbour
LIKELY = 0.95  # A block joins the working set if its pull may reach this share of its weight.
ROUNDS, AGAIN = 4, 4  # of adding the blocks that a run lacked, and the penalties then tried
CALLS, PASSES, FACTOR = 4e6, 60, 0.05  # the cost of Newton's method; see `_patience`

_penalty = attrgetter("penalty")


class _Point(NamedTuple):
    """A certified solution `in_units`, with each block's ``||A^H u||``, and the given penalty."""

    penalty: float
    x: Numbers
    dual: Numbers
    sizes: Floats


def _run(penalties: Floats, last: _Point) -> Floats:
    """The first few, which descent takes in one call."""
    near_enough = penalties[:RUN] > RUN_FALL * last.penalty
    return penalties[: max(np.count_nonzero(near_enough), 1)]


class Path:
    """Solves at any penalty. It keeps the Gram matrix, Newton's factors and the solutions."""

    def __init__(self, problem: Problem, backend: str) -> None:
        self.problem, self.backend = problem.as_lasso(1.0), backend
        self.follows = backend == "native" and problem.stored and not problem.scalar
        self.kept, self.working, self.corrector = Kept(), WorkingSet(exact=True), Corrector()
        with np.errstate(all="ignore"):
            self.units = in_units(self.problem)
        self.points: list[_Point] = []  # by rising penalty
        self.start: Numbers | None = None
        self.crawling = SMALLEST / (
            self.units.problem.penalty or inf
        )  # Descent is for those above.

    def at(self, penalty: float) -> Solution:
        return self.along(np.array([penalty], float))[0]

    def along(self, penalties: Floats) -> list[Solution]:
        """`at` each of the falling ``penalties``."""
        solutions: list[Solution] = []
        while len(rest := penalties[len(solutions) :]):
            if self.kept.working.is_half_full:  # Blocks that are no longer used must make room.
                self.kept = Kept()
            if self.working.is_half_full:
                self.working = WorkingSet(exact=True)
            with np.errstate(all="ignore"):
                solutions += self._followed(rest) or [self._solved(float(rest[0]))]
            self.start = solutions[-1].x
        return solutions

    def _solved(self, penalty: float) -> Solution:
        solution = solve(self.problem.as_lasso(penalty), self.backend, self.start, self.kept)
        if self.follows and solution.certificate.unique:
            p, dual = self.units.problem, solution.certificate.dual / self.units.dual
            sizes = p.blocks.norms(p.A.adjoint(dual))
            point = _Point(penalty, self.units.inward(solution.x), dual, sizes)
            insort(self.points, point, key=_penalty)
        return solution

    def _neighbours(self, penalty: float) -> list[_Point]:
        """The next above last. Before it is the next below if there is one, or else those above."""
        place = bisect_left(self.points, penalty, key=_penalty)
        near = self.points[place : place + 3]
        if near and place:
            near = [near[0], self.points[place - 1]]
        return (near + near[-1:] * 2)[2::-1]

    def _followed(self, penalties: Floats) -> list[Solution]:
        """The solutions at the first few of the ``penalties``, or at none."""
        penalty = float(penalties[0])
        if not (near := self._neighbours(penalty)) or penalty < LEAP * near[-1].penalty:
            return []
        if penalty > self.crawling and penalty < STEP * near[-1].penalty:
            if np.count_nonzero(near[-1].x) <= self.problem.y.size:  # Past that, descent is slow.
                return []
        elif penalty > self.crawling:
            run = _run(penalties, near[-1])
            if (solutions := self._descended(near, run)) or penalty > self.crawling:
                return solutions
        lasso = self.units.problem.as_lasso(penalty * self.units.problem.penalty)
        if found := self.corrector.corrected(lasso, (near[-1].x, near[-1].dual), ACCURACY):
            x, dual = lasso.snapped(found[0])[None], found[1][None]
            return self._certified(penalties[:1], x, np.zeros(1, bool), dual)[0]
        return []

    def _patience(self, x: Numbers) -> int:
        """The sweeps that cost as much as Newton's method: its calls, passes over A and factors."""
        p, used = self.units.problem, np.count_nonzero(x) // x[0].size
        if not Corrector.suits(p, used):
            return SWEEPS
        (m, n), parts = p.A.shape, 1 + p.A.is_complex
        newton = CALLS + parts * m * (PASSES * n + FACTOR * parts * m * (m + 3 * used))
        sweep = p.width * parts * used * len(self.working.rows)
        return min(int(newton / max(sweep, 1)), SWEEPS)

    def _descended(self, near: list[_Point], run: Floats) -> list[Solution]:
        p, working, (_, before, last) = self.units.problem, self.working, near
        gap = last.penalty - before.penalty  # The pull of the residual is nearly linear.
        slope = (last.penalty * last.sizes - before.penalty * before.sizes) / (gap or inf)
        likely = (last.penalty * last.sizes + (run[-1] - last.penalty) * slope) / run[-1]
        scores = np.maximum(likely, last.sizes) - LIKELY * p.weights
        scores[p.blocks.norms(last.x) > 0] = inf
        levels = p.penalty * np.concatenate(([point.penalty for point in near], run))
        for _ in range(ROUNDS):
            scores[working.chosen] = -inf
            if (scores > 0).any():
                room = max(sqrt(ROOM * p.blocks.n), np.count_nonzero(last.x) / last.x[0].size / 2)
                room += p.blocks.counts @ (scores == inf)
                if not working.add(p, strongest(p, scores, scores > 0, room)):
                    break
            if not len(working.rows):
                break
            known = np.stack([point.x[working.rows] for point in near])
            part, plain = working.follow(p, known, levels, ACCURACY, self._patience(last.x))
            if (done := len(part)) < len(run):
                self.crawling = max(self.crawling, float(run[done]))
            if not done:
                break
            x = np.zeros((done, *last.x.shape), last.x.dtype)
            x[:, working.rows] = part
            solutions, sizes = self._certified(run[:done], x, plain)
            if solutions:
                return solutions
            run, levels, sizes = run[:AGAIN], levels[: 3 + AGAIN], sizes[:AGAIN].max(0)
            scores = sizes - LIKELY * p.weights
            if not (np.delete(sizes - p.weights, working.chosen) > 0).any():
                break
        return []

    def _certified(
        self, penalties: Floats, inner: Numbers, plain: Bools, inner_duals: Numbers | None = None
    ) -> tuple[list[Solution], Floats]:
        """The solutions before the first answer in doubt, and the ``sizes`` of every answer.

        ``plain`` says where the nonzero blocks' images are known to be independent.
        """
        p, units, across = self.problem, self.units, (1,) * (inner.ndim - 2)
        xs = inner * p.blocks.spread(units.primal).reshape(-1, *across) + 0.0
        residuals = p.y - each(p.image, xs)
        if inner_duals is None:
            duals = residuals / penalties.reshape(-1, 1, *across)
        else:
            duals = units.dual * inner_duals
        run = measure_run(p, penalties, xs, duals, residuals)
        sizes, inner_duals = run.sizes / (units.dual * p.lengths), duals / units.dual
        used = run.norms > SNAP * units.primal
        sound = (np.maximum(run.primal_errors, run.dual_errors) <= TOLERANCE).tolist()
        rounding = (used != (run.norms > 0)).any(1)
        plain = plain & (run.tight == (used & (p.weights > 0))).all(1)
        solutions = []
        for i, penalty in enumerate(penalties.tolist()):
            x, dual, measured = xs[i], duals[i], run.of(i)
            if rounding[i] or not sound[i]:
                break
            if not (plain[i] or Moves(p.as_lasso(penalty), x, dual, measured).are_plainly_none()):
                break
            solutions.append(proved(x, *measured[:2], dual, p.weights, penalty))
            insort(self.points, _Point(penalty, inner[i], inner_duals[i], sizes[i]), key=_penalty)
        return solutions, sizes
