"""Several algorithms on one plane of m/n and k/m: their 50% curves, and the fastest of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb

from ..meaning.settings import is_noisy
from ..meaning.signals import is_built_in
from ..meaning.weighting import Floats
from ..reading.dataset import cells, labels, runs, varying, with_dimensions
from ..reading.options import knows_signal, timing_caution
from ..reading.planes import crossing_size, plane_ratios, within_plane
from ..reading.refusals import AnalysisError
from ..reading.variables import Level, Outcome, outcome_of
from ..statistics.crossings import Crossing
from ..statistics.rates import counted_along, counts_of, crossings, shortfall
from ..statistics.regions import contestants, fastest, region_size
from ..theory.planes import Line, own_line, plain_line
from .advantages import advantage
from .captions import literal, named, term
from .charts import Painter, Style, chart, explain, panel_axes, set_title
from .diagrams import tiles_along
from .legends import fit_legends
from .painters import BAR, part_of
from .series import Names, Series, grouped
from .style import finish, series_style

BAND: Style = {"linewidth": 4, "alpha": 0.3, "zorder": 1.5, "solid_capstyle": "butt"}
UNDECIDED, HATCH = "0.85", "////"
VIVID = {"#000000": "#8B4513", "#7F7F7F": "#A6A600"}  # Black and grey have other meanings here.
ARROW = 1.25  # An open end of an interval is an arrow, to this factor of the estimate.
NEARLY_SQUARE = 0.9  # Lines that agree up to this m/n are drawn as one.


def _colour(style: Style) -> str:
    return str(VIVID.get(style["color"], style["color"]))


def _plain(cell: dict[str, Any]) -> tuple[Line | None, str]:
    """Plain l1's threshold, and a name that says where it is only a reference."""
    exact = is_built_in(cell) and cell["matrix"] == "gaussian" and not cell.get("tail")
    what = r"$\ell_1$ threshold" if exact else r"Gaussian $\ell_1$ threshold"
    return plain_line(cell), what + (" without noise" if is_noisy(cell) else "")


def _threshold(ax: Axes, line: Line | None, label: str, style: Style) -> None:
    """Each line is drawn once, and each label is given once."""
    if line is None:
        return
    alpha, rho = line.alpha, line.beta / line.alpha
    drawn = [np.array(item.get_data()) for item in ax.lines if item.get_gid() == "threshold"]
    usual = alpha < NEARLY_SQUARE
    if not any(np.allclose(np.interp(alpha, *old)[usual], rho[usual], 0, 2e-3) for old in drawn):
        new = label not in ax.get_legend_handles_labels()[1]
        ax.plot(alpha, rho, gid="threshold", label=label if new else None, **style)


def _contenders(data: xr.Dataset, names: Names) -> list[Series]:
    """A series for each algorithm and plane, whose name says what it is told of the signal."""
    return [
        replace(item, name=", ".join(filter(None, [item.name, advantage(data, item)])))
        for item in grouped(data, names, within_plane(data))
    ]


def _frame(ax: Axes, data: xr.Dataset, top: float) -> None:
    right = max(1, (data["m"] / data["n"]).values.max())
    ax.set(xlim=(0, right), ylim=(0, max(1, top)), xlabel=term("delta").words)


def _interval(ax: Axes, place: Callable[[Any], Floats], found: Crossing, colour: str) -> None:
    """Along its curve, which ``place`` puts on the plane."""
    for end, factor in (found.low, 1 / ARROW), (found.high, ARROW):
        if 0 < end < np.inf:
            points = place(np.geomspace(found.estimate, end, 12))
            ax.plot(*points, color=colour, linewidth=BAR, gid="interval")
        else:
            tip, start = (tuple(place(found.estimate * f)) for f in (factor, 1))
            arrow = {"arrowstyle": "->", "color": colour, "linewidth": BAR, "shrinkA": 0}
            ax.annotate("", tip, start, arrowprops=arrow)


def _success(outcome: Outcome) -> str:
    return literal(str(outcome)) if outcome != "recovered" else "recovery"


