"""Reading a sweep's Dataset: its statuses, definitions, cells and curves."""

from __future__ import annotations

import json
from collections.abc import Iterable
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from .mending import DIMENSIONS as DIMENSIONS
from .mending import mended, stored_cells
from .options import (
    PREFIX,
    families,
    is_set,
    labels_and_entries,
    option_coordinates,
    option_named,
    swept_options,
    with_options,
)
from .refusals import AnalysisError
from .restoring import restored

if TYPE_CHECKING:  # A run reads definitions, and xarray is slow to import.
    from xarray import Dataset


STEP = "_step"  # ends the name of a trace's own dimension
SIZES = ("n", "k", "m")
RATIOS = {"rho": "k", "delta": "m"}  # each with the size that follows from it
WITH_K = (("known",), ("known", "wrong"), ("known_fraction",), ("known_fraction", "wrong"))
# What is assumed of a Dataset that has lost its attributes.
UNKNOWN_SWEEP: dict[str, Any] = {
    "title": "",
    "first_seed": 0,
    "criterion": {"name": "recovered"},
    "extra_criteria": [],
    "measures": [],
}
PLANE_ROWS = 5  # With this many values of rho, a plane's curves run along it, as is customary.


def definition(data: Dataset) -> dict[str, Any]:
    """The resolved sweep: its criteria and, by label, its algorithms.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.

    Returns
    -------
    dict
        With ``title``, ``criterion``, ``extra_criteria``, ``measures`` and ``algorithms``. A label
        that the sweep does not have, as after renaming, gets an entry with the name "".
    """
    sweep: dict[str, Any] = UNKNOWN_SWEEP | json.loads(data.attrs.get("sweep", "{}"))
    return sweep | {"algorithms": labels_and_entries(data)[1]} if "algorithm" in data else sweep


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
    return list(json.loads(data.attrs.get("runs", "[]")))


def labels(data: Dataset) -> list[str]:
    return [str(label) for label in np.atleast_1d(data["algorithm"].values)]


def with_dimensions(data: Dataset) -> Dataset:
    """Undo what selecting one algorithm, cell or seed did to the dimensions; see also `mended`."""
    data = restored(data)
    if others := [k for k in map(str, data.dims) if k not in DIMENSIONS and not k.endswith(STEP)]:
        raise AnalysisError(
            f"this takes a store's cells, not {', '.join(others)}; use select, and cube last"
        )
    if "seed" in data.coords and "seed" not in data.dims and {"status", "recovered"} & {*data}:
        data = data.expand_dims("seed")
    if loose := [name for name in option_coordinates(data) if not data[name].dims]:
        return with_options(with_dimensions(data.drop_vars(loose)))
    if "cell" not in data.dims:
        data = data.expand_dims("cell")
    # Joining single cells leaves the values that they share as scalars, too.
    if scalars := [
        k for k, v in data.coords.variables.items() if not v.dims and k not in DIMENSIONS
    ]:
        count = data.sizes["cell"]
        data = data.assign_coords({k: ("cell", [data[k].item()] * count) for k in scalars})
    if "algorithm" not in data.dims:
        data = data.expand_dims("algorithm")
    return mended(data.transpose(*DIMENSIONS, ..., missing_dims="ignore"))


def coordinates(data: Dataset, dimension: str = "cell") -> list[str]:
    """The names of the problem's values, the sizes first."""
    given = data.coords.variables  # Each DataArray would gather all the coordinates anew.
    names = [str(k) for k, v in given.items() if v.dims == (dimension,) and k != dimension]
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
    columns = {name: data.variables[name].values.tolist() for name in coordinates(data, dimension)}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def ratios_in(rows: list[dict[str, Any]]) -> list[str]:
    """Which of rho and delta set the sizes. A user's generator may mean something else by them."""
    ours = [row for row in rows if ":" not in row.get("kind", "")]
    return [ratio for ratio in RATIOS if any(row.get(ratio) for row in ours)]


def varying(rows: list[dict[str, Any]]) -> list[str]:
    """The keys whose values differ among ``rows``, without those that follow from the others."""
    names = [name for name in rows[0] if len({row[name] for row in rows}) > 1] if rows else []
    followers = ("known", "known_fraction", "wrong", "correlation", "matrix_density", "decay")
    for name in (*followers, "degree", "shape", *(RATIOS[ratio] for ratio in ratios_in(rows))):
        others = [other for other in names if other != name]
        if name in names and len(_groups(rows, others)) == len(_groups(rows, names)):
            names = others
    return names


def _groups(rows: list[dict[str, Any]], names: Iterable[str]) -> list[list[int]]:
    groups: dict[tuple[Any, ...], list[int]] = {}
    keys = list(names)
    for place, values in enumerate(map(itemgetter(*keys), rows) if keys else [()] * len(rows)):
        groups.setdefault(values, []).append(place)
    return list(groups.values())


