"""A greedy active-set method for the bounded, weighted Lasso with a linear term.

It minimises ``0.5 * ||y - A x||^2 + penalty * (weights @ |x| + linear @ x)`` within bounds.

Each coordinate is *held*, at zero or at a bound, or *free* on a segment where its cost is linear.
One pass over ``A`` names the worst violators. With the free coordinates they form a working set,
whose Gram matrix drives all steps until the next pass. A step moves one violator, keeping the free
coordinates optimal, until it is optimal too or some coordinate meets the end of its segment.

A small penalty is approached from above, a little in each pass, so that few steps are undone.

The residual is updated, never recomputed from ``y``. Its rounding errors then amount to a tiny
change of ``y``, and its correlations stay accurate even when the cost is 1e-10 of ``||y||``.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints
from .jit import kernel, step

CONVERGED, STALLED, UNBOUNDED, TOO_DENSE = range(4)

COST_TOLERANCE = 1e-11  # of a coordinate's cost
ROUNDING = 1e-13  # of ||column|| * ||residual||
DEPENDENT = 1e-13  # squared distance from the free columns' span, of ||column||^2
SNAP = 1e-12  # of ||y||
CANDIDATES = 32  # the most violators that a pass admits; fewer where passes are cheap
FALL = 0.6  # the penalty falls to at most this share in each pass,
ARRIVALS = 8  # and further if fewer coordinates than this became nonzero
PASS_GAIN = 0.05  # a pass ends when violations have fallen to this share of its worst
GRAM_ACCURACY = 1e-3  # below this share of a pass's worst violation, trust only a new pass


class WorkingSet(NamedTuple):
    """Coordinates in *slots*, and the Cholesky factor of the free ones in order of arrival."""

    index: Ints  # slot -> coordinate
    is_free: Ints
    held: Ints  # scratch
    columns: Floats
    gram: Floats
    value: Floats
    moved: Floats  # since the last pass; kept apart because it may be far below the value's ulp
    pull: Floats  # column @ residual - linear; for a free slot, less the slope of its cost
    slope: Floats
    floor: Floats  # the ends of a free slot's segment
    ceiling: Floats
    order: Ints  # position in the factor -> slot
    factor: Floats  # upper triangular
    direction: Floats  # by position in the factor
    scattered: Floats  # the same by slot


@step
def _dot(rows: Floats, row: int, vector: Floats, start: int, stop: int) -> float:
    total = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):  # Unsigned indices let this vectorise.
        total += rows[row, i] * vector[i]
    return total


@step
def _subtract(vector: Floats, scale: float, rows: Floats, row: int, start: int, stop: int) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        vector[i] -= scale * rows[row, i]


@step
def _four_dots(
    rows: Floats, a: int, b: int, c: int, d: int, vector: Floats, start: int, stop: int
) -> tuple[float, float, float, float]:
    """Short loops cost mostly overhead, so the hot ones take four rows at a time."""
    first = second = third = fourth = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        first += rows[np.uint64(a), i] * vector[i]
        second += rows[np.uint64(b), i] * vector[i]
        third += rows[np.uint64(c), i] * vector[i]
        fourth += rows[np.uint64(d), i] * vector[i]
    return first, second, third, fourth


@step
def _forward(R: Floats, vector: Floats, size: int) -> None:
    """Solve ``R.T @ new = vector`` in place."""
    odd = size % 4
    for i in range(odd):
        vector[i] /= R[i, i]
        _subtract(vector, vector[i], R, i, i + 1, size)
    for row in range(odd, size, 4):
        i, j, k, h = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
        a = vector[i] / R[i, i]
        b = (vector[j] - a * R[i, j]) / R[j, j]
        c = (vector[k] - a * R[i, k] - b * R[j, k]) / R[k, k]
        d = (vector[h] - a * R[i, h] - b * R[j, h] - c * R[k, h]) / R[h, h]
        vector[i], vector[j], vector[k], vector[h] = a, b, c, d
        for t in range(np.uint64(row + 4), np.uint64(size)):
            vector[t] -= a * R[i, t] + b * R[j, t] + c * R[k, t] + d * R[h, t]


@step
def _backward(R: Floats, vector: Floats, size: int) -> None:
    """Solve ``R @ new = vector`` in place."""
    for row in range(size - 4, -1, -4):
        i, j, k, h = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
        a, b, c, d = _four_dots(R, row, row + 1, row + 2, row + 3, vector, row + 4, size)
        d = (vector[h] - d) / R[h, h]
        c = (vector[k] - c - d * R[k, h]) / R[k, k]
        b = (vector[j] - b - d * R[j, h] - c * R[j, k]) / R[j, j]
        a = (vector[i] - a - d * R[i, h] - c * R[i, k] - b * R[i, j]) / R[i, i]
        vector[i], vector[j], vector[k], vector[h] = a, b, c, d
    for row in range(size % 4 - 1, -1, -1):
        vector[row] = (vector[row] - _dot(R, row, vector, row + 1, size)) / R[row, row]


@step
def _violation(pull: float, value: float, cost: float, low: float, high: float) -> float:
    """The objective's rate of descent: positive upwards, negative downwards, else zero."""
    up = pull - (cost if value >= 0 else -cost)
    down = pull - (cost if value > 0 else -cost)
    return (max(up, 0.0) if value < high else 0.0) + (min(down, 0.0) if value > low else 0.0)


