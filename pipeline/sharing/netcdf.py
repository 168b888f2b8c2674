"""NetCDF-4, with the store's dimensions, variables and attributes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wl1lab.analysis import TrialStatus

from ..store.chunks import CHUNK_STEPS, chunk_shape, filled_regions, regions
from ..store.layout import BOOKKEEPING, DIMENSIONS

if TYPE_CHECKING:
    import xarray as xr

TOGETHER = 4  # chunks along each dimension in one write, whose fixed cost exceeds a chunk's


def write_netcdf(data: xr.Dataset, path: Path) -> None:
    """xarray writes the coordinates. The trials follow by chunks, so that memory is bounded."""
    import h5netcdf
    import h5py

    large = [str(name) for name in data if data[name].dims[:3] == DIMENSIONS]
    data.drop_vars(large).to_netcdf(path, engine="h5netcdf")
    status = data["status"].values
    chunks = tuple(map(min, chunk_shape(*status.shape), status.shape))
    with h5netcdf.File(path, "a") as file:
        for name in large:
            source = data.variables[name]
            steps = tuple(min(CHUNK_STEPS, size) for size in source.shape[3:])
            for dimension in {*source.dims} - {*file.dimensions}:
                file.dimensions[dimension] = data.sizes[dimension]
            if name == "message":  # Text that is never written takes no room, and reads as "".
                target = file.create_variable(name, source.dims, h5py.string_dtype(), chunks=chunks)
                needed = filled_regions(status > TrialStatus.DONE, chunks)
            else:
                kind = "i1" if source.dtype.kind == "b" else source.dtype
                fill = np.nan if source.dtype.kind == "f" else None
                target = file.create_variable(
                    name,
                    source.dims,
                    kind,
                    fillvalue=fill,
                    chunks=(*chunks, *steps),
                    compression="gzip",
                    compression_opts=1,
                )
                whole = name in BOOKKEEPING or fill is None
                step = chunks if steps else tuple(TOGETHER * size for size in chunks)
                needed = regions(status.shape, step) if whole else filled_regions(status, step)
            target.attrs.update(source.attrs)
            for region in needed:
                for span in regions(source.shape[3:], steps):
                    values = source[(*region, *span)].values
                    target[(*region, *span)] = values.astype(object if name == "message" else kind)
