"""Zhang et al.'s weight factors and sample bounds. Logarithms are natural.

``support`` is always a mask or a list of indices. V is the set off the support with positive,
finite weights. Their ``h`` is ``penalty / m``.
"""

from __future__ import annotations

from math import inf, log, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..meaning.factors import v_terms, weight_factors
from ..meaning.weighting import Groups, checked_weights, support_mask


def xi(weights: ArrayLike, support: ArrayLike) -> float:
    """The mean squared weight on the support; NaN if that is empty.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.

    Returns
    -------
    float
        Zhang's xi.
    """
    values = checked_weights(weights)
    return float(weight_factors(values, support_mask(support, len(values)))[0])


def eta(weights: ArrayLike, support: ArrayLike, *, trim: float = 0.0) -> float:
    """``xi / min(w**2)`` over V, without the smallest ``trim`` of the weights off the support.

    It is NaN if the support or V is empty.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    trim
        A share, at least 0 and below 1.

    Returns
    -------
    float
        The weight factor; smaller needs fewer measurements.

    Examples
    --------
    >>> eta([0.5, 0.5, 1, 2, 0], [0, 1])
    0.25
    """
    if not 0 <= trim < 1:
        raise ValueError(f"trim={trim} must be at least 0 and below 1")
    values = checked_weights(weights)
    return float(weight_factors(values, support_mask(support, len(values)), trim)[1])


def theta(m: Any, n: Any, k: Any) -> Any:
    """The rescaled sample size ``m / (2 k ln(n - k))``, of numbers or arrays.

    Parameters
    ----------
    m
        The number of measurements, the rows of A.
    n
        The number of unknowns.
    k
        The number of nonzeros.

    Returns
    -------
    float or numpy.ndarray
        Of the arguments' common shape.
    """
    return m / (2 * k * np.log(n - k))


def scaling_law(groups: Groups) -> float:
    """``2 eta k ln |V|``, which stays defined when ``xi`` is zero."""
    log_v, least = v_terms(groups)
    return 2 * groups.support_squares() * log_v / least


def sample_bound(
    groups: Groups,
    equation: int,
    noise_std: float,
    phi: float,
    epsilon: float = 0.0,
    h: float | None = None,
) -> float:
    """The least m that satisfies (12), (17) or (20); see `sufficient_measurements`."""
    (log_v, least), base = v_terms(groups), scaling_law(groups)
    outside_v = groups.k + groups.wrong_zeros()
    if equation not in (12, 17, 20):
        raise ValueError(f"equation={equation} must be 12, 17 or 20")
    if equation != 12 and groups.wrong_zeros():
        raise ValueError(f"({equation}) needs positive weights off the support; use equation=12")
    if equation == 20 and h is not None:
        raise ValueError("(20) holds only for h from (19); give phi, not h")

    def holds(m: int) -> bool:
        slack = 1 + (max(epsilon, 8 * sqrt(outside_v / m)) if equation == 12 else epsilon)
        noise = m / phi if h is None else 2 * log_v * (noise_std / h) ** 2 / least
        return m > outside_v and m > slack * (base + noise)

    low, high = 0, 2**60  # `holds` is monotone in m.
    if not holds(high):
        return inf
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def sufficient_measurements(
    weights: ArrayLike,
    support: ArrayLike,
    *,
    equation: int = 12,
    noise_std: float = 0.0,
    h: float | None = None,
    phi: float = 9.0,
    epsilon: float = 0.0,
) -> float:
    """The least whole m that satisfies the sample bound (12), (17) or (20); inf if none does.

    ``h`` is a fixed penalty in the scaling of (5), and then ``noise_std`` matters. By default h
    follows (19) with ``phi``, which turns (17) into (20).

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    equation
        12, 17 or 20.
    noise_std
        The standard deviation of the noise on each measurement.
    h
        The penalty divided by m.
    phi
        The constant of the penalty rule (19).
    epsilon
        The slack in the bound.

    Returns
    -------
    float
        A whole number, or inf.

    Examples
    --------
    >>> [sufficient_measurements(np.ones(512), range(10), equation=e) for e in (12, 17, 20)]
    [383, 140, 140]
    """
    return sample_bound(Groups.of(weights, support), equation, noise_std, phi, epsilon, h)


def error_bound(
    weights: ArrayLike, support: ArrayLike, m: int, *, h: float, noise_std: float, c1: float = 1.0
) -> float:
    """Theorem 1's g(h), (11) and (16). The paper leaves the constant ``c1`` unknown.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    m
        The number of measurements, the rows of A.
    h
        The penalty divided by m.
    noise_std
        The standard deviation of the noise on each measurement.
    c1
        The unknown constant.

    Returns
    -------
    float
        The bound on the largest error of an entry.
    """
    groups = Groups.of(weights, support)
    heaviest = float(groups.weights[groups.inside > 0].max())
    return c1 * heaviest * h + 20 * noise_std * sqrt(log(groups.k + groups.wrong_zeros()) / m)
