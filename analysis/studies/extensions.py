"""Studies beyond the two papers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..figures.legends import no_legends, shared_legend
from ..figures.plots import plot_recovery
from ..figures.style import finish, new_figure, series_style
from ..reading.dataset import select
from ..statistics.claims import (
    Claim,
    Quantity,
    agrees_with_prediction,
    beats,
    by_intervals,
    recovery_rate,
)
from ..statistics.comparisons import shifts
from ..statistics.findings import Verdict
from ..statistics.rates import shortfall, transitions
from ..theory.planes import threshold_curve
from ..theory.predictions import expected
from .stojnic import AGREES, falling_curves, threshold_gaps
from .study import Study

MATRICES = ("gaussian", "rademacher", "sparse", "dct", "correlated")


@no_legends()
def _ensemble_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(1, 2, width=4.8, height=4, sharey=True)
    for ax, fraction in zip(axes[0], (0.0, 0.5), strict=True):
        part = select(data, known_fraction=fraction)
        alpha, beta = threshold_curve(known_fraction=fraction)
        ax.plot(alpha, beta / alpha, "k", linewidth=1, label="Gaussian reference")
        for index, matrix in enumerate(MATRICES):
            found = transitions(select(part, matrix=matrix), along="k").isel(algorithm=0)
            middle, low, high = (
                found[name].values / found["m"].values for name in ("k50", "low", "high")
            )
            style = series_style(index) | {
                "linestyle": "",
                "label": matrix,
                "markersize": 5,
                "fillstyle": "none",
            }
            ax.errorbar(
                found["m"] / found["n"],
                middle,
                np.clip([middle - low, high - middle], 0, 1),
                **style,
            )
        ax.set(xlim=(0.1, 0.9), ylim=(0.1, 0.9), title=f"known fraction {fraction:g}")
        finish(ax, "$m/n$", "$k/m$ at 50% recovery" * (fraction == 0), shortfall(part))
    shared_legend(figure, 6)
    return {"": figure}


def _universal(matrix: str, recorded: Verdict) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        for fraction in (0.0, 0.5):
            for gap in threshold_gaps(select(data, matrix=matrix, known_fraction=fraction)):
                yield replace(gap, name=f"known fraction {fraction:g}, {gap.name}")

    statement = f"Stojnic's Gaussian thresholds (9) and (26) hold for the {matrix} ensemble too."
    return Claim(f"universal-{matrix}", statement, AGREES, by_intervals(measure), recorded)


UNIVERSALITY = Study(
    "Stojnic's thresholds under other matrices. The sparse one has 10% of its entries nonzero; "
    "neighbouring columns of the correlated one have correlation 0.5.",
    _ensemble_figures,
    [
        _universal("rademacher", Verdict.HOLDS),
        _universal("sparse", Verdict.FAILS),
        _universal("dct", Verdict.HOLDS),
        _universal("correlated", Verdict.HOLDS),
        agrees_with_prediction("universality"),
    ],
)

REWEIGHTED = Study(
    "Reweighted l1 against l1 at the size of Candes, Wakin and Boyd's experiment, with rho = 0.1 "
    "and four reweightings.",
    falling_curves,
    [
        Claim(
            "reweighting-helps",
            "Reweighted l1 recovers more signals than l1.",
            "An exact sign test on the instances that only one of the two recovers.",
            by_intervals(lambda data: [beats(data, "reweighted l1", "l1")]),
            Verdict.HOLDS,
        ),
        Claim(
            "three-measurements-a-nonzero",
            "With about three measurements for each nonzero, k = 33, reweighted l1 still recovers.",
            "Its probability there is at least 0.9.",
            by_intervals(
                lambda data: [
                    Quantity(
                        "recovery",
                        recovery_rate(select(data, k=33, algorithm=["reweighted l1"])),
                        0.9,
                    )
                ]
            ),
            Verdict.HOLDS,
        ),
        agrees_with_prediction("candes-reweighted"),
    ],
)

FRACTIONS = (0.5, 0.75)


@no_legends()
def _weight_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(1, 2, width=4.8, height=3.8, sharey=True)
    for ax, fraction in zip(axes[0], FRACTIONS, strict=True):
        plot_recovery(select(data, known_fraction=fraction), ax=ax).set_title(
            f"hidden fraction {fraction:g}"
        )
    axes[0, 1].set_ylabel("")
    shared_legend(figure)
    return {"": figure}


def _saving(pair: xr.Dataset, rival: str, level: float) -> tuple[float, float, float]:
    moved = shifts(pair, rival, level=level)
    return -moved["shift"].item(), -moved["high"].item(), -moved["low"].item()


def _savings(data: xr.Dataset) -> Iterator[Quantity]:
    for fraction, rival in product(FRACTIONS, ("zero weights", "l1")):
        pair = select(data, known_fraction=fraction, algorithm=["optimal weights", rival])
        ours, theirs = expected(pair)["threshold"].values[:, 0]
        name = f"fraction {fraction:g}: saving over {rival} (predicted {theirs - ours:.2f})"
        yield Quantity(
            name, partial(_saving, pair, rival), max(theirs - ours - 1.5, 0), theirs - ours + 1.5
        )


OPTIMAL_WEIGHTS = Study(
    "The weights of least statistical dimension for a hidden set, against Stojnic's zero weights.",
    _weight_figures,
    [
        Claim(
            "optimal-weights-save-as-predicted",
            "Optimal weights beat zero weights and plain l1 by the predicted amount.",
            "The paired shift of the 50% point is a saving, and within 1.5 of the predicted one.",
            by_intervals(_savings),
            Verdict.HOLDS,
        ),
        agrees_with_prediction("optimal-weights"),
    ],
)
