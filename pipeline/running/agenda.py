"""What a run is about to do to a store, worked out without changing it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..store.writer import Store
from ..sweeps.lines import on_lines
from ..sweeps.sweep import Sweep
from .compatibility import Review, drawable
from .planning import Planner
from .rescoring import lacking_scores
from .vetting import Vetting

Mask = NDArray[np.bool_]

REPLACING = "replacing"  # In a store's sweep: the labels whose redo is not yet complete.


def count_run(status: NDArray[np.int8], among: Mask) -> int:
    return int(np.count_nonzero(np.logical_and(status, among)))


class Agenda:
    """Making one raises if the run is refused.

    Attributes
    ----------
    definition, skipped
        The sweep's, but counting from the store's first seed; and how many lie before its own.
    cells
        The sweep's; for an adaptive one, the ends of its searches and the stored cells on them.
    erased, retried
        The stored trials that go, for a redo and for a retry.
    owed
        Those that a redo must put back, also beyond this sweep.
    lacking
        By variable, the finished trials that are to gain it.
    count
        How many trials are to run, apart from those.
    """

    def __init__(self, sweep: Sweep, store: Store, retry: bool, redo: Collection[Any]) -> None:
        sweep.refuse_oversize()
        self.sweep, self.store, first = sweep, store, sweep.definition.first_seed
        self.skipped = store.seeds_before(first)
        self.definition = replace(sweep.definition, first_seed=first - self.skipped)
        searched = list(on_lines(sweep.searches, store.cells)) if sweep.adaptive else []
        self.cells = sweep.cells + [line.at(line.low) for line in sweep.searches] + searched
        self.review = review = Review(store, self.definition, self.cells, redo)
        cells, seeds = Planner(sweep).wanted(store)
        store.shape_for(self.definition, cells, seeds + self.skipped)
        ours, status = self.mask(cells, seeds), store.status
        scored = self._every_seed(searched) if sweep.adaptive and store.exists else ours
        if review.renewed:
            review.refuse_loss(scored)
        # A mask may have 200 million entries, but its zeros take no memory until they are set.
        self.erased, self.retried = np.zeros((2, *status.shape), bool)
        self.owed = self._owed()
        beyond = sum(np.count_nonzero(self.owed[a] & ~ours[a]) for a in review.algorithms)
        stays = ours
        for place in review.replaced:
            self.erased[place] = status[place] != TrialStatus.NOT_RUN
            stays[place] = scored[place] = False
        if retry:
            self.retried[stays & (status > TrialStatus.DONE)] = True
        self.lacking = lacking_scores(store, self.definition, scored) if store.exists else {}
        for name in review.renewed:
            self.lacking[name] = scored & (status == TrialStatus.DONE)
        kept = count_run(status, stays) - np.count_nonzero(self.retried)
        self.count = int(seeds.sum() - kept + beyond)

    def mask(self, cells: list[Any], seeds: NDArray[np.int64]) -> Mask:
        """Which of the store's trials are among the sweep's first ``seeds[algorithm, cell]``."""
        algorithms, places = (np.array(v, int) for v in self.store.indices(self.definition, cells))
        counts = np.zeros(self.store.status.shape[:2], np.int64)
        present = np.ix_(algorithms >= 0, places >= 0)
        counts[np.ix_(algorithms[algorithms >= 0], places[places >= 0])] = seeds[present]
        mask = np.arange(self.store.status.shape[2]) < counts[..., None] + self.skipped
        mask[..., : self.skipped] = False
        return mask

    def _every_seed(self, cells: list[Any]) -> Mask:
        """All that a search may come to read: its algorithms' trials in these cells."""
        shape = len(self.definition.algorithms), len(cells)
        return self.mask(cells, np.full(shape, self.store.status.shape[2]))

    def _owed(self) -> Mask:
        """An interrupted redo still owes what it has not put back."""
        store, owed = self.store, np.zeros(self.store.status.shape, bool)
        for place, algorithm in self.review.algorithms.items():
            redone = place in self.review.replaced and self.review.has_verdicts[place]
            if redone or algorithm.label in store.sweep.get(REPLACING, ()):
                planned = np.arange(store.status.shape[2]) < store.planned[place, :, None]
                planned |= store.status[place] != TrialStatus.NOT_RUN  # merged from later seeds
                absent = (store.status[place] == TrialStatus.NOT_RUN) | (
                    place in self.review.replaced
                )
                owed[place] = planned & absent & drawable(store, self.definition)[:, None]
        return owed

    def vetting(self) -> Vetting:
        review, added = self.review, bool(self.count or self.lacking)
        kept = {
            place: item for place, item in review.algorithms.items() if place not in review.replaced
        }
        return Vetting(self.store, self.definition, kept, review.renewed, added)
