"""Asymptotic thresholds of weighted basis pursuit, all from its statistical dimension."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..meaning.optimal import check_block, dimension
from ..meaning.weighting import Groups


def statistical_dimension(
    weights: ArrayLike,
    support: ArrayLike,
    *,
    nonnegative: bool = False,
    block: int = 1,
    complex: bool = False,
) -> float:
    """The number of Gaussian measurements at which weighted basis pursuit starts to succeed.

    ``support`` is a mask or a list of indices. With a ``block``, it and the weights are those of
    the blocks, as the solvers take them.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.
    block
        The entries in a block.
    complex
        Whether the entries and the measurements are complex.

    Returns
    -------
    float
        A number of measurements, not rounded.

    Examples
    --------
    >>> round(statistical_dimension(np.ones(1000), range(100)), 1)
    328.8
    """
    check_block(block, nonnegative)
    return block * dimension(Groups.of(weights, support), nonnegative, block * (1 + complex))


def weak_threshold(
    beta: ArrayLike,
    *,
    known_fraction: float = 0.0,
    hidden: bool = False,
    nonnegative: bool = False,
    block: int = 1,
) -> Any:
    """The critical m/n for k/n = ``beta``, a number or an array.

    With no known indices this is Stojnic's (9). With zero weights on ``known_fraction`` of the
    support it is (26); if those are ``hidden`` in a set of size k, (41). A hidden set that does not
    fit beside the support, ``(2 - known_fraction) * beta > 1``, gives NaN.

    Parameters
    ----------
    beta
        The share of nonzeros, k/n.
    known_fraction
        The share of the support that has zero weights.
    hidden
        Whether the known indices are hidden in a set of size k.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.
    block
        The real entries in a block, whose 2-norms are summed. Complex entries are blocks of 2, and
        m, n and k then count complex numbers.

    Returns
    -------
    float or numpy.ndarray
        m/n, shaped like ``beta``.

    Examples
    --------
    >>> round(weak_threshold(0.2, known_fraction=0.5), 6)
    0.417295
    >>> round(weak_threshold(0.1, block=2), 6)
    0.278614
    """
    check_block(block, nonnegative)
    shares = np.asarray(beta, float)
    for name, value in (("beta", shares), ("known_fraction", known_fraction)):
        if not np.all((np.asarray(value) >= 0) & (np.asarray(value) <= 1)):
            raise ValueError(f"{name}={value} must lie between 0 and 1")

    def one(share: float) -> float:
        known = known_fraction * share
        wrong = share - known if hidden else 0.0
        if share + wrong > 1 + 1e-12:
            return np.nan
        return dimension(Groups.known_set(1.0, share, known, wrong, 0.0), nonnegative, block)

    thresholds = np.vectorize(one, otypes=[float])(shares)
    return thresholds if shares.ndim else float(thresholds)


def break_even_fraction(beta: float, *, block: int = 1) -> float:
    """The ``known_fraction`` above which a hidden set needs fewer measurements than plain l1.

    Parameters
    ----------
    beta
        The share of nonzeros, k/n.
    block
        As in `weak_threshold`.

    Returns
    -------
    float
        A share of the support, between 0 and 1.
    """
    from scipy.optimize import brentq  # Slow to import, and workers never need it.

    def loss(fraction: float) -> float:
        hidden = weak_threshold(beta, known_fraction=fraction, hidden=True, block=block)
        return float(hidden - weak_threshold(beta, block=block))

    return float(brentq(loss, max(0.0, 2 - 1 / beta), 1.0))
