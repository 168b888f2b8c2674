"""Bringing a store up to what a sweep asks for: start, resume, extend and redo are one thing.

Whatever can be refused is refused before anything is erased or written.
"""

import operator
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from wl1lab.analysis import TrialStatus

from ..errors import StoreError
from ..store.writer import writing_if_allowed
from ..sweeps.sweep import Sweep
from ..trials.calls.warmth import may_start_warm
from ..trials.results import Results
from ..trials.toys import WarmUp
from ..user.sources import refuse_nesting
from .agenda import REPLACING, Agenda, Mask, count_run
from .compatibility import refuse_changed_stream
from .gathering import Gatherer
from .planning import Planner
from .rescoring import to_rerun
from .session import Session, deferred_signals
from .tally import Tally, tallied
from .task import Trials
from .vetting import Vetting, witnesses


class _Run:
    def __init__(self, agenda: Agenda, gatherer: Gatherer) -> None:
        self.agenda, self.gatherer, self.store = agenda, gatherer, agenda.store
        self.definition, self.algorithms = agenda.definition, dict(agenda.review.algorithms)
        self.ran, self.unscored = 0, list[str]()

    def _mark_warm(self, places: Iterable[int]) -> None:
        """For algorithms that gain trials. The mark stays until their trials are replaced."""
        for algorithm in map(self.algorithms.__getitem__, places):
            if may_start_warm(self.definition, algorithm, self.store.cells):
                self.store.sweep["algorithms"][algorithm.label]["warm"] = True

    def _fill(self, chosen: Mask) -> None:
        """Run those of the chosen trials that have not run. The mask is used up."""
        if chosen.any():
            chosen &= self.store.status == TrialStatus.NOT_RUN
        if count := int(np.count_nonzero(chosen)):
            self._mark_warm(np.flatnonzero(chosen.any(axis=(1, 2))).tolist())
            self.gatherer.fill(Trials(self.definition, self.algorithms), chosen)
            self.ran += count

    def _pilot(self) -> Results | None:
        """Try a few of the trials to be replaced, so that broken code erases nothing."""
        store, chosen = self.store, np.zeros(self.store.status.shape, bool)
        for place in self.agenda.review.replaced:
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

    def _try_renewed(self) -> None:
        """Likewise for a measure or criterion of the user's whose values are to be replaced."""
        store, chosen = self.store, np.zeros(self.store.status.shape, bool)
        scores, functions = self.definition.scores(), self.definition.inputs.functions
        names = sorted(n for n in self.agenda.review.renewed if scores[n].name in functions)
        for place in self.algorithms if names else ():
            chosen[place] = witnesses(store, place, self.agenda.lacking[names[0]][place])
        if chosen.any():
            results = self.gatherer.collect(Trials(self.definition, self.algorithms), chosen)
            if not (results.columns["status"] == TrialStatus.DONE).any():
                raise StoreError(
                    f"cannot redo {', '.join(map(repr, names))}, as none of the first trials gave "
                    f"a value: {results.messages[0]}. Nothing was erased"
                )

    def _replace(self, pilot: Results | None) -> None:
        """Erase before the new definitions are noted, so that a kill between leaves no mixture."""
        agenda, store = self.agenda, self.store
        owing = {store.labels[a] for a in np.flatnonzero(agenda.owed.any(axis=(1, 2)))}
        store.sweep[REPLACING] = sorted({*store.sweep.get(REPLACING, ()), *owing})
        if agenda.erased.any() or agenda.retried.any() or agenda.review.renewed:
            store.commit()  # An open run tells `integrity` that data may outlast its status.
        store.reset(agenda.erased | agenda.retried)
        for name in agenda.review.renewed:
            for run in store.runs[:-1]:
                run["variables"] = [other for other in run["variables"] if other != name]
            store.commit()
            store.reset(store.status == TrialStatus.DONE, [name])
        for place in agenda.review.replaced:
            algorithm = self.algorithms[place]
            store.sweep["algorithms"][algorithm.label] = self.definition.entry(algorithm)
        self._mark_warm(agenda.review.replaced)
        store.adopt(self.definition)
        store.commit()
        if pilot is not None:
            self.gatherer.save(pilot)
            self.ran += len(pilot.places)

    def _rescore(self, vetting: Vetting) -> None:
        """Rerun finished trials for their new variables alone. A failure leaves one as it was."""
        lacking = self.agenda.lacking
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
        agenda, store, busy = self.agenda, self.store, self.agenda.count or self.agenda.lacking
        if busy:
            running = self.gatherer.session.running
            call = running.call if running else operator.call
            refuse_changed_stream(store, self.definition, agenda.cells, call)
        (vetting := agenda.vetting()).run(self.gatherer)
        if busy:
            self._try_renewed()
            pilot = self._pilot()
            store.open_run(self.definition)
            self._replace(pilot)
            self._fill(agenda.owed)
            repaid = {algorithm.label for algorithm in self.algorithms.values()}
            store.sweep[REPLACING] = sorted({*store.sweep[REPLACING]} - repaid)
            self._rescore(vetting)

    def complete(self) -> Tally:
        agenda, store, planner = self.agenda, self.store, Planner(self.agenda.sweep)
        logged = len(store.runs)
        if agenda.count:  # Workers load while the store is made ready.
            rehearsal = WarmUp.of(self.definition, self.definition.algorithms)
            self.gatherer.session.start(store.path, rehearsal)
        if store.exists:
            self._prepare()
        while True:
            cells, seeds = planner.wanted(store)
            if count_run(store.status, agenda.mask(cells, seeds)) == seeds.sum():
                break
            if len(store.runs) == logged:
                store.open_run(self.definition)
            store.runs[-1]["ended"] = None
            store.extend(self.definition, agenda.sweep.title, cells, seeds, agenda.skipped)
            places = store.indices(self.definition, [])[0]
            self.algorithms |= dict(zip(places, self.definition.algorithms, strict=True))
            self._fill(agenda.mask(cells, seeds))
        if len(store.runs) > logged:
            self.gatherer.close()
        return tallied(
            store, agenda.mask(cells, seeds), self.ran, planner.shortfalls(), self.unscored
        )


def fill(
    sweep: Sweep, path: Path, session: Session, *, retry: bool = False, redo: Collection[Any] = ()
) -> Tally:
    """Bring the store at ``path`` up to what the sweep asks for."""
    refuse_nesting()
    sweep.refuse_oversize()
    with deferred_signals() as stop, writing_if_allowed(path) as store, session.progress_of(path):
        agenda = Agenda(sweep, store, retry, redo)
        if not store.writable and (agenda.count or agenda.lacking):
            work = f"{agenda.count:,} trials" if agenda.count else ", ".join(agenda.lacking)
            raise StoreError(
                f"{store.path} is read-only, and this sweep would write {work}. Make a copy of "
                f"your own to run in: wl1lab merge {store.path} --out mine.zarr"
            )
        return _Run(agenda, Gatherer(store, session, sweep.time_limit, stop)).complete()
