"""Trials' records on their way from a worker to the store."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis.meaning import TrialStatus

ANY_TIE = "any tie"  # a column that is never stored: whether any solve had several minimisers
ROUGH = "certificate_error"  # a value only of the trials whose solve stopped on a proof of failure


@dataclass
class Results:
    """``places`` has a row (algorithm, cell, seed) for each trial.

    ``messages`` are by row, and ``traces``, the vectors that algorithms report, by name and row.
    """

    places: NDArray[np.signedinteger]
    columns: dict[str, NDArray[Any]]
    messages: dict[int, str] = field(default_factory=dict)
    traces: dict[str, dict[int, NDArray[Any]]] = field(default_factory=dict)

    @classmethod
    def blank(cls, places: NDArray[np.int32]) -> Self:
        size = len(places)
        return cls(places, {"status": np.zeros(size, "i1"), "fingerprint": np.zeros(size, "u4")})

    def column(self, name: str) -> NDArray[Any]:
        """A variable's values, which are NaN if no trial has set it."""
        return self.columns.get(name, np.full(len(self.places), np.nan, "f4"))

    def put(self, rows: Any, values: dict[str, Any]) -> None:
        """Set variables at a list of rows, or at one row, which may have a message and traces."""
        with np.errstate(over="ignore"):
            for name, value in values.items():
                if name == "message":
                    home = f"{Path.home()}/"
                    text = value.replace(home, "~/" if len(home) > 2 else home)
                    self.messages[rows] = text.encode(errors="replace").decode()
                elif isinstance(rows, int) and np.ndim(value):
                    self.traces.setdefault(name, {})[rows] = value
                else:
                    if name not in self.columns:
                        self.columns[name] = self.column(name)
                    self.columns[name][rows] = value

    def condemn(self, rows: list[int], message: str) -> None:
        """Turn trials into errors."""
        for column in self.columns.values():
            if column.dtype.kind == "f":
                column[rows] = np.nan
        for row in rows:
            for traces in self.traces.values():
                traces.pop(row, None)
            self.put(row, {"status": TrialStatus.ERROR, "message": message})

    def where(self, chosen: NDArray[np.bool_]) -> "Results":
        rows = np.cumsum(chosen) - 1

        def kept(items: dict[int, Any]) -> dict[int, Any]:
            return {int(rows[row]): item for row, item in items.items() if chosen[row]}

        columns = {name: column[chosen] for name, column in self.columns.items()}
        traces = {name: kept(items) for name, items in self.traces.items()}
        return Results(self.places[chosen], columns, kept(self.messages), traces)

    @classmethod
    def joined(cls, parts: list["Results"]) -> Self:
        names = dict.fromkeys(name for part in parts for name in part.columns)
        whole = cls(
            np.concatenate([part.places for part in parts]),
            {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        )
        start = 0
        for part in parts:
            whole.messages |= {start + row: text for row, text in part.messages.items()}
            for name, traces in part.traces.items():
                whole.traces.setdefault(name, {}).update({start + r: t for r, t in traces.items()})
            start += len(part.places)
        return whole
