"""Algorithms against a baseline, on the same instances. Dataset in, Dataset out."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..meaning.weighting import Floats
from ..reading.dataset import labels, with_dimensions
from ..reading.results import by_cell, by_curve
from ..reading.variables import Better, direction, exceeds, extremes, lost, verdicts
from .binomial import holm, sign_test
from .crossings import Crossing, separation
from .rates import crossings, margin, recovery, seed_effects

Counts = NDArray[np.intp]


class Duel(NamedTuple):
    """Counts by algorithm and cell. The ``most`` let the unresolved pairs go that way."""

    pairs: Counts
    unresolved: Counts
    wins: Counts
    losses: Counts
    most_wins: Counts
    most_losses: Counts


def _places(data: xr.Dataset, against: str) -> tuple[list[int], int]:
    """The places of the other algorithms, and the baseline's."""
    names = labels(data)
    matches = [n for n in names if n == against] or [
        n for n in names if n.lower() == against.lower()
    ]
    if len(matches) != 1 or len(names) < 2:
        raise KeyError(f"cannot compare against {against!r}: the algorithms are {', '.join(names)}")
    return [place for place, n in enumerate(names) if n != matches[0]], names.index(matches[0])


def duel(data: xr.Dataset, against: str, variable: str, better: Better | None = None) -> Duel:
    (others, base), (worst, best) = _places(data, against), extremes(data, variable)
    if direction(data, variable, better) == "smaller":
        worst, best = -best, -worst
    ran, unknown = ~np.isnan(worst), lost(data)
    ran = ran[others] & ran[base]
    unresolved = ran & (unknown[others] | unknown[base])

    def score(ours: Floats, theirs: Floats) -> list[Counts]:
        a, b = np.broadcast_arrays(ours[others], theirs[base])
        return [np.count_nonzero(exceeds(x, y, variable), axis=2) for x, y in ((a, b), (b, a))]

    wins, most_losses = score(worst, best)
    most_wins, losses = score(best, worst) if unknown.any() else (wins, most_losses)
    pairs, open_pairs = (np.count_nonzero(test, axis=2) for test in (ran, unresolved))
    return Duel(pairs - open_pairs, open_pairs, wins, losses, most_wins, most_losses)


def compare(
    data: xr.Dataset, against: str, variable: str = "recovered", *, better: Better | None = None
) -> xr.Dataset:
    """Each other algorithm against one, cell by cell, on the same instances.

    Of the ``pairs`` of trials that are both done, the algorithm does better in ``wins`` and the
    baseline in ``losses``: it alone recovers, or its error or cost is smaller beyond rounding.
    For another measure, ``better`` must be ``"smaller"`` or ``"larger"``.

    In the ``unresolved`` pairs, a trial ended without a verdict. ``p_value`` is the exact sign
    test's (McNemar's) under their least favourable outcome, and ``p_adjusted`` has Holm's
    correction for all the cells and algorithms compared.
    """
    data = with_dimensions(data)
    found = duel(data, against, variable, better)
    ahead = np.maximum(found.wins, found.losses)
    behind = np.where(found.wins > found.losses, found.most_losses, found.most_wins)
    p_value = np.where(ahead > behind, sign_test(ahead, behind), 1.0)
    p_value[found.pairs + found.unresolved == 0] = np.nan
    return by_cell(
        data.isel(algorithm=_places(data, against)[0]),
        pairs=found.pairs,
        wins=found.wins,
        losses=found.losses,
        p_value=p_value,
        p_adjusted=holm(p_value),
        unresolved=found.unresolved,
    )


def _shift(
    ours: Crossing, theirs: Crossing, a: Floats, b: Floats, level: float
) -> tuple[float, float, float]:
    if ours.influence is None or theirs.influence is None:
        return separation(ours, theirs)
    first = seed_effects(ours.influence, a).sum(axis=0)
    second = seed_effects(theirs.influence, b).sum(axis=0)
    paired = margin(first, level), margin(second, level), margin(first - second, level)
    return separation(ours, theirs, paired)


def shifts(
    data: xr.Dataset,
    against: str,
    variable: str = "recovered",
    *,
    along: str = "m",
    level: float = 0.95,
) -> xr.Dataset:
    """The ``shift`` of each other algorithm's 50% point, with ``low`` and ``high``.

    A negative shift along m means fewer measurements. The interval gains from the pairing of the
    trials, and allows for each curve's shape and for either outcome of a trial without a verdict.
    """
    data = with_dimensions(data)
    (others, base), outcomes = _places(data, against), verdicts(data, variable)
    keys, groups, found = crossings(recovery(data, variable), lambda: outcomes, along, level)
    values = np.array(
        [
            [
                _shift(
                    found[a][c], found[base][c], outcomes[a, group], outcomes[base, group], level
                )
                for c, group in enumerate(groups)
            ]
            for a in others
        ]
    )
    parts = dict(zip(("shift", "low", "high"), np.moveaxis(values, 2, 0), strict=True))
    return by_curve(data.isel(algorithm=others), keys, groups, **parts)
