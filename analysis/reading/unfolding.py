"""Curves along a swept option: a family of algorithms becomes one, with a cell for each value."""

import json
from typing import Any

import numpy as np
import xarray as xr

from .dataset import DIMENSIONS, coordinates, definition, labels
from .options import families, is_set, option_named, swept_options
from .variables import MARKS

SHARED = "shared"  # an attribute of the new coordinate, whose points meet the same instances


def unfolded(data: xr.Dataset, along: str, variable: str) -> xr.Dataset:
    """``data`` itself, unless ``along`` is an option. Then just what ``variable`` needs is kept."""
    if (option := option_named(data, along)) is None:
        return data
    column, sweep, names = swept_options(data)[option], definition(data), labels(data)
    having = is_set(column)
    kin = {name: group for name, group in families(data, option).items() if having[group[0]]}
    if not kin:
        raise KeyError(f"none of {', '.join(names)} has the option {option}")
    values = np.unique(column[having])
    places = np.full((len(kin), len(values)), -1)
    for row, group in zip(places, kin.values(), strict=True):
        row[values.searchsorted(column[group])] = group

    def spread(name: str) -> Any:
        array = data[name].values[places]
        array[places < 0] = 0  # Not planned, and not run.
        return DIMENSIONS[: array.ndim - 1], array.reshape(len(kin), -1, *array.shape[3:])

    entries = {name: sweep["algorithms"][names[group[0]]] for name, group in kin.items()}
    for entry in entries.values():
        entry.get("settings", entry["options"]).pop(option)
    needed = {"status", "planned", "relative_error", variable, *MARKS} & {*map(str, data)}
    cells = {key: ("cell", np.tile(data[key].values, len(values))) for key in coordinates(data)}
    return xr.Dataset(
        {name: spread(name) for name in needed - {along}},
        {
            "algorithm": list(kin),
            "seed": data["seed"].values,
            **cells,
            along: ("cell", values.repeat(data.sizes["cell"]), {SHARED: 1}),
        },
        {"sweep": json.dumps(sweep | {"algorithms": entries})},
    )
