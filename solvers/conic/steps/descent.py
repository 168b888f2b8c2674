"""The Lasso on a stored matrix, by block descent on a growing set of blocks.

For a radius or the square-root Lasso, the descent also tunes the penalty.
"""

from collections.abc import Generator
from math import inf, sqrt
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints, Numbers
from ...kernels.block_descent import descend_blocks
from ...kernels.block_path import follow_blocks, run_length
from ...operators import Operator, real_view
from ..problem import Answer, Problem, length
from .fitting import chance_level, strongest

ROOM = 4  # A round may add the root of this times n rows, whose products cost about one pass.
SPARE = 6  # Arrays grow by this factor; what is not written costs nothing.
WIDEST = 6000  # real unknowns in the Gram matrix, which then takes 288 MB
ROUGH = 0.02  # A round's accuracy while blocks are missing, of their largest violation.
FALL = 0.15  # A round lowers a tuned penalty at most to this share.
SMALLEST = 1e-6  # Below this penalty, rounding in the residual spoils the dual vector.
LONG = 200  # real numbers in a column
STEERED = 1e-5  # Past this accuracy, a rounded Gram matrix needs the exact pull once more.
RARE = 0.05  # With no more violators expected, the pass that would look for them is saved.
ROUNDS, TRIES = 60, 2  # in all, and to the full accuracy on one set

Range = tuple[float, float]  # a penalty to start from, and the least to which it may be tuned


def _grown(array: Any, used: tuple[int, int], shape: tuple[int, int], dtype: Any) -> Any:
    larger = np.empty(shape, dtype)
    if used[0]:
        larger[: used[0], : used[1]] = array[: used[0], : used[1]]
    return larger


