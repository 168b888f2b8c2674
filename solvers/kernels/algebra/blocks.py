"""A Cholesky factor made in *blocks* of eight rows by sixteen columns, at a matrix product's speed.

A *panel* is a matrix of sixteen columns. The result is a `Factor`, for its triangular solves.
"""

from math import sqrt

from ...jit import inlined, step
from ..lanes import WIDTH, Lanes, Pointer, load, splat, store
from .factor import Factor

WIDE = 2 * WIDTH

Row = tuple[Lanes, Lanes]
Block = tuple[Row, ...]
Strided = tuple[Pointer, int]  # rows, and their pitch


@inlined
def _plus(row: Row, share: float, other: Row) -> Row:
    return row[0] + share * other[0], row[1] + share * other[1]


@inlined
def _load(start: Pointer) -> Row:
    return load(start), load(start + WIDTH)


@inlined
def _store(out: Pointer, row: Row) -> None:
    store(out, row[0])
    store(out + WIDTH, row[1])


@inlined
def product(left: tuple[Pointer, ...], stride: int, right: Strided, depth: int) -> Block:
    """Eight strided vectors, of ``depth`` entries, times a panel."""
    a = b = c = d = e = f = g = h = splat(0.0), splat(0.0)
    for k in range(depth):
        i, row = stride * k, _load(right[0] + right[1] * k)
        a, b = _plus(a, left[0][i], row), _plus(b, left[1][i], row)
        c, d = _plus(c, left[2][i], row), _plus(d, left[3][i], row)
        e, f = _plus(e, left[4][i], row), _plus(f, left[5][i], row)
        g, h = _plus(g, left[6][i], row), _plus(h, left[7][i], row)
    return a, b, c, d, e, f, g, h


@inlined
def _plus_product(start: Strided, sign: float, left: Strided, right: Strided, depth: int) -> Block:
    s = left[0]
    vectors = s, s + 1, s + 2, s + 3, s + 4, s + 5, s + 6, s + 7
    a, b, c, d, e, f, g, h = product(vectors, left[1], right, depth)
    at, pitch = start
    a, b = _plus(_load(at), sign, a), _plus(_load(at + pitch), sign, b)
    c, d = _plus(_load(at + 2 * pitch), sign, c), _plus(_load(at + 3 * pitch), sign, d)
    e, f = _plus(_load(at + 4 * pitch), sign, e), _plus(_load(at + 5 * pitch), sign, f)
    g, h = _plus(_load(at + 6 * pitch), sign, g), _plus(_load(at + 7 * pitch), sign, h)
    return a, b, c, d, e, f, g, h


@step
def add_product(left: Strided, right: Strided, depth: int, out: Strided) -> None:
    """Add ``left.T @ right``, of ``depth`` rows, to a block."""
    rows = _plus_product(out, 1.0, left, right, depth)
    for i in range(WIDTH):
        _store(out[0] + out[1] * i, rows[i])


@inlined
def _solve_block(
    factor: Factor, size: int, start: int, panel: Pointer, pitch: int, ridge: float
) -> None:
    stride, above, block = factor.stride, factor.triangle + start, panel + pitch * start
    a, b, c, d, e, f, g, h = _plus_product(
        (block, pitch), -1.0, (above, stride), (panel, pitch), start
    )
    for i in range(WIDTH):  # The rows move up as each is done, so that they stay in registers.
        s = above + (stride * (start + i) + i)
        if ridge > 0 and start + i < size:
            _store(block + pitch * i, a)
            factor.inverse[start + i] = 1 / sqrt(max(s[0], 0.0) + ridge)
        row = factor.inverse[start + i] * a[0], factor.inverse[start + i] * a[1]
        _store(block + pitch * i, row)
        a, b, c = _plus(b, -s[1], row), _plus(c, -s[2], row), _plus(d, -s[3], row)
        d, e, f = _plus(e, -s[4], row), _plus(f, -s[5], row), _plus(g, -s[6], row)
        g = _plus(h, -s[7], row)


@step
def eliminate(factor: Factor, start: int, panel: Pointer, pitch: int) -> None:
    """Turn the block at row ``start`` of a panel into that of ``R^-T panel``."""
    _solve_block(factor, 0, start, panel, pitch, 0.0)


@step
def decompose(factor: Factor, size: int, ridge: float) -> None:
    """Turn the upper triangle of a matrix, plus a positive ``ridge``, into its factor.

    Past the size, the matrix and the factor's ``inverse`` must be zero.
    """
    for i in range(0, size, WIDTH):
        _solve_block(factor, size, i, factor.triangle + i, factor.stride, ridge)
        for j in range(i + WIDE, size, WIDE):
            eliminate(factor, i, factor.triangle + j, factor.stride)
