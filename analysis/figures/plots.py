"""Plots. Each accepts ``ax``, returns it, and neither shows nor saves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..meaning.statuses import TrialStatus
from ..meaning.weighting import Floats
from ..reading.dataset import cells, curves, definition, labels, varying, with_dimensions
from ..reading.refusals import AnalysisError
from ..reading.variables import directions, is_criterion, is_verdict, measured, rounding
from ..statistics.etas import ETA_EDGES, collapse, eta_histogram, eta_mode, eta_values
from ..statistics.means import mean_interval
from ..statistics.rates import recovery, shortfall
from ..theory.bounds import theta
from ..theory.predictions import expected
from .style import axes_or_new, finish, literal, named, series_style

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

Names = Iterable[str] | Mapping[str, str] | None


def _abscissa(data: xr.Dataset, x: str) -> Floats:
    """The position of each algorithm's cells along the axis."""
    n, k, m = (data[name] for name in "nkm")
    if x == "rescaled_m":
        values = collapse(data)[x]
    else:
        derived = {"m/n": m / n, "theta": theta(m, n, k), "noise_variance": data["noise_std"] ** 2}
        values = derived[x] if x in derived else data[x]
    return np.broadcast_to(values.values, (data.sizes["algorithm"], data.sizes["cell"]))


def legend_texts(data: xr.Dataset, details: list[str], names: Names) -> list[str]:
    """The text for each algorithm's curves, which ``details`` tell apart."""
    algorithms = labels(data)

    def text(label: str, detail: str, renamed: Mapping[str, str]) -> str:
        if label in renamed or len(algorithms) > 1 or not detail:
            return ", ".join(filter(None, [renamed.get(label, literal(label)), detail]))
        return detail

    series = [(label, detail) for label in algorithms for detail in details]
    usual = [text(*pair, {}) for pair in series]
    if names is None:
        return usual
    if isinstance(names, Mapping):
        for key in names.keys() - {*algorithms, *usual}:
            known = ", ".join(map(repr, dict.fromkeys([*algorithms, *usual])))
            raise AnalysisError(f"names has the key {key!r}, which is none of {known}")
        return [names.get(old, text(*pair, names)) for old, pair in zip(usual, series, strict=True)]
    if isinstance(names, Set):
        raise AnalysisError("names is a set, which has no order; give a list or a mapping")
    given = [names] if isinstance(names, str) else list(names)
    if len(given) != len(usual):
        raise AnalysisError(
            f"names has {len(given)} for {len(usual)} curves; they are {'; '.join(usual)}"
        )
    return given


def _series(
    data: xr.Dataset, x: str, names: Names
) -> Iterator[tuple[int, list[int], dict[str, Any]]]:
    """Each algorithm's place, a curve's cells, and their style with its label."""
    keys, groups = curves(data, MOVES.get(x, x))
    rows = cells(data)
    firsts = [{key: rows[group[0]][key] for key in keys} for group in groups]
    differing = varying(firsts)
    texts = legend_texts(data, [named(first, differing) for first in firsts], names)
    for place, text in enumerate(texts):
        a, c = divmod(place, len(groups))
        yield a, groups[c], series_style(place) | {"label": text}


def plot_recovery(
    data: xr.Dataset,
    variable: str = "recovered",
    *,
    x: str = "m",
    theory: bool = True,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Recovery curves with exact 95% intervals, one for each algorithm and curve.

    ``x`` is a coordinate, ``"m/n"``, ``"theta"``, ``"rescaled_m"`` or ``"noise_variance"``. Where
    ``theory`` applies, a line is the finite-n prediction and a dotted one the asymptotic threshold.
    ``names`` replace the legend's texts: one for each curve, or a mapping from an algorithm's label
    or a whole text to its new one.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    x
        A coordinate, or a rescaled axis such as ``"m/n"``.
    theory
        Whether to draw the theory, where it applies.
    names
        The legend's texts: a list, or a mapping from old to new.
    ax
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    data, ax = with_dimensions(data), axes_or_new(ax)
    counts, places, sizes = recovery(data, variable), _abscissa(data, x), data["m"].values
    chance, low, high = (counts[name].values for name in ("probability", "low", "high"))
    # Theory knows the sweep's criteria, and not a verdict that the user has made since.
    known = theory and is_criterion(variable)
    prediction, keys = expected(data, variable) if known else None, {}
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
        if blank := [i for i in group if i not in seen and not np.isnan(low[a, i])]:
            ax.vlines(places[a, blank], 0, 1, colour, linewidth=0.7)  # All ended without a verdict.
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
    outcome = "recovery" if is_criterion(variable) else literal(variable)
    return finish(
        ax, AXIS_LABELS.get(x, literal(x)), f"probability of {outcome}", shortfall(counts)
    )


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


def plot_mean(
    data: xr.Dataset, variable: str, *, x: str = "m", names: Names = None, ax: Axes | None = None
) -> Axes:
    """The mean of a measure such as ``seconds`` or ``solves``, with 95% intervals.

    It is over the trials that are done and have the measure. An infinite mean, as of the errors of
    an algorithm that diverged, is a triangle at the top. ``names`` is as in `plot_recovery`.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        A measure, or a number that an algorithm returned.
    x
        A coordinate, or a rescaled axis such as ``"m/n"``.
    names
        The legend's texts: a list, or a mapping from old to new.
    ax
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    data = with_dimensions(data)
    values = measured(data, variable)
    absent = np.count_nonzero(np.isnan(values) & (data["status"].values == TrialStatus.DONE))
    if is_criterion(variable) or (is_verdict(data, variable) and not absent):
        return plot_recovery(data, variable, x=x, theory=False, names=names, ax=ax)
    ax, places = axes_or_new(ax), _abscissa(data, x)
    notes = [shortfall(data, intervals=False)]
    for a, group, style in _series(data, x, names):
        if np.isnan(values[a, group]).all():
            continue
        found = _means(values[a, group], variable, directions(data).get(variable) == "smaller")
        mean, low, high = np.where(np.isfinite(found), found, np.nan)
        errors = np.maximum([mean - low, high - mean], 0)
        ax.errorbar(places[a, group], mean, errors, elinewidth=0.7, **style)
        if len(infinite := places[a, group][found[0] == np.inf]):
            top: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            ax.plot(infinite, np.ones(len(infinite)), "^", color=style["color"], **top)
    if np.isposinf(values).any():
        notes.append("A triangle at the top is an infinite mean.")
    if absent:
        notes.append(f"Trials without this measure, left out: {absent:,}.")
    return finish(ax, AXIS_LABELS.get(x, literal(x)), f"mean {variable}", " ".join(notes).strip())


def plot_eta(data: xr.Dataset, variable: str = "eta", *, ax: Axes | None = None) -> Axes:
    """Each algorithm's histogram of eta over all the cells given, with its mode marked.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        ``eta``, or one that the sweep's ``eta_supports`` added.
    ax
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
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
        shortfall(data, intervals=False),
    )
