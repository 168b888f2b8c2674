"""Plots. Each accepts ``ax``, returns it, and neither shows nor saves."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .bounds import theta
from .dataset import TrialStatus, cells, curves, definition, labels, varying, with_dimensions
from .etas import ETA_EDGES, collapse, eta_histogram, eta_mode, eta_values
from .statistics import recovery, shortfall
from .style import axes_or_new, finish, literal, named, series_style
from .theory import expected
from .weighting import Floats

AXIS_LABELS = {
    "m": "measurements $m$",
    "k": "nonzeros $k$",
    "m/n": "$m/n$",
    "theta": r"$\theta = m\,/\,(2k\,\ln(n-k))$",
    "rescaled_m": r"$m\,/\,(2\eta k\,\ln(n-k))$",
    "tau": r"$\tau$",
    "noise_variance": r"noise variance $\sigma^2$",
}
MOVES = {"m/n": "m", "theta": "m", "rescaled_m": "m", "noise_variance": "noise_std"}
GREY = "0.35"


def _abscissa(data: xr.Dataset, x: str) -> Floats:
    """The position of each algorithm's cells along the axis."""
    n, k, m = (data[name] for name in "nkm")
    if x == "rescaled_m":
        values = collapse(data)[x]
    else:
        derived = {"m/n": m / n, "theta": theta(m, n, k), "noise_variance": data["noise_std"] ** 2}
        values = derived[x] if x in derived else data[x]
    return np.broadcast_to(values.values, (data.sizes["algorithm"], data.sizes["cell"]))


def _series(
    data: xr.Dataset, x: str, names: Iterable[str] | None
) -> Iterator[tuple[int, list[int], dict[str, Any]]]:
    """Each algorithm's place, a curve's cells, and their style with its label."""
    keys, groups = curves(data, MOVES.get(x, x))
    rows, algorithms = cells(data), labels(data)
    firsts = [{key: rows[group[0]][key] for key in keys} for group in groups]
    differing, given = varying(firsts), iter(names or ())
    for a, label in enumerate(algorithms):
        for c, group in enumerate(groups):
            parts = [
                literal(label) * (len(algorithms) > 1 or not differing),
                named(firsts[c], differing),
            ]
            text = next(given, None) or ", ".join(filter(None, parts))
            yield a, group, series_style(a * len(groups) + c) | {"label": text}


def plot_recovery(
    data: xr.Dataset,
    variable: str = "recovered",
    *,
    x: str = "m",
    theory: bool = True,
    names: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Recovery curves with exact 95% intervals, one for each algorithm and curve.

    ``x`` is a coordinate, ``"m/n"``, ``"theta"``, ``"rescaled_m"`` or ``"noise_variance"``. Where
    ``theory`` applies, a line is the finite-n prediction and a dotted one the asymptotic threshold.
    ``names`` replace the legend's labels.
    """
    data, ax = with_dimensions(data), axes_or_new(ax)
    counts, places, sizes = recovery(data, variable), _abscissa(data, x), data["m"].values
    chance, low, high = (counts[name].values for name in ("probability", "low", "high"))
    prediction, keys = expected(data, variable) if theory else None, {}
    # Where solid lines are predictions, points that have none are joined by dashes.
    joined = "--" if prediction and prediction["probability"].notnull().any() else "-"
    for a, group, style in _series(data, x, names):
        colour, predicted = style["color"], False
        if prediction is not None:
            line, threshold = (
                prediction[name].values[a, group] for name in ("probability", "threshold")
            )
            if predicted := not np.isnan(line).all():
                ax.plot(places[a, group], line, color=colour, linewidth=1.1)
                keys["finite-$n$ prediction"] = "-"
            gap = sizes[group] - threshold
            if gap.min() <= 0 <= gap.max():
                order = np.argsort(gap)
                ax.axvline(
                    float(np.interp(0, gap[order], places[a, group][order])),
                    color=colour,
                    linestyle=":",
                    linewidth=1,
                )
                gaussian = data["matrix"].values[group[0]] == "gaussian"
                keys["asymptotic threshold" if gaussian else "Gaussian reference"] = ":"
        seen = [i for i in group if not np.isnan(chance[a, i])]
        errors = chance[a, seen] - low[a, seen], high[a, seen] - chance[a, seen]
        ax.errorbar(
            places[a, seen],
            chance[a, seen],
            errors,
            elinewidth=0.7,
            linestyle="" if predicted else joined,
            **style,
        )
    for text, dashes in keys.items():
        ax.errorbar([np.nan], [np.nan], color=GREY, linestyle=dashes, linewidth=1.1, label=text)
    ax.set_ylim(-0.03, 1.03)
    return finish(ax, AXIS_LABELS.get(x, literal(x)), "probability of recovery", shortfall(counts))


def plot_mean(data: xr.Dataset, variable: str, *, x: str = "m", ax: Axes | None = None) -> Axes:
    """The mean of a measure such as ``seconds`` or ``solves``, with two standard errors."""
    data, ax = with_dimensions(data), axes_or_new(ax)
    values, places = data[variable].where(data["status"] == TrialStatus.DONE), _abscissa(data, x)
    mean, error = (
        values.mean("seed").values,
        (2 * values.std("seed") / values.count("seed") ** 0.5).values,
    )
    for a, group, style in _series(data, x, None):
        ax.errorbar(places[a, group], mean[a, group], error[a, group], elinewidth=0.7, **style)
    return finish(ax, AXIS_LABELS.get(x, literal(x)), f"mean {variable}", shortfall(data))


def plot_eta(data: xr.Dataset, variable: str = "eta", *, ax: Axes | None = None) -> Axes:
    """Each algorithm's histogram of eta over all the cells given, with its mode marked."""
    data, ax = with_dimensions(data), axes_or_new(ax)
    order, used = list(definition(data)["algorithms"]), np.zeros(len(ETA_EDGES) - 1, bool)
    done = np.sum(data["status"].values == TrialStatus.DONE, axis=(1, 2))
    for label, values, total in zip(labels(data), eta_values(data, variable), done, strict=True):
        shares, colour = (
            eta_histogram(values.ravel()) / max(total, 1),
            series_style(order.index(label))["color"],
        )
        text = f"{literal(label)}: {max(1 - shares.sum(), 0):.0%} undefined"
        ax.stairs(shares, ETA_EDGES, color=colour, fill=True, alpha=0.2)
        ax.stairs(shares, ETA_EDGES, color=colour, label=text)
        ax.axvline(eta_mode(shares), color=colour, linestyle=":", linewidth=1)
        used |= shares > 0
    ax.set_xscale("log")
    if used.any():
        ax.set_xlim(ETA_EDGES[:-1][used][0] / 1.5, ETA_EDGES[1:][used][-1] * 1.5)
    ax.set_ylim(0, 1.45 * ax.get_ylim()[1])
    return finish(
        ax,
        variable.replace("_", " ").replace("eta", r"$\eta$,", 1).rstrip(","),
        "share of trials",
        shortfall(data),
    )
