"""Where a monotone curve of binomial counts crosses one half, with a confidence interval.

A smooth curve is fitted to the points near the crossing, and the interval holds the places where it
is neither clearly below one half nor clearly above, as in Fieller's method. Where the points show
no slope, the interval runs between those that are clearly below and above.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import hypot, inf, isnan, nan, sqrt
from typing import Any

import numpy as np
import scipy  # Its optimize loads on first use, and a plain summary does without.
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from ..meaning.weighting import Floats
from ..reading.refusals import AnalysisError
from . import probit
from .binomial import exact_interval

Points = NDArray[Any]  # increasing; of an integer type if x can only be whole

NEAR = 2.5  # Points further than this many probits from the crossing say little about it.
BEYOND = 2  # But this many on each side are kept, for they show a tail that levels off.
CORE = 0.8  # The first guess at the slope is taken over this many probits on each side.
WIDE_STEP = (1.9, 3.6)  # in probits: over this range, trust in the fit between two points fades
ODDS = 1.8  # Full doubt moves the log odds of the crossing's place between them by this much.
FLAT = 0.15  # of the slope at the crossing
MOST_POINTS = 40  # More than these near the crossing are pooled with their neighbours.
OFFSETS = 0.02 * np.sinh(np.linspace(-6.4, 6.4, 65))  # where the fit is read, in probits


@dataclass(frozen=True)
class Crossing:
    """All NaN if the curve never crosses. An end that the data leave open is infinite.

    ``influence`` is how the estimate moves with each point's number of successes, and ``width`` how
    far the curve takes to rise by one probit. They are None where the curve jumps between points.
    ``allowance`` is how far the low and the high end have moved out for trials without a verdict,
    and ``judged`` is the interval before that.

    Attributes
    ----------
    estimate
        Where the curve crosses one half.
    low
        The interval's low end.
    high
        Its high end.
    influence
        The estimate's derivative by each point's successes.
    width
        The distance of one probit.
    judged
        The interval of the trials with a verdict alone.
    """

    estimate: float = nan
    low: float = nan
    high: float = nan
    influence: Floats | None = None
    width: float | None = None
    judged: tuple[float, float] | None = None

    @property
    def judged_ends(self) -> tuple[float, float]:
        return self.judged or (self.low, self.high)

    @property
    def reach(self) -> tuple[float, float]:
        """How far the interval runs down and up, without the allowance."""
        low, high = self.judged_ends
        return self.estimate - low, high - self.estimate

    @property
    def allowance(self) -> tuple[float, float]:
        low, high = self.judged_ends
        return low - self.low if low > self.low else 0, self.high - high if high < self.high else 0

    def widened(self, margin: float) -> Crossing:
        """With a further, independent error of that size."""
        down, up = (hypot(side, margin) for side in self.reach)
        low, high = self.estimate - down, self.estimate + up
        below, above = self.allowance
        return replace(self, low=low - below, high=high + above, judged=(low, high))

    def scaled(self, factor: float) -> Crossing:
        """In other units of x."""
        return Crossing(
            factor * self.estimate,
            factor * self.low,
            factor * self.high,
            None if self.influence is None else factor * self.influence,
            self.width and factor * self.width,
            self.judged and (factor * self.judged[0], factor * self.judged[1]),
        )

    def logarithm(self) -> Crossing:
        values = self.estimate, self.low, self.high, *self.judged_ends
        with np.errstate(divide="ignore"):
            estimate, low, high, *judged = np.log(np.maximum(values, 0)).tolist()
        return Crossing(estimate, low, high, judged=(judged[0], judged[1]))


def _strict(level: float) -> float:
    """A level for side conditions, which uses up a tenth of the allowed misses."""
    return 1 - (1 - level) / 10


def _pooled(values: Floats, pools: ArrayLike) -> Floats:
    return np.asarray(np.bincount(np.asarray(pools), values), float)


def _reached(height: float, values: Floats, places: Floats) -> float:
    """Where rising ``values`` reach ``height``: the middle, if they stay there for a while."""
    return float(np.interp([height - 1e-9, height + 1e-9], values, places).mean())


def _outwards(values: Floats, places: Floats, start: int, height: float) -> float:
    """Where ``values`` first reach ``height``, going right from ``start``; infinite if never."""
    (past,) = (values[start:] >= height).nonzero()
    if not len(past):
        return inf
    pair = slice(max(start + past[0] - 1, 0), start + past[0] + 1)
    return float(np.interp(height, values[pair], places[pair]))


def _levels_off(u: Floats, z: Floats, mixed: Points, left: int) -> bool:
    """Whether the curve is nearly flat, short of 0 or 1, just beside the step after ``left``."""
    slopes = np.diff(z) / np.diff(u)
    beside = [i for i in (left - 1, left + 1) if 0 <= i < len(slopes) and mixed[i : i + 2].all()]
    return bool(np.any(slopes[beside] < FLAT * slopes[left]))


def _doubt(step: float, bent: float, levels_off: bool) -> float:
    """How little the fit says of the crossing's place within a ``step`` of that many probits."""
    wide = np.interp(step, WIDE_STEP, [0, 1])
    return float(wide + 2 * ((bent + levels_off / 2) * min(step, 1)) ** 2)


