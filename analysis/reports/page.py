"""One self-contained HTML page of figures, claims, tables and provenance."""

import base64
import io
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import islice
from pathlib import Path

import jinja2
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..figures.diagrams import plot_phase_diagram
from ..figures.plots import plot_mean, plot_recovery
from ..figures.style import literal, named, new_figure
from ..figures.traces import plot_trace
from ..reading.dataset import best_axis, cells, curves, definition, labels, runs, varying
from ..reading.results import CELLS
from ..reading.variables import own_numbers, traces
from ..reading.wording import shown
from ..statistics.claims import Finding
from ..statistics.rates import recovery
from .overview import (
    comparison_tables,
    predictable_curves,
    remarks,
    summary_table,
    transition_table,
)
from .tables import Table

MOST_OWN_PANELS = 4  # for each of the user's numbers and traces
MOST_PANELS, MOST_SERIES, MOST_ROWS, MOST_PREDICTIONS = 12, 9, 2000, 500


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


def tabulated(name: str, data: xr.Dataset) -> Section:
    """The tables and remarks that every store gets."""
    theory, along = 0 < predictable_curves(data) <= MOST_PREDICTIONS, best_axis(data)
    counted = data, "recovered", recovery(data)
    tables = [
        transition_table(*counted, along=along, theory=theory, full=False),
        summary_table(*counted, theory=theory, full=False),
    ]
    return Section(name, data, tables=tables, remarks=remarks(*counted, theory=theory))


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()


def _curve_panels(data: xr.Dataset, along: str) -> list[tuple[str, xr.Dataset]]:
    """A panel for each curve if there are algorithms to compare, else for several curves."""
    keys, groups = curves(data, along)
    if len(labels(data)) == 1:
        bunches = (groups[i : i + MOST_SERIES] for i in range(0, len(groups), MOST_SERIES))
        return [
            (literal(labels(data)[0]), data.isel(cell=[i for group in bunch for i in group]))
            for bunch in bunches
        ]
    rows = cells(data)
    firsts = [{key: rows[group[0]][key] for key in keys} for group in groups]
    told = varying(firsts) or [key for key in "nkm" if key in keys]
    return [
        (named(first, told), data.isel(cell=group))
        for first, group in zip(firsts, groups, strict=True)
    ]


def _draw_own(section: Section, panels: list[tuple[str, xr.Dataset]], along: str) -> None:
    """The user's numbers along each curve, and their traces where recovery is nearest one half."""
    vectors = traces(section.data)
    for name in (*own_numbers(section.data), *vectors):
        having = ((title, part) for title, part in panels if part[name].notnull().any())
        for number, (title, part) in enumerate(having, 1):
            if number > MOST_OWN_PANELS:
                section.remarks.append(f"{name} is drawn for the first {MOST_OWN_PANELS} panels.")
                break
            figure, axes = new_figure(width=6.4, height=3.9)
            if name in vectors:
                has = part[name].notnull().any([d for d in part[name].dims if d not in CELLS])
                chance = recovery(part)["probability"].where(has).mean("algorithm").values
                place, rows = int(np.nan_to_num(abs(chance - 0.5), nan=1).argmin()), cells(part)
                plot_trace(part.isel(cell=[place]), name, ax=axes[0, 0])
                title = ", ".join(filter(None, [title, named(rows[place], varying(rows))]))
            else:
                plot_mean(part, name, x=along, ax=axes[0, 0])
            axes[0, 0].set_title(title, fontsize=10)
            section.images[f"{name}, panel {number}"] = _png(figure)


def store_section(name: str, data: xr.Dataset, against: str | None = None) -> Section:
    """The report on a user's own sweep. Algorithms are compared ``against`` one, or the first."""
    section, along = tabulated(name, data), best_axis(data)
    panels = _curve_panels(data, along)
    for number, (title, part) in enumerate(islice(panels, MOST_PANELS), 1):
        figure, axes = new_figure(width=6.4, height=3.9)
        plot_recovery(part, x=along, ax=axes[0, 0]).set_title(title, fontsize=10)
        section.images[f"Recovery curves {number}"] = _png(figure)
    if len(panels) > MOST_PANELS:
        section.remarks.append(f"{MOST_PANELS} of {len(panels)} panels are drawn.")
    rows = cells(data)
    plane = all(len({row[key] / row["n"] for row in rows}) >= 3 for key in "km")
    if plane and set(varying(rows)) <= set("nkm"):
        for label in labels(data)[:MOST_PANELS]:
            figure, axes = new_figure(width=6.4, height=4.4)
            plot_phase_diagram(data.sel(algorithm=[label]), ax=axes[0, 0]).set_title(literal(label))
            section.images[f"Phase diagram of {label}"] = _png(figure)
    _draw_own(section, panels, along)
    if against or len(labels(data)) > 1:
        section.tables[1:1] = reversed(
            comparison_tables(data, against or labels(data)[0], along=along, full=False)
        )
    return section


def write_report(path: Path, title: str, sections: list[Section], warning: str = "") -> None:
    """Everything from a store is escaped, and the page loads nothing from outside itself."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": shown, "base64": lambda data: base64.b64encode(data).decode()}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title=title,
        warning=warning,
        sections=sections,
        most_rows=MOST_ROWS,
        definition=definition,
        runs=runs,
    )
    path.write_text(page, encoding="utf-8")