def plot_transitions(
    data: xr.Dataset,
    variable: str = "recovered",
    *,
    at: float | None = None,
    theory: bool = True,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Each algorithm's 50% curve on the plane of m/n and k/m, with 95% intervals.

    Recovery succeeds below a curve. It is dashed if the algorithm is told k or part of the support,
    and dotted if it knows the signal. A triangle stands where a curve lies beyond the cells tried.

    Parameters
    ----------
    data
        A store's Dataset: a grid in ``delta`` and ``rho`` or in m and k, or an adaptive sweep.
    variable
        A verdict such as ``recovered``. With ``at``, a measure such as ``"error_db"``.
    at
        The value that the measure's median crosses, such as -20 for -20 dB.
    theory
        Whether to draw the threshold of plain l1, and an algorithm's own where it has another.
    names
        The legend's texts, as in `plot_recovery`.
    ax
        Where to draw. By default, a new figure, with panels if there are many curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    along = crossing_size(data := with_dimensions(data))
    data, outcome, counts = counted_along(data, variable, at, along)
    _, groups, found = crossings(data, outcome, counts, along, 0.95)
    rows, by_rho, tops = cells(data), "rho" in plane_ratios(data), [1.0]
    trials, successes = counts["trials"].values, counts["successes"].values
    beyond: set[Axes] = set()

    def place(group: list[int], size: Any) -> Floats:
        """The m/n and k/m of some points on a curve."""
        cell, size = rows[group[0]], np.asarray(size, float)
        m = size if along == "m" else np.full(size.shape, cell["m"])
        k = size if along == "k" else cell["rho"] * m if by_rho else cell["k"]
        return np.array([m / cell["n"], k / m])

    def outside(ax: Axes, a: int, group: list[int], colour: str) -> None:
        if len(tried := np.array(group)[trials[a, group] > 0]):
            above = 2 * successes[a, group].sum() >= trials[a, group].sum()
            point = place(group, rows[tried[-1 if above == (along == "k") else 0]][along])
            look: Style = {"color": colour, "fillstyle": "none", "clip_on": False}
            ax.plot(*point, "^" if above else "v", **look)
            beyond.add(ax)
            tops.append(point[1])

    def draw(ax: Axes, series: Series, style: Style) -> dict[str, str]:
        a, own, colour = series.at[0][0], set(series.at[1]), _colour(style)
        ours = [c for c, group in enumerate(groups) if group[0] in own]
        ours.sort(key=lambda c: tuple(place(groups[c], rows[0]["n"])))
        points = np.full((2, len(ours)), np.nan)
        for i, c in enumerate(ours):
            if np.isnan(middle := (item := found[a][c]).estimate):
                outside(ax, a, groups[c], colour)
                continue
            points[:, i] = place(groups[c], middle)
            _interval(ax, partial(place, groups[c]), item, colour)
        tops.append(1.03 * np.nanmax(points[1], initial=0))
        dashes = ":" if knows_signal(data)[a] else "--" if advantage(data, series) else "-"
        look: Style = style | {"linestyle": dashes, "color": colour}
        ax.errorbar(points[0], points[1], **look)
        if theory:
            _threshold(ax, *_plain(rows[series.at[1][0]]), BAND | {"color": "black"})
            weighted = own_line(data.isel(algorithm=[a], cell=series.at[1]))
            _threshold(ax, weighted, "own threshold, in its colour", BAND | {"color": colour})
        return {}

    def close(ax: Axes, series: list[Series]) -> str:
        _frame(ax, data, max(tops))
        notes = [shortfall(part_of(counts, series))]
        if ax in beyond:
            notes.append("At a hollow triangle, the curve lies beyond the cells tried.")
        return " ".join(filter(None, notes))

    point = f"the median {_success(outcome)}" if isinstance(outcome, Level) else ""
    label = f"{term('rho').words} {f'where {point}' if point else f'at 50% {_success(outcome)}'}"
    return chart(Painter(label, draw, close), _contenders(data, names), None, ax)


def _tiles(data: xr.Dataset) -> list[Floats]:
    """Each cell's outline on the plane of m/n and k/m."""
    along = region_size(data)
    tiles = tiles_along(data, along)
    if along == "k":
        return tiles
    steps = np.linspace(0, 1, 6)[:-1, None, None]  # Lines of equal k are curved here.
    dense = ((t + steps * (np.roll(t, -1, 0) - t)).swapaxes(0, 1).reshape(-1, 2) for t in tiles)
    k, n = data["k"].values, data["n"].values  # A row says little about any other k.
    least, most = (1e-6, ((k - 0.5) / n).min()), (np.inf, ((k + 0.5) / n).max())
    return [np.c_[x, beta / x] for x, beta in (t.clip(least, most).T for t in dense)]


def _patch(ax: Axes, label: str, **look: Any) -> None:
    look.setdefault("edgecolor", "0.3")
    ax.fill([np.nan], [np.nan], label=label, linewidth=0.5, **look)


def _regions(ax: Axes, data: xr.Dataset, found: xr.Dataset, texts: list[str]) -> None:
    best, tiles = found["fastest"].values, _tiles(data)
    won, possible = (found[name].any("algorithm").values for name in ("fastest", "contends"))
    shades = [0.25 + 0.75 * np.array(to_rgb(_colour(series_style(a)))) for a in range(len(best))]
    faces = [
        to_rgb(tuple(shades[a]) if wins else UNDECIDED if may else "white")
        for a, wins, may in zip(best.argmax(axis=0), won, possible, strict=True)
    ]
    ax.add_collection(PolyCollection(tiles, facecolors=faces, edgecolors=faces, linewidths=0.2))
    doubtful = [tiles[c] for c in np.flatnonzero(won & ~found["clear"].values.any(axis=0))]
    lines: Style = {"facecolors": "none", "linewidths": 0, "zorder": 1.1}
    ax.add_collection(PolyCollection(doubtful, edgecolors="white", hatch=HATCH, **lines))
    hopeless = [tiles[c] for c in np.flatnonzero(~possible)]
    ax.add_collection(PolyCollection(hopeless, edgecolors="0.6", hatch="..", **lines))
    for a in np.flatnonzero(best.any(axis=1)):
        _patch(ax, texts[a], facecolor=tuple(shades[a]))
    if doubtful:
        _patch(ax, "not clearly the fastest", facecolor="0.55", edgecolor="white", hatch=HATCH)
    if (possible & ~won).any():
        _patch(ax, "unclear if any succeeds", facecolor=UNDECIDED)
    if hopeless:
        _patch(ax, "none succeeds", facecolor="white", edgecolor="0.6", hatch="..")


def _fairness(data: xr.Dataset, found: xr.Dataset) -> list[str]:
    """In words, who is missing from the map, and whether the times are comparable."""
    names, entered = np.array([*map(literal, labels(data))]), contestants(data)
    kinds = {
        "Nowhere the fastest": entered & ~found["fastest"].values.any(axis=1),
        "Left out for knowing x": ~entered,
    }
    notes = [f"{what}: {', '.join(names[which])}." for what, which in kinds.items() if which.any()]
    if len({worker.get("cpu") for run in runs(data) for worker in run["workers"]}) > 1:
        notes.append("The store's times come from different processors.")
    return [*notes, literal(timing_caution(data))]


def plot_fastest(
    data: xr.Dataset,
    variable: str = "recovered",
    *,
    at: float | None = None,
    theory: bool = True,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """The plane of m/n and k/m, coloured by the `fastest` algorithm that succeeds in each cell.

    A tile is hatched unless that algorithm surely succeeds and is clearly the fastest. Each value
    of any further key has a panel.

    Parameters
    ----------
    data
        A store's Dataset: a grid in ``delta`` and ``rho`` or in m and k, or an adaptive sweep.
    variable
        A verdict such as ``recovered``. With ``at``, a measure such as ``"error_db"``.
    at
        The value that the measure must reach, such as -20 for -20 dB.
    theory
        Whether to draw the threshold of plain l1.
    names
        The legend's texts: one for each algorithm, or a mapping from old to new.
    ax
        Where to draw, if there is only one panel. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    data = with_dimensions(data)
    parts = planes(data)
    if ax is not None and len(parts) > 1:
        raise AnalysisError(f"one ax shows one of {'; '.join(parts)}; select it, or give no ax")
    axes = panel_axes(len(parts), sharey=True) if ax is None else [ax]
    for each, (title, part) in zip(axes, parts.items(), strict=True):
        found = fastest(part, variable, at=at)
        _regions(each, part, found, [item.text() for item in _contenders(part, names)])
        if theory:
            _threshold(each, *_plain(cells(part)[0]), {"color": "black", "linewidth": 1.3})
        _frame(each, part, 1)
        counts = counts_of(part, outcome_of(variable, at))
        note = " ".join(filter(None, [*_fairness(part, found), shortfall(counts)]))
        finish(each, term("delta").words, term("rho").words, note, legend=False)
        each.grid(False)
        set_title(each, title)
    explain(axes, None)
    if ax is None:
        fit_legends(axes[0].figure)
    return axes[0]


def planes(data: xr.Dataset) -> dict[str, xr.Dataset]:
    """All the algorithms on each plane of sizes, by the values that tell the planes apart."""
    moving, groups = within_plane(data), dict[Any, list[int]]()
    rows = [{k: v for k, v in row.items() if k not in moving} for row in cells(data)]
    for place, row in enumerate(rows):
        groups.setdefault(tuple(row.values()), []).append(place)
    keys = varying([rows[group[0]] for group in groups.values()])
    return {named(rows[group[0]], keys): data.isel(cell=group) for group in groups.values()}