def _fit(x: Points, t: Floats, s: Floats, n: Floats, z: Floats, level: float) -> Crossing | None:
    """The smooth curve's crossing on the logarithmic scale ``t``. ``z`` is a rough, rising fit."""
    centre, heights = _reached(0, z, t), np.clip([-CORE, CORE], 0.8 * z[0], 0.8 * z[-1])
    spread = float(np.ptp(np.interp(heights, z, t)) / np.ptp(heights))
    u = (t - centre) / spread
    first, last = u.searchsorted([-NEAR, NEAR])
    near = np.arange(max(first - BEYOND, 0), min(last + BEYOND, len(t)))
    if t[near][s[near] < n[near]].max(initial=-inf) <= t[near][s[near] > 0].min(initial=inf):
        return None
    pools = np.arange(len(near)) * min(MOST_POINTS, len(near)) // len(near)
    wins, trials, moments = (_pooled(values[near], pools) for values in (s, n, n * u))
    # A curve that is straight in x has the quadratic coefficient spread / 2 in log x.
    curve = probit.fit(moments / trials, wins, trials, spread / 2)
    if curve is None:
        return None
    both = curve.at(np.concatenate((OFFSETS, moments / trials)))[0]
    mean, fitted = both[: len(OFFSETS)], both[len(OFFSETS) :][pools]
    (rises,) = ((mean[:-1] < 0) & (mean[1:] >= 0)).nonzero()
    if not len(rises):
        return None
    i = rises[np.abs(OFFSETS[rises]).argmin()]
    root, slope = _outwards(mean, OFFSETS, i, 0), np.ptp(mean[i : i + 2]) / np.diff(OFFSETS)[i]
    places = root + OFFSETS
    score, clear, middle = curve.at(places)[1], ndtri((1 + level) / 2), len(OFFSETS) // 2
    low = -_outwards(-score[::-1], -places[::-1], middle, clear)
    high = _outwards(score, places, middle, clear)
    # Across a wide step, or on a curve that bends sharply, any shape may hide between two points,
    # unless they are consecutive whole numbers.
    i = min(max(int(u[near].searchsorted(root)), 1), len(near) - 1)
    left, right = near[i - 1], near[i]
    if x.dtype.kind == "f" or x[right] - x[left] > 1:
        step = max(min(z[right] - z[left], fitted[i] - fitted[i - 1]), 0)
        doubt = _doubt(step, curve.bent, _levels_off(u, z, (s > 0) & (s < n), left))
        gap = u[right] - u[left]
        odds = logit(np.clip((root - u[left]) / gap, 0, 1))
        least, most = u[left] + gap * expit(odds + np.array([-1, 1]) * ODDS * doubt)
        low, high = min(low, least), max(high, most)
    influence = np.zeros(len(t))
    influence[near] = -spread / slope * curve.response(root)[pools]
    root, low, high = (centre + spread * v for v in (root, min(low, root), max(high, root)))
    return Crossing(root, low, high, influence, spread / slope)


