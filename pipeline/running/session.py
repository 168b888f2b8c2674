"""Running trials on a cluster that starts on demand, with progress and safe interruption."""

from __future__ import annotations  # So that naming a lazy export does not import it.

import signal
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256
from math import inf
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wl1lab import cluster

from .. import PRELOAD
from ..errors import Interrupted, SweepError
from ..problems.cells import Cell
from ..trials.results import Results
from ..trials.toys import WarmUp
from ..validation import COUNT, checked
from .batching import Batcher
from .cluster_file import choose_cluster
from .task import Trials

STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # No system has them all.


def job_name(path: Path) -> str:
    """The same for every run that writes to ``path``."""
    return f"wl1lab-{sha256(bytes(path.resolve())).hexdigest()[:10]}"


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Note the first request to stop, so that the caller can do so at a safe point."""
    caught: list[int] = []

    def note(number: int, frame: Any) -> None:
        if caught and number == signal.SIGINT:
            raise Interrupted(number)
        caught.append(number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (each for each in signal.Signals if each.name in STOPS):
                handler = signal.getsignal(number)  # None is not Python's, and cannot be put back.
                nohup = number.name == "SIGHUP" and handler == signal.SIG_IGN
                if handler is not None and not nohup:
                    stack.callback(signal.signal, number, signal.signal(number, note))
        yield caught
    if caught:
        raise Interrupted(caught[0])


def refuse_unusable(client: Any) -> None:
    """Raise unless ``client`` is a Dask client that is connected, and on which we may wait."""
    from distributed import Client

    if not isinstance(client, Client):
        raise SweepError(
            f"client must be a Dask client, not a {type(client).__name__}; for an address or a "
            "Dask cluster pass distributed.Client(it), and for a cluster file use cluster="
        )
    if client.status in ("closing", "closed"):
        raise SweepError("the client is closed; make a new one, or leave it out to run locally")
    if client.asynchronous:  # We are on its event loop, which cannot work while we wait.
        raise SweepError(
            "the client is asynchronous, and waiting for it here would block its event loop; await "
            "the client, then call this in a thread: await asyncio.to_thread(wl1lab.run, ...)"
        )
    if client.status != "running":
        raise SweepError(f"the client is not connected to a scheduler; it is {client.status}")


def _slow_start() -> str:
    from wl1lab.solvers.internal import can_keep_code

    if can_keep_code():
        return "waiting for the first trials; a solver that is not in the cache yet is compiled now"
    return (
        "no folder can keep the compiled solvers, so every run compiles them; set NUMBA_CACHE_DIR "
        "to a folder of your own that has room"
    )


class Session(ExitStack):
    """Where and how trials run. One session may serve several sweeps."""

    def __init__(
        self,
        client: Any = None,
        workers: int | None = None,
        site: Any = None,
        trials_per_task: int | None = None,
        progress: bool = True,
    ) -> None:
        super().__init__()
        if client is not None and (workers is not None or site is not None):
            raise SweepError("a client has its own cluster; leave out workers and cluster")
        if client is not None:
            refuse_unusable(client)
        if not isinstance(site, str | PathLike | cluster.internal.Spec | None):
            raise SweepError(
                f"cluster must be the path of a cluster file, not a {type(site).__name__}; for a "
                "Dask cluster of your own, pass its distributed.Client as client="
            )
        self.callback(cluster.internal.catch_up)
        self.stderr = cluster.internal.harmless_stream(sys.stderr)
        self.spec, self.progress = choose_cluster(site, workers), progress
        self.size = (
            None if trials_per_task is None else checked(COUNT, trials_per_task, "trials_per_task")
        )
        self.title, self.busy_seconds = "", 0.0
        self.bar: Any = None
        self.starts_here = client is None and isinstance(self.spec, cluster.Local)
        self.running = None if client is None else cluster.Cluster(client)

    def tell(self, text: str) -> None:
        if text and self.progress:
            tqdm.write(text, file=self.stderr)

    @contextmanager
    def progress_of(self, path: Path) -> Iterator[None]:
        """One progress bar for all the rounds within, shown once there is something to do."""
        self.title, self.bar = path.name, None
        try:
            yield
        finally:
            if self.bar is not None:
                self.bar.close()

    def _expect(self, count: int) -> None:
        if self.bar is not None:
            self.bar.total += count
            return
        watched = self.stderr.isatty() or "ipykernel" in sys.modules
        self.bar = tqdm(
            desc=self.title,
            total=count,
            file=self.stderr,
            dynamic_ncols=True,
            unit=" trials",
            smoothing=0.02,
            mininterval=0.2 if watched else 10,
            disable=not self.progress,
        )

    def start(self, path: Path, rehearsal: WarmUp | None = None) -> cluster.Cluster:
        if self.running is None:
            if isinstance(self.spec, cluster.Local):
                # Dask loads meanwhile.
                cluster.internal.start_ahead(PRELOAD, self.spec.workers, rehearsal)
                manager = cluster.internal.warm_cluster(self.spec, PRELOAD)
            else:
                manager = cluster.open_cluster(self.spec, job_name(path), PRELOAD)
            self.running = self.enter_context(manager)
            self.tell(self.running.dashboard and f"dashboard: {self.running.dashboard}")
        return self.running

    def execute(
        self,
        path: Path,
        work: Trials,
        chosen: NDArray[np.bool_],
        cells: list[Cell],
        chunks: tuple[int, ...],
        time_limit: float,
    ) -> Generator[tuple[list[Results], list[Any]], None, None]:
        """Run the ``chosen`` trials. Several times a second, yield new results and new workers."""
        batcher = Batcher(chosen, cells, chunks, self.size)
        running, patience = self.start(path), monotonic() + 4
        self._expect(int(np.count_nonzero(chosen)))
        with closing(
            cluster.internal.stream(running, work, batcher.take, time_limit, self.tell)
        ) as events:
            for ended in events:
                settled = [batcher.settle(batch, outcome) for batch, outcome in ended]
                results = list(filter(None, settled))
                self.bar.update(sum(len(part.places) for part in results))
                if not (ended or self.busy_seconds) and self.starts_here and monotonic() > patience:
                    self.tell(_slow_start())
                    patience = inf
                self.busy_seconds += sum(outcome.seconds for _, outcome in ended)
                yield results, [o.about for _, o in ended if o.about]
