"""Whether two sets of trials on different instances could come from the same probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from scipy.stats import hypergeom

from ..meaning.weighting import Floats
from .binomial import holm

FALSE_ALARMS = 0.01  # over all the tests of one comparison together


@dataclass(frozen=True)
class Difference:
    """A significant difference in one cell or, if ``cell`` is None, over all of them."""

    algorithm: int
    cell: int | None
    first: float
    second: float
    p_adjusted: float


def _tails(first: Floats, second: Floats) -> list[tuple[Floats, Floats]]:
    """One-sided p-values, by cell and by algorithm: for a rise, and then for a fall."""
    s1, s2 = (np.sum(side == 1, axis=2) for side in (first, second))
    n1, n2 = (np.sum(side >= 0, axis=2) for side in (first, second))
    both, total = (n1 > 0) & (n2 > 0), np.maximum(n1 + n2, 2)
    null = total, s1 + s2, n1
    by_cell = np.where(both, [hypergeom.cdf(s1, *null), hypergeom.sf(s1 - 1, *null)], np.nan)

    pooled = (s1 + s2) / total
    # Cells may share instances, so also measure the variance across seeds, and take the larger.
    scores = [
        np.nansum((side - pooled[..., None]) * (other / total)[..., None], axis=1)
        for side, other in ((first, n2), (second, n1))
    ]
    across_seeds = sum(score.shape[1] * score.var(axis=1) for score in scores)
    independent = np.sum(n1 * n2 * pooled * (1 - pooled) / (total - 1), axis=1)
    gap = np.sum((s1 - n1 * pooled) * both, axis=1)
    overall = ndtr(
        (0.5 + np.array([gap, -gap])) / np.sqrt(np.maximum(across_seeds, independent) + 1e-12)
    )
    return list(zip(by_cell, overall, strict=True))


def differences(
    first: Floats, second: Floats, *, lost: tuple[ArrayLike, ArrayLike] = (False, False)
) -> list[Difference]:
    """Compare verdicts (1, 0 or NaN) by algorithm, cell and seed. The seeds need not match.

    Half of the level goes to Fisher's exact test in each cell, and half to a Mantel-Haenszel test
    of each algorithm, which finds a small shift common to its cells. Both have Holm's correction.
    ``lost`` marks each side's trials that ended without a verdict; a difference must be significant
    under their least favourable outcome.
    """
    if np.any(lost[0]) or np.any(lost[1]):
        rose = _tails(np.where(lost[0], 1, first), np.where(lost[1], 0, second))[0]
        fell = _tails(np.where(lost[0], 0, first), np.where(lost[1], 1, second))[1]
    else:
        rose, fell = _tails(first, second)
    by_cell, overall = (holm(2 * np.minimum(*sides)) for sides in zip(rose, fell, strict=True))

    def difference(a: int, cell: int | None, p: float) -> Difference:
        both = np.any(first[a] >= 0, axis=1) & np.any(second[a] >= 0, axis=1)
        where = both if cell is None else [cell]
        then, now = (float(np.nanmean(side[a, where])) for side in (first, second))
        return Difference(a, cell, then, now, min(2 * p, 1.0))

    found = [
        difference(a, None, overall[a]) for a in np.flatnonzero(overall < FALSE_ALARMS / 2).tolist()
    ]
    return found + [
        difference(a, c, by_cell[a, c]) for a, c in np.argwhere(by_cell < FALSE_ALARMS / 2).tolist()
    ]
