"""Zhang et al., Sections III and IV: spectrum occupancy."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..figures.histograms import plot_eta
from ..figures.legends import no_legends, shared_legend
from ..figures.plots import plot_mean, plot_recovery
from ..figures.style import blank_figure, new_figure
from ..reading.dataset import select
from ..reports.tables import Table
from ..statistics.claims import (
    NEVER,
    Check,
    Claim,
    Interval,
    Quantity,
    beats,
    by_intervals,
    mean_difference,
    never,
    recovery_rate,
)
from ..statistics.etas import eta_histogram, eta_mode, eta_ranking, eta_summary, eta_values
from ..statistics.findings import Verdict
from ..statistics.rates import recovery
from .study import Study

LAGGED = "bprl1(variant=lagged)"
REWEIGHTED = ["sdrl1", "irl1", "isd"]
RIVALS = ["bpdn", "cbir", *REWEIGHTED]
SUPPORTS = ("signal", "first_residual", "last_residual")
TOLD = "box_l1 and ep are told the density, which the paper's methods are not."
TAUS, NOISE = (0.1, 0.2), 0.05**0.5
SIGN_TEST = "Exact sign tests on the instances that only one of a pair recovers."


def _wins(pairs: list[tuple[str, str]], *parts: Mapping[str, object]) -> Check:
    """The first of each pair beats the second, in each part of the store."""

    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        for part, pair in product(parts, pairs):
            where = "".join(
                f" at {k} = {v:.3g}" for k, v in list(part.items())[:1] if isinstance(v, float)
            )
            yield beats(select(data, **part), *pair, where)

    return by_intervals(measure)


def _rate_figures(data: xr.Dataset) -> dict[str, Figure]:
    figures = {}
    for stem, tau in zip(("zhang-fig4", "zhang-fig5"), TAUS, strict=True):
        figure = figures[stem] = blank_figure(10.5, 7)
        *tops, bottom = figure.subplot_mosaic("abc;ddd", height_ratios=[2, 3]).values()
        middle = select(data, tau=tau, m=30, algorithm=["irl1", "cbir", "bprl1"])
        for ax, support in zip(tops, SUPPORTS, strict=True):
            plot_eta(middle, f"eta_{support}_trimmed", ax=ax)
        tops[1].set_title(
            rf"$\tau$ = {tau}: histograms at $m/n$ = 0.5, with dotted modes", fontsize=10
        )
        plot_recovery(select(data, tau=tau), x="m/n", ax=bottom)
        figure.supxlabel(TOLD, fontsize=9)
    return figures


def _eta_tables(data: xr.Dataset) -> list[Table]:
    middle = select(data, m=30, algorithm=[*RIVALS, "bprl1", LAGGED])
    tables, rows = [], []
    for variable in (f"eta_{support}_trimmed" for support in SUPPORTS):
        names = ("median", "mode", "undefined")
        tables.append(Table.of(eta_summary(middle, variable), names, full=False, title=variable))
        ranking = eta_ranking(data.sel(algorithm=middle["algorithm"]), variable)
        right, wrong = int(ranking["concordant"].sum()), int(ranking["discordant"].sum())
        rows.append([variable, right, wrong, (right - wrong) / (right + wrong or np.nan)])
    title = "How often a smaller median eta picks the better of two algorithms, over all cells"
    return [*tables, Table(["variable", "rightly", "wrongly", "agreement"], rows, title)]


def _mode_ratio(data: xr.Dataset, variable: str, upper: str, lower: str) -> Interval:
    """The ratio of two algorithms' modes, with a bootstrap interval."""
    rng, modes = np.random.default_rng(0), []
    for label in (upper, lower):
        histogram = eta_histogram(eta_values(data.sel(algorithm=label), variable).ravel())
        total = int(histogram.sum())
        if total < 20:
            return lambda level: (np.nan, np.nan, np.nan)
        resampled = rng.multinomial(total, histogram / total, 2000)
        modes.append(eta_mode(np.vstack([histogram, resampled])))
    ratios = np.divide(modes[0], modes[1])
    return lambda level: (ratios[0], *np.quantile(ratios[1:], [(1 - level) / 2, (1 + level) / 2]))


