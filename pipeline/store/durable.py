"""Files that survive a kill or a power cut, and the lock that admits one writer."""

import fcntl
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zarr.storage import LocalStore

from ..errors import BusyError

_held: set[Path] = set()  # POSIX locks do not exclude a second holder in the same process.
_guard = threading.Lock()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_durably(path: Path, data: Any) -> None:
    """Write aside, sync and rename, so that a reader finds the old bytes or the new."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.partial")
    try:
        aside.write_bytes(data)
        _sync(aside)
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)
    for changed in (path, *new_folders):
        _sync(changed.parent)


class DurableStore(LocalStore):
    """Zarr's own local store renames files into place but never syncs them."""

    async def set(self, key: str, value: Any) -> None:
        write_durably(self.root / key, value.to_bytes())


@contextmanager
def sole_writer(lock: Path, what: Path) -> Iterator[None]:
    """Hold ``lock``, which the system releases however this process ends."""
    lock = lock.resolve()
    with _guard:
        if lock in _held:
            raise BusyError(f"{what} is being written by this very process, {os.getpid()}")
        _held.add(lock)
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with lock.open("a+") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                file.seek(0)
                writer = file.read() or "another process"
                raise BusyError(
                    f"{what} is being written by {writer}; wait for it, or stop it"
                ) from None
            file.truncate(0)
            file.write(f"process {os.getpid()} on {socket.gethostname()}")
            file.flush()
            try:
                yield
            finally:
                file.truncate(0)
    finally:
        _held.discard(lock)
