"""The process in which a worker's thread runs its tasks. See `isolation` for the other side."""

import faulthandler
import fcntl
import gc
import mmap
import os
import pickle
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any, Protocol


def shared_index(file: int) -> memoryview:
    """One integer in shared memory: the item in hand, or -1. Assigning to it is a single store."""
    return memoryview(mmap.mmap(file, 8)).cast("q")


class Work(Protocol):
    def prepare(self) -> Any:
        """Load whatever should not count towards any item's time, and describe this process."""

    def __call__(self, batch: Any, proceed: Callable[[int], bool]) -> Any:
        """Do the batch's items in order, for as long as ``proceed(index)`` allows the next one."""


def serve(channel: Connection, progress: memoryview) -> None:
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
            progress[0] = index
            return index == 0 or monotonic() < deadline

        result = work(batch, proceed)
        progress[0] = -1
        channel.send((result, monotonic() - start, about))


def main() -> None:
    channel, lifeline, progress, log = map(int, sys.argv[1:5])
    # The parent decides when this process ends. If the parent dies, its end of the lifeline closes,
    # and the resulting SIGIO ends this one even in the middle of compiled code.
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.SIG_IGN)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    faulthandler.enable(log, all_threads=False)
    gc.disable()  # until the libraries have loaded
    for module in sys.argv[5:]:
        __import__(module)
    try:
        serve(Connection(channel), shared_index(progress))
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main()
