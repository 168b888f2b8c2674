"""Reading a sweep's Dataset: its statuses, definitions, cells and curves."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .options import option_coordinates, with_options
from .refusals import AnalysisError

if TYPE_CHECKING:  # A run reads definitions, and xarray is slow to import.
    from xarray import Dataset


DIMENSIONS = ("algorithm", "cell", "seed")
STEP = "_step"  # ends the name of a trace's own dimension
SIZES = ("n", "k", "m")


def definition(data: Dataset) -> dict[str, Any]:
    """The resolved sweep: its criteria and, by label, its algorithms.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.

    Returns
    -------
    dict
        With ``title``, ``criterion``, ``extra_criteria``, ``measures`` and ``algorithms``.
    """
    return dict(json.loads(data.attrs["sweep"]))


def runs(data: Dataset) -> list[dict[str, Any]]:
    """The log of the runs that wrote to the store.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.

    Returns
    -------
    list of dict
        Oldest first, each with its times, its workers and the code that it ran.
    """
    return list(json.loads(data.attrs["runs"]))


def labels(data: Dataset) -> list[str]:
    return [str(label) for label in np.atleast_1d(data["algorithm"].values)]


def with_dimensions(data: Dataset) -> Dataset:
    """Undo what selecting one algorithm, cell or seed did to the dimensions."""
    if others := [k for k in map(str, data.dims) if k not in DIMENSIONS and not k.endswith(STEP)]:
        raise AnalysisError(
            f"this takes a store's cells, not {', '.join(others)}; use select, and cube last"
        )
    if "seed" in data.coords and "seed" not in data.dims and "status" in data:
        planned = data["planned"]
        data = data.expand_dims("seed").assign(planned=planned)
    if loose := [name for name in option_coordinates(data) if not data[name].dims]:
        return with_options(with_dimensions(data.drop_vars(loose)))
    if "cell" not in data.dims:
        scalars = [k for k, v in data.coords.items() if not v.dims and k not in DIMENSIONS]
        data = data.expand_dims("cell")
        data = data.assign_coords({k: ("cell", [data[k].item()]) for k in scalars})
    if "algorithm" not in data.dims:
        data = data.expand_dims("algorithm")
    return data.transpose(*DIMENSIONS, ..., missing_dims="ignore")


def coordinates(data: Dataset, dimension: str = "cell") -> list[str]:
    """The names of the problem's values, the sizes first."""
    names = [str(k) for k, v in data.coords.items() if v.dims == (dimension,) and k != dimension]
    return sorted(names, key=lambda name: (SIZES.index(name) if name in SIZES else 3, name))


def cells(data: Dataset, dimension: str = "cell") -> list[dict[str, Any]]:
    """The problem's values in each cell.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    dimension
        ``"cell"``, or ``"curve"`` for a result such as that of `transitions`.

    Returns
    -------
    list of dict
        One for each cell, from a problem key to its value.
    """
    columns = {name: data[name].values.tolist() for name in coordinates(data, dimension)}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def varying(rows: list[dict[str, Any]]) -> list[str]:
    """The keys whose values differ among ``rows``, without those that follow from the others."""
    names = [name for name in rows[0] if len({row[name] for row in rows}) > 1] if rows else []
    for name in ("known", "known_fraction", "wrong", "correlation", "matrix_density", "decay"):
        others = [other for other in names if other != name]
        if name in names and len(_groups(rows, others)) == len(_groups(rows, names)):
            names = others
    return names


def _groups(rows: list[dict[str, Any]], names: Iterable[str]) -> list[list[int]]:
    groups: dict[tuple[Any, ...], list[int]] = {}
    keys = list(names)
    for place, row in enumerate(rows):
        groups.setdefault(tuple(row[key] for key in keys), []).append(place)
    return list(groups.values())


