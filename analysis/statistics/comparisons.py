"""Algorithms against a baseline, on the same instances. Dataset in, Dataset out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..meaning.weighting import Floats
from ..reading.blocks import blocks, whole_cells
from ..reading.dataset import labels, usual_axis, with_dimensions
from ..reading.results import by_cell, by_curve
from ..reading.variables import (
    Better,
    Outcome,
    bounded,
    direction,
    exact,
    exceeds,
    is_verdict,
    limits,
    measured,
    own_measures,
    unknown_values,
)
from .binomial import holm, sign_test
from .crossings import Crossing, separation
from .medians import describe
from .rates import counted_along, crossings, margins

Counts = NDArray[np.intp]

DIFFERENCES = ("difference", "low", "high", "mean_difference", "mean_low", "mean_high")


class Duel(NamedTuple):
    """Counts by algorithm and cell. The ``most`` let the unresolved pairs go that way."""

    pairs: Counts
    unresolved: Counts
    wins: Counts
    losses: Counts
    most_wins: Counts
    most_losses: Counts


def places_of(data: xr.Dataset, against: str) -> tuple[list[int], int]:
    """The places of the other algorithms, and the baseline's."""
    names = labels(data)
    matches = [n for n in names if n == against] or [
        n for n in names if n.lower() == against.lower()
    ]
    if len(matches) != 1 or len(names) < 2:
        raise KeyError(f"cannot compare against {against!r}: the algorithms are {', '.join(names)}")
    return [place for place, n in enumerate(names) if n != matches[0]], names.index(matches[0])


class _Pairs:
    """A block's trials, each other algorithm's beside the baseline's.

    ``sides`` has both as they are known, then as they make the difference least, and most.
    """

    def __init__(
        self, data: xr.Dataset, against: str, variable: str, ends: tuple[float, float]
    ) -> None:
        (others, base), values = places_of(data, against), measured(data, variable)
        unknown = unknown_values(data, variable, values)
        least, most = bounded(values, unknown, ends)
        cases = [(values, values), (least, most), (most, least)][: 3 if unknown.any() else 1]
        self.sides = [(ours[others], theirs[base]) for ours, theirs in cases]
        self.variable, self.same = variable, None
        if variable in own_measures(data):
            self.same = (recovered := exact(data))[others] & recovered[base]

    def _order(self, ours: Floats, theirs: Floats) -> list[NDArray[np.bool_]]:
        """Where both have values, where ours is the larger, and where it is the smaller.

        Rounding is no difference. Nor is any in a user's measure of two exact recoveries.
        """
        apart = [exceeds(ours, theirs, self.variable), exceeds(theirs, ours, self.variable)]
        if self.same is not None:
            apart = [test & ~self.same for test in apart]
        return [(ours == ours) & (theirs == theirs), *apart]

    def tally(self, smaller: bool) -> list[Counts]:
        """The fields of a `Duel`."""
        counts = [[np.count_nonzero(t, axis=2) for t in self._order(*side)] for side in self.sides]
        known, least, most = counts if len(counts) > 1 else counts * 3
        sure, possible, order = [least[1], most[2]], [most[1], least[2]], -1 if smaller else 1
        return [known[0], least[0] - known[0], *sure[::order], *possible[::order]]

    def gaps(self) -> list[Floats]:
        """Each pair's difference, and the least and the most that it can be."""
        found = []
        for ours, theirs in self.sides:
            both, above, below = self._order(ours, theirs)
            tied = np.where(both, 0, np.nan)
            found.append(np.subtract(ours, theirs, where=above | below, out=tied))
        return found if len(found) > 1 else found * 3


def duel(data: xr.Dataset, against: str, variable: str, better: Better | None = None) -> Duel:
    others, ends = places_of(data, against)[0], limits(data, variable)
    smaller = direction(data, variable, better) == "smaller"
    totals = np.zeros((len(Duel._fields), len(others), data.sizes["cell"]), np.intp)
    for cells, part in blocks(data):
        totals[..., cells] += _Pairs(part, against, variable, ends).tally(smaller)
    return Duel(*totals)


