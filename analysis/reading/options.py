"""What tells a sweep's algorithms apart: their swept options, and who knows the signal.

An option's coordinate lies along ``algorithm``, and names the option in its attributes.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from xarray import Dataset

PREFIX = "option_"  # before a name that a variable or a problem key has taken
WEIGHTING = ("known", "known_fraction", "known_weight", "wrong", "hidden")  # options override these
KNOWING = "knowing x"


def labels_and_entries(data: Dataset) -> tuple[list[str], dict[str, Any]]:
    """The labels in ``data``, and the entries of those and of all the sweep's algorithms.

    Of a label that was renamed, or that came from another store, only the coordinates tell.
    """
    entries = json.loads(data.attrs.get("sweep", "{}")).get("algorithms", {})
    labels = [str(label) for label in np.atleast_1d(data["algorithm"].values)]
    for place, label in enumerate(labels):
        if label not in entries:
            entries[label] = {"name": "", "options": {}, "settings": _shown_settings(data, place)}
    return labels, entries


def _shown_settings(data: Dataset, place: int) -> dict[str, Any]:
    columns = (data.variables[name] for name in option_coordinates(data))
    values = {c.attrs["option"]: np.atleast_1d(c.values).tolist()[place] for c in columns}
    return {key: value for key, value in values.items() if value == value != ""}


def _settings(entry: Mapping[str, Any]) -> dict[str, Any]:
    given = entry.get("settings", entry.get("options", {}))
    return {key: value for key, value in given.items() if isinstance(value, int | float | str)}


def _column(values: list[Any], kinds: set[type]) -> NDArray[Any]:
    if str in kinds:
        return np.array(["" if value is None else str(value) for value in values])
    return np.array([np.nan if value is None else value for value in values])


def swept_options(data: Dataset) -> dict[str, NDArray[Any]]:
    """By plain name, each algorithm's value of the options that the sweep varies for some method.

    It is NaN, or "" among words, for an algorithm without that option.
    """
    labels, entries = labels_and_entries(data)
    settings = {label: _settings(entry) for label, entry in entries.items()}
    taken: dict[tuple[str, str], set[Any]] = {}
    for label, given in settings.items():
        for key, value in given.items():
            taken.setdefault((key, entries[label]["name"]), set()).add(value)
    swept = {key for (key, name), values in taken.items() if len(values) > 1 or not name}
    return {
        key: _column(
            [settings.get(label, {}).get(key) for label in labels],
            {type(given.get(key)) for given in settings.values()},
        )
        for key in sorted(swept)
    }


def families(data: Dataset, *options: str) -> dict[str, list[int]]:
    """The places of the algorithms that differ only in those options, by their label without them.

    Each family is in the order of the options' values.
    """
    (labels, _), values = labels_and_entries(data), swept_options(data)
    stems = [label.partition("(")[0] for label in labels]
    found: dict[str, list[int]] = {}
    for place, stem in enumerate(stems):
        kin = [other for other, name in enumerate(stems) if name == stem]
        rest = ", ".join(
            f"{key}={column[place]}".removesuffix(".0")
            for key, column in values.items()
            if key not in options and is_set(column)[place] and len(np.unique(column[kin])) > 1
        )
        name = f"{stem}({rest})" if rest else stem
        ours = [values[key][place] for key in options]
        twin = any([values[key][i] for key in options] == ours for i in found.get(name, ()))
        alone = twin or not all(is_set(values[key])[place] for key in options)
        found.setdefault(labels[place] if alone else name, []).append(place)
    return {
        name: sorted(places, key=lambda i: [values[key][i] for key in options])
        for name, places in found.items()
    }


def is_set(column: NDArray[Any]) -> NDArray[np.bool_]:
    """Which algorithms have the option whose values these are."""
    return np.asarray(column != "" if column.dtype.kind == "U" else column == column)


def option_coordinates(data: Dataset) -> list[str]:
    return [str(name) for name in data.coords if "option" in data.variables[name].attrs]


def overrides(data: Dataset, option: str) -> bool:
    """Whether the option stands in for a problem key, which has one value in all these cells."""
    key = data.variables.get(option)
    shared = key is not None and "option" not in key.attrs and len(np.unique(key.values)) == 1
    return shared and option in WEIGHTING


def with_options(data: Dataset, *, overriding: bool = False) -> Dataset:
    """With a coordinate for each swept option, under its plain name if that is free.

    If ``overriding``, an option replaces the problem key that it `overrides`.
    """
    prefixed = [name for name in option_coordinates(data) if name.startswith(PREFIX)]
    swept, data, added = swept_options(data), data.drop_vars(prefixed), {}
    for option, values in swept.items():
        if (name := option) in option_coordinates(data):
            continue
        if overriding and overrides(data, option):
            if not is_set(values).all():
                values = np.where(is_set(values), values, data[option].values.flat[0])
        elif option in data.variables or option in data.dims:
            name = PREFIX + option
        added[name] = ("algorithm", values, {"option": option})
    return data.assign_coords(added) if added else data


def option_named(data: Dataset, name: str) -> str | None:
    """The swept option that a user means by ``name``; None if it is a problem key, or nothing."""
    options = swept_options(data) if "algorithm" in data.coords else {}
    if name.startswith(PREFIX) and name.removeprefix(PREFIX) in options:
        return name.removeprefix(PREFIX)
    is_key = name in data.coords and name not in option_coordinates(data)
    return name if name in options and (not is_key or overrides(data, name)) else None


def knows_signal(data: Dataset) -> list[bool]:
    labels, entries = labels_and_entries(data)
    return [bool(entries.get(label, {}).get("knows_signal")) for label in labels]


def is_warm(data: Dataset) -> list[bool]:
    """Whether each algorithm's solves may have started from another's, which shortens them."""
    labels, entries = labels_and_entries(data)
    return [bool(entries[label].get("warm")) for label in labels]


def timing_caution(data: Dataset, variable: str = "seconds") -> str:
    """What must be said wherever this variable is shown, or ""."""
    if variable != "seconds" or not any(warm := is_warm(data)):
        return ""
    stems = {label.partition("(")[0] for label in compress(labels_and_entries(data)[0], warm)}
    return (
        f"Solves of {', '.join(sorted(stems))} may have started warm, so their times are not "
        'comparable; run afresh with measures = ["seconds"].'
    )


def disclosed(name: str, knowing: bool) -> str:
    """A name for an algorithm or its curve, which says so if it is ``knowing`` the signal."""
    return f"{name}, {KNOWING}" if knowing and KNOWING not in name else name


def shown_labels(data: Dataset) -> list[str]:
    """The algorithms' labels for a legend or a table, each `disclosed`."""
    return list(map(disclosed, labels_and_entries(data)[0], knows_signal(data)))
