"""All the minimisers when a radius is met with room to spare.

The penalised coordinates then rest where they cost least, and the costless ones may lie anywhere
within their bounds and the radius.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints
from .program import Program

ROUNDING = 1e-14  # of the largest singular value, or of the target's norm
SETTLED = 1e-11  # a move that counts as none, of the point's largest entry
NEWTON_STEPS = 100
STEPS = 20  # for each costless coordinate


def _shortest(columns: Floats, target: Floats, radius: float) -> tuple[Floats, Floats]:
    """The z of least norm with ``||target - columns @ z|| <= radius``, and its multiplier.

    That is a v with ``z = v @ columns``. It is a ridge regression, whose strength is found as for
    a trust region: Newton's method on the inverse of the residual's norm.
    """
    left, values, right = np.linalg.svd(columns, full_matrices=False)
    kept = values > ROUNDING * values.max(initial=0.0)
    unit, size = values.max(initial=0.0) or 1.0, sqrt(target @ target) or 1.0
    left, values, right = left[:, kept], values[kept] / unit, right[kept]
    along = target @ left / size
    rest = target / size - left @ along
    if rest @ rest < ROUNDING**2:
        rest[:] = 0.0
    room = sqrt(max(min(radius / size, 2.0) ** 2 - rest @ rest, ROUNDING**2 / 100))
    strength, missed = 0.0, along
    for _ in range(NEWTON_STEPS):
        if (norm := sqrt(missed @ missed)) <= room * (1 + ROUNDING):
            break
        slope = missed**2 @ (values**2 / (1 + strength * values**2))
        strength += (norm / room - 1) * norm**2 / slope
        missed = along / (1 + strength * values**2)
    scale = strength * size / unit
    return scale * (values * missed) @ right, scale / unit * (left @ missed + rest)


class Ball(NamedTuple):
    """The minimisers around one that lies strictly within the radius."""

    program: Program
    minimiser: Floats
    costless: Ints

    def is_point(self) -> bool:
        return len(self.costless) == 0

    def nearest(self, middle: float) -> Floats:
        """The point nearest to the one whose entries all are ``middle``, by an active set."""
        p, chosen = self.program, self.minimiser.copy()
        chosen[self.costless] = middle
        columns, target = p.matrix.A[:, self.costless], p.y - p.matrix.A @ chosen
        z, low, high = (
            values[self.costless] - middle for values in (self.minimiser, p.low, p.high)
        )
        free = (low < z) & (z < high)
        for _ in range(STEPS * len(z)):
            goal = z.copy()
            goal[free], multiplier = _shortest(
                columns[:, free], target - columns @ np.where(free, 0.0, z), p.radius
            )
            ends = goal.clip(low, high)
            if (outside := ends != goal).any():
                reach = np.divide(ends - z, goal - z, out=np.full(len(z), inf), where=outside)
                j = reach.argmin()
                z = (z + reach[j] * (goal - z)).clip(low, high)
                z[j], free[j] = ends[j], False
                continue
            z, wanted = goal, multiplier @ columns
            gains = np.where(free, 0.0, np.abs(wanted - z) * (wanted.clip(low, high) != z))
            if gains.max() <= SETTLED * np.abs(z).max():
                break
            free[gains.argmax()] = True
        chosen[self.costless] = middle + z
        return p.snapped(chosen)
