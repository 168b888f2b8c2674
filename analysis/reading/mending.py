"""Undoing what xarray's ``concat``, ``where`` and choice of variables do to a store's Dataset."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..meaning.statuses import TrialStatus
from .options import option_coordinates, with_options
from .refusals import AnalysisError

if TYPE_CHECKING:
    from xarray import Dataset

DIMENSIONS = ("algorithm", "cell", "seed")
# What stands where no trial has run. xarray puts NaN there, and so turns these into floats.
BLANKS: dict[str, Any] = {
    "status": np.int8(0),
    "fingerprint": np.uint32(0),
    "run": np.int32(-1),
    "planned": np.int64(0),
}


def stored_cells(data: Dataset) -> dict[str, Any]:
    """By problem key, a value for each of the store's cells, or the one that all share."""
    return dict(json.loads(data.attrs.get("sweep", "{}")).get("cells", {}))


def _repeated(data: Dataset, dimension: str) -> bool:
    return dimension in data.indexes and not data.indexes[dimension].is_unique


def _completed(data: Dataset) -> Dataset:
    """With ``status`` and ``planned``, and the bookkeeping in its own types."""
    if "status" not in data:
        data = data.assign(status=data["recovered"].notnull().astype(np.int8))
    for name, blank in BLANKS.items():
        if name in data and data[name].dtype.kind == "f":
            data = data.assign({name: data[name].fillna(blank).astype(blank.dtype)})
            if name == "status" and "message" in data:
                data = data.assign(message=data["message"].fillna(""))
    if "planned" not in data:
        return data.assign(planned=(DIMENSIONS[:2], np.zeros(data["status"].shape[:2], np.int64)))
    if "seed" in data["planned"].dims:
        return data.assign(planned=data["planned"].max("seed"))
    return data


def _numbered(rows: list[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct rows, and each row's place among them."""
    places: dict[Any, int] = {}
    numbers = np.array([places.setdefault(row, len(places)) for row in rows])
    return list(places), numbers


def _typed(values: tuple[Any, ...], model: Any) -> NDArray[Any]:
    """Whole numbers again, if the sweep has them so."""
    column, model = np.array(values), model[0] if isinstance(model, list) else model
    whole = isinstance(model, int) and column.dtype.kind == "f" and np.all(column % 1 == 0)
    return column.astype(type(model)) if whole else column


def _refuse_conflicts(data: Dataset, first: Any, again: Any) -> None:
    for name in ("recovered", "fingerprint"):
        if name in data and (unlike := data[name].values[first] != data[name].values[again]).any():
            a, _, s = (place[unlike][0] for place in again)
            raise AnalysisError(
                f"{data['algorithm'].values[a]} has two different trials for seed "
                f"{data['seed'].values[s]} in one cell; give each version a label of its own"
            )


def _regrouped(data: Dataset, keys: list[str]) -> Dataset:
    """With one place for each label and each cell, and a trial that stands twice counted once."""
    import xarray as xr

    status = data["status"]
    grid = xr.broadcast(*(data[key].reset_coords(drop=True) for key in keys))
    columns = [column.transpose(*DIMENSIONS, missing_dims="ignore") for column in grid]
    present = columns[keys.index("m")].notnull().values.ravel()
    rows = zip(*(column.values.ravel()[present].tolist() for column in columns), strict=True)
    numbers = np.full(len(present), -1)  # Aligning two stores makes cells that one of them lacks.
    cells, numbers[present] = _numbered([tuple(v if v == v else np.nan for v in r) for r in rows])
    shape = [columns[0].sizes.get(dimension, 1) for dimension in DIMENSIONS]
    cell_of = np.broadcast_to(numbers.reshape(shape), status.shape)
    labels, label_of = _numbered(data["algorithm"].values.tolist())
    sizes = len(labels), len(cells), status.shape[2]

    source = np.nonzero(status.values * (cell_of >= 0))
    order = np.argsort(status.values[source], kind="stable")  # Those with a verdict come first.
    source = tuple(place[order] for place in source)
    flat = np.ravel_multi_index((label_of[source[0]], cell_of[source], source[2]), sizes)
    target, firsts, which = np.unique(flat, return_index=True, return_inverse=True)
    done = status.values[source] == TrialStatus.DONE
    _refuse_conflicts(
        data, tuple(p[firsts[which]][done] for p in source), tuple(p[done] for p in source)
    )
    variables: dict[Any, Any] = {}
    for name, variable in data.data_vars.items():
        if variable.dims[:3] == DIMENSIONS:
            values = variable.values[tuple(place[firsts] for place in source)]
            blank: Any = (
                np.array("", object) if name == "message" else BLANKS.get(str(name), np.nan)
            )
            moved = np.full((*sizes, *values.shape[1:]), blank, np.result_type(values, blank))
            moved[np.unravel_index(target, sizes)] = values
            variables[name] = variable.dims, moved, variable.attrs
    planned, known = np.zeros(sizes[:2], np.int64), np.nonzero(cell_of[..., 0] >= 0)
    places = label_of[known[0]], cell_of[..., 0][known]
    np.maximum.at(planned, places, data["planned"].values[known])
    models = dict.fromkeys("nkm", 0) | stored_cells(data)
    coordinates = {
        key: ("cell", _typed(values, models.get(key)))
        for key, values in zip(keys, zip(*cells, strict=True), strict=True)
    }
    indexes = {"algorithm": labels, "cell": np.arange(len(cells)), "seed": data["seed"].values}
    variables["planned"] = DIMENSIONS[:2], planned
    return with_options(xr.Dataset(variables, indexes | coordinates, data.attrs))


def mended(data: Dataset) -> Dataset:
    """Trials as a store has them. ``data`` has its dimensions in order; a result is left alone."""
    trials = data.variables.get("status", data.variables.get("recovered"))
    if trials is None or trials.dims != DIMENSIONS:
        return data
    if _repeated(data, "seed"):
        raise AnalysisError(
            "some seeds stand twice, and their trials would count twice; join the stores with "
            'wl1lab.merge, or use drop_duplicates("seed")'
        )
    data, options = _completed(data), option_coordinates(data)
    if spread := [name for name in options if data[name].ndim > 1]:
        data = with_options(data.drop_vars(spread))
    keys = [str(k) for k, v in data.coords.variables.items() if "cell" in v.dims and k != "cell"]
    unaligned = any(data.variables[key].ndim > 1 for key in keys)
    if unaligned or _repeated(data, "algorithm") or _repeated(data, "cell"):
        return _regrouped(data, keys)
    return data