class WorkingSet:
    """Some blocks, with their columns and Gram matrix in real unknowns.

    It serves all problems `in_units` that share A and the blocks. The Gram matrix of `LONG` columns
    comes from a ``rounded`` copy of them, in half the time. It then only steers the corrections.
    An ``exact`` set, which serves many penalties, has no such copy.
    """

    def __init__(self, exact: bool = False) -> None:
        self.exact = exact
        self.chosen: Ints = np.empty(0, np.int64)
        self.rows: Ints = self.chosen
        self.starts: Ints = np.zeros(1, np.int64)
        self.gram: Floats = np.empty((0, 0))
        self.columns: Numbers = self.gram  # in rows
        self.rounded: Numbers | None = None

    @property
    def is_half_full(self) -> bool:
        return bool(2 * self.starts[-1] > WIDEST)

    def _make_room(self, p: Problem, room: int, parts: int) -> None:
        held, m = len(self.rows), len(p.y)
        self.columns = _grown(self.columns, (held, m), (room, m), p.A.dtype)
        self.gram = _grown(self.gram, (parts * held,) * 2, (parts * room,) * 2, float)
        if parts * m >= LONG and not self.exact:
            single = np.complex64 if p.A.is_complex else np.float32
            self.rounded = _grown(self.rounded, (held, m), (room, m), single)

    def add(self, p: Problem, blocks: Ints) -> bool:
        """Say whether there was room. A complex entry is two real unknowns, side by side."""
        parts, known, held = 2 if p.A.is_complex else 1, int(self.starts[-1]), len(self.rows)
        rows, part = p.blocks.part(blocks)
        count, size = held + len(rows), known + parts * len(rows)
        if size > WIDEST or size == known:
            return size == known
        if count > len(self.columns):
            self._make_room(p, min(SPARE * count, WIDEST // parts, p.blocks.n), parts)
        columns, gram = self.columns, self.gram[:size, :size]
        columns[held:count] = p.A.columns(rows).T
        if self.rounded is not None:
            self.rounded[held:count], columns = columns[held:count], self.rounded
        new = columns[held:count]
        if p.A.is_complex:
            products = (new.conj() @ columns[:count].T).conj().astype(complex, copy=False)
            gram[known::2], gram[known + 1 :: 2] = real_view(products), real_view(1j * products)
        else:
            gram[known:, :known], gram[known:, known:] = new @ columns[:held].T, new @ new.T
        gram[:known, known:] = gram[known:, :known].T
        self.rows = np.concatenate((self.rows, rows))
        self.chosen = np.concatenate((self.chosen, blocks))
        self.starts = np.concatenate((self.starts, known + parts * part.ends))
        self._part = Operator.of(self.columns[:count].T)
        return True

    def residual(self, p: Problem, x: Numbers) -> Numbers:
        return np.asarray(p.y - self._part.forward(x[self.rows])) if len(self.rows) else p.y

    def update(self, pull: Numbers, residual: Numbers) -> float:
        """Bring the ``pull`` on these blocks up to date. Return the residual's norm."""
        pull[self.rows] = self._part.adjoint(residual)
        return length(residual)

    def descend(
        self, p: Problem, x: Numbers, pull: Numbers, missed: float, penalties: Range, goal: float
    ) -> tuple[float, bool]:
        """Improve ``x`` in place. Return the new penalty, and whether the goal was reached."""
        penalty, least = penalties
        if not len(self.rows):
            return penalty, True
        held = self.gram, self.starts, p.weights[self.chosen], self.rows

        def towards(aim: float) -> tuple[float, bool]:
            tuning = p.radius, p.ratio, least, missed
            return descend_blocks(*held, real_view(x), real_view(pull), penalty, tuning, aim)

        if self.rounded is not None and goal < STEERED:
            penalty, _ = towards(STEERED)
            missed = self.update(pull, self.residual(p, x))
        return towards(goal)

    def follow(
        self, p: Problem, known: Numbers, penalties: Floats, accuracy: float, sweeps: int
    ) -> tuple[Numbers, Bools]:
        """On an `exact` set's rows, a stack of x along the penalties. See `follow_blocks`.

        The first three have the ``known`` solutions, and are left out.
        """
        size, held, count = int(self.starts[-1]), len(self.rows), len(penalties)
        parts, runs = size // held, p.width * held // size
        given = real_view(np.concatenate((self._part.adjoint(p.y)[None], known)))
        states = np.zeros((1 + count, runs, run_length(size)))
        states[:4, :, :size] = (
            given.reshape(4, held, runs, parts).swapaxes(1, 2).reshape(4, -1, size)
        )
        flat, gram = states.reshape(1 + count, -1), (self.gram, self.starts, p.weights[self.chosen])
        plain = follow_blocks(*gram, flat[0], penalties, flat[1:], _goal(p, accuracy), sweeps)
        found = states[4:, :, :size].reshape(-1, runs, held, parts).swapaxes(1, 2).copy()
        x = found.reshape(count - 3, -1).view(known.dtype).reshape(-1, *known.shape[1:])
        return x[: len(plain)], plain


def _goal(p: Problem, accuracy: float) -> float:
    return accuracy * min(float(p.weights.min()) + 0.02, 1)


def _first_penalty(p: Problem, x: Numbers, sizes: Floats, missed: float) -> float:
    """A penalty that is likely too large, or that of a start ``x``."""
    if not p.radius:
        return p.penalty or p.ratio * missed
    costly = p.weights > 0
    top = float((sizes[costly] / p.weights[costly]).max(initial=0.0))
    return top if x.any() and missed < 2 * p.radius else top * p.radius / max(missed, p.radius)


def _room(p: Problem, sizes: Floats, chance: Floats | float, used: int) -> float:
    """The rows that a round may add.

    While some blocks correlate with the residual beyond ``chance``, the others are likely to stop
    violating once those are fitted.
    """
    m, n = p.A.shape
    room = min(sqrt(ROOM * n), m / 2)
    if beyond := int(np.count_nonzero(sizes > chance)):
        room = min(max((beyond + 1) * n / len(sizes), room / 2), 2 * room)
    return max(room, used / 2)


def answers(
    p: Problem, x: Numbers, accuracy: float, working: WorkingSet
) -> Generator[Answer, None, Answer]:
    """Yield what are likely minimisers, from the start ``x``. Return the last iterate."""
    blocks, x = p.blocks, x.copy()
    if x.any():
        missing = blocks.norms(x) > 0
        missing[working.chosen] = False
        if not working.add(p, missing.nonzero()[0]):
            return x, 0 * p.y
    if p.radius >= 1:
        return x, 0 * p.y
    lightest = float(p.weights.min(initial=1, where=p.weights > 0))
    goal = _goal(p, accuracy)
    typical = 1 / sqrt(len(p.y) * p.width)  # a real column's correlation with a unit residual
    level, rare = (typical * chance_level(p, alarms / blocks.count) for alarms in (1, RARE))
    quiet = p.penalty * lightest / np.max(rare)  # A shorter residual seldom makes a violator.
    residual, penalty, settled, tries = working.residual(p, x), 0.0, False, TRIES
    for _ in range(ROUNDS):
        sizes, missed = blocks.norms(pull := p.A.adjoint(residual)), length(residual)
        penalty = penalty or _first_penalty(p, x, sizes, missed)
        if not SMALLEST < penalty < 1 / SMALLEST:
            break
        violations = sizes / penalty - p.weights
        violations[working.chosen], sizes[working.chosen] = -inf, 0.0
        least = FALL * penalty
        if (worst := float(violations.max())) > goal:
            room = _room(p, sizes, missed * level, np.count_nonzero(x[working.rows]) // x[0].size)
            if not working.add(p, joining := strongest(p, violations, violations > goal, room)):
                break
            tries = TRIES
            if not p.penalty:  # Those left out will keep it from falling far below the weakest.
                weakest = (sizes[joining] / np.maximum(p.weights[joining], 1.0)).min()
                least = max(least, FALL * float(weakest))
        last = worst <= goal and (settled or not len(working.rows))
        aim = goal if last else min(max(ROUGH * worst, 1e-4), 0.1)
        penalty, solved = working.descend(p, x, pull, missed, (penalty, least), aim)
        residual, settled = working.residual(p, x), penalty > 1.5 * least
        if solved and not last and length(residual) < quiet:  # The certificate will look for them.
            last, quiet, missed = True, 0.0, working.update(pull, residual)
            _, solved = working.descend(p, x, pull, missed, (penalty, least), goal)
            residual = working.residual(p, x)
        if last and solved:
            yield x, residual / penalty
            tries -= 1
        if not (solved and tries):
            break
    return x, residual / max(penalty, SMALLEST)