@step
def _tolerance(cost: float, correlation: float) -> float:
    return COST_TOLERANCE * cost + ROUNDING * correlation


@step
def _factor_column(work: WorkingSet, position: int) -> None:
    """Extend the factor to ``position``; a dependent column gets a zero diagonal."""
    column, factor, slot = work.direction, work.factor, work.order[position]
    for i in range(position):
        column[i] = work.gram[slot, work.order[i]]
    _forward(factor, column, position)
    remainder = work.gram[slot, slot]
    for i in range(position):
        factor[i, position] = column[i]
        remainder -= column[i] ** 2
    dependent = remainder <= DEPENDENT * work.gram[slot, slot] or position == work.columns.shape[1]
    factor[position, position] = 0.0 if dependent else np.sqrt(remainder)


@step
def _append(work: WorkingSet, size: int, slot: int, side: float, limits: Floats) -> None:
    """Free ``slot`` on the ``side`` of zero given."""
    cost, low, high = limits[0, slot], limits[1, slot], limits[2, slot]
    work.slope[slot] = side * cost
    work.pull[slot] -= side * cost
    work.floor[slot] = max(low, 0.0) if cost > 0 and side > 0 else low
    work.ceiling[slot] = min(high, 0.0) if cost > 0 and side < 0 else high
    work.is_free[slot] = 1
    work.order[size] = slot
    _factor_column(work, size)


@step
def _drop(work: WorkingSet, size: int, position: int) -> None:
    """Hold the slot at ``position``, and restore the factor's triangle by Givens rotations."""
    factor, slot = work.factor, work.order[position]
    work.is_free[slot] = 0
    work.pull[slot] += work.slope[slot]
    one = np.uint64(1)
    for i in range(position + 1):
        for j in range(np.uint64(position), np.uint64(size - 1)):
            factor[i, j] = factor[i, j + one]
    carried = work.direction
    for j in range(position, size - 1):
        carried[j] = factor[position, j]
    for i in range(position, size - 1):
        work.order[i] = work.order[i + 1]
        upper, lower = carried[i], factor[i + 1, i + 1]
        length = np.sqrt(upper * upper + lower * lower)
        cos, sin = (upper / length, lower / length) if length > 0 else (1.0, 0.0)
        for j in range(np.uint64(i), np.uint64(size - 1)):
            upper, lower = carried[j], factor[i + 1, j + one]
            factor[i, j] = cos * upper + sin * lower
            carried[j] = cos * lower - sin * upper


