"""Coordinate descent for a Lasso whose many free columns are nearly orthogonal, as in a tall A.

There a few sweeps cost less than the active set's factorisation. Each round makes one exact pass
over A, or over the listed columns, lists the worst violators, and solves for the correction on the
list's `Rough` columns or their Gram matrix. That gains some six digits. Whatever does not converge
so quickly is left to the active set.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..jit import inlined, kernel, merged, step
from .active.active_set import ROUNDING, snap
from .algebra.blocks import WIDE
from .algebra.dense import copy, dots, length, subtract
from .gram import extend_gram
from .lanes import (
    WIDTH,
    Places,
    Pointer,
    Singles,
    aligned,
    folded,
    keep,
    load,
    load_singles,
    load_wide,
    padded,
    plus_product,
    pointer,
    splat_wide,
    store,
    store_wide,
    total,
)
from .rough import TINY, Rough, fill, rough_column, rough_combine, rough_in, rough_singles
from .view import Fields, View, correlate, subtract_image, view_of

SETTLED = 1e-10  # of a coordinate's cost: a tenth of what the certificate allows
FEWEST, PLENTY = 6, 48  # see `_fewest`
JOINING = 0.15  # The first list takes violators from this share of the worst on.
ROOMY, CROWDED = 4, 2  # rows for each violator that joins in a round, and for each listed column
SAMPLE, ALIGNED = (
    16,
    1.5,
)  # Up to so many listed columns must sum to at most this, squared, a column.
ROUNDS = 12
GAIN, HASTY = 2e-6, 1e-2  # Sweeps end at this share of the first's steps; sooner if violators wait.
SLOW = 0.65  # They fail if their steps do not shrink to this share in each.
SWAY = 4.0  # A pull seldom moves by more than this times the residual's move over root m.
OVER = 0.7  # Steps are too long by this times the swept columns over m, which speeds them up.
SLIGHT = 1e-5  # So small a change of the residual, of ||y||, may be taken in single precision.
SHORT, SHORTER = 160, 88  # see `_is_short`
CACHED = 3500  # the most rows at which a sweep's three vectors stay in the nearest cache
STRIDE = SHORT + WIDTH


class Listed(NamedTuple):
    rough: Rough
    coordinates: Places
    places: Places  # for each coordinate, whether it is listed
    awake: Places  # room for n places in the list
    pulls: Pointer  # by coordinate: column @ residual, as of the last pass
    steps: Pointer  # by coordinate: the violation, for a unit column; negative if there is room
    gram: Pointer  # of a short list; its last row holds its product with the change so far
    spare: Pointer  # room for n numbers, and for `WIDE` columns


@inlined
def _fewest(p: View) -> int:
    """With fewer columns on the first list, the active set is as quick.

    In row order the copies are slow, so that an attempt on a few loses more than it can gain.
    """
    return min(max(p.n // 8, FEWEST), PLENTY) if p.by_column else PLENTY


@inlined
def _is_short(p: View, count: int) -> bool:
    """Whether a list's Gram matrix costs less than the sweeps on its columns would."""
    return count <= (SHORT if p.m > CACHED else SHORTER)


@inlined
def _violation(p: View, j: int, value: float, pull: float) -> float:
    """How far the pull lies beyond those that would keep a coordinate where it is."""
    pull, cost = pull - p.penalty * p.linear[j], p.penalty * p.weights[j]
    up = pull - (cost if value >= 0 else -cost) if value < p.high[j] else -inf
    down = (cost if value > 0 else -cost) - pull if value > p.low[j] else -inf
    return max(up, down)


@merged
def _violations(p: View, x: Pointer, listed: Listed, missed: float) -> tuple[float, float]:
    """Each coordinate's violation beyond its tolerance. Return the largest, and their norm."""
    worst = squares = 0.0
    store(listed.steps + (p.n & -WIDTH), -inf)
    for j in range(p.n):
        allowed = SETTLED * p.penalty * (p.weights[j] + abs(p.linear[j]))
        excess = (_violation(p, j, x[j], listed.pulls[j]) - allowed) / p.norms[j]
        excess = listed.steps[j] = excess - ROUNDING * missed if p.norms[j] > 0 else -inf
        worst, squares = max(worst, excess), squares + max(excess, 0.0) * max(excess, 0.0)
    return worst, sqrt(squares)


@merged
def _are_spread(p: View, listed: Listed, count: int) -> bool:
    """Whether the first listed columns, each turned to the residual, add up as if orthogonal."""
    places, signs, image = listed.awake, listed.spare + padded(p.m), listed.spare
    for k in range(count):
        places[k], signs[k] = k, 1.0 if listed.pulls[listed.coordinates[k]] > 0 else -1.0
    for i in range(padded(p.m)):
        image[i] = 0.0
    rough_combine(listed.rough, places, count, signs, 1.0, image)
    return length(image, p.m) < sqrt(ALIGNED * count)


