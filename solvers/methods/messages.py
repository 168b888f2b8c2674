"""Approximate message passing with a soft threshold."""

from __future__ import annotations

from functools import lru_cache
from math import erfc, exp, inf, lgamma, log, nan, sqrt
from typing import Any

from numpy.typing import ArrayLike

from ..kernels.baselines import loops, runs
from ..operators import MatrixLike
from ..program import checked_count, checked_number
from .inputs import columns_of, space_of
from .recovery import Recovery

DENSEST = 0.95  # A larger m / n counts as this, since the minimax threshold vanishes at 1.


def _chi_tail(freedom: int, t: float) -> float:
    """The probability that a chi variable exceeds t. SciPy's is slow to import."""
    half, odd = t * t / 2, freedom % 2
    powers = (i + odd / 2 for i in range(freedom // 2))
    terms = (exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return sum(terms, erfc(sqrt(half)) if odd else 0.0)


@lru_cache(1024)
def _minimax_threshold(delta: float, d: int) -> float:
    """The threshold t with which the l1 phase transition passes through ``m / n = delta``.

    It is for blocks of d real numbers, in units of the noise in one of them.
    """
    low, high, mean = 0.0, sqrt(d) + 9, sqrt(2) * exp(lgamma((d + 1) / 2) - lgamma(d / 2))
    for _ in range(50):
        t = (low + high) / 2
        tail, first = _chi_tail(d, t), mean * _chi_tail(d + 1, t)
        excess = first - t * tail  # the mean of (chi - t)+, and next of its square
        risk = d * _chi_tail(d + 2, t) - t * (first + excess)
        needed = (excess * (d + t * t) + t * risk) / (d * (t + excess))
        low, high = (t, high) if needed > delta else (low, t)
    return low


def _multiple(threshold: float | None, m: int, n: int, block: int = 1, width: int = 1) -> float:
    """The threshold over ``||z||``. A row of x or y holds ``width`` real numbers."""
    if threshold is None:
        return _minimax_threshold(min(m / n, DENSEST), block * width) / sqrt(m * width)
    return checked_number("threshold", threshold, 0, inf) / sqrt(m)


def amp(
    A: MatrixLike,
    y: ArrayLike,
    *,
    blocks: Any = None,
    threshold: float | None = None,
    max_rounds: int = 10_000,
) -> Recovery:
    """Approximate message passing (Donoho, Maleki and Montanari, 2009), on unit columns.

    Each round sets ``x = soft(x + A.T z, threshold * ||z|| / sqrt(m))`` and then
    ``z = y - A x + z * count_nonzero(x) / m``. It stops when ``||z||`` is ``1e-10 ||y||``, when x
    moves by ``1e-6 ||z||``, or after 100 rounds that fail to lower ``||z||`` by 1%.

    A complex entry, a block or a row of several signals is shrunk as a whole, by its norm. That
    map's Jacobian, summed over the rows of x, then stands for ``count_nonzero(x)``.

    Parameters
    ----------
    A, y, blocks
        As in `omp`.
    threshold
        By default the minimax one for ``m / n``, which needs neither k nor the noise.
    max_rounds
        The most rounds to make.

    Returns
    -------
    Recovery
        The estimate, without solves. It is NaN if ``||z||`` diverged past ``1e6 ||y||``, as it may
        on a matrix whose entries are not independent with mean zero.

    Examples
    --------
    >>> import numpy as np
    >>> A = np.random.default_rng(0).standard_normal((50, 100))
    >>> amp(A, 2 * A[:, 3] - A[:, 9]).x.nonzero()[0].tolist()
    [3, 9]
    """
    rounds = checked_count("max_rounds", max_rounds)
    if stored := columns_of(A, y, blocks):
        multiple = _multiple(threshold, len(stored.y), len(stored.data))
        return Recovery(stored.run(runs.amp, multiple, rounds))
    space = space_of(A, y, blocks)
    multiple = _multiple(threshold, space.m, space.n, space.block, space.width)
    x, diverged = loops.pass_messages(space, multiple, rounds)
    return Recovery(space.estimate(x, loops.UNRESOLVED) * (nan if diverged else 1))
