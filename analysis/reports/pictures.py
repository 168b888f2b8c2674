"""The figures that a report draws of any sweep, against the axis that the sweep varies."""

import io
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..figures.captions import named
from ..figures.charts import Painter, draw_panels, explain, set_title
from ..figures.diagrams import planes_of, plot_phase_diagram
from ..figures.legends import fit_legends
from ..figures.maps import planes, plot_fastest, plot_transitions
from ..figures.painters import measure_painter, part_of
from ..figures.panels import Panel, Scale, arranged
from ..figures.saving import settle
from ..figures.series import Abscissa, series_along, swept_axis
from ..figures.style import new_figure
from ..figures.traces import plot_trace
from ..reading.dataset import cells, varying
from ..reading.results import CELLS
from ..reading.variables import ERROR_DB, own_numbers, traces
from ..statistics.rates import recovery
from .methods import shows_error

DPI = 140
MOST_PANELS = 12
MOST_OWN_PANELS = 4  # for each of the user's numbers and traces
LEAST_FOR_PLANE = 3  # values along each side

Item = TypeVar("Item")


def _png(figure: Figure) -> bytes:
    fit_legends(figure)
    settle(figure)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DPI)
    return buffer.getvalue()


def _side_by_side(
    painters: list[Painter], panel: Panel, scale: Scale | None, abscissa: Abscissa
) -> bytes:
    slanted = sum(map(len, abscissa.ticks or ())) > 36
    figure, (axes,) = new_figure(1, len(painters), width=5.3, height=3.4 + slanted, dpi=DPI)
    figure.set_layout_engine("constrained", wspace=0.06)
    for ax, painter in zip(axes, painters, strict=True):
        draw_panels(painter, {ax: panel}, scale, abscissa)
    explain(list(axes), scale)
    return _png(figure)


def _is_plane(part: xr.Dataset) -> bool:
    columns, rows = (len(np.unique(part[key] / part["n"])) for key in "mk")
    lines = min(columns, rows) if len(np.unique(part["n"])) == 1 else columns
    return min(columns, rows) >= LEAST_FOR_PLANE and part.sizes["cell"] >= 2 * lines


def _planes(data: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    parts = (
        (plane.text(), data.isel(algorithm=plane.at[0][:1], cell=plane.at[1]))
        for plane in planes_of(data)
    )
    return [(title, part) for title, part in parts if _is_plane(part)]


def _maps(title: str, part: xr.Dataset) -> bytes:
    figure, ((left, right),) = new_figure(1, 2, width=5.3, height=4.2, dpi=DPI)
    set_title(plot_transitions(part, ax=left), title)
    set_title(plot_fastest(part, ax=right), "The fastest that succeeds")
    return _png(figure)


def _diagram(title: str, part: xr.Dataset, variables: list[str]) -> bytes:
    figure, (axes,) = new_figure(1, len(variables), width=5.3, height=4, dpi=DPI)
    for ax, variable in zip(axes, variables, strict=True):
        set_title(plot_phase_diagram(part, variable, ax=ax), title)
    return _png(figure)


def _trace(data: xr.Dataset, name: str, panel: Panel) -> bytes:
    """In the panel's cell where recovery is nearest one half."""
    part = part_of(data, panel.series)
    has = part[name].notnull().any([d for d in part[name].dims if d not in CELLS])
    chance = recovery(part)["probability"].where(has).mean("algorithm").values
    place, rows = int(np.nan_to_num(abs(chance - 0.5), nan=1).argmin()), cells(data)
    figure, ((ax,),) = new_figure(width=5.3, height=3.4, dpi=DPI)
    plot_trace(part.isel(cell=[place]), name, ax=ax)
    set_title(ax, named(cells(part)[place], varying(rows)))
    return _png(figure)


def pictures(data: xr.Dataset) -> tuple[dict[str, bytes], list[str]]:
    """PNG files' bytes by caption, and remarks on what is left out."""
    images, remarks = {}, []

    def first(items: list[Item], most: int, what: str) -> Iterator[tuple[int, Item]]:
        if len(items) > most:
            remarks.append(f"{what}: {most} of {len(items)} panels are drawn.")
        return enumerate(items[:most], 1)

    inexact = shows_error(data, counts := recovery(data))
    variables = [ERROR_DB, "recovered"] if inexact else ["recovered"]
    if data.sizes["algorithm"] > 1 and counts["successes"].any():
        shared = [(title, part) for title, part in planes(data).items() if _is_plane(part)]
        for number, (title, part) in first(shared, MOST_PANELS, "Maps"):
            images[f"50% curves and the fastest algorithm {number}"] = _maps(title, part)
    for number, (title, part) in first(_planes(data), MOST_PANELS, "Phase diagrams"):
        images[f"Phase diagram {number}"] = _diagram(title, part, variables)
    series, abscissa = series_along(data, swept_axis(data), None)
    panels, scale = arranged(series, split=True)
    painters = [measure_painter(data, variable, "median", theory=True) for variable in variables]
    caption = "Error and recovery curves" if inexact else "Recovery curves"
    for number, panel in first(panels, MOST_PANELS, caption):
        images[f"{caption} {number}"] = _side_by_side(painters, panel, scale, abscissa)
    vectors = traces(data)
    for name in (*own_numbers(data), *vectors):
        having = [panel for panel in panels if part_of(data, panel.series)[name].notnull().any()]
        means = [] if name in vectors else [measure_painter(data, name, "mean", theory=False)]
        for number, panel in first(having, MOST_OWN_PANELS, name):
            images[f"{name}, panel {number}"] = (
                _side_by_side(means, panel, scale, abscissa) if means else _trace(data, name, panel)
            )
    return images, remarks
