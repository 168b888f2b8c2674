"""The fastest algorithm that succeeds in each cell of a plane. Dataset in, Dataset out."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from ..meaning.weighting import Floats
from ..reading.blocks import whole_cells
from ..reading.dataset import with_dimensions
from ..reading.options import is_warm, knows_signal
from ..reading.planes import crossing_size, plane_ratios
from ..reading.results import by_cell
from ..reading.variables import Outcome, bounded, lost, outcome_of, verdicts, when_done
from .medians import describe
from .rates import counts_of, crossings, unknown

# Load and caches can shift all of an algorithm's times by this factor: the first to meet each
# matrix takes up to a third longer than it would as the second.
DRIFT = 1.5


def region_size(data: xr.Dataset) -> str:
    """The size along which neighbouring cells speak for each other."""
    return "k" if "rho" in plane_ratios(data) else crossing_size(data)


def contestants(data: xr.Dataset) -> Any:
    """An algorithm that knows the signal is no method, and competes only with its like."""
    knowing = np.array(knows_signal(data))
    return ~knowing | knowing.all()


def _times(data: xr.Dataset, outcome: Outcome, level: float) -> Floats:
    """The median time of the trials that succeeded, and its interval, by algorithm and cell."""
    found = np.full((3, *data["status"].shape[:2]), np.nan)
    for cells, part in whole_cells(data):
        seconds = np.where(verdicts(part, outcome) == 1, when_done(part, "seconds"), np.nan)
        found[..., cells] = describe(seconds, *bounded(seconds, lost(part), (0, np.inf)), level)[:3]
    return found.clip(0)


def _carried(values: Floats) -> Floats:
    """Each NaN takes the last value before it."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]


def _success(hardness: Floats, counts: Floats, middle: float) -> tuple[Floats, Any]:
    """Along one curve, from easy to hard: 1, 0 or NaN for success, and whether that is sure.

    A cell whose own interval holds one half follows the nearest cell that is clear: a harder one
    that succeeds, or an easier one that fails. Else its side of the ``middle`` decides.
    """
    successes, trials, missing, low, high = counts
    ran = trials + missing > 0
    clear = np.select([low > 0.5, high < 0.5], [1.0, 0.0], np.nan)
    wins, fails = _carried(clear[::-1])[::-1] == 1, _carried(clear) == 0
    if not ran.any():
        return clear, ran
    share = np.interp(hardness, hardness[ran], (successes / np.maximum(trials, 1))[ran])
    likely = share >= 0.5 if np.isnan(middle) else hardness <= middle
    # Where the trials without a verdict could tip the majority, neighbours prove nothing.
    tipped = (missing > 0) & (np.abs(2 * successes - trials) <= missing)
    blind = np.interp(hardness, hardness[ran], tipped[ran]) > 0
    blind |= (hardness < hardness[ran][0]) | ((hardness > hardness[ran][-1]) & ~fails)
    sure = (wins != fails) & ~blind
    return np.where(blind, np.nan, np.where(sure, wins, likely)), sure


def _filled(x: Floats, times: Floats, spoilt: Any) -> Floats:
    """Along one curve, with power laws across the cells that have too few times for an interval."""
    times, logs = times.copy(), np.log(np.abs(x))
    order = np.argsort(logs)

    def through(known: Any, values: Floats, beyond: float | None) -> Floats:
        used = order[known[order]]
        return np.asarray(np.exp(np.interp(logs, logs[used], np.log(values[used]), beyond, beyond)))

    if (timed := (times[1] > 0) & (times[2] < np.inf)).any():
        between = np.array([through(timed, values, np.nan) for values in times])
        times = np.where(timed | spoilt | np.isnan(between[0]), times, between)
    if (timed := times[0] > 0).any():
        times[0] = np.where(timed, times[0], through(timed, times[0], None))
    return np.where(np.isnan(times), np.array([[np.nan], [0], [np.inf]]), times)


def fastest(
    data: xr.Dataset, variable: str = "recovered", *, at: float | None = None, level: float = 0.95
) -> xr.Dataset:
    """In each cell of a plane of sizes, the fastest algorithm that succeeds in half of its trials.

    An algorithm's time is the median of its successful trials. In a cell that it did not try, as in
    an adaptive sweep, its success and time are read from its neighbours along k or m. One that
    knows the signal does not compete. The time of one that may have started warm has no upper
    bound, so it is never clearly ahead.

    Parameters
    ----------
    data
        A store's Dataset, whose cells differ in k and m, or in ``delta`` and ``rho``.
    variable
        A verdict such as ``recovered``. With ``at``, a measure such as ``"error_db"``.
    at
        The value that the measure must reach, such as -20 for -20 dB.
    level
        The confidence level of the intervals, each taken alone.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``. ``succeeds`` is 1, 0, or NaN where trials without a verdict or
        not run leave it open. ``seconds`` has the interval ``low`` to ``high``. ``fastest`` marks
        the best estimate. ``contends`` marks all that could be the fastest: they may succeed, and
        none that surely does is 1.5 times faster beyond both intervals. ``clear`` marks a fastest
        algorithm that surely succeeds, and has no contender.
    """
    data, outcome = with_dimensions(data), outcome_of(variable, at)
    counts, times = counts_of(data, outcome, level), _times(data, outcome, level)
    along = region_size(data)
    _, groups, found = crossings(data, outcome, counts, along, level)
    numbers = [
        counts["successes"],
        counts["trials"],
        unknown(counts),
        counts["low"],
        counts["high"],
    ]
    table, sign = np.array(numbers, float), 1 if along == "k" else -1
    hardness = sign * data[along].values.astype(float)
    succeeds, sure = np.full(table.shape[1:], np.nan), np.zeros(table.shape[1:], bool)
    for a, row in enumerate(found):
        for group, point in zip(groups, row, strict=True):
            g = group[::sign]
            succeeds[a, g], sure[a, g] = _success(
                hardness[g], table[:, a, g], sign * point.estimate
            )
            times[:, a, g] = _filled(hardness[g], times[:, a, g], table[2, a, g] > 0)
    seconds, low, high = np.where(sure & (succeeds == 0), np.nan, times)
    high[np.array(is_warm(data))[:, None] & ~np.isnan(high)] = np.inf
    entered = contestants(data)[:, None]
    able = entered & (succeeds == 1)
    ranked = np.where(able, np.nan_to_num(seconds, nan=np.finfo(float).max), np.inf)
    best = able & (np.arange(len(able))[:, None] == ranked.argmin(axis=0))
    contends = entered & (low <= DRIFT * np.where(able & sure, high, np.inf).min(axis=0)) | best
    clear = best & sure & (contends.sum(axis=0) == 1)
    return by_cell(
        data,
        succeeds=succeeds,
        seconds=seconds,
        low=low,
        high=high,
        fastest=best,
        contends=contends,
        clear=clear,
    )
