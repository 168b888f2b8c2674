"""The certificates of eight Lassos that differ only in their penalty, a lane for each.

They are those of `conditions`, from the problem's data and the answers alone, but the products
with ``A`` run at the speed of a matrix product.
"""

from math import inf
from typing import NamedTuple

from ...jit import inlined, step
from ..algebra.dense import four_rows, length
from ..algebra.shuffles import transposed
from ..conditions import TOLERANCE, violation
from ..lanes import (
    WIDTH,
    Lanes,
    Places,
    Pointer,
    bits,
    first,
    greatest,
    larger,
    load,
    lowest,
    padded,
    roots,
    splat,
    store,
    where,
)
from ..view import View
from .active_set import COST_TOLERANCE, SNAP, is_apart


class Answers(NamedTuple):
    """A row for each penalty. Each of the last four is followed by a lane's room."""

    rows: int
    penalties: Pointer
    estimates: Pointer
    duals: Pointer
    primal_errors: Pointer
    dual_errors: Pointer


@inlined
def batch_floats(m: int, n: int) -> int:
    return WIDTH * (2 * padded(m) + padded(n) + 3 * WIDTH)


@inlined
def _four(
    rows: Pointer, pitch: int, places: Places | None, start: int, end: int
) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    """Four rows from ``start`` on. The last before ``end`` stands in for any past it."""
    i, j, k, h = (
        min(start, end - 1),
        min(start + 1, end - 1),
        min(start + 2, end - 1),
        min(start + 3, end - 1),
    )
    return four_rows(rows, pitch, places, i, j, k, h)


@step
def _turn(rows: Pointer, pitch: int, count: int, size: int, tile: Pointer) -> None:
    """Make a tile of the first ``size`` entries of ``count`` rows. The last fills spare lanes."""
    a, b, c, d = _four(rows, pitch, None, 0, count)
    e, f, g, h = _four(rows, pitch, None, 4, count)
    for i in range(0, size, WIDTH):
        rest = size - i
        front = load(a + i, rest), load(b + i, rest), load(c + i, rest), load(d + i, rest)
        back = load(e + i, rest), load(f + i, rest), load(g + i, rest), load(h + i, rest)
        turned = transposed(front + back)
        for k in range(WIDTH):
            store(tile + WIDTH * (i + k), turned[k])


@step
def _correlate(p: View, start: int, duals: Pointer, out: Pointer) -> None:
    """Eight columns from ``start`` on, each times the tile of ``duals``."""
    across, down = (p.m, 1) if p.by_column else (1, p.n)
    a, b, c, d = _four(p.data, across, None, start, p.n)
    e, f, g, h = _four(p.data, across, None, start + 4, p.n)
    q = r = s = t = u = v = w = z = splat(0.0)
    for k in range(p.m):
        row, i = load(duals + WIDTH * k), down * k
        q, r, s, t = q + a[i] * row, r + b[i] * row, s + c[i] * row, t + d[i] * row
        u, v, w, z = u + e[i] * row, v + f[i] * row, w + g[i] * row, z + h[i] * row
    sums = q, r, s, t, u, v, w, z
    for k in range(WIDTH):
        store(out + WIDTH * k, sums[k])


@inlined
def _unsettled(
    p: View, start: int, estimates: Pointer, count: int, products: Pointer, dual_size: float
) -> int:
    """A bit for each of eight coordinates, unless it may be zero, is, and is far from tight."""
    rest, bars = p.n - start, products + WIDTH * WIDTH
    tilt, largest = abs(load(p.linear + start, rest)), dual_size * load(p.norms + start, rest)
    weight = load(p.weights + start, rest)
    store(bars, weight - tilt - 2 * TOLERANCE * (weight + largest))
    zero = (load(p.low + start, rest) <= 0.0) & (load(p.high + start, rest) >= 0.0)
    for k in range(count):
        zero = zero & (load(estimates + (p.n * k + start), rest) == 0.0)
    near = 0
    for k in range(WIDTH):
        near |= (bits(~(abs(load(products + WIDTH * k)) < bars[k])) != 0) << k
    return (near | bits(~zero)) & bits(first(rest))


