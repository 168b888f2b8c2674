"""Which tables and remarks the ``summary`` command's options ask for."""

from dataclasses import dataclass
from typing import Literal

import xarray as xr

from wl1lab.analysis import Table, internal

from ..errors import SweepError


@dataclass(frozen=True)
class Request:
    """The command's options. ``verdict`` is a criterion's variable, and ``full`` is for CSV."""

    verdict: str
    full: bool
    transitions: bool
    against: str | None
    along: str | None
    measure: str | None
    level: float | None
    better: Literal["smaller", "larger"] | None
    theory: bool | None

    def __post_init__(self) -> None:
        if self.level is not None and self.verdict != "recovered":
            raise SweepError("--level and --criterion each say what success is; give one of them")
        if self.transitions and self.measure and self.level is None:
            raise SweepError(
                f"--transitions needs the value that {self.measure} crosses; add it, as in "
                "--level -20"
            )
        if self.better and not (self.against and self.measure):
            raise SweepError("--better has no effect without --against and --measure")

    @property
    def variable(self) -> str:
        """The verdict, or the measure that has a level."""
        return self.verdict if self.level is None else self.measure or internal.ERROR_DB

    def _pairs(self, data: xr.Dataset, against: str) -> list[Table]:
        """In what was asked for; unasked, a noisy sweep's errors follow its verdicts."""
        names = [self.measure or self.variable]
        if names == [self.verdict] and not self.full and internal.is_approximate(data):
            names.append(internal.ERROR_DB)
        return [
            internal.pair_table(data, against, name, full=self.full, better=self.better)
            for name in names
        ]

    def answer(self, data: xr.Dataset) -> tuple[list[Table], list[str]]:
        """The tables, and the remarks that follow them."""
        outcome = internal.outcome_of(self.variable, self.level)
        counted, hints = (data, outcome, internal.counts_of(data, outcome)), []
        if caution := internal.timing_caution(data, self.measure or ""):
            hints.append(caution)
        theory = bool(self.theory) and self.level is None
        if self.theory is None and self.level is None:
            curves = internal.predictable_curves(data, self.verdict)
            theory = 0 < curves <= internal.QUICK_CURVES and not self.against
            if curves > internal.QUICK_CURVES:
                hints.append("--theory adds the predictions.")
        if self.against or self.transitions:
            along = self.along or internal.usual_axis(data)
            curved = counted
            if along not in data.coords or internal.option_named(data, along):
                curved = internal.counted_along(data, self.variable, self.level, along)
        if self.against:
            tables = [] if self.transitions else self._pairs(data, self.against)
            if self.level is not None or not self.measure:
                tables.append(
                    internal.shift_table(*curved, against=self.against, along=along, full=self.full)
                )
        elif self.transitions:
            # Along the plane's columns only thresholds are given, and those are always quick.
            shown_theory = theory or (self.theory is None and along in ("k", "rho"))
            tables = [
                internal.transition_table(*curved, along=along, theory=shown_theory, full=self.full)
            ]
            if not self.along and (best := internal.best_axis(data)) != along:
                hints.append(f"This sweep's curves run along {best}; try --along {best}.")
            if self.level is None and internal.is_approximate(data):
                hints.append("--level -20 gives instead where the median error crosses -20 dB.")
        else:
            shown = self.measure if self.level is None else self.variable
            tables = [
                internal.summary_table(
                    *counted, theory=theory, full=self.full, measure=shown, error_theory=self.theory
                )
            ]
        return tables, internal.remarks(*counted, theory=theory) + hints
