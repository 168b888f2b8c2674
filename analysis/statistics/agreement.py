"""Whether two sets of trials on different instances could come from the same distributions."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtr
from scipy.stats import hypergeom

from ..meaning.weighting import Floats
from ..reading import variables
from ..reading.variables import ERROR_DB, exact, exceeds, measured, own_measures, verdicts
from .binomial import holm

FALSE_ALARMS = 0.01  # over all the tests of one comparison together
VERDICT_SHARE = 0.5  # of the false alarms; the error and the user's measures share the rest
CUTS = {0.5: 0.5, 0.1: 0.25, 0.9: 0.25}  # the quantiles that split a measure, with their shares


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
    first: Floats,
    second: Floats,
    *,
    lost: tuple[ArrayLike, ArrayLike] = (False, False),
    share: float = 1.0,
) -> list[Difference]:
    """Compare verdicts (1, 0 or NaN) by algorithm, cell and seed. The seeds need not match.

    Half of the level goes to Fisher's exact test in each cell, and half to a Mantel-Haenszel test
    of each algorithm, which finds a small shift common to its cells. Both have Holm's correction.
    ``lost`` marks each side's trials that ended without a verdict; a difference must be significant
    under their least favourable outcome. These tests may use that ``share`` of `FALSE_ALARMS`.
    """
    if np.any(lost[0]) or np.any(lost[1]):
        rose = _tails(np.where(lost[0], 1, first), np.where(lost[1], 0, second))[0]
        fell = _tails(np.where(lost[0], 0, first), np.where(lost[1], 1, second))[1]
    else:
        rose, fell = _tails(first, second)
    by_cell, overall = (
        holm(2 * np.minimum(*sides)) / share for sides in zip(rose, fell, strict=True)
    )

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


def _split(pooled: Floats, quantile: float, variable: str) -> Floats:
    """Whether each value lies above its cell's quantile. Those within rounding of it go together.

    They go to whichever side leaves the split nearer the quantile.
    """
    ordered, count = np.sort(pooled), np.count_nonzero(~np.isnan(pooled), axis=2, keepdims=True)
    cut = np.take_along_axis(ordered, (quantile * np.maximum(count - 1, 0)).astype(int), 2)
    above, below = exceeds(pooled, cut, variable), exceeds(cut, pooled, variable)
    over, under = (side.sum(axis=2, keepdims=True) for side in (above, below))
    strictly = abs(count - over - quantile * count) <= abs(under - quantile * count)
    strictly = (over > 0) & (strictly | (under == 0))
    return np.where(np.isnan(pooled), np.nan, np.where(strictly, above, ~below))


def _pooled(stores: tuple[xr.Dataset, xr.Dataset], variable: str) -> Floats:
    """Both stores' values, side by side. A cell's exact recoveries all get one value."""
    values = np.concatenate([measured(data, variable) for data in stores], axis=2)
    alike = np.concatenate(list(map(exact, stores)), axis=2) & ~np.isnan(values)
    common = np.fmax.reduce(np.where(alike, values, np.nan), axis=2, keepdims=True)
    return np.where(alike, common, values)


def store_differences(then: xr.Dataset, now: xr.Dataset) -> list[tuple[str, Difference]]:
    """The `differences` in recovery, in the error and in the user's measures, each with its name.

    A measure is split at quantiles of both stores together, as in Mood's median test, so the tests
    in each cell stay exact for any distribution. It is listed once for an algorithm and cell.
    """
    lost = variables.lost(then), variables.lost(now)
    rates = differences(verdicts(then), verdicts(now), lost=lost, share=VERDICT_SHARE)
    found = {("recovered", item.algorithm, item.cell): ("recovery", item) for item in rates}
    names = [ERROR_DB, *(name for name in own_measures(now) if name in then and name in now)]
    for name in names:
        pooled, share = _pooled((then, now), name), (1 - VERDICT_SHARE) / len(names)
        for quantile, part in CUTS.items():
            first, second = np.split(_split(pooled, quantile, name), [then.sizes["seed"]], axis=2)
            what = f"the share of {name} above both stores' {quantile:g} quantile"
            for item in differences(first, second, lost=lost, share=share * part):
                found.setdefault((name, item.algorithm, item.cell), (what, item))
    return list(found.values())
