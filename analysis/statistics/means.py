"""Intervals for means that hold for skewed and for discrete values.

Each end is that of a Bayesian bootstrap of the sample plus one value at its extreme (Gaffke's
bound), by a beta distribution of the same mean and variance. For values of 0 and 1 that is Clopper
and Pearson's interval. Where the values have no known limits, it is at least as wide as Student's,
and the added value lies that interval's half-width beyond the sample.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit


def _reach(count: int, variance: float, below: float, above: float, chance: float) -> float:
    """How far above the mean the interval runs, given the lowest value and the added highest."""
    span = below + above
    if span <= 0:
        return 0.0
    moved = above / (count + 1)
    middle = (below + moved) / span
    spread = (variance * count / (count + 1) + count * moved**2) / span**2
    weight = middle * (1 - middle) / spread * (count + 2) - 1
    return float(span * betaincinv(middle * weight, (1 - middle) * weight, chance) - below)


def mean_interval(
    values: ArrayLike, level: float = 0.95, limits: tuple[float, float] | None = None
) -> tuple[float, float, float]:
    """The mean of the values that are not NaN, and its interval, within any known ``limits``.

    An infinite value makes the mean infinite. One value without limits gives an open interval.
    """
    sample = np.asarray(values, float).ravel()
    sample, chance = sample[~np.isnan(sample)], (1 + level) / 2
    if not len(sample):
        return np.nan, np.nan, np.nan
    with np.errstate(invalid="ignore"):  # Infinities of both signs have no mean.
        mean = float(sample.mean())
    if not np.isfinite(mean):
        return mean, mean, mean
    count, least, most = len(sample), float(sample.min()), float(sample.max())
    mean = min(max(mean, least), most)  # Rounding can put it outside.
    variance, half = float((sample - mean) @ (sample - mean)) / count, 0.0
    if limits is None:
        if count < 2:
            return mean, -np.inf, np.inf
        half = float(stdtrit(count - 1, chance) * (variance / (count - 1)) ** 0.5)
        limits = least - half, most + half
    down = _reach(count, variance, most - mean, mean - min(limits[0], least), chance)
    up = _reach(count, variance, mean - least, max(limits[1], most) - mean, chance)
    return mean, mean - max(down, half), mean + max(up, half)
