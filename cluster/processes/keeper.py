"""On Linux and macOS: making sure that a child, and whatever it starts, ends when it is unwanted.

The child cannot see to that: it may be deep in compiled code, or have crashed. So it runs as a fork
of a process that only waits, and that ends all its descendants afterwards.
"""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

import psutil

from .board import STATUS, Slot

LINUX = sys.platform == "linux"
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # A keeper passes these on.
END = signal.SIGUSR1  # asks a keeper to end its child
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
MARK = "WL1LAB_FAMILY"  # Only on Linux can a keeper inherit orphans. Elsewhere they inherit this.


def _prctl(option: int, value: int) -> None:
    if LINUX:
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _watch(lifeline: int, child: int) -> None:
    os.read(lifeline, 1)  # Nothing is written; the other end closes.
    _send(child, signal.SIGKILL)


def _end_orphans() -> None:
    with suppress(ChildProcessError):  # None is left.
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for process in psutil.Process().children(recursive=True):
                    _send(process.pid, signal.SIGKILL)
                os.wait()


def _end_marked(mark: str) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == mark:
                process.kill()


def _keep(child: int, lifeline: int, slot: Slot, log: int, mark: str) -> NoReturn:
    try:
        for number in STOPS:
            signal.signal(number, lambda caught, frame: _send(child, caught))
        signal.signal(END, lambda caught, frame: _send(child, signal.SIGKILL))
        threading.Thread(target=_watch, args=(lifeline, child)).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # here alone, to break this wait
        while (ended := os.wait())[0] != child:
            pass
        slot.write(os.pread(log, len(slot.note), 0))
        slot.numbers[STATUS] = os.waitstatus_to_exitcode(ended[1])
        _end_orphans() if LINUX else _end_marked(mark)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


def fork_under_keeper(lifeline: int, slot: Slot, log: int) -> None:
    """Return only in a fork of this process, which must have `STOPS` and `END` blocked."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    mark = os.urandom(16).hex()
    if child := os.fork():
        _keep(child, lifeline, slot, log, mark)
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.close(lifeline)
    if not LINUX:
        os.environ[MARK] = mark
    for number in (signal.SIGINT, signal.SIGTERM):  # What a trial starts must be stoppable too.
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
