"""Files that survive a kill or a power cut, and the lock that admits one writer."""

import asyncio
import errno
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from time import sleep
from typing import Any, TypeVar

from zarr.storage import LocalStore

from ..errors import BusyError, StoreError

# What a call fails with on a file system that does not offer it.
UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY}
# Seconds between tries of a file that a reader or a virus scanner holds, about eleven in all.
PAUSES = [0.001 * 1.3**step for step in range(31 if sys.platform == "win32" else 0)]
SYNCING_THREADS = 8
T = TypeVar("T")

_held: set[Path] = set()  # POSIX locks do not exclude a second holder in the same process.
_guard = threading.Lock()

if sys.platform == "win32":
    import _winapi
    import ctypes
    import msvcrt

    if hasattr(ctypes.windll.ntdll, "wine_get_version"):

        class _Ticking(asyncio.WindowsSelectorEventLoopPolicy):
            """Wine's sockets lose one wake-up in some thousands, and Zarr's loop would sleep on."""

            def new_event_loop(self) -> asyncio.AbstractEventLoop:
                loop = super().new_event_loop()

                def tick() -> None:
                    loop.call_later(0.05, tick)

                tick()
                return loop

        asyncio.set_event_loop_policy(_Ticking())

    BACKUP_SEMANTICS, SHARE_ALL = 0x02000000, 7  # The first lets a folder be opened.
    LOCKED_BYTE = 2**20  # Nobody else can read a locked byte, so it lies beyond the holder's name.

    def _open_to_sync(path: Path) -> int:
        access, mode = _winapi.GENERIC_WRITE, _winapi.OPEN_EXISTING
        handle = _winapi.CreateFile(str(path), access, SHARE_ALL, 0, mode, BACKUP_SEMANTICS, 0)
        return msvcrt.open_osfhandle(handle, 0)

    def _lock(file: int) -> None:
        os.lseek(file, LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _open_to_sync(path: Path) -> int:
        return os.open(path, os.O_RDONLY)

    def _lock(file: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _flush_drive(descriptor: int) -> None:
    """The fsync of macOS stops at the drive's cache. This empties that, of all files at once."""
    if sys.platform == "darwin":
        with suppress(OSError):  # A network share refuses.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_one(path: Path, last: bool = False) -> None:
    """Some mounts cannot sync a folder, or anything. Their writes are then as safe as they get."""
    try:
        descriptor = _open_to_sync(path)
        try:
            os.fsync(descriptor)
            if last:
                _flush_drive(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        refused = error.errno in (errno.EBADF, errno.EACCES, errno.EISDIR) and path.is_dir()
        if not (refused or error.errno in UNSUPPORTED):
            raise OSError(error.errno, error.strerror, str(path)) from None


def _sync_each(paths: Iterable[Path]) -> None:
    for path in paths:
        _sync_one(path)


def _sync(*paths: Path) -> None:
    """Syncs that wait at the same time share one trip to the disk."""
    count = min(len(paths) - 1, SYNCING_THREADS)
    with ThreadPoolExecutor(SYNCING_THREADS) as threads:
        list(threads.map(_sync_each, (paths[first:-1:count] for first in range(count))))
    if paths:
        _sync_one(paths[-1], last=True)


def patiently(call: Callable[[], T]) -> T:
    """Windows neither replaces a file that is open nor opens one that is being replaced: wait."""
    for pause in PAUSES:
        with suppress(PermissionError):
            return call()
        sleep(pause)
    return call()


def _replace(aside: Path, path: Path) -> None:
    patiently(lambda: aside.replace(path))


def put_in_place(aside: Path, path: Path) -> None:
    """Give a finished folder its name."""
    _sync(aside)
    _replace(aside, path)
    _sync(path.parent)


@contextmanager
def written_together() -> Iterator[Callable[[Path], Path]]:
    """For each path, where to write what then replaces it. They are renamed in no promised order.

    A reader finds each file's old bytes or its new. Syncing many costs little more than one.
    """
    asides: dict[Path, Path] = {}
    folders: set[Path] = set()

    def aside_of(path: Path) -> Path:
        new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
        if new_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        folders.update(changed.parent for changed in (path, *new_folders))
        return asides.setdefault(path, path.with_name(f".{path.name}.partial"))

    try:
        yield aside_of
        _sync(*asides.values())
        for path in list(asides):
            _replace(asides[path], path)
            del asides[path]
    finally:
        for aside in asides.values():
            aside.unlink(missing_ok=True)
    _sync(*folders)


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    with written_together() as aside_of:
        yield aside_of(path)


def write_durably(path: Path, data: Any) -> None:
    with written_aside(path) as aside:
        aside.write_bytes(data)


class PatientStore(LocalStore):
    """For reading a store that another process is writing."""

    async def get(self, *arguments: Any, **options: Any) -> Any:
        for pause in PAUSES:
            with suppress(PermissionError):
                return await super().get(*arguments, **options)
            await asyncio.sleep(pause)
        return await super().get(*arguments, **options)


class DurableStore(PatientStore):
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
        with lock.open("a+b", buffering=0) as file:
            try:
                _lock(file.fileno())
            except (BlockingIOError, PermissionError):
                file.seek(0)
                writer = file.read(200).decode(errors="replace") or "another process"
                raise BusyError(
                    f"{what} is being written by {writer}; wait for it, or stop it"
                ) from None
            except OSError as error:
                raise StoreError(
                    f"{what} is on a file system that gives no locks ({error.strerror}), so a "
                    "second writer could not be kept out. Put it on another, such as a local "
                    "disk, or have this one mounted with locks: flock on Lustre, lock on NFS"
                ) from None
            file.truncate(0)
            file.write(f"process {os.getpid()} on {socket.gethostname()}".encode())
            try:
                yield
            finally:
                file.truncate(0)
    finally:
        _held.discard(lock)
