"""Giving a Dataset of trials back the dimensions and coordinates that its user renamed or dropped.

It is done only where the Dataset itself shows what they were. A result has no trials, and stays.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .mending import DIMENSIONS, stored_cells
from .refusals import AnalysisError

if TYPE_CHECKING:
    from xarray import Dataset

ESSENTIAL = ("kind", "n", "k", "m", "matrix", "noise_std")  # Nothing can be said without these.


def _role(data: Dataset, dimension: str) -> str:
    """Which of a store's dimensions this one would be, by what lies along it."""
    along = {str(name) for name, item in data.coords.variables.items() if item.dims == (dimension,)}
    if "n" in along or "m" in along:
        return "cell"
    if dimension not in along:
        return ""
    return {"U": "algorithm", "O": "algorithm", "i": "seed"}.get(data[dimension].dtype.kind, "")


def _strange_dimensions(data: Dataset) -> list[str]:
    trials = data.variables["status" if "status" in data else "recovered"]
    return [str(name) for name in trials.dims if name not in DIMENSIONS]


def _with_names(data: Dataset, keys: dict[str, Any]) -> Dataset:
    taken = {*data.dims, *data.coords}
    roles = {name: _role(data, name) for name in _strange_dimensions(data) if name not in keys}
    sole = [name for name, role in roles.items() if [*roles.values()].count(role) == 1]
    return data.rename({name: roles[name] for name in sole if roles[name] not in ("", *taken)})


def _with_keys(data: Dataset, keys: dict[str, Any]) -> Dataset:
    """The sweep has the lost values, if the others show that these are still its cells."""
    data = data.set_coords([key for key in keys if key in data.data_vars])
    lost = [key for key in keys if key not in data.variables]
    if lost and "cell" in data.coords and data["cell"].dtype.kind == "i":
        cell, count = data["cell"].variable, len(keys["m"])
        if np.isin(cell.values, range(count)).all() and len(np.unique(cell.values)) == cell.size:
            columns = {k: np.broadcast_to(v, count)[cell.values] for k, v in keys.items()}
            kept = (data.variables[key] == columns[key] for key in keys if key not in lost)
            if all(same.all() for same in kept):
                return data.assign_coords({key: (cell.dims, columns[key]) for key in lost})
    if needed := [key for key in ESSENTIAL if key in lost]:
        raise AnalysisError(
            f"the Dataset has lost the problem's {', '.join(needed)}; keep those coordinates under "
            "their own names, and select without drop=True"
        )
    return data


def restored(data: Dataset) -> Dataset:
    """With each dimension under its own name, if only as a scalar, and the problem's keys."""
    if not hasattr(data, "data_vars"):
        raise AnalysisError(f"this takes a store's whole Dataset, not a {type(data).__name__}")
    if not {"status", "recovered"} & {*data}:
        if "seed" in data.dims:
            raise AnalysisError("the Dataset has neither status nor recovered; keep one of them")
        return data
    keys = stored_cells(data)
    data = _with_names(data, keys)
    if _strange_dimensions(data):  # as in a cube
        return data
    for name in ("algorithm", "seed"):
        if name not in data.coords:
            raise AnalysisError(
                f"the Dataset has lost its coordinate {name}; keep it under its own name, and "
                "select or squeeze without drop=True"
            )
    for name in DIMENSIONS:
        if data.sizes.get(name) == 0:
            raise AnalysisError(f"the selection is empty: no {name} is left")
    return _with_keys(data, keys)