def _mode_claim(support: str, recorded: Verdict) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        for tau, order in zip(
            TAUS, (("irl1", "cbir", "bprl1"), ("cbir", "irl1", "bprl1")), strict=True
        ):
            for upper, lower in pairwise(order):
                interval = _mode_ratio(
                    select(data, tau=tau, m=30), f"eta_{support}_trimmed", upper, lower
                )
                yield Quantity(f"tau = {tau}: mode of {upper} over that of {lower}", interval, 1.01)

    words = support.replace("_", " ")
    return Claim(
        f"eta-modes-{support.replace('_', '-')}",
        "The modes of trimmed eta fall from irl1 to cbir to bprl1 at tau = 0.1, and from cbir to "
        f"irl1 to bprl1 at tau = 0.2, taking the support to be that of the {words}.",
        "Bootstrap intervals for the ratios of the modes at m/n = 0.5.",
        by_intervals(measure),
        recorded,
    )


def _proposition_2(data: xr.Dataset) -> tuple[Verdict, list[str]]:
    single = data.sel(algorithm="cbir")
    met = single["right_flips"] > single["flips"] / 2
    sparser = single["misses"] + single["false_positives"] < single["initial_errors"]
    return never(
        single, int((met & ~sparser).sum()), int(met.sum()), "such solves leave no fewer errors"
    )


def _few_iterations(data: xr.Dataset) -> Iterator[Quantity]:
    for tau in TAUS:
        part = select(data, tau=tau, m=slice(30, None), algorithm="bprl1")
        few = recovery_rate(part.assign(few=part["solves"] <= 3), "few")
        yield Quantity(f"tau = {tau}: share with at most 3 solves", few, 0.8)


FIG4 = Study(
    f"Recovery against the sampling rate, and the histograms of eta: Figs. 4 and 5. {TOLD}",
    _rate_figures,
    [
        Claim(
            "proposition-2",
            "Proposition 2: if most of a solve's flips are right, it leaves fewer errors.",
            NEVER,
            _proposition_2,
            Verdict.HOLDS,
        ),
        Claim(
            "bprl1-is-best",
            "bPRL1 recovers more often than the five other methods, at tau = 0.1 and at 0.2.",
            SIGN_TEST,
            _wins([("bprl1", rival) for rival in RIVALS], *({"tau": tau} for tau in TAUS)),
            Verdict.HOLDS,
        ),
        Claim(
            "informative-belief-helps",
            "At tau = 0.1, CBIR beats the methods that ignore the belief's strength.",
            SIGN_TEST,
            _wins([("cbir", rival) for rival in ("bpdn", *REWEIGHTED)], {"tau": 0.1}),
            Verdict.HOLDS,
        ),
        Claim(
            "uninformative-belief-hurts",
            "At tau = 0.2, IRL1 beats CBIR.",
            SIGN_TEST,
            _wins([("irl1", "cbir")], {"tau": 0.2}),
            Verdict.HOLDS,
        ),
        Claim(
            "remark-9",
            "Remark 9: bPRL1 generally converges in two or three iterations.",
            "From m/n = 0.5 up, at least 80% of the trials take at most three solves.",
            by_intervals(_few_iterations),
            Verdict.HOLDS,
        ),
        _mode_claim("signal", Verdict.FAILS),
        _mode_claim("first_residual", Verdict.FAILS),
        _mode_claim("last_residual", Verdict.FAILS),
        Claim(
            "ep-beats-bprl1",
            "Beyond the paper: ep, which is told the density, beats both variants of bPRL1.",
            SIGN_TEST,
            _wins([("ep", "bprl1"), ("ep", LAGGED)], *({"tau": tau} for tau in TAUS)),
            Verdict.HOLDS,
        ),
    ],
    _eta_tables,
)


def _two_grids(data: xr.Dataset) -> list[tuple[xr.Dataset, str, str]]:
    return [
        (select(data, noise_std=NOISE), "tau", r"$\sigma^2$ = 0.05, $m/n$ = 0.5"),
        (select(data, tau=0.15), "noise_variance", r"$\tau$ = 0.15, $m/n$ = 0.5"),
    ]


@no_legends()
def _robustness_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(1, 2, width=5.2, height=4.3, sharey=True)
    for ax, (part, x, title) in zip(axes[0], _two_grids(data), strict=True):
        plot_recovery(part, x=x, ax=ax).set_title(title)
    axes[0, 1].set_ylabel("")
    axes[0, 0].text(0.02, 0.02, TOLD, transform=axes[0, 0].transAxes, fontsize=7.5)
    shared_legend(figure)
    return {"": figure}


