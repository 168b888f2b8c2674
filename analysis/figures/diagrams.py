"""Phase diagrams, and the threshold curves that are drawn on them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from ..meaning.signals import is_nonnegative
from ..meaning.weighting import Floats
from ..reading.dataset import (
    cells,
    curves,
    definition,
    labels,
    ratios_in,
    row_dimension,
    varying,
    with_dimensions,
)
from ..reading.options import knows_signal
from ..reading.refusals import AnalysisError
from ..reading.variables import ERROR_DB, FLOOR_DB, is_criterion, is_verdict, own_numbers
from ..statistics.medians import errors
from ..statistics.rates import recovery, shortfall, transitions
from ..theory.programs import obstacle, program_of
from ..theory.thresholds import weak_threshold
from .captions import Term, axis_label, literal, term
from .charts import Painter, Style, chart, explain, panel_axes, set_title
from .legends import fit_legends
from .series import Key, Names, Series, grouped, renamed
from .style import finish


def threshold_curve(**pattern: Any) -> tuple[Floats, Floats]:
    """m/n and k/n along a `weak_threshold`."""
    most = 1 / (2 - pattern["known_fraction"]) if pattern.get("hidden") else 1.0
    beta = most * np.r_[np.geomspace(1e-5, 0.02, 25), np.linspace(0.03, 1, 80)]
    return weak_threshold(beta, **pattern), beta


def plot_thresholds(
    known_fractions: Iterable[float] = (0.0,),
    *,
    hidden: bool = False,
    nonnegative: bool = False,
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
            known_fraction=fractions[series.at[0][0]], hidden=hidden, nonnegative=nonnegative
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


def _pattern(data: xr.Dataset) -> dict[str, Any] | None:
    """The arguments of the one `weak_threshold` that describes all the cells, if there is one."""
    sweep, rows = definition(data), cells(data)
    algorithm = sweep["algorithms"][labels(data)[0]]
    given = rows[0] | algorithm["options"]
    if not program_of(algorithm).weak or obstacle(
        rows[0], algorithm, sweep["criterion"], matrix=False
    ):
        return None
    weighted = given["known_weight"] and (given["known_fraction"] or given["hidden"])
    counted = "known" in algorithm["options"] or len({row["known_fraction"] for row in rows}) > 1
    if (
        weighted
        or counted
        or given["groups"]
        or "group_weights" in given
        or (given["wrong"] and not given["hidden"])
    ):
        return None
    return {key: given[key] for key in ("known_fraction", "hidden")} | {
        "nonnegative": is_nonnegative(given)
    }


def _ratios(data: xr.Dataset) -> list[str]:
    """Which of delta and rho set the sizes of every cell or curve."""
    return [key for key in ratios_in(cells(data, row_dimension(data))) if data[key].all()]


def _across(data: xr.Dataset) -> Floats:
    return np.asarray(data["delta"] if "delta" in _ratios(data) else data["m"] / data["n"])


def _tiles(data: xr.Dataset) -> tuple[str, list[Floats]]:
    """The key that runs within each column or row of tiles, and each cell's corners."""
    n, k, m = (data[name].values for name in "nkm")
    across = _across(data)
    if "rho" in _ratios(data):
        along, inner, outer = "rho", data["rho"].values, across
    elif len(curves(data, "k")[1]) <= len(curves(data, "m")[1]):
        along, inner, outer = "k", k / m, across
    else:
        along, inner, outer = "m", across, k / n
    levels = np.unique(outer)
    sides, tiles = _edges(levels, 0.05), {}
    for group in curves(data, along)[1]:
        level, ends = levels.searchsorted(outer[group[0]]), _edges(inner[group], 0.02)
        for cell, (start, stop) in zip(group, pairwise(ends), strict=True):
            corners = np.array(
                [sides[[level, level + 1, level + 1, level]], [start, start, stop, stop]]
            ).T
            tiles[cell] = corners[:, ::-1] if along == "m" else corners
    return along, [tiles[cell] for cell in sorted(tiles)]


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
        ax.errorbar(_across(found), middle, reach, **style)


def _diagram(ax: Axes, data: xr.Dataset, variable: str, values: Floats, colours: Style) -> Any:
    """Draw one algorithm's plane, and give its tiles."""
    (along, tiles), verdict = _tiles(data), is_verdict(data, variable)
    painted = PolyCollection(tiles, array=values, edgecolors="face", linewidths=0.2, **colours)
    ax.add_collection(painted)
    if pattern := _pattern(data):
        alpha, beta = threshold_curve(**pattern)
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
    rows = cells(data)
    ratios = ratios_in(rows)
    told = varying([{key: v for key, v in row.items() if key not in ratios} for row in rows])
    merged = [key for key in rows[0] if key in ("n", "k", "m") or key not in told]
    # Sizes that each cover their own columns make one plane, as in Stojnic's Fig. 5.
    columns = set(zip(_across(data), data["n"].values, strict=True))
    if len(columns) > len(dict(columns)):
        merged.remove("n")
    return grouped(data, names, merged)