@inlined
def _add_and_dot(r: Rough, share: float, added: Singles, column: Singles) -> float:
    """Add a multiple of one column to the vector, and multiply that by the next."""
    shares, sums, other = splat_wide(share), splat_wide(0.0), splat_wide(0.0)
    for i in range(0, r.pitch, WIDE):
        entries = plus_product(load_wide(r.vector + i), shares, load_wide(added + i))
        store_wide(r.vector + i, entries)
        sums, other = other, plus_product(sums, entries, load_wide(column + i))
    return total(folded(sums) + folded(other))


@merged
def _sweep(
    p: View,
    listed: Listed,
    count: int,
    awake: int,
    x: Pointer,
    worst: float,
    over: float,
    swayed: float,
) -> float:
    """Step along the ``awake`` columns, and return the steps' norm.

    The rough vector is A times the change so far, over the ``worst`` violation.
    """
    r, share, added, squares = listed.rough, 0.0, listed.rough.columns, 0.0
    short, products, shrink = _is_short(p, count), listed.gram + STRIDE * (STRIDE - 1), 1 / worst
    for k in range(awake):
        place = listed.awake[k]
        j, column = listed.coordinates[place], rough_column(r, place)
        norm, unit = p.norms[j], 1 / p.norms[j]
        taken = products[place] if short else worst * _add_and_dot(r, shrink * share, added, column)
        pull, scale = listed.pulls[j] - norm * taken, over * unit * unit
        seen = x[j] + scale * (pull - p.penalty * p.linear[j])
        cut = scale * p.penalty * p.weights[j]
        value = min(max(seen - min(max(seen, -cut), cut), p.low[j]), p.high[j])
        share, added, x[j] = (value - x[j]) * norm, column, value
        listed.steps[j] = inf if share else _violation(p, j, value, pull) * unit - swayed
        squares += share * share
        if short:
            subtract(-share, listed.gram + STRIDE * place, count, products)
    if not short:
        _add_and_dot(r, shrink * share, added, added)
    return sqrt(squares)


@merged
def _sweeps(p: View, listed: Listed, count: int, x: Pointer, worst: float, gain: float) -> float:
    """Improve x on the list. Return the last steps' size, of what would do; inf if that was slow.

    A coordinate with room to spare sleeps until the steps may have used that up.
    """
    r, sway = listed.rough, SWAY / sqrt(p.m)
    for i in range(0, r.pitch, WIDE):
        store_wide(r.vector + i, splat_wide(0.0))
    for k in range(STRIDE):
        listed.gram[STRIDE * (STRIDE - 1) + k] = 0.0
    fine = allowed = inf
    for k in range(count):  # Steps of this length leave every coordinate within its tolerance.
        j = listed.coordinates[k]
        fine = min(fine, SETTLED * p.penalty * p.weights[j] / p.norms[j] / sway)
    size, enough, swayed, over = worst * sqrt(count), 0.0, 0.0, 1.0
    while True:
        awake = 0
        for k in range(count):
            listed.awake[awake] = k
            awake += listed.steps[listed.coordinates[k]] + swayed + sway * size >= 0
        size = _sweep(p, listed, count, awake, x, worst, over, swayed)
        if allowed == inf:
            enough = max(gain * size, fine)
        if not enough < size < allowed:
            return min(size / max(fine, TINY), 1 / TINY) if size <= enough else inf
        allowed = size if allowed == inf else SLOW * size  # The second undoes much of the first.
        swayed, over = swayed + sway * size, 1 + OVER * awake / p.m


@step
def _waiting(listed: Listed, n: int, bar: float) -> int:
    """How many unlisted coordinates are above the bar."""
    count = 0
    for j in range(n):
        count += (listed.steps[j] > bar) & (listed.places[j] == 0)
    return count


