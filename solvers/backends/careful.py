"""The last resort of both back ends: Lawson and Hanson's active-set method, on a QR factorisation.

A Cholesky factor of the Gram matrix cannot tell columns apart that are within about 1e-7 of
dependent; an orthogonal factor can, down to rounding. One coordinate is freed at a time, so this
is slow. The penalty is approached from above. For basis pursuit it falls until the certificate
accepts the residual: if ``A`` is singular but for rounding, an exact fit would only fit that.
"""

from collections.abc import Iterator
from math import inf

import numpy as np
from scipy.linalg import qr_delete, qr_insert
from scipy.linalg.blas import dtrsv

from ..certificate import NO_BASIS
from ..kernels.active.active_set import COST_TOLERANCE, ROUNDING
from ..kernels.conditions import TOLERANCE
from ..program import Answer, Program

FALL = 0.1  # The penalty falls to this share in each stage.
STAGES = 40
STEPS = 50  # in a stage, for each row or column, whichever are fewer
LEAST_PIVOT = 1e-15  # of a unit column


class _ActiveSet:
    """The free coordinates, on their segments, and ``Q R`` of their unit columns.

    The columns get a further, zero, row. So a dependent one can be freed like any other, with a
    pivot the size of rounding: its Newton step is then a null direction, which something blocks.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.A, self.lengths = program, program.matrix.A, program.matrix.lengths
        self.x, rows = program.nearest_zero(), len(program.y) + 1
        self.residual = np.append(program.y - self.A @ self.x, 0.0)  # updated, as in `active_set`
        self.Q, self.R = np.eye(rows, order="F"), np.empty((rows, 0), order="F")
        self.free = np.empty(0, np.int64)
        self.slope, self.floor, self.ceiling = np.zeros((3, len(self.x)))

    def release_worst(self, level: float) -> bool:
        """Free the coordinate that most violates its condition, if any does."""
        p, x, size = self.program, self.x, len(self.free)
        pull = self.residual[:-1] @ self.A / level - p.linear
        up = np.where(x < p.high, pull - np.where(x >= 0, p.weights, -p.weights), -inf)
        down = np.where(x > p.low, np.where(x > 0, p.weights, -p.weights) - pull, -inf)
        allowed = COST_TOLERANCE * (p.weights + np.abs(p.linear))
        allowed += ROUNDING * np.linalg.norm(self.residual) / level * p.norms
        scores = (np.maximum(up, down) - allowed) / self.lengths
        scores[self.free] = 0.0
        j = scores.argmax()
        if not 0 < scores[j] < inf or size == len(self.Q):
            return False
        positive = x[j] > 0 or (x[j] == 0 and up[j] > down[j])
        self.slope[j] = p.linear[j] + (p.weights[j] if positive else -p.weights[j])
        self.floor[j] = max(p.low[j], 0.0) if positive and p.weights[j] else p.low[j]
        self.ceiling[j] = min(p.high[j], 0.0) if p.weights[j] and not positive else p.high[j]
        column = np.append(self.A[:, j] / self.lengths[j], 0.0)
        self.Q, self.R = qr_insert(self.Q, self.R, column, size, "col", check_finite=False)
        self.R[size, size] = np.copysign(
            max(abs(self.R[size, size]), LEAST_PIVOT), self.R[size, size]
        )
        self.free = np.append(self.free, j)
        return True

    def settle(self, level: float) -> None:
        """Take Newton steps, holding each coordinate that blocks one, until one is whole."""
        while size := len(free := self.free):
            Q, R, lengths = self.Q[:, :size], np.asfortranarray(self.R[:size]), self.lengths[free]
            along = self.residual @ Q - level * dtrsv(R, self.slope[free] / lengths, trans=1)
            step = dtrsv(R, along) / lengths
            ends = np.where(step > 0, self.ceiling[free], self.floor[free])
            reach = np.where(step == 0, inf, np.abs((ends - self.x[free]) / step))
            blocker = reach.argmin()
            share = min(1.0, reach[blocker])
            self.x[free] = (self.x[free] + share * step).clip(self.floor[free], self.ceiling[free])
            self.residual -= share * (Q @ along)
            if share == 1:
                return
            self.x[free[blocker]], self.free = ends[blocker], np.delete(free, blocker)
            self.Q, self.R = qr_delete(self.Q, self.R, blocker, 1, "col", check_finite=False)

    @np.errstate(all="ignore")  # The certificate judges what comes of absurd magnitudes.
    def minimise(self, level: float) -> bool:
        """Solve the Lasso at this penalty. Return whether that ended in time."""
        for _ in range(STEPS * min(self.A.shape)):
            self.settle(level)
            if not self.release_worst(level):
                self.settle(level)  # It refines the last step.
                return True
        return False

    def answers(self, level: float) -> Iterator[Answer]:
        x = self.program.snapped(self.x)
        yield x, self.residual[:-1] / level, NO_BASIS
        yield x, np.zeros(len(self.A)), NO_BASIS  # An exact fit at no cost needs no witness.


def candidates(program: Program) -> Iterator[Answer]:
    """Yield answers until the caller can certify one."""
    state = _ActiveSet(program)
    size = float(np.linalg.norm(state.residual)) or 1.0
    level = size / program.steepest()
    for _ in range(STAGES):
        level = max(FALL * level, program.penalty)
        if not (0 < level < inf and state.minimise(level)):
            return
        if level == program.penalty or np.linalg.norm(state.residual) <= TOLERANCE * size:
            yield from state.answers(level)
        if level == program.penalty:
            return
