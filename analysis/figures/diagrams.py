"""Phase diagrams, and the threshold curves that are drawn on them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import cycle, pairwise
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ..meaning.signals import is_nonnegative
from ..meaning.weighting import Floats
from ..reading.dataset import cells, curves, definition, labels, varying, with_dimensions
from ..statistics.rates import recovery, shortfall, transitions
from ..theory.programs import obstacle, program_of
from ..theory.thresholds import weak_threshold
from .style import COLOURS, axes_or_new, finish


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
    ax
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = axes_or_new(ax)
    for colour, fraction in zip(cycle(COLOURS), known_fractions):
        alpha, beta = threshold_curve(
            known_fraction=fraction, hidden=hidden, nonnegative=nonnegative
        )
        ax.plot(
            alpha,
            beta / alpha,
            color=colour,
            label=f"{'hidden' if hidden else 'known'} fraction {fraction:g}",
        )
    ax.set(xlim=(0, 1), ylim=(0, 1))
    return finish(ax, "$m/n$", "$k/m$", loc="lower right")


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


def plot_phase_diagram(
    data: xr.Dataset, variable: str = "recovered", *, ax: Axes | None = None
) -> Axes:
    """One algorithm's recovery probabilities as tiles, with the 50% points and the threshold.

    The vertical axis is k/m if k runs within each m, as in Stojnic's figures, and else k/n.

    Parameters
    ----------
    data
        One algorithm's trials, in cells that differ only in n, k and m.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    ax
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    data = with_dimensions(data)
    rows = cells(data)
    if others := ["algorithm"] * (len(labels(data)) > 1) + [
        k for k in varying(rows) if k not in "nkm"
    ]:
        raise ValueError(f"a phase diagram shows one value of {' and '.join(others)}; select one")
    ax, counts = axes_or_new(ax), recovery(data, variable)
    n, k, m = (data[name].values for name in "nkm")
    by_k = len(curves(data, "k")[1]) <= len(curves(data, "m")[1])
    groups = curves(data, "k" if by_k else "m")[1]
    inner, outer = (k / m, m / n) if by_k else (m / n, k / n)
    levels = np.unique(outer)
    sides, tiles = _edges(levels, 0.05), []
    for group in groups:
        level, ends = levels.searchsorted(outer[group[0]]), _edges(inner[group], 0.02)
        for start, stop in pairwise(ends):
            corners = np.array(
                [sides[[level, level + 1, level + 1, level]], [start, start, stop, stop]]
            ).T
            tiles.append(corners if by_k else corners[:, ::-1])
    chances = counts["probability"].values[0, np.concatenate(groups)]
    painted = PolyCollection(
        tiles, array=chances, cmap="RdYlBu", clim=(0, 1), edgecolors="face", linewidths=0.2
    )
    ax.add_collection(painted)
    ax.figure.colorbar(painted, ax=ax, label="probability of recovery")
    if pattern := _pattern(data):
        alpha, beta = threshold_curve(**pattern)
        text = "weak threshold" if rows[0]["matrix"] == "gaussian" else "Gaussian reference"
        ax.plot(alpha, beta / alpha if by_k else beta, color="black", linewidth=1.3, label=text)
    _mark_transitions(ax, transitions(data, variable, along="k" if by_k else "m"), by_k)
    ax.set(xlim=(0, max(1, (m / n).max())), ylim=(0, 1))
    return finish(
        ax,
        "$m/n$",
        "$k/m$" if by_k else "$k/n$",
        shortfall(counts),
        loc="lower right" if by_k else "upper left",
    )


def _mark_transitions(ax: Axes, found: xr.Dataset, by_k: bool) -> None:
    unit, n = found["m" if by_k else "n"].values, found["n"].values
    middle, low, high = (
        found[name].values[0] / unit for name in ("k50" if by_k else "m50", "low", "high")
    )
    errors = np.clip([middle - low, high - middle], 0, 1)
    style = {
        "fmt": "o",
        "color": "black",
        "markerfacecolor": "white",
        "markersize": 3.5,
        "elinewidth": 0.8,
    }
    arguments: Any = (
        (unit / n, middle, errors) if by_k else (middle, found["k"].values / n, None, errors)
    )
    ax.errorbar(*arguments, label="simulated 50% point", **style)  # type: ignore[arg-type]
