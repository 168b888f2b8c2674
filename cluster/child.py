"""The process in which a worker's thread runs its tasks. See `isolation` for the other side."""

import faulthandler
import fcntl
import gc
import mmap
import os
import pickle
import signal
import struct
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any, Protocol

PROGRESS = struct.Struct("qd")  # the item in hand, or -1, and when it began


class Work(Protocol):
    def prepare(self) -> Any:
        """Load whatever should not count towards any item's time, and describe this process."""

    def __call__(self, batch: Any, proceed: Callable[[int], bool]) -> Any:
        """Do the batch's items in order, for as long as ``proceed(index)`` allows the next one."""


def serve(channel: Connection, progress: mmap.mmap) -> None:
    work: Work
    while True:
        pickled, batch, budget = channel.recv()
        about = None
        if pickled is not None:
            work = pickle.loads(pickled)
            about = work.prepare()
            gc.freeze()  # Compiled kernels leave a large heap that collections need not walk.
        start = monotonic()

        def proceed(index: int, deadline: float = start + budget) -> bool:
            now = monotonic()
            PROGRESS.pack_into(progress, 0, index, now)
            return index == 0 or now < deadline

        result = work(batch, proceed)
        PROGRESS.pack_into(progress, 0, -1, 0.0)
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
    for module in sys.argv[5:]:
        __import__(module)
    try:
        serve(Connection(channel), mmap.mmap(progress, PROGRESS.size))
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main()
