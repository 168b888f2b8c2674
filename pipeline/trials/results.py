"""Trials' records on their way from a worker to the store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass
class Results:
    """``places`` has a row (algorithm, cell, seed) for each trial; ``messages`` is by row."""

    places: NDArray[np.int32]
    columns: dict[str, NDArray[Any]]
    messages: dict[int, str]

    @classmethod
    def blank(cls, places: NDArray[np.int32], measures: list[str]) -> Self:
        columns: dict[str, NDArray[Any]] = {
            name: np.full(len(places), np.nan, "f4") for name in measures
        }
        columns["status"] = np.zeros(len(places), "i1")
        columns["fingerprint"] = np.zeros(len(places), "u4")
        return cls(places, columns, {})

    def put(self, rows: Any, values: dict[str, Any]) -> None:
        """Set variables at one row or at several. A "message" is for one."""
        with np.errstate(over="ignore"):
            for name in values.keys() & self.columns.keys():
                self.columns[name][rows] = values[name]
        if "message" in values:
            home = f"{Path.home()}/"
            text = values["message"].replace(home, "~/" if len(home) > 2 else home)
            self.messages[rows] = text.encode(errors="replace").decode()

    def first(self, count: int) -> "Results":
        columns = {name: column[:count] for name, column in self.columns.items()}
        return Results(self.places[:count], columns, self.messages)

    @classmethod
    def joined(cls, parts: list["Results"]) -> Self:
        starts = np.cumsum([0, *(len(part.places) for part in parts)])
        return cls(
            np.concatenate([part.places for part in parts]),
            {
                name: np.concatenate([part.columns[name] for part in parts])
                for name in parts[0].columns
            },
            {
                int(start + row): text
                for start, p in zip(starts, parts, strict=False)
                for row, text in p.messages.items()
            },
        )
