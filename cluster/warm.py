"""Keeping the children of one local run for the next, which then need not load the libraries.

They serve only where new ones would be the same: in the same folder and environment, and with the
same code installed. A child that has run a user's code is never kept.
"""

import atexit
import os
import pickle
import site
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from .isolation import Pool, WithdrawnError, child_environment
from .output import after_fork
from .specs import ClusterError
from .versions import source_files

IDLE_SECONDS = 60.0


@dataclass
class _Kept:
    pool: Pool
    origin: Any
    timer: threading.Timer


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
        (kept := _kept.pop()).timer.cancel()
        return kept
    return None


@atexit.register
def let_go() -> None:
    """End the children that are being kept."""
    while kept := _take():
        kept.pool.close()


def _keep(pool: Pool, origin: Any) -> None:
    let_go()
    timer = threading.Timer(IDLE_SECONDS, let_go)
    timer.daemon = True
    _kept.append(_Kept(pool, origin, timer))
    timer.start()


def _stock_meanwhile(pool: Pool, count: int, rehearsal: bytes) -> None:
    def stock() -> None:
        with suppress(ClusterError, WithdrawnError):  # A run that needs them will meet it again.
            pool.stock(count, rehearsal)

    threading.Thread(target=stock, daemon=True).start()


def start_ahead(
    preload: tuple[str, ...], workers: int | None = None, rehearsal: Any = None
) -> None:
    """Have the libraries load for a run that is about to need them, and then its ``rehearsal``."""
    if not _kept:
        with suppress(OSError):  # A run that does need them will meet it again.
            _keep(Pool(1 if workers == 1 else 2, inf, preload), _origin(preload))
    for kept in _kept[-1:] if rehearsal else ():
        _stock_meanwhile(kept.pool, kept.pool.size, pickle.dumps(rehearsal))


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
        count, rehearsal = len(pool.idle), pool.weed()
    except BaseException:
        pool.close()
        raise
    _keep(pool, origin)
    _stock_meanwhile(pool, count, rehearsal)
