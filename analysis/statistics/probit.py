"""A smooth curve through binomial counts, with its uncertainty about the shape as well.

The probit of the probability is a straight line plus a Gaussian process. A few such models, from
nearly straight to sharply bent, are fitted by Laplace's method and averaged by their evidence
(Rasmussen and Williams, *Gaussian Processes for Machine Learning*, Section 3.4). So many trials on
a coarse grid do not pin the curve down between the points.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, softmax

from ..meaning.weighting import Floats

# A row for each model: its prior weight, the standard deviation of its quadratic coefficient in
# probits per squared probit, and the number of probits over which that coefficient changes.
MODELS = np.array([[0.4, 0.07, 5.0], [0.35, 0.15, 3.0], [0.15, 0.5, 2.0], [0.1, 2.5, 1.2]])
LINE = 10.0  # the prior standard deviation of the line's height and slope, in probits
TAILS = 0.01  # times the cubed probit: how far a point may stray alone, as tails say little
SETTLED = 1e-3  # Newton's method ends with a step below this many probits.
STEPS = 50


def _covariance(u: Floats, v: Floats, bend: float) -> Floats:
    """Each model's prior covariance: a line, plus Matern's process of order 7/2."""
    curvature, length = np.hypot(MODELS[:, 1, None, None], bend), MODELS[:, 2, None, None]
    r = np.abs(u - v) * (7**0.5 / length)
    wiggle = (1 + r * (1 + r * (0.4 + r / 15))) * np.exp(-r)
    return np.asarray(LINE**2 * (1 + u * v) + (curvature * length**2) ** 2 * (20 / 49) * wiggle)


@dataclass(frozen=True)
class Curve:
    """The posterior. Arrays run by model, then by point; see `fit` for the scale."""

    u: Floats
    bend: float
    weights: Floats
    coefficients: Floats
    precision: Floats  # of the points' probits, under the prior and the sampling together
    gain: Floats  # how far one more success moves a point's own probit

    @property
    def bent(self) -> float:
        """The weight of the two models that bend most."""
        return float(self.weights[-2:].sum())

    def at(self, v: Floats) -> tuple[Floats, Floats]:
        """The probit's mean at ``v``, and the probit of the chance that it is positive there."""
        cross = _covariance(self.u[:, None], v, self.bend)
        mean = (self.coefficients[:, None] @ cross)[:, 0]
        explained = (cross * (self.precision @ cross)).sum(axis=1)
        variance = np.maximum(_covariance(v, v, self.bend)[:, 0] - explained, 1e-12)
        chance = self.weights @ ndtr(mean / np.sqrt(variance))
        return self.weights @ mean, ndtri(np.clip(chance, 1e-15, 1 - 1e-15))

    def response(self, v: float) -> Floats:
        """How the probit at ``v`` moves with each point's number of successes."""
        cross = _covariance(self.u[:, None], np.array([v]), self.bend)
        return np.asarray(self.weights @ ((self.precision @ cross)[..., 0] * self.gain))


def empirical(successes: Floats, trials: Floats) -> Floats:
    """Each point's own probit, kept finite."""
    return np.asarray(ndtri((successes + 0.5) / (trials + 1)))


def fit(u: Floats, successes: Floats, trials: Floats, bend: float) -> Curve | None:
    """Fit a curve that rises by about one probit for each unit of ``u``; None if that fails.

    ``bend`` is a further doubt about the quadratic coefficient. Each model's log posterior is
    concave, and Newton's method starts from the points' own probits.
    """
    z, failures, identity = empirical(successes, trials), trials - successes, np.eye(len(u))
    prior = _covariance(u[:, None], u, bend) + identity * (TAILS * z**3) ** 2
    for _ in range(STEPS):
        up, down, density = log_ndtr(z), log_ndtr(-z), -(z * z + np.log(2 * np.pi)) / 2
        rise, fall = np.exp(density - up), np.exp(density - down)
        information = successes * rise * (rise + z) + failures * fall * (fall - z) + 1e-9
        target = z + (successes * rise - failures * fall) / information
        total = prior + identity / information[..., None]
        coefficients = np.linalg.solve(total, target[..., None])[..., 0]
        step = target - coefficients / information - z
        # Far out in a tail, a probit may move without changing the likelihood.
        if np.max(np.abs(step) * np.minimum(information, 1)) < SETTLED and z.ndim == 2:
            break
        z = z + step
    else:
        return None
    volume = np.linalg.slogdet(total)[1] + np.log(information).sum(axis=1)
    evidence = (successes * up + failures * down - coefficients * z / 2).sum(axis=1) - volume / 2
    weights = softmax(evidence + np.log(MODELS[:, 0]))
    return Curve(u, bend, weights, coefficients, np.linalg.inv(total), (rise + fall) / information)