def _followers(along: str, ratios: list[str]) -> list[tuple[str, ...]]:
    """The sets of keys that may move with ``along``, the likeliest first."""
    moving = {
        "density": ["k"],
        "rho": ["k"] if "rho" in ratios else [],
        "k": ["rho"] if "rho" in ratios else [],
        "delta": ["m"] if "delta" in ratios else [],
        "m": ["delta"] if "delta" in ratios else [],
        "n": ["shape", "m"] if "delta" in ratios else ["shape"],
    }.get(along, [])
    if "rho" in ratios and "m" in (along, *moving):
        moving.append("k")
    if "k" in (along, *moving) and along != "density":
        return [(*moving, *known) for known in WITH_K]
    twin = {"known": "known_fraction", "known_fraction": "known"}.get(along)
    return [(twin,), (twin, "wrong")] if twin else [tuple(moving)]


def _twins(data: Dataset, rows: list[dict[str, Any]], along: str) -> tuple[str, list[str]]:
    """The problem key that ``along`` stands for, and the user's coordinates that the keys fix.

    Those, such as m/n or a key under another name, move along a curve and must not cut it up.
    """
    keys = [key for key in stored_cells(data) if key in rows[0]]
    if not keys or not (own := [name for name in rows[0] if name not in keys]):
        return along, []
    count = len(_groups(rows, keys))
    derived = [name for name in own if len(_groups(rows, [*keys, name])) == count]
    if along in derived:
        equal = [key for key in keys if all(row[key] == row[along] for row in rows)]
        rest = {key: [other for other in keys if other != key] for key in ("m", *keys)}
        told = (
            key
            for key, others in rest.items()
            if len(_groups(rows, others)) < count == len(_groups(rows, [*others, along]))
        )
        along = equal[0] if equal else next(told, along)
    return along, derived


def curves(data: Dataset, along: str, *held: str) -> tuple[list[str], list[list[int]]]:
    """The coordinates that name a curve, and each curve's cells in the order of ``along``.

    Some values move with others: the known set with k, and the sizes with their ratios. So where
    rho is given, k changes along m, unless it is ``held``.
    """
    rows, names = cells(data), coordinates(data)
    if along not in names or isinstance(rows[0][along], str):
        known = ", ".join([*names, *option_coordinates(data)])
        raise KeyError(f"along={along!r} must be a numeric coordinate: one of {known}")
    ratios, (key, derived) = ratios_in(rows), _twins(data, rows, along)
    names = [name for name in names if name not in derived]
    options = [
        [name for name in names if name in held or name not in (key, *moving)]
        for moving in _followers(key, ratios)
    ]
    # Two ratios that round to one size are still two points.
    sound = [keys for keys in options if len(_groups(rows, [*keys, along, *ratios])) == len(rows)]
    keys = min(sound or options[:1], key=lambda keys: len(_groups(rows, keys)))
    return keys, [sorted(group, key=lambda i: rows[i][along]) for group in _groups(rows, keys)]


def best_axis(data: Dataset) -> str:
    """The coordinate along which the cells form the fewest curves; m, unless another is better."""
    rows = cells(data)
    numeric = [name for name in varying(rows) if not isinstance(rows[0][name], str | bool)]
    ratios = [name for name in ratios_in(rows) if name in numeric]
    if "rho" in ratios and len({row["rho"] for row in rows}) >= PLANE_ROWS:
        return "rho"
    first = ratios if "rho" in ratios_in(rows) else []
    return min([*first, "m", *numeric], key=lambda name: len(curves(data, name)[1]))


def usual_axis(data: Dataset) -> str:
    """What curves run along unless the user says: m, unless the sweep was laid out otherwise.

    It was if it gives rho, if m makes no curves, or if k makes fewer and either delta is given or
    each m has its own values of k, as from a band or a search.
    """
    best, ratios = best_axis(data), ratios_in(cells(data))
    lengths = {len(group) for group in curves(data, "m")[1]}
    columns = best == "k" and ("delta" in ratios or len(lengths) > 1)
    return best if "rho" in ratios or lengths == {1} or columns else "m"


def _matches(values: Any, wanted: Any) -> Any:
    if values.dtype.kind == "f":
        return np.isclose(values[:, None], np.atleast_1d(wanted), 1e-6, 0).any(axis=1)
    return np.isin(values.tolist(), np.atleast_1d(wanted).tolist())


def row_dimension(data: Dataset) -> str:
    """Whether the problem's values lie along ``cell`` or, as for 50% points, along ``curve``."""
    return "curve" if "curve" in data.dims else "cell"


def _with_rows(data: Dataset) -> Dataset:
    """With its cells' dimension again, if one cell was selected or the dimension renamed."""
    return data if "cell" in data.dims or "curve" in data.coords else with_dimensions(data)


def _option_values(data: Dataset, name: str) -> Any:
    """By algorithm, the values of the option that ``name`` means; None if it means none."""
    if "algorithm" not in data.dims or (option := option_named(data, name)) is None:
        return None
    bare = with_options(data.drop_vars(list(data)), overriding=True)
    return bare[name].values if name in option_coordinates(bare) else swept_options(data)[option]


