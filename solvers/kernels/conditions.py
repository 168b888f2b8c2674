"""The measurements behind a certificate, whose file states the conditions."""

from math import inf

import numpy as np

from ..arrays import Floats, Ints
from ..jit import allocating, inlined, kernel, merged, step
from .algebra.dense import append_places, copy, length, subtract
from .algebra.factor import append, clear, factor_floats, factor_in, offer, remainder
from .lanes import (
    WIDTH,
    Lanes,
    Places,
    Pointer,
    bits,
    greatest,
    keep,
    larger,
    load,
    padded,
    pointer,
    splat,
    where,
)
from .view import Fields, View, copy_columns, correlate, steepest, subtract_image, view_of

TOLERANCE = 1e-9  # the largest `primal_error` and `dual_error` of an optimal solution
ROUNDING_SHARE = 1e-2  # how much of ||column|| * ||u|| counts towards a coordinate's scale
LARGEST_DUAL = 1e6  # of the largest weight / ||column||: a huge u must not excuse its own errors
INDEPENDENT = 1e-6  # Unit columns with no smaller singular value are plainly independent.

Basis = tuple[Places, int]  # columns that are known to be independent, and their number
Verdict = tuple[float, float, bool]  # see `judge`


@allocating
def _independent(
    rows: Pointer, m: int, chosen: Places, norms: Pointer, count: int, used: int
) -> bool:
    """Whether the first ``used`` entries of the unit columns, in ``chosen`` rows, are independent.

    They are if their Gram matrix, less `INDEPENDENT` squared, has a Cholesky factor.
    """
    floats = np.empty(factor_floats(used, count))
    places: Ints = np.empty(count + WIDTH, np.int64)
    factor = factor_in(pointer(floats), pointer(places), used, count)
    clear(factor, count + WIDTH)
    for size in range(count):
        lane, column = size % WIDTH, rows + m * chosen[size]
        if lane == 0:
            offer(factor, size, rows, m, chosen + size, min(WIDTH, count - size))
        least = INDEPENDENT * norms[size]
        squared = remainder(factor, size, lane) - least * least
        if not squared > 0:
            return False
        append(factor, size, lane, column, squared)
    keep(floats)
    keep(places)
    return True


@inlined
def violation(
    value: Lanes,
    bounds: tuple[Lanes, Lanes],
    costs: tuple[Lanes, Lanes],
    correlation: Lanes,
    largest: Lanes,
) -> Lanes:
    """How far a correlation lies outside its subdifferential; ``largest`` is ||column|| * ||u||."""
    (low, high), (weight, tilt) = bounds, costs
    least = where(value == low, -inf, where(value > 0.0, weight, -weight))
    most = where(value == high, inf, where(value < 0.0, -weight, weight))
    wanted, size = correlation - tilt, weight + abs(tilt) + ROUNDING_SHARE * largest
    outside = larger(least - wanted, wanted - most) / larger(size, 1e-300)
    return where(outside == outside, outside, inf)


@step
def _errors(
    p: View, x: Pointer, dual: Pointer, misfit: Pointer, tight: Places
) -> tuple[float, float, int]:
    """Both errors, and the number of tight conditions, which are listed in ``tight``.

    The ``misfit`` needs room for n more numbers.
    """
    dual_size, scale = length(dual, p.m), length(p.y, p.m)
    copy(p.y, p.m, misfit)
    for k in range(subtract_image(p, x, tight, misfit + padded(p.m), misfit)):
        j = tight[k]
        if x[j] == p.low[j] or x[j] == p.high[j]:  # A bound's share is data, like y.
            scale += p.norms[j] * abs(x[j])
    penalty, spare, excess = p.penalty, 0.0, 0.0
    if p.ratio > 0:
        penalty, excess = p.ratio * length(misfit, p.m), p.ratio * dual_size - 1
    elif p.radius > 0:
        penalty, spare = (p.radius / dual_size, 0.0) if dual_size > 0 else (0.0, p.radius)
    subtract(penalty, dual, p.m, misfit)
    scale += penalty * dual_size
    if p.penalty == 0 and p.ratio == 0:
        dual_size = min(dual_size, LARGEST_DUAL * steepest(p) or inf)

    correlation, worst, strays, count = correlate(p, dual), splat(0.0), 0, 0
    for j in range(0, p.n, WIDTH):
        rest = p.n - j
        value, low, high = load(x + j, rest), load(p.low + j, rest), load(p.high + j, rest)
        costs = load(p.weights + j, rest), load(p.linear + j, rest)
        largest = dual_size * load(p.norms + j, rest)
        outside = violation(value, (low, high), costs, load(correlation + j, rest), largest)
        worst = larger(outside, worst)
        strays |= bits(~((low <= value) & (value <= high)))
        count = append_places(bits(~(outside < -TOLERANCE)), j, tight, count)
    missed = length(misfit, p.m)
    primal_error = (
        max(missed - spare, 0.0) / max(scale, 1e-300) if missed < inf and not strays else inf
    )
    return primal_error, max(greatest(worst), excess) if scale < inf else inf, count


