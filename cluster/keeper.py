"""Making sure that a child, and whatever it starts, ends when it is no longer wanted.

The child cannot see to that: it may be deep in compiled code, or have crashed. So it runs as a fork
of a small process that only waits, and that inherits every orphan among its descendants.
"""

import ctypes
import mmap
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
# The places on a board: the item in hand, the child's process number, and its exit status.
ITEM, PID, STATUS = range(3)
BOARD_BYTES = 24
UNKNOWN = 256  # No exit status has this value.


def shared_board(file: int) -> memoryview:
    """Three integers in shared memory. Assigning to one is a single store."""
    return memoryview(mmap.mmap(file, BOARD_BYTES)).cast("q")


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":  # Elsewhere, only the process group holds the family together.
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _watch(lifeline: int, parent: int, child: int) -> None:
    """The parent writes to end the child, or dies. A fork of it may hold the lifeline open."""
    poller = select.poll()
    poller.register(lifeline, select.POLLIN)
    while os.getppid() == parent and not poller.poll(1000):
        pass
    _send(child, signal.SIGKILL)


def _end_orphans() -> None:
    with suppress(ChildProcessError):  # None is left.
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                import psutil  # Seldom needed, and slow to load.

                for process in psutil.Process().children(recursive=True):
                    _send(process.pid, signal.SIGKILL)
                os.wait()


def _keep(child: int, parent: int, lifeline: int, board: memoryview) -> NoReturn:
    try:
        for number in STOPS:
            signal.signal(number, lambda caught, frame: _send(child, caught))
        threading.Thread(target=_watch, args=(lifeline, parent, child)).start()
        while (ended := os.wait())[0] != child:
            pass
        board[STATUS] = os.waitstatus_to_exitcode(ended[1])
        _end_orphans()
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


def fork_under_keeper(parent: int, lifeline: int, board: memoryview) -> None:
    """Return only in a fork of this process, which must lead a process group."""
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    if child := os.fork():
        board[PID] = child
        _keep(child, parent, lifeline, board)
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.close(lifeline)
