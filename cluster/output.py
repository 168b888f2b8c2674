"""Writing to standard output and error so that their reader can neither fail nor delay a sweep.

Writers only queue their bytes. One thread writes them in order, and drops what nobody can receive.
"""

import atexit
import io
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import sleep
from typing import Any, TextIO

LARGEST_BACKLOG = 2**25  # bytes that may wait for a slow reader, before trials' prints are dropped
PATIENCE = 1.0  # seconds for which `catch_up` waits on a reader that takes nothing
PIECE = 2**12  # bytes in one write, so that a slow reader is seen to take something
GAP = b"\n[wl1lab: prints are left out here, because their reader fell behind]\n"


def after_fork(function: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


class _Outbox:
    def __init__(self) -> None:
        self.reset()
        after_fork(self.reset)  # The thread does not survive one.
        atexit.register(self.wait, None)  # Like any program's last words, these wait for a pager.

    def reset(self) -> None:
        self.changed = threading.Condition()
        self.pieces: deque[tuple[int, bytes]] = deque()
        self.queued = self.sent = 0  # bytes, ever
        self.dropping = self.started = False

    def put(self, file: int, data: bytes) -> None:
        with self.changed:
            self.pieces.extend((file, data[at : at + PIECE]) for at in range(0, len(data), PIECE))
            self.queued += len(data)
            if not self.started:
                threading.Thread(target=self._deliver, name="wl1lab output", daemon=True).start()
                self.started = True
            self.changed.notify_all()

    def offer(self, file: int, data: bytes) -> None:
        """Like `put`, but mark a gap instead from when the backlog is full until it has halved."""
        with self.changed:
            room = LARGEST_BACKLOG // 2 if self.dropping else LARGEST_BACKLOG
            full = self.queued - self.sent > room
            if not (full and self.dropping):
                self.put(file, GAP if full else data)
            self.dropping = full

    def _deliver(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.pieces)
                file, piece = self.pieces.popleft()
            with suppress(OSError):  # A closed pipe or terminal, or a full disk.
                _write(file, piece)
            with self.changed:
                self.sent += len(piece)
                self.changed.notify_all()

    def wait(self, patience: float | None) -> None:
        """Return when what is queued now is out, or none of it has left for ``patience``."""
        with self.changed:
            goal = self.queued
            while (sent := self.sent) < goal:
                if not self.changed.wait_for(lambda: self.sent > sent, patience):
                    return


def _write(file: int, data: bytes) -> None:
    """Unlike ``os.write``, a raw file gives a Windows console characters and not bytes."""
    with open(file, "wb", buffering=0, closefd=False) as raw:
        while data:
            if not (count := raw.write(data)):  # It is full, and does not block.
                sleep(0.01)
            data = data[count or 0 :]


_outbox = _Outbox()


def catch_up() -> None:
    """Wait for what has been written to reach its reader, unless that has stopped reading."""
    _outbox.wait(PATIENCE)


def fill_closed_streams() -> None:
    """Open the null device as any closed standard stream, lest a store's file take its number."""
    while (file := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(file, True)
    os.close(file)


class Relay:
    """Passes all that is written to ``inlet`` on to standard error."""

    def __init__(self) -> None:
        outlet, self.inlet = os.pipe()
        self.mark, self.reached = os.urandom(16), threading.Semaphore(0)
        self.lock, self.closed = threading.Lock(), False
        threading.Thread(target=self._pass_on, args=(outlet,), daemon=True).start()

    def _pass_on(self, outlet: int) -> None:
        while data := os.read(outlet, 2**17):  # more than a pipe holds, so that no mark is cut
            parts = data.split(self.mark)
            if any(parts) and sys.__stderr__ is not None:  # Otherwise number 2 may be any file.
                _outbox.offer(2, b"".join(parts))
            if len(parts) > 1:
                self.reached.release(len(parts) - 1)
            elif len(data) < PIECE:
                sleep(0.005)  # Let prints gather: waking for each would slow the trials.
        os.close(outlet)

    def drain(self) -> None:
        """Return when what has been written so far is passed on."""
        with self.lock:
            if not self.closed:
                os.write(self.inlet, self.mark)
                self.reached.acquire(timeout=PATIENCE)

    def close(self) -> None:
        self.drain()
        with self.lock:
            self.closed = True
            os.close(self.inlet)


class _Queued(io.FileIO):
    def write(self, data: Any) -> int:
        _outbox.put(self.fileno(), bytes(data))
        return len(data)


class _Forgiving:
    """A stream of Python's own making, such as a notebook's, or none at all."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.encoding = stream, getattr(stream, "encoding", None)

    def write(self, text: str) -> None:
        if self.stream is not None:
            with suppress(OSError, ValueError):
                self.stream.write(text)
                self.stream.flush()

    def flush(self) -> None:
        pass

    def isatty(self) -> bool:
        with suppress(AttributeError, ValueError):
            return bool(self.stream.isatty())
        return False


def _is_standard(stream: TextIO | None) -> bool:
    """Whether ``stream`` is one that this process started with, and is open."""
    return (
        stream is not None
        and any(stream is s for s in (sys.__stdout__, sys.__stderr__))
        and not stream.closed
    )


def harmless_stream(stream: Any) -> Any:
    """A text stream that writes where ``stream`` does, and never fails."""
    fill_closed_streams()
    if isinstance(getattr(stream, "buffer", None), _Queued):
        return stream
    if not _is_standard(stream):
        return _Forgiving(stream)
    with suppress(OSError):
        stream.flush()
    raw = _Queued(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(raw, stream.encoding, "backslashreplace", write_through=True)


def make_streams_harmless() -> None:
    """For a program of our own: whatever prints in it, from now on, cannot fail or block."""
    fill_closed_streams()
    for name in ("stdout", "stderr"):
        if _is_standard(stream := getattr(sys, name)):
            setattr(sys, name, harmless_stream(stream))
