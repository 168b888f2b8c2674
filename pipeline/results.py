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
    def of(
        cls, places: NDArray[np.int32], records: list[dict[str, Any]], measures: list[str]
    ) -> Self:
        nan = float("nan")
        with np.errstate(over="ignore"):
            columns = {
                name: np.array([r.get(name, nan) for r in records], "f4") for name in measures
            }
        columns["status"] = np.array([record["status"] for record in records], "i1")
        columns["fingerprint"] = np.array(
            [record.get("fingerprint", 0) for record in records], "u4"
        )
        home = f"{Path.home()}/"
        messages = {
            row: record["message"]
            .replace(home, "~/" if len(home) > 2 else home)
            .encode(errors="replace")
            .decode()
            for row, record in enumerate(records)
            if "message" in record
        }
        return cls(places[: len(records)], columns, messages)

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
