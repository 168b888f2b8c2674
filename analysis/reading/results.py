"""Results that carry the coordinates of the store that they came from."""

from typing import Any

import numpy as np
import xarray as xr

from .options import option_coordinates, with_options

CELLS, CURVES = ("algorithm", "cell"), ("algorithm", "curve")


def by_cell(data: xr.Dataset, **variables: Any) -> xr.Dataset:
    """A Dataset over the algorithms and cells of ``data``."""
    coordinates = {
        name: item
        for name, item in data.coords.variables.items()
        if set(item.dims) <= set(CELLS) and name != "seed" and name not in variables
    }
    found = xr.Dataset({k: (CELLS, v) for k, v in variables.items()}, coordinates, data.attrs)
    return with_options(found, overriding=True)


def by_curve(
    data: xr.Dataset, keys: list[str], groups: list[list[int]], **variables: Any
) -> xr.Dataset:
    firsts = [group[0] for group in groups]
    coordinates: dict[str, Any] = {key: ("curve", data[key].values[firsts]) for key in keys}
    coordinates |= {"algorithm": data["algorithm"].values, "curve": np.arange(len(groups))}
    coordinates |= {k: data[k].variable for k in option_coordinates(data) if k not in variables}
    found = xr.Dataset({k: (CURVES, v) for k, v in variables.items()}, coordinates, data.attrs)
    return with_options(found, overriding=True)
