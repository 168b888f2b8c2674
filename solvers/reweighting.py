"""The one loop of all reweighted algorithms.

For a real signal the weights are those of a Lasso or of basis pursuit. For a binary one the problem
is Zhang et al.'s (25), relaxed: the errors ``e`` of a guess, the *centre*, lie in [0, 1]. As ``e``
is ``x`` where the centre is 0 and ``1 - x`` where it is 1, that is a problem in ``x`` itself, with
the same ``A`` and ``y`` for every centre and the linear term ``weights * (1 - 2 centre)``.
"""

import numpy as np

from . import updates
from .arrays import Floats, Ints
from .convex import Status, solve
from .jit import kernel
from .kernels.active_set import descend
from .kernels.conditions import examine
from .kernels.view import Fields
from .kernels.workspace import allocate
from .program import Program, Warmth, checked_count
from .recovery import CENTRE, SOLVED, WEIGHTS, Trail

ROOM = 16  # solves, at first


@kernel
def _iterate(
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
    So is the one that fills ``steps``, if more may follow.
    """
    data, by_column, norms, y, weights, linear, low, high, memo, penalty = fields
    varied, dual = np.empty(len(low)), np.empty(len(y))
    weights, linear = (weights, varied) if len(belief) else (varied, linear)
    fields = data, by_column, norms, y, weights, linear, low, high, memo, penalty
    m, n = len(y), len(low)
    while count < limit and updates.apply(update, belief, norms, m, steps, count):
        if not native:
            return count, True
        x = steps[count, SOLVED]
        for j in range(n):
            x[j] = steps[count - 1, SOLVED, j] if count else steps[0, CENTRE, j]
            varied[j] = steps[count, WEIGHTS, j] * (1 - 2 * steps[count, CENTRE, j])
        _, basis = descend(fields, x, dual, floats, integers, n)
        if not examine(fields, x, dual, basis)[2] or len(steps) == count + 1 < limit:
            return count, True
        for i in range(len(memo)):
            memos[count, i] = memo[i]
        count += 1
    return count, False


def reweight(
    program: Program, belief: Floats, update: updates.Update, max_solves: int, backend: str
) -> Trail:
    """Alternate solves and weight updates, each solve starting from the one before.

    The ``belief`` is empty for a real signal, and may be overwritten.
    """
    limit, m, n = checked_count("max_solves", max_solves), len(program.y), len(program.low)
    room, native = min(limit, ROOM), backend == "native" and program.penalty > 0
    steps, memos = np.empty((room, 3, n)), np.empty((room, len(program.memo)))
    trail, warmth, count = Trail(program, len(belief) > 0, steps, memos, {}), Warmth(), 0
    floats, integers = allocate(m, n if native else 1, program.by_column)
    while True:
        count, waiting = _iterate(
            program[:],
            update,
            belief,
            trail.steps,
            trail.memos,
            count,
            min(limit, 2**62),
            native,
            floats,
            integers,
        )
        if not waiting:
            break
        if native:  # The active set's answer is in place, with its factor.
            warmth = Warmth(trail.steps[count, SOLVED], (floats, integers))
        weights, middle = trail.steps[count, WEIGHTS], 0.5 if trail.binary else 0.0
        solution = solve(trail.posed(count), weights, backend, warmth, middle)
        trail.solutions[count] = solution
        trail.steps[count, SOLVED], integers[0] = solution.x, 0
        count += 1
        if solution.status is not Status.OPTIMAL:
            break
        if count == len(trail) < limit:
            trail.steps, trail.memos = (np.concatenate((a, a)) for a in (trail.steps, trail.memos))
    trail.steps = trail.steps[:count]
    return trail
