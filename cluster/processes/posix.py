"""On Linux and macOS: a worker's side of its `nursery`, and of each child's `keeper`."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import psutil

from . import keeper
from .board import STATUS, UNKNOWN, Slot
from .nursery import NUMBER
from .program import NURSERY, command

FORKS = keeper.LINUX  # whether a child is ready as soon as it is asked for
KILLED, KILLING = -signal.SIGKILL, "killed (SIGKILL)"
STOPPED = tuple(-number for number in keeper.STOPS)
ENDING_SECONDS = 5  # how long a keeper may take to clear up


def cause(status: int) -> str:
    if status < 0:
        return f"died of {signal.strsignal(-status)} (signal {-status})"
    return f"exited with status {status}"


class Family:
    def __init__(self, pid: int, slot: Slot, nursery: int) -> None:
        self.pid, self.slot, self.nursery, self.gone = pid, slot, nursery, False
        self.keeper = psutil.Process(pid)  # Unlike a number, it never comes to mean another.

    def _has_gone(self) -> bool:
        if self.gone:
            return True
        with suppress(psutil.NoSuchProcess):
            # An ended keeper is soon reaped by its nursery, but perhaps never by another parent.
            if self.keeper.is_running() and (
                self.keeper.status() != psutil.STATUS_ZOMBIE or self.keeper.ppid() == self.nursery
            ):
                return False
        if self.slot.numbers[STATUS] == UNKNOWN:  # A keeper that was killed has not cleared up.
            self._kill_group()
        self.gone = True
        return True

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        if self.slot.numbers[STATUS] == UNKNOWN:
            self.slot.numbers[STATUS] = KILLED

    def poll(self) -> int | None:
        self._has_gone()
        return None if (status := self.slot.numbers[STATUS]) == UNKNOWN else status

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.keeper.send_signal(keeper.END)

    def wait(self) -> None:
        start = monotonic()
        while not self._has_gone():
            if (waited := monotonic() - start) > ENDING_SECONDS:
                self._kill_group()
                self.gone = True
            sleep(min(0.001 + waited / 10, 0.05))


class Launcher:
    """Its nursery starts at once, and again if it is killed."""

    def __init__(
        self, preload: tuple[str, ...], board: int, output: int, environment: dict[str, str]
    ) -> None:
        self.arguments = command(NURSERY, (os.getpid(), board), preload, "")
        self.board, self.output, self.environment = board, output, environment
        self.lock, self.closed = threading.Lock(), False
        self._open()

    def _open(self) -> None:
        self.control, far_end = socket.socketpair()
        self.control.settimeout(None)  # whatever default the user has set
        with far_end:
            far_end.settimeout(None)
            self.nursery = subprocess.Popen(
                self.arguments,
                pass_fds=[self.board],
                stdin=far_end.fileno(),
                stdout=self.output,
                stderr=self.output,
                env=self.environment,
                process_group=0,
            )

    def _shut(self) -> None:
        self.nursery.kill()
        self.nursery.wait()
        self.control.close()

    def _fork(self, channel: Any, slot: Slot) -> Family | None:
        with suppress(ConnectionError, psutil.NoSuchProcess):
            socket.send_fds(self.control, [NUMBER.pack(slot.index)], [channel.fileno()])
            if answer := self.control.recv(NUMBER.size, socket.MSG_WAITALL):
                if (pid := NUMBER.unpack(answer)[0]) < 0:
                    raise OSError(-pid, os.strerror(-pid))
                return Family(pid, slot, self.nursery.pid)
        return None

    def start(self, channel: Any, slot: Slot) -> Family:
        with self.lock:
            family = None if self.closed else self._fork(channel, slot)
            if family is None and not self.closed:
                self._shut()
                self._open()
                family = self._fork(channel, slot)
            if family is None:
                raise OSError(f"it {cause(self.nursery.poll() or KILLED)} as it loaded")
            return family

    def close(self) -> None:
        self.closed = True
        self.nursery.kill()  # Another thread may be waiting for it to load.
        with self.lock:
            self._shut()
