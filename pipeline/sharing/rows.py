"""Tidy CSV: a row for each trial that has run, and a column for each of its values."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus, internal

if TYPE_CHECKING:
    import xarray as xr

ROWS_AT_A_TIME = 20_000
WORDS = np.array([status.name.lower() for status in TrialStatus])


def _quoted(text: str) -> str:
    """Quotes tell a reader that a label such as 1e3 is text."""
    return '"' + internal.csv_field(text).replace('"', '""') + '"' if text else ""


def _fields(values: NDArray[Any]) -> NDArray[np.object_]:
    """Each number with the fewest digits that give it back. NaN is an empty field."""
    if values.dtype.kind not in "biuf":
        return np.array([_quoted(str(value)) for value in values.tolist()], object)
    distinct, places = np.unique(values, return_inverse=True)
    texts = ["" if text == "nan" else text.removesuffix(".0") for text in map(str, distinct)]
    return np.array(texts, object)[places]


def _joined(data: xr.Dataset, names: list[str]) -> NDArray[np.object_]:
    columns = [_fields(data[name].values) for name in names]
    return np.array(list(map(",".join, zip(*columns, strict=True))), object)


def _lines(data: xr.Dataset, heads: list[list[str]], names: list[str]) -> Iterator[str]:
    status = data["status"].values
    where, starts = np.nonzero(status), [_joined(data, head) for head in heads]
    if not (status > TrialStatus.DONE).any() and "message" in names:
        data = data.assign(message=(data["status"].dims, np.full(status.shape, "")))
    values = {name: data[name].values[where] for name in names}
    for name in [name for name in names if internal.is_criterion(name) or data[name].dtype == bool]:
        values[name] = np.where(status[where] == TrialStatus.DONE, values[name], np.nan)
    for start in range(0, len(where[0]), ROWS_AT_A_TIME):
        rows = slice(start, start + ROWS_AT_A_TIME)
        columns = [
            *(texts[places[rows]] for texts, places in zip(starts, where, strict=True)),
            WORDS[status[where[0][rows], where[1][rows], where[2][rows]]],
            *(_fields(values[name][rows]) for name in names),
        ]
        yield "\n".join(map(",".join, zip(*(c.tolist() for c in columns), strict=True))) + "\n"


def write_csv(data: xr.Dataset, path: Path) -> None:
    """Traces are left out, since a field holds one value."""
    heads = [
        ["algorithm", *internal.coordinates(data, "algorithm")],
        internal.coordinates(data),
        ["seed"],
    ]
    names = [str(k) for k in data if data[k].dims == data["status"].dims and k != "status"]
    last = ("fingerprint", "run", "message")
    names.sort(key=lambda name: (not internal.is_criterion(name), name in last, name))
    with path.open("w", encoding="utf-8", newline="") as file:
        headings = [name for group in (*heads, ["status"], names) for name in group]
        file.write(",".join(h if h.isidentifier() else _quoted(h) for h in headings) + "\n")
        for block in internal.blocks(data):
            file.writelines(_lines(block.data, heads, names))
