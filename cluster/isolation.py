"""Run batches in child processes, so that a crash, a hang or a leak costs one item and no worker.

A child keeps the index of the item in hand in shared memory. Its parent watches the time and the
memory, and can therefore say which item ended the child, and how.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import psutil

from .child import shared_index

POLL_SECONDS = 0.05
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
# Keep freed matrices in the heap: mapping and faulting them in anew costs as much as drawing them.
MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


@dataclass(frozen=True)
class Fault:
    """What ended a child. ``index`` is the item in hand, or -1 if there was none."""

    index: int
    kind: Literal["timeout", "crashed", "killed", "memory"]
    message: str


@dataclass(frozen=True)
class Outcome:
    """A batch's result, or the fault that lost it. ``about`` describes a newly prepared child."""

    result: Any = None
    seconds: float = 0.0
    about: Any = None
    fault: Fault | None = None


class Child:
    def __init__(self, preload: tuple[str, ...]) -> None:
        self.token, self.seen, self.since = "", -1, 0.0
        self.channel, far_end = Pipe()
        far_lifeline, self.lifeline = Pipe(duplex=False)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as shared, far_end, far_lifeline:
            shared.truncate(8)
            self.progress = shared_index(shared.fileno())
            files = [item.fileno() for item in (far_end, far_lifeline, shared, self.log)]
            settings = {f"{name}_NUM_THREADS": "1" for name in THREAD_LIMITS}
            settings |= {"VECLIB_MAXIMUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-u",
                    "-P",
                    "-m",
                    f"{__package__}.child",
                    *map(str, files),
                    *preload,
                ],
                pass_fds=files,
                stdin=subprocess.DEVNULL,
                stdout=2,  # Standard output is for results.
                env=MALLOC | os.environ | settings,
                process_group=0,
            )

    def kill(self) -> None:
        """End it, and whatever it started."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        self.kill()
        for item in (self.channel, self.lifeline, self.log):
            item.close()

    def _overrun(self, time_limit: float, memory_limit: float) -> Fault | None:
        if (index := self.progress[0]) != self.seen:
            self.seen, self.since = index, monotonic()
        if index >= 0 and monotonic() - self.since > time_limit:
            return Fault(index, "timeout", f"it ran past the time limit of {time_limit:g} s")
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(self.process.pid).memory_info().rss > memory_limit:
                return Fault(index, "memory", f"it used more than {memory_limit / 1e9:.3g} GB")
        return None

    def _death(self) -> Fault:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.kill()
        index, code = self.progress[0], self.process.returncode
        if code == -signal.SIGKILL:
            return Fault(
                index, "killed", "it was killed (SIGKILL), as happens when memory runs out"
            )
        cause = (
            f"died of {signal.strsignal(-code)} (signal {-code})"
            if code < 0
            else f"exited with status {code}"
        )
        self.log.seek(0)
        frame = re.search(r'File "(.*)", line (\d+)', self.log.read().decode(errors="replace"))
        place = f" ({Path(frame[1]).name}, line {frame[2]})" if frame else ""
        return Fault(index, "crashed", f"its process {cause}{place}")

    def run(
        self, token: str, work: bytes, batch: Any, budget: float, limits: tuple[float, float]
    ) -> Outcome:
        self.progress[0] = self.seen = -1
        try:
            self.channel.send((None if token == self.token else work, batch, budget))
            self.token = token
            while not self.channel.poll(POLL_SECONDS):
                if fault := self._overrun(*limits):
                    return Outcome(fault=fault)
            return Outcome(*self.channel.recv())
        except (EOFError, OSError):
            return Outcome(fault=self._death())


_spares: list[Child] = []


@contextmanager
def started_ahead(count: int, preload: tuple[str, ...]) -> Iterator[None]:
    """Start children for a `Pool` that is made within, so that they load their libraries early."""
    try:
        _spares.extend(Child(preload) for _ in range(count))
        yield
    finally:
        while _spares:
            _spares.pop().close()


class Pool:
    """The children of one Dask worker: one for each task that runs at a time."""

    def __init__(self, size: int, memory: float, preload: tuple[str, ...] = ()) -> None:
        """``size`` children share ``memory`` bytes. They start now if they have a ``preload``."""
        self.preload, self.memory_limit, self.lock = preload, memory / size, threading.Lock()
        self.idle: list[Child] = [
            _spares.pop() if _spares else Child(preload) for _ in range(size if preload else 0)
        ]
        self.busy: set[Child] = set()

    def run(self, token: str, work: bytes, batch: Any, budget: float, time_limit: float) -> Outcome:
        with self.lock:
            child = self.idle.pop() if self.idle else Child(self.preload)
            self.busy.add(child)
        outcome = child.run(token, work, batch, budget, (time_limit, self.memory_limit))
        with self.lock:
            reusable = outcome.fault is None and child in self.busy
            self.busy.discard(child)
            if reusable:
                self.idle.append(child)
        if not reusable:
            child.close()
        return outcome

    def interrupt(self) -> None:
        """End the batches in progress."""
        with self.lock:
            while self.busy:
                self.busy.pop().kill()

    def close(self) -> None:
        self.interrupt()
        with self.lock:
            while self.idle:
                self.idle.pop().close()
