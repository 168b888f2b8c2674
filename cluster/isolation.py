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

from .keeper import BOARD_BYTES, ITEM, PID, STATUS, STOPS, UNKNOWN, shared_board
from .output import fill_closed_streams, relay

POLL_SECONDS = 0.05
ENDING_SECONDS = 5  # how long a keeper may take to clear up
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
# Keep freed matrices in the heap: mapping and faulting them in anew costs as much as drawing them.
MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class WithdrawnError(Exception):
    """A batch was ended or refused because its sweep or its worker is stopping."""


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
    """A process that runs batches. ``process`` is its keeper."""

    def __init__(self, preload: tuple[str, ...]) -> None:
        fill_closed_streams()
        self.token, self.seen, self.since = "", -1, 0.0
        self.channel, far_end = Pipe()
        far_lifeline, self.lifeline = Pipe(duplex=False)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as shared, far_end, far_lifeline:
            shared.truncate(BOARD_BYTES)
            self.board = shared_board(shared.fileno())
            self.board[STATUS] = UNKNOWN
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
                    *map(str, (os.getpid(), *files)),
                    *preload,
                ],
                pass_fds=files,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # Ours could close under a trial, and is for results.
                stderr=subprocess.STDOUT,
                env=MALLOC | os.environ | settings,
                process_group=0,
            )
        self.relay = threading.Thread(target=relay, args=(self.process.stdout,), daemon=True)
        self.relay.start()

    @property
    def status(self) -> int | None:
        """How it ended, as in `subprocess`, or None if it has not."""
        if self.process.returncode is None and self.process.poll() is not None:
            self._kill_group()  # A keeper that was killed has not cleared up.
        return self.process.returncode if self.board[STATUS] == UNKNOWN else self.board[STATUS]

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def _wait(self) -> None:
        if self.process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(ENDING_SECONDS)
            self._kill_group()
            self.process.wait()

    def kill(self) -> None:
        """End it, and whatever it started."""
        with suppress(OSError):
            self.lifeline.send_bytes(b"")
        self._wait()

    def close(self) -> None:
        self.kill()
        self.relay.join(1)  # for its last prints
        for item in (self.channel, self.lifeline, self.log):
            item.close()

    def _overrun(self, time_limit: float, memory_limit: float) -> Fault | None:
        if (index := self.board[ITEM]) != self.seen:
            self.seen, self.since = index, monotonic()
        if index >= 0 and monotonic() - self.since > time_limit:
            return Fault(index, "timeout", f"it ran past the time limit of {time_limit:g} s")
        with suppress(psutil.NoSuchProcess):
            if (pid := self.board[PID]) and psutil.Process(pid).memory_info().rss > memory_limit:
                return Fault(index, "memory", f"it used more than {memory_limit / 1e9:.3g} GB")
        return None

    def _death(self) -> Fault:
        self._wait()
        index, code = self.board[ITEM], self.status or 0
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
        self.board[ITEM] = self.seen = -1
        try:
            self.channel.send((None if token == self.token else work, batch, budget))
            self.token = token
            while not self.channel.poll(POLL_SECONDS):
                if self.status is not None and not self.channel.poll():  # A fork holds it open.
                    return Outcome(fault=self._death())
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
        self.busy: dict[Child, str] = {}  # with the token of each one's work
        self.withdrawn: set[str] = set()
        self.closed = False

    def _lend(self, token: str) -> Child:
        with self.lock:
            if self.closed or token in self.withdrawn:
                raise WithdrawnError
            while self.idle and self.idle[-1].status is not None:
                self.idle.pop().close()
            child = self.idle.pop() if self.idle else Child(self.preload)
            self.busy[child] = token
        return child

    def _take_back(self, child: Child, sound: bool) -> None:
        with self.lock:
            wanted = self.busy.pop(child, None) is not None
            if wanted and sound:
                self.idle.append(child)
                return
        child.close()
        if not wanted:
            raise WithdrawnError

    def run(self, token: str, work: bytes, batch: Any, budget: float, time_limit: float) -> Outcome:
        """Run a batch, unless its work is withdrawn first.

        A request to stop comes from outside, as at the end of a SLURM job, and is no item's fault.
        The batch then starts again, unless the same item has drawn one before.
        """
        stopped_at: set[int] = set()
        while True:
            child = self._lend(token)
            outcome = child.run(token, work, batch, budget, (time_limit, self.memory_limit))
            self._take_back(child, sound=outcome.fault is None)
            fault = outcome.fault
            if fault is None or -(child.status or 0) not in STOPS or fault.index in stopped_at:
                return outcome
            stopped_at.add(fault.index)

    def withdraw(self, token: str) -> None:
        """End the batches of one piece of work, and take no more of it."""
        with self.lock:
            self.withdrawn.add(token)
            for child in [child for child, its in self.busy.items() if its == token]:
                del self.busy[child]
                child.kill()

    def close(self) -> None:
        with self.lock:
            self.closed = True
            while self.busy:
                self.busy.popitem()[0].kill()
            while self.idle:
                self.idle.pop().close()
