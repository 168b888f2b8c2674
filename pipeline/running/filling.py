"""Bringing a store up to what a sweep asks for: start, resume, extend and redo are one thing.

Whatever can be refused is refused before anything is erased or written.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..errors import StoreError
from ..store.writer import Store, writing
from ..sweeps.sweep import Sweep
from ..trials.results import Results
from ..user.sources import refuse_nesting
from .compatibility import Review, drawable, refuse_changed_stream
from .gathering import Gatherer
from .planning import Planner
from .rescoring import lacking_scores, to_rerun
from .session import Session, deferred_signals
from .task import Trials
from .vetting import Vetting, witnesses

Mask = NDArray[np.bool_]

REPLACING = "replacing"  # In a store's sweep: the labels whose redo is not yet complete.


@dataclass(frozen=True)
class Tally:
    """How many trials a run did, and the statuses of all that its sweep asks for."""

    ran: int
    statuses: Counter[TrialStatus]
    shortfalls: list[str]  # of adaptive searches
    messages: list[str]  # some of the failed trials'
    unscored: int = 0  # finished trials on which a new criterion or measure failed

    @property
    def failed(self) -> int:
        faults = (count for status, count in self.statuses.items() if status > TrialStatus.DONE)
        return self.unscored + sum(faults)

    def __str__(self) -> str:
        counts = [
            f"{n:,} {s.name.lower().replace('_', ' ')}" for s, n in self.statuses.items() if n
        ]
        counts += [f"{self.unscored:,} of them without a new measure or criterion"] * bool(
            self.unscored
        )
        return f"{', '.join(counts)} ({self.ran:,} run now)"


def _count_run(status: NDArray[np.int8], among: Mask) -> int:
    return int(np.count_nonzero(np.logical_and(status, among)))


class Plan:
    """What a run is about to do. Making one changes nothing, and raises if the run is refused."""

    def __init__(self, sweep: Sweep, store: Store, retry: bool, redo: Collection[Any]) -> None:
        sweep.refuse_oversize()
        self.sweep, self.store, self.definition, self.retry = sweep, store, sweep.definition, retry
        self.review = review = Review(store, sweep.definition, sweep.cells, redo)
        cells, seeds = Planner(sweep).wanted(store)
        store.shape_for(self.definition, cells, seeds)
        ours, status = self.mask(cells, seeds), store.status
        if review.renewed:
            review.refuse_loss(ours)
        # A mask may have 200 million entries, but its zeros take no memory until they are set.
        self.erased, self.retried = np.zeros((2, *status.shape), bool)
        self.owed = self._owed()
        beyond = sum(np.count_nonzero(self.owed[a] & ~ours[a]) for a in review.algorithms)
        stays = ours
        for place in review.replaced:
            self.erased[place], stays[place] = status[place] != TrialStatus.NOT_RUN, False
        if retry:
            self.retried[stays & (status > TrialStatus.DONE)] = True
        self.lacking = lacking_scores(store, self.definition, stays) if store.exists else {}
        for name in review.renewed:
            self.lacking[name] = stays & (status == TrialStatus.DONE)
        kept = _count_run(status, stays) - np.count_nonzero(self.retried)
        self.count = int(seeds.sum() - kept + beyond)

    def mask(self, cells: list[Any], seeds: NDArray[np.int64]) -> Mask:
        """Which of the store's trials are among ``seeds[algorithm, cell]``."""
        algorithms, places = map(np.array, self.store.indices(self.definition, cells))
        counts = np.zeros(self.store.status.shape[:2], np.int64)
        present = np.ix_(algorithms >= 0, places >= 0)
        counts[np.ix_(algorithms[algorithms >= 0], places[places >= 0])] = seeds[present]
        return np.arange(self.store.status.shape[2]) < counts[..., None]

    def _owed(self) -> Mask:
        """What a redo must put back, also beyond this sweep, and also if it was interrupted."""
        store, owed = self.store, np.zeros(self.store.status.shape, bool)
        for place, algorithm in self.review.algorithms.items():
            redone = place in self.review.replaced and self.review.has_verdicts[place]
            if redone or algorithm.label in store.sweep.get(REPLACING, ()):
                planned = np.arange(store.status.shape[2]) < store.planned[place, :, None]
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


