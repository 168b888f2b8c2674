"""The short vectors that a user's algorithm returns, such as its error at each iteration."""

from __future__ import annotations

import warnings

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..meaning.statuses import TrialStatus
from ..meaning.weighting import Floats
from ..reading.dataset import with_dimensions
from ..reading.refusals import AnalysisError
from ..reading.variables import trace_values
from ..statistics.rates import recovery, shortfall
from .captions import literal
from .charts import Painter, Style, chart
from .painters import part_of
from .series import Names, Series, grouped
from .style import suits_log


def _held(traces: Floats) -> tuple[Floats, Floats]:
    """The traces that exist, each keeping its last value to the longest's end; their lengths."""
    steps = np.arange(traces.shape[1])
    lengths = np.where(np.isnan(traces), 0, steps + 1).max(axis=1, initial=0)
    places = np.minimum(steps[: lengths.max(initial=0)], lengths[lengths > 0, None] - 1)
    return np.take_along_axis(traces[lengths > 0], places, axis=1), lengths[lengths > 0]


def plot_trace(
    data: xr.Dataset,
    name: str,
    *,
    band: float = 0.8,
    log: bool | None = None,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """A trace's median over the seeds, step by step, for each algorithm and cell that has it.

    A trace that has ended keeps its last value, since leaving it out would show only the slow
    trials at the late steps. The line is dotted once more than half of the traces have ended.

    Parameters
    ----------
    data
        A store's Dataset. Use `select` to keep a few cells.
    name
        The key under which an algorithm returned the vector.
    band
        The central share of the trials to shade. It is their spread, not a confidence interval.
    log
        Whether the vertical axis is logarithmic. By default it is if no value drawn is negative
        and they span a factor of 100. A zero then falls off the bottom.
    names
        The legend's texts, as in `plot_recovery`.
    ax
        Where to draw. By default, a new figure, with panels if there are many curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    if not 0 <= band <= 1:
        raise AnalysisError(f"band={band} must lie between 0 and 1")
    data = with_dimensions(data)
    values, counts = trace_values(data, name), recovery(data)
    has = ~np.isnan(values).all(axis=3)
    absent = np.count_nonzero((data["status"].values == TrialStatus.DONE) & ~has)
    drawn, ended = [np.empty(0)], set[Axes]()

    def draw(ax: Axes, series: Series, style: Style) -> dict[str, str]:
        held, lengths = _held(values[series.at][0])
        if not len(held):
            return {}
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A step of NaN.
            median = np.nanmedian(held, axis=0)
            ends = np.nanquantile(held, [0.5 - band / 2, 0.5 + band / 2], 0, method="inverted_cdf")
        steps, colour = np.arange(held.shape[1]), style["color"]
        solid = int(np.sort(lengths)[len(lengths) // 2])
        ax.fill_between(steps, ends[0], ends[1], color=colour, alpha=0.15, linewidth=0)
        ax.plot(steps[:solid], median[:solid], markevery=[-1], **style)
        ax.plot(steps[solid - 1 :], median[solid - 1 :], ":", color=colour)
        drawn.extend([median, *ends])
        if lengths.min() < len(steps):
            ended.add(ax)
        return {}

    def close(ax: Axes, series: list[Series]) -> str:
        if suits_log(np.concatenate(drawn)) if log is None else log:
            ax.set_yscale("log")
        ax.set_xlabel("step")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        left_out = shortfall(part_of(counts, series), intervals=False)
        notes = [f"Median and central {band:.0%}.", left_out]
        if ax in ended:
            notes.append("An ended trace keeps its last value; dotted where most have ended.")
        if absent:
            notes.append(f"Trials without this trace, left out: {absent:,}.")
        return " ".join(filter(None, notes))

    return chart(Painter(literal(name), draw, close), grouped(data, names), None, ax)
