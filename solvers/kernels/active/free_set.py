"""The steps of the active-set method: which coordinates are free, and where they are optimal.

A coordinate is *held*, or *free* on a segment where its cost is linear. The candidates in a tile
are freed one by one, each as if the Newton step for those before it had been taken. Then that step
is taken, as far as the segments allow; a coordinate that blocks it is held, and the step resumes.
"""

from math import inf
from typing import NamedTuple

from ...jit import inlined, step
from ..algebra.dense import combine, dots, subtract
from ..algebra.factor import Factor, append, backward, close_gap, forward, remainder, remove
from ..lanes import (
    WIDTH,
    Places,
    Pointer,
    bits,
    greatest,
    larger,
    load,
    lowest,
    splat,
    store,
    where,
)

DEPENDENT = 1e-13  # squared distance from the free columns' span, of ||column||^2


class FreeSet(NamedTuple):
    """The free coordinates, by position in the factor."""

    factor: Factor
    x: Pointer  # behind `value` and, like the residual, brought up to date by `commit`
    residual: Pointer
    coordinate: Places
    value: Pointer
    moved: Pointer  # since `commit`; kept apart because it may be far below the value's ulp
    slope: Pointer  # of the cost, for a penalty of one
    floor: Pointer  # the ends of the segment
    ceiling: Pointer
    pending: Pointer  # R times the Newton step yet to be taken
    direction: Pointer
    pulls: Pointer  # by lane: column @ residual - penalty * slope, after that step


class Candidate(NamedTuple):
    """A held coordinate, and the segment that it would enter."""

    coordinate: int
    column: Pointer
    norm: float
    slope: float
    floor: float
    ceiling: float


@step
def advance(free: FreeSet, size: int, limit: float) -> tuple[float, int]:
    """Go at most ``limit`` along the direction. Return how far, and the blocking position or -1."""
    reaches, nearest = free.factor.spare, splat(-limit)
    for i in range(0, size, WIDTH):
        speed, value = load(free.direction + i), load(free.value + i)
        room = where(speed > 0.0, load(free.ceiling + i) - value, value - load(free.floor + i))
        reach = where(abs(speed) > 0.0, larger(room, 0.0) / abs(speed), inf)
        store(reaches + i, reach)
        nearest = larger(-reach, nearest)
    length, blocker = -greatest(nearest), -1
    if length == inf:
        return length, blocker
    for i in range(0, size, WIDTH):
        change = length * load(free.direction + i)
        store(free.value + i, load(free.value + i) + change)
        store(free.moved + i, load(free.moved + i) + change)
        hits = bits(load(reaches + i) == length)
        if hits:
            blocker = i + lowest(hits)
    return length, blocker if length < limit else -1


@step
def hold(free: FreeSet, size: int, position: int) -> None:
    """Hold the coordinate at ``position`` at the end of its segment that it has reached."""
    factor, end = free.factor, free.ceiling if free.direction[position] > 0 else free.floor
    free.x[free.coordinate[position]] = end[position]
    column = factor.columns + factor.pitch * factor.slots[position]
    subtract(free.moved[position], column, factor.m, free.residual)
    for row in free.value, free.moved, free.slope, free.floor, free.ceiling:
        close_gap(row, position, size)
    for i in range(position, size - 1):
        free.coordinate[i] = free.coordinate[i + 1]
    store(free.pulls, load(free.pulls) + remove(factor, size, position, free.pending))


@step
def release(free: FreeSet, size: int, lane: int, candidate: Candidate, squared: float) -> None:
    """Free the candidate in the lane whose `remainder`, ``squared``, was last taken."""
    row = append(free.factor, size, lane, candidate.column, squared)
    free.coordinate[size], free.value[size] = candidate.coordinate, free.x[candidate.coordinate]
    free.moved[size], free.slope[size] = 0.0, candidate.slope
    free.floor[size], free.ceiling[size] = candidate.floor, candidate.ceiling
    free.pending[size] = free.pulls[lane] * free.factor.inverse[size]
    store(free.pulls, load(free.pulls) - free.pending[size] * row)


@step
def settle(free: FreeSet, size: int) -> int:
    """Take the pending Newton step. Return how many coordinates stay free."""
    while True:
        backward(free.factor, size, free.pending, free.direction)
        length, blocker = advance(free, size, 1.0)
        for i in range(0, size, WIDTH):
            store(free.pending + i, (1.0 - length) * load(free.pending + i))
        if blocker < 0:
            return size
        hold(free, size, blocker)
        size -= 1


@inlined
def is_dependent(free: FreeSet, size: int, squared: float, norm: float) -> bool:
    return not squared > DEPENDENT * norm * norm or size == free.factor.m


@step
def exchange(free: FreeSet, size: int, lane: int, candidate: Candidate, penalty: float) -> int:
    """Move a candidate that depends on the settled free columns, without moving ``A x``.

    It ends free in place of those that blocked it, or held at its segment's other end. Return the
    new size, or -1 if nothing ever blocks it. Such a move can be huge, and the pull behind it mere
    rounding. So unless ``penalty`` is infinite, the fall in cost must explain half the pull.
    """
    factor, j = free.factor, candidate.coordinate
    sign, end = (1.0, candidate.ceiling) if free.pulls[lane] > 0 else (-1.0, candidate.floor)
    while True:
        for i in range(size):
            free.direction[i] = -sign * factor.shadow[WIDTH * i + lane]
        backward(factor, size, free.direction, free.direction)
        rate = -sign * candidate.slope
        for i in range(size):
            rate -= free.direction[i] * free.slope[i]
        if penalty < inf and not 2 * penalty * rate > abs(free.pulls[lane]):
            return size
        penalty = inf
        length, blocker = advance(free, size, abs(end - free.x[j]))
        if length == inf:
            return -1
        subtract(sign * length, candidate.column, factor.m, free.residual)
        free.x[j] = end if blocker < 0 else free.x[j] + sign * length
        if blocker < 0:
            return size
        hold(free, size, blocker)
        size -= 1
        squared = remainder(factor, size, lane)
        if not is_dependent(free, size, squared, candidate.norm):
            release(free, size, lane, candidate, squared)
            return size + 1


@step
def commit(free: FreeSet, size: int) -> None:
    factor = free.factor
    combine(
        factor.columns, factor.pitch, factor.slots, size, free.moved, -1.0, factor.m, free.residual
    )
    for i in range(size):
        free.x[free.coordinate[i]], free.moved[i] = free.value[i], 0.0


@step
def aim(free: FreeSet, size: int, penalty: float) -> None:
    """Make the pending step the one to the optimum at this penalty, judged by the residual."""
    factor = free.factor
    dots(factor.columns, factor.pitch, factor.slots, size, free.residual, factor.m, free.pending)
    subtract(penalty, free.slope, size, free.pending)
    forward(factor, size, free.pending)
