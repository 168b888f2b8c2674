"""Zhang et al.'s weight factors, penalty rule and sample bounds. Logarithms are natural.

``support`` is always a mask or a list of indices. V is the set off the support with positive,
finite weights. Their ``h`` is ``penalty / m``.
"""

from math import inf, log, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .weighting import Floats, Groups, checked_weights, support_mask

TRIM = 0.35  # the share of the weights off the support that Section IV leaves out


def weight_factors(
    weights: Floats, mask: NDArray[np.bool_], trim: float = TRIM
) -> tuple[Any, Any, Any]:
    """``xi``, ``eta`` and the trimmed ``eta`` along the last axis, without input checks."""
    count, last = mask.sum(-1, keepdims=True), mask.shape[-1] - 1
    off = np.sort(np.where(mask, nan, weights))  # The support goes last, as NaN.
    first = (off == 0).sum(-1, keepdims=True)
    kept = np.maximum(first, (trim * (last + 1 - count) + 1e-9).astype(int))
    least = np.take_along_axis(off, np.minimum(np.concatenate((first, kept), -1), last), -1)
    with np.errstate(all="ignore"):
        mean_square = (np.where(mask, weights, 0.0) ** 2).sum(-1) / count[..., 0]
        return mean_square, mean_square / least[..., 0] ** 2, mean_square / least[..., 1] ** 2


def xi(weights: ArrayLike, support: ArrayLike) -> float:
    """The mean squared weight on the support; NaN if that is empty."""
    values = checked_weights(weights)
    return float(weight_factors(values, support_mask(support, len(values)))[0])


def eta(weights: ArrayLike, support: ArrayLike, *, trim: float = 0.0) -> float:
    """``xi / min(w**2)`` over V, without the smallest ``trim`` of the weights off the support.

    It is NaN if the support or V is empty.

    Examples
    --------
    >>> eta([0.5, 0.5, 1, 2, 0], [0, 1])
    0.25
    """
    if not 0 <= trim < 1:
        raise ValueError(f"trim={trim} must be at least 0 and below 1")
    values = checked_weights(weights)
    return float(weight_factors(values, support_mask(support, len(values)), trim)[2])


def theta(m: Any, n: Any, k: Any) -> Any:
    """The rescaled sample size ``m / (2 k ln(n - k))``, of numbers or arrays."""
    return m / (2 * k * np.log(n - k))


def _v(groups: Groups) -> tuple[float, float]:
    """ln |V| and the least squared weight on V."""
    counts, weights = groups.off_support()
    if counts.sum() < 2:
        raise ValueError("Zhang's formulas need at least two positive weights off the support")
    return log(counts.sum()), float(weights.min()) ** 2


def scaling_law(groups: Groups) -> float:
    """``2 eta k ln |V|``, which stays defined when ``xi`` is zero."""
    log_v, least = _v(groups)
    return 2 * groups.support_squares() * log_v / least


def rule_penalty(groups: Groups, m: float, noise_std: float, phi: float) -> float:
    log_v, least = _v(groups)
    return noise_std * sqrt(2 * phi * m * log_v / least)


def theory_penalty(
    weights: ArrayLike, support: ArrayLike, m: int, *, noise_std: float, phi: float = 9.0
) -> float:
    """``m * h`` with h from (19), and ln |V| for ln(n - k) where some weights are zero."""
    return rule_penalty(Groups.of(weights, support), m, noise_std, phi)


def sample_bound(
    groups: Groups,
    equation: int,
    noise_std: float,
    phi: float,
    epsilon: float = 0.0,
    h: float | None = None,
) -> float:
    """The least m that satisfies (12), (17) or (20); see `sufficient_measurements`."""
    (log_v, least), base = _v(groups), scaling_law(groups)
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

    Examples
    --------
    >>> [sufficient_measurements(np.ones(512), range(10), equation=e) for e in (12, 17, 20)]
    [383, 140, 140]
    """
    return sample_bound(Groups.of(weights, support), equation, noise_std, phi, epsilon, h)


def error_bound(
    weights: ArrayLike, support: ArrayLike, m: int, *, h: float, noise_std: float, c1: float = 1.0
) -> float:
    """Theorem 1's g(h), (11) and (16). The paper leaves the constant ``c1`` unknown."""
    groups = Groups.of(weights, support)
    heaviest = float(groups.weights[groups.inside > 0].max())
    return c1 * heaviest * h + 20 * noise_std * sqrt(log(groups.k + groups.wrong_zeros()) / m)


def soft_threshold(x: ArrayLike, threshold: float) -> Floats:
    """Shrink each entry towards zero by ``threshold``: (14)."""
    values = np.asarray(x, float)
    return np.asarray(values - np.clip(values, -threshold, threshold))
