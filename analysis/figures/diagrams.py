"""Phase diagrams, and the threshold curves that are drawn on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from ..meaning.weighting import Floats
from ..reading.dataset import (
    curves,
    labels,
    with_dimensions,
)
from ..reading.options import knows_signal
from ..reading.planes import across, crossing_size, plane_ratios, within_plane
from ..reading.refusals import AnalysisError
from ..reading.variables import ERROR_DB, FLOOR_DB, is_criterion, is_verdict, own_numbers
from ..statistics.medians import errors
from ..statistics.rates import recovery, shortfall, transitions
from ..theory.planes import own_line, threshold_curve
from .captions import Term, axis_label, literal, term
from .charts import Painter, Style, chart, explain, panel_axes, set_title
from .legends import fit_legends
from .series import Key, Names, Series, grouped, renamed
from .style import finish


def plot_thresholds(
    known_fractions: Iterable[float] = (0.0,),
    *,
    hidden: bool = False,
    nonnegative: bool = False,
    block: int = 1,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Weak thresholds in the plane of m/n and k/m. Recovery succeeds below a curve.

    Parameters
    ----------
    known_fractions
        The known shares of the support, one for each curve.
    hidden
        Whether the known indices are hidden in a set of size k.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.
    block
        The real entries in a block; 2 for complex entries.
    names
        The legend's texts: a list, or a mapping from old to new.
    ax
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    fractions = [float(fraction) for fraction in known_fractions]
    key = Key("known_fraction", True, Term(f"{'hidden' if hidden else 'known'} fraction"))
    series = [Series((np.array([i]),) * 2, None, "", {key: f}) for i, f in enumerate(fractions)]

    def draw(ax: Axes, series: Series, style: Style) -> dict[str, str]:
        alpha, beta = threshold_curve(
            known_fraction=fractions[series.at[0][0]],
            hidden=hidden,
            nonnegative=nonnegative,
            block=block,
        )
        ax.plot(alpha, beta / alpha, color=style["color"], label=style["label"])
        return {}

    def close(ax: Axes, series: list[Series]) -> str:
        ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="$m/n$")
        return ""

    series = renamed(series, names, [{} for _ in series])
    return chart(Painter("$k/m$", draw, close), series, None, ax or panel_axes(1)[0])


def _edges(centres: Floats, lone: float) -> Floats:
    gaps = np.diff(centres) if len(centres) > 1 else np.array([lone])
    ends = centres[0] - gaps[0] / 2, centres[-1] + gaps[-1] / 2
    return np.concatenate((ends[:1], centres[:-1] + np.diff(centres) / 2, ends[1:]))


def _diagram_axis(data: xr.Dataset) -> str:
    """The key that runs within each column or row of tiles."""
    return "rho" if "rho" in plane_ratios(data) else crossing_size(data)


def tiles_along(data: xr.Dataset, along: str) -> list[Floats]:
    """Each cell's corners. Up the plane runs rho, k/m or, along m, k/n."""
    n, k, m = (data[name].values for name in "nkm")
    if along == "m":
        inner, outer = across(data), k / n
    else:
        inner, outer = data["rho"].values if along == "rho" else k / m, across(data)
    levels = np.unique(outer)
    sides, tiles = _edges(levels, 0.05), {}
    for group in curves(data, along)[1]:
        level, ends = levels.searchsorted(outer[group[0]]), _edges(inner[group], 0.02)
        for cell, (start, stop) in zip(group, pairwise(ends), strict=True):
            corners = np.array(
                [sides[[level, level + 1, level + 1, level]], [start, start, stop, stop]]
            ).T
            tiles[cell] = corners[:, ::-1] if along == "m" else corners
    return [tiles[cell] for cell in sorted(tiles)]


def _mark_transitions(ax: Axes, found: xr.Dataset, along: str) -> None:
    n = found["n"].values
    unit = 1 if along == "rho" else found["m"].values if along == "k" else n
    middle, low, high = (found[name].values[0] / unit for name in (f"{along}50", "low", "high"))
    reach = np.clip([middle - low, high - middle], 0, 1)
    style: Style = {"color": "black", "markerfacecolor": "white", "markersize": 3.5, "fmt": "o"}
    style |= {"elinewidth": 0.8, "label": "simulated 50% point"}
    if along == "m":
        ax.errorbar(middle, found["k"].values / n, xerr=reach, **style)
    else:
        ax.errorbar(across(found), middle, reach, **style)


