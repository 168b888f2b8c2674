"""Claims, and the tests that turn a store's trials into verdicts.

A claim is a set of quantities, each with a range in which the claim puts it. It *holds* if every
95% interval lies within its range. It *does not hold* if some interval, widened by Bonferroni's
correction for their number, lies wholly outside. Otherwise there are *too few trials*.
Every interval allows for either outcome of each trial that ended without a verdict.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np
import xarray as xr
from scipy.special import ndtri

from ..reading.dataset import with_dimensions
from ..reading.variables import extremes, is_verdict, lost
from ..reading.wording import shown
from .binomial import exact_interval
from .comparisons import duel
from .crossings import Crossing, crossing, separation
from .findings import Finding, Verdict
from .fit import goodness_of_fit
from .means import mean_interval
from .rates import recovery, unknown

LEVEL = 0.95

Interval = Callable[[float], tuple[float, float, float]]  # level -> estimate, low, high


@dataclass(frozen=True)
class Quantity:
    """Something measured, and the range that the claim allows it."""

    name: str
    interval: Interval
    least: float = -inf
    most: float = inf


Check = Callable[[xr.Dataset], tuple[Verdict, list[str]]]


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    test: str
    check: Check
    recorded: Verdict | None

    def judge(self, data: xr.Dataset) -> Finding:
        verdict, evidence = self.check(data)
        return Finding(self.name, self.statement, self.test, verdict, self.recorded, evidence)


def judge(quantities: Iterable[Quantity]) -> tuple[Verdict, list[str]]:
    items, verdicts_, evidence = list(quantities), [], []
    for item in items:
        value, low, high = item.interval(LEVEL)
        _, wide_low, wide_high = item.interval(1 - (1 - LEVEL) / len(items))
        if wide_high < item.least or wide_low > item.most:
            verdict, word = Verdict.FAILS, "outside"
        elif item.least <= low and high <= item.most:
            verdict, word = Verdict.HOLDS, "within"
        else:
            verdict, word = Verdict.UNDECIDED, "not clearly within"
        verdicts_.append(verdict)
        limits = f"[{shown(float(item.least))}, {shown(float(item.most))}]"
        numbers = "{} ({} to {})".format(*(shown(float(v)) for v in (value, low, high)))
        evidence.append(f"{item.name}: {numbers}, {word} {limits}")
    if Verdict.FAILS in verdicts_:
        return Verdict.FAILS, evidence
    return Verdict.HOLDS if set(verdicts_) == {Verdict.HOLDS} else Verdict.UNDECIDED, evidence


def by_intervals(measure: Callable[[xr.Dataset], Iterable[Quantity]]) -> Check:
    return lambda data: judge(measure(data))


def share(successes: int, trials: int, may_succeed: int = 0, may_fail: int = 0) -> Interval:
    """The share of successes. Trials without a verdict may add up to so many of each outcome."""

    def interval(level: float) -> tuple[float, float, float]:
        low = exact_interval(successes, trials, level, unknown=may_fail)[0]
        high = exact_interval(successes, trials, level, unknown=may_succeed)[1]
        return successes / trials if trials else nan, float(low), float(high)

    return interval


def recovery_rate(data: xr.Dataset, variable: str = "recovered") -> Interval:
    """One algorithm's recovery probability, pooled over the cells."""
    counts = recovery(data, variable)
    either = int(unknown(counts).sum())
    return share(int(counts["successes"].sum()), int(counts["trials"].sum()), either, either)


def beats(data: xr.Dataset, first: str, second: str, where: str = "") -> Quantity:
    """The exact sign test: of the instances that only one recovers, the first takes most."""
    found = duel(with_dimensions(data.sel(algorithm=[first, second])), second, "recovered")
    wins, losses = int(found.wins.sum()), int(found.losses.sum())
    more = int(found.most_wins.sum()) - wins, int(found.most_losses.sum()) - losses
    interval = share(wins, wins + losses, *more)
    return Quantity(f"{first} against {second}{where}, {wins} wins to {losses}", interval, 0.5)


def mean_difference(
    data: xr.Dataset, first: str, second: str, variable: str = "recovered"
) -> Interval:
    """The first algorithm's mean less the second's, on the same instances.

    A measure has no limits, so one trial that ended without it leaves the interval open.
    """
    pair = with_dimensions(data.sel(algorithm=[first, second]))
    (least, most), unresolved = extremes(pair, variable), lost(pair).any(axis=0)
    limits = (-1.0, 1.0) if is_verdict(pair, variable) else None
    with np.errstate(invalid="ignore"):  # Two estimates that diverged have no difference.
        smallest, largest = least[0] - most[1], most[0] - least[1]

    def interval(level: float) -> tuple[float, float, float]:
        value, low, high = mean_interval(smallest[~unresolved], level, limits)
        if unresolved.any():
            low = min(low, mean_interval(smallest, level, limits)[1])
            high = max(high, mean_interval(largest, level, limits)[2])
        return value, low, high

    return interval


def midpoint(
    data: xr.Dataset, variable: str = "recovered", along: str = "m"
) -> Callable[[float], Crossing]:
    """The 50% point of the one curve in ``data``, as a function of the level."""
    counts = recovery(data, variable)
    arrays = counts[along].values, counts["successes"].values[0], counts["trials"].values[0]
    return lambda level: crossing(*arrays, unknown=unknown(counts)[0], level=level)


def ratio(
    top: Callable[[float], Crossing], bottom: Callable[[float], Crossing], scale: float = 1.0
) -> Interval:
    """``scale`` times the ratio of two 50% points, taken as independent."""

    def interval(level: float) -> tuple[float, float, float]:
        logarithms = separation(top(level).logarithm(), bottom(level).logarithm())
        value, low, high = (scale * np.exp(logarithms)).tolist()
        return value, low, high

    return interval


def never(
    data: xr.Dataset, counterexamples: int, trials: int, what: str
) -> tuple[Verdict, list[str]]:
    """The test of a statement about every instance in ``data``; see `NEVER`."""
    evidence = [f"{counterexamples:,} of {trials:,} {what}"]
    if unjudged := np.count_nonzero(lost(data)):
        evidence.append(f"{unjudged:,} trials without a verdict may be counterexamples")
    if counterexamples:
        return Verdict.FAILS, evidence
    return Verdict.HOLDS if trials >= 300 and not unjudged else Verdict.UNDECIDED, evidence


NEVER = "One counterexample refutes it; none in 300 or more trials bears it out."


def _agreement(data: xr.Dataset) -> tuple[Verdict, list[str]]:
    fit = goodness_of_fit(data)
    if fit is None or isnan(fit.p_value):
        return Verdict.UNDECIDED, []
    sharp = ndtri(0.995) * fit.standard_error + fit.allowance <= 0.03
    return Verdict.FAILS if fit.p_value < 0.01 else Verdict.HOLDS if sharp else Verdict.UNDECIDED, [
        str(fit)
    ]


def agrees_with_prediction(study: str) -> Claim:
    return Claim(
        f"{study}-prediction",
        "The simulation agrees with the finite-n prediction. This checks the program.",
        "Goodness of fit at the 1% level. It holds only if an excess of 0.03 would be significant.",
        _agreement,
        Verdict.HOLDS,
    )
