"""The weighted Lasso's error by state evolution, for a Gaussian matrix of unit variance.

Each entry of the estimate behaves like ``soft(x + tau g, alpha tau w)``, with g standard normal::

    m tau^2 = noise_std^2 + ||estimate - x||^2
    ||y - A estimate|| = tau (m - the number of nonzeros of the estimate)
    penalty = alpha ||y - A estimate||

So ``alpha`` traces the whole path, and a penalty or a radius picks one point of it. ``alpha`` is
also the square-root Lasso's penalty. A non-negative estimate is thresholded on one side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, exp, inf, log, log10, pi, sqrt
from typing import NamedTuple, Self

import numpy as np
import scipy  # Its submodules load on first use, and few workers need them.
from numpy.typing import NDArray

from .refusal import NoPrediction
from .weighting import Floats

LEAST_NOISE = 1e-15  # of ||x||; it keeps tau positive where recovery is exact
EXACT = 1e-18  # Without noise, a squared error below this share of ||x||^2 is that floor's.
LEAST_PENALTY = 1e-9  # of m ||x||; it stands for basis pursuit
BALANCE = 1e-12  # of m: how well the first equation is met
NEVER = 12.0  # a threshold, in units of tau, that no zero entry passes
SIZE_BIN = 0.03  # Entries of a group within this ratio are pooled at their root mean square.


@dataclass(frozen=True)
class Population:
    """A signal's entries: ``counts`` of them, perhaps fractions, have these sizes and groups."""

    counts: Floats
    sizes: Floats
    groups: NDArray[np.intp]

    @classmethod
    def pooled(cls, counts: Floats, sizes: Floats, groups: NDArray[np.intp]) -> Self:
        counts, sizes, groups = counts[counts > 0], sizes[counts > 0], groups[counts > 0]
        bins = np.floor(np.log(np.maximum(sizes, 1e-300)) / SIZE_BIN)
        _, first, pool = np.unique(groups + 1j * bins, return_index=True, return_inverse=True)
        totals = np.bincount(pool, counts).astype(float)
        return cls(totals, np.sqrt(np.bincount(pool, counts * sizes**2) / totals), groups[first])

    @property
    def norm(self) -> float:
        return sqrt(self.counts @ self.sizes**2)


class State(NamedTuple):
    """One point of the path. ``error_db`` is 20 log10 of the relative error."""

    error_db: float
    penalty: float
    residual: float


class _Balance(NamedTuple):
    """A solution of the first equation, at ``||x|| = 1``. ``spare`` is m less the nonzeros."""

    error: float
    precision: float  # 1 / tau^2
    spare: float


def _density(t: Floats) -> Floats:
    return np.exp(-0.5 * t * t) / sqrt(2 * pi)


