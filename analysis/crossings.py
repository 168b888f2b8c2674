"""Where a curve of binomial counts crosses one half, with a confidence interval.

A probit model is fitted to the points near the crossing. Recovery curves are lopsided, so it has a
quadratic term, under a weak prior that keeps the fit stable on few points and widens the interval
where the data cannot show the curve's shape. The interval is Fieller's.
"""

from dataclasses import dataclass
from math import inf, nan

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.special import chdtrc, ndtr, ndtri

from .binomial import exact_interval
from .weighting import Floats

NEAR = 0.03  # Points whose probability is closer than this to 0 or 1 say little about the middle.
CURVATURE = 0.1  # the prior's standard deviation, in probits per squared probit


@dataclass(frozen=True)
class Crossing:
    """All NaN if the curve never crosses. An end that the data leave open is infinite.

    ``influence`` is how the estimate moves with each point's number of successes, and ``width`` how
    far the curve takes to rise by one probit. They are None where the curve jumps between points.
    """

    estimate: float = nan
    low: float = nan
    high: float = nan
    influence: Floats | None = None
    width: float | None = None


def _probit(
    design: Floats, successes: Floats, trials: Floats, start: Floats, ridge: Floats
) -> tuple[Floats, Floats, Floats]:
    """Fisher scoring: the coefficients, their covariance and their response to successes."""
    beta = start
    for _ in range(60):
        z = np.clip(design @ beta, -6, 6)
        p, density = ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        gain, residual = density / (p * (1 - p)), successes - trials * p
        covariance = np.linalg.pinv((design.T * trials * density * gain) @ design + np.diag(ridge))
        step = covariance @ (design.T @ (gain * residual) - ridge * beta)
        reach = np.abs(design @ step)[np.abs(z) < 3].max(initial=0)
        beta = beta + step / max(reach, 1.0)
        if reach < 1e-7:
            break
    variance = trials * p * (1 - p)
    solid = variance > 2
    misfit, freedom = float(np.sum(residual[solid] ** 2 / variance[solid])), solid.sum() - 2
    dispersion = misfit / freedom if freedom > 0 and chdtrc(freedom, misfit) < 0.01 else 1.0
    return beta, covariance * dispersion, covariance @ (design.T * gain)


def _fit(
    t: Floats, successes: Floats, trials: Floats, rough: float, level: float
) -> Crossing | None:
    """The model's crossing on the scale ``t``, along which the curve rises."""
    centre, spread = rough, np.ptp(t) / 4
    for ridge in (1e8, CURVATURE**-2, CURVATURE**-2):  # Each fit centres and scales the next.
        design = np.vander((t - centre) / spread, 3, increasing=True)
        (a, b, c), covariance, response = _probit(
            design, successes, trials, np.array([0.0, 1.0, 0.0]), np.array([0, 0, ridge])
        )
        if not (b > 0 and b * b > 4 * a * c):
            return None
        slope = np.sqrt(b * b - 4 * a * c)
        root, unit = -2 * a / (b + slope), spread
        centre, spread = centre + root * unit, unit / slope
    value, tangent = np.array([1, root, root * root]), np.array([0, 1, 2 * root])
    z2 = ndtri((1 + level) / 2) ** 2
    square = slope**2 - z2 * tangent @ covariance @ tangent
    cross, constant = z2 * value @ covariance @ tangent, z2 * value @ covariance @ value
    low, high = -inf, inf
    if square > 0:
        half = np.sqrt(cross**2 + square * constant)
        low, high = centre + unit * (cross - half) / square, centre + unit * (cross + half) / square
    if not t[0] <= centre <= t[-1]:
        return None
    return Crossing(centre, low, high, -spread * value @ response, spread)


def crossing(
    x: ArrayLike, successes: ArrayLike, trials: ArrayLike, *, level: float = 0.95
) -> Crossing:
    """The 50% point of a curve, rising or falling, over increasing ``x``.

    Examples
    --------
    >>> found = crossing([40, 45, 50, 55, 60], [3, 17, 49, 82, 97], [100] * 5)
    >>> round(found.low, 1), round(found.estimate, 1), round(found.high, 1)
    (49.1, 50.0, 51.0)
    """
    places, wins, counts = (np.asarray(values, float) for values in (x, successes, trials))
    (used,) = (counts > 0).nonzero()
    places, s, n = places[used], wins[used], counts[used]
    if len(used) < 2:
        return Crossing()
    logarithmic = places[0] > 0
    t = np.log(places) if logarithmic else places
    sign = 1.0 if (s - n * s.sum() / n.sum()) @ t >= 0 else -1.0
    s = s if sign > 0 else n - s
    smooth = isotonic_regression(s / n, weights=n).x
    if not smooth[0] < 0.5 < smooth[-1]:
        return Crossing()
    rough = (np.interp(0.5 - 1e-9, smooth, t) + np.interp(0.5 + 1e-9, smooth, t)) / 2
    near = slice(max(int(np.sum(smooth < NEAR)) - 1, 0), int(np.sum(smooth <= 1 - NEAR)) + 1)
    overlap = t[near][s[near] < n[near]].max() > t[near][s[near] > 0].min()
    fit = _fit(t[near], s[near], n[near], rough, level) if overlap else None
    back = np.exp if logarithmic else float
    if fit is None or fit.influence is None or fit.width is None or np.isinf(fit.high):
        # No usable slope: the crossing lies between the points that are clearly below and above.
        least, most = exact_interval(s, n, level)
        estimate = float(back(rough if fit is None else fit.estimate))
        low = places[(most < 0.5) & (places <= estimate)].max(initial=-inf)
        return Crossing(
            estimate,
            float(low),
            float(places[(least > 0.5) & (places >= estimate)].min(initial=inf)),
        )
    estimate, influence = float(back(fit.estimate)), np.zeros(len(counts))
    stretch = estimate if logarithmic else 1.0
    influence[used[near]] = sign * stretch * fit.influence
    with np.errstate(over="ignore"):
        return Crossing(
            estimate, float(back(fit.low)), float(back(fit.high)), influence, stretch * fit.width
        )
