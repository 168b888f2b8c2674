"""One store's part of a report: its figures, claims, tables and provenance."""

from dataclasses import dataclass, field
from math import isfinite

import xarray as xr

from ..reading.dataset import best_axis, definition, labels, runs
from ..reading.variables import ERROR_DB
from ..statistics.findings import Finding
from ..statistics.rates import recovery
from .methods import methods
from .overview import (
    is_approximate,
    pair_table,
    predictable_curves,
    remarks,
    shift_table,
    summary_table,
    transition_table,
)
from .page import Rendered, templates
from .pictures import pictures
from .tables import Table

MOST_ROWS, MOST_PREDICTIONS = 2000, 500


@dataclass
class Section:
    """One store's part of a report. ``images`` are PNG files' bytes, by caption."""

    name: str
    data: xr.Dataset
    description: str = ""
    images: dict[str, bytes] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def rendered(self) -> Rendered:
        data, macros = self.data, templates().get_template("section.html").module
        sweep = definition(data)
        html = macros.body(self, sweep, methods(data), runs(data), MOST_ROWS)  # type: ignore[attr-defined]
        return Rendered(sweep["title"] or self.name, data.sizes["seed"], self.findings, str(html))


def tabulated(name: str, data: xr.Dataset) -> Section:
    """The tables and remarks that every store gets."""
    theory, along = 0 < predictable_curves(data) <= MOST_PREDICTIONS, best_axis(data)
    counted = data, "recovered", recovery(data)
    tables = [
        transition_table(*counted, along=along, theory=theory, full=False),
        summary_table(*counted, theory=theory, full=False),
    ]
    return Section(name, data, tables=tables, remarks=remarks(*counted, theory=theory))


def store_section(name: str, data: xr.Dataset, against: str | None = None) -> Rendered:
    """The report on a user's own sweep. Algorithms are compared ``against`` one, or the first."""
    section, along = tabulated(name, data), best_axis(data)
    section.images, notes = pictures(data)
    section.remarks += notes
    points, summary = section.tables
    crosses = any(isfinite(row[points.columns.index(f"{along}50")]) for row in points.rows)
    section.tables = [points] if crosses else []
    if against or len(labels(data)) > 1:
        against = against or labels(data)[0]
        if crosses:
            counted = data, "recovered", recovery(data)
            section.tables.append(shift_table(*counted, against=against, along=along, full=False))
        outcomes = [ERROR_DB, "recovered"] if is_approximate(data) else ["recovered"]
        section.tables += [pair_table(data, against, each, full=False) for each in outcomes]
    section.tables.append(summary)
    return section.rendered()