class Evolution:
    """The path of one problem. ``weights`` has one for each of the population's groups."""

    def __init__(
        self, signal: Population, weights: Floats, m: float, noise_std: float, nonnegative: bool
    ) -> None:
        self.m, self.norm, self.noisy = m, signal.norm, noise_std > 0
        self.counts, self.sizes, self.groups = (
            signal.counts,
            signal.sizes / self.norm,
            signal.groups,
        )
        self.variance = max(noise_std / self.norm, LEAST_NOISE) ** 2
        self.sides = np.array([[1.0]] if nonnegative else [[1.0], [-1.0]])
        self.weights, self.latest = weights, 0.0
        used = weights[signal.groups]
        penalised = used[(used > 0) & (used < inf)]
        self.has_free = bool((used == 0).any())
        self.lightest, self.heaviest = (
            (float(penalised.min()), float(penalised.max())) if len(penalised) else (1.0, 1.0)
        )
        # No entry below its threshold exceeds a few times sqrt(m) tau, so the path ends here.
        self.first, self.last = 1e-9 / self.heaviest, NEVER * (1 + sqrt(m)) / self.lightest

    def _moments(self, thresholds: Floats, precision: float) -> tuple[float, float, float]:
        """The squared error over tau^2, its slope in the precision, and m less the nonzeros."""
        a = np.minimum(thresholds, 1e50)[self.groups]
        gaps = a - self.sides * (sqrt(precision) * self.sizes)
        passing = scipy.special.ndtr(-gaps)
        held = (self.counts * self.sizes**2) @ (
            scipy.special.ndtr(gaps[0]) - passing[1:].sum(axis=0)
        )
        moved = ((1 + a * a) * passing + (gaps - 2 * a) * _density(gaps)).sum(axis=0)
        spare = self.m - self.counts @ passing.sum(axis=0)
        return float(self.counts @ moved + precision * held), float(held), float(spare)

    def _balance(self, thresholds: Floats) -> _Balance:
        """Newton's method. The equation is concave and rising in 1 / tau^2, so it cannot fail."""
        precision = self.latest
        for _ in range(100):
            risk, held, spare = self._moments(thresholds, precision)
            excess = self.variance * precision + risk - self.m
            if abs(excess) <= BALANCE * self.m or (excess > 0 and precision == 0):
                break
            precision = max(precision - excess / (self.variance + held), 0.0)
        self.latest = precision
        return _Balance(risk / precision if precision else inf, precision, spare)

    def _at(self, alpha: float) -> _Balance:
        return self._balance(alpha * self.weights)

    def _leaving(self, alpha: float, residual: float) -> _Balance:
        """The precision from the second equation, for an ``alpha`` known to leave that residual.

        With little noise the first equation cannot tell it: there, it changes by many orders of
        magnitude within the rounding of alpha.
        """
        thresholds, share = alpha * self.weights, residual / self.norm

        def surplus(log_root: float) -> float:
            return self._moments(thresholds, exp(2 * log_root))[2] - share * exp(log_root)

        high = log(2 * self.m / share)
        precision = exp(
            2 * scipy.optimize.brentq(surplus, min(high - 100, -20.0), high, xtol=1e-12)
        )
        risk, _, spare = self._moments(thresholds, precision)
        return _Balance(risk / precision, precision, spare)

    def _state(self, alpha: float, residual: float = 0.0) -> State:
        known = residual > 0 and self.first < alpha < self.last
        error, precision, spare = self._leaving(alpha, residual) if known else self._at(alpha)
        residual = self.norm * max(spare, 0.0) / sqrt(precision)
        exact = error <= (0 if self.noisy else EXACT)
        return State(-inf if exact else 10 * log10(error), alpha * residual, residual)

    def _reaching(self, residual: Callable[[float], float]) -> float:
        """The least alpha whose residual is ``residual(alpha)``, or else an end of the path."""

        def surplus(log_alpha: float) -> float:
            _, precision, spare = self._at(exp(log_alpha))
            needed = residual(exp(log_alpha)) / self.norm * sqrt(precision)
            return (spare - needed) / (self.m + needed)

        if self._at(self.last).spare <= BALANCE * self.m:
            raise NoPrediction("with as many zero weights as rows, the minimiser may not be unique")
        low, high = log(self.first), log(self.last)
        if surplus(high) <= 0:
            return self.last
        for guess in (log(2.5 / self.lightest), log(0.5 / self.heaviest), low):
            if surplus(guess) < 0:
                return exp(scipy.optimize.brentq(surplus, guess, high, xtol=1e-9))
            high = guess
        return self.first

    def _interpolating(self) -> float:
        """The alpha at which the path starts: basis pursuit, or least squares."""
        return self._reaching(lambda alpha: 0.0)

    def lasso(self, penalty: float) -> State:
        alpha = self._reaching(lambda alpha: penalty / alpha)
        return self._state(alpha, penalty / alpha)._replace(penalty=penalty)

    def root_lasso(self, penalty: float) -> State:
        return self._state(max(penalty, self._interpolating()))

    def message_passing(self, threshold: float) -> State:
        """AMP with this multiple of tau. It has a fixed point even off the Lasso's path."""
        if not self._at(threshold).precision:
            raise NoPrediction("with so low a threshold it diverges")
        return self._state(threshold)

    def within(self, radius: float) -> State:
        """Basis pursuit, subject to ``||A x - y|| <= radius``."""
        alpha = self._reaching(lambda alpha: radius)
        state = self._state(alpha, radius)
        if alpha == self.first and state.error_db > -inf:
            raise NoPrediction("no estimate comes within the radius of the measurements")
        if alpha == self.last and self.has_free and (radius or self.noisy):
            raise NoPrediction("the zero weights alone meet the radius, in more than one way")
        return state

    def least_error(self) -> State:
        """The best point of the path. With unequal weights it may have several dips."""

        def loss(log_alpha: float) -> float:
            return -self._at(exp(log_alpha)).precision

        low = log(self._interpolating())
        start, high = max(low, log(0.05 / self.heaviest)), max(low, log(NEVER / self.lightest))
        grid = np.unique(np.r_[low, np.linspace(start, high, 2 + ceil(2 * (high - start)))])
        best = int(np.argmin([loss(point) for point in grid]))
        around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        found = scipy.optimize.minimize_scalar(loss, bounds=around, options={"xatol": 1e-5})
        state = self._state(exp(found.x))
        return state._replace(penalty=max(state.penalty, LEAST_PENALTY * self.m * self.norm))

    def _best_thresholds(self, precision: float) -> Floats:
        """For each group, by bisection on the slope of its risk, which changes sign once."""
        low, width = np.zeros(len(self.weights)), NEVER
        means = self.sides * (sqrt(precision) * self.sizes)
        for _ in range(26):
            width /= 2
            a = (low + width)[self.groups]
            slopes = (a * scipy.special.ndtr(means - a) - _density(a - means)).sum(axis=0)
            low += width * (np.bincount(self.groups, self.counts * slopes, len(low)) < 0)
        return low + width

    def best_weights(self) -> Floats:
        """The weights whose path has the least error, to four places. The largest finite is 1.

        At a given tau each group has its own best threshold, and those give a smaller tau.
        """
        thresholds, precision = np.full(len(self.weights), inf), 0.0
        for _ in range(100):
            before, precision = precision, self._balance(thresholds).precision
            if precision <= before * (1 + 1e-9):
                break
            thresholds = self._best_thresholds(precision)
        present = np.bincount(self.groups, minlength=len(thresholds)) > 0
        finite = present & (thresholds < NEVER)
        if not finite.any():
            return np.ones(len(thresholds))
        scaled = (thresholds / thresholds[finite].max()).round(4)
        return np.where(finite, scaled, np.where(present, inf, 1.0))
