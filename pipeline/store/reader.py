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
from .layout import FAILURES, coordinates
from .statuses import read_statuses

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
EAGER_TRIALS = 2_000_000
EAGER_BYTES = 2**30  # Traces can make fewer trials this large.


def root_attributes(path: Path) -> dict[str, Any]:
    """A store's attributes, once it is known to be one that this version can read."""
    try:
        attributes = dict(json.loads((path / "zarr.json").read_bytes())["attributes"])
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


def _ordinary(data: xr.Dataset) -> xr.Dataset:
    """With the swept options, and without what would get in the way of plain xarray."""
    # Zarr gives text as NumPy's StringDType, on which `idxmin` and others fail.
    texts = {k: v for k, v in data.coords.items() if v.dtype.kind == "T"}
    data = data.drop_encoding().assign_coords(
        {k: (v.dims, np.array(v.values.tolist(), str)) for k, v in texts.items()}
    )
    data["fingerprint"].encoding = {"dtype": "float64"}  # Classic netCDF has no unsigned integers.
    return internal.with_options(data)


def open_lazily(path: Path) -> xr.Dataset:
    """The statuses now, and the rest on demand: a trial seen as done then always has its data."""
    import xarray as xr  # Writing a store does without it, and starts sooner.

    root_attributes(path)
    with naming_damage(path):
        opened: Any = xr.backends.ZarrStore.open_group(path, mode="r", consolidated=True)
        data = xr.open_dataset(opened, engine="store", decode_timedelta=False)
        data.variables["status"].values = read_statuses(path, opened.zarr_group["status"])
        for name, (_, values) in coordinates(json.loads(data.attrs["sweep"])).items():
            if not np.array_equal(data[name].load().values, values):  # A lost chunk reads as zeros.
                raise damaged(path, f"its coordinate {name} is wrong")
        data.attrs["sweep"] = json.dumps(sweep_in(data.attrs))
        messages = xr.open_zarr(path, group=FAILURES, chunks=None)["message"].variable
    # The store may have grown between the two openings.
    return data.assign(message=messages[tuple(map(slice, data["status"].shape))])


def open_store(path: str | PathLike[str]) -> xr.Dataset:
    """A store as a Dataset over ``(algorithm, cell, seed)``, even while it is being written.

    Up to two million trials are read into memory; a larger store's variables are read on demand.

    Parameters
    ----------
    path
        The store's folder.

    Returns
    -------
    xarray.Dataset
        ``recovered``, ``status`` and each measure, with the problem's keys and the swept options
        as coordinates.
    """
    data = _ordinary(open_lazily(local_path(path)))
    if data["status"].size > EAGER_TRIALS or data.nbytes > EAGER_BYTES:
        return data
    with naming_damage(local_path(path)):
        return data.load().assign(message=data["message"].astype(object))
