"""Choosing which held coordinates to free.

A pass over ``A`` makes a shortlist of those that violate their optimality condition, or nearly do.
Until the next pass, the list's worst eight form a tile, again and again.
"""

from math import inf
from typing import NamedTuple

from ...jit import inlined, merged, step
from ..algebra.dense import append_places, dots
from ..algebra.factor import offer, remainder
from ..lanes import (
    WIDTH,
    Places,
    Pointer,
    bits,
    first,
    greatest,
    larger,
    load,
    lowest,
    splat,
    store,
    tally,
    where,
)
from ..view import View, copy_columns
from .free_set import Candidate, FreeSet, commit, exchange, is_dependent, release, settle

LONGEST = 128
NEAR = 0.3  # A coordinate may be listed if it is short of violating by this share of the worst.
ROUGH, FINE = 0.02, 1e-3  # A list is spent at this share of its worst: above and at the penalty.
FEWEST = 5  # Above the penalty, so few violators can wait for the next pass.
TINY = 1e-150


class Shortlist(NamedTuple):
    coordinates: Places
    places: Places  # of their columns, among the rows at `columns`
    columns: Pointer
    pulls: Pointer  # column @ residual
    signs: Pointer  # of the way that each would move
    bars: Pointer  # what sign * pull must exceed; infinite once it has been tried
    scales: Pointer  # 1 / ||column||
    scores: Pointer  # violations for unit columns: in a pass, by coordinate
    chosen: Places  # by lane: its place in this list, and after `WIDTH` of those, its column's
    by_lane: Pointer  # signs, bars and scales


@inlined
def count_above(scores: Pointer, count: int, bar: float) -> int:
    above = 0
    for j in range(0, count, WIDTH):
        above += tally(load(scores + j) > bar)
    return above


@step
def _best(
    scores: Pointer, count: int, low: float, high: float, fewest: int, most: int, out: Places
) -> int:
    """List the scores above ``low`` or, if too many are, the highest. None exceeds ``high``."""
    bar = low
    for _ in range(12):
        above = count_above(scores, count, bar)
        if above <= most and (above >= fewest or bar == low):
            low = high = bar
            break
        low, high = (bar, high) if above > most else (low, bar)
        bar = 0.6 * low + 0.4 * high
    found = 0
    for j in range(0, count, WIDTH):
        found = append_places(bits(load(scores + j) > high), j, out, found)
    for j in range(0, count if low < high else 0, WIDTH):  # Ties fill what room is left.
        if found < most:
            tied = (load(scores + j) > low) & (load(scores + j) <= high)
            found = append_places(bits(tied), j, out, found)
    return min(found, most)


@inlined
def candidate_of(p: View, j: int, value: float, sign: float, column: Pointer) -> Candidate:
    """Coordinate ``j``, about to move from ``value`` the way of ``sign``."""
    weight, low, high = p.weights[j], p.low[j], p.high[j]
    positive = value > 0 or (value == 0 and sign > 0)
    if weight > 0:
        low, high = (max(low, 0.0), high) if positive else (low, min(high, 0.0))
    return Candidate(
        j, column, p.norms[j], (weight if positive else -weight) + p.linear[j], low, high
    )


@step
def fetch_columns(p: View, short: Shortlist, count: int) -> None:
    """Make rows of the listed coordinates' columns, unless ``A`` is laid out so."""
    for k in range(count):
        short.places[k] = short.coordinates[k] if p.by_column else k
    if not p.by_column:
        copy_columns(p, short.coordinates, count, short.columns)