def select(data: Dataset, **wanted: Any) -> Dataset:
    """Keep what has the given values, each one value, a list or an inclusive ``slice``.

    ``select(data, n=512, m=[100, 120])`` keeps the ``cell`` dimension; ``algorithm`` and ``seed``
    select as in ``data.sel``. Numbers match to six digits, so 0.707107 finds the root of a half.
    A swept option, as in ``select(data, penalty=2)``, keeps the algorithms that have that value.

    Parameters
    ----------
    data
        A store's Dataset, or a result such as that of `recovery`.
    **wanted
        Values by problem key, swept option, ``algorithm`` or ``seed``.

    Returns
    -------
    xarray.Dataset
        The matching part.
    """
    if wanted.keys() & stored_cells(data).keys() - {*data.dims}:
        data = _with_rows(data)
    rows = row_dimension(data)
    keep = {
        name: np.ones(data.sizes[name], bool) for name in (rows, "algorithm") if name in data.dims
    }
    for name, value in wanted.items():
        if name in data.dims:
            continue
        dimension, values = "algorithm", _option_values(data, name)
        if values is None:
            if name not in coordinates(data, rows):
                known = ", ".join([*coordinates(data, rows), *option_coordinates(data)])
                raise KeyError(f"{name} is not one of {known}")
            dimension, values = rows, data[name].values
        if isinstance(value, slice):
            for end, inside in ((value.start, np.greater_equal), (value.stop, np.less_equal)):
                if end is not None:
                    keep[dimension] &= inside(values, end) | _matches(values, end)
        else:
            keep[dimension] &= _matches(values, value)
        if not keep[dimension].any():
            taken = sorted(set(values[is_set(values)].tolist()))
            raise KeyError(f"no {dimension} is left with {name}={value}; it takes {taken}")
    narrowed = {name: mask for name, mask in keep.items() if name == rows or not mask.all()}
    return data.isel(narrowed).sel({k: v for k, v in wanted.items() if k in data.dims})


def _telling_option(data: Dataset) -> list[str]:
    """The swept option that alone tells all the algorithms apart, if there is one."""
    if data.sizes.get("algorithm", 1) == 1:
        return []
    found = [name for name in swept_options(data) if len(families(data, name)) == 1]
    return [name if option_named(data, name) else PREFIX + name for name in found[:1]]


def _by_options(data: Dataset, names: list[str]) -> Dataset:
    """With a dimension for each of those options, and ``algorithm`` for what else differs."""
    options = [str(option_named(data, name)) for name in names]
    columns = dict(zip(names, (swept_options(data)[option] for option in options), strict=True))
    if lacking := np.flatnonzero(~np.all(list(map(is_set, columns.values())), axis=0)).tolist():
        raise AnalysisError(
            f"{labels(data)[lacking[0]]} has no {' or no '.join(options)}; select the algorithms "
            "that do first"
        )
    kin = families(data, *options)
    data = data.rename({name: f"used_{name}" for name in names if name in data.data_vars})
    data = data.drop_vars(
        [k for k in option_coordinates(data) if data[k].attrs["option"] in options or len(kin) > 1]
    ).assign_coords({name: ("algorithm", column) for name, column in columns.items()})
    if len(kin) == len(names) == 1:
        return data.swap_dims(algorithm=names[0]).sortby(names).set_xindex("algorithm")
    family = {place: name for name, places in kin.items() for place in places}
    data = data.rename(algorithm="_label").assign_coords(
        algorithm=("_label", [family[place] for place in sorted(family)])
    )
    return data.set_index(_label=["algorithm", *names]).unstack("_label").sortby(names)


def cube(data: Dataset, *names: str) -> Dataset:
    """Replace ``cell`` by one dimension for each of ``names``, by default each value that varies.

    Combinations that were not run are NaN. Selecting ignores rounding: 0.3 finds ``0.1 + 0.2``.
    A swept option becomes a dimension if it is named, or if it alone tells the algorithms apart.

    Parameters
    ----------
    data
        A store's Dataset, or a result such as that of `recovery`.
    *names
        The problem keys and swept options that become dimensions.

    Returns
    -------
    xarray.Dataset
        The same variables, over those dimensions.
    """
    from .indexes import RoundedIndex  # Imports pandas.

    dimension = row_dimension(data := _with_rows(data))
    rows = cells(data, dimension)
    options = [name for name in names if _option_values(data, name) is not None]
    axes = [name for name in names if name not in options] or varying(rows)
    options = options if names else _telling_option(data)
    axes = axes or [next(key for key in ("m", "k", *rows[0]) if key in rows[0])]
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
    if options:
        dense = _by_options(dense, options)
    reals = [name for name in (*axes, *options) if dense[name].dtype.kind == "f"]
    return dense.assign_coords({name: RoundedIndex.of(dense[name].values) for name in reals})
