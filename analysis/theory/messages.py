"""State evolution of AMP and of VAMP with the true prior, for a Gaussian matrix of unit variance.

Each entry is seen with normal noise of variance ``spread``, and a round leads to::

    spread = (noise_std^2 + the squared error of all entries' posterior means) / m

The algorithm ends at the largest fixed point. Without noise that is zero once m exceeds the
squared error over the spread, at every spread.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import exp, inf, log, log10, sqrt
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..meaning.optimal import dimension, tail_moments
from ..meaning.refusal import NoPrediction
from ..meaning.signals import Values, evolution_of, real_block, unit_noise
from ..meaning.weighting import Floats, Groups

DENSEST = 0.95  # AMP's threshold treats a larger m / n as this.
MOST_GROUPS = 16  # that VAMP keeps apart
# The nonzeros, as equally likely normals: each one's mean and variance.
SLABS = {"gaussian": ((0.0, 1.0),), "signs": ((1.0, 0.0), (-1.0, 0.0)), "binary": ((1.0, 0.0),)}
LOG_SPREADS = np.arange(-24, 10, 0.5)  # in units of a nonzero's mean square
NODES = np.linspace(-1, 1, 241)  # around each normal, over nine standard deviations each way
LEARNT = 20.0  # Learning the amplitudes adds a few spreads to the error, which must be this many.


def minimax_threshold(delta: float) -> float:
    """The soft threshold with which the l1 phase transition passes through ``m / n = delta``."""

    def gap(t: float) -> float:
        tail, excess, _ = tail_moments(np.array(t), False)
        return float(excess + t * tail - min(delta, DENSEST) * (t + excess))

    return float(scipy.optimize.brentq(gap, 0, 10, xtol=1e-13))


def _amp_measurements(n: float, k: float, threshold: float) -> float:
    """The least m at which AMP with this threshold recovers a noiseless signal."""
    return float(k * (1 + threshold**2) + (n - k) * tail_moments(np.array(threshold), False)[2])


def plain_groups(cell: Values, options: Values) -> Groups:
    return Groups.known_set(cell["n"], cell["k"], 0, 0, 1.0)


def amp_threshold(cell: Values, options: Values, groups: Groups) -> float:
    """By default that of l1, unless that lies beyond the densest ratio."""
    n, k = cell["n"], cell["k"]
    if "threshold" not in options and (m := dimension(groups)) <= DENSEST * n:
        return m
    return _amp_measurements(n, k, options.get("threshold", minimax_threshold(DENSEST)))


def amp_error(cell: Values, options: Values, groups: Groups) -> float:
    """In dB. A fixed point of AMP is the square-root Lasso whose penalty is its threshold."""
    threshold = options.get("threshold") or minimax_threshold(cell["m"] / cell["n"])
    return evolution_of(cell, options, groups).message_passing(threshold).error_db


@lru_cache(maxsize=32)
def _observed(amplitudes: str, width: int, spreads: tuple[float, ...]) -> tuple[Floats, ...]:
    """By normal of the prior, spread and node: the node's chance, the mean and the variance there.

    The nodes, for the trapezoid rule, are values of what is seen: a number, or a block's length.
    """
    means, variances = np.array([(0.0, 0.0), *SLABS[amplitudes]]).T[..., None, None]
    spread = np.array(spreads)[:, None]
    totals = variances + spread
    seen = np.sort(np.hstack(list(means + np.sqrt(totals) * (sqrt(width - 1) + 9 * NODES))))
    if width > 1:  # Those that are no lengths fall on the least that is one.
        seen = np.maximum(seen, np.where(seen > 0, seen, inf).min(1, keepdims=True))
    logs = -((seen - means) ** 2) / (2 * totals) - width / 2 * np.log(2 * totals)
    logs -= scipy.special.gammaln(width / 2)
    if width > 1:
        logs += log(2) + (width - 1) * np.log(seen)
    around = np.hstack([seen[:, :1], seen, seen[:, -1:]])
    gains, steps = variances / totals, (around[:, 2:] - around[:, :-2]) / 2
    return np.exp(logs) * steps, means + gains * (seen - means), gains * spread


@dataclass(frozen=True)
class Prior:
    """Groups of so many entries, each with its share of nonzeros, whose mean square is 1.

    ``width`` real numbers are zero or not together. If that is over 1, they are Gaussian.
    """

    sizes: tuple[float, ...]
    densities: tuple[float, ...]
    amplitudes: str
    width: int

    def __post_init__(self) -> None:
        if self.amplitudes not in (SLABS if self.width == 1 else ("gaussian",)):
            raise NoPrediction("the prior that it learns only approximates these amplitudes")

    def error(self, spread: float | Floats, cutoff: float = 0.0) -> Any:
        """The squared error of the posterior means, with zeros where a nonzero is less likely."""
        spreads = tuple(np.ravel(spread).tolist())
        masses, centres, doubts = _observed(self.amplitudes, self.width, spreads)
        slabs, error = len(masses) - 1, 0.0
        for size, density in zip(self.sizes, self.densities, strict=True):
            joint = np.array([1 - density] + [density / slabs] * slabs)[:, None, None] * masses
            total = np.maximum(joint.sum(0), 1e-300)
            estimate = (joint * centres).sum(0) / total * (joint[1:].sum(0) >= cutoff * total)
            error += size * (joint * ((centres - estimate) ** 2 / self.width + doubts)).sum((0, 2))
        return np.reshape(error, np.shape(spread))[()]

    @property
    def nonzeros(self) -> float:
        return float(np.dot(self.sizes, self.densities))


@lru_cache(maxsize=1024)
def _errors(prior: Prior) -> Floats:
    return np.asarray(prior.error(np.exp(LOG_SPREADS)))


@lru_cache(maxsize=1024)
def _bottleneck(prior: Prior) -> tuple[float, float]:
    """The logarithm of the spread that needs the most measurements to pass, and how many."""
    top = LOG_SPREADS[np.argmax(_errors(prior) / np.exp(LOG_SPREADS))]
    found = scipy.optimize.minimize_scalar(
        lambda power: -prior.error(exp(power)) / exp(power), bounds=(top - 0.5, top + 0.5)
    )
    return float(found.x), -float(found.fun)


def _bayes_error(prior: Prior, m: float, noise_std: float, cutoff: float) -> float:
    """In dB. ``noise_std`` is in units of a nonzero."""
    top, needed = _bottleneck(prior)
    if not noise_std and m > needed:
        return -inf
    powers, errors = np.r_[LOG_SPREADS, top], np.r_[_errors(prior), needed * exp(top)]
    low = powers[noise_std**2 + errors >= m * np.exp(powers)].max(initial=-200.0)
    high = LOG_SPREADS[low < LOG_SPREADS].min(initial=200.0)

    def surplus(power: float) -> float:
        return float((noise_std**2 + prior.error(exp(power))) / exp(power) - m)

    spread = exp(low if surplus(low) <= 0 else scipy.optimize.brentq(surplus, low, high, xtol=1e-6))
    error = prior.error(spread, cutoff)
    if prior.amplitudes != "gaussian" and error < LEARNT * spread:
        raise NoPrediction("its error is mostly that of the amplitude which it learns")
    return 10 * log10(error / prior.nonzeros)


def vamp_prior(cell: Values, options: Values, groups: Groups) -> Prior:
    """The prior that VAMP learns; raises `NoPrediction` where that is not the true one."""
    weights, labels = np.unique(groups.weights, return_inverse=True)
    inside, outside = (np.bincount(labels, counts) for counts in (groups.inside, groups.outside))
    if inside[weights == inf].any():
        raise NoPrediction("an infinite weight holds a nonzero at zero")
    used = (inside + outside > 0) & (weights < inf)
    if np.count_nonzero(used) > MOST_GROUPS:
        raise NoPrediction("it merges so many groups")
    if options.get("restarts") == 0 and cell["amplitudes"] != "gaussian":
        raise NoPrediction("without restarts it takes the amplitudes to be Gaussian")
    sizes = (inside + outside)[used]
    width = real_block(cell, options)
    return Prior(tuple(sizes), tuple(inside[used] / sizes), cell["amplitudes"], width)


def vamp_threshold(cell: Values, options: Values, groups: Groups) -> float:
    return _bottleneck(vamp_prior(cell, options, groups))[1]


def vamp_error(cell: Values, options: Values, groups: Groups) -> float:
    prior, noise = vamp_prior(cell, options, groups), unit_noise(cell, groups) / cell["amplitude"]
    return _bayes_error(prior, cell["m"], noise, options.get("cutoff", 0.5))


def bayes_threshold(
    sizes: ArrayLike, chances: ArrayLike, *, amplitudes: str = "gaussian", block: int = 1
) -> float:
    """The noiseless measurements that message passing needs with the true prior, for large sizes.

    `wl1lab.solvers.vamp` learns that prior, and comes close.

    Parameters
    ----------
    sizes
        The number of entries in each group.
    chances
        The share of nonzeros in each.
    amplitudes
        ``"gaussian"``, ``"signs"`` or ``"binary"``.
    block
        How many Gaussian numbers are zero or not together. A complex entry counts as two.

    Returns
    -------
    float
        The least m for a Gaussian matrix.

    Examples
    --------
    >>> round(bayes_threshold(1000, 0.1), 1), round(bayes_threshold([100, 400], [0.7, 0.075]), 1)
    (207.6, 148.9)
    """
    counts, shares = (np.atleast_1d(np.asarray(given, float)) for given in (sizes, chances))
    if counts.ndim != 1 or counts.shape != shares.shape:
        raise ValueError(f"sizes has shape {counts.shape} and chances {shares.shape}; give as many")
    if not np.all((counts >= 0) & (counts < inf) & (shares >= 0) & (shares <= 1)):
        raise ValueError("sizes must be finite and not negative, and chances lie in [0, 1]")
    if not (block >= 1 and float(block).is_integer()):
        raise ValueError(f"block={block!r} must be a whole number, at least 1")
    return _bottleneck(Prior(tuple(counts), tuple(shares), amplitudes, int(block)))[1]
