"""The weights that need the fewest measurements, and the formula that they minimise.

The statistical dimension of weighted l1 (Amelunxen, Lotz, McCoy and Tropp), for a normal g::

    m* = min over t >= 0 of  sum_{i in S} (1 + t^2 w_i^2) + sum_{i not in S} E (|g| - t w_i)_+^2

Stojnic's (9), (26) and (41) are its cases for three patterns of zero weights. For non-negative
signals, g stands for |g|.

For blocks of d real entries, with a weight on each block's 2-norm, |g| becomes a chi variable of d
degrees of freedom, and a block on the support costs d in place of 1. Counts are still of entries,
so each term is divided by d. That holds for complex entries and measurements too, with d = 2.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import erfc, sqrt

import numpy as np
import scipy  # Its submodules load on first use, and few workers need them.
from numpy.typing import ArrayLike

from .refusal import NoPrediction
from .weighting import Floats, Groups

LARGEST_BLOCK = 1_000_000  # Past it, the moments lose too many digits.
FEW = 8  # values, for which a sweep's grid is not kept waiting while SciPy loads


def check_block(block: int, nonnegative: bool) -> None:
    if not (1 <= block <= LARGEST_BLOCK and block % 1 == 0):
        raise ValueError(f"block={block} must be a whole number from 1 to {LARGEST_BLOCK:,}")
    if nonnegative and block > 1:
        raise NoPrediction("theory knows non-negative signals only in single real entries")


def _normal_tail(a: Floats) -> Floats:
    if np.size(a) > FEW:
        return np.asarray(scipy.special.ndtr(-a))
    return np.reshape([erfc(value / sqrt(2)) / 2 for value in np.ravel(a).tolist()], np.shape(a))


def tail_moments(a: Floats, nonnegative: bool, block: int = 1) -> tuple[Floats, Floats, Floats]:
    """``E (|g| - a)_+^p`` for p = 0, 1 and 2, where g has ``block`` entries."""
    if block > 1:
        tail, first, second = (
            scipy.special.gammaincc((block + p) / 2, a * a / 2) for p in range(3)
        )
        first = first * np.sqrt(2) * scipy.special.poch(block / 2, 0.5)
        return tail, first - a * tail, block * second - 2 * a * first + a * a * tail
    sides = 1 if nonnegative else 2
    tail, density = sides * _normal_tail(a), sides * np.exp(-a * a / 2) / np.sqrt(2 * np.pi)
    return tail, density - a * tail, (1 + a * a) * tail - a * density


def best_scale(groups: Groups, nonnegative: bool, block: int = 1) -> float:
    """The minimising t, by Newton's method, which rises to it monotonically from zero."""
    counts, weights = groups.off_support()
    on_support, t = groups.support_squares(), 0.0
    if on_support == 0:
        return np.inf
    for _ in range(200):
        tail, excess, _ = tail_moments(t * weights, nonnegative, block)
        curvature = on_support + counts @ (weights**2 * tail)
        step = (counts @ (weights * excess) - t * on_support) / curvature
        t += float(step)
        if step <= 1e-13 * t:
            break
    return t


def dimension(groups: Groups, nonnegative: bool = False, block: int = 1) -> float:
    """The statistical dimension of groups of equal weights, in the unit that they count."""
    check_block(block, nonnegative)
    if groups.support_squares() == np.inf:
        return np.inf
    t, (counts, weights) = best_scale(groups, nonnegative, block), groups.off_support()
    fixed = groups.k + groups.wrong_zeros() * (0.5 if nonnegative else 1.0)
    if t == np.inf:
        return fixed
    _, _, squares = tail_moments(t * weights, nonnegative, block)
    return float(fixed + t * t * groups.support_squares() / block + counts @ squares / block)


@dataclass(frozen=True)
class OptimalWeights:
    """One weight for each group, the largest finite one 1, and what three weightings need.

    ``zero_weights`` is the best that can be done with weights of 0 on the likeliest groups (at
    least one) and 1 on the rest, as in Stojnic's hidden partial l1.

    Attributes
    ----------
    weights
        One for each group.
    measurements
        The statistical dimension with these weights.
    plain
        That with equal weights.
    zero_weights
        That with the best weights of 0 and 1.
    """

    weights: Floats
    measurements: float
    plain: float
    zero_weights: float

    @property
    def saved_over_plain(self) -> float:
        return self.plain - self.measurements

    @property
    def saved_over_zero_weights(self) -> float:
        return self.zero_weights - self.measurements


def optimal_weights(
    sizes: ArrayLike, chances: ArrayLike, *, nonnegative: bool = False, block: int = 1
) -> OptimalWeights:
    """The weights of least statistical dimension, for groups with known chances of being nonzero.

    With the weights free, the formula parts into one term for each group, so a group's weight is
    the best t of plain l1 at that group's own density.

    Parameters
    ----------
    sizes
        How many entries each group has.
    chances
        Each group's chance that an entry is nonzero.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.
    block
        The real entries in a block, which share a weight on their 2-norm; 2 for complex entries.
        Sizes and measurements still count entries, real or complex.

    Returns
    -------
    OptimalWeights
        The weights, and the measurements that they need and save.

    Examples
    --------
    >>> best = optimal_weights([100, 400], [0.75, 0.0625])
    >>> best.weights.round(2).tolist(), round(best.measurements), round(best.zero_weights)
    ([0.15, 1.0], 191, 195)
    """
    size, chance = np.asarray(sizes, float), np.asarray(chances, float)
    if size.ndim != 1 or size.shape != chance.shape or not size.size:
        raise ValueError(
            f"sizes has shape {size.shape} and chances {chance.shape}; give one a group"
        )
    if not np.all((size >= 0) & (size < np.inf) & (chance >= 0) & (chance <= 1)):
        raise ValueError("sizes must be finite and not negative, and chances between 0 and 1")
    check_block(block, nonnegative)
    alone = (Groups.known_set(1, share, 0, 0, 1) for share in chance)
    scales = np.array([best_scale(group, nonnegative, block) for group in alone])
    weights = scales / (scales[np.isfinite(scales)].max(initial=0) or 1.0)

    def needed(weights: ArrayLike) -> float:
        groups = Groups(size * chance, size * (1 - chance), np.asarray(weights, float))
        return dimension(groups, nonnegative, block)

    zeroed = min(needed(chance < least) for least in np.unique(chance))
    return OptimalWeights(weights, needed(weights), needed(np.ones(len(size))), zeroed)
