"""The Gram matrix of `Rough` columns, in blocks of four by four."""

from ..jit import inlined, step
from .algebra.blocks import WIDE
from .algebra.shuffles import Four, totals
from .lanes import WIDTH, Pointer, Singles, Wide, folded, load_wide, plus_product, splat_wide, store
from .rough import Rough, rough_column

DEPTH = 1024  # rows at a time, so that four columns stay in the nearest cache

Sums = tuple[Wide, Wide, Wide, Wide]
Columns = tuple[Singles, Singles, Singles, Singles]


@inlined
def _columns(r: Rough, start: int, end: int) -> Columns:
    """Four from ``start`` on. The last before ``end`` stands in for any past it."""
    a, b = rough_column(r, start), rough_column(r, min(start + 1, end - 1))
    return a, b, rough_column(r, min(start + 2, end - 1)), rough_column(r, min(start + 3, end - 1))


@inlined
def _plus(sums: Sums, v: Wide, others: Sums) -> Sums:
    (p, q, s, t), (a, b, c, d) = sums, others
    return (
        plus_product(p, v, a),
        plus_product(q, v, b),
        plus_product(s, v, c),
        plus_product(t, v, d),
    )


@inlined
def _folded(sums: Sums) -> Four:
    return folded(sums[0]), folded(sums[1]), folded(sums[2]), folded(sums[3])


@inlined
def _block(left: Columns, right: Columns, top: int, bottom: int, out: Pointer) -> None:
    """The sixteen products over some rows, those of each ``left`` column together."""
    (a, b, c, d), (e, f, g, h), zero = left, right, splat_wide(0.0)
    p = q = s = t = zero, zero, zero, zero
    for i in range(top, bottom, WIDE):
        others = load_wide(e + i), load_wide(f + i), load_wide(g + i), load_wide(h + i)
        p, q = _plus(p, load_wide(a + i), others), _plus(q, load_wide(b + i), others)
        s, t = _plus(s, load_wide(c + i), others), _plus(t, load_wide(d + i), others)
    store(out, totals(_folded(p), _folded(q)))
    store(out + WIDTH, totals(_folded(s), _folded(t)))


@step
def extend_gram(r: Rough, start: int, end: int, gram: Pointer, stride: int, spare: Pointer) -> None:
    """Add rows and columns ``start`` to ``end``. The matrix needs room for three more of each."""
    depth = (r.pitch // (r.pitch // DEPTH + 1) + WIDE) & -WIDE
    for i in range(start, end + 3):
        for j in range(end + 3):
            gram[stride * i + j] = 0.0
    for top in range(0, r.pitch, depth):
        for i in range(start, end, 4):
            for j in range(0, min(i + 4, end), 4):
                _block(
                    _columns(r, i, end), _columns(r, j, end), top, min(top + depth, r.pitch), spare
                )
                for k in range(WIDE):
                    gram[stride * (i + (k >> 2)) + j + (k & 3)] += spare[k]
    for i in range(start, end):
        for j in range(i):
            gram[stride * j + i] = gram[stride * i + j]
