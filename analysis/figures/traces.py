"""The short vectors that a user's algorithm returns, such as its error at each iteration."""

from __future__ import annotations

import warnings

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..meaning.statuses import TrialStatus
from ..meaning.weighting import Floats
from ..reading.dataset import cells, varying, with_dimensions
from ..reading.refusals import AnalysisError
from ..reading.variables import trace_values
from ..statistics.rates import shortfall
from .plots import Names, legend_texts
from .style import axes_or_new, finish, literal, named, series_style, suits_log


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
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    if not 0 <= band <= 1:
        raise AnalysisError(f"band={band} must lie between 0 and 1")
    data = with_dimensions(data)
    values, rows, ax = trace_values(data, name), cells(data), axes_or_new(ax)
    differing = varying(rows)
    texts = legend_texts(data, [named(row, differing) for row in rows], names)
    drawn, ended, absent = (
        [np.empty(0)],
        False,
        int(np.sum(data["status"].values == TrialStatus.DONE)),
    )
    for place, text in enumerate(texts):
        held, lengths = _held(values[divmod(place, len(rows))])
        if not len(held):
            continue
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A step of NaN.
            median = np.nanmedian(held, axis=0)
            ends = np.nanquantile(held, [0.5 - band / 2, 0.5 + band / 2], 0, method="inverted_cdf")
        steps, colour = np.arange(held.shape[1]), series_style(place)["color"]
        solid = int(np.sort(lengths)[len(lengths) // 2])
        ax.fill_between(steps, ends[0], ends[1], color=colour, alpha=0.15, linewidth=0)
        ax.plot(steps[:solid], median[:solid], ".-", color=colour, markevery=[-1], label=text)
        ax.plot(steps[solid - 1 :], median[solid - 1 :], ":", color=colour)
        drawn += [median, *ends]
        ended, absent = ended or lengths.min() < len(steps), absent - len(held)
    if suits_log(np.concatenate(drawn)) if log is None else log:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    notes = [f"Median and central {band:.0%}.", shortfall(data, intervals=False)]
    if ended:
        notes.append("An ended trace keeps its last value; dotted where most have ended.")
    if absent:
        notes.append(f"Trials without this trace, left out: {absent:,}.")
    return finish(ax, "step", literal(name), " ".join(filter(None, notes)))