@inlined
def list_length(n: int) -> int:
    return min(LONGEST, 32 + n // 32)


@step
def enlist(p: View, x: Pointer, short: Shortlist, worst: float, unit: float, level: float) -> int:
    """Make the list from a pass's scores. Its pulls were ``unit`` times the product."""
    most = list_length(p.n)
    count = _best(short.scores, p.n, -NEAR * worst, worst, 3 * most // 4, most, short.coordinates)
    fetch_columns(p, short, count)
    for k in range(count):
        j = short.coordinates[k]
        pull, norm = unit * p.product[j], max(p.norms[j], TINY)
        side = 1.0 if x[j] > 0 else -1.0 if x[j] < 0 else 0.0
        rising = pull > level * (p.linear[j] + side * p.weights[j]) and x[j] < p.high[j]
        sign = 1.0 if rising or x[j] == p.low[j] else -1.0
        short.pulls[k], short.signs[k], short.scales[k] = pull, sign, 1 / norm
        short.bars[k] = sign * pull - short.scores[j] * norm
    store(short.bars + count, inf)
    for row in short.pulls, short.signs, short.scales:
        store(row + count, 1.0)
    return count


@merged
def _try_tile(
    p: View, free: FreeSet, size: int, short: Shortlist, count: int, level: float, exact: bool
) -> int:
    """Free the chosen candidates that are worth it, the best first. Return the size, or -1."""
    signs, bars, scales = short.by_lane, short.by_lane + WIDTH, short.by_lane + 2 * WIDTH
    places = short.chosen + WIDTH
    for lane in range(count):
        k = short.chosen[lane]
        j, sign = short.coordinates[k], short.signs[k]
        cost = level * candidate_of(p, j, free.x[j], sign, p.data).slope
        places[lane], free.pulls[lane] = short.places[k], short.pulls[k] - cost
        signs[lane], bars[lane], scales[lane] = sign, short.bars[k] - sign * cost, short.scales[k]
    offer(free.factor, size, short.columns, p.m, places, count)
    settled = True
    while True:
        scores = (load(signs) * load(free.pulls) - load(bars)) * load(scales)
        scores = where(first(count) & (scores > 0.0), scores, 0.0)
        worst = greatest(scores)
        lane = lowest(bits(scores == worst))
        k = short.chosen[lane]
        j = short.coordinates[k]
        squared = remainder(free.factor, size, lane) if worst > 0 else 0.0
        independent = not is_dependent(free, size, squared, p.norms[j])
        if not (independent or settled):
            size, settled = settle(free, size), True
            continue
        if worst == 0:
            return size
        bars[lane] = short.bars[k] = inf
        candidate = candidate_of(p, j, free.x[j], signs[lane], short.columns + p.m * places[lane])
        if independent:
            release(free, size, lane, candidate, squared)
            size += 1
        else:
            size = exchange(free, size, lane, candidate, inf if exact else level)
            if size < 0:
                return size
        settled = exact = False


@merged
def work_through(
    p: View,
    free: FreeSet,
    size: int,
    short: Shortlist,
    count: int,
    level: float,
    rough: bool,
    exact: bool,
    width: int,
) -> int:
    """Try tile after tile while the list's violations matter. Return the size, or -1.

    The work may be ``rough`` above the penalty. The pulls are ``exact`` if the pass found the free
    coordinates optimal. A tile has at most ``width`` candidates.
    """
    enough = 0.0
    for tile in range(count):
        if tile > 0:
            dots(short.columns, p.m, short.places, count, free.residual, p.m, short.pulls)
        highest = splat(0.0)
        for k in range(0, count, WIDTH):
            excess = load(short.signs + k) * load(short.pulls + k) - load(short.bars + k)
            store(short.scores + k, excess * load(short.scales + k))
            highest = larger(load(short.scores + k), highest)
        worst, violated = greatest(highest), count_above(short.scores, count, 0.0)
        if not enough < worst < inf or (rough and tile > 0 and violated < FEWEST):
            break
        enough = max(enough, (ROUGH if rough else FINE) * worst)
        lanes = _best(short.scores, count, -2 * worst, worst, width, width, short.chosen)
        size = _try_tile(p, free, size, short, lanes, level, exact and tile == 0)
        if size < 0:
            break
        commit(free, size)
        if rough and violated <= WIDTH:
            break
    return size