@step
def _advance(work: WorkingSet, size: int, slots: int, length: float) -> tuple[float, int]:
    """Go at most ``length`` along the direction. Return how far, and the position that blocked it."""
    blocker, stop = -1, 0.0
    for i in range(size):
        slot, speed = work.order[i], work.direction[i]
        end = work.ceiling[slot] if speed > 0 else work.floor[slot]
        room = abs(end - work.value[slot])
        if room < length * abs(speed):
            length, blocker, stop = room / abs(speed), i, end
    if length == np.inf:
        return length, blocker
    for slot in range(slots):
        work.scattered[slot] = 0.0
    for i in range(size):
        slot = work.order[i]
        work.scattered[slot] = length * work.direction[i]
        work.value[slot] += work.scattered[slot]
        work.moved[slot] += work.scattered[slot]
    held, count = work.held, 0
    for slot in range(slots):
        held[count] = slot
        count += 1 - work.is_free[slot]
    for i in range(0, count - 3, 4):
        a, b, c, d = held[i], held[i + 1], held[i + 2], held[i + 3]
        changes = _four_dots(work.gram, a, b, c, d, work.scattered, 0, slots)
        work.pull[a] -= changes[0]
        work.pull[b] -= changes[1]
        work.pull[c] -= changes[2]
        work.pull[d] -= changes[3]
    for i in range(count - count % 4, count):
        work.pull[held[i]] -= _dot(work.gram, held[i], work.scattered, 0, slots)
    if blocker >= 0:
        work.value[work.order[blocker]] = stop
    return length, blocker


@step
def _settle(work: WorkingSet, size: int, slots: int) -> int:
    """Make the free coordinates optimal by Newton steps. Return how many stay free."""
    while size > 0:
        for i in range(size):
            work.direction[i] = work.pull[work.order[i]]
        _forward(work.factor, work.direction, size)
        _backward(work.factor, work.direction, size)
        length, blocker = _advance(work, size, slots, 1.0)
        for i in range(size):
            work.pull[work.order[i]] *= 1.0 - length
        if blocker < 0:
            break
        _drop(work, size, blocker)
        size -= 1
    return size


@step
def _enter(work: WorkingSet, size: int, slots: int, sign: float) -> int:
    """Move the last free coordinate until it is optimal or held. Return the new size, or -1."""
    slot = work.order[size - 1]
    while True:
        last = size - 1
        for i in range(last):
            work.direction[i] = -sign * work.factor[i, last]
        _backward(work.factor, work.direction, last)
        work.direction[last] = sign
        curvature = work.factor[last, last] ** 2
        wanted = abs(work.pull[slot]) / curvature if curvature > 0 else np.inf
        length, blocker = _advance(work, size, slots, wanted)
        if length == np.inf:
            return -1
        work.pull[slot] -= sign * length * curvature
        if blocker < 0:
            return size
        _drop(work, size, blocker)
        size -= 1
        if blocker == last:
            return size
        if curvature == 0:  # Rotating a zeroed diagonal would compound errors from swap to swap.
            _factor_column(work, size - 1)


@step
def _descend(
    work: WorkingSet, size: int, slots: int, limits: Floats, most: int, enough: float
) -> tuple[int, int]:
    """Enter the working set's worst violator, again and again. Return the size and the outcome."""
    for _ in range(4 * slots):
        best, worst, sign = -1, enough, 0.0
        for slot in range(slots):
            if not work.is_free[slot]:
                rate = _violation(
                    work.pull[slot],
                    work.value[slot],
                    limits[0, slot],
                    limits[1, slot],
                    limits[2, slot],
                )
                score = (abs(rate) - limits[3, slot]) * limits[4, slot]
                if score > worst:
                    best, worst, sign = slot, score, np.sign(rate)
        if best < 0:
            break
        if size > most:
            return size, TOO_DENSE
        enough = max(enough, PASS_GAIN * worst)
        side = sign if work.value[best] == 0 else np.sign(work.value[best])
        _append(work, size, best, side, limits)
        entered = _enter(work, size + 1, slots, sign)
        if entered < 0:
            return size, UNBOUNDED
        size = entered
    return size, CONVERGED


@kernel
def _admit(work: WorkingSet, slots: int, chosen: Ints, data: Floats, by_column: bool) -> int:
    """Close up the free slots, put the chosen coordinates after them, and return the count."""
    index, gram, columns = work.index, work.gram, work.columns
    size = 0
    for slot in range(slots):
        size += work.is_free[slot]
    hole = 0
    for i in range(size):
        slot = work.order[i]
        if slot >= size:
            while work.is_free[hole]:
                hole += 1
            work.order[i], work.is_free[hole], index[hole] = hole, 1, index[slot]
            for values in (work.slope, work.floor, work.ceiling):
                values[hole] = values[slot]
            for row in range(columns.shape[1]):
                columns[hole, row] = columns[slot, row]
            for other in range(slots):
                gram[hole, other] = gram[slot, other]
            for other in range(slots):
                gram[other, hole] = gram[other, slot]
    slots = size + len(chosen)
    for i in range(len(chosen)):
        index[size + i], work.is_free[size + i] = chosen[i], 0
    if by_column:
        for slot in range(size, slots):
            for row in range(columns.shape[1]):
                columns[slot, row] = data[index[slot], row]
    else:
        for row in range(columns.shape[1]):
            for slot in range(size, slots):
                columns[slot, row] = data[row, index[slot]]
    if slots > size:
        products = np.dot(columns[size:slots], columns[:slots].T)
        for slot in range(size, slots):
            for other in range(slots):
                gram[slot, other] = gram[other, slot] = products[slot - size, other]
    return slots


