"""The look of the figures: colours, markers, sizes and scales."""

from __future__ import annotations

from math import ceil
from textwrap import wrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..meaning.weighting import Floats
from .legends import legend_under
from .saving import DPI

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and two more.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#7F7F7F",
    "#6A3D9A",
)
BESIDE_SHADES = ("#D55E00", "#000000", "#CC79A7", "#8B4513", "#E41A1C", "#7F7F7F", "#F781BF")
GREY = "0.35"
MARKERS = "os^Dv<>PXh"
GOLDEN = (5**0.5 - 1) / 2  # Steps of this share of a circle never meet, and stay far apart.


def series_style(index: int) -> dict[str, Any]:
    """Each has a colour of its own. Past the first few, the markers are also hollow or halved."""
    lap = index // len(COLOURS)
    colour = to_hex(tuple(hsv_to_rgb((index * GOLDEN % 1, 0.85, (0.6, 0.85)[index % 2]))))
    return {
        "color": colour if lap else COLOURS[index],
        "marker": MARKERS[index % len(MARKERS)],
        "fillstyle": ("full", "none", "left", "top")[lap % 4],
        "markersize": 4.5 if lap else 3.5,
        "linewidth": 1.1,
    }


def shades(count: int) -> list[str]:
    """Colours in order, from dark to light, without the yellow that is lost on white paper."""
    return [to_hex(colour) for colour in mpl.colormaps["viridis"](np.linspace(0, 0.9, count))]


def blank_figure(width: float, height: float, dpi: float = DPI) -> Figure:
    """A figure for a file. With one renderer from first to last, each text is measured once."""
    figure = Figure(figsize=(width, height), dpi=dpi, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    height: float = 3.2,
    width: float = 4.2,
    dpi: float = DPI,
    **sharing: Any,
) -> tuple[Figure, Any]:
    """A figure that pyplot does not know, and its grid of axes."""
    figure = blank_figure(width * columns, height * rows + 0.3, dpi)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def new_axes(count: int = 1, **sharing: Any) -> list[Axes]:
    """Panels in rows, on a figure of pyplot's so that a notebook shows it."""
    import matplotlib.pyplot as plt

    rows = ceil(count / (2 if count == 4 else 3 if count <= 9 else 4))
    columns = ceil(count / rows)
    size = (5.5, 3.8) if count == 1 else (3.5 * columns + 0.7, 2.9 * rows + 0.2)
    _, grid = plt.subplots(
        rows, columns, figsize=size, layout="constrained", squeeze=False, **sharing
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return list(grid.flat[:count])


def finish(ax: Axes, x: str, y: str, note: str = "", *, legend: bool = True) -> Axes:
    """Label and tidy the axes. A ``note``, on trials without a verdict, goes under them."""
    ax.set_xlabel("\n".join(filter(None, [x, *wrap(note, 46)])))
    ax.set_ylabel(y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    if legend:
        legend_under(ax)
    return ax


def _unevenness(values: Floats) -> float:
    steps = np.diff(values)
    return float(steps.std() / steps.mean())


def spread_axis(ax: Axes, places: Floats) -> bool:
    """Make the horizontal axis logarithmic, if the sorted ``places`` are spread geometrically.

    They are if they span a factor of 8, and their logarithms are the more evenly spaced by half.
    A zero gets a short linear stretch of its own.
    """
    positive = places[places > 0]
    if len(positive) < 3 or places[0] < 0 or positive[-1] < 8 * positive[0]:
        return False
    if _unevenness(np.log(positive)) >= _unevenness(places) / 2:
        return False
    if places[0] == 0:
        ax.set_xscale("symlog", linthresh=positive[0], linscale=0.5)
        ax.set_xlim(-0.3 * positive[0], 1.3 * positive[-1])
    else:
        ax.set_xscale("log")
    if len(places) <= 7:
        ax.set_xticks(places)
        ax.set_xticks([], minor=True)
    elif places[0] > 0 and positive[-1] < 100 * positive[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:.5g}" if positive[0] >= 1 else "{x:.3g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    return True


def suits_log(values: Any) -> bool:
    """Whether none is negative, and the positive ones span two orders of magnitude."""
    positive = values[(values > 0) & (values < float("inf"))]
    return bool(len(positive) and not (values < 0).any() and positive.max() >= 100 * positive.min())
