"""A quick first try at the Lasso or a radius, for an operator with orthogonal rows.

It is message passing with soft thresholds (Rangan, Schniter and Fletcher's VAMP): splitting, with
steps that follow the share of x in use. Its fixed points are minimisers. On random rows it reaches
one about as fast as conjugate gradients would, but nothing says that it must, so it soon gives up.
"""

from math import inf, sqrt

import numpy as np

from ...arrays import Numbers
from ..problem import Answer, Problem, length

WINDOW, PROGRESS = 25, 0.5  # It goes on while so many steps lower the error to this share.
FIRST = 1.5  # the first threshold, of a block's typical correlation
STEADY = 0.01  # A smaller change in the share, of m / n, is not followed.


def _share_in_use(p: Problem, trial: Numbers, x: Numbers) -> float:
    """The mean derivative of the shrinkage that turned ``trial`` into ``x``."""
    if p.scalar:
        moving = x != 0
        if p.bounds is not None:
            moving &= (x != p.bounds[0]) & (x != p.bounds[1])
        return np.count_nonzero(moving) / len(x)
    norms = p.blocks.norms(x)
    (used,) = norms.nonzero()
    kept = norms[used] / p.blocks.norms(trial)[used]
    return float(len(used) + (p.width * p.blocks.counts[used] - 1) @ kept) / (len(x) * p.width)


def passed(p: Problem, goal: float) -> Answer | None:
    """An answer whose error is about ``goal``; None if it gave up. ``p`` is `in_units`."""
    m, n = p.A.shape
    threshold, errors = FIRST * sqrt(n / (m * p.blocks.count)), [inf] * WINDOW
    message, misfit, share = p.zeros(), p.y, inf
    while True:
        trial = p.A.adjoint(misfit)
        trial += message
        x = p.shrunk(trial, threshold * p.weights)
        found, size, earlier = _share_in_use(p, trial, x), length(misfit), message
        if not (found < 1 and size > 0):
            return None
        if abs(found - share) > STEADY * m / n:  # Any share has the same fixed points.
            share = found
        spare = 1 - share * n / m  # The residual is this much of the misfit.
        aim = p.penalty * (1 - share) or p.radius * threshold / size
        change = aim - spare * threshold
        message = (x - share * trial) / (1 - share)
        moved = length(message - earlier) / (threshold * sqrt(m) / 10)
        errors.append(max(moved, abs(change / threshold)))
        if errors[-1] <= goal:
            return x, misfit * ((1 - share) / threshold)
        if not errors[-1] <= PROGRESS * max(errors[-WINDOW - 1 : -WINDOW + 3]):
            return None
        threshold, misfit = max(threshold + change, threshold / 4), p.y - p.A.forward(message)
