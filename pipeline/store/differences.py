"""In words, how trials differ between two records of them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..problems.cells import Cell
from ..problems.kinds import describe
from ..trials.results import ANY_TIE, ROUGH, Results

Columns = Mapping[str, Any]

RELATIVE, ABSOLUTE = 1e-4, 1e-6  # the tolerance on numbers; verdicts must be equal
NAMED = 10  # trials named for each kind of finding
UNCOMPARED = re.compile(r"^(run|message|fingerprint|status)$|second|time|elapsed")


def recorded(columns: Columns, runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Trials' columns, masked where the run that wrote a trial did not know the variable."""
    masked = dict(columns)
    for name in [name for name in columns if columns[name].dtype.kind == "f"]:
        unaware = np.array([name not in run["variables"] for run in runs])
        masked[name] = np.ma.array(
            columns[name], mask=unaware[columns["run"]] & np.isnan(columns[name])
        )
    return masked


@dataclass(frozen=True)
class Naming:
    """What a trial's place (algorithm, cell, seed) stands for."""

    labels: list[str]
    cells: list[Cell]
    first_seed: int

    def listed(self, places: NDArray[Any], details: Iterable[str]) -> list[str]:
        lines = [
            f"{self.labels[a]} at {describe(self.cells[c])}, seed {self.first_seed + s}: {detail}"
            for (a, c, s), detail in zip(places[:NAMED].tolist(), details, strict=False)
        ]
        return lines + [f"and {len(places) - NAMED:,} more such trials"] * (len(places) > NAMED)


class Differences:
    """``changed`` marks the trials whose values differ between two sets of columns."""

    def __init__(self, then: Columns, now: Columns) -> None:
        self.then, self.now = then, now
        self.by_name = {
            name: ~np.isclose(
                np.ma.getdata(now[name]),
                np.ma.getdata(then[name]),
                RELATIVE,
                ABSOLUTE,
                equal_nan=True,
            )
            & ~(np.ma.getmaskarray(then[name]) | np.ma.getmaskarray(now[name]))
            for name in sorted(
                then.keys() & now.keys(), key=lambda name: (name != "recovered", name)
            )
            if not UNCOMPARED.search(name)
        }
        self.changed = np.any(list(self.by_name.values()), axis=0)
        verdicts = [rows for name, rows in self.by_name.items() if name.startswith("recovered")]
        self.overturned = np.any(verdicts, axis=0)

    def detail(self, row: int) -> str:
        return ", ".join(
            f"{name} {self.then[name][row]:.6g} then, {self.now[name][row]:.6g} now"
            for name, rows in self.by_name.items()
            if rows[row]
        )

    def lines(self, naming: Naming, places: NDArray[Any], chosen: NDArray[np.bool_]) -> list[str]:
        """Some of the ``chosen`` trials, those with another verdict first."""
        (rows,) = chosen.nonzero()
        rows = rows[np.argsort(~self.overturned[rows], kind="stable")]
        return naming.listed(places[rows], map(self.detail, rows[:NAMED].tolist()))


class Rerun(Differences):
    """Stored trials against ``fresh`` runs of them, apart from the variables ``skipped``.

    A trial that met another instance is ``redrawn``. Before stores recorded ties, a solver kept
    whichever minimiser it found; such a trial is ``excused`` if its verdicts stand. One that
    stopped on a proof of failure, then or now, is ``rough``: only its verdicts must stand.
    """

    def __init__(self, then: Columns, fresh: Results, skipped: Iterable[str]) -> None:
        super().__init__(then, {name: fresh.column(name) for name in then.keys() - {*skipped}})
        drawn, self.fresh = fresh.columns["fingerprint"], fresh
        self.redrawn = (drawn != 0) & (drawn != then["fingerprint"])
        self.failed = (fresh.columns["status"] != TrialStatus.DONE) & ~self.redrawn
        unsettled = np.ma.getmaskarray(then["tied"]) if "tied" in then else True
        self.excused = self.changed & unsettled & (fresh.column(ANY_TIE) > 0) & ~self.overturned
        stopped = np.isfinite(np.fmax(fresh.column(ROUGH), np.ma.getdata(then.get(ROUGH, np.nan))))
        self.rough = self.changed & stopped & ~self.overturned & ~self.failed
        self.changed = (self.changed | self.failed) & ~(self.excused | self.rough | self.redrawn)

    def detail(self, row: int) -> str:
        if self.redrawn[row]:
            return "another instance is drawn"
        return f"now {self.fresh.messages[row]}" if self.failed[row] else super().detail(row)
