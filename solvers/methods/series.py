"""The reweighted algorithms on many small binary problems, with little Python between solves.

Each result has the very bits of the algorithm's own function. Algorithms that differ only in when
they stop, as `cbir` and `bprl1` do, share the solves that they have in common.
"""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..kernels.active.workspace import allocate
from ..kernels.queries import SPARE, inspect
from .recovery import CENTRE, SOLVED, rounded
from .reweighting import Recipe, iterate


class Outcomes(NamedTuple):
    """One algorithm's results, a row for each problem that it ``settled`` beyond doubt.

    ``ends`` holds the first and the last of each one's `Recovery.steps`. The ``seconds`` include
    those of the solves that another algorithm shares.
    """

    settled: NDArray[np.bool_]
    x: Floats
    ends: Floats
    solves: Ints
    seconds: Floats


class Series:
    """Problems of one size. ``columns`` has the transpose of each A; nothing is changed."""

    def __init__(self, columns: Floats, y: Floats, beliefs: Floats) -> None:
        (count, n, m), self.beliefs = columns.shape, beliefs
        self.shape, self.box = (m, n), (np.zeros(n), np.zeros(n), np.zeros(n), np.ones(n))
        norms, memo = np.zeros((count, n + SPARE))[:, :n], np.zeros(m + n + 2 * SPARE)
        self.data: list[Any] = [
            (A, True, *rows) for A, *rows in zip(columns, norms, y, strict=True)
        ]
        rest = *self.box, memo, 1.0, 0.0, 0.0
        self.sound = np.array([all(inspect(data + rest, True)) for data in self.data])
        self.sound &= ((beliefs >= 0) & (beliefs <= 1)).all(1)

    def _along(self, recipe: Recipe, limits: list[int]) -> dict[int, Outcomes]:
        """The outcomes of stopping at each of the rising ``limits``."""
        (m, n), size, update = self.shape, len(self.data), recipe.update
        beliefs = (
            self.beliefs.copy() if recipe.belief is None else np.full((size, n), recipe.belief)
        )
        floats, integers = allocate(m, n, True)
        steps, memos = np.empty((size, limits[-1], 3, n)), np.zeros((size, m + n + 2 * SPARE))
        spare, notes = np.empty((limits[-1], memos.shape[1])), list[tuple[int, bool, float]]()
        workspaces, fit = np.tile(integers, (size, 1)), (recipe.variance, 0.0, 0.0)
        each = zip(self.data, self.sound.tolist(), memos, beliefs, steps, workspaces, strict=True)
        for data, sound, memo, belief, own, places in each:
            fields, count, stuck = data + self.box + (memo, *fit), 0, not sound
            start, reached = perf_counter(), 0
            for limit in limits:
                if count == reached and not stuck:
                    count, stuck = iterate(
                        fields, update, belief, own, spare, count, limit, True, floats, places
                    )
                reached = limit
                notes.append((count, stuck, perf_counter() - start))
        found = {}
        for limit, table in zip(
            limits, np.reshape(notes, (size, -1, 3)).swapaxes(0, 1), strict=True
        ):
            settled = table[:, 1] == 0
            (rows,), solves = settled.nonzero(), table[settled, 0].astype(np.int64)
            ends = steps[rows[:, None], (solves[:, None] - 1) * [0, 1]]
            x = rounded(ends[:, 1, SOLVED].flatten(), ends[:, 1, CENTRE].flatten()).reshape(-1, n)
            found[limit] = Outcomes(settled, x, ends, solves, table[settled, 2])
        return found

    def outcomes(self, recipes: Sequence[Recipe]) -> list[Outcomes]:
        limits: dict[Recipe, set[int]] = {}
        for recipe in recipes:
            limits.setdefault(recipe._replace(max_solves=0), set()).add(recipe.max_solves)
        found = {stem: self._along(stem, sorted(stops)) for stem, stops in limits.items()}
        return [found[recipe._replace(max_solves=0)][recipe.max_solves] for recipe in recipes]
