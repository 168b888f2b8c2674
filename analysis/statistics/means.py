"""Intervals for means that hold for skewed and for discrete values.

Each end is that of a Bayesian bootstrap of the sample plus one value at its extreme (Gaffke's
bound), by a beta distribution of the same mean and variance. For values of 0 and 1 that is Clopper
and Pearson's interval. Where the values have no known limits, it is at least as wide as Student's,
and the added value lies that interval's half-width beyond the sample.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from ..meaning.weighting import Floats
from .binomial import tail_of


def _reach(count: Floats, variance: Floats, below: Floats, above: Floats, chance: float) -> Floats:
    """How far above the mean the interval runs, given the lowest value and the added highest."""
    span, moved = below + above, above / (count + 1)
    middle = (below + moved) / span
    spread = (variance * count / (count + 1) + count * moved**2) / span**2
    weight = middle * (1 - middle) / spread * (count + 2) - 1
    reach = span * betaincinv(middle * weight, (1 - middle) * weight, chance) - below
    return np.where(np.isnan(reach), 0.0, reach)  # There is no room, or no scatter.


def mean_intervals(
    values: Floats, level: float, limits: tuple[float, float] | None = None
) -> Floats:
    """`mean_interval` over the last axis: the means, the low ends and the high ends."""
    known, chance = ~np.isnan(values), 1 - tail_of(level)
    count = np.sum(known, axis=-1, dtype=float)
    least = np.fmin.reduce(values, axis=-1, initial=np.inf)
    most = np.fmax.reduce(values, axis=-1, initial=-np.inf)
    with np.errstate(invalid="ignore", divide="ignore"):  # These cases are settled at the end.
        # Rounding can put a mean outside its sample.
        mean = np.clip(np.sum(values, axis=-1, where=known, dtype=float) / count, least, most)
        variance = np.sum((values - mean[..., None]) ** 2, axis=-1, where=known) / count
        half = np.zeros_like(mean)
        if limits is None:
            half = stdtrit(count - 1, chance) * np.sqrt(variance / (count - 1))
        floor, ceiling = limits or (least - half, most + half)
        down = _reach(count, variance, most - mean, mean - np.minimum(floor, least), chance)
        up = _reach(count, variance, mean - least, np.maximum(ceiling, most) - mean, chance)
        half = np.where((count < 2) & (limits is None), np.inf, half)
        ends = mean - np.maximum(down, half), mean + np.maximum(up, half)
    return np.array([mean, *np.where(np.isfinite(mean), ends, mean)])


def mean_interval(
    values: ArrayLike, level: float = 0.95, limits: tuple[float, float] | None = None
) -> tuple[float, float, float]:
    """The mean of the values that are not NaN, and its interval, within any known ``limits``.

    An infinite value makes the mean infinite. One value without limits gives an open interval.
    """
    mean, low, high = mean_intervals(np.asarray(values, float).ravel(), level, limits).tolist()
    return mean, low, high
