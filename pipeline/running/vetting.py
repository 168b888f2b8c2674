"""Running stored trials again before they stand beside new ones.

A digest sees neither data files, the environment nor libraries, and a rerun sees them all. So a few
witnesses are rerun for each algorithm. Where something is known to have changed that may or may not
matter, such as a value that a function reads, every trial that it could touch is rerun.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wl1lab import cluster
from wl1lab.analysis import TrialStatus

from ..errors import StoreError
from ..store.differences import Rerun
from ..store.writer import Store
from ..trials.definition import Algorithm, Definition, stored_scores
from ..trials.results import Results
from ..trials.revisions import changes_since, is_dated
from .compatibility import drawable, reads_otherwise, redo_advice
from .gathering import Gatherer
from .task import Trials

CANDIDATES, WITNESSES = 64, 12  # for each algorithm
BUDGET = 2.0  # seconds of stored trials, past which an algorithm gets only two witnesses
UNSEEN = (
    "Something that it uses has changed, such as a value, a data file, the environment or a "
    "library; or it is random in a way that its rng does not fix"
)


def witnesses(store: Store, place: int, eligible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A few ``eligible`` trials of an algorithm: failures and successes in turn, in many cells."""
    chosen, rng = np.zeros(eligible.shape, bool), np.random.default_rng(len(store.runs))
    if not len(cells := np.flatnonzero(eligible.any(axis=1))):
        return chosen
    cells = np.resize(rng.permutation(cells), CANDIDATES)
    drawn = dict.fromkeys((place, c, rng.choice(np.flatnonzero(eligible[c]))) for c in cells)
    places = np.array(list(drawn))
    values = store.values_at(places, ("recovered", "seconds"))
    succeeded = np.asarray(values["recovered"] == 1)
    order = np.argsort(
        np.where(succeeded, succeeded.cumsum(), (~succeeded).cumsum()), kind="stable"
    )
    affordable = np.count_nonzero(np.cumsum(values["seconds"][order]) <= BUDGET)
    _, cells, seeds = places[order[: min(max(affordable, 2), WITNESSES)]].T
    chosen[cells, seeds] = True
    return chosen


def revisions_touching(
    store: Store, definition: Definition, algorithm: Algorithm
) -> list[list[str]]:
    """For each of the store's cells, how this version may judge the algorithm otherwise."""
    entry = store.sweep["algorithms"][algorithm.label]
    used = (store.status[store.labels.index(algorithm.label)] == TrialStatus.DONE).any(axis=1)
    used &= is_dated(entry, definition.method(algorithm))
    return [
        changes_since(entry, definition, algorithm, cell) if wanted else []
        for cell, wanted in zip(store.cells, used, strict=True)
    ]


class Vetting:
    """Which trials of the ``algorithms``, by place, must come out the same; `run` finds out.

    ``renewed`` variables are left out. Built-in algorithms need witnesses only if trials are about
    to be ``added``, and the store has met another build.
    """

    def __init__(
        self,
        store: Store,
        definition: Definition,
        algorithms: dict[int, Algorithm],
        renewed: Collection[str],
        added: bool,
    ) -> None:
        self.store, self.definition, self.algorithms = store, definition, algorithms
        shared = stored_scores(store.sweep).keys() - {*renewed}
        self.stored_part = replace(
            definition,
            extra_criteria=tuple(
                s for s in definition.extra_criteria if f"recovered_{s.label}" in shared
            ),
            measures=tuple(score for score in definition.measures if score.label in shared),
        )
        self.skipped = stored_scores(store.sweep).keys() - {*self.stored_part.variables()}
        self.witnesses, self.suspects = np.zeros((2, *store.status.shape), bool)
        self.incomplete: set[int] = set()
        builds = {worker.get("build") for run in store.runs for worker in run["workers"]}
        moved, able = added and builds != {cluster.internal.build()}, drawable(store, definition)
        for place, algorithm in algorithms.items():
            done, entry = store.status[place] == TrialStatus.DONE, self.stored_part.entry(algorithm)
            reasons = revisions_touching(store, definition, algorithm)
            doubted = np.array(list(map(bool, reasons)))
            doubted |= reads_otherwise(store.sweep["algorithms"][algorithm.label], entry)
            if (done & (doubted & ~able)[:, None]).any():
                self.incomplete.add(place)
            if moved or "reads" in entry or doubted.any():
                chosen = witnesses(store, place, done & able[:, None])
                self.witnesses[place][chosen] = True  # Zeros take no memory until they are set.
                self.suspects[place][done & (doubted & able)[:, None] & ~chosen] = True

    def refuse_changed(self, fresh: Results) -> None:
        store, found = self.store, Rerun(self.store.values_at(fresh.places), fresh, self.skipped)
        if not (differing := found.changed | found.redrawn).any():
            return
        culprits = [name for name, rows in found.by_name.items() if (rows & differing).any()]
        if not culprits or not {*culprits} <= self.stored_part.scores().keys() - {"recovered"}:
            places = np.unique(fresh.places[differing, 0]).tolist()
            culprits = list(dict.fromkeys(self.algorithms[place].family[1] for place in places))
        place, cell, _ = fresh.places[differing][0].tolist()
        algorithm, here = self.algorithms[place], (fresh.places[:, :2] == (place, cell)).all(axis=1)
        entry = store.sweep["algorithms"][algorithm.label]
        reasons = "; ".join(changes_since(entry, self.definition, algorithm, store.cells[cell]))
        raise StoreError(
            f"{store.path} holds results that no longer come out the same. "
            f"{found.lines(store.naming, fresh.places, differing & here)[0]}. "
            f"{f'Note that {reasons}' if reasons else UNSEEN}. To replace them and keep the rest, "
            f"{redo_advice(*culprits)}; to keep both, give a new label"
        )

    def run(self, gatherer: Gatherer) -> None:
        """Raise, or note in the store's entries what its trials have been found to agree with."""
        work, entries = (
            Trials(self.stored_part, self.algorithms, ties=True),
            self.store.sweep["algorithms"],
        )
        if self.witnesses.any():
            self.refuse_changed(gatherer.collect(work, self.witnesses))
        if count := np.count_nonzero(self.suspects):
            gatherer.session.tell(
                f"wl1lab, Python or a value that your code reads has changed; checking {count:,} "
                "stored trials, once"
            )
            gatherer.stream(
                work, self.suspects, lambda parts: self.refuse_changed(Results.joined(parts))
            )
        before = dict(entries)
        for place in self.algorithms.keys() - self.incomplete:
            entry = self.definition.entry(algorithm := self.algorithms[place])
            reads = before[algorithm.label].get("reads", {}) | entry.get("reads", {})
            entries[algorithm.label] = entry | ({"reads": reads} if reads else {})
        if self.store.writable and entries != before and (self.witnesses | self.suspects).any():
            self.store.commit()
