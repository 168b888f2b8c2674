"""Gradient steps with a threshold: NIHT's hard one and AMP's soft one."""

from math import inf, nan, sqrt

import numpy as np

from ..arrays import Floats, Ints
from ..jit import inlined, kernel, merged
from .dense import combine, copy, four_dots, four_rows, length, nonzeros, subtract
from .lanes import (
    WIDTH,
    Places,
    Pointer,
    greatest,
    keep,
    larger,
    load,
    pointer,
    splat,
    store,
    where,
)
from .selection import select
from .units import (
    Units,
    add_image,
    gradient,
    inner,
    listed,
    overlaps,
    restore,
    units_floats,
    units_in,
    vector,
    zero,
)
from .view import Fields, view_of

FITTED = 1e-10  # A residual of this share of ||y|| ends a run,
UNRESOLVED = 100 * FITTED  # and so an entry of this share cannot be told from zero.
SETTLED = 1e-6  # A step of this share of the residual ends it too.
MARGIN, SHRINKAGE = 0.01, 2.0  # Blumensath and Davies's c and kappa
PATIENCE, PROGRESS = 100, 0.99  # So many rounds must bring AMP's residual down to this share.
DIVERGED = 1e6  # times ||y||


@merged
def _largest_outside(slope: Pointer, x: Pointer, n: int) -> float:
    sizes = splat(0.0)
    for j in range(0, n, WIDTH):
        sizes = larger(where(load(x + j) == 0.0, abs(load(slope + j)), 0.0), sizes)
    return greatest(sizes)


@merged
def _change_support(
    u: Units, x: Pointer, slope: Pointer, reach: float, k: int, marks: Places, image: Pointer
) -> None:
    """Threshold a step, and shorten it until the residual must fall. ``image`` is A times it."""
    n, sizes, move, moved = u.n, vector(u, 6), vector(u, 7), marks + u.n
    while True:
        for j in range(0, n, WIDTH):
            store(sizes + j, abs(load(x + j) + reach * load(slope + j)))
        select(sizes, n, k, marks)
        left = False
        for j in range(n):
            move[j] = reach * slope[j] if marks[j] else -x[j]
            left |= (marks[j] == 0) & (x[j] != 0)
        squared, count = inner(move, move, n), nonzeros(move, n, moved)
        for i in range(count):
            sizes[i] = move[moved[i]]
        zero(image, u.m)
        add_image(u, moved, count, sizes, 1.0, image)
        if not (left and reach * inner(image, image, u.m) > (1 - MARGIN) * squared):
            break
        reach /= SHRINKAGE * (1 - MARGIN)
    subtract(-1.0, move, n, x)


@kernel
def normalised_descent(fields: Fields, k: int, max_rounds: int) -> Floats:
    """NIHT. A round that provably keeps the support makes no pass over the other columns.

    Their slopes differ from those of the latest pass by no more than the residual has moved since.
    """
    p = view_of(fields)
    m, n, estimate, vectors = p.m, p.n, np.empty(p.n), np.zeros(units_floats(p))
    lists: Ints = np.zeros(3 * n + 1, np.int64)
    u, marks, support = units_in(p, pointer(vectors)), pointer(lists), pointer(lists) + 2 * n
    x, residual, slope, inside = vector(u, 0), vector(u, 1), vector(u, 2), vector(u, 3)
    image, drift = vector(u, 4), vector(u, 5)
    copy(u.y, m, residual)
    gradient(p, u, residual, slope)
    for j in range(n):
        slope[j] = abs(slope[j])
    select(slope, n, k, marks)
    listed(marks, n, support)
    outside = inf
    for _ in range(max_rounds):
        overlaps(u, support, k, residual, inside)
        zero(image, m)
        add_image(u, support, k, inside, 1.0, image)
        curvature, smallest = inner(image, image, m), inf
        reach = inner(inside, inside, k) / curvature if curvature > 0 else 1.0
        for i in range(k):
            smallest = min(smallest, abs(x[support[i]] + reach * inside[i]))
        if reach * (outside + length(drift, m)) < smallest:
            for i in range(k):
                x[support[i]] += reach * inside[i]
        else:
            gradient(p, u, residual, slope)
            _change_support(u, x, slope, reach, k, marks, image)
            listed(marks, n, support)
            outside, reach = _largest_outside(slope, x, n), 1.0
            zero(drift, m)
        subtract(reach, image, m, residual)
        subtract(reach, image, m, drift)
        left = length(residual, m)
        if left <= FITTED * u.size or reach * length(image, m) <= SETTLED * left:
            break
    restore(u, x, UNRESOLVED, pointer(estimate))
    keep(vectors)
    keep(lists)
    return estimate


@inlined
def _shrink_all(
    u: Units, z: Pointer, threshold: float, x: Pointer, places: Places, out: Pointer
) -> int:
    """Soft-threshold ``x + A.T @ z``, take A times it from ``out``, and count its nonzeros.

    Columns are used again while they are in the cache, so that A is fetched once.
    """
    m, last, count, waiting = u.m, u.n - 1, 0, 0
    gap = (u.n + 3) >> 2
    for first in range(gap):
        second, third, fourth = first + gap, first + 2 * gap, first + 3 * gap
        a, b, c, d = four_rows(
            u.data, m, None, first, min(second, last), min(third, last), min(fourth, last)
        )
        products = four_dots(a, b, c, d, z, m)
        for i in range(4):
            j = first + gap * i
            if j <= last:
                seen = x[j] + products[i] * u.scales[j]
                x[j] = seen - min(max(seen, -threshold), threshold)
                places[waiting], u.shares[waiting] = j, x[j] * u.scales[j]
                waiting += x[j] != 0
        if first & 7 == 7 or first == gap - 1:
            combine(u.data, m, places, waiting, u.shares, -1.0, m, out)
            count, waiting = count + waiting, 0
    return count


@kernel
def pass_messages(fields: Fields, multiple: float, max_rounds: int) -> Floats:
    """AMP, with a threshold of this ``multiple`` of the root mean square of its residual z."""
    p = view_of(fields)
    m, n, estimate, vectors = p.m, p.n, np.empty(p.n), np.zeros(units_floats(p))
    places: Ints = np.zeros(n + 1, np.int64)
    u = units_in(p, pointer(vectors))
    x, z, residual, before = vector(u, 0), vector(u, 1), vector(u, 2), vector(u, 3)
    copy(u.y, m, z)
    left, least, waited = u.size, inf, 0
    for _ in range(max_rounds):
        copy(x, n, before)
        copy(u.y, m, residual)
        count = _shrink_all(u, z, multiple * left / sqrt(m), x, pointer(places), residual)
        for i in range(0, m, WIDTH):
            store(z + i, load(residual + i) + count / m * load(z + i))
        subtract(1.0, x, n, before)
        left, waited = length(z, m), waited + 1
        if left < PROGRESS * least:
            least, waited = left, 0
        settled = count > 0 and length(before, n) <= SETTLED * left
        if settled or waited == PATIENCE or not FITTED * u.size < left < DIVERGED * u.size:
            break
    restore(u, x, UNRESOLVED, pointer(estimate))
    if left > DIVERGED * u.size:
        for j in range(n):
            estimate[j] = nan
    keep(vectors)
    keep(places)
    return estimate
