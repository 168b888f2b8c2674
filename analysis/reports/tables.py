"""Tables of results, as aligned text or as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import xarray as xr

from ..reading.dataset import SIZES, cells, coordinates, labels, row_dimension, varying
from ..reading.wording import shown


def _csv_field(value: Any) -> Any:
    if isinstance(value, str):  # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value


@dataclass(frozen=True)
class Table:
    """Rows of results. ``print`` aligns them, and `csv` gives them as CSV.

    Attributes
    ----------
    columns
        The headings.
    rows
        The values, a list for each row.
    title
        A line above the text.
    """

    columns: list[str]
    rows: list[list[Any]]
    title: str = ""

    @classmethod
    def of(
        cls,
        data: xr.Dataset,
        variables: Iterable[str],
        *,
        full: bool,
        keep: Any = None,
        title: str = "",
    ) -> Self:
        """A row for each algorithm and cell or curve, where ``keep`` is true.

        Unless ``full``, the coordinates that do not vary are left out, apart from the sizes.
        """
        dimension, names = row_dimension(data), list(variables)
        places, keys = cells(data, dimension), coordinates(data, dimension)
        if not full:
            differing = varying(places)
            keys = [key for key in keys if key in SIZES or key in differing]
        others = [key for key in keys if key != "m"]
        first = {key: tuple(place[name] for name in others) for key, place in enumerate(places)}
        rank = {curve: order for order, curve in enumerate(dict.fromkeys(first.values()))}
        order = sorted(first, key=lambda i: (rank[first[i]], places[i].get("m", 0)))
        values = [data[name].values.tolist() for name in names]
        rows = [
            [label, *(places[i][key] for key in keys), *(column[a][i] for column in values)]
            for a, label in enumerate(labels(data))
            for i in order
            if keep is None or keep[a, i]
        ]
        return cls(["algorithm", *keys, *names], rows, title)

    def csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerows(map(_csv_field, row) for row in (self.columns, *self.rows))
        return buffer.getvalue().removesuffix("\n")

    def __str__(self) -> str:
        grid = [self.columns, *([shown(value) for value in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        left = [isinstance(value, str) for value in (self.rows or [self.columns])[0]]
        lines = [
            "  ".join(
                t.ljust(w) if flush else t.rjust(w)
                for t, w, flush in zip(row, widths, left, strict=True)
            ).rstrip()
            for row in grid
        ]
        return "\n".join([self.title, *lines] if self.title else lines)