def curves(data: Dataset, along: str) -> tuple[list[str], list[list[int]]]:
    """The coordinates that name a curve, and each curve's cells in the order of ``along``."""
    rows, names = cells(data), coordinates(data)
    if along not in names or isinstance(rows[0][along], str):
        raise KeyError(f"along={along!r} must be a numeric coordinate: one of {', '.join(names)}")
    # Some values move with others: the known set with k, and k with the density.
    moves_with: dict[str, list[tuple[str, ...]]] = {
        "k": [("known",), ("known", "wrong"), ("known_fraction",), ("known_fraction", "wrong")],
        "known": [("known_fraction",), ("known_fraction", "wrong")],
        "known_fraction": [("known",), ("known", "wrong")],
        "density": [("k",)],
    }
    followers = moves_with.get(along, [()])
    options = [[name for name in names if name not in (along, *moving)] for moving in followers]
    sound = [keys for keys in options if len(_groups(rows, [*keys, along])) == len(rows)]
    keys = min(sound or options[:1], key=lambda keys: len(_groups(rows, keys)))
    return keys, [sorted(group, key=lambda i: rows[i][along]) for group in _groups(rows, keys)]


def best_axis(data: Dataset) -> str:
    """The coordinate along which the cells form the fewest curves; m, unless another is better."""
    rows = cells(data)
    numeric = [name for name in varying(rows) if not isinstance(rows[0][name], str | bool)]
    return min(["m", *numeric], key=lambda name: len(curves(data, name)[1]))


def _matches(values: Any, wanted: Any) -> Any:
    if values.dtype.kind == "f":
        return np.isclose(values[:, None], np.atleast_1d(wanted), 1e-6, 0).any(axis=1)
    return np.isin(values.tolist(), np.atleast_1d(wanted).tolist())


def row_dimension(data: Dataset) -> str:
    """Whether the problem's values lie along ``cell`` or, as for 50% points, along ``curve``."""
    return "curve" if "curve" in data.dims else "cell"


def select(data: Dataset, **wanted: Any) -> Dataset:
    """Keep the cells with the given values, each one value, a list or an inclusive ``slice``.

    ``select(data, n=512, m=[100, 120])`` keeps the ``cell`` dimension; ``algorithm`` and ``seed``
    select as in ``data.sel``. Numbers match to six digits, so 0.707107 finds the root of a half.

    Parameters
    ----------
    data
        A store's Dataset, or a result such as that of `recovery`.
    **wanted
        Values by problem key, ``algorithm`` or ``seed``.

    Returns
    -------
    xarray.Dataset
        The matching part.
    """
    dimension = row_dimension(data)
    keep = np.ones(data.sizes[dimension], bool)
    for name in [name for name in wanted if name not in data.dims]:
        if name not in coordinates(data, dimension):
            raise KeyError(f"{name} is not one of {', '.join(coordinates(data, dimension))}")
        values, value = data[name].values, wanted[name]
        if isinstance(value, slice):
            for end, inside in ((value.start, np.greater_equal), (value.stop, np.less_equal)):
                if end is not None:
                    keep &= inside(values, end) | _matches(values, end)
        else:
            keep &= _matches(values, value)
        if not keep.any():
            raise KeyError(
                f"no cell is left with {name}={value}; it takes {sorted(set(values.tolist()))}"
            )
    return data.isel({dimension: keep}).sel({k: v for k, v in wanted.items() if k in data.dims})


def cube(data: Dataset, *names: str) -> Dataset:
    """Replace ``cell`` by one dimension for each of ``names``, by default each value that varies.

    Combinations that were not run are NaN. Selecting ignores rounding: 0.3 finds ``0.1 + 0.2``.

    Parameters
    ----------
    data
        A store's Dataset, or a result such as that of `recovery`.
    *names
        The problem keys that become dimensions.

    Returns
    -------
    xarray.Dataset
        The same variables, over those dimensions.
    """
    from .indexes import RoundedIndex  # Imports pandas.

    dimension = row_dimension(data)
    rows = cells(data, dimension)
    axes = list(names) or varying(rows) or ["m" if "m" in rows[0] else "k"]
    if len(_groups(rows, axes)) < len(rows):
        raise ValueError(
            f"{', '.join(axes)} do not tell the cells apart; use {', '.join(varying(rows))}"
        )
    constant = {k: v for k, v in rows[0].items() if k not in axes and all(r[k] == v for r in rows)}
    bare = data.drop_vars([dimension, "message", *constant], errors="ignore").assign_coords(
        constant
    )
    if len(axes) == 1:
        dense = bare.swap_dims({dimension: axes[0]}).sortby(axes[0])
    else:
        dense = bare.set_index({dimension: tuple(axes)}).unstack(dimension).sortby(axes)
    reals = [name for name in axes if dense[name].dtype.kind == "f"]
    return dense.assign_coords({name: RoundedIndex.of(dense[name].values) for name in reals})
