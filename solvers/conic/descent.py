"""The Lasso on a stored matrix, by block descent on a growing set of blocks."""

from math import inf

import numpy as np

from ..arrays import Floats, Ints, Numbers
from ..kernels.block_descent import DEPTH, descend_blocks
from ..operators import Operator, real_view
from .fitting import strongest
from .problem import Problem

FIRST = 0.12  # A round adds at least this many rows, of m, and at most as many as are in use.
LEAST = 32  # rows that it may add in any case
WIDEST = 6000  # real unknowns in the Gram matrix, which then takes 288 MB
ROUGH = 0.03  # A round's accuracy while blocks are missing, of their largest violation.
SWEEPS, ROUNDS = 3000, 60


class WorkingSet:
    """Some blocks of a problem, with their Gram matrix. It serves any penalty and weights."""

    def __init__(self, p: Problem) -> None:
        self.problem, self.parts = p, 2 if p.A.is_complex else 1
        self.chosen: Ints = np.empty(0, np.int64)
        self.rows: Ints = self.chosen
        self.starts: Ints = np.zeros(1, np.int64)
        self.columns: list[Numbers] = []
        self.gram: Floats = np.empty((0, 0))

    def _add(self, blocks: Ints) -> bool:
        """Say whether there was room. A complex entry is two real unknowns, side by side."""
        p, known = self.problem, len(self.gram)
        rows, part = p.blocks.part(blocks)
        if (size := known + self.parts * len(rows)) > WIDEST:
            return False
        self.columns.append(new := p.A.columns(rows))
        adjoint, gram = new.conj().T, np.empty((size, size))
        products = np.concatenate([adjoint @ columns for columns in self.columns], 1)
        if p.A.is_complex:
            gram[known::2], gram[known + 1 :: 2] = (
                real_view(products.conj()),
                real_view(1j * products.conj()),
            )
        else:
            gram[known:] = products
        gram[:known, :known], gram[:known, known:] = self.gram, gram[known:, :known].T
        self.gram, self.rows = gram, np.concatenate((self.rows, rows))
        self.chosen = np.concatenate((self.chosen, blocks))
        self.starts = np.concatenate((self.starts, known + self.parts * part.counts.cumsum()))
        return True

    def _residual(self, x: Numbers) -> Numbers:
        residual, values, first = self.problem.y.copy(), x[self.rows], 0
        for columns in self.columns:
            residual -= Operator.of(columns).forward(values[first : first + columns.shape[1]])
            first += columns.shape[1]
        return residual

    def _descend(self, x: Numbers, pull: Numbers, cuts: Floats, goal: float) -> bool:
        """Improve ``x`` in place."""
        pair = np.array((x[self.rows], pull[self.rows])).reshape(2, len(self.rows), -1)
        pair = pair if self.parts == 2 else pair.view(float)
        pair = np.ascontiguousarray(pair.transpose(0, 2, 1))
        states = np.empty((DEPTH + 2, 2, pair.shape[1], len(self.gram)))
        states[-1] = pair.view(float)
        solved = descend_blocks(self.gram, self.starts, cuts[self.chosen], states, goal, SWEEPS)
        values = np.ascontiguousarray(states[-1, 0].view(pair.dtype).T).view(x.dtype)
        x[self.rows] = values.reshape(-1, *x.shape[1:])
        return solved

    def solve(self, cuts: Floats, x: Numbers, goal: float) -> tuple[Numbers, Numbers, bool]:
        """From ``x``: the minimiser for these weights times penalty, its residual, and success."""
        p, blocks, x = self.problem, self.problem.blocks, x.copy()
        outside = np.ones(blocks.count, bool)
        outside[self.chosen] = False
        (started,) = (outside & (blocks.norms(x) > 0)).nonzero()
        if len(started) and not self._add(started):
            return x, p.residual(x), False
        residual = self._residual(x)
        for _ in range(ROUNDS):
            outside[self.chosen], pull = False, p.A.adjoint(residual)
            violations = np.where(outside, blocks.norms(pull) - cuts, -inf)
            if (worst := violations.max()) > goal:
                used = blocks.counts[self.chosen] @ (blocks.norms(x)[self.chosen] > 0)
                room = max(FIRST * len(p.y), LEAST, used)
                if not self._add(strongest(p, violations, violations > goal, room)):
                    break
            accuracy = max(ROUGH * worst, goal)
            solved = not len(self.rows) or self._descend(x, pull, cuts, accuracy)
            residual = self._residual(x)
            if not solved:
                break
            if worst <= goal:
                return x, residual, True
        return x, residual, False
