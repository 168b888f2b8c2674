"""Keeping the children of one local run for the next, which then need not load the libraries.

They serve only where new ones would be the same: in the same folder and environment, and with the
same code installed. A child that has run a user's code is never kept.
"""

import atexit
import os
import site
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from .isolation import Pool, child_environment
from .output import after_fork
from .specs import ClusterError
from .versions import source_files

IDLE_SECONDS = 60.0


@dataclass
class _Kept:
    pool: Pool
    origin: Any
    stocking: threading.Lock = field(default_factory=threading.Lock)
    taken: threading.Event = field(default_factory=threading.Event)

    def tend(self, count: int) -> None:
        """Have ``count`` children ready, and end them if no run takes them in time."""
        with self.stocking, suppress(ClusterError):  # A run that needs them will meet it again.
            for wanted in range(1, count + 1):
                if not self.taken.is_set():
                    self.pool.stock(wanted)
        if not self.taken.wait(IDLE_SECONDS):
            let_go()


_kept: list[_Kept] = []  # at most one, unless runs have overlapped
after_fork(_kept.clear)  # They are the parent's.


def _origin(preload: tuple[str, ...]) -> Any:
    """What a new child would start from. Installing a package changes its folder's time."""
    stamps: list[Any] = []
    with suppress(OSError):
        stamps += Path.cwd(), Path().stat().st_ino
    for path in (*site.getsitepackages(), site.getusersitepackages(), *source_files()):
        with suppress(OSError):
            stamps.append(os.stat(path).st_mtime_ns)  # noqa: PTH116
    return preload, sys.executable, child_environment(), stamps


def _take() -> _Kept | None:
    with suppress(IndexError):
        (kept := _kept.pop()).taken.set()
        with kept.stocking:
            return kept
    return None


@atexit.register
def let_go() -> None:
    """End the children that are being kept."""
    while kept := _take():
        kept.pool.close()


def _keep(pool: Pool, origin: Any, count: int = 0) -> None:
    let_go()
    _kept.append(kept := _Kept(pool, origin))
    threading.Thread(target=kept.tend, args=(count,), daemon=True).start()


def start_ahead(preload: tuple[str, ...], workers: int | None = None) -> None:
    """Have the libraries load for a run that is about to need them."""
    if not _kept:
        with suppress(OSError):  # A run that does need them will meet it again.
            _keep(Pool(1 if workers == 1 else 2, inf, preload), _origin(preload))


@contextmanager
def warm_pool(size: int, memory: float, preload: tuple[str, ...]) -> Iterator[Pool]:
    """A `Pool` that is kept afterwards, if all went well."""
    kept, origin = _take(), _origin(preload)
    if kept and kept.origin != origin:
        kept.pool.close()
    pool = kept.pool if kept and not kept.pool.closed else Pool(size, memory, preload)
    try:
        pool.resize(size, memory)
        yield pool
        count = len(pool.idle)
        pool.weed()
    except BaseException:
        pool.close()
        raise
    _keep(pool, origin, count)
