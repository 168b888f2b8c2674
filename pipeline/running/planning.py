"""Which trials a sweep wants: a pure function of the sweep and of its finished rounds."""

from __future__ import annotations  # So that naming a lazy export does not import it.

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import internal

from ..store.writer import Store
from ..sweeps.sweep import Sweep
from ..trials.cells import Cell


class Planner:
    """A grid is one round. An adaptive sweep has one search for each algorithm and curve."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.searches: list[tuple[int, Cell, internal.Search]] = []
        if sweep.adaptive:
            self.searches = [
                (place, cell, internal.Search(**vars(rule)))
                for cell, rule in zip(sweep.cells, sweep.searches, strict=True)
                for place in range(len(sweep.labels))
            ]

    def _catch_up(
        self, store: Store, recovered: Any, label: str, curve: Cell, search: internal.Search
    ) -> None:
        """Replay the rounds that the store has finished, reading only the trials they asked for."""
        algorithm = store.labels.index(label)
        while not search.finished:
            outcomes = {}
            for m, count in search.wanted.items():
                place = store.places.get(curve.at(m).identity())
                if (
                    place is None
                    or np.count_nonzero(store.status[algorithm, place, :count]) < count
                ):
                    return
                outcomes[m] = recovered[algorithm, place, :count]
            search.advance(
                {m: (int(np.sum(v == 1)), int(np.sum(v >= 0))) for m, v in outcomes.items()}
            )

    def wanted(self, store: Store) -> tuple[list[Cell], NDArray[np.int64]]:
        """Cells, and the number of seeds for each algorithm in each."""
        labels = self.sweep.labels
        if not self.sweep.adaptive:
            return self.sweep.cells, np.full((len(labels), len(self.sweep.cells)), self.sweep.seeds)
        recovered = store.arrays.items["recovered"][:] if store.exists else None
        cells: dict[Any, tuple[Cell, list[int]]] = {}
        for place, curve, search in self.searches:
            if labels[place] in store.labels:
                self._catch_up(store, recovered, labels[place], curve, search)
            for m, count in search.wanted.items():
                cell = curve.at(m)
                counts = cells.setdefault(cell.identity(), (cell, [0] * len(labels)))[1]
                counts[place] = max(counts[place], count)
        return [cell for cell, _ in cells.values()], np.array([n for _, n in cells.values()]).T

    def shortfalls(self) -> list[str]:
        """The searches that ended short of their precision, and why."""
        return [
            f"{self.sweep.labels[place]} at n={curve['n']}, k={curve['k']}: {search.shortfall}"
            for place, curve, search in self.searches
            if search.shortfall
        ]
