"""Where a kernel's machine code is kept on disk, and when it is out of date."""

import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

RELATIVE_IMPORT = re.compile(r"\n *from (\.+)([\w.]*) import (\([^)]*\)|.*)")


@cache
def _source(path: Path) -> tuple[bytes, tuple[Path, ...]]:
    """A file's hash, and the files that it imports from its own package."""
    text = path.read_bytes()

    def candidates() -> Iterator[Path]:
        for dots, module, names in RELATIVE_IMPORT.findall(f"\n{text.decode()}"):
            place = path.parents[len(dots) - 1].joinpath(*module.split("."))
            yield place.with_suffix(".py")
            if place.is_dir():
                yield from (place / f"{name}.py" for name in re.findall(r"\w+", names))

    return sha256(text).digest(), tuple(filter(Path.is_file, candidates()))


@cache
def _version(path: Path) -> bytes:
    """A hash of a file and of all that it imports, where a kernel's steps and constants may lie."""
    reached = [path, Path(__file__).with_name("jit.py")]
    for file in reached:
        known = set(reached)
        reached += [other for other in _source(file)[1] if other not in known]
    return b"".join(_source(file)[0] for file in reached)


def _only_ours(folder: Path) -> bool:
    """Whether no other user can put a file into ``folder``, or another folder in its place."""
    if sys.platform == "win32":  # Its temporary folder belongs to one user.
        return True
    own, above = folder.lstat(), [parent.lstat() for parent in folder.parents]
    return (own.st_uid, own.st_mode & ~stat.S_ISGID) == (os.getuid(), stat.S_IFDIR | 0o700) and all(
        parent.st_uid in (0, os.getuid())
        and (parent.st_mode & stat.S_ISVTX or not parent.st_mode & 0o022)
        for parent in above
    )


def _folders(source: Path, *, make: bool) -> Iterator[Path]:
    """The places for the code of a source file, best first.

    The last is for a read-only or full install and home. Loading a file runs it, so there the
    folder is checked at each use: a cleaner may have removed it, and anyone may take its name.
    """
    if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
        yield Path(chosen, "wl1lab")
    else:
        yield source.with_name("__pycache__")
        if (home := Path(user_cache_dir("numba", False), "wl1lab")).is_absolute():
            yield home
    with suppress(OSError):
        user = "" if sys.platform == "win32" else os.getuid()
        folder = Path(tempfile.gettempdir()).resolve() / f"wl1lab-kernels-{user}"
        if make:
            folder.mkdir(mode=0o700, exist_ok=True)
        if _only_ours(folder):
            yield folder


def _keep(source: Path, name: str, content: bytes) -> Path | None:
    """Write a whole file into the first place that takes it."""
    for folder in _folders(source, make=True):
        draft = folder / f"{name}.{token_hex(8)}"
        with suppress(OSError):
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            try:
                draft.write_bytes(content)
                return draft.replace(folder / name)
            finally:
                draft.unlink(missing_ok=True)
    return None


def can_keep_code() -> bool:
    """Whether some place has room for a large kernel, so that the next run need not compile it."""
    if probe := _keep(Path(__file__), f"probe-{token_hex(8)}", bytes(2**20)):
        probe.unlink()
    return probe is not None


class _Files:
    """One file for each version, signature and processor, named by their hash.

    Numba's own files are numbered in a shared index, so a race between two kinds of node can hand
    one the other's code.
    """

    def __init__(self, function: Callable[..., Any], stem: str) -> None:
        self.source, self.stem = Path(function.__code__.co_filename), stem
        self.version = _version(self.source) + function.__module__.encode()

    def _name(self, key: Any) -> str:
        digest = sha256(self.version + repr((numba.__version__, key)).encode()).hexdigest()
        return f"{self.stem}.{digest[:32]}.nbc"

    def load(self, key: Any) -> Any:
        for folder in _folders(self.source, make=False):
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # Absent, or cut short.
                return pickle.loads((folder / self._name(key)).read_bytes())
        return None

    def save(self, key: Any, code: Any) -> None:
        _keep(self.source, self._name(key), dumps(code))


class _Nowhere:
    """Numba's locators settle on one folder at import. `_Files` chooses for each file instead."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Nowhere":
        return cls()

    def get_cache_path(self) -> str:
        return ""

    ensure_cache_path = get_disambiguator = get_source_stamp = get_cache_path


class _Serialiser(CompileResultCacheImpl):
    _locator_classes: Any = (_Nowhere,)


class Cache(FunctionCache):
    """Numba's cache, but it watches a kernel's imports too, and a full disk is no error."""

    _impl_class = _Serialiser

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file: Any = _Files(function, self._impl.filename_base)
