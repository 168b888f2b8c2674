"""A weight vector beside a support, reduced to what the theory depends on."""

from dataclasses import dataclass
from math import floor
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def round_half_up(value: float) -> int:
    """Round as the decimal numbers were meant: 0.35 * 10 gives 4."""
    return floor(round(value, 9) + 0.5)


def support_mask(support: ArrayLike, n: int) -> NDArray[np.bool_]:
    """A mask from a mask or from a list of indices."""
    given = np.asarray(support)
    if given.dtype == bool and given.shape == (n,):
        return given
    listed = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not listed or np.any((given < 0) | (given >= n)) or len(np.unique(given)) < len(given):
        raise ValueError(f"support must be {n} booleans, or distinct indices from 0 to {n - 1}")
    mask = np.zeros(n, bool)
    mask[given.astype(int)] = True
    return mask


def checked_weights(weights: ArrayLike) -> Floats:
    values = np.asarray(weights, float)
    if values.ndim != 1 or not (values >= 0).all():
        raise ValueError("weights must be a vector of values in [0, inf]")
    return values


@dataclass(frozen=True)
class Groups:
    """Groups of equal weight, with how many of each lie inside and outside the support."""

    inside: Floats
    outside: Floats
    weights: Floats

    @classmethod
    def of(cls, weights: ArrayLike, support: ArrayLike) -> Self:
        values = checked_weights(weights)
        mask = support_mask(support, len(values))
        distinct, group = np.unique(values, return_inverse=True)
        inside, outside = (np.bincount(group, side).astype(float) for side in (mask, ~mask))
        return cls(inside, outside, distinct)

    @classmethod
    def known_set(cls, n: float, k: float, known: float, wrong: float, weight: float) -> Self:
        """``weight`` on a set of ``known`` true and ``wrong`` false indices, and 1 elsewhere."""
        inside, outside = [known, k - known], [wrong, max(n - k - wrong, 0)]
        return cls(np.array(inside, float), np.array(outside, float), np.array([weight, 1.0]))

    @property
    def k(self) -> float:
        return float(self.inside.sum())

    def support_squares(self) -> float:
        """The sum of the squared weights on the support: Zhang's ``xi * k``."""
        used = self.inside > 0
        return float(self.inside[used] @ self.weights[used] ** 2)

    def wrong_zeros(self) -> float:
        """How many zero weights lie off the support."""
        return float(self.outside[self.weights == 0].sum())

    def off_support(self) -> tuple[Floats, Floats]:
        """Counts and weights of Zhang's V: off the support, with a positive, finite weight."""
        used = (self.outside > 0) & (self.weights > 0) & (self.weights < np.inf)
        return self.outside[used], self.weights[used]