@kernel
def _largest(scores: Floats, count: int) -> Ints:
    """The places of the ``count`` largest positive scores."""
    places, values = np.empty(count + 1, np.int64), np.empty(count + 1)
    found, least = 0, 0.0
    for j in range(len(scores)):
        if scores[j] > least:
            i = found
            while i > 0 and values[i - 1] < scores[j]:
                places[i], values[i] = places[i - 1], values[i - 1]
                i -= 1
            places[i], values[i] = j, scores[j]
            found = min(found + 1, count)
            least = values[count - 1] if found == count else 0.0
    return places[:found]


@step
def _commit(work: WorkingSet, slots: int, x: Floats, residual: Floats) -> None:
    for slot in range(slots):
        x[work.index[slot]] = work.value[slot]
        if work.moved[slot] != 0:
            _subtract(residual, work.moved[slot], work.columns, slot, 0, len(residual))


@step
def _interpolate(work: WorkingSet, size: int, x: Floats, residual: Floats) -> None:
    """Least squares on the free columns, without their cost."""
    for _ in range(2):
        for i in range(size):
            work.direction[i] = _dot(work.columns, work.order[i], residual, 0, len(residual))
        _forward(work.factor, work.direction, size)
        _backward(work.factor, work.direction, size)
        for i in range(size):
            x[work.index[work.order[i]]] += work.direction[i]
            _subtract(residual, work.direction[i], work.columns, work.order[i], 0, len(residual))


@kernel
def _allocate(m: int, capacity: int) -> WorkingSet:
    rank = min(m + 1, capacity)
    return WorkingSet(
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty((capacity, m)),
        np.empty((capacity, capacity)),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(rank, np.int64),
        np.empty((rank, rank)),
        np.empty(rank),
        np.empty(capacity),
    )


@step
def _snap(x: Floats, norms: Floats, low: Floats, high: Floats, reach: float) -> None:
    """Put a coordinate on zero or on a bound if that moves ``A x`` by less than ``reach``."""
    for j in range(len(x)):
        if x[j] != 0:
            for knot in (0.0, low[j], high[j]):
                if norms[j] * abs(x[j] - knot) < reach and norms[j] > 0:
                    x[j] = knot
                    break
            x[j] = min(max(x[j], low[j]), high[j])


@step
def _lower_penalty(work: WorkingSet, size: int, slots: int, limits: Floats, ratio: float) -> int:
    for i in range(size):
        slot = work.order[i]
        work.pull[slot] += (work.slope[slot] + limits[5, slot]) * (1 - ratio)
        work.slope[slot] *= ratio
    return _settle(work, size, slots)