def _eighty_seven(label: str, recorded: Verdict) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        part = select(data, noise_std=NOISE)
        others = recovery(part.sel(algorithm=RIVALS))["probability"].mean("algorithm")
        half = part.isel(cell=(abs(others - 0.5) <= 0.05).values).sel(algorithm=[label])
        yield Quantity(
            f"recovery at tau = {', '.join(map(str, half['tau'].values))}",
            recovery_rate(half),
            0.82,
        )

    return Claim(
        "87-against-50" + "-lagged" * (label == LAGGED),
        f"Where the other methods recover 50% of the signals, {label} recovers 87%.",
        "Over the values of tau at which the five others average 45 to 55%, it is at least 82%.",
        by_intervals(measure),
        recorded,
    )


def _perfect_belief(data: xr.Dataset) -> Iterator[Quantity]:
    for label in ("cbir", "bprl1"):
        yield Quantity(
            f"{label} at tau = 0", recovery_rate(select(data, tau=0.0, algorithm=[label])), 0.95
        )


def _coincide(data: xr.Dataset) -> Iterator[Quantity]:
    for label in REWEIGHTED:
        yield Quantity(
            f"{label} minus bpdn", mean_difference(select(data, tau=0.0), label, "bpdn"), -0.1, 0.1
        )


FIG6 = Study(
    f"Recovery against the belief's quality and against the noise. {TOLD}",
    _robustness_figures,
    [
        _eighty_seven("bprl1", Verdict.FAILS),
        _eighty_seven(LAGGED, Verdict.HOLDS),
        Claim(
            "near-certain-at-tau-0",
            "At tau = 0, CBIR and bPRL1 recover nearly always.",
            "Both probabilities are at least 0.95.",
            by_intervals(_perfect_belief),
            Verdict.HOLDS,
        ),
        Claim(
            "others-coincide-at-tau-0",
            "At tau = 0, the other four methods behave essentially alike.",
            "The paired differences from BPDN are within 0.1.",
            by_intervals(_coincide),
            Verdict.HOLDS,
        ),
        Claim(
            "cbir-falls-behind",
            "Past tau = 0.18, CBIR is inferior to SDRL1, IRL1 and threshold-ISD.",
            SIGN_TEST,
            _wins([(rival, "cbir") for rival in REWEIGHTED], {"tau": slice(0.185, None)}),
            Verdict.HOLDS,
        ),
        Claim(
            "bprl1-is-best-under-noise",
            "bPRL1 keeps its lead at every level of noise.",
            SIGN_TEST,
            _wins(
                [("bprl1", rival) for rival in RIVALS],
                *({"noise_std": v**0.5, "tau": 0.15} for v in (0.0025, 0.01, 0.05, 0.1, 0.2, 0.5)),
            ),
            Verdict.HOLDS,
        ),
    ],
)


@no_legends()
def _cost_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(2, 2, width=5, height=3.1, sharex="col", sharey="row")
    timed = data.assign(milliseconds=1000 * data["seconds"])
    for column, (part, x, title) in zip(axes.T, _two_grids(timed), strict=True):
        for ax, variable in zip(column, ("milliseconds", "solves"), strict=True):
            plot_mean(part, variable, x=x, ax=ax).set_yscale("linear")
            ax.set_ylim(0, auto=True)
        column[0].set_title(title)
    shared_legend(figure, 4)
    return {"": figure}


def _cheaper(variable: str, pairs: list[tuple[str, str]]) -> Check:
    return by_intervals(
        lambda data: (
            Quantity(
                f"{variable} of {dear} less those of {cheap}",
                mean_difference(data, dear, cheap, variable),
                0,
            )
            for cheap, dear in pairs
        )
    )


PAIRED_MEANS = "Intervals for the means of the paired differences."
FIG7 = Study(
    "Each method's cost over the grids of Fig. 6. Times are this program's, with warm starts. "
    "Those of isd include settling the tie in its last solve.",
    _cost_figures,
    [
        Claim(
            "bprl1-takes-fewer-solves",
            "bPRL1 takes fewer solves than SDRL1, IRL1 and threshold-ISD.",
            PAIRED_MEANS,
            _cheaper("solves", [("bprl1", rival) for rival in REWEIGHTED]),
            Verdict.HOLDS,
        ),
        Claim(
            "order-of-run-times",
            "BPDN and CBIR are the quickest, then bPRL1, then the other reweighted methods.",
            f"{PAIRED_MEANS} It depends on the machine, so no verdict is on record.",
            _cheaper(
                "seconds",
                [("bpdn", "bprl1"), ("cbir", "bprl1"), *(("bprl1", r) for r in REWEIGHTED)],
            ),
            None,
        ),
    ],
)
