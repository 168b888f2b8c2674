"""Algorithms against a baseline, on the same instances. Dataset in, Dataset out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..meaning.weighting import Floats
from ..reading.blocks import blocks
from ..reading.dataset import labels, with_dimensions
from ..reading.results import by_cell, by_curve
from ..reading.variables import Better, direction, exceeds, extremes, limits, lost
from .binomial import holm, sign_test
from .crossings import Crossing, separation
from .rates import crossings, margins, recovery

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
    (others, base), ends = _places(data, against), limits(data, variable)
    smaller = direction(data, variable, better) == "smaller"
    totals = np.zeros((len(Duel._fields), len(others), data.sizes["cell"]), np.intp)
    for cells, part in blocks(data):
        totals[..., cells] += _duel(part, others, base, variable, ends, smaller)
    return Duel(*totals)


def _duel(
    data: xr.Dataset,
    others: list[int],
    base: int,
    variable: str,
    ends: tuple[float, float],
    smaller: bool,
) -> Duel:
    worst, best = extremes(data, variable, ends)
    if smaller:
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

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    against
        The label of the baseline algorithm.
    variable
        A verdict or a measure.
    better
        Which values of a measure win, if the store does not say.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: ``pairs``, ``wins``, ``losses``, ``p_value``, ``p_adjusted`` and
        ``unresolved``, without the baseline.
    """
    data = with_dimensions(data)
    found = duel(data, against, variable, better)
    ahead = np.maximum(found.wins, found.losses)
    behind = np.where(found.wins > found.losses, found.most_losses, found.most_wins)
    p_value = np.where(ahead > behind, sign_test(ahead, behind), 1.0)
    p_value[found.pairs + found.unresolved == 0] = np.nan
    return by_cell(
        data.drop_vars(list(data)).isel(algorithm=_places(data, against)[0]),
        pairs=found.pairs,
        wins=found.wins,
        losses=found.losses,
        p_value=p_value,
        p_adjusted=holm(p_value),
        unresolved=found.unresolved,
    )


def _shift(
    ours: Crossing, theirs: Crossing, paired: tuple[float, float, float]
) -> tuple[float, float, float]:
    fitted = ours.influence is not None and theirs.influence is not None
    return separation(ours, theirs, paired) if fitted else separation(ours, theirs)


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

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    against
        The label of the baseline algorithm.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    along
        The numeric coordinate that runs along a curve.
    level
        The confidence level of the intervals.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, curve)``: ``shift``, ``low`` and ``high``, without the baseline.
    """
    return shifts_of(
        with_dimensions(data), against, variable, recovery(data, variable), along, level
    )


def shifts_of(
    data: xr.Dataset,
    against: str,
    variable: str,
    counts: xr.Dataset,
    along: str,
    level: float = 0.95,
) -> xr.Dataset:
    """`shifts`, given `recovery`'s counts."""
    others, base = _places(data, against)
    keys, groups, found = crossings(data, variable, counts, along, level)
    own, paired = margins(data, variable, counts, groups, found, level, base).tolist()
    values = np.array(
        [
            [
                _shift(found[a][c], found[base][c], (own[a][c], own[base][c], paired[a][c]))
                for c in range(len(groups))
            ]
            for a in others
        ]
    )
    parts = dict(zip(("shift", "low", "high"), np.moveaxis(values, 2, 0), strict=True))
    return by_curve(counts.isel(algorithm=others), keys, groups, **parts)
