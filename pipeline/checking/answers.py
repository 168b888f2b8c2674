"""The answer of a verification: same, or different and why."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..trials.cells import describe, unpack_cells

RELATIVE, ABSOLUTE = 1e-4, 1e-6  # the tolerance on numbers; verdicts must be equal
NAMED = 10  # trials named for each kind of finding
UNCOMPARED = ("seconds", "run", "message", "fingerprint", "status", "planned")


@dataclass
class Verification:
    """It is true if everything checked is the same. Each list holds findings in words."""

    compared: int = 0
    damage: list[str] = field(default_factory=list)
    changed_stream: list[str] = field(default_factory=list)
    changed_results: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        kinds = {
            "damaged store": self.damage,
            "changed random stream": self.changed_stream,
            "changed results": self.changed_results,
        }
        return ", ".join(kind for kind, found in kinds.items() if found) or (
            "same" if self.compared else "nothing compared"
        )

    def __bool__(self) -> bool:
        return self.verdict == "same"

    def __str__(self) -> str:
        lines = (
            *self.damage,
            *self.changed_stream,
            *self.changed_results,
            *self.unchecked,
            *self.notes,
        )
        return "\n  ".join([f"{self.verdict}: {self.compared:,} trials compared", *lines])


def listed(sweep: dict[str, Any], places: NDArray[Any], details: Iterable[str]) -> list[str]:
    labels, cells = list(sweep["algorithms"]), unpack_cells(sweep["cells"])
    lines = [
        f"{labels[a]} at {describe(cells[c])}, seed {sweep['first_seed'] + s}: {detail}"
        for (a, c, s), detail in zip(places[:NAMED].tolist(), details, strict=False)
    ]
    return lines + [f"and {len(places) - NAMED:,} more such trials"] * (len(places) > NAMED)


def changes(
    sweep: dict[str, Any], places: NDArray[Any], then: Mapping[str, Any], now: Mapping[str, Any]
) -> list[str]:
    """The trials, at ``places``, whose values differ between two sets of columns."""
    differing = {
        name: ~np.isclose(now[name], then[name], RELATIVE, ABSOLUTE, equal_nan=True)
        for name in then
        if name in now and name not in UNCOMPARED
    }
    (rows,) = np.any(list(differing.values()), axis=0).nonzero()
    rows = rows[np.argsort(~differing["recovered"][rows], kind="stable")]
    details = (
        ", ".join(
            f"{k} {then[k][row]:.6g} then, {now[k][row]:.6g} now"
            for k, v in differing.items()
            if v[row]
        )
        for row in rows
    )
    return listed(sweep, places[rows], details)


def columns(data: xr.Dataset, places: NDArray[Any]) -> dict[str, Any]:
    names = [str(name) for name in data if data[name].ndim == 3 and name != "message"]
    return {name: data[name].variable.to_numpy()[tuple(places.T)] for name in names}