@step
def _subtract_images(p: View, support: Places, count: int, values: Pointer, out: Pointer) -> None:
    """Take the listed columns, times their rows of the tile of ``values``, from a tile."""
    across, down = (p.m, 1) if p.by_column else (1, p.n)
    for k in range(count, count + 3):
        store(values + WIDTH * k, 0.0)
    for k in range(0, count, 4):
        a, b, c, d = _four(p.data, across, support, k, count)
        q, r = load(values + WIDTH * k), load(values + WIDTH * (k + 1))
        s, t = load(values + WIDTH * (k + 2)), load(values + WIDTH * (k + 3))
        for row in range(p.m):
            i, at = down * row, out + WIDTH * row
            store(at, load(at) - a[i] * q - b[i] * r - c[i] * s - d[i] * t)


@inlined
def _lengths(tile: Pointer, size: int) -> Lanes:
    squares = splat(0.0)
    for i in range(size):
        squares += load(tile + WIDTH * i) * load(tile + WIDTH * i)
    return roots(squares)


@step
def judge_rows(p: View, out: Answers, row: int, count: int, vouched: Places, spare: Pointer) -> int:
    """Find the errors of up to eight rows. Count those, from the first, that are beyond doubt.

    Such a row's errors are as small as the active set's, it needs no `snap`, and its tight columns
    are independent: its bit is set for them in ``vouched``, which is followed by room for n
    integers. ``spare`` holds `batch_floats` numbers.
    """
    products, duals, penalty = spare, spare + WIDTH * (WIDTH + 1), load(out.penalties + row, count)
    misfits, values = duals + WIDTH * padded(p.m), duals + 2 * WIDTH * padded(p.m)
    estimates, support, used = out.estimates + p.n * row, vouched + p.n, 0
    _turn(out.duals + p.m * row, p.m, count, p.m, duals)
    for i in range(p.m):
        store(misfits + WIDTH * i, p.y[i] - penalty * load(duals + WIDTH * i))
    dual_size, size = _lengths(duals, p.m), length(p.y, p.m)
    scale, reach, worst, doubts = size + penalty * dual_size, SNAP * size, splat(0.0), 0
    longest = greatest(larger(dual_size, 0.0))
    for start in range(0, p.n, WIDTH):
        _correlate(p, start, duals, products)
        chosen = _unsettled(p, start, estimates, count, products, longest)
        if chosen:
            _turn(estimates + start, p.n, count, min(WIDTH, p.n - start), values + WIDTH * used)
        block = values + WIDTH * used
        while chosen:
            k, chosen = lowest(chosen), chosen & (chosen - 1)
            j, value = start + k, load(block + WIDTH * k)
            low, high, norm = splat(p.low[j]), splat(p.high[j]), splat(p.norms[j])
            costs, product = (splat(p.weights[j]), splat(p.linear[j])), load(products + WIDTH * k)
            outside = violation(value, (low, high), costs, product, dual_size * norm)
            bound, inside = (value == low) | (value == high), (low <= value) & (value <= high)
            doubts |= bits(~(outside < -TOLERANCE)) & ~vouched[j]
            doubts |= bits(~(bound | (inside & is_apart(value, low, high, norm, reach))))
            worst, scale = larger(outside, worst), scale + where(bound, norm * abs(value), 0.0)
            store(values + WIDTH * used, value)
            support[used], used = j, used + 1
    _subtract_images(p, support, used, values, misfits)
    primal = _lengths(misfits, p.m) / larger(scale, 1e-300)
    store(out.primal_errors + row, primal)
    store(out.dual_errors + row, worst)
    doubts |= bits(~((primal <= COST_TOLERANCE) & (worst <= COST_TOLERANCE) & (scale < inf)))
    return lowest(doubts | 1 << count)