def _differences(data: xr.Dataset, against: str, variable: str, level: float) -> dict[str, Floats]:
    shape = len(DIFFERENCES), data.sizes["algorithm"] - 1, data.sizes["cell"]
    found, ends = np.full(shape, np.nan), limits(data, variable)
    for cells, part in whole_cells(data):
        known, least, most = _Pairs(part, against, variable, ends).gaps()
        found[..., cells] = describe(known, least, most, level)
    return dict(zip(DIFFERENCES, found, strict=True))


def compare(
    data: xr.Dataset,
    against: str,
    variable: str = "recovered",
    *,
    better: Better | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """Each other algorithm against one, cell by cell, on the same instances.

    Of the ``pairs`` of trials that are both done, the algorithm does better in ``wins`` and the
    baseline in ``losses``: it alone recovers, or its error or cost is smaller beyond rounding.
    For another measure, ``better`` must be ``"smaller"`` or ``"larger"``.

    In the ``unresolved`` pairs, a trial ended without a verdict. ``p_value`` is the exact sign
    test's (McNemar's) under their least favourable outcome, and ``p_adjusted`` has Holm's
    correction for all the cells and algorithms compared.

    For a measure, ``difference`` is the median over the pairs of the algorithm's value less the
    baseline's: in dB for ``"error_db"``. Its intervals are like those of `errors`.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    against
        The label of the baseline algorithm.
    variable
        A verdict, ``"error_db"`` or a measure.
    better
        Which values of a measure win, if the store does not say.
    level
        The confidence level of the differences' intervals.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: ``pairs``, ``wins``, ``losses``, ``p_value``, ``p_adjusted`` and
        ``unresolved``, without the baseline. For a measure also ``difference``, ``low``, ``high``,
        ``mean_difference``, ``mean_low`` and ``mean_high``.
    """
    data = with_dimensions(data)
    found = duel(data, against, variable, better)
    ahead = np.maximum(found.wins, found.losses)
    behind = np.where(found.wins > found.losses, found.most_losses, found.most_wins)
    p_value = np.where(ahead > behind, sign_test(ahead, behind), 1.0)
    p_value[found.pairs + found.unresolved == 0] = np.nan
    return by_cell(
        data.drop_vars(list(data)).isel(algorithm=places_of(data, against)[0]),
        pairs=found.pairs,
        wins=found.wins,
        losses=found.losses,
        p_value=p_value,
        p_adjusted=holm(p_value),
        unresolved=found.unresolved,
        **({} if is_verdict(data, variable) else _differences(data, against, variable, level)),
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
    at: float | None = None,
    along: str | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """The ``shift`` of each other algorithm's 50% point, or of where its median crosses ``at``.

    A negative shift along m means fewer measurements. The interval gains from the pairing of the
    trials, and allows for each curve's shape and for either outcome of a trial without a verdict.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    against
        The label of the baseline algorithm.
    variable
        A verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1. With
        ``at``, a measure such as ``"error_db"``.
    at
        The value that the measure's median crosses, such as -20 for -20 dB.
    along
        The numeric problem key or swept option that runs along a curve; see `transitions`.
    level
        The confidence level of the intervals.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, curve)``: ``shift``, ``low`` and ``high``, without the baseline.
    """
    along = along or usual_axis(with_dimensions(data))
    data, outcome, counts = counted_along(data, variable, at, along)
    return shifts_of(data, against, outcome, counts, along, level)


def shifts_of(
    data: xr.Dataset,
    against: str,
    variable: Outcome,
    counts: xr.Dataset,
    along: str,
    level: float = 0.95,
) -> xr.Dataset:
    """`shifts`, given `recovery`'s counts."""
    others, base = places_of(data, against)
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
