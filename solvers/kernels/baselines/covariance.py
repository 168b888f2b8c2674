"""The Cholesky factor of ``C = A D A.T + ridge I``, for a diagonal D of *variances*.

That is the covariance of y if x has those variances.
"""

from math import sqrt

from ...jit import inlined, merged, step
from ..blocks import WIDE, add_product, decompose, eliminate
from ..factor import Factor, factor_floats, factor_in, stride_for
from ..lanes import WIDTH, Places, Pointer, load, padded, splat, store
from .units import Units, fill_panel, zero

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
def factorise(
    u: Units, places: Places, count: int, variances: Pointer, ridge: float, factor: Factor
) -> None:
    """Only the columns at ``places`` have a variance."""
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
    decompose(factor, m, ridge)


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
