"""The process in which a worker's thread runs its tasks. See `isolation` for the other side."""

import faulthandler
import gc
import io
import os
import pickle
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any, Protocol

from .keeper import ITEM, fork_under_keeper, shared_board


class Work(Protocol):
    def prepare(self) -> Any:
        """Load whatever should not count towards any item's time, and describe this process."""

    def __call__(self, batch: Any, proceed: Callable[[int], bool]) -> Any:
        """Do the batch's items in order, for as long as ``proceed(index)`` allows the next one."""


def serve(channel: Connection, board: memoryview) -> None:
    work: Work
    while True:
        pickled, batch, budget = channel.recv()
        about = None
        if pickled is not None:
            work = pickle.loads(pickled)
            about = work.prepare()
            gc.freeze()  # Compiled kernels leave a large heap that collections need not walk.
            gc.enable()
        start = monotonic()

        def proceed(index: int, deadline: float = start + budget) -> bool:
            board[ITEM] = index
            return index == 0 or monotonic() < deadline

        result = work(batch, proceed)
        board[ITEM] = -1
        channel.send((result, monotonic() - start, about))


def _take_signals_as_usual() -> None:
    """Whatever a trial starts inherits these, and must be able to be stopped.

    This process dies of SIGINT outright, since a trial could catch a KeyboardInterrupt and go on to
    a wrong result. Its forks get Python's usual handler back.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)

    def restore() -> None:
        if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    os.register_at_fork(after_in_child=restore)


def main() -> None:
    parent, channel, lifeline, shared, log = map(int, sys.argv[1:6])
    for file in (channel, shared, log):
        os.set_inheritable(file, False)
    board = shared_board(shared)
    fork_under_keeper(parent, lifeline, board)
    _take_signals_as_usual()
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(errors="backslashreplace")  # No print may fail.
    faulthandler.enable(log, all_threads=False)
    gc.disable()  # until the libraries have loaded
    for module in sys.argv[6:]:
        __import__(module)
    try:
        serve(Connection(channel), board)
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main()
