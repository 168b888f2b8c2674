"""Coordinate descent for a Lasso whose many free columns are nearly orthogonal, as in a tall A.

There a few sweeps cost less than the active set's factorisation. Each round makes one exact pass
over A, lists the worst violators, and solves for the correction on the list's `Rough` columns.
That gains some six digits. Whatever does not converge so quickly is left to the active set.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..jit import inlined, kernel, merged
from .active_set import ROUNDING, snap
from .blocks import WIDE
from .dense import copy, length
from .lanes import (
    WIDTH,
    Places,
    Pointer,
    Singles,
    folded,
    keep,
    load_wide,
    padded,
    plus_product,
    pointer,
    splat_wide,
    store,
    store_wide,
    total,
)
from .rough import Rough, fill, rough_column, rough_combine, rough_in, rough_singles
from .shortlist import count_above
from .view import Fields, View, correlate, subtract_image, view_of

SETTLED = 1e-10  # of a coordinate's cost: a tenth of what the certificate allows
FEWEST = 48  # With fewer columns on the first list, the active set is as quick.
JOINING = 0.15  # The first list takes violators from this share of the worst on.
ROOMY, CROWDED = 8, 3  # rows for each violator that joins in a round, and for each listed column
SAMPLE, ALIGNED = 16, 1.5  # So many listed columns must sum to at most this, squared, a column.
ROUNDS = 12
GAIN, HASTY = 2e-6, 1e-2  # Sweeps end at this share of the first's steps; sooner if violators wait.
SLOW = 0.65  # They fail if their steps do not shrink to this share in each.


class Listed(NamedTuple):
    rough: Rough
    coordinates: Places
    places: Places  # for each coordinate, whether it is listed; and then room for n more
    steps: Pointer  # for unit columns: by coordinate in a pass, and by place in the list after it
    spare: Pointer  # room for n numbers, and for `WIDE` columns


@inlined
def _moved(p: View, j: int, value: float, pull: float) -> float:
    """The best value of a coordinate, whose column times the residual is ``pull``."""
    scale = 1 / (p.norms[j] * p.norms[j])
    seen, cut = value + scale * (pull - p.penalty * p.linear[j]), scale * p.penalty * p.weights[j]
    return min(max(seen - min(max(seen, -cut), cut), p.low[j]), p.high[j])


@merged
def _violations(p: View, x: Pointer, unit: float, missed: float, out: Pointer) -> float:
    """The step that each coordinate wants, beyond its tolerance. Return the largest."""
    worst = 0.0
    store(out + (p.n & -WIDTH), 0.0)
    for j in range(p.n):
        out[j] = 0.0
        if p.norms[j] > 0:
            wanted = abs(_moved(p, j, x[j], unit * p.product[j]) - x[j]) * p.norms[j]
            cost = p.penalty * (p.weights[j] + abs(p.linear[j])) / p.norms[j]
            out[j] = wanted - SETTLED * cost - ROUNDING * missed
            worst = max(worst, out[j])
    return worst


@merged
def _are_spread(p: View, listed: Listed) -> bool:
    """Whether the first listed columns, each turned to the residual, add up as if orthogonal."""
    places, signs, image = listed.places + p.n, listed.steps, listed.spare
    for k in range(SAMPLE):
        places[k], signs[k] = k, 1.0 if p.product[listed.coordinates[k]] > 0 else -1.0
    for i in range(padded(p.m)):
        image[i] = 0.0
    rough_combine(listed.rough, places, SAMPLE, signs, 1.0, image)
    return length(image, p.m) < sqrt(ALIGNED * SAMPLE)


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
def _sweeps(
    p: View, listed: Listed, count: int, x: Pointer, unit: float, worst: float, gain: float
) -> bool:
    """Improve x on the list, and say whether that went quickly.

    The rough vector is A times the change so far, over the ``worst`` violation.
    """
    r, share, added = listed.rough, 0.0, listed.rough.columns
    for i in range(0, r.pitch, WIDE):
        store_wide(r.vector + i, splat_wide(0.0))
    enough = allowed = inf
    for k in range(count):  # Steps of this length leave every coordinate within its tolerance.
        j = listed.coordinates[k]
        enough = min(enough, SETTLED * p.penalty * p.weights[j] / p.norms[j] * sqrt(count) / 2)
    while True:
        squares = 0.0
        for k in range(count):
            j, column = listed.coordinates[k], rough_column(r, k)
            taken = worst * p.norms[j] * _add_and_dot(r, share, added, column)
            value = _moved(p, j, x[j], unit * p.product[j] - taken)
            share, added, x[j] = (value - x[j]) * p.norms[j] / worst, column, value
            squares += share * share
        size = sqrt(squares)
        if allowed == inf:
            enough = max(gain * size, enough / worst)
        if not enough < size < allowed:
            return size <= enough
        allowed = SLOW * size


@merged
def _enlist(p: View, listed: Listed, count: int, x: Pointer, worst: float) -> tuple[int, float]:
    """List the nonzeros and the worst violators. Give their count, or -1, and the gain to seek."""
    start, room, bar, gain = count, listed.rough.n, 0.0 if count else JOINING * worst, GAIN
    if start == 0 and not FEWEST <= count_above(listed.steps, p.n, bar) <= room:
        return -1, gain
    while bar < worst / 2 and ROOMY * count_above(listed.steps, p.n, bar) > p.m:
        bar, gain = 1.3 * bar + 0.01 * worst, HASTY
    for j in range(p.n):
        if (listed.steps[j] > bar or x[j] * p.norms[j] != 0) and not listed.places[j]:
            if count == room:
                return -1, gain
            listed.coordinates[count], listed.places[j], count = j, 1, count + 1
    if start == 0:
        fill(listed.rough, p, listed.coordinates, 0, min(count, SAMPLE), listed.spare)
        if count < SAMPLE or not _are_spread(p, listed):
            return -1, gain
    fill(listed.rough, p, listed.coordinates, max(start, SAMPLE), count, listed.spare)
    return count, gain


@merged
def _rounds(
    p: View, listed: Listed, x: Pointer, dual: Pointer, residual: Pointer, moves: Pointer
) -> bool:
    count = 0
    for j in range(p.n):
        listed.places[j] = 0
        moves[j] = x[j] = min(max(x[j], p.low[j]), p.high[j])
    copy(p.y, p.m, residual)
    for turn in range(ROUNDS):
        moving = subtract_image(p, moves, listed.places + p.n, listed.spare, residual)
        if turn == 0 and 0 < moving < FEWEST:
            return False
        unit = p.penalty if turn or moving else 1.0  # so that `correlate` meets y first
        for i in range(p.m):
            dual[i] = residual[i] / unit
        correlate(p, dual)
        worst = _violations(p, x, unit, length(residual, p.m), listed.steps)
        if not worst > 0:
            return unit == p.penalty
        count, gain = _enlist(p, listed, count, x, worst)
        copy(x, p.n, moves)
        if count < 0 or not _sweeps(p, listed, count, x, unit, worst, gain):
            return False
        for j in range(p.n):
            moves[j] = x[j] - moves[j]
    return False


@kernel
def sweep_tall(fields: Fields, x: Floats, dual: Floats) -> bool:
    """Improve ``x`` in place, find its ``dual`` vector, and say whether they converged."""
    p = view_of(fields)
    most, span = min(p.n, p.m // CROWDED), padded(p.n) + WIDTH
    singles = np.empty(rough_singles(p.m, most), np.float32)
    numbers = np.empty(3 * span + (WIDE + 1) * padded(p.m))
    lists: Ints = np.empty(3 * span, np.int64)
    residual, moves = pointer(numbers), pointer(numbers) + padded(p.m)
    rough = rough_in(pointer(singles), p.m, most, False)
    listed = Listed(rough, pointer(lists), pointer(lists) + span, moves + span, moves + 2 * span)
    converged = _rounds(p, listed, pointer(x), pointer(dual), residual, moves)
    snap(p, pointer(x))
    keep((singles, numbers, lists))
    return converged
