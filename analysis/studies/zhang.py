"""Zhang et al., Section II: the weighted Lasso with fixed weights."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import log

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..figures.legends import legend_under, no_legends, shared_legend
from ..figures.plots import plot_recovery
from ..figures.style import new_figure
from ..meaning.settings import weight_groups
from ..reading.dataset import cells, select
from ..reading.variables import verdicts
from ..statistics.claims import (
    NEVER,
    Check,
    Claim,
    Quantity,
    agrees_with_prediction,
    by_intervals,
    midpoint,
    never,
    ratio,
    recovery_rate,
)
from ..statistics.findings import Verdict
from ..theory.bounds import sample_bound, theta
from .study import Study

SIZES, ETAS = (512, 1024, 2048), (1.0, 0.5, 0.25)


def _curve(data: xr.Dataset, n: int, eta: float) -> xr.Dataset:
    return select(data, n=n, known_weight=eta**0.5)


def _scaling_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(2, 3, sharey=True, width=3.9, height=2.9)
    for column, eta in zip(axes.T, ETAS, strict=True):
        part = select(data, known_weight=eta**0.5)
        for ax, x in zip(column, ("m", "theta"), strict=True):
            with no_legends():
                plot_recovery(part, x=x, names=[f"$n$ = {n}" for n in SIZES], ax=ax)
            ax.set_ylabel(ax.get_ylabel() * (eta == 1))
        column[0].set_title(rf"$\eta$ = {eta:g}")
    shared_legend(figure)
    collapsed, axes = new_figure(width=6.4, height=4.8)
    names = [rf"$n$ = {n}, $\eta$ = {eta:g}" for eta, n in product(ETAS, SIZES)]
    plot_recovery(data, x="rescaled_m", theory=False, names=names, ax=axes[0, 0])
    return {"": figure, "zhang-fig1-collapse": collapsed}


def _collapse(data: xr.Dataset) -> Iterator[Quantity]:
    for eta, n in product(ETAS, SIZES[:2]):
        curves = _curve(data, n, eta), _curve(data, 2048, eta)
        units = [c["k"].item(0) * log(c["n"].item(0) - c["k"].item(0)) for c in curves]
        interval = ratio(midpoint(curves[0]), midpoint(curves[1]), units[1] / units[0])
        yield Quantity(f"eta = {eta:g}: 50% theta at n = {n} over that at 2048", interval, 0.9, 1.1)


def _eta_ratios(data: xr.Dataset, proportional: bool) -> Iterator[Quantity]:
    for n, (larger, smaller) in product(SIZES, pairwise(ETAS)):
        interval = ratio(midpoint(_curve(data, n, smaller)), midpoint(_curve(data, n, larger)))
        name = f"n = {n}: 50% m at eta = {smaller:g} over that at {larger:g}"
        yield Quantity(name, interval, *((0.45, 0.55) if proportional else (0, 1)))


def _certain(data: xr.Dataset) -> Iterator[Quantity]:
    for n, eta in product(SIZES, ETAS):
        curve = _curve(data, n, eta)
        nearest = int(np.abs(theta(curve["m"], n, curve["k"]).values - 2 * eta).argmin())
        yield Quantity(f"n = {n}, eta = {eta:g}", recovery_rate(curve.isel(cell=[nearest])), 0.97)


def _past_bound(data: xr.Dataset) -> Iterator[Quantity]:
    past = [
        c["m"] >= sample_bound(weight_groups(c, {}), 12, c["noise_std"], 9.0) for c in cells(data)
    ]
    yield Quantity(
        f"recovery in the {sum(past)} cells past (12)", recovery_rate(data.isel(cell=past)), 0.95
    )


def _implies(premise: str, conclusion: str, what: str) -> Check:
    def check(data: xr.Dataset) -> tuple[Verdict, list[str]]:
        met = verdicts(data, premise) == 1
        return never(
            data, int(np.sum(met & (verdicts(data, conclusion) == 0))), int(met.sum()), what
        )

    return check


FIG1 = Study(
    "The weighted Lasso's exact support recovery, for three sizes and three weight factors.",
    _scaling_figures,
    [
        Claim(
            "lemma-2",
            "Lemma 2: an instance that meets (9a) and (9b) has its signs recovered.",
            NEVER,
            _implies("recovered_lemma", "recovered", "instances that meet the conditions fail"),
            Verdict.HOLDS,
        ),
        Claim(
            "curves-line-up",
            "Against theta, the curves of the three sizes line up.",
            "Their 50% points agree to within 10%.",
            by_intervals(_collapse),
            Verdict.FAILS,
        ),
        Claim(
            "smaller-eta-fewer-measurements",
            "A smaller eta needs fewer measurements (Remark 3).",
            "Halving eta lowers the 50% point at every size.",
            by_intervals(lambda data: _eta_ratios(data, False)),
            Verdict.HOLDS,
        ),
        Claim(
            "measurements-proportional-to-eta",
            "The number of measurements is proportional to eta.",
            "Halving eta halves the 50% point, to within 10%, at every size.",
            by_intervals(lambda data: _eta_ratios(data, True)),
            Verdict.FAILS,
        ),
        Claim(
            "certain-at-twice-eta",
            "The probability of recovery equals one at theta = 2 eta.",
            "It is at least 0.97 on each of the nine curves.",
            by_intervals(_certain),
            Verdict.FAILS,
        ),
        agrees_with_prediction("zhang-fig1"),
    ],
)

# Each role's (k, known, wrong) less the base case's.
BASES = {512: (10, 4, 4), 1024: (13, 6, 4), 2048: (19, 9, 4)}
SAME, MORE_RIGHT, MORE_WRONG = ((2, 2, -2), (-2, -2, 2)), (0, 3, 0), (0, 0, 20)


def _case(data: xr.Dataset, n: int, change: tuple[int, int, int] = (0, 0, 0)) -> xr.Dataset:
    k, known, wrong = (a + b for a, b in zip(BASES[n], change, strict=True))
    return select(data, n=n, k=k, known=known, wrong=wrong)


def _partial_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, axes = new_figure(3, 3, sharey=True, sharex="col", width=3.9, height=2.8)
    criteria = {
        "recovered": r"signs on $S \cup V$",
        "recovered_support": "raw support",
        "recovered_thresholded": "support after thresholding",
    }
    for column, n in zip(axes.T, BASES, strict=True):
        part = select(data, n=n, wrong=[2, 4, 6, 24])
        triples = dict.fromkeys((c["k"], c["known"], c["wrong"]) for c in cells(part))
        for ax, (variable, text) in zip(column, criteria.items(), strict=True):
            theory = variable == "recovered"
            with no_legends():
                plot_recovery(part, variable, names=map(str, triples), theory=theory, ax=ax)
            ax.set_ylabel(f"P({text})" * (n == 512))
        column[0].set_title(f"$n$ = {n}")
        legend_under(column[2], "$(k,\\ |T_r|,\\ |T_e|)$")
    figure.supxlabel(
        "In the top row, lines are finite-$n$ predictions and dotted lines $2\\eta k\\,\\ln|V|$.",
        fontsize=9,
    )
    return {"": figure}


def _against_base(changes: list[tuple[int, int, int]], least: float, most: float) -> Check:
    return by_intervals(
        lambda data: (
            Quantity(
                f"n = {n}: 50% m at {BASES[n]} + {change}, over that at {BASES[n]}",
                ratio(midpoint(_case(data, n, change)), midpoint(_case(data, n))),
                least,
                most,
            )
            for n, change in product(BASES, changes)
        )
    )


def _modified_cs(data: xr.Dataset) -> Iterator[Quantity]:
    known, plain = (midpoint(select(data, wrong=0, known=count)) for count in (4, 0))
    yield Quantity(
        "50% m with 4 of 10 indices known, over that with none", ratio(known, plain), 0, 1
    )


def _never_exact(data: xr.Dataset) -> tuple[Verdict, list[str]]:
    part = select(data, wrong=slice(1, None))
    exact = verdicts(part, "recovered_support")
    return never(
        part, int(np.sum(exact == 1)), int(np.sum(exact >= 0)), "trials find the exact support"
    )


FIG2 = Study(
    "Zero weights on a known set with some wrong indices. The paper's triples are lost with its "
    "figure; these are chosen to test Remark 6.",
    _partial_figures,
    [
        Claim(
            "proposition-1",
            "Proposition 1: with a zero weight off the support, the support is never exact.",
            NEVER,
            _never_exact,
            Verdict.HOLDS,
        ),
        Claim(
            "lemma-3",
            "Lemma 3: an instance that meets (10a) and (10b) has the right signs on S and V.",
            NEVER,
            _implies("recovered_lemma", "recovered", "instances that meet the conditions fail"),
            Verdict.HOLDS,
        ),
        Claim(
            "thresholding-mends-the-support",
            "Where the signs on S and V are right, soft thresholding at 5 gives the exact support.",
            NEVER,
            _implies("recovered", "recovered_thresholded", "such trials are not mended"),
            Verdict.HOLDS,
        ),
        Claim(
            "remark-5",
            "Remark 5: a correct known set needs fewer measurements than the plain Lasso.",
            "Its 50% point is lower.",
            by_intervals(_modified_cs),
            Verdict.HOLDS,
        ),
        Claim(
            "remark-6-i",
            "Remark 6(i): more correct indices in the known set need fewer measurements.",
            "The 50% point falls at every size.",
            _against_base([MORE_RIGHT], 0, 1),
            Verdict.HOLDS,
        ),
        Claim(
            "remark-6-ii",
            "Remark 6(ii): more wrong indices in the known set need more measurements.",
            "The 50% point rises at every size.",
            _against_base([MORE_WRONG], 1, np.inf),
            Verdict.HOLDS,
        ),
        Claim(
            "remark-6-iii",
            "Remark 6(iii): cases with equal n, k + |T_e| and eta k need the same m.",
            "Their 50% points agree to within 5%.",
            _against_base(list(SAME), 0.95, 1.05),
            Verdict.HOLDS,
        ),
        Claim(
            "bound-12-suffices",
            "Theorem 1: past the sample bound (12), recovery is highly probable.",
            "It is at least 0.95 over the cells past the bound.",
            by_intervals(_past_bound),
            Verdict.HOLDS,
        ),
        agrees_with_prediction("zhang-fig2"),
    ],
)
