"""Exact intervals and tests for counts."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv

from ..meaning.weighting import Floats


def tail_of(level: float) -> float:
    """The chance that an interval of this confidence level misses on one side."""
    if not 0 < level < 1:
        raise ValueError(f"level={level} must lie between 0 and 1, as it is a confidence level")
    return (1 - level) / 2


def exact_interval(
    successes: ArrayLike, trials: ArrayLike, level: float = 0.95, *, unknown: ArrayLike = 0
) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval, which covers at least as often as it says.

    Besides the ``trials``, ``unknown`` ones ended without a verdict. The low end counts them as
    failures, and the high end as successes.

    Parameters
    ----------
    successes
        How many trials succeeded.
    trials
        How many trials have a verdict.
    level
        The confidence level of the intervals.
    unknown
        How many further trials ended without one.

    Returns
    -------
    low, high : numpy.ndarray
        The ends; NaN where there are no trials.
    """
    s, tail = np.asarray(successes, float), tail_of(level)
    n, most = np.add(trials, unknown, dtype=float), s + np.asarray(unknown)
    low = np.where(s > 0, betaincinv(s, n - s + 1, tail), 0.0)
    high = np.where(most < n, betaincinv(most + 1, n - most, 1 - tail), 1.0)
    return np.where(n > 0, low, np.nan), np.where(n > 0, high, np.nan)


def sign_test(wins: ArrayLike, losses: ArrayLike) -> Floats:
    """The exact two-sided p-value of paired wins and losses: McNemar's test."""
    fewer, both = np.minimum(wins, losses), np.add(wins, losses)
    return np.asarray(np.minimum(2 * bdtr(fewer, both.astype(np.int64), 0.5), 1.0))


def holm(p_values: Floats) -> Floats:
    """Holm's correction for testing all of them, valid under any dependence. NaN is no test."""
    flat = p_values.ravel()
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    adjusted = np.full(flat.shape, np.nan)
    adjusted[order] = np.minimum(
        np.maximum.accumulate(flat[order] * np.arange(len(order), 0, -1)), 1
    )
    return adjusted.reshape(p_values.shape)
