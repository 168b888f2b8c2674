"""What a partly right known set saves, for weighted l1 and for `vamp`. The claims are our own."""

from collections.abc import Iterator
from math import inf

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..figures.legends import no_legends, shared_legend
from ..figures.style import finish, new_figure, series_style
from ..meaning.optimal import optimal_weights
from ..statistics.claims import Claim, Interval, Quantity, beats, by_intervals, midpoint
from ..statistics.comparisons import shifts
from ..statistics.findings import Verdict
from ..statistics.rates import shortfall, transitions
from ..theory.messages import bayes_threshold
from .study import Study

ACCURACIES = (0.1, 0.5, 0.7, 0.85, 0.95)  # The first is that of a set drawn at random.
WEIGHTED, VAMP, BLIND = "weighted l1", "vamp", "vamp without the set"
REWEIGHTED = ("irl1", "isd", "sdrl1")


def _label(name: str, accuracy: float) -> str:
    return f"{name}(known_fraction={accuracy:g})" if name in (WEIGHTED, VAMP) else name


def _limit(data: xr.Dataset, name: str, accuracy: float) -> float:
    """The m that theory asks of large problems."""
    n, k = data["n"].item(0), data["k"].item(0)
    groups = [k, n - k], [accuracy, (1 - accuracy) * k / (n - k)]
    return bayes_threshold(*groups) if name == VAMP else optimal_weights(*groups).measurements


@no_legends()
def _figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(width=6, height=4.4)
    ax, found, fine = axes[0, 0], transitions(data).isel(curve=0), np.linspace(0.1, 1, 46)
    for index, name in enumerate((WEIGHTED, VAMP)):
        points = found.sel(algorithm=[_label(name, accuracy) for accuracy in ACCURACIES])
        middle, low, high = (points[part].values for part in ("m50", "low", "high"))
        style = series_style(index) | {"linestyle": "", "markersize": 5}
        words = "optimally weighted l1" if name == WEIGHTED else name
        ax.errorbar(ACCURACIES, middle, [middle - low, high - middle], label=words, **style)
        limits = [_limit(data, name, accuracy) for accuracy in fine]
        ax.plot(fine, limits, color=style["color"], linewidth=1, label=f"limit of {words}")
    for index, name in enumerate(REWEIGHTED, 2):
        point, colour = found.sel(algorithm=name), series_style(index)["color"]
        ax.axhline(
            point["m50"].item(), color=colour, linestyle="--", label=f"{name}, without the set"
        )
        ax.axhspan(point["low"].item(), point["high"].item(), color=colour, alpha=0.15, linewidth=0)
    ax.xaxis.set_major_formatter("{x:.0%}")
    x = "share of the known set that is right"
    finish(ax, x, "measurements for 50% recovery", shortfall(data), legend=False)
    shared_legend(figure, 3)
    return {"": figure}


def _saving(data: xr.Dataset, label: str, rival: str) -> Interval:
    """The paired shift of the 50% point, as a share of the rival's."""
    pair, whole = data.sel(algorithm=[label, rival]), midpoint(data.sel(algorithm=[rival]))

    def interval(level: float) -> tuple[float, float, float]:
        moved = shifts(pair, rival, level=level) / whole(level).estimate
        return -moved["shift"].item(), -moved["high"].item(), -moved["low"].item()

    return interval


def _saves_a_fifth(name: str, accuracies: tuple[float, ...], recorded: Verdict) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        for accuracy in accuracies:
            saving = _saving(data, _label(VAMP, accuracy), _label(WEIGHTED, accuracy))
            yield Quantity(f"{accuracy:.0%} right: saving", saving, 0.2, inf)

    shares = " or ".join(f"{accuracy:.0%}" for accuracy in accuracies)
    return Claim(
        name,
        f"If {shares} of the set is right, vamp needs a fifth fewer measurements than optimally "
        "weighted l1.",
        "The paired shift of the 50% point is at least 0.2 of weighted l1's point.",
        by_intervals(measure),
        recorded,
    )


def _wins(name: str, statement: str, *duels: tuple[str, str, float]) -> Claim:
    return Claim(
        name,
        statement,
        "For each pair, an exact sign test on the instances that only one of the two recovers.",
        by_intervals(
            lambda data: [beats(data, _label(a, at), _label(b, at)) for a, b, at in duels]
        ),
        Verdict.HOLDS,
    )


WORTH_OF_A_PRIOR = Study(
    "The measurements needed against the accuracy of a known set of k = 40 indices, at n = 400 "
    "with Gaussian amplitudes. Weighted l1 is told the accuracy, and vamp learns it. The "
    "reweighted methods do not use the set.",
    _figures,
    [
        _wins(
            "vamp-needs-fewest",
            "At every accuracy, vamp recovers more signals than each of the other methods.",
            *((VAMP, rival, at) for at in ACCURACIES for rival in (WEIGHTED, *REWEIGHTED)),
        ),
        _saves_a_fifth("vamp-saves-a-fifth", (0.5, 0.7), Verdict.HOLDS),
        _saves_a_fifth("vamp-saves-a-fifth-at-95", (0.95,), Verdict.FAILS),
        Claim(
            "useless-set-is-harmless",
            "A set that is no better than chance costs vamp at most 3% more measurements.",
            "The paired shift of the 50% point, against vamp without the set.",
            by_intervals(
                lambda data: [
                    Quantity("saving", _saving(data, _label(VAMP, ACCURACIES[0]), BLIND), -0.03)
                ]
            ),
            None,
        ),
        _wins(
            "half-right-is-worth-less-than-reweighting",
            "Without the set, isd beats optimally weighted l1 with a set that is half right.",
            ("isd", WEIGHTED, 0.5),
        ),
        _wins(
            "accurate-set-beats-reweighting",
            "With a set that is 95% right, optimally weighted l1 beats each reweighted method.",
            *((WEIGHTED, rival, 0.95) for rival in REWEIGHTED),
        ),
    ],
)
