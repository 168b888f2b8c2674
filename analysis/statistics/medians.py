"""Medians and means of any measure, above all the error in dB. Dataset in, Dataset out.

An estimate is of the trials that have a value. Its interval allows for any value of each trial
that ended without a verdict.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import bdtr, bdtrik

from ..meaning.weighting import Floats
from ..reading.blocks import whole_cells
from ..reading.dataset import with_dimensions
from ..reading.results import by_cell
from ..reading.variables import (
    ERROR_DB,
    bounded,
    exact,
    limits,
    lost,
    marked,
    measured,
    unknown_values,
)
from .binomial import tail_of
from .means import mean_intervals

STATISTICS = ("median", "low", "high", "mean", "mean_low", "mean_high")


def _ranked(ordered: Floats, rank: Any) -> Floats:
    place = np.clip(rank, 0, ordered.shape[-1] - 1)[..., None]
    return np.asarray(np.take_along_axis(ordered, place, -1)[..., 0])


def _outside(count: Any, level: float) -> Any:
    """How many ordered values lie beyond each end of a median's interval; -1 if it is open."""
    tail, (sizes, place) = tail_of(level), np.unique(count, return_inverse=True)
    guess = np.nan_to_num(bdtrik(tail, sizes, 0.5)).round().astype(int)
    return (guess - (bdtr(guess, sizes, 0.5) > tail))[place]


def describe(values: Floats, least: Floats, most: Floats, level: float) -> Floats:
    """The `STATISTICS` over the last axis, given the least and the most that each value can be.

    NaN is no trial, or in ``values`` alone an unknown one. The median's interval runs between two
    order statistics, so it covers at least as often as it says for any distribution.
    """
    ordered, known = np.sort(values), np.count_nonzero(~np.isnan(values), axis=-1)
    lower, upper = (ordered if end is values else np.sort(end) for end in (least, most))
    count = known if least is values else np.count_nonzero(~np.isnan(least), axis=-1)
    outside = _outside(count, level)
    with np.errstate(invalid="ignore"):  # Infinities of both signs have no middle.
        median = (_ranked(ordered, (known - 1) // 2) + _ranked(ordered, known // 2)) / 2
    low = np.where(outside < 0, -np.inf, _ranked(lower, outside))
    high = np.where(outside < 0, np.inf, _ranked(upper, count - 1 - outside))
    means = mean_intervals(values, level)
    if least is not values:
        ends = np.array([mean_intervals(least, level)[1], mean_intervals(most, level)[2]])
        ends = np.where(np.isnan(ends), np.multiply.outer([-np.inf, np.inf], count + 1), ends)
        means[1:] = np.where(count > known, ends, means[1:])
    return np.concatenate([np.where(count > 0, [median, low, high], np.nan), means])


def errors(data: xr.Dataset, variable: str = ERROR_DB, *, level: float = 0.95) -> xr.Dataset:
    """Each algorithm's median and mean error in each cell, with their intervals.

    ``error_db`` is ``20 log10(relative_error)``. An estimate that diverged has an infinite error.
    An exact recovery, one within 1e-6, counts as -120 dB, whatever its rounding error.

    The median's interval holds for any distribution, and the mean's allows for skew. Both allow for
    any value of the trials that ended without a verdict.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        ``"error_db"``, or any measure, built-in or your own.
    level
        The confidence level of the intervals.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: the median under the variable's name, with ``low`` and ``high``;
        ``mean``, ``mean_low`` and ``mean_high``; the number of ``trials`` with a value, of which so
        many were ``exact`` or ``diverged``; and the number ``lost``, without a verdict.
    """
    data = with_dimensions(data)
    shape, ends = data["status"].shape[:2], limits(data, variable)
    found, counts = np.full((len(STATISTICS), *shape), np.nan), np.zeros((4, *shape), np.intp)
    for cells, part in whole_cells(data):
        values = measured(part, variable)
        unknown = unknown_values(part, variable, values)
        found[..., cells] = describe(values, *bounded(values, unknown, ends), level)
        kinds = ~np.isnan(values), exact(part), marked(part, "diverged"), lost(part)
        counts[..., cells] = [np.count_nonzero(kind, axis=2) for kind in kinds]
    # A measure may have the name of one of the statistics.
    median = "median" if variable in (*STATISTICS, "exact", "diverged", "lost") else variable
    return by_cell(
        data,
        **dict(zip((median, *STATISTICS[1:]), np.clip(found, *ends), strict=True)),
        **dict(zip(("trials", "exact", "diverged", "lost"), counts, strict=True)),
    )
