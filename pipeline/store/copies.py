"""The forms in which results are passed on: a store in a zip, or a Dataset that xarray saved."""

from __future__ import annotations

import json
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from wl1lab.analysis import internal

from ..errors import StoreError
from .layout import FAILURES

if TYPE_CHECKING:
    import xarray as xr

ROOTS = ("zarr.json", ".zgroup")  # of Zarr's formats 3 and 2
ZIP, NETCDF = b"PK\x03\x04", (b"CDF", b"\x89HDF")  # how such files begin


def _begins(path: Path, marks: bytes | tuple[bytes, ...]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(marks)


def is_zip(path: Path) -> bool:
    return _begins(path, ZIP)


@cache
def _extracted(path: Path, stamp: tuple[int, int]) -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as this process, since a large store is read on demand."""
    folder = tempfile.TemporaryDirectory(prefix="wl1lab-zip-")
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if not any(Path(member.filename).name in ROOTS for member in members):
                raise StoreError(f"{path} holds no store")
            if (size := sum(m.file_size for m in members)) > shutil.disk_usage(folder.name).free:
                raise StoreError(
                    f"{path} unpacks to {size / 1e9:.3g} GB, for which {tempfile.gettempdir()} "
                    "has no room; unzip it elsewhere"
                )
            archive.extractall(folder.name)
    except BaseException as error:
        folder.cleanup()
        if isinstance(error, zipfile.BadZipFile | zlib.error | EOFError | RuntimeError):
            raise StoreError(f"{path} cannot be unzipped ({error}); fetch it again") from None
        raise
    return folder


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """``path``, or a temporary copy of the store in that zip, whose errors then name the zip."""
    if not is_zip(path):
        yield path
        return
    facts = path.stat()
    folder = Path(_extracted(path.resolve(), (facts.st_mtime_ns, facts.st_size)).name)
    while not any((folder / root).exists() for root in ROOTS):  # The store's folder was zipped.
        inner = [p for p in folder.iterdir() if p.is_dir() and p.name != "__MACOSX"]
        if len(inner) != 1:
            raise StoreError(f"{path} holds several folders; unzip it, and name one store")
        (folder,) = inner
    try:
        yield folder
    except StoreError as error:
        text = str(error).replace(f"Run: wl1lab repair {folder}", "Unzip it, and repair that")
        raise type(error)(text.replace(str(folder), str(path))) from None


def is_saved(path: Path) -> bool:
    """Whether xarray wrote it. Only a store has the group of failures."""
    if _begins(path, NETCDF) or (path / ".zgroup").exists():
        return True
    if not (path / FAILURES).exists():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            root = json.loads((path / "zarr.json").read_bytes())
            members = (root.get("consolidated_metadata") or {}).get("metadata", ())
            return "sweep" in root["attributes"] and FAILURES not in members
    return False


def open_saved(path: Path) -> xr.Dataset:
    """With its dimensions and statuses as a store has them, and the rest on demand."""
    import xarray as xr

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*consolidated")  # It is then slower to open.
            engine = "zarr" if path.is_dir() else None
            data = xr.open_dataset(path, engine=engine, decode_timedelta=False)
    except (OSError, ValueError, TypeError, IndexError) as error:
        raise StoreError(f"{path} is no store, and xarray cannot read it: {error}") from None
    if not {"status", "recovered"} & {*data} or not ("sweep" in data.attrs or "m" in data.coords):
        raise StoreError(
            f"{path} holds no trials of wl1lab's; save recovered and status, with their coordinates"
        )
    try:
        data = internal.with_dimensions(data.drop_encoding())
    except ValueError as error:
        raise StoreError(f"{path}: {error}") from None
    data.variables["status"].load()
    return data
