"""Crossings of curves that are no plain S: they turn back, level off, or jump."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..meaning.weighting import Floats
from .binomial import exact_interval, tail_of
from .crossings import Crossing, crossing

NEAREST = 4  # points on each side of a crossing
PLATEAU = 0.35  # A curve has levelled off if, beyond those, it lies this near one half on average.


def to_first_turn(successes: Any, trials: Any, level: float) -> int:
    """How many points to keep of a curve that clearly crosses back, so that it crosses once."""
    low, high = exact_interval(successes, trials, 1 - tail_of(level) / 5)
    side = (low > 0.5).astype(int) - (high < 0.5)
    (clear,) = side.nonzero()
    changes = clear[1:][np.diff(side[clear]) != 0]
    if len(changes) < 2:
        return len(side)
    between = clear[(clear >= changes[0]) & (clear < changes[1])]
    return int(between[np.argmax(side[between] * successes[between] / trials[between])]) + 1


def beside_plateau(item: Crossing, x: Any, s: Any, n: Any, level: float) -> Crossing:
    """Allow for a curve that levels off near one half, as when many trials are exact or diverge.

    The plateau stiffens the fit, so the interval also takes in that of the nearest points alone.
    """
    middle = int(x.searchsorted(item.estimate))
    start, stop = max(middle - NEAREST, 0), middle + NEAREST
    sides = (slice(None, start), slice(stop, None))
    if not any(n[far].sum() and abs(s[far].sum() / n[far].sum() - 0.5) < PLATEAU for far in sides):
        return item
    local = crossing(x[start:stop], s[start:stop], n[start:stop], level=level)
    low, high = np.fmin(item.judged_ends[0], local.low), np.fmax(item.judged_ends[1], local.high)
    return replace(item, low=min(item.low, low), high=max(item.high, high), judged=(low, high))


def between_medians(item: Crossing, x: Any, medians: Floats, value: float, even: bool) -> Crossing:
    """Where the verdicts jump between two points, the medians still say where the level lies.

    They are joined by a line against ``x`` if its steps are ``even`` in effect, else against log x.
    """
    x, gaps = x[np.isfinite(medians)], medians[np.isfinite(medians)] - value
    for i in np.flatnonzero((gaps[:-1] * gaps[1:] <= 0) & (gaps[:-1] != gaps[1:])):
        share, left, right = gaps[i] / (gaps[i] - gaps[i + 1]), x[i], x[i + 1]
        place = (
            left + share * (right - left) if even or left <= 0 else left * (right / left) ** share
        )
        if item.judged_ends[0] <= place <= item.judged_ends[1]:
            return replace(item, estimate=float(place))
    return item
