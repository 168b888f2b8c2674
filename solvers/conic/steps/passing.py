"""A quick first try at the Lasso or a radius, for an operator with orthogonal rows.

It is message passing with soft thresholds (Rangan, Schniter and Fletcher's VAMP): splitting, with
steps that follow the share of x in use. Its fixed points are minimisers. On random rows it reaches
one about as fast as conjugate gradients would, but nothing says that it must, so it soon gives up.
"""

from collections.abc import Generator
from math import inf, sqrt

import numpy as np

from ...arrays import Ints, Numbers
from ..problem import Answer, Problem, length

WINDOW, PROGRESS = 25, 0.5  # It goes on while so many steps lower the error to this share.
FIRST = 1.5  # the first threshold, of a block's typical correlation
LIKELY = 20  # At this many times the goal, the certificate mostly holds.
AHEAD = 0.8  # The threshold may outrun the misfit's fall by this factor; by more, it would swing.
# Near a full support the threshold swings. After so many steps, each swing that keeps that share of
# the one before, and is not still beside the threshold, slows all steps down.
SETTLING, SWING, STILL = 6, 0.8, 0.003
SLOWER, SLOWEST = 0.88, 0.55
STEADY = 0.01  # A smaller change in the share, of m / n, is not followed.


def _shrunk(p: Problem, trial: Numbers, threshold: float) -> tuple[Ints, Numbers, float]:
    """The rows that shrinkage may leave nonzero, their values, and its mean derivative."""
    cuts = threshold * p.weights
    if p.bounds is not None:
        x = p.shrunk(trial, cuts)
        (rows,) = x.nonzero()
        moving = (x != 0) & (x != p.bounds[0]) & (x != p.bounds[1])
        return rows, x[rows], np.count_nonzero(moving) / len(x)
    norms = p.blocks.norms(trial)
    (used,) = (norms > cuts).nonzero()
    (rows, part), kept = p.blocks.part(used), 1 - cuts[used] / norms[used]
    freedom = len(used) + p.width * float(part.spread(kept).sum()) - float(kept.sum())
    return rows, part.times(trial[rows], kept), freedom / (len(trial) * p.width)


def passed(p: Problem, goal: float) -> Generator[Answer, None, Answer | None]:
    """Yield an answer that is likely good enough, then one whose error is below ``goal``.

    Return the last, if there was one. ``p`` is `in_units`.
    """
    m, n = p.A.shape
    threshold, errors = FIRST * sqrt(n / (m * p.blocks.count)), [inf] * WINDOW
    message, misfit, size, share = p.zeros(), p.y, length(p.y), inf
    answer, change, pace = None, 0.0, 1.0
    while True:
        trial = p.A.adjoint(misfit)
        trial += message
        rows, values, found = _shrunk(p, trial, threshold)
        if not (found < 1 and size > 0):
            return answer
        if abs(found - share) > STEADY * m / n:  # Any share has the same fixed points.
            share = found
        spare = 1 - share * n / m  # The residual is this much of the misfit.
        aim = p.penalty * (1 - share) or p.radius * threshold / size
        before, change = change, aim - spare * threshold
        swung = change * before < 0 and abs(change) > max(SWING * abs(before), STILL * threshold)
        if swung and len(errors) >= WINDOW + SETTLING:
            pace = max(SLOWER * pace, SLOWEST)
        trial *= -share / (1 - share)
        trial[rows] += values / (1 - share)
        message -= trial
        moved = length(message) / (threshold * sqrt(m) / 10)
        message = trial if pace == 1 else trial + (1 - pace) * message
        errors.append(max(moved, abs(change / threshold)))
        if errors[-1] <= (goal if answer else LIKELY * goal):
            x = p.zeros()
            x[rows] = values
            yield (answer := (x, misfit * ((1 - share) / threshold)))
        if errors[-1] <= goal or not errors[-1] <= PROGRESS * max(
            errors[-WINDOW - 1 : -WINDOW + 3]
        ):
            return answer
        misfit = p.y - p.A.forward(message)
        earlier, size = size, length(misfit)
        threshold = max(threshold + pace**2 * change, AHEAD * threshold * min(size / earlier, 1.0))