def _diagram(ax: Axes, data: xr.Dataset, variable: str, values: Floats, colours: Style) -> Any:
    """Draw one algorithm's plane, and give its tiles."""
    along, verdict = _diagram_axis(data), is_verdict(data, variable)
    tiles = tiles_along(data, along)
    painted = PolyCollection(tiles, array=values, edgecolors="face", linewidths=0.2, **colours)
    ax.add_collection(painted)
    if line := own_line(data):
        alpha, beta = line
        text = "weak threshold" if data["matrix"].item(0) == "gaussian" else "Gaussian reference"
        ax.plot(alpha, beta if along == "m" else beta / alpha, "k", linewidth=1.3, label=text)
    if verdict:
        _mark_transitions(ax, transitions(data, variable, along=along), along)
    ax.set(xlim=(0, max(1, (data["m"] / data["n"]).values.max())), ylim=(0, 1))
    x, y = (term(key).words for key in ("delta", "rho")) if along == "rho" else ("$m/n$", "$k/m$")
    note = shortfall(recovery(data, variable if verdict else "recovered"), intervals=verdict)
    finish(ax, x, "$k/n$" if along == "m" else y, note, legend=False)
    return painted


def _colouring(data: xr.Dataset, variable: str) -> tuple[Floats, Style, Style]:
    """Each cell's value, the tiles' colours and the colour bar's options."""
    if is_verdict(data, variable):
        outcome = "recovery" if is_criterion(variable) else literal(variable)
        colours = {"cmap": "RdYlBu", "norm": Normalize(0, 1)}
        chances = recovery(data, variable)["probability"].values
        return chances, colours, {"label": f"probability of {outcome}"}
    values = errors(data, variable).to_dataarray().values[0]
    label = axis_label(term(variable, own=variable in own_numbers(data)), "median")
    # Exact recoveries would take up most of the scale, and infinite errors all of it.
    exact = (values <= FLOOR_DB) & (variable == ERROR_DB)
    usual = values[np.isfinite(values) & ~exact]
    low, high = (usual.min(), usual.max()) if len(usual) else (FLOOR_DB, 0)
    below, above = (exact | (values == -np.inf)).any(), (values == np.inf).any()
    ends = ("neither", "min", "max", "both")[below + 2 * above]
    shades = mpl.colormaps["YlOrRd"].with_extremes(under="#9ECAE1", over="0.4")
    bar = {"label": label + ("; blue is exact" if exact.any() else ""), "extend": ends}
    margin = max(high - low, abs(low), 1)
    colours = {"cmap": shades, "norm": Normalize(low, high if high > low else low + 1)}
    return np.clip(values, low - margin, high + 2 * margin), colours, bar


def plot_phase_diagram(
    data: xr.Dataset, variable: str = "recovered", *, names: Names = None, ax: Axes | None = None
) -> Axes:
    """Recovery probabilities or median errors as tiles, with the 50% points and the threshold.

    The vertical axis is k/m for a grid of ``rho``, or if k runs within each m as in Stojnic's
    figures. Otherwise it is k/n. Each algorithm, and each value of any further key, has a panel.

    Parameters
    ----------
    data
        A store's Dataset, whose cells differ in k and m, or in ``delta`` and ``rho``.
    variable
        A verdict such as ``recovered``; or ``"error_db"`` or any measure, for its median.
    names
        The panels' titles, given as for the legend of `plot_recovery`.
    ax
        Where to draw, if there is only one panel. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    data = with_dimensions(data)
    planes = planes_of(data, names)
    if ax is not None and len(planes) > 1:
        others = {key.name for item in planes for key in item.facts if not key.option}
        differing = " and ".join([*["algorithm"][: len(labels(data)) - 1], *sorted(others)])
        raise AnalysisError(f"one ax shows one value of {differing}; select one, or give no ax")
    values, colours, bar = _colouring(data, variable)
    axes = panel_axes(len(planes), sharey=True) if ax is None else [ax]
    for each, plane in zip(axes, planes, strict=True):
        part = data.isel(algorithm=plane.at[0][:1], cell=plane.at[1])
        painted = _diagram(each, part, variable, values[plane.at], colours)
        if len(planes) > 1 or names is not None or any(knows_signal(part)):
            set_title(each, plane.text())
    axes[0].figure.colorbar(painted, ax=axes, **bar)
    explain(axes, None)
    if ax is None:
        fit_legends(axes[0].figure)
    return axes[0]


def planes_of(data: xr.Dataset, names: Names = None) -> list[Series]:
    """The algorithm and cells of each phase diagram."""
    planned = data["planned"].values > 0  # A search's algorithms each try cells of their own.
    planes = ((item, planned[item.at]) for item in grouped(data, names, within_plane(data)))
    return [replace(p, at=(p.at[0][own], p.at[1][own])) for p, own in planes if own.any()]
