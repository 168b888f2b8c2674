"""Claims, and the tests that turn a store's trials into verdicts.

A claim is a set of quantities, each with a range in which the claim puts it. It *holds* if every
95% interval lies within its range. It *does not hold* if some interval, widened by Bonferroni's
correction for their number, lies wholly outside. Otherwise there are *too few trials*.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import inf, isnan, nan

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from .binomial import exact_interval
from .crossings import Crossing, crossing
from .dataset import with_dimensions
from .statistics import recovery, verdicts
from .tables import shown
from .theory import goodness_of_fit

LEVEL = 0.95

Interval = Callable[[float], tuple[float, float, float]]  # level -> estimate, low, high


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "too few trials"


@dataclass(frozen=True)
class Quantity:
    """Something measured, and the range that the claim allows it."""

    name: str
    interval: Interval
    least: float = -inf
    most: float = inf


@dataclass(frozen=True)
class Finding:
    """A claim's verdict on one store. ``recorded`` is the docs' verdict, if they record one."""

    name: str
    statement: str
    test: str
    verdict: Verdict
    recorded: Verdict | None
    evidence: list[str]

    @property
    def contradicts_record(self) -> bool:
        return {self.verdict, self.recorded} == {Verdict.HOLDS, Verdict.FAILS}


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


def share(successes: float, trials: float) -> Interval:
    def interval(level: float) -> tuple[float, float, float]:
        low, high = exact_interval(successes, trials, level)
        return successes / trials if trials else nan, float(low), float(high)

    return interval


def recovery_rate(data: xr.Dataset, variable: str = "recovered") -> Interval:
    """One algorithm's recovery probability, pooled over the cells."""
    counts = recovery(data, variable)
    return share(int(counts["successes"].sum()), int(counts["trials"].sum()))


def paired(data: xr.Dataset, first: str, second: str) -> np.ndarray:
    """1 where only the first recovers, -1 where only the second does, NaN without both verdicts."""
    ours, theirs = verdicts(with_dimensions(data.sel(algorithm=[first, second])))
    return np.asarray(ours - theirs)


def beats(data: xr.Dataset, first: str, second: str, where: str = "") -> Quantity:
    """The exact sign test: of the instances that only one recovers, the first takes most."""
    difference = paired(data, first, second)
    wins, losses = int(np.sum(difference > 0)), int(np.sum(difference < 0))
    return Quantity(
        f"{first} against {second}{where}, {wins} wins to {losses}", share(wins, wins + losses), 0.5
    )


def mean(values: ArrayLike) -> Interval:
    """Student's interval, of the values that are not NaN."""
    sample = np.asarray(values, float).ravel()
    sample = sample[~np.isnan(sample)]

    def interval(level: float) -> tuple[float, float, float]:
        if len(sample) < 2:
            return nan, nan, nan
        half = stdtrit(len(sample) - 1, (1 + level) / 2) * sample.std(ddof=1) / len(sample) ** 0.5
        return sample.mean(), sample.mean() - half, sample.mean() + half

    return interval


def midpoint(
    data: xr.Dataset, variable: str = "recovered", along: str = "m"
) -> Callable[[float], Crossing]:
    """The 50% point of the one curve in ``data``, as a function of the level."""
    counts = recovery(data, variable).sortby(along)
    arrays = counts[along].values, counts["successes"].values[0], counts["trials"].values[0]
    return lambda level: crossing(*arrays, level=level)


def ratio(
    top: Callable[[float], Crossing], bottom: Callable[[float], Crossing], scale: float = 1.0
) -> Interval:
    """``scale`` times the ratio of two 50% points, taken as independent."""

    def interval(level: float) -> tuple[float, float, float]:
        a, b = top(level), bottom(level)
        value = scale * a.estimate / b.estimate
        down = np.hypot(1 - a.low / a.estimate, b.high / b.estimate - 1)
        up = np.hypot(a.high / a.estimate - 1, 1 - b.low / b.estimate)
        return value, value * np.exp(-down), value * np.exp(up)

    return interval


def never(counterexamples: int, trials: int, what: str) -> tuple[Verdict, list[str]]:
    """The test of a statement about every instance; see `NEVER`."""
    verdict = (
        Verdict.FAILS if counterexamples else Verdict.HOLDS if trials >= 300 else Verdict.UNDECIDED
    )
    return verdict, [f"{counterexamples:,} of {trials:,} {what}"]


NEVER = "One counterexample refutes it; none in 300 or more trials bears it out."


def _agreement(data: xr.Dataset) -> tuple[Verdict, list[str]]:
    fit = goodness_of_fit(data)
    if fit is None or isnan(fit.p_value):
        return Verdict.UNDECIDED, []
    sharp = ndtri(0.995) * fit.standard_error <= 0.03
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
