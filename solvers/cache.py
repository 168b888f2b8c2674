"""Where a kernel's machine code is kept on disk, and when it is out of date."""

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source(path: Path) -> tuple[bytes, tuple[Path, ...]]:
    """A file's hash, and the files that it imports from its own package."""
    text = path.read_bytes()

    def candidates() -> Iterator[Path]:
        for dots, module, names in RELATIVE_IMPORT.findall(text.decode()):
            place = path.parents[len(dots) - 1].joinpath(*module.split("."))
            for stem in place, *(place / name for name in re.findall(r"\w+", names)):
                yield stem.with_suffix(".py")

    return sha256(text).digest(), tuple(filter(Path.is_file, candidates()))


@cache
def _version(path: Path) -> bytes:
    """A hash of a file and of all that it imports, where a kernel's steps and constants may lie."""
    reached = [path, Path(__file__).with_name("jit.py")]
    for file in reached:
        reached += [other for other in _source(file)[1] if other not in reached]
    return b"".join(_source(file)[0] for file in reached)


class _Files:
    """One file for each version, signature and processor, named by their hash.

    Numba's own files are numbered in a shared index, so a race between two kinds of node can hand
    one the other's code.
    """

    def __init__(self, stem: str, version: bytes) -> None:
        self.stem, self.version = stem, version

    def _path(self, key: Any) -> Path:
        name = sha256(self.version + repr((numba.__version__, key)).encode()).hexdigest()[:32]
        return Path(f"{self.stem}.{name}.nbc")

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # Absent, or cut short.
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: Any, code: Any) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{token_hex(8)}")
        try:
            draft.write_bytes(dumps(code))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class Cache(FunctionCache):
    """Numba's cache, but it watches a kernel's imports too, and a full disk is no error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        stem = Path(self._cache_path, self._impl.filename_base)
        self._cache_file: Any = _Files(str(stem), _version(Path(function.__code__.co_filename)))

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
