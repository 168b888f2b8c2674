"""The process in which a worker's thread runs its tasks. See `isolation` for the other side."""

import faulthandler
import gc
import importlib
import io
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, chdir, nullcontext
from multiprocessing import connection
from time import monotonic
from typing import Any, Protocol

from .parcels import received_buffer
from .processes.board import ITEM, PID, Slot, map_board
from .processes.program import NURSERY, Files


class Work(Protocol):
    """If it has a true attribute ``spotless``, it leaves its process as good as a new one.

    If not, it may have a ``rehearsal``: spotless work that the process's successor is to prepare.
    """

    def prepare(self) -> Any:
        """Load whatever should not count towards any item's time, and describe this process."""

    def __call__(self, batch: Any, proceed: Callable[[int], bool]) -> Any:
        """Do the batch's items in order, for as long as ``proceed(index)`` allows the next one."""


def _within(folder: str) -> AbstractContextManager[None]:
    return chdir(folder) if folder else nullcontext()


def _run(work: Work, batch: Any, budget: float, board: memoryview) -> tuple[Any, float]:
    start = monotonic()

    def proceed(index: int) -> bool:
        board[ITEM] = index
        return index == 0 or monotonic() < start + budget

    result = work(batch, proceed)
    board[ITEM] = -1
    return result, monotonic() - start


def serve(channel: Any, board: memoryview, folder: str) -> None:
    """Answer each message: pickled work to prepare, or a batch of that work with its budget.

    The large arrays of some work come before it, each announced by its size.
    """
    work: Any
    buffers: list[bytearray] = []
    while True:
        message = channel.recv()
        if isinstance(message, int):
            work = None  # The last one's arrays make room.
            buffers.append(received_buffer(channel, message))
            continue
        with _within(folder):
            if isinstance(message, bytes):
                importlib.invalidate_caches()  # Files may have appeared since the last work.
                work, buffers = pickle.loads(message, buffers=buffers), []
                rehearsal = pickle.dumps(work.rehearsal) if hasattr(work, "rehearsal") else b""
                answer: Any = getattr(work, "spotless", False), work.prepare(), rehearsal
                gc.freeze()  # Compiled kernels leave a large heap that collections need not walk.
                gc.enable()
            else:
                answer = _run(work, message[0], message[1], board)
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed:
                stream.flush()
        channel.send(answer)


def _restore_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _open(files: Files) -> tuple[Any, int, int]:
    """The channel, the board and the log, which no program that a trial starts may inherit."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_NOGPFAULTERRORBOX)  # No dialog box may hold up a crash.
        for handle in (files.channel, files.board, files.log):
            os.set_handle_inheritable(handle, False)
        board, log = (msvcrt.open_osfhandle(handle, 0) for handle in (files.board, files.log))
        return connection.PipeConnection(files.channel), board, log
    for file in (files.channel, files.board, files.log):
        os.set_inheritable(file, False)
    os.register_at_fork(after_in_child=_restore_interrupt)
    return connection.Connection(files.channel), files.board, files.log


def main() -> None:
    role, listed, folder, *preload = sys.argv[1:]
    numbers = list(map(int, listed.split(",")))

    def load() -> None:
        with _within(folder):
            for module in preload:
                __import__(module)

    gc.disable()  # until the libraries have loaded
    if role == NURSERY:
        from .processes.nursery import fork_children

        files = fork_children(numbers[0], numbers[1], preload, load)
    else:
        files = Files(*numbers)
    channel, shared, log = _open(files)
    board = Slot(map_board(shared), files.slot).numbers
    board[PID] = os.getpid()
    # It dies of SIGINT outright, since a trial could catch a KeyboardInterrupt and go on to a wrong
    # result. Its forks get Python's usual handler back.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stream in (sys.stdout, sys.stderr):  # No print may fail, or be mixed with another child's.
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(errors="backslashreplace", line_buffering=True, write_through=False)
    faulthandler.enable(log, all_threads=False)
    load()
    try:
        serve(channel, board, folder)
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main()
