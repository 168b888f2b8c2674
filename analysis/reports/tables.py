"""Tables of results, as aligned text, CSV or LaTeX."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import xarray as xr

from ..reading.dataset import SIZES, cells, coordinates, labels, row_dimension, varying
from ..reading.options import knows_signal, option_coordinates, shown_labels
from ..reading.wording import shown
from .latex import booktabs


def csv_field(value: Any) -> Any:
    if isinstance(value, str):  # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value


@dataclass(frozen=True)
class Table:
    """Rows of results. ``print`` aligns them, and `csv` and `latex` give them in those forms.

    Attributes
    ----------
    columns
        The headings.
    rows
        The values, a list for each row.
    title
        A line above the text.
    keys
        How many of the columns, from the left, say what a row is about.
    """

    columns: list[str]
    rows: list[list[Any]]
    title: str = ""
    keys: int = 1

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

        Unless ``full``, the coordinates that do not vary are left out, apart from the sizes, and so
        are the swept options, which the labels state. An algorithm that knows the signal says so:
        in a column if ``full``, else in its label.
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
        traits = {name: data[name].values.tolist() for name in option_coordinates(data) if full}
        if full and any(knowing := knows_signal(data)):
            traits["knows_signal"] = knowing
        rows = [
            [
                label,
                *(places[i][key] for key in keys),
                *(trait[a] for trait in traits.values()),
                *(column[a][i] for column in values),
            ]
            for a, label in enumerate(labels(data) if full else shown_labels(data))
            for i in order
            if keep is None or keep[a, i]
        ]
        return cls(["algorithm", *keys, *traits, *names], rows, title, 1 + len(keys) + len(traits))

    def csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerows(map(csv_field, row) for row in (self.columns, *self.rows))
        return buffer.getvalue().removesuffix("\n")

    def _left(self) -> list[bool]:
        return [isinstance(value, str) for value in (self.rows or [self.columns])[0]]

    def latex(self) -> str:
        """A ``table`` environment for the booktabs package, with all text escaped."""
        return booktabs(self.title, self.columns, self.rows, self._left(), self.keys)

    def __str__(self) -> str:
        grid = [self.columns, *([shown(value) for value in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        left = self._left()
        lines = [
            "  ".join(
                t.ljust(w) if flush else t.rjust(w)
                for t, w, flush in zip(row, widths, left, strict=True)
            ).rstrip()
            for row in grid
        ]
        return "\n".join([self.title, *lines] if self.title else lines)