@kernel
def minimise(
    data: Floats,
    by_column: bool,
    norms: Floats,
    y: Floats,
    weights: Floats,
    linear: Floats,
    low: Floats,
    high: Floats,
    penalty: float,
    x: Floats,
    most: int,
    interpolate: bool,
) -> tuple[int, Floats]:
    """Improve ``x`` in place. Return the outcome and the dual vector, residual / penalty.

    ``data`` is ``A``, or its transpose if ``by_column``. The method stops rather than free more
    than ``most`` coordinates. With ``interpolate``, ``x`` is finally moved to its limit as the
    penalty vanishes.
    """
    m, n = len(y), len(x)
    residual, scores, reciprocal = y.copy(), np.empty(n), np.empty(n)
    warm = np.int64(0)
    for j in range(n):
        x[j] = min(max(x[j], low[j]), high[j])
        reciprocal[j] = 1 / max(norms[j], 1e-150)
    for j in range(n):
        if x[j] != 0:
            warm += low[j] < x[j] < high[j]
            for i in range(m):
                residual[i] -= x[j] * (data[j, i] if by_column else data[i, j])
    warm = min(warm, m, most)
    scale = np.sqrt(max(np.dot(y, y), np.dot(residual, residual)))
    capacity = min(n, min(m, most) + 1 + 2 * CANDIDATES)
    work = _allocate(m, capacity)
    limits = np.empty((6, capacity))  # by slot: cost, low, high, tolerance, 1 / norm, linear
    size = slots = np.int64(0)
    outcome, level, fall = STALLED, penalty, FALL
    for sweep in range(300 + 2 * min(m, n) + n // 4):
        length = np.sqrt(np.dot(residual, residual))
        sloped = False
        for i in range(size):
            slot = work.order[i]
            sloped |= work.slope[slot] != 0 or linear[work.index[slot]] != 0
        if length < ROUNDING * scale and not sloped:  # An exact fit: the rest is rounding.
            residual[:] = length = 0.0
        pull = np.dot(data, residual) if by_column else np.dot(residual, data)
        if sweep == 0 and warm == 0:
            for j in range(n):
                cost = weights[j] + abs(linear[j])
                if cost > 0 and 0.4 * abs(pull[j]) > level * cost:
                    level = 0.4 * abs(pull[j]) / cost
            level = penalty if level < 4 * penalty else level
        violated = 0
        for j in range(n):
            pull[j] -= level * linear[j]
            rate = _violation(pull[j], x[j], level * weights[j], low[j], high[j])
            allowed = _tolerance(level * (weights[j] + abs(linear[j])), norms[j] * length)
            scores[j] = (abs(rate) - allowed) * reciprocal[j]
            violated += scores[j] > 0
        if violated == 0 and level == penalty:
            outcome = CONVERGED
            break
        worst = 0.0
        for i in range(size):
            slot = work.order[i]
            worst = max(worst, scores[work.index[slot]])
            scores[work.index[slot]] = 0.0
        drifted = worst > 0 or warm > 0
        for j in range(n if warm else 0):  # A warm start's interior coordinates are freed first.
            if x[j] != 0 and low[j] < x[j] < high[j]:
                scores[j] = np.inf
        chosen = _largest(scores, warm + min(CANDIDATES, 12 + n // 32))
        if len(chosen) > warm and scores[chosen[warm]] < np.inf:
            worst = max(worst, scores[chosen[warm]])
        slots = _admit(work, slots, chosen, data, by_column)
        for slot in range(slots):
            j = work.index[slot]
            work.value[slot], work.moved[slot] = x[j], 0.0
            work.pull[slot] = pull[j] - (work.slope[slot] if slot < size else 0.0)
            limits[0, slot], limits[1, slot], limits[2, slot] = level * weights[j], low[j], high[j]
            limits[3, slot] = _tolerance(level * (weights[j] + abs(linear[j])), norms[j] * length)
            limits[4, slot], limits[5, slot] = reciprocal[j], level * linear[j]
        for slot in range(warm):
            _append(work, size, slot, np.sign(work.value[slot]), limits)
            if work.factor[size, size] > 1e-4 * norms[work.index[slot]]:
                size += 1
            else:
                _drop(work, size + 1, size)
        warm = 0
        if drifted:
            size = _settle(work, size, slots)
        size, trouble = _descend(work, size, slots, limits, most, GRAM_ACCURACY * worst)
        if level > penalty and trouble == CONVERGED:
            arrivals = 1
            for i in range(size):
                arrivals += x[work.index[work.order[i]]] == 0
            fall = min(FALL, fall ** min(3.0, max(0.5, ARRIVALS / arrivals)))
            ratio, level = max(fall, penalty / level), max(penalty, fall * level)
            size = _lower_penalty(work, size, slots, limits, ratio)
        _commit(work, slots, x, residual)
        if trouble != CONVERGED:
            outcome = trouble
            break
    if interpolate and outcome == CONVERGED:
        _interpolate(work, size, x, residual.copy())
    _snap(x, norms, low, high, SNAP * np.sqrt(np.dot(y, y)))
    for i in range(m):
        residual[i] /= level
    return outcome, residual
