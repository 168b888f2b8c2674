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
TINY = 1e-150
COST, TILT, LOW, HIGH, ALLOWED, SCALE = range(6)  # the rows of `WorkingSet.limits`


class Terms(NamedTuple):
    """What is given for each coordinate."""

    norms: Floats
    weights: Floats
    linear: Floats
    low: Floats
    high: Floats


class WorkingSet(NamedTuple):
    """Coordinates in *slots*, and the Cholesky factor of the free ones in order of arrival."""

    coordinate: Ints  # by slot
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
    limits: Floats


@step
def _dot(rows: Floats, row: int, vector: Floats, start: int, stop: int) -> float:
    total = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):  # Unsigned indices let this vectorise.
        total += rows[row, i] * vector[i]
    return total


@step
def _length(vector: Floats) -> float:
    squares = 0.0
    for i in range(len(vector)):
        squares += vector[i] * vector[i]
    return float(np.sqrt(squares))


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
    for row in range(odd):
        vector[row] /= R[row, row]
        _subtract(vector, vector[row], R, row, row + 1, size)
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
def _set_segment(
    work: WorkingSet, slot: int, side: float, cost: float, low: float, high: float
) -> None:
    work.slope[slot] = side * cost
    work.floor[slot] = max(low, 0.0) if cost > 0 and side > 0 else low
    work.ceiling[slot] = min(high, 0.0) if cost > 0 and side < 0 else high


@step
def _append(work: WorkingSet, size: int, slot: int, side: float) -> None:
    """Free ``slot`` on the ``side`` of zero given."""
    limits = work.limits
    _set_segment(work, slot, side, limits[COST, slot], limits[LOW, slot], limits[HIGH, slot])
    work.pull[slot] -= work.slope[slot]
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
    """Go at most ``length`` along the direction. Return how far, and the blocking position."""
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
def _descend(work: WorkingSet, size: int, slots: int, most: int, enough: float) -> tuple[int, int]:
    """Enter the working set's worst violator, again and again. Return the size and the outcome."""
    for _ in range(4 * slots):
        best, worst, sign = -1, enough, 0.0
        for slot in range(slots):
            if not work.is_free[slot]:
                rate = _violation(
                    work.pull[slot],
                    work.value[slot],
                    work.limits[COST, slot],
                    work.limits[LOW, slot],
                    work.limits[HIGH, slot],
                )
                score = (abs(rate) - work.limits[ALLOWED, slot]) * work.limits[SCALE, slot]
                if score > worst:
                    best, worst, sign = slot, score, np.sign(rate)
        if best < 0:
            break
        if size > most:
            return size, TOO_DENSE
        enough = max(enough, PASS_GAIN * worst)
        side = sign if work.value[best] == 0 else np.sign(work.value[best])
        _append(work, size, best, side)
        entered = _enter(work, size + 1, slots, sign)
        if entered < 0:
            return size, UNBOUNDED
        size = entered
    return size, CONVERGED


@kernel
def _admit(work: WorkingSet, slots: int, chosen: Ints, data: Floats, by_column: bool) -> int:
    """Close up the free slots, put the chosen coordinates after them, and return the count."""
    index, gram, columns = work.coordinate, work.gram, work.columns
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
        x[work.coordinate[slot]] = work.value[slot]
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
            x[work.coordinate[work.order[i]]] += work.direction[i]
            _subtract(residual, work.direction[i], work.columns, work.order[i], 0, len(residual))


def allocate(m: int, n: int, most: int) -> tuple[Floats, Ints]:
    """Memory for a working set. It starts empty; the last two integers are its size and slots."""
    capacity = min(n, min(m, most) + 1 + 2 * CANDIDATES)
    rank = min(m + 1, capacity)
    return np.empty(capacity * (m + capacity + 14) + rank * rank), np.zeros(
        4 * capacity + 2, np.int64
    )


