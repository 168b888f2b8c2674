"""Running chosen trials of a store: into the store, or to look at."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from ..errors import Interrupted
from ..store import recording
from ..store.provenance import now
from ..store.writer import Store
from ..trials.results import Results
from .session import Session
from .task import Trials

FLUSH_SECONDS = 3.0
PATIENCE = 10.0  # seconds for which a flush may be overdue before the workers wait for the disk

Take = Callable[[list[Results]], None]


@dataclass
class Gatherer:
    """It stops, with `Interrupted`, once ``stop`` holds a signal. ``workers`` are those it met."""

    store: Store
    session: Session
    time_limit: float
    stop: list[int] = field(default_factory=list)
    workers: list[dict[str, str]] = field(default_factory=list)
    torn: bool = False  # whether a write began and has not ended

    def stream(self, work: Trials, chosen: NDArray[np.bool_], take: Take) -> None:
        """Hand the results to ``take`` every few seconds, and however the run ends.

        It runs in another thread, one call at a time, so that the workers are fed meanwhile. Before
        that, the thread commits a store that has just been extended.
        """
        store, waiting = self.store, list[Results]()
        due = monotonic() + FLUSH_SECONDS / 3
        events = self.session.execute(
            store.path, work, chosen, store.cells, store.chunks, self.time_limit
        )
        with ThreadPoolExecutor(1) as flusher:
            flush = flusher.submit(store.commit if store.arrays.tails else lambda: None)
            try:
                with closing(events):
                    for results, environments in events:
                        waiting += results
                        for environment in environments:
                            if environment not in self.workers:
                                self.workers.append(environment)
                        if self.stop:
                            raise Interrupted(self.stop[0])
                        if flush.done() or monotonic() > due + PATIENCE:
                            flush.result()
                            if monotonic() > due and waiting:
                                ready, waiting = waiting, []
                                flush = flusher.submit(take, ready)
                                due = monotonic() + FLUSH_SECONDS
            finally:
                flush.result()
                if waiting:
                    take(waiting)

    def collect(self, work: Trials, chosen: NDArray[np.bool_]) -> Results:
        parts: list[Results] = []
        self.stream(work, chosen, parts.extend)
        return Results.joined(parts)

    def save(self, results: Results, only: Collection[str] = ()) -> None:
        """Write results under the latest entry of the log, which must name their workers first."""
        run = self.store.runs[-1]
        if run["workers"] != self.workers or run["ended"]:
            run |= {"workers": list(self.workers), "ended": None}
            self.store.commit()
        self.torn = True
        recording.save(self.store, results, only)
        self.torn = False

    def fill(self, work: Trials, chosen: NDArray[np.bool_], take: Take | None = None) -> None:
        """Run the chosen trials into the store, or into ``take``, which then saves them."""
        try:
            self.stream(work, chosen, take or (lambda parts: self.save(Results.joined(parts))))
        finally:
            self.close()

    def close(self) -> None:
        """Note that the store is at rest, unless data may have been left without its status."""
        if not self.torn:
            self.store.runs[-1]["ended"] = now()
            self.store.commit()
