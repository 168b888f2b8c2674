"""The one loop of all reweighted algorithms.

For a real signal the weights are those of a Lasso or of basis pursuit. For a binary one the problem
is Zhang et al.'s (25), relaxed: the errors ``e`` of a guess, the *centre*, lie in [0, 1]. As ``e``
is ``x`` where the centre is 0 and ``1 - x`` where it is 1, that is a problem in ``x`` itself, with
the same ``A`` and ``y`` for every centre and the linear term ``weights * (1 - 2 centre)``.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Numbers
from ..conic.problem import Problem
from ..implied import solve
from ..jit import kernel
from ..kernels.active.active_set import attempt
from ..kernels.active.workspace import allocate
from ..kernels.view import Fields
from ..program import Program, Warmth, checked_count
from ..solution import Status
from . import updates
from .recovery import CENTRE, SOLVED, WEIGHTS, Iteration, Recovery, Trail

ROOM = 16  # solves, at first


class Recipe(NamedTuple):
    """What an algorithm does with a binary signal. It has its own ``belief``, or the problem's."""

    update: updates.Update
    max_solves: int
    variance: float
    belief: float | None


class Enquiry(list[Recipe]):
    """Given to an algorithm in place of A and the belief, it gets the recipe and no solve."""


@kernel
def iterate(
    fields: Fields,
    update: updates.Update,
    belief: Floats,
    steps: Floats,
    memos: Floats,
    count: int,
    limit: int,
    native: bool,
    floats: Floats,
    integers: Ints,
) -> tuple[int, bool]:
    """Go on from ``count`` solves for as long as the active set's first answer is beyond doubt.

    Return how many are done, and whether the next, whose weights are set, is left to the caller.
    """
    data, by_column, norms, y, weights, linear, low, high, memo, penalty, radius, ratio = fields
    varied, dual = np.empty(len(low)), np.empty(len(y))
    weights, linear = (weights, varied) if len(belief) else (varied, linear)
    fields = data, by_column, norms, y, weights, linear, low, high, memo, penalty, radius, ratio
    m, n = len(y), len(low)
    while count < limit and updates.apply(update, belief, norms, m, steps, count):
        if not native:
            return count, True
        x = steps[count, SOLVED]
        for j in range(n):
            x[j] = steps[count - 1, SOLVED, j] if count else steps[0, CENTRE, j]
            weight = steps[count, WEIGHTS, j]  # The bounds stand for an infinite one.
            varied[j] = weight * (1 - 2 * steps[count, CENTRE, j]) if weight < inf else 0.0
        converged, verdict = attempt(fields, x, dual, floats, integers, n)
        if not (converged and verdict[2]):
            return count, True
        for i in range(len(memo)):
            memos[count, i] = memo[i]
        count += 1
    return count, False


def reweight(
    program: Program,
    belief: Floats,
    update: updates.Update | Callable[[Floats | None], Floats],
    max_solves: int,
    backend: str,
) -> Trail:
    """Alternate solves and weight updates, each solve starting from the one before.

    The ``belief`` is empty for a real signal, and may be overwritten. An ``update`` that is a
    function turns a copy of the latest estimate, or None at first, into checked weights.
    """
    limit, m, n = checked_count("max_solves", max_solves), len(program.y), len(program.low)
    room, native = min(limit, ROOM), backend == "native" and not program.interpolates
    steps, memos = np.empty((room, 3, n)), np.empty((room, len(program.memo)))
    trail, warmth, count = Trail(program, len(belief) > 0, steps, memos, {}), Warmth(), 0
    floats, integers = allocate(m, n if native else 1, program.by_column)
    while count < limit:
        if count == len(steps):
            steps = trail.steps = np.concatenate((steps, steps))
            memos = trail.memos = np.concatenate((memos, memos))
        if callable(update):
            steps[count, WEIGHTS] = update(steps[count - 1, SOLVED].copy() if count else None)
            fields, compiled, stop = trail.posed(count)[:], updates.CALLERS, count + 1
        else:
            fields, compiled, stop = program[:], update, min(limit, len(steps))
        count, waiting = iterate(
            fields, compiled, belief, steps, memos, count, stop, native, floats, integers
        )
        if waiting:
            if native:  # The active set's answer is in place, with its factor.
                warmth = Warmth(steps[count, SOLVED], (floats, integers))
            weights, middle = steps[count, WEIGHTS], 0.5 if trail.binary else 0.0
            solution = solve(trail.posed(count), weights, backend, warmth, middle)
            trail.solutions[count] = solution
            steps[count, SOLVED], integers[0] = solution.x, 0
            count += 1
            if solution.status is not Status.OPTIMAL:
                break
        elif count < stop:
            break
    trail.steps = steps[:count]
    return trail


def reweight_blocks(
    problem: Problem,
    update: updates.Update | Callable[[Numbers], ArrayLike],
    max_solves: int,
    backend: str,
) -> Recovery:
    """The same on the second engine. The built-in updates take each block for one real entry.

    Its size is the block's norm, and the measurements and the noise are counted in blocks too.
    """
    from ..conic import engine, stopping

    blocks, limit, m = problem.blocks, checked_count("max_solves", max_solves), len(problem.y)
    rows = max(round(m * blocks.count / blocks.n), 1)
    norms = problem.lengths * sqrt(rows * blocks.count / (problem.y.size * blocks.n))
    steps, solves, x = np.zeros((1, 3, blocks.count)), list[Iteration](), None
    for count in range(limit):
        if not callable(update):
            if not updates.apply(update, np.empty(0), norms, rows, steps, count):
                if solves[-1].solution.status is not Status.OPTIMAL:  # It was the last after all.
                    solves[-1] = Iteration(problem.weights, engine.solve(problem, backend, x))
                break
            problem = replace(problem, weights=steps[count, WEIGHTS].copy())
        elif x is not None:
            weights = problem.checked_weights("update(estimate)", update(x.copy()))
            problem = replace(problem, weights=weights)
        with stopping.under(stopping.for_weights) if count + 1 < limit else nullcontext():
            solution = engine.solve(problem, backend, x)
        solves.append(Iteration(solution.weights, solution))
        if not stopping.can_set_weights(solution):
            break
        x = solution.x
        if count + 1 == len(steps):
            steps = np.concatenate((steps, 0 * steps))
        steps[count, SOLVED] = blocks.norms(x)
    return Recovery(solves[-1].estimate, tuple(solves))
