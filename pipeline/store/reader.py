"""Opening a store to read. Nothing in a store is ever run as code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wl1lab.analysis import internal

from ..errors import StoreError
from ..paths import local_path
from .attributes import sweep_in
from .coding import read_whole
from .copies import is_saved, is_zip, open_saved, unzipped
from .durable import PatientStore, patiently
from .layout import DIMENSIONS, FAILURES, arrays_in, coordinates

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
EAGER_TRIALS = 2_000_000
EAGER_BYTES = 2**30  # Traces can make fewer trials this large.


def _root_document(path: Path) -> bytes:
    return patiently((path / "zarr.json").read_bytes)


def root_attributes(path: Path) -> dict[str, Any]:
    """A store's attributes, once it is known to be one that this version can read."""
    if is_zip(path):
        raise StoreError(f"{path} is a zip, which can only be read; unzip it")
    if is_saved(path):
        raise StoreError(
            f"{path} is a saved Dataset, not a store. It can be opened, summarised and exported; "
            "for anything else, name the store that it came from"
        )
    try:
        attributes = dict(json.loads(_root_document(path))["attributes"])
        version = attributes["wl1lab_format"]
    except (OSError, ValueError, KeyError, TypeError):
        state = (
            "is not a wl1lab store, or has lost its zarr.json"
            if path.exists()
            else "does not exist"
        )
        raise StoreError(f"{path} {state}; give the path of a store, or a new one to run") from None
    if version != FORMAT:
        raise StoreError(f"{path} has store format {version}, not {FORMAT}; upgrade wl1lab")
    return attributes


def stored_sweep(path: Path) -> dict[str, Any]:
    """The resolved sweep, which can be read even if the arrays are damaged."""
    return sweep_in(root_attributes(path))


def damaged(path: Path, how: str) -> StoreError:
    return StoreError(f"{path} is damaged: {how}. Run: wl1lab repair {path}")


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn a failed checksum into advice."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if isinstance(error, StoreError) or not re.search("checksum|Zstd", str(error)):
            raise
        raise damaged(path, "a checksum fails") from None


def ordinary(data: xr.Dataset) -> xr.Dataset:
    """With the swept options, and without what would get in the way of plain xarray."""
    # Zarr gives text as NumPy's StringDType, on which `idxmin` and others fail.
    texts = {k: v for k, v in data.coords.items() if v.dtype.kind in "TO"}
    data = data.drop_encoding().assign_coords(
        {k: (v.dims, np.array(v.values.tolist(), str), v.attrs) for k, v in texts.items()}
    )
    if "fingerprint" in data:  # Classic netCDF has no unsigned integers.
        data["fingerprint"].encoding = {"dtype": "float64"}
    return internal.with_options(data)


def _is_small(data: xr.Dataset) -> bool:
    return data.variables["status"].size <= EAGER_TRIALS and data.nbytes <= EAGER_BYTES


def _open_folder(path: Path, eager: bool) -> xr.Dataset:
    import xarray as xr  # Writing a store does without it, and starts sooner.

    root_attributes(path)
    with naming_damage(path):
        files = PatientStore(path, read_only=True)
        opened: Any = xr.backends.ZarrStore.open_group(files, "r", consolidated=True, zarr_format=3)
        failures: Any = type(opened)(opened.zarr_group[FAILURES], mode="r")
        data = xr.open_dataset(
            opened, engine="store", decode_timedelta=False, create_default_indexes=False
        )
        data["message"] = xr.open_dataset(failures, engine="store").variables["message"]
        arrays = arrays_in(opened.zarr_group)
        expected = coordinates(json.loads(data.attrs["sweep"]))
        rest = data.keys() - {"status"} if eager and _is_small(data) else ()
        for name in "status", *expected, *rest:
            data.variables[name].values = read_whole(path, arrays[str(name)])
        for name, (_, values) in expected.items():
            if not np.array_equal(data.variables[name].values, values):  # A lost chunk reads as 0.
                raise damaged(path, f"its coordinate {name} is wrong")
        data.attrs["sweep"] = json.dumps(sweep_in(data.attrs))
        return data.assign_coords({name: data.variables[name] for name in DIMENSIONS})


def open_lazily(path: Path, *, eager: bool = False) -> xr.Dataset:
    """The statuses now, and the rest on demand: a trial seen as done then always has its data.

    With ``eager``, the rest of a small store is read at once, which is quicker.
    """
    with unzipped(path) as folder:
        return open_saved(folder) if is_saved(folder) else _open_folder(folder, eager)


def open_store(path: str | PathLike[str]) -> xr.Dataset:
    """A store as a Dataset over ``(algorithm, cell, seed)``, even while it is being written.

    Up to two million trials are read into memory; a larger store's variables are read on demand.

    Parameters
    ----------
    path
        The store's folder or a zip of it; or a selection that xarray saved, as Zarr or NetCDF.

    Returns
    -------
    xarray.Dataset
        ``recovered``, ``status`` and each measure, with the problem's keys and the swept options
        as coordinates.
    """
    data = ordinary(open_lazily(local_path(path), eager=True))
    if not _is_small(data):
        return data
    with naming_damage(local_path(path)):
        data.load()
    if "message" in data:
        data["message"] = data.variables["message"].astype(object)
    return data
