"""Studies of the error under noise. Their claims are our own."""

from collections.abc import Iterator
from math import inf

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from ..figures.legends import no_legends, shared_legend
from ..figures.plots import plot_error
from ..figures.style import finish, new_figure, series_style
from ..reading.dataset import labels, select
from ..reading.variables import ERROR_DB, extremes, limits, measured
from ..statistics.claims import LEVEL, Claim, Interval, Quantity, by_intervals, mean_difference
from ..statistics.findings import Verdict
from ..statistics.medians import describe
from ..theory.predictions import expected_errors
from .study import Study

CLOSE = 0.3  # dB, between a prediction and its simulation
SLIGHT = 0.2  # dB
KNOWN = (12, 20, 28)  # true indices in a known set of 40
PANELS = {
    "sparse, $m$ = 120": {"tail": False, "m": 120},
    "sparse, $m$ = 160": {"tail": False, "m": 160},
    "compressible, $m$ = 120": {"tail": True, "m": 120},
}


@no_legends()
def _accuracy_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(1, len(PANELS), width=3.6, height=3.8, sharey=True)
    names = [f"{known / 40:.0%} of the known set is right" for known in KNOWN]
    for ax, (title, wanted) in zip(axes[0], PANELS.items(), strict=True):
        plot_error(select(data, **wanted), x="known_weight", names=names, ax=ax).set_title(title)
        ax.label_outer()
    shared_legend(figure)
    return {"": figure}


def _against_plain(
    name: str, statement: str, weight: float, known: tuple[int, ...], least: float, most: float
) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        plain, weighted = (f"weighted l1(known_weight={value:g})" for value in (1, weight))
        for title, wanted in PANELS.items():
            for count in known:
                gain = mean_difference(
                    select(data, known=count, **wanted), plain, weighted, ERROR_DB
                )
                yield Quantity(f"{title.replace('$', '')}, {count} right: gain", gain, least, most)

    limit = f"at least {least:g}" if most == inf else f"at most {most:g}"
    test = f"In each cell, the mean paired gain over plain l1 is {limit} dB."
    return Claim(name, statement, test, by_intervals(measure), Verdict.HOLDS)


SUPPORT_ACCURACY = Study(
    "Weighted l1 within the noise's radius, at 26 dB, with a known set of k = 40 indices that is "
    "partly right. The compressible signal's entries fall as the power -1.1 of their rank.",
    _accuracy_figures,
    [
        _against_plain(
            "accurate-set-helps",
            "If 70% of the set is right, a weight of 0.3 gains 2 dB or more.",
            0.3,
            (28,),
            2,
            inf,
        ),
        _against_plain(
            "zero-weight-needs-accuracy",
            "If 30% of the set is right, a weight of zero does worse than ignoring the set.",
            0,
            (12,),
            -inf,
            0,
        ),
        _against_plain(
            "half-weight-is-safe",
            "A weight of 0.5 beats plain l1 whether 30%, 50% or 70% of the set is right.",
            0.5,
            KNOWN,
            0,
            inf,
        ),
    ],
)


def _miss(data: xr.Dataset) -> Interval:
    """The median of one algorithm's errors less their predictions, over independent cells."""
    theory = expected_errors(data)[ERROR_DB].values[..., None]
    errors = measured(data, ERROR_DB), *extremes(data, ERROR_DB, limits(data, ERROR_DB))
    values, least, most = ((part - theory).reshape(1, -1) for part in errors)

    def interval(level: float) -> tuple[float, float, float]:
        median, low, high = describe(values, least, most, level)[:3, 0].tolist()
        return median, low, high

    return interval


def _as_predicted(study: str, where: str) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        for label in labels(data):
            yield Quantity(label, _miss(data.sel(algorithm=[label])), -CLOSE, CLOSE)

    return Claim(
        f"{study}-prediction",
        "State evolution predicts the median error.",
        f"{where}, the median of error less prediction is within {CLOSE} dB of zero.",
        by_intervals(measure),
        Verdict.HOLDS,
    )


@no_legends()
def _penalty_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(width=6.4, height=4.6)
    plot_error(data, x="penalty", ax=axes[0, 0])
    shared_legend(figure, 3)
    return {"": figure}


