"""How a probability or a measure is drawn: its points, intervals and prediction."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..meaning.statuses import TrialStatus
from ..meaning.weighting import Floats
from ..reading.options import timing_caution
from ..reading.variables import (
    ERROR_DB,
    FLOOR_DB,
    directions,
    is_criterion,
    is_verdict,
    measured,
    own_numbers,
    rounding,
)
from ..statistics.means import mean_interval
from ..statistics.medians import errors
from ..statistics.rates import recovery, shortfall
from ..theory.predictions import expected, expected_errors
from .captions import axis_label, literal, term
from .charts import Painter, Style, legend_entry
from .series import Series
from .style import suits_log

BAR = 0.7  # an interval's width, in points
LEVEL = "interval of a level line"


def _drawn(series: list[Series]) -> tuple[Any, Any]:
    """The algorithms and cells of all their points."""
    algorithms, cells = np.concatenate([item.at for item in series], axis=1)
    return algorithms, cells


def part_of(counts: xr.Dataset, series: list[Series]) -> xr.Dataset:
    """`recovery`'s counts for what one panel shows."""
    algorithms, cells = _drawn(series)
    return counts.isel(algorithm=np.unique(algorithms), cell=np.unique(cells))


def _level(ax: Axes, found: Floats, style: Style) -> None:
    """A series with one value for the whole axis. Its interval stands in the right margin."""
    (value, low, high), colour = found[:, 0], style["color"]
    legend_entry(ax, style | {"marker": "", "linestyle": "--"})
    if np.isfinite(value):
        ax.axhline(value, color=colour, linestyle="--", linewidth=1.1)
    elif value == np.inf:
        ax.plot([0, 1], [1, 1], "^--", color=colour, transform=ax.transAxes, clip_on=False)
    if np.isfinite([low, high]).all():  # Bands would muddy each other, and the curves.
        place = 1.01 + 0.02 * sum(line.get_gid() == LEVEL for line in ax.lines)
        beside: Style = {"transform": ax.get_yaxis_transform(), "clip_on": False, "gid": LEVEL}
        ax.plot([place] * 2, [low, high], "_-", color=colour, linewidth=BAR, markersize=3, **beside)


def _points(ax: Axes, x: Floats, found: Floats, style: Style) -> None:
    """Values with their intervals. Nothing that is infinite, or has no estimate, goes unseen."""
    (value, low, high), colour = found, style["color"]
    seen, finite = ~np.isnan(value), np.where(np.isfinite(found), found, np.nan)
    reach = np.nan_to_num(np.maximum([finite[0] - finite[1], finite[2] - finite[0]], 0))
    ax.errorbar(x[seen], finite[0, seen], reach[:, seen], elinewidth=BAR, **style)
    upright: Style = {"transform": ax.get_xaxis_transform(), "color": colour, "clip_on": False}
    for place in x[~seen & ~np.isnan(low)]:  # All its trials ended without a verdict.
        ax.axvline(place, color=colour, linewidth=BAR)
    for edge, marker, sign in (1, "^", 1), (0, "v", -1):
        if len(beyond := x[value == sign * np.inf]):
            ax.plot(beyond, np.full(len(beyond), edge), marker, **upright)
        for i in np.flatnonzero(np.isfinite(value) & ((low, high)[edge] == sign * np.inf)):
            arrow = {"arrowstyle": "->", "color": colour, "linewidth": BAR, "shrinkB": 0}
            ends: Style = {"xycoords": ("data", "axes fraction"), "textcoords": "data"}
            ax.annotate("", (x[i], edge), (x[i], value[i]), arrowprops=arrow, **ends)


def _curve(ax: Axes, series: Series, found: Floats, theory: Floats | None, style: Style) -> bool:
    """Draw a series beside its prediction, and say whether it has one.

    Where solid lines are predictions, points that have none are joined by dashes.
    """
    predicted = theory is not None and bool(np.isfinite(theory[series.at]).any())
    if series.x is None:
        _level(ax, found, style)
        if theory is not None and predicted:
            ax.axhline(theory[series.at][0], color=style["color"], linewidth=BAR)
        return predicted
    if theory is not None and predicted:
        line, colour = theory[series.at], style["color"]
        if "linestyle" in style:  # The places are not on one scale.
            ax.hlines(line, series.x - 0.1, series.x + 0.1, colour, linewidth=1.1)
        else:
            gaps = np.r_[True, ~np.isfinite(line), True]
            lone = (gaps[:-2] & gaps[2:]).tolist()  # A line needs two points.
            dash: Style = {"marker": "_", "markersize": 12, "markevery": lone} if any(lone) else {}
            ax.plot(series.x, line, color=colour, linewidth=1.1, **dash)
    joined = "-" if theory is None or not np.isfinite(theory).any() else "--"
    _points(ax, series.x, found, {"linestyle": "" if predicted else joined} | style)
    return predicted


