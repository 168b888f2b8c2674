"""Expectation propagation for a binary signal, which learns how far to trust the belief."""

from __future__ import annotations

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..jit import kernel, step
from ..program import Matrix, checked_belief, checked_number, checked_program, checked_variance
from .recovery import Recovery
from .updates import log_odds

ROUNDS = 100
KEPT = 0.7  # the share of a site's old mean and variance that a round keeps
LEAST_PRECISION = 0.1
STARTS = (1.0, 0.0, 3.0)  # trusts to start from, until one run explains y
TRUST_SPREAD = 2.0  # the standard deviation of the trust's normal prior around 1
SETTLED = 5  # rounds for which an estimate that explains y must stay the best


@step
def _whiten(gram: Floats, noise: float, rows: Floats) -> None:
    """Multiply ``rows`` by the inverse Cholesky factor of ``gram + noise I``."""
    m, n = rows.shape
    for i in range(m):
        for j in range(i + 1):
            total = gram[i, j] + (noise if i == j else 0.0)
            for t in range(j):
                total -= gram[i, t] * gram[j, t]
            gram[i, j] = total / gram[j, j] if j < i else np.sqrt(max(total, 1e-300))
        for j in range(i):
            factor = gram[i, j]
            for t in range(n):
                rows[i, t] -= factor * rows[j, t]
        factor = 1 / gram[i, i]
        for t in range(n):
            rows[i, t] *= factor


@step
def _fit_trust(odds: Floats, base: float, ones: Floats, trust: float) -> tuple[float, float]:
    """One Newton step of a logistic regression, and the negative log prior where it began."""
    precision = 1 / TRUST_SPREAD**2
    slope, curvature, cost = precision * (trust - 1), precision, precision * (trust - 1) ** 2 / 2
    for j in range(len(odds)):
        price = trust * odds[j] + base
        chance = 1 / (1 + np.exp(price))
        slope += odds[j] * (ones[j] - chance)
        curvature += odds[j] ** 2 * chance * (1 - chance)
        cost += ones[j] * price + max(-price, 0.0) + np.log1p(np.exp(-abs(price)))
    return max(trust - min(max(slope / curvature, -1.0), 1.0), 0.0), cost


@kernel
def _propagate(
    A: Floats, y: Floats, noise: float, belief: Floats, base: float, trust: float, learn: bool
) -> tuple[Floats, float, bool]:
    """The best rounded iterate, its negative log posterior, and whether it explains ``y``."""
    m, n = A.shape
    odds, mean, variance, chance = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for j in range(n):
        odds[j] = log_odds(belief[j])
        mean[j] = 1 / (1 + np.exp(trust * odds[j] + base))
        variance[j] = mean[j] * (1 - mean[j])
    rows, scaled, reach, pull = np.empty((m, n + 1)), np.empty((m, n)), np.empty(n), np.empty(n)
    rounded, best, least, explained, held = np.full(n, -1.0), np.zeros(n), np.inf, False, 0
    for _ in range(ROUNDS):
        fitted = np.dot(A, mean)
        for i in range(m):
            rows[i, n] = y[i] - fitted[i]
            for j in range(n):
                rows[i, j], scaled[i, j] = A[i, j], A[i, j] * variance[j]
        _whiten(np.dot(scaled, A.T), noise, rows)
        reach[:], pull[:] = 1e-300, 0.0
        for i in range(m):
            for j in range(n):
                reach[j] += rows[i, j] ** 2
                pull[j] += rows[i, j] * rows[i, n]
        changed = False
        for j in range(n):
            cavity = max(1 / reach[j] - variance[j], 1e-12)
            centre = mean[j] + pull[j] / reach[j]
            p = chance[j] = 1 / (1 + np.exp(trust * odds[j] + base + (0.5 - centre) / cavity))
            site = 1 / max(1 / max(p * (1 - p), 1e-12) - 1 / cavity, LEAST_PRECISION)
            mean[j] = KEPT * mean[j] + (1 - KEPT) * (p + site * (p - centre) / cavity)
            variance[j] = KEPT * variance[j] + (1 - KEPT) * site
            changed |= rounded[j] != (p >= 0.5)
            rounded[j] = p >= 0.5
        held += 1
        if changed:
            fitted, misfit, fit = np.dot(A, rounded), 0.0, trust
            for i in range(m):
                misfit += (y[i] - fitted[i]) ** 2 / noise
            for _ in range(4 if learn else 0):
                fit = _fit_trust(odds, base, rounded, fit)[0]
            cost = misfit / 2 + _fit_trust(odds, base, rounded, fit)[1]
            if cost < least:
                best, least, held = rounded.copy(), cost, 0
                explained = misfit < m + 4 * np.sqrt(2 * m)
        if explained and held >= SETTLED and not changed:
            break
        if learn:
            trust = _fit_trust(odds, base, chance, trust)[0]
    return best, least, explained


def ep(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    belief: ArrayLike = 0.5,
    *,
    density: float,
    noise_std: float,
    trust: float | None = None,
) -> Recovery:
    """Recover a binary signal by expectation propagation with Bernoulli sites.

    A one costs ``trust * L(belief) + L(density)``, with ``L(p) = ln((1 - p) / p)``. By default the
    trust is learnt: each round refits it to the posterior, and a run whose estimate does not
    explain ``y`` to within the noise is followed by one from another trust. The rounded iterate of
    greatest posterior probability wins. ``trust=1`` takes the belief at its word, and ``trust=0``
    ignores it.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    belief
        The prior probability that each entry is 1.
    density
        The prior share of ones.
    noise_std
        The noise's standard deviation, above 0.
    trust
        A fixed trust in the belief; by default it is learnt.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> ep([[1, 2, 4], [3, -1, 1]], [5, 4], density=0.3, noise_std=0.1).x.tolist()
    [1.0, 0.0, 1.0]
    """
    program = checked_program(A, y)
    prior = checked_belief(belief, len(program.norms))
    data = np.ascontiguousarray(program.matrix.A), program.y
    noise = checked_variance(noise_std)
    base = float(np.log(1 / checked_number("density", density, 0, 1) - 1))
    runs = []
    for start in STARTS if trust is None else [checked_number("trust", trust, -inf, inf)]:
        runs.append(_propagate(*data, noise, prior, base, start, trust is None))
        if runs[-1][2]:
            break
    return Recovery(min(runs, key=lambda run: run[1])[0])
