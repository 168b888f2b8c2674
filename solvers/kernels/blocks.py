"""A Cholesky factor made in *blocks* of eight rows by sixteen columns, at a matrix product's speed.

A *panel* is a matrix of sixteen columns. The result is a `Factor`, for its triangular solves.
"""

from math import sqrt

from ..jit import inlined, step
from .factor import Factor
from .lanes import WIDTH, Lanes, Pointer, load, splat, store

WIDE = 2 * WIDTH

Row = tuple[Lanes, Lanes]


@inlined
def _plus(row: Row, share: float, other: Row) -> Row:
    return row[0] + share * other[0], row[1] + share * other[1]


@inlined
def _load(start: Pointer) -> Row:
    return load(start), load(start + WIDTH)


@inlined
def _add(out: Pointer, share: float, row: Row) -> None:
    first, second = _plus(_load(out), share, row)
    store(out, first)
    store(out + WIDTH, second)


@step
def add_product(
    left: tuple[Pointer, int],
    right: tuple[Pointer, int],
    depth: int,
    sign: float,
    out: tuple[Pointer, int],
) -> None:
    """Add ``sign * left.T @ right``, of ``depth`` rows, to a block. Each comes with its pitch."""
    a = b = c = d = e = f = g = h = splat(0.0), splat(0.0)
    for k in range(depth):
        s, row = left[0] + left[1] * k, _load(right[0] + right[1] * k)
        a, b, c = _plus(a, s[0], row), _plus(b, s[1], row), _plus(c, s[2], row)
        d, e, f = _plus(d, s[3], row), _plus(e, s[4], row), _plus(f, s[5], row)
        g, h = _plus(g, s[6], row), _plus(h, s[7], row)
    rows = a, b, c, d, e, f, g, h
    for i in range(WIDTH):
        _add(out[0] + out[1] * i, sign, rows[i])


@step
def eliminate(
    factor: Factor, size: int, start: int, panel: Pointer, pitch: int, ridge: float
) -> None:
    """Turn the block at row ``start`` of a panel into that of ``R^-T panel``.

    With a ``ridge`` it is a block of the triangle that meets the diagonal, and sets the pivots.
    """
    stride, above, block = factor.stride, factor.triangle + start, panel + pitch * start
    add_product((above, stride), (panel, pitch), start, -1.0, (block, pitch))
    for i in range(min(WIDTH, size - start)):
        entries = above + stride * (start + i)
        if ridge > 0:
            factor.inverse[start + i] = 1 / sqrt(max(entries[i], 0.0) + ridge)
        out, inverse = block + pitch * i, factor.inverse[start + i]
        row = inverse * load(out), inverse * load(out + WIDTH)
        store(out, row[0])
        store(out + WIDTH, row[1])
        for k in range(i + 1, WIDTH):
            _add(block + pitch * k, -entries[k], row)
