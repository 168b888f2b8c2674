"""On Windows: each child is a new program in a job object of its own.

The job holds whatever the child starts, and the system ends it all when the job's one handle is
closed: on purpose, or because the worker has died.
"""

import ctypes
import msvcrt
import os
import signal
import subprocess
import sys
import tempfile
import threading
from ctypes import wintypes
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from .board import Slot
from .program import CHILD, Files, command

assert sys.platform == "win32"  # Type checkers read on only there.

FORKS = False
KILLED, KILLING = 0xC0000017, "ended (STATUS_NO_MEMORY)"
# What a process ends with if Task Manager, psutil, PowerShell or its console ends it.
STOPPED = (1, signal.SIGTERM, 0xFFFFFFFF, 0xC000013A)
CRASHES = {0xC0000005: "an access violation", 0xC00000FD: "a stack overflow"}
ENDING_SECONDS = 5

BASIC_ACCOUNTING, EXTENDED_LIMITS = 1, 9
KILL_ON_JOB_CLOSE = 0x2000


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on the 64-bit systems that Numba needs."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("others", ctypes.c_int64 * 15),
    )


class _Accounts(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 4),
        *((name, wintypes.DWORD) for name in ("faults", "total", "active", "terminated")),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE


def _checked(result: int) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def cause(status: int) -> str:
    if status >> 30 == 3:  # the severity of an error
        return f"died of {CRASHES.get(status, 'an exception')} (0x{status:X})"
    return f"exited with status {status}"


class Family:
    """The child starts nothing before its first task, so it joins the job in good time."""

    def __init__(self, process: Any, slot: Slot, log: Any) -> None:
        self.process, self.slot, self.log, self.lock = process, slot, log, threading.Lock()
        self.job = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _Limits(flags=KILL_ON_JOB_CLOSE)
        place, size = ctypes.byref(limits), ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self.job, EXTENDED_LIMITS, place, size))
        _checked(_kernel.AssignProcessToJobObject(self.job, wintypes.HANDLE(process._handle)))

    def poll(self) -> int | None:
        status: int | None = self.process.poll()
        return status

    def kill(self) -> None:
        with self.lock:
            if not self.log.closed:
                _kernel.TerminateJobObject(self.job, 1)

    def _active(self) -> int:
        accounts = _Accounts()
        place, size = ctypes.byref(accounts), ctypes.sizeof(accounts)
        _kernel.QueryInformationJobObject(self.job, BASIC_ACCOUNTING, place, size, None)
        return int(accounts.active)

    def wait(self) -> None:
        deadline = monotonic() + ENDING_SECONDS
        while self.poll() is None and monotonic() < deadline:  # Its own status is the one to keep.
            sleep(0.002)
        self.kill()
        with self.lock:
            if not self.log.closed:
                self.process.wait()
                while self._active() and monotonic() < deadline + ENDING_SECONDS:
                    sleep(0.002)
                _kernel.CloseHandle(self.job)
                with self.log:
                    self.log.seek(0)
                    self.slot.write(self.log.read(len(self.slot.note)))


class Launcher:
    def __init__(
        self, preload: tuple[str, ...], board: int, output: int, environment: dict[str, str]
    ) -> None:
        self.preload, self.board, self.output = preload, board, output
        # A virtual environment's python.exe would start the real one, too soon for the job.
        self.python = vars(sys)["_base_executable"]
        launched = {} if self.python == sys.executable else {"__PYVENV_LAUNCHER__": sys.executable}
        self.environment, self.folder = environment | launched, Path.cwd()

    def start(self, channel: Any, slot: Slot) -> Family:
        log = tempfile.TemporaryFile()  # noqa: SIM115
        board, trace = map(msvcrt.get_osfhandle, (self.board, log.fileno()))
        for handle in (handles := [channel.fileno(), board, trace]):
            os.set_handle_inheritable(handle, True)
        files = Files(channel.fileno(), board, slot.index, trace)
        process = subprocess.Popen(
            [self.python, *command(CHILD, files, self.preload, str(self.folder))[1:]],
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.output,
            env=self.environment,
            cwd=Path(self.python).parent,  # A folder cannot be deleted while a process is in it.
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            creationflags=subprocess.CREATE_NO_WINDOW,  # Ctrl-C is for the driver alone.
        )
        return Family(process, slot, log)

    def close(self) -> None:
        pass