@inlined
def stretches(ratio: float, dual_size: float) -> bool:
    """Whether the square-root Lasso's minimisers may differ in their residual's length."""
    return ratio * dual_size >= 1 - TOLERANCE


@kernel
def may_stretch(ratio: float, dual_size: float) -> bool:
    return stretches(ratio, dual_size)


@merged
def _plainly_independent(p: View, tight: Places, count: int, basis: Basis, dual: Pointer) -> bool:
    """Whether the tight columns are independent beyond doubt, as those of ``basis`` are.

    Then the minimiser is unique, by Lemma 1(b). A residual that may stretch is a further column.
    """
    further, vouched = stretches(p.ratio, length(dual, p.m)), tight + p.n
    covered, width = not further, count + further
    for k in range(count):
        vouched[tight[k]] = 0
    for k in range(basis[1]):
        vouched[basis[0][k]] = 1
    for k in range(count):
        covered &= vouched[tight[k]] == 1
    if covered or width > p.m:
        return covered
    in_place = p.by_column and not further
    room = np.empty(width + (0 if in_place else (width + WIDTH) * p.m))
    norms, rows = pointer(room), p.data if in_place else pointer(room) + width
    for k in range(width):
        norms[k] = p.norms[tight[k]] if k < count else length(dual, p.m)
    if not in_place:
        copy_columns(p, tight, count, rows)
        copy(dual, p.m if further else 0, rows + p.m * count)
        for k in range(width):
            tight[k] = k
    few = width + width // 8 + 8  # What a few rows show, more rows cannot undo.
    plain = few < 0.7 * p.m and _independent(rows, p.m, tight, norms, width, few)
    plain = plain or _independent(rows, p.m, tight, norms, width, p.m)
    keep(room)
    return plain


@merged
def judge(p: View, x: Pointer, dual: Pointer, basis: Basis) -> Verdict:
    """Both errors, and whether ``x`` is plainly the only minimiser."""
    misfit, lists = np.empty(padded(p.m) + p.n), np.empty(2 * p.n, np.int64)
    primal_error, dual_error, count = _errors(p, x, dual, pointer(misfit), pointer(lists))
    plain = primal_error <= TOLERANCE and dual_error <= TOLERANCE
    if p.radius > 0 and length(dual, p.m) == 0:  # Each tight coordinate is free to move.
        plain &= count == 0
    elif plain:
        plain = _plainly_independent(p, pointer(lists), count, basis, dual)
    keep(misfit)
    keep(lists)
    return primal_error, dual_error, plain


@kernel
def measure(fields: Fields, x: Floats, dual: Floats) -> tuple[float, float, Ints]:
    """Both errors, and the tight coordinates."""
    p = view_of(fields)
    misfit, tight = np.empty(padded(p.m) + p.n), np.empty(p.n, np.int64)
    primal_error, dual_error, count = _errors(
        p, pointer(x), pointer(dual), pointer(misfit), pointer(tight)
    )
    keep(misfit)
    return primal_error, dual_error, tight[:count]


@kernel
def examine(fields: Fields, x: Floats, dual: Floats, basis: Ints) -> Verdict:
    return judge(view_of(fields), pointer(x), pointer(dual), (pointer(basis), len(basis)))