class _Run:
    def __init__(self, plan: Plan, gatherer: Gatherer) -> None:
        self.plan, self.gatherer, self.store = plan, gatherer, plan.store
        self.definition, self.algorithms = plan.definition, dict(plan.review.algorithms)
        self.ran, self.unscored = 0, list[str]()

    def _fill(self, chosen: Mask) -> None:
        """Run those of the chosen trials that have not run. The mask is used up."""
        if chosen.any():
            chosen &= self.store.status == TrialStatus.NOT_RUN
        if count := int(np.count_nonzero(chosen)):
            self.gatherer.fill(Trials(self.definition, self.algorithms), chosen)
            self.ran += count

    def _pilot(self) -> Results | None:
        """Try a few of the trials to be replaced, so that broken code erases nothing."""
        store, chosen = self.store, np.zeros(self.store.status.shape, bool)
        for place in self.plan.review.replaced:
            chosen[place] = witnesses(store, place, store.status[place] == TrialStatus.DONE)
        if not chosen.any():
            return None
        results = self.gatherer.collect(Trials(self.definition, self.algorithms), chosen)
        places, done = results.places[:, 0], results.columns["status"] == TrialStatus.DONE
        for place in set(places.tolist()) - set(places[done].tolist()):
            raise StoreError(
                f"cannot redo {store.labels[place]!r}, as none of its first new trials has a "
                f"verdict: {results.messages[int(np.argmax(places == place))]}. Nothing was erased"
            )
        return results

    def _replace(self, pilot: Results | None) -> None:
        """Erase before the new definitions are noted, so that a kill between leaves no mixture."""
        plan, store = self.plan, self.store
        store.sweep[REPLACING] = [
            store.labels[a] for a in np.flatnonzero(plan.owed.any(axis=(1, 2)))
        ]
        if plan.erased.any() or plan.retried.any() or plan.review.renewed:
            store.commit()  # An open run tells `integrity` that data may outlast its status.
        store.reset(plan.erased | plan.retried)
        for name in plan.review.renewed:
            for run in store.runs[:-1]:
                run["variables"] = [other for other in run["variables"] if other != name]
            store.commit()
            store.reset(store.status == TrialStatus.DONE, [name])
        for place in plan.review.replaced:
            algorithm = self.algorithms[place]
            store.sweep["algorithms"][algorithm.label] = self.definition.entry(algorithm)
        store.adopt(self.definition)
        store.commit()
        if pilot is not None:
            self.gatherer.save(pilot)
            self.ran += len(pilot.places)

    def _rescore(self, vetting: Vetting) -> None:
        """Rerun finished trials for their new variables alone. A failure leaves one as it was."""
        lacking = self.plan.lacking
        chosen = to_rerun(self.store, self.definition, lacking, write=True)
        names, known = {*lacking}, {*self.definition.variables()}
        usual = known - self.definition.scores().keys()
        if any(usual - {*run["variables"]} for run in self.store.runs):
            # A trial passes to this run, so it must gain all that an earlier version left out.
            names |= known - {"seconds"}

        def take(parts: list[Results]) -> None:
            results = Results.joined(parts)
            self.unscored += results.messages.values()
            done = results.where(results.columns["status"] == TrialStatus.DONE)
            if len(done.places):
                vetting.refuse_changed(done)
                self.gatherer.save(done, names)

        if chosen.any():
            self.gatherer.fill(Trials(self.definition, self.algorithms, ties=True), chosen, take)
            self.ran += int(np.count_nonzero(chosen))

    def _prepare(self) -> None:
        """Check what the store holds, then make its old trials ready to stand beside new ones."""
        plan, store, busy = self.plan, self.store, self.plan.count or self.plan.lacking
        if busy:
            refuse_changed_stream(store, self.definition, plan.sweep.cells)
        (vetting := plan.vetting()).run(self.gatherer)
        if busy:
            pilot = self._pilot()
            store.open_run(self.definition)
            self._replace(pilot)
            self._fill(plan.owed)
            store.sweep[REPLACING] = []
            self._rescore(vetting)

    def complete(self) -> Tally:
        plan, store, planner = self.plan, self.store, Planner(self.plan.sweep)
        logged = len(store.runs)
        if plan.count:
            self.gatherer.session.start(store.path)  # Workers load while the store is made ready.
        if store.exists:
            self._prepare()
        while True:
            cells, seeds = planner.wanted(store)
            if _count_run(store.status, plan.mask(cells, seeds)) == seeds.sum():
                break
            if len(store.runs) == logged:
                store.open_run(self.definition)
            store.runs[-1]["ended"] = None
            store.extend(self.definition, plan.sweep.title, cells, seeds)
            places = store.indices(self.definition, [])[0]
            self.algorithms |= dict(zip(places, self.definition.algorithms, strict=True))
            self._fill(plan.mask(cells, seeds))
        if len(store.runs) > logged:
            self.gatherer.close()
        return self._tally(plan.mask(cells, seeds), planner)

    def _tally(self, ours: Mask, planner: Planner) -> Tally:
        store = self.store
        statuses, failed = store.status[ours], ours
        failed &= store.status > TrialStatus.DONE
        counts = Counter(
            {status: int(np.count_nonzero(statuses == status)) for status in TrialStatus}
        )
        firsts = [
            (a, *np.unravel_index(row.argmax(), row.shape))
            for a, row in enumerate(failed)
            if row.any()
        ]
        messages = [
            f"{store.labels[at[0]]}: {store.arrays.items['message'][at]}" for at in firsts[:5]
        ]
        return Tally(
            self.ran, counts, planner.shortfalls(), messages + self.unscored[:1], len(self.unscored)
        )


def fill(
    sweep: Sweep, path: Path, session: Session, *, retry: bool = False, redo: Collection[Any] = ()
) -> Tally:
    """Bring the store at ``path`` up to what the sweep asks for."""
    refuse_nesting()
    sweep.refuse_oversize()
    with deferred_signals() as stop, writing(path) as store, session.progress_of(path):
        plan = Plan(sweep, store, retry, redo)
        return _Run(plan, Gatherer(store, session, sweep.time_limit, stop)).complete()
