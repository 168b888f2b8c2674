"""`export`: a store's trials as one file, for other programs and other people."""

from __future__ import annotations

import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from wl1lab.analysis import internal

from ..errors import StoreError, SweepError
from ..paths import local_path
from ..store.arrays import chunk_entries
from ..store.copies import is_saved, unzipped
from ..store.durable import written_aside
from ..store.integrity import refuse_damage
from ..store.layout import open_arrays
from ..store.reader import open_lazily, ordinary
from .matlab import write_matlab
from .netcdf import write_netcdf
from .rows import write_csv

if TYPE_CHECKING:
    import xarray as xr

WRITERS = {".csv": write_csv, ".nc": write_netcdf, ".mat": write_matlab}


def _write_zip(folder: Path, out: Path) -> None:
    """The files that the root names, ``status`` first: a run writes that last, and may be going."""
    root, arrays = (folder / "zarr.json").read_bytes(), open_arrays(folder, "r")
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("zarr.json", root)
        for name, member in json.loads(root)["consolidated_metadata"]["metadata"].items():
            archive.writestr(f"{name}/zarr.json", json.dumps(member))
        for array in sorted(arrays.values(), key=lambda array: array.path != "status"):
            for entry in chunk_entries(folder / array.path, array.metadata.chunk_key_encoding):
                for file in sorted([entry, *entry.rglob("*")]):
                    if file.is_file() and not file.name.startswith("."):
                        archive.write(file, file.relative_to(folder), zipfile.ZIP_STORED)


def export(store: str | PathLike[str] | xr.Dataset, out: str | PathLike[str]) -> Path:
    """Write a store as one file: tidy CSV, NetCDF, MATLAB, or a zip that opens as a store does.

    Parameters
    ----------
    store
        Whatever `open_store` opens, or a Dataset from it. A zip needs a whole store.
    out
        The file, which ends in ``.csv``, ``.nc``, ``.mat`` or ``.zip``. One that exists is replaced
        once the new one is whole.

    Returns
    -------
    pathlib.Path
        The file.
    """
    import xarray as xr

    target = local_path(out)
    if (ending := target.suffix.lower()) not in (*WRITERS, ".zip") or target.is_dir():
        raise SweepError(f"{target} must be a file that ends in {', '.join(WRITERS)} or .zip")
    if isinstance(store, xr.Dataset):
        if ending not in WRITERS:
            raise SweepError("a zip holds a whole store; give its path, or export to .nc")
        with written_aside(target) as aside:
            WRITERS[ending](internal.with_dimensions(store), aside)
        return target
    if target.resolve().is_relative_to((path := local_path(store)).resolve()):
        raise SweepError(f"{target} would change {path} itself; name another file")
    with unzipped(path) as folder:
        if not is_saved(folder):
            refuse_damage(folder)  # Or a lost chunk would be passed on as trials without values.
        elif ending not in WRITERS:
            raise StoreError(f"a zip holds a whole store, which {path} is not; export it to .nc")
        with written_aside(target) as aside:
            if ending in WRITERS:
                WRITERS[ending](ordinary(open_lazily(folder)), aside)
            else:
                _write_zip(folder, aside)
    return target