def _rising(x: Points, s: Floats, n: Floats, level: float) -> Crossing:
    """The crossing of a rising curve whose points all have trials."""
    smooth = scipy.optimize.isotonic_regression(s / n, weights=n)
    if not smooth.x[0] < 0.5 < smooth.x[-1]:
        return Crossing()
    origin = 0.0 if x[0] > 0 else 2 * x[0] - x[1]
    t, pooled = np.log(x - origin), np.repeat(smooth.weights, np.diff(smooth.blocks))
    z = np.maximum.accumulate(probit.empirical(smooth.x * pooled, pooled))
    fit = _fit(x, t, s, n, z, level) or Crossing(_reached(0, z, t), -inf, inf)
    with np.errstate(over="ignore"):
        estimate, low, high = origin + np.exp([fit.estimate, fit.low, fit.high])
    # Whatever the shape, the crossing lies between points that are clearly below and above.
    least, most = exact_interval(s, n, level if fit.width is None else _strict(level))
    below = x[(most < 0.5) & (x <= estimate)].astype(float).max(initial=-inf)
    above = x[(least > 0.5) & (x >= estimate)].astype(float).min(initial=inf)
    ends = float(max(low if low > origin else -inf, below)), float(min(high, above))
    if fit.influence is None or fit.width is None:
        return Crossing(float(estimate), *ends)
    stretch = float(estimate - origin)
    return Crossing(float(estimate), *ends, stretch * fit.influence, float(stretch * fit.width))


def _extremes(x: Points, s: Floats, n: Floats, lost: Floats, level: float) -> tuple[float, float]:
    """A rising curve's low end if the ``lost`` trials succeed, and its high end if they fail."""
    # No point lies clearly above a later one, so trials lost far from the crossing do not matter.
    (least, most), n = exact_interval(s, n, _strict(level), unknown=lost), n + lost
    limits = np.minimum.accumulate(most[::-1])[::-1], np.maximum.accumulate(least)
    early, late = (_rising(x, np.clip(limit * n, s, s + lost), n, level) for limit in limits)
    return -inf if isnan(early.low) else early.low, inf if isnan(late.high) else late.high


def crossing(
    x: ArrayLike,
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    unknown: ArrayLike = 0,
    level: float = 0.95,
) -> Crossing:
    """The 50% point of a curve, rising or falling, over ``x`` in any order.

    ``unknown`` counts the trials, besides ``trials``, that ended without a verdict. The estimate
    leaves them out, and the interval allows for either outcome of each.

    Parameters
    ----------
    x
        The curve's points, such as values of m.
    successes
        How many trials succeeded.
    trials
        How many trials have a verdict.
    unknown
        How many further trials ended without one.
    level
        The confidence level of the intervals.

    Returns
    -------
    Crossing
        The estimate and its interval.

    Examples
    --------
    >>> found = crossing([40, 45, 50, 55, 60], [3, 17, 49, 82, 97], [100] * 5)
    >>> round(found.low, 1), round(found.estimate, 1), round(found.high, 1)
    (49.1, 50.0, 51.0)
    """
    given = np.array(np.broadcast_arrays(x, successes, trials, unknown), float)
    if not (np.isfinite(given).all() and (given[1:] >= 0).all() and (given[1] <= given[2]).all()):
        raise AnalysisError("a curve needs finite x, and counts with 0 <= successes <= trials")
    whole = np.asarray(x).dtype.kind in "iu"
    places, point = np.unique(given[0].astype(int if whole else float), return_inverse=True)
    s, n, lost = (_pooled(counts, point) for counts in given[1:])
    judged, tried = n > 0, n + lost > 0
    if np.count_nonzero(judged) < 2:
        return Crossing()
    sign = 1.0 if (s - n * s.sum() / n.sum()) @ np.arange(len(n)) >= 0 else -1.0
    s = s if sign > 0 else n - s
    found = _rising(places[judged], s[judged], n[judged], level)
    if found.influence is not None:
        influence = np.zeros(len(places))
        influence[judged] = sign * found.influence
        found = replace(found, influence=influence[point])
    if isnan(found.estimate) or not lost.any():
        return found
    low, high = _extremes(places[tried], s[tried], n[tried], lost[tried], level)
    low, high = min(found.low, low), max(found.high, high)
    return replace(found, low=low, high=high, judged=found.judged_ends)


def separation(
    first: Crossing, second: Crossing, paired: tuple[float, float, float] = (0, 0, 0)
) -> tuple[float, float, float]:
    """``first`` less ``second``, with an interval made from theirs (Zou and Donner's method).

    ``paired`` has the sampling margins of the first, the second and their difference, if they share
    instances; the rest of each error is taken as independent. Allowances are no random errors, and
    add in full.
    """
    gap, (own, other, both) = first.estimate - second.estimate, paired
    down, up = (
        sqrt(both**2 + max(a * a - own**2, 0) + max(b * b - other**2, 0)) + lost_a + lost_b
        for a, b, lost_a, lost_b in zip(
            first.reach, second.reach[::-1], first.allowance, second.allowance[::-1], strict=True
        )
    )
    return gap, gap - down, gap + up