@kernel
def _working_set(floats: Floats, integers: Ints, m: int) -> WorkingSet:
    capacity = len(integers) // 4
    rank, square = min(m + 1, capacity), capacity * (14 + capacity)
    rows, counts = floats[:square].reshape(-1, capacity), integers[:-2].reshape(4, capacity)
    columns = floats[square : square + capacity * m].reshape(capacity, m)
    factor = floats[square + capacity * m :].reshape(rank, rank)
    return WorkingSet(
        coordinate=counts[0],
        is_free=counts[1],
        held=counts[2],
        columns=columns,
        gram=rows[14:],
        value=rows[0],
        moved=rows[1],
        pull=rows[2],
        slope=rows[3],
        floor=rows[4],
        ceiling=rows[5],
        order=counts[3],
        factor=factor,
        direction=rows[6],
        scattered=rows[7],
        limits=rows[8:14],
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
def _lower_penalty(work: WorkingSet, size: int, slots: int, ratio: float) -> int:
    for i in range(size):
        slot = work.order[i]
        work.pull[slot] += (work.slope[slot] + work.limits[TILT, slot]) * (1 - ratio)
        work.slope[slot] *= ratio
    return _settle(work, size, slots)


@step
def _begin(data: Floats, by_column: bool, terms: Terms, x: Floats, residual: Floats) -> int:
    """Bring ``x`` within its bounds and take it out of the residual. Count its interior entries."""
    interior = 0
    for j in range(len(x)):
        x[j] = min(max(x[j], terms.low[j]), terms.high[j])
    for j in range(len(x)):
        if x[j] != 0:
            interior += terms.low[j] < x[j] < terms.high[j]
            for i in range(len(residual)):
                residual[i] -= x[j] * (data[j, i] if by_column else data[i, j])
    return interior


@step
def _first_level(terms: Terms, pull: Floats, penalty: float) -> float:
    """Where the penalty starts: somewhat below the one at which nothing would move."""
    level = penalty
    for j in range(len(pull)):
        cost = terms.weights[j] + abs(terms.linear[j])
        if 0.4 * abs(pull[j]) > level * cost > 0:
            level = 0.4 * abs(pull[j]) / cost
    return penalty if level < 4 * penalty else level


@step
def _score(
    terms: Terms, x: Floats, pull: Floats, level: float, length: float, scores: Floats
) -> int:
    """Each coordinate's violation beyond its tolerance, for a unit column. Count the positive."""
    norms, weights, linear, low, high = terms
    violated = 0
    for j in range(len(x)):
        rate = _violation(pull[j] - level * linear[j], x[j], level * weights[j], low[j], high[j])
        allowed = _tolerance(level * (weights[j] + abs(linear[j])), norms[j] * length)
        score = (abs(rate) - allowed) / max(norms[j], TINY)
        scores[j] = score
        violated += score > 0
    return violated


@step
def _load(
    work: WorkingSet, slots: int, terms: Terms, x: Floats, pull: Floats, level: float, length: float
) -> None:
    """Copy what this pass found into the working set."""
    for slot in range(slots):
        j = work.coordinate[slot]
        cost, tilt, norm = level * terms.weights[j], level * terms.linear[j], terms.norms[j]
        work.value[slot], work.moved[slot] = x[j], 0.0
        work.pull[slot] = pull[j] - tilt - (work.slope[slot] if work.is_free[slot] else 0.0)
        limits = work.limits
        limits[COST, slot], limits[TILT, slot] = cost, tilt
        limits[LOW, slot], limits[HIGH, slot] = terms.low[j], terms.high[j]
        limits[ALLOWED, slot] = _tolerance(cost + abs(tilt), norm * length)
        limits[SCALE, slot] = 1 / max(norm, TINY)


@step
def _free_warm_start(work: WorkingSet, count: int) -> int:
    """Free the first ``count`` slots, apart from nearly dependent ones, and count them."""
    size = 0
    for slot in range(count):
        _append(work, size, slot, np.sign(work.value[slot]))
        if work.factor[size, size] * work.limits[SCALE, slot] > 1e-4:
            size += 1
        else:
            _drop(work, size + 1, size)
    return size


@kernel
def minimise(
    data: Floats,
    by_column: bool,
    norms: Floats,
    weights: Floats,
    linear: Floats,
    low: Floats,
    high: Floats,
    penalty: float,
    x: Floats,
    residual: Floats,
    most: int,
    floats: Floats,
    integers: Ints,
    interpolate: bool,
) -> int:
    """Improve ``x`` in place, turn ``residual`` from y into the dual vector, and give the outcome.

    ``data`` is ``A``, or its transpose if ``by_column``. The method stops rather than free more
    than ``most`` coordinates. With ``interpolate``, ``x`` is finally moved to its limit as the
    penalty vanishes. ``floats`` and ``integers`` come from `allocate`; given again with the same
    matrix, bounds and ``x``, they spare the next solve its factorisation.
    """
    m, n, terms = len(residual), len(x), Terms(norms, weights, linear, low, high)
    size_of_y, scores, pull = _length(residual), np.empty(n), np.empty(n)
    interior = _begin(data, by_column, terms, x, residual)
    work, size, slots = _working_set(floats, integers, m), integers[-2], integers[-1]
    warm = min(interior, m, most) if size == 0 else 0
    for i in range(size):
        slot = work.order[i]
        j = work.coordinate[slot]
        side = -1.0 if x[j] < 0 or high[j] == 0 else 1.0
        _set_segment(work, slot, side, penalty * weights[j], low[j], high[j])
    negligible = ROUNDING * max(size_of_y, _length(residual))
    outcome, level, fall = STALLED, penalty, FALL
    for sweep in range(300 + 2 * min(m, n) + n // 4):
        length, sloped = _length(residual), False
        for i in range(size):
            slot = work.order[i]
            sloped |= work.slope[slot] != 0 or linear[work.coordinate[slot]] != 0
        if length < negligible and not sloped:  # An exact fit: the rest is rounding.
            residual[:] = length = 0.0
        if by_column:
            np.dot(data, residual, pull)
        else:
            np.dot(residual, data, pull)
        if sweep == 0 and warm == 0 and size == 0:
            level = _first_level(terms, pull, penalty)
        if _score(terms, x, pull, level, length, scores) == 0 and level == penalty:
            outcome = CONVERGED
            break
        drift = 0.0  # how far the free coordinates are from optimal
        for i in range(size):
            j = work.coordinate[work.order[i]]
            drift, scores[j] = max(drift, scores[j]), 0.0
        for j in range(n if warm else 0):
            if x[j] != 0 and low[j] < x[j] < high[j]:
                drift, scores[j] = max(drift, scores[j], TINY), np.inf
        chosen = _largest(scores, warm + min(CANDIDATES, 12 + n // 32))
        worst = max(drift, scores[chosen[warm]] if len(chosen) > warm else 0.0)
        worst = worst if worst < np.inf else drift  # More warm entries than can be freed.
        slots = _admit(work, slots, chosen, data, by_column)
        _load(work, slots, terms, x, pull, level, length)
        if warm:
            size, warm = _free_warm_start(work, warm), 0
        if drift > 0:
            size = _settle(work, size, slots)
        size, trouble = _descend(work, size, slots, most, GRAM_ACCURACY * worst)
        if level > penalty and trouble == CONVERGED:
            arrivals = 1
            for i in range(size):
                arrivals += x[work.coordinate[work.order[i]]] == 0
            fall = min(FALL, fall ** min(3.0, max(0.5, ARRIVALS / arrivals)))
            ratio, level = max(fall, penalty / level), max(penalty, fall * level)
            size = _lower_penalty(work, size, slots, ratio)
        _commit(work, slots, x, residual)
        if trouble != CONVERGED:
            outcome = trouble
            break
    integers[-2], integers[-1] = size, slots
    if interpolate and outcome == CONVERGED:
        _interpolate(work, size, x, residual.copy())
    _snap(x, norms, low, high, SNAP * size_of_y)
    for i in range(m):
        residual[i] /= level
    return outcome
