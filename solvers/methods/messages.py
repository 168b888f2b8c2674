"""Approximate message passing with a soft threshold."""

from __future__ import annotations

from functools import lru_cache
from math import erfc, exp, inf, pi, sqrt

from numpy.typing import ArrayLike

from ..kernels.thresholding import pass_messages
from ..program import Matrix, checked_count, checked_number, checked_program
from .recovery import Recovery

DENSEST = 0.95  # A larger m / n counts as this, since the minimax threshold vanishes at 1.


@lru_cache(1024)
def _minimax_threshold(delta: float) -> float:
    """The threshold t with which the l1 phase transition passes through ``m / n = delta``."""
    low, high = 0.0, 10.0
    for _ in range(50):  # By bisection: SciPy is slow to import.
        t = (low + high) / 2
        density = sqrt(2 / pi) * exp(-t * t / 2)
        low, high = (
            (t, high) if density > delta * (t + density - t * erfc(t / sqrt(2))) else (low, t)
        )
    return low


def amp(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    *,
    threshold: float | None = None,
    max_rounds: int = 10_000,
) -> Recovery:
    """Approximate message passing (Donoho, Maleki and Montanari, 2009), on unit columns.

    Each round sets ``x = soft(x + A.T z, threshold * ||z|| / sqrt(m))`` and then
    ``z = y - A x + z * count_nonzero(x) / m``. It stops when ``||z||`` is ``1e-10 ||y||``, when x
    moves by ``1e-6 ||z||``, or after 100 rounds that fail to lower ``||z||`` by 1%.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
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
    program, rounds = checked_program(A, y), checked_count("max_rounds", max_rounds)
    if threshold is None:
        threshold = _minimax_threshold(min(len(program.y) / len(program.norms), DENSEST))
    multiple = checked_number("threshold", threshold, 0, inf)
    return Recovery(pass_messages(program.in_columns()[:], multiple, rounds))
