"""The recovery conditions of Zhang et al.'s Lemmas 2 and 3, for one instance."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .weighting import Floats, checked_weights

MARGIN = 1e-9  # The inequalities are strict, so rounding must not turn an equality into one.
DEPENDENT = 1e11  # the trace of the inverse Gram matrix of unit columns that shows their dependence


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
    A: Floats, y: Floats, x: Floats, bounds: Floats, used: NDArray[np.intp]
) -> tuple[Floats, Floats] | None:
    """The Lasso on the ``used`` columns with the true signs, and its residual; or None."""
    columns, slopes = A.T[used], np.copysign(bounds[used], x[used])
    gram = columns.dot(columns.T)
    try:
        inverse = np.linalg.inv(gram)
    except np.linalg.LinAlgError:
        return None
    if not abs(gram.diagonal().dot(inverse.diagonal())) < DEPENDENT or np.isinf(slopes).any():
        return None
    estimate = inverse.dot(columns.dot(y) - slopes)
    return estimate, y - estimate.dot(columns)


def lemma_conditions(
    A: Floats, y: Floats, x: Floats, weights: Floats, penalty: float, with_t: bool
) -> Iterator[bool]:
    """Of Lemma 2 or, ``with_t``, 3: the signs' condition, and then the zeros', which costs more."""
    bounds, support = penalty * weights, x != 0
    (used,) = (support | (weights == 0) if with_t else support).nonzero()
    if (solution := _restricted_solution(A, y, x, bounds, used)) is None:
        yield from (False, False)
        return
    (estimate, residual), truth = solution, x[used]
    if with_t:
        smallest = np.abs(x[support]).min(initial=np.inf)
        yield bool((np.abs(estimate - truth) < (1 - MARGIN) * smallest).all())
    else:
        yield bool((estimate / truth > MARGIN).all())
    kept = np.abs(residual.dot(A)) < (1 - MARGIN) * bounds
    kept[used] = True
    yield bool(kept.all())


def _checked_conditions(
    A: ArrayLike, y: ArrayLike, x: ArrayLike, weights: ArrayLike, penalty: float, with_t: bool
) -> Conditions:
    matrix, signal, w = np.asarray(A, float), np.asarray(x, float), checked_weights(weights)
    measurements = np.asarray(y, float)
    if matrix.shape != (*measurements.shape, *signal.shape) or w.shape != signal.shape:
        raise ValueError(
            f"shapes do not match: A {matrix.shape}, y {measurements.shape}, x {signal.shape}, "
            f"weights {w.shape}"
        )
    signs, zeros = lemma_conditions(matrix, measurements, signal, w, penalty, with_t)
    return Conditions(zeros, signs)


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
    return _checked_conditions(A, y, x, weights, penalty, with_t=False)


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
    return _checked_conditions(A, y, x, weights, penalty, with_t=True)
