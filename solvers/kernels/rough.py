"""A *rough* copy of the unit columns, in single precision, and its products.

A pass over it takes less than half the time of one over A.
"""

from typing import NamedTuple

from ..jit import inlined, step
from .algebra.blocks import WIDE
from .algebra.dense import length
from .algebra.shuffles import totals
from .lanes import (
    WIDTH,
    Places,
    Pointer,
    Singles,
    aligned,
    folded,
    load,
    load_singles,
    load_wide,
    padded,
    plus_product,
    splat_wide,
    store,
    store_singles,
    store_wide,
)
from .view import View, copy_columns

TINY = 1e-300


class Rough(NamedTuple):
    m: int
    n: int
    pitch: int
    vector: Singles  # room for one
    gap: int  # from a column to the next,
    leap: int  # and to the eighth
    columns: Singles  # with zeros up to the pitch, and up to whole lanes of columns


@inlined
def rough_column(r: Rough, j: int) -> Singles:
    return r.columns + (r.gap * (j % WIDTH) + r.leap * (j // WIDTH))


@inlined
def rough_singles(m: int, n: int) -> int:
    return WIDE + (1 + padded(n)) * ((m + WIDE - 1) & -WIDE)


@inlined
def rough_in(singles: Singles, m: int, n: int, apart: bool) -> Rough:
    """The caller fills its n columns. For `rough_dots`, eight streams far ``apart`` are quicker."""
    pitch, vector = (m + WIDE - 1) & -WIDE, aligned(singles)
    gap, leap = (pitch * (padded(n) // WIDTH), pitch) if apart else (pitch, WIDTH * pitch)
    r = Rough(m, n, pitch, vector, gap, leap, vector + pitch)
    for j in range(n, padded(n)):
        for i in range(0, pitch, WIDE):
            store_wide(rough_column(r, j) + i, splat_wide(0.0))
    return r


@inlined
def narrow(r: Rough, share: float, source: Pointer, out: Singles) -> None:
    """Round a multiple of m numbers."""
    for i in range(0, r.m & -WIDTH, WIDTH):
        store_singles(out + i, share * load(source + i))
    for i in range(r.m & -WIDTH, r.pitch, WIDTH):
        store_singles(out + i, share * load(source + i, r.m - i))


@step
def fill(r: Rough, p: View, coordinates: Places, start: int, end: int, spare: Pointer) -> None:
    """Make its columns ``start`` to ``end`` from the listed ones. ``spare`` holds `WIDE` of A's."""
    for first in range(start, end, WIDE):
        count = min(WIDE, end - first)
        if not p.by_column:
            copy_columns(p, coordinates + first, count, spare)
        for k in range(count):
            j = coordinates[first + k]
            column = p.data + p.m * j if p.by_column else spare + p.m * k
            narrow(r, 1 / max(p.norms[j], TINY), column, rough_column(r, first + k))


@step
def rough_dots(r: Rough, vector: Pointer, out: Pointer) -> float:
    """``A.T @ vector``. Return a bound on each entry's error."""
    size, pitch = length(vector, r.m) + TINY, r.pitch
    narrow(r, 1 / size, vector, r.vector)
    for j in range(0, r.n, WIDTH):
        a = b = c = d = e = f = g = h = splat_wide(0.0)
        for i in range(0, pitch, WIDE):
            v, at = load_wide(r.vector + i), rough_column(r, j) + i
            a = plus_product(a, v, load_wide(at))
            b = plus_product(b, v, load_wide(at + r.gap))
            c = plus_product(c, v, load_wide(at + 2 * r.gap))
            d = plus_product(d, v, load_wide(at + 3 * r.gap))
            e = plus_product(e, v, load_wide(at + 4 * r.gap))
            f = plus_product(f, v, load_wide(at + 5 * r.gap))
            g = plus_product(g, v, load_wide(at + 6 * r.gap))
            h = plus_product(h, v, load_wide(at + 7 * r.gap))
        front = folded(a), folded(b), folded(c), folded(d)
        store(out + j, size * totals(front, (folded(e), folded(f), folded(g), folded(h))))
    return (pitch // WIDE + 5) * 2.0**-24 * size  # A term is rounded fewer times than that.


@step
def rough_combine(
    r: Rough, places: Places, count: int, values: Pointer, sign: float, out: Pointer
) -> None:
    """Add ``sign * A[:, places] @ values`` to ``out``. Both lists need room for three more."""
    size = length(values, count) + TINY
    for k in range(count, count + 3):
        places[k], values[k] = 0, 0.0
    for i in range(0, r.pitch, WIDE):
        store_wide(r.vector + i, splat_wide(0.0))
    unit = 1 / size
    for k in range(0, count, 4):
        a, b = rough_column(r, places[k]), rough_column(r, places[k + 1])
        c, d = rough_column(r, places[k + 2]), rough_column(r, places[k + 3])
        p, q = splat_wide(unit * values[k]), splat_wide(unit * values[k + 1])
        s, t = splat_wide(unit * values[k + 2]), splat_wide(unit * values[k + 3])
        for i in range(0, r.pitch, WIDE):
            sums = plus_product(load_wide(r.vector + i), p, load_wide(a + i))
            sums = plus_product(plus_product(sums, q, load_wide(b + i)), s, load_wide(c + i))
            store_wide(r.vector + i, plus_product(sums, t, load_wide(d + i)))
    for i in range(0, r.m, WIDTH):
        store(out + i, load(out + i) + sign * size * load_singles(r.vector + i))