def recovery_painter(data: xr.Dataset, variable: str, theory: bool) -> Painter:
    counts, sizes = recovery(data, variable), data["m"].values
    found = np.array([counts[name].values for name in ("probability", "low", "high")])
    # Theory knows the sweep's criteria, and not a verdict that the user has made since.
    prediction = expected(data, variable) if theory and is_criterion(variable) else None
    chances = None if prediction is None else prediction["probability"].values

    def draw(ax: Axes, series: Series, style: Style) -> dict[str, str]:
        keys = {}
        if _curve(ax, series, found[:, *series.at], chances, style):
            keys["finite-$n$ prediction"] = "-"
        if prediction is None or series.x is None or series.shaded or "linestyle" in style:
            return keys
        gap = sizes[series.at[1]] - prediction["threshold"].values[series.at]
        for i in np.flatnonzero((gap[:-1] <= 0) & (gap[1:] > 0) | (gap[:-1] > 0) & (gap[1:] <= 0)):
            share = gap[i] / (gap[i] - gap[i + 1]) if np.isfinite(gap[i]) else 1.0
            place = series.x[i] + share * (series.x[i + 1] - series.x[i])
            ax.axvline(place, color=style["color"], linestyle=":", linewidth=1)
            gaussian = data["matrix"].values[series.at[1][0]] == "gaussian"
            keys["asymptotic threshold" if gaussian else "Gaussian reference"] = ":"
        return keys

    def close(ax: Axes, series: list[Series]) -> str:
        ax.set_ylim(-0.03, 1.03)
        return shortfall(part_of(counts, series))

    outcome = "recovery" if is_criterion(variable) else literal(variable)
    return Painter(f"probability of {outcome}", draw, close)


def _means(values: Floats, variable: str, cost: bool) -> Floats:
    """The mean and its interval in each cell of a curve. A ``cost`` is better when smaller."""
    finite = values[np.isfinite(values)]
    limits = (float(finite.min()), float(finite.max())) if len(finite) and cost else None
    # A cell whose trials all agree may yet hide a rare one like those elsewhere on the curve.
    alike = np.fmax.reduce(values, axis=1) <= np.fmin.reduce(values, axis=1) + rounding(variable)
    found = np.array(
        [
            mean_interval(row, limits=limits if same else None)
            for row, same in zip(values, alike, strict=True)
        ]
    ).T
    return found if (finite < 0).any() else np.maximum(found, 0)


def measure_painter(data: xr.Dataset, variable: str, average: str, theory: bool) -> Painter:
    """The ``"median"`` or ``"mean"``. That of a verdict is its probability."""
    values = measured(data, variable)
    absent = np.count_nonzero(np.isnan(values) & (data["status"].values == TrialStatus.DONE), 2)
    if is_criterion(variable) or (is_verdict(data, variable) and not absent.any()):
        return recovery_painter(data, variable, theory)
    counts, medians, centres = recovery(data), None, np.full(absent.shape, np.nan)
    if average == "median":
        medians = errors(data, variable).to_dataarray().values[:3]
    predicted = None
    if theory and variable in (ERROR_DB, "relative_error"):
        predicted = expected_errors(data)[ERROR_DB].values
        predicted = predicted if variable == ERROR_DB else 10 ** (predicted / 20)

    def draw(ax: Axes, series: Series, style: Style) -> dict[str, str]:
        if absent[series.at].any() and np.isnan(values[series.at]).all():
            return {}
        if medians is None:
            found = _means(values[series.at], variable, directions(data).get(variable) == "smaller")
        else:
            found = medians[:, *series.at]
        centres[series.at] = found[0]
        return (
            {"state-evolution prediction": "-"}
            if _curve(ax, series, found, predicted, style)
            else {}
        )

    def close(ax: Axes, series: list[Series]) -> str:
        shown = centres[_drawn(series)]
        notes = [shortfall(part_of(counts, series), intervals=medians is not None)]
        notes.append(literal(timing_caution(data, variable)))
        if variable != ERROR_DB and not (centres <= 0).any() and suits_log(centres):
            ax.set_yscale("log")
        if variable == ERROR_DB and (values[_drawn(series)] <= FLOOR_DB).any():
            notes.append(f"An exact recovery counts as \N{MINUS SIGN}{-FLOOR_DB:g} dB.")
        if np.isinf(shown).any():
            notes.append(f"A triangle at the edge is an infinite {average}.")
        if missing := absent[_drawn(series)].sum():
            notes.append(f"Trials without this measure, left out: {missing:,}.")
        return " ".join(filter(None, notes))

    meant = term(variable, own=variable in own_numbers(data))
    return Painter(axis_label(meant, average), draw, close)
