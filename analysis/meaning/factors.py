"""Zhang et al.'s weight factors, penalty rule and shrinkage. Logarithms are natural.

V is the set off the support with positive, finite weights. Their ``h`` is ``penalty / m``.
"""

from __future__ import annotations

from math import log, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .weighting import Floats, Groups

TRIM = 0.35  # the share of the weights off the support that Section IV leaves out


def weight_factors(weights: Floats, mask: NDArray[np.bool_], trim: float = 0.0) -> tuple[Any, Any]:
    """``xi`` and ``eta`` along the last axis, without input checks."""
    count, off = mask.sum(-1), np.where(mask, nan, weights)
    least = np.fmin.reduce(np.where(off == 0, nan, off), -1)
    if trim:  # The support sorts last, as NaN.
        n = mask.shape[-1]
        place = np.minimum(trim * (n - count) + 1e-9, n - 1).astype(int)
        least = np.maximum(least, np.take_along_axis(np.sort(off), place[..., None], -1)[..., 0])
    with np.errstate(all="ignore"):
        mean_square = (np.where(mask, weights, 0.0) ** 2).sum(-1) / count
        return mean_square, mean_square / least**2


def v_terms(groups: Groups) -> tuple[float, float]:
    """ln |V| and the least squared weight on V."""
    counts, weights = groups.off_support()
    if counts.sum() < 2:
        raise ValueError("Zhang's formulas need at least two positive weights off the support")
    return log(counts.sum()), float(weights.min()) ** 2


def rule_penalty(
    groups: Groups,
    m: float,
    noise_std: float,
    phi: float,
    block: int = 1,
    vectors: int = 1,
    is_complex: bool = False,
) -> float:
    """(19), which bounds the noise's correlation with each entry of V.

    With a block, the correlation's norm has a larger mean, and there are fewer to bound. Complex
    noise puts half its variance into each direction.
    """
    log_v, least = v_terms(groups)
    tail = 2 * phi * m * max(log_v - log(block), 0.0) / least / (1 + is_complex)
    return noise_std * (sqrt(tail) + (sqrt(block * vectors) - 1) * sqrt(m / least))


def theory_penalty(
    weights: ArrayLike, support: ArrayLike, m: int, *, noise_std: float, phi: float = 9.0
) -> float:
    """``m * h`` with h from (19), and ``ln |V|`` for ln(n - k) where some weights are zero.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    m
        The number of measurements, the rows of A.
    noise_std
        The standard deviation of the noise on each measurement.
    phi
        The constant of the penalty rule (19).

    Returns
    -------
    float
        The ``penalty`` for `wl1lab.solvers.weighted_lasso`.
    """
    return rule_penalty(Groups.of(weights, support), m, noise_std, phi)


def soft_threshold(x: ArrayLike, threshold: float) -> Floats:
    """Shrink each entry towards zero by ``threshold``: (14).

    Parameters
    ----------
    x
        Any array.
    threshold
        How far to shrink.

    Returns
    -------
    numpy.ndarray
        Of the shape of ``x``.
    """
    values = np.asarray(x, float)
    return np.asarray(values - np.clip(values, -threshold, threshold))