@merged
def _enlist(
    p: View, listed: Listed, count: int, x: Pointer, worst: float, near: float
) -> tuple[int, float]:
    """List the nonzeros and the worst violators. Give their count, or -1, and the least listed.

    After the first list, all violators come if they are few, and so do those ``near`` to it.
    """
    start, room, bar = count, listed.rough.n, -near if count else JOINING * worst
    if start == 0 and not _fewest(p) <= _waiting(listed, p.n, bar) <= room:
        return -1, bar
    for higher in 0.0, JOINING * worst:
        if _waiting(listed, p.n, bar) > min(room - count, count // 4):
            bar = max(bar, higher)
    while bar < worst / 2 and ROOMY * _waiting(listed, p.n, bar) > p.m:
        bar = 1.3 * bar + 0.01 * worst
    for j in range(p.n):
        if (listed.steps[j] > bar or x[j] * p.norms[j] != 0) and not listed.places[j]:
            if count == room:
                return -1, bar
            listed.coordinates[count], listed.places[j], count = j, 1, count + 1
    filled = start
    while filled < count:  # A first list is sampled, so that a hopeless one costs little.
        sampling = start == 0 and filled < SAMPLE
        end = min(4 * max(filled, 1), count) if sampling else count
        fill(listed.rough, p, listed.coordinates, filled, end, listed.spare)
        if sampling and not _are_spread(p, listed, end):
            return -1, bar
        filled = end
    if start < count and _is_short(p, count):
        extend_gram(listed.rough, start, count, listed.gram, STRIDE, listed.spare)
    return count, bar


@merged
def _rounds(
    p: View, listed: Listed, x: Pointer, dual: Pointer, residual: Pointer, moves: Pointer
) -> bool:
    count, whole, slight = 0, True, SLIGHT * length(p.y, p.m)
    for j in range(p.n):
        listed.places[j] = 0
        x[j] = min(max(x[j], p.low[j]), p.high[j])
    copy(p.y, p.m, residual)
    moving = subtract_image(p, x, listed.awake, listed.spare, residual)
    if 0 < moving < _fewest(p):
        return False
    for turn in range(ROUNDS):
        unit = p.penalty if turn or moving else 1.0  # so that `correlate` meets y first
        if whole:
            for i in range(p.m):
                dual[i] = residual[i] / unit
            correlate(p, dual)
            for j in range(p.n):
                listed.pulls[j] = unit * p.product[j]
        else:
            dots(p.data, p.m, listed.coordinates, count, residual, p.m, listed.spare)
            for j in range(p.n):  # The others are taken to be in order, until the next whole pass.
                listed.pulls[j] = p.penalty * p.linear[j]
            for k in range(count):
                listed.pulls[listed.coordinates[k]] = listed.spare[k]
        worst, size = _violations(p, x, listed, length(residual, p.m))
        if not worst > 0:
            if whole:
                return unit == p.penalty
            whole = True
            continue
        count, bar = _enlist(p, listed, count, x, worst, SWAY * size / sqrt(p.m))
        if count < 0:
            return False
        copy(x, p.n, moves)
        hasty = bar > 0 and not _is_short(p, count) and (turn > 0 or 2 * ROOMY * count > p.m)
        left = _sweeps(p, listed, count, x, worst, HASTY if hasty else GAIN)
        if left == inf:
            return False
        weakest = inf  # If all nonzeros stand far above the bar, none is likely to lie below it.
        for j in range(p.n):
            weakest = min(weakest, abs(x[j]) * p.norms[j] if x[j] else inf)
            moves[j] = x[j] - moves[j]
        complete = weakest > 2 * bar if turn == 0 else bar < 0
        whole = hasty or not complete or left <= 1 or not p.by_column
        if size < slight and not _is_short(p, count):
            for i in range(0, p.m, WIDTH):
                change = worst * load_singles(listed.rough.vector + i)
                store(residual + i, load(residual + i) - change)
        elif size < slight:
            for k in range(count):
                j = listed.coordinates[k]
                listed.awake[k], listed.spare[k] = k, moves[j] * p.norms[j]
            rough_combine(listed.rough, listed.awake, count, listed.spare, -1.0, residual)
        else:
            subtract_image(p, moves, listed.awake, listed.spare, residual)
    return False


@kernel
def sweep_tall(fields: Fields, x: Floats, dual: Floats) -> bool:
    """Improve ``x`` in place, find its ``dual`` vector, and say whether they converged."""
    p = view_of(fields)
    most, span = min(p.n, p.m // CROWDED), padded(p.n) + 2 * WIDTH
    singles = np.empty(rough_singles(p.m, most), np.float32)
    numbers = np.empty(4 * span + STRIDE * STRIDE + (WIDE + 1) * padded(p.m) + WIDTH)
    lists: Ints = np.empty(3 * span, np.int64)
    residual, places = aligned(pointer(numbers)), pointer(lists)
    moves, rough = residual + padded(p.m), rough_in(pointer(singles), p.m, most, False)
    vectors = moves + span, moves + 2 * span, moves + 3 * span, moves + (3 * span + STRIDE * STRIDE)
    listed = Listed(rough, places, places + span, places + 2 * span, *vectors)
    converged = _rounds(p, listed, pointer(x), pointer(dual), residual, moves)
    snap(p, pointer(x))
    keep((singles, numbers, lists))
    return converged
