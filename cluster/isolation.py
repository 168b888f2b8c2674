"""Run batches in child processes, so that a crash, a hang or a leak costs one item and no worker.

A child keeps the index of the item in hand in shared memory. Its parent watches the time and the
memory, and can therefore say which item ended the child, and how.
"""

import errno
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from multiprocessing import Pipe
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import psutil

from .output import Relay, fill_closed_streams
from .parcels import Buffers, send_buffer
from .processes.board import BOARD_BYTES, ITEM, PID, SLOTS, Slot, map_board
from .specs import ClusterError

if sys.platform == "win32":
    from .processes import windows as system
else:
    from .processes import posix as system

POLL_SECONDS = 0.05
POLLS_A_CHECK = 10  # of whether a child lives. Nearly always, its channel tells of its death.
SURVEY_SECONDS = 1.0  # between looks at what a long item has started, which take longer
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
# Keep freed matrices in the heap: mapping and faulting them in anew costs as much as drawing them.
MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
# Importing threadpoolctl sets this, as each child does. In the driver, that is then no change.
OPENMP = {"KMP_DUPLICATE_LIB_OK": "True"}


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


def child_environment() -> dict[str, str]:
    settings = {f"{name}_NUM_THREADS": "1" for name in THREAD_LIMITS}
    settings |= {"VECLIB_MAXIMUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    encoding = getattr(sys.__stderr__, "encoding", "utf-8")  # Their prints go there as bytes.
    return MALLOC | OPENMP | {"PYTHONIOENCODING": encoding} | os.environ | settings


class Child:
    """A process that runs batches. Its channel is the one open file that it costs its parent."""

    def __init__(self, launcher: system.Launcher, slot: Slot) -> None:
        self.token, self.seen, self.since, self.spotless = "", -1, 0.0, True
        self.slot, self.board, self.surveyed = slot, slot.numbers, 0.0
        self.rehearsal, self.rehearsing = b"", False
        self.process: psutil.Process | None = None
        slot.clear()
        self.channel, far_end = Pipe()
        with far_end:
            self.family = launcher.start(far_end, slot)

    def _overrun(self, time_limit: float, memory_limit: float) -> Fault | None:
        if (index := self.board[ITEM]) != self.seen:
            self.seen, self.since = index, monotonic()
        if index >= 0 and monotonic() - self.since > time_limit:
            return Fault(index, "timeout", f"it ran past the time limit of {time_limit:g} s")
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # It is ending.
            if (pid := self.board[PID]) and self._largest(pid) > memory_limit:
                return Fault(index, "memory", f"it used more than {memory_limit / 1e9:.3g} GB")
        return None

    def _largest(self, pid: int) -> int:
        """Its bytes, or those of a program that it runs. Forks share theirs, so none are added."""
        process = self.process = self.process or psutil.Process(pid)
        family = [process]
        if monotonic() > max(self.since, self.surveyed) + SURVEY_SECONDS:
            family, self.surveyed = family + process.children(recursive=True), monotonic()
        return max(int(member.memory_info().rss) for member in family)

    def _death(self) -> Fault:
        self.family.wait()
        index, status = self.board[ITEM], self.family.poll() or 0
        if status == system.KILLED:
            return Fault(
                index, "killed", f"it was {system.KILLING}, as happens when memory runs out"
            )
        trace = bytes(self.slot.note).decode(errors="replace")
        frame = re.search(r'File "(.*)", line (\d+) ', trace)
        place = f" ({Path(frame[1]).name}, line {frame[2]})" if frame else ""
        return Fault(index, "crashed", f"its process {system.cause(status)}{place}")

    def _ask(self, message: Any, limits: tuple[float, float], buffers: Buffers = ()) -> Any:
        """Its answer, or a `Fault`. Without a message, the answer to the last."""
        self.board[ITEM] = self.seen = -1
        try:
            for buffer in buffers:
                send_buffer(self.channel, buffer)
            if message is not None:
                self.channel.send(message)
            polls = count(1)
            while not self.channel.poll(POLL_SECONDS):
                fault = self._overrun(*limits)
                if fault or next(polls) % POLLS_A_CHECK == 0:
                    if self.family.poll() is not None and not self.channel.poll():
                        return self._death()  # Its keeper or a fork still holds the channel.
                    if fault:
                        return fault
            return self.channel.recv()
        except (EOFError, OSError):
            return self._death()

    def rehearse(self, work: bytes) -> None:
        """Have it prepare some work, while nobody waits for it."""
        with suppress(OSError):  # It has died, as its first task will find.
            self.channel.send(work)
            self.rehearsing = True

    def run(
        self,
        token: str,
        work: bytes,
        batch: Any,
        budget: float,
        limits: tuple[float, float],
        buffers: Buffers,
    ) -> Outcome:
        about, rehearsing, self.rehearsing = None, self.rehearsing, False
        if rehearsing and isinstance(answer := self._ask(None, limits), Fault):
            return Outcome(fault=answer)
        if token != self.token:
            answer = self._ask(work, limits, buffers)
            # If it is too large already, no item is to blame.
            if fault := answer if isinstance(answer, Fault) else self._overrun(*limits):
                return Outcome(fault=fault)
            spotless, about, self.rehearsal = answer
            self.token, self.spotless = token, self.spotless and spotless
        answer = self._ask((batch, budget), limits)
        if isinstance(answer, Fault):
            return Outcome(fault=answer)
        return Outcome(answer[0], answer[1], about)


class Pool:
    """The children of one Dask worker: one for each task that runs at a time."""

    def __init__(self, size: int, memory: float, preload: tuple[str, ...] = ()) -> None:
        """``size`` children share ``memory`` bytes. A ``preload`` begins to load now."""
        fill_closed_streams()
        self.preload, self.lock, self.starting = preload, threading.Lock(), threading.Lock()
        self.shared = tempfile.TemporaryFile()  # noqa: SIM115
        self.shared.truncate(BOARD_BYTES)
        self.board, self.vacant = map_board(self.shared.fileno()), list(range(SLOTS))
        self.relay = Relay()  # Our own output could close under a trial, and is for results.
        files = self.shared.fileno(), self.relay.inlet
        self.launcher = system.Launcher(preload, *files, child_environment())
        self.idle: list[Child] = []
        self.busy: dict[Child, str] = {}  # with the token of each one's work
        self.withdrawn: set[str] = set()
        self.closed = False
        self.resize(size, memory)

    def resize(self, size: int, memory: float) -> None:
        """Between runs. Where a new child has to load its libraries, it starts now."""
        with self.lock:
            self.size, self.memory = size, memory
            self.idle, surplus = self.idle[:size], self.idle[size:]
        self._end(surplus)
        if self.preload and not system.FORKS:
            self.stock(size)

    def stock(self, wanted: int, rehearsal: bytes = b"") -> None:
        """Have so many children, of which new ones prepare that work. Tasks may run meanwhile."""
        while True:
            with self.starting:
                if self.closed or len(self.idle) + len(self.busy) >= min(wanted, self.size):
                    return
                child = self._start()
                if rehearsal:
                    child.rehearse(rehearsal)
                with self.lock:
                    if not self.closed:
                        self.idle.append(child)
                        continue
            self._end([child])

    def weed(self) -> bytes:
        """Between runs: end the children that their work may have changed; give its rehearsal."""
        with self.lock:
            used = [child for child in self.idle if not child.spotless]
            self.idle = [child for child in self.idle if child.spotless]
        self._end(used)
        self.relay.drain()
        return used[-1].rehearsal if used else b""

    def _start(self) -> Child:
        """Only while ``starting`` is held, as each start keeps a second file open."""
        slot = Slot(self.board, self.vacant.pop())
        try:
            return Child(self.launcher, slot)
        except OSError as error:
            self.vacant.append(slot.index)
            if self.closed:
                raise WithdrawnError from None
            advice = (
                "; use fewer workers, or raise ulimit -n" if error.errno == errno.EMFILE else ""
            )
            raise ClusterError(f"cannot start a process for the trials: {error}{advice}") from None

    def _end(self, children: Iterable[Child]) -> None:
        """End children that no thread is using, and whatever they started."""
        _kill(ending := list(children))
        for child in ending:
            child.channel.close()
            self.vacant.append(child.slot.index)

    def _lend_idle(self, token: str) -> Child | None:
        with self.lock:
            if self.closed or token in self.withdrawn:
                raise WithdrawnError
            while self.idle and self.idle[-1].family.poll() is not None:
                self._end([self.idle.pop()])
            if child := self.idle.pop() if self.idle else None:
                self.busy[child] = token
            return child

    def _lend(self, token: str) -> Child:
        if child := self._lend_idle(token):
            return child
        with self.starting:  # This may wait for the libraries, so it holds no other lock.
            if child := self._lend_idle(token):
                return child
            child = self._start()
            with self.lock:
                if not (self.closed or token in self.withdrawn):
                    self.busy[child] = token
                    return child
        self._end([child])
        raise WithdrawnError

    def _take_back(self, child: Child, sound: bool) -> None:
        with self.lock:
            wanted = self.busy.pop(child, None) is not None
            if wanted and sound:
                self.idle.append(child)
                return
        self._end([child])
        self.relay.drain()
        if not wanted:
            raise WithdrawnError

    def run(
        self,
        token: str,
        work: bytes,
        batch: Any,
        budget: float,
        time_limit: float,
        buffers: Buffers = (),
    ) -> Outcome:
        """Run a batch, unless its work is withdrawn first.

        A request to stop comes from outside, as at the end of a SLURM job, and is no item's fault.
        The batch then starts again, unless the same item has drawn one before.
        """
        stopped_at: set[int] = set()
        while True:
            child = self._lend(token)
            limits = time_limit, self.memory / self.size
            outcome = child.run(token, work, batch, budget, limits, buffers)
            fault = outcome.fault
            stopped = fault and fault.kind == "crashed" and child.family.poll() in system.STOPPED
            self._take_back(child, sound=fault is None)
            if fault is None or not stopped or fault.index in stopped_at:
                return outcome
            stopped_at.add(fault.index)

    def withdraw(self, token: str) -> None:
        """End the batches of one piece of work, and take no more of it."""
        with self.lock:
            self.withdrawn.add(token)
            _kill(ending := [child for child, its in self.busy.items() if its == token])
            for child in ending:
                del self.busy[child]
        self.relay.drain()

    def close(self) -> None:
        with self.lock:
            if self.closed:
                return
            self.closed = True
            _kill([*self.busy, *self.idle])
            self.busy.clear()
            self._end(self.idle)
            self.idle.clear()
        self.launcher.close()
        self.relay.close()
        self.shared.close()


def _kill(children: list[Child]) -> None:
    for child in children:
        child.family.kill()
    for child in children:
        child.family.wait()
