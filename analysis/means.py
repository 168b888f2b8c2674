"""Intervals for means that hold for skewed and for discrete values.

Each end is that of a Bayesian bootstrap of the sample plus one value at its extreme (Gaffke's
bound), by a beta distribution of the same mean and variance. For values of 0 and 1 that is Clopper
and Pearson's interval. Where the values have no known limits, it is at least as wide as Student's.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from .weighting import Floats


def _upper(sample: Floats, top: float, chance: float) -> float:
    bottom, top = sample.min(), max(top, sample.max())
    if top == bottom:
        return float(top)
    scaled = (np.append(sample, top) - bottom) / (top - bottom)
    middle = scaled.mean()
    weight = middle * (1 - middle) / scaled.var() * (len(scaled) + 1) - 1
    return float(
        bottom + (top - bottom) * betaincinv(middle * weight, (1 - middle) * weight, chance)
    )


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
    if limits is not None:
        return mean, -_upper(-sample, -limits[0], chance), _upper(sample, limits[1], chance)
    if len(sample) < 2:
        return mean, -np.inf, np.inf
    half = float(stdtrit(len(sample) - 1, chance) * sample.std(ddof=1) / len(sample) ** 0.5)
    _, low, high = mean_interval(sample, level, (sample.min() - half, sample.max() + half))
    return mean, min(low, mean - half), max(high, mean + half)