@no_legends()
def _with_losses(data: xr.Dataset, x: str, best: str) -> dict[str, Figure]:
    """The errors and, since their curves lie close, each one's paired excess over the ``best``."""
    figure, ((left, right),) = new_figure(1, 2, width=4.8, height=4.2)
    plot_error(data, x=x, ax=left)
    data = data.sortby(x)
    theory, places = expected_errors(data)[ERROR_DB], data[x].values
    for index, label in enumerate(labels(data)):
        style = series_style(index)
        loss = theory.sel(algorithm=label) - theory.sel(algorithm=best)
        right.plot(places, loss, color=style["color"], linewidth=style["linewidth"])
        if label != best:
            parts = (data.isel(cell=[place]) for place in range(len(places)))
            mean, low, high = np.transpose(
                [mean_difference(part, label, best, ERROR_DB)(LEVEL) for part in parts]
            )
            right.errorbar(places, mean, [mean - low, high - mean], linestyle="", **style)
    right.set_yscale("symlog", linthresh=1)
    right.yaxis.set_major_locator(FixedLocator([-0.5, 0, 0.5, 1, 2, 3, 5, 10, 20]))
    right.yaxis.set_major_formatter("{x:g}")
    finish(
        right, left.get_xlabel(), f"mean excess over {best} (dB)\nlogarithmic above 1", legend=False
    )
    shared_legend(figure, 3)
    return {"": figure}


AGAINST_SNR = Study(
    "Four ways to set the penalty, with a weight of 0.3 on a known set that is 70% right.",
    lambda data: _with_losses(data, "snr_db", "tuned Lasso"),
    [_as_predicted("error-against-snr", "For each algorithm, over all its cells")],
)
AGAINST_PENALTY = Study(
    "The Lasso's path at 15 dB, with and without a weight on a known set that is 70% right.",
    _penalty_figures,
    [_as_predicted("error-against-penalty", "At each penalty and weight")],
)

TUNED = "tuned weights"
RIVALS = ("equal weights, radius of the noise", "equal weights", "zero weights")


def _gains(data: xr.Dataset) -> Iterator[Quantity]:
    theory = expected_errors(data)[ERROR_DB].mean("cell")
    for rival in RIVALS:
        gain = float(theory.sel(algorithm=rival) - theory.sel(algorithm=TUNED))
        found = mean_difference(data, rival, TUNED, ERROR_DB)
        name = f"gain over {rival} (predicted {gain:.2f})"
        yield Quantity(name, found, max(gain - CLOSE, 0), gain + CLOSE)


def _penalty_gains(data: xr.Dataset) -> Iterator[Quantity]:
    for tuned, rule in (("equal weights", "radius of the noise"), (TUNED, "cross-validation")):
        gain = mean_difference(data, f"{tuned}, {rule}", tuned, ERROR_DB)
        yield Quantity(f"gain over {rule}", gain, 0)


def _nearly_as_good(name: str, statement: str, first: str, second: str) -> Claim:
    def measure(data: xr.Dataset) -> list[Quantity]:
        loss = mean_difference(data, first, second, ERROR_DB)
        return [Quantity(f"{first} less {second}", loss, most=SLIGHT)]

    test = f"The mean paired loss, over all cells, is at most {SLIGHT} dB."
    return Claim(name, statement, test, by_intervals(measure), Verdict.HOLDS)


TUNING = Study(
    "The weights and penalty of least predicted error, at 15 dB, for a known set that is half "
    "right. The penalty is the tuned one unless a label says otherwise.",
    lambda data: _with_losses(data, "m", TUNED),
    [
        Claim(
            "tuning-gains-as-predicted",
            "Tuned weights beat equal and zero weights by the predicted amount.",
            f"The mean paired gain, over all cells, is within {CLOSE} dB of the predicted one.",
            by_intervals(_gains),
            Verdict.HOLDS,
        ),
        Claim(
            "tuned-penalty-gains",
            "The tuned penalty beats a radius equal to the noise's, and cross-validation.",
            "The mean paired gain, over all cells, is positive.",
            by_intervals(_penalty_gains),
            Verdict.HOLDS,
        ),
        _nearly_as_good(
            "tuned-penalty-is-nearly-best",
            "The tuned penalty is nearly as good as each trial's best, chosen knowing x.",
            TUNED,
            "tuned weights, best penalty",
        ),
        _nearly_as_good(
            "noiseless-weights-suffice",
            "The weights of least statistical dimension are nearly as good as the tuned ones.",
            "noiseless optimum",
            TUNED,
        ),
    ],
)
