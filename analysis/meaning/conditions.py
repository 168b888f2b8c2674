"""The recovery conditions of Zhang et al.'s Lemmas 2 and 3, for one instance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .weighting import Floats, checked_weights


@dataclass(frozen=True)
class Conditions:
    """Whether the zeros are kept, (9a) or (10a), and whether the signs are, (9b) or (10b).

    Attributes
    ----------
    zeros
        Whether the entries that should be zero are.
    signs
        Whether the others keep their signs.
    """

    zeros: bool
    signs: bool

    def __bool__(self) -> bool:
        return self.zeros and self.signs


def _restricted_solution(
    A: ArrayLike, y: ArrayLike, x: ArrayLike, weights: ArrayLike, penalty: float, with_t: bool
) -> tuple[bool, Floats, Floats]:
    """Solve on S, or on S and T, with the true signs: the zeros' condition, truth and estimate."""
    matrix, signal, w = np.asarray(A, float), np.asarray(x, float), checked_weights(weights)
    measurements = np.asarray(y, float)
    if matrix.shape != (*measurements.shape, *signal.shape) or w.shape != signal.shape:
        raise ValueError(
            f"shapes do not match: A {matrix.shape}, y {measurements.shape}, x {signal.shape}, "
            f"weights {w.shape}"
        )
    used = (signal != 0) | ((w == 0) & with_t)
    columns, truth = matrix[:, used], signal[used]
    gram = columns.T @ columns
    if np.isinf(w[used]).any() or np.linalg.matrix_rank(gram, hermitian=True) < len(truth):
        return False, truth, 0 * truth
    estimate = np.linalg.solve(gram, measurements @ columns - penalty * w[used] * np.sign(truth))
    correlation = (measurements - columns @ estimate) @ matrix
    return bool(np.all((np.abs(correlation) < penalty * w) | used)), truth, estimate


def lemma2(
    A: ArrayLike, y: ArrayLike, x: ArrayLike, weights: ArrayLike, *, penalty: float
) -> Conditions:
    """(9a) and (9b): if both hold, the weighted Lasso's signs equal those of the true ``x``.

    Parameters
    ----------
    A
        The matrix, of shape (m, n).
    y
        The measurements, of shape (m,).
    x
        The true signal, of shape (n,).
    weights
        One weight in [0, inf] for each of the n entries.
    penalty
        That of ``0.5 * ||y - A x||^2 + penalty * sum(weights * |x|)``.

    Returns
    -------
    Conditions
        True if both hold.

    Examples
    --------
    >>> lemma2(np.eye(2), [3, 0.2], [3, 0], [1, 1], penalty=0.5)
    Conditions(zeros=True, signs=True)
    """
    zeros, truth, estimate = _restricted_solution(A, y, x, weights, penalty, with_t=False)
    return Conditions(zeros, bool(np.all(np.sign(estimate) == np.sign(truth))))


def lemma3(
    A: ArrayLike, y: ArrayLike, x: ArrayLike, weights: ArrayLike, *, penalty: float
) -> Conditions:
    """(10a) and (10b): if both hold, the signs are right wherever ``x`` or the weight is not 0.

    Parameters
    ----------
    A
        The matrix, of shape (m, n).
    y
        The measurements, of shape (m,).
    x
        The true signal, of shape (n,).
    weights
        One weight in [0, inf] for each of the n entries.
    penalty
        That of ``0.5 * ||y - A x||^2 + penalty * sum(weights * |x|)``.

    Returns
    -------
    Conditions
        True if both hold.
    """
    zeros, truth, estimate = _restricted_solution(A, y, x, weights, penalty, with_t=True)
    smallest = np.abs(truth[truth != 0]).min(initial=np.inf)
    return Conditions(zeros, bool(np.abs(estimate - truth).max(initial=0) < smallest))
