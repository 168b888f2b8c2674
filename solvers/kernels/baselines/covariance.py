"""The Cholesky factor of ``C = A D A.T + ridge I``, for a diagonal D of *variances*.

That is the covariance of y if x has those variances.
"""

from math import sqrt

import numpy as np

from ...arrays import Floats, Ints
from ...jit import inlined, kernel, merged, step
from ..algebra.blocks import WIDE, add_product, decompose, eliminate
from ..algebra.factor import Factor, factor_floats, factor_in, stride_for
from ..lanes import WIDTH, Places, Pointer, keep, load, padded, pointer, splat, store
from .units import Units, fill_panel, units_floats, unscaled, zero

QUIETEST = 3e-7  # the least noise that is assumed, as a share of ||y||; it keeps C regular
BATCH = 4 * WIDE  # columns of A that stay in the cache


@inlined
def covariance_floats(m: int) -> int:
    return factor_floats(0, m) + BATCH * stride_for(m)


@inlined
def covariance_in(zeros: Pointer, unused: Places, m: int) -> Factor:
    """A factor that keeps no columns. Their room holds a batch of A's."""
    return factor_in(zeros, unused, 0, m)


@step
def _accumulate(u: Units, places: Places, count: int, variances: Pointer, factor: Factor) -> None:
    """Put the upper triangle of ``A D A.T`` in the factor's place."""
    m, stride, triangle, batch = u.m, factor.stride, factor.triangle, factor.columns
    zero(triangle, stride * padded(m))
    for first in range(0, count, BATCH):
        depth = min(BATCH, count - first)
        for k in range(depth):
            j = places[first + k]
            spread = sqrt(variances[j]) * u.scales[j]
            for i in range(0, padded(m) + WIDTH, WIDTH):
                store(batch + (stride * k + i), spread * load(u.data + (m * j + i), m - i))
        for i in range(0, m, WIDTH):
            for j in range(i, m, WIDE):
                out = triangle + (stride * i + j), stride
                add_product((batch + i, stride), (batch + j, stride), depth, out)


@step
def factorise(
    u: Units, places: Places, count: int, variances: Pointer, ridge: float, factor: Factor
) -> None:
    """Only the columns at ``places`` have a variance."""
    _accumulate(u, places, count, variances, factor)
    decompose(factor, u.m, ridge)


@kernel
def row_products(columns: Floats, variance: float) -> Floats:
    """The upper triangle of ``variance * A A.T``, from A's ``columns``, sooner than by BLAS."""
    n, m = columns.shape
    vectors, room = np.empty(units_floats(m, n)), np.empty(covariance_floats(m))
    places: Ints = np.empty(n, np.int64)
    u = unscaled(pointer(columns), pointer(columns), m, n, pointer(vectors))
    factor, out = covariance_in(pointer(room), pointer(places), m), np.empty((m, m))
    for j in range(n):
        places[j], u.scales[j], u.shares[j] = j, 1.0, variance
    _accumulate(u, pointer(places), n, u.shares, factor)
    for i in range(m):
        for j in range(m):
            out[i, j] = factor.triangle[factor.stride * i + j]
    keep(vectors)
    keep(room)
    keep(places)
    return out


@merged
def precisions(u: Units, places: Places, count: int, factor: Factor, out: Pointer) -> None:
    """``a @ inv(C) @ a`` for each column ``a`` at ``places``."""
    m, batch, room = u.m, factor.columns, WIDE * padded(u.m)
    for first in range(0, count, BATCH):
        width = min(BATCH, count - first)
        panels = (width + WIDE - 1) // WIDE
        for k in range(0, width, WIDE):
            fill_panel(u, places + (first + k), width - k, batch + padded(m) * k)
        for i in range(0, m, WIDTH):
            for panel in range(panels):
                eliminate(factor, i, batch + room * panel, WIDE)
        for k in range(0, width, WIDTH):
            lanes, squares = batch + (room * (k // WIDE) + k % WIDE), splat(0.0)
            for i in range(m):
                squares += load(lanes + WIDE * i) * load(lanes + WIDE * i)
            store(out + (first + k), squares)
