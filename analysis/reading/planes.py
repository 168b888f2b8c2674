"""A store's cells as points on planes of m/n and k/m."""

from typing import Any

import numpy as np
import xarray as xr

from ..meaning.weighting import Floats
from .dataset import PLANE_ROWS, cells, curves, ratios_in, row_dimension


def plane_ratios(data: xr.Dataset) -> list[str]:
    """Which of delta and rho set the sizes of every cell or curve."""
    return [key for key in ratios_in(cells(data, row_dimension(data))) if data[key].all()]


def across(data: xr.Dataset) -> Floats:
    """Each cell's or curve's m/n, as it was asked for."""
    return np.asarray(data["delta"] if "delta" in plane_ratios(data) else data["m"] / data["n"])


def _distinct(rows: list[dict[str, Any]], without: list[str]) -> int:
    return len({tuple(v for key, v in row.items() if key not in without) for row in rows})


def within_plane(data: xr.Dataset) -> list[str]:
    """The keys that may differ among the cells of one plane: the sizes, and what follows them."""
    rows = cells(data)
    keys = ["k", "m", *ratios_in(rows), *(["density"] if rows[0].get("kind") == "spectrum" else [])]
    # Sizes that each cover their own columns make one plane, as in Stojnic's Fig. 5.
    columns = set(zip(across(data), data["n"].values, strict=True))
    if len(columns) == len(dict(columns)):
        keys += ["n", "shape"]
    if len({row.get("wrong") for row in rows if not row.get("hidden")}) <= 1:
        keys.append("wrong")
    return [*keys, min("known", "known_fraction", key=lambda key: _distinct(rows, [*keys, key]))]


def crossing_size(data: xr.Dataset) -> str:
    """The size, k or m, along which the cells cross the plane's transition in the fewest curves."""
    if "rho" in plane_ratios(data) and len(np.unique(data["rho"])) >= PLANE_ROWS:
        return "k"
    return min("k", "m", key=lambda size: len(curves(data, size)[1]))
