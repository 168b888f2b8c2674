"""On Linux and macOS: the process that forks a keeper and a child whenever its worker asks.

On Linux it loads the libraries once, so a new child is ready within milliseconds and shares their
memory. macOS allows no use of its own libraries in a fork, so there each child is a new program.
"""

import os
import select
import signal
import socket
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress

import psutil

from . import keeper
from .board import Slot, map_board
from .program import CHILD, Files, command

NUMBER = struct.Struct("q")  # A request is a slot's index; its answer a keeper's pid, or -errno.


def _request(control: socket.socket, worker: int) -> tuple[int, int] | None:
    """A slot and a channel, or None if the worker has gone. A fork of it may keep ``control``."""
    while os.getppid() == worker:
        if select.select([control], [], [], 1)[0]:
            with suppress(OSError):
                data, files, _, _ = socket.recv_fds(control, NUMBER.size, 1)
                if files:
                    return NUMBER.unpack(data)[0], files[0]
            break
    return None


def _reap(number: int, frame: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _loaded(load: Callable[[], None]) -> bool:
    """Whether a fork can use what is loaded. If loading fails, each child will say why."""
    with suppress(Exception):
        if keeper.LINUX:
            load()
            return keeper.LINUX and int(psutil.Process().num_threads()) == 1
    return False


def fork_children(worker: int, board: int, preload: list[str], load: Callable[[], None]) -> Files:
    """Serve the requests on standard input. Only a child returns, with the libraries loaded."""
    signal.pthread_sigmask(signal.SIG_BLOCK, (*keeper.STOPS, keeper.END))
    control, (lifeline, held) = socket.socket(fileno=os.dup(0)), os.pipe()
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    memory, ready = map_board(board), _loaded(load)
    signal.signal(signal.SIGCHLD, _reap)
    while request := _request(control, worker):
        slot, channel = request
        try:
            if not (answer := os.fork()):
                break
        except OSError as error:
            answer = -(error.errno or 0)
        os.close(channel)
        with suppress(OSError):
            control.sendall(NUMBER.pack(answer))
    else:
        os._exit(0)
    control.close()
    os.close(held)
    with tempfile.TemporaryFile() as log:
        files = Files(channel, board, slot, os.dup(log.fileno()))
    keeper.fork_under_keeper(lifeline, Slot(memory, slot), files.log)
    if not ready:
        for file in (files.channel, files.log):
            os.set_inheritable(file, True)
        arguments = command(CHILD, files, preload, "")
        os.execv(arguments[0], arguments)
    return files
