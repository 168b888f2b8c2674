"""The Lasso on a stored matrix, by block descent on a growing set of blocks.

For a radius or the square-root Lasso, the descent also tunes the penalty.
"""

from collections.abc import Generator
from math import inf, sqrt

import numpy as np

from ...arrays import Floats, Ints, Numbers
from ...kernels.block_descent import descend_blocks
from ...operators import Operator, real_view
from ..problem import Answer, Problem, length
from .fitting import strongest

ROOM = 4  # A round may add the root of this times n rows, whose products cost about one pass.
SPARE = 6  # Arrays grow by this factor; what is not written costs nothing.
WIDEST = 6000  # real unknowns in the Gram matrix, which then takes 288 MB
ROUGH = 0.02  # A round's accuracy while blocks are missing, of their largest violation.
FALL = 0.15  # A round lowers a tuned penalty at most to this share.
SMALLEST = 1e-6  # Below this penalty, rounding in the residual spoils the dual vector.
SWEEPS, ROUNDS = 2000, 60


class WorkingSet:
    """Some blocks of a problem, with their Gram matrix in real unknowns."""

    def __init__(self, p: Problem) -> None:
        self.problem, self.parts = p, 2 if p.A.is_complex else 1
        self.chosen: Ints = np.empty(0, np.int64)
        self.rows: Ints = self.chosen
        self.starts: Ints = np.zeros(1, np.int64)
        self.columns: Numbers = np.empty((0, len(p.y)), p.A.dtype)  # in rows
        self.gram: Floats = np.empty((0, 0))

    def add(self, blocks: Ints) -> bool:
        """Say whether there was room. A complex entry is two real unknowns, side by side."""
        p, known, held = self.problem, self.starts[-1], len(self.rows)
        rows, part = p.blocks.part(blocks)
        count, size = held + len(rows), known + self.parts * len(rows)
        if size > WIDEST:
            return False
        if count > len(self.columns):
            room, columns, gram = (
                min(SPARE * count, WIDEST // self.parts, p.blocks.n),
                self.columns,
                self.gram,
            )
            self.columns = np.empty((room, len(p.y)), p.A.dtype)
            self.gram = np.empty((self.parts * room, self.parts * room))
            self.columns[:held], self.gram[:known, :known] = columns[:held], gram[:known, :known]
        new, gram = self.columns[held:count], self.gram[:size, :size]
        new[:] = p.A.columns(rows).T
        if p.A.is_complex:
            products = (new.conj() @ self.columns[:count].T).conj()
            gram[known::2], gram[known + 1 :: 2] = real_view(products), real_view(1j * products)
        else:
            np.matmul(new, self.columns[:held].T, out=gram[known:, :known])
            np.matmul(new, new.T, out=gram[known:, known:])
        gram[:known, known:] = gram[known:, :known].T
        self.rows = np.concatenate((self.rows, rows))
        self.chosen = np.concatenate((self.chosen, blocks))
        self.starts = np.concatenate((self.starts, known + self.parts * part.counts.cumsum()))
        return True

    def residual(self, x: Numbers) -> Numbers:
        columns = Operator.of(self.columns[: len(self.rows)].T)
        return np.asarray(self.problem.y - columns.forward(x[self.rows]))

    def descend(
        self, x: Numbers, pull: Numbers, missed: float, penalty: float, goal: float
    ) -> tuple[float, bool]:
        """Improve ``x`` in place. Return the new penalty, and whether the goal was reached."""
        p = self.problem
        if not len(self.rows):
            return penalty, True
        pair = np.array((x[self.rows], pull[self.rows])).reshape(2, len(self.rows), -1)
        pair = (pair if self.parts == 2 else pair.view(float)).transpose(0, 2, 1)
        state = np.concatenate((pair.ravel().view(float), [penalty]))
        tuning, weights = (p.radius, p.ratio, FALL * penalty, missed), p.weights[self.chosen]
        solved = descend_blocks(self.gram, self.starts, weights, state, tuning, goal, SWEEPS)
        values = state[: len(state) // 2].view(pair.dtype).reshape(pair.shape[1:]).T
        x[self.rows] = np.ascontiguousarray(values).view(x.dtype).reshape(-1, *x.shape[1:])
        return float(state[-1]), solved


def _first_penalty(p: Problem, x: Numbers, sizes: Floats, missed: float) -> float:
    """A penalty that is likely too large, or that of a start ``x``."""
    if not p.radius:
        return p.penalty or p.ratio * missed
    costly = p.weights > 0
    top = float((sizes[costly] / p.weights[costly]).max(initial=0.0))
    return top if x.any() and missed < 2 * p.radius else top * p.radius / max(missed, p.radius)


def answers(p: Problem, x: Numbers, accuracy: float) -> Generator[Answer, None, Answer]:
    """Yield what are likely minimisers, from the start ``x``. Return the last iterate."""
    blocks, working, x, (m, n) = p.blocks, WorkingSet(p), x.copy(), p.A.shape
    if (x.any() and not working.add(blocks.norms(x).nonzero()[0])) or p.radius >= 1:
        return x, 0 * p.y
    goal = accuracy * min(p.weights.min(initial=1, where=p.weights > 0) + 0.01, 1)
    residual, penalty, settled, tries = working.residual(x), 0.0, False, 2
    for _ in range(ROUNDS):
        sizes = blocks.norms(pull := p.A.adjoint(residual))
        penalty = penalty or _first_penalty(p, x, sizes, length(residual))
        if not SMALLEST < penalty < 1 / SMALLEST:
            break
        violations = sizes / penalty - p.weights
        violations[working.chosen] = -inf
        if (worst := violations.max()) > goal:
            used = np.count_nonzero(x[working.rows]) // x[0].size
            room = max(min(sqrt(ROOM * n), m / 2), used / 2)
            if not working.add(strongest(p, violations, violations > goal, room)):
                break
        last = worst <= goal and (settled or bool(p.penalty))
        earlier, rough = penalty, min(max(ROUGH * worst, 1e-4), 0.1)
        penalty, solved = working.descend(
            x, pull, length(residual), penalty, goal if last else rough
        )
        residual, settled = working.residual(x), penalty > 1.5 * FALL * earlier
        if last and solved:
            yield x, residual / penalty
            tries -= 1
        if not (solved and tries):
            break
    return x, residual / max(penalty, SMALLEST)
