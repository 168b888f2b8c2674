"""Running a sweep into a store: start, resume and extend are the same thing."""

import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..errors import SweepError
from ..store.provenance import now
from ..store.reader import open_store
from ..store.writer import Store, writing
from ..sweeps.sweep import Sweep
from ..trials.cells import Cell
from ..trials.definition import Definition
from ..user.functions import refuse_nesting
from .compatibility import outdated, refuse_changed_stream, refuse_other_sweep
from .planning import Planner
from .session import Session, deferred_signals
from .task import Trials

if TYPE_CHECKING:
    import xarray as xr

FLUSH_SECONDS = 3.0


@dataclass(frozen=True)
class Tally:
    """How many trials a run did, and the statuses of all that its sweep asks for."""

    ran: int
    statuses: Counter[TrialStatus]
    shortfalls: list[str]  # of adaptive searches
    messages: list[str]  # some of the failed trials'

    @property
    def failed(self) -> int:
        return sum(count for status, count in self.statuses.items() if status > TrialStatus.DONE)

    def __str__(self) -> str:
        counts = (
            f"{n:,} {s.name.lower().replace('_', ' ')}" for s, n in self.statuses.items() if n
        )
        return f"{', '.join(counts)} ({self.ran:,} run now)"


def wanted_mask(
    store: Store, definition: Definition, cells: list[Cell], seeds: Any
) -> NDArray[np.bool_]:
    """Which of the store's trials are among ``seeds[algorithm, cell]``."""
    algorithms, places = map(np.array, store.indices(definition, cells))
    counts = np.zeros(store.status.shape[:2], np.int64)
    counts[np.ix_(algorithms[algorithms >= 0], places[places >= 0])] = seeds[algorithms >= 0][
        :, places >= 0
    ]
    return np.arange(store.status.shape[2]) < counts[..., None]


def gather(
    store: Store,
    definition: Definition,
    missing: NDArray[np.bool_],
    session: Session,
    time_limit: float,
    stop: list[int],
) -> None:
    """Run the missing trials into the store, until they are done or ``stop`` holds a signal."""
    places = store.indices(definition, [])[0]
    work = Trials(definition, dict(zip(places, definition.algorithms, strict=True)))
    workers, due = store.runs[-1]["workers"], monotonic() + FLUSH_SECONDS / 3
    events = session.execute(store.path, work, missing, store.cells, store.chunks, time_limit)
    with closing(events):
        try:
            for results, environments in events:
                store.unsaved += results
                for environment in environments:
                    if environment not in workers:
                        workers.append(environment)
                        store.commit()
                if stop:
                    break
                if monotonic() > due and store.unsaved:
                    store.flush()
                    due = monotonic() + FLUSH_SECONDS
        finally:
            store.flush()
            store.runs[-1]["ended"] = now()
            store.commit()


def _tally(store: Store, ours: NDArray[np.bool_], ran: int, planner: Planner) -> Tally:
    statuses, failed = store.status[ours], ours & (store.status > TrialStatus.DONE)
    counts = Counter({status: int(np.count_nonzero(statuses == status)) for status in TrialStatus})
    firsts = [
        (a, *np.unravel_index(row.argmax(), row.shape)) for a, row in enumerate(failed) if row.any()
    ]
    messages = [
        f"{store.labels[place[0]]}: {store.arrays.items['message'][place]}" for place in firsts[:5]
    ]
    return Tally(ran, counts, planner.shortfalls(), messages)


def _forget(store: Store, redo: Collection[str]) -> None:
    if redo and store.exists:
        chosen = np.zeros(store.status.shape, bool)
        chosen[[place for place, label in enumerate(store.labels) if label in redo]] = True
        store.reset(chosen)


def fill(
    sweep: Sweep, path: Path, session: Session, *, retry: bool = False, redo: Collection[str] = ()
) -> Tally:
    """Bring the store at ``path`` up to what the sweep asks for."""
    refuse_nesting()
    sweep.refuse_oversize()
    for label in set(redo) - set(sweep.labels):
        raise SweepError(f"cannot redo {label!r}; the sweep's labels are {', '.join(sweep.labels)}")
    definition, planner, ran = sweep.definition, Planner(sweep), 0
    with deferred_signals() as stop, writing(path) as store, session.progress_of(path):
        refuse_other_sweep(store, sweep)
        _forget(store, outdated(store, sweep, redo))
        if retry and store.exists:
            ours = wanted_mask(store, definition, *Planner(sweep).wanted(store))
            store.reset(ours & (store.status > TrialStatus.DONE))
        while not stop:
            cells, seeds = planner.wanted(store)
            ours = wanted_mask(store, definition, cells, seeds)
            remaining = int(seeds.sum() - np.count_nonzero(store.status[ours]))
            if remaining == 0:
                return _tally(store, ours, ran, planner)
            if not ran:
                refuse_changed_stream(store, definition, sweep.cells)
                session.start(path)  # Workers load while the store is made ready.
                store.open_run(definition)
            store.runs[-1]["ended"] = None
            store.extend(definition, sweep.title, cells, seeds)
            missing = wanted_mask(store, definition, cells, seeds) & (
                store.status == TrialStatus.NOT_RUN
            )
            gather(store, definition, missing, session, sweep.time_limit, stop)
            ran += remaining
    raise AssertionError("unreachable: a request to stop has raised")


def run(
    sweep: Sweep | str | PathLike[str],
    store: str | PathLike[str],
    client: Any = None,
    *,
    workers: int | None = None,
    cluster: Any = None,
    trials_per_task: int | None = None,
    retry: bool = False,
    redo: str | Collection[str] = (),
    progress: bool = True,
) -> "xr.Dataset":
    """Run the trials that the store lacks, and return it as a Dataset.

    Parameters
    ----------
    sweep
        A `Sweep`, or the path of a sweep file.
    store
        The Zarr store to create, resume or extend.
    client
        A Dask client to run on. By default a private local cluster starts and ends with the call.
    workers
        The number of local worker processes (by default one a core), or of SLURM jobs.
    cluster
        The path of a cluster file.
    trials_per_task
        By default a task holds about a second's work. The results are the same either way.
    retry
        Whether to run again the trials that ended without a verdict.
    redo
        The labels of algorithms whose stored trials are to be replaced.
    progress
        Whether to show a progress bar on standard error.
    """
    resolved = sweep if isinstance(sweep, Sweep) else Sweep.from_file(sweep)
    labels = [redo] if isinstance(redo, str) else redo
    with Session(client, workers, cluster, trials_per_task, progress) as session:
        tally = fill(resolved, Path(store).expanduser(), session, retry=retry, redo=labels)
    if tally.failed:
        lines = f"some trials have no verdict: {tally}; retry=True runs them again", *tally.messages
        warnings.warn("\n".join(lines), stacklevel=2)
    for shortfall in tally.shortfalls:
        warnings.warn(f"the search fell short for {shortfall}", stacklevel=2)
    return open_store(Path(store).expanduser())
