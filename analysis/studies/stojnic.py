"""Stojnic: noiseless thresholds with a known or a hidden part of the support."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..figures.diagrams import plot_phase_diagram, plot_thresholds
from ..figures.legends import no_legends, shared_legend
from ..figures.plots import plot_recovery
from ..figures.style import new_figure
from ..reading.dataset import cells, curves, definition, labels, with_dimensions
from ..statistics.claims import (
    Claim,
    Interval,
    Quantity,
    agrees_with_prediction,
    beats,
    by_intervals,
    mean_difference,
    midpoint,
)
from ..statistics.crossings import Crossing
from ..statistics.findings import Verdict
from ..theory.planes import threshold_curve
from ..theory.programs import threshold_of
from ..theory.thresholds import break_even_fraction, weak_threshold
from .study import Study

AGREES = "At each simulated 50% point, the threshold is within 0.02 n of m."


def _looked_up(find: Callable[[float], Crossing], ks: ArrayLike, gaps: ArrayLike) -> Interval:
    def interval(level: float) -> tuple[float, float, float]:
        found = find(level)
        places = [found.estimate, found.low, found.high]
        return tuple(np.interp(places, np.asarray(ks), np.asarray(gaps), -np.inf, np.inf))

    return interval


def threshold_gaps(data: xr.Dataset) -> Iterator[Quantity]:
    """For one algorithm's curves along k: theory's m at the 50% point, less the m used, over n."""
    data = with_dimensions(data)
    algorithm, rows = definition(data)["algorithms"][labels(data)[0]], cells(data)
    for group in curves(data, "k")[1]:
        n, m, ks = rows[group[0]]["n"], rows[group[0]]["m"], data["k"].values[group]
        gaps = [(threshold_of(rows[i], algorithm) - m) / n for i in group]
        interval = _looked_up(midpoint(data.isel(cell=group), along="k"), ks, gaps)
        yield Quantity(f"n = {n}, m = {m}", interval, -0.02, 0.02)


@no_legends()
def _threshold_figures(data: xr.Dataset, hidden: bool) -> dict[str, Figure]:
    figure, ((left, right),) = new_figure(1, 2, width=5.2, height=4.5, width_ratios=[1, 1.03])
    plot_thresholds(
        (0.25, 0.5, 0.75, 0.9) if hidden else (0, 0.25, 0.5, 0.75, 0.9), hidden=hidden, ax=left
    )
    if hidden:
        alpha, beta = threshold_curve()
        left.plot(alpha, beta / alpha, "k--", label=r"plain $\ell_1$: a hidden set helps above it")
        inset = left.inset_axes((0.09, 0.76, 0.27, 0.18))
        beta = np.linspace(0.002, 0.6, 40)
        inset.plot(weak_threshold(beta), [break_even_fraction(b) for b in beta], "k", linewidth=1)
        inset.set_title("break-even fraction by $m/n$", fontsize=6.5, pad=2)
        inset.tick_params(labelsize=6, pad=1)
    left.set_title(f"Weak thresholds, ({41 if hidden else 26})")
    title = (
        f"Simulation, {'hidden' if hidden else 'known'} fraction {data['known_fraction'].item(0):g}"
    )
    plot_phase_diagram(data, ax=right).set_title(title)
    shared_legend(figure, 4)
    return {"": figure}


FIG3 = Study(
    "Partial l1: zero weights on half of the support.",
    partial(_threshold_figures, hidden=False),
    [
        Claim(
            "threshold-26",
            "Partial l1 has its transition at (26).",
            AGREES,
            by_intervals(threshold_gaps),
            Verdict.HOLDS,
        ),
        agrees_with_prediction("stojnic-fig3"),
    ],
)

FIG5 = Study(
    "Hidden partial l1: zero weights on a set of size k that holds three quarters of the support.",
    partial(_threshold_figures, hidden=True),
    [
        Claim(
            "threshold-41",
            "Hidden partial l1 has its transition at (41).",
            AGREES,
            by_intervals(threshold_gaps),
            Verdict.HOLDS,
        ),
        agrees_with_prediction("stojnic-fig5"),
    ],
)


def falling_curves(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(width=7, height=4.8)
    plot_recovery(data, x="k", ax=axes[0, 0])
    axes[0, 0].set_title(f"$n$ = {data['n'].item(0)}, $m$ = {data['m'].item(0)}")
    return {"": figure}


SECTION4 = Study(
    "Does a hidden set guessed by l1 help as a random one does? The control sees the support.",
    falling_curves,
    [
        Claim(
            "threshold-9",
            "Plain l1 has its transition at (9).",
            AGREES,
            by_intervals(lambda data: threshold_gaps(data.sel(algorithm=["l1"]))),
            Verdict.HOLDS,
        ),
        Claim(
            "hidden-set-helps-past-break-even",
            "A hidden set beats plain l1 if it holds 3/4 of the support, but not if it holds 1/4.",
            "Exact sign tests on the instances that only one of a pair recovers.",
            by_intervals(
                lambda data: [beats(data, "hidden 3/4", "l1"), beats(data, "l1", "hidden 1/4")]
            ),
            Verdict.HOLDS,
        ),
        Claim(
            "section-4",
            "Section 4: the k largest entries of a failed l1 solution are a biased set, which "
            "gains less than a random set with the same overlap.",
            "An exact sign test on the instances that only one of the two recovers.",
            by_intervals(lambda data: [beats(data, "random set, same overlap", "guessed set")]),
            Verdict.HOLDS,
        ),
        Claim(
            "guessed-set-gains-nothing",
            "Section 4, read strongly: a guessed set does no better than plain l1.",
            "The paired difference in recovery, over all cells, is at most 0.01.",
            by_intervals(
                lambda data: [
                    Quantity(
                        "guessed set minus l1",
                        mean_difference(data, "guessed set", "l1"),
                        most=0.01,
                    )
                ]
            ),
            Verdict.FAILS,
        ),
        agrees_with_prediction("stojnic-section4"),
    ],
)
