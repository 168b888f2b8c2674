"""The inner loops of dense linear algebra.

Inputs are read exactly to their length. Outputs are written in whole `Lanes`, so they need room up
to their `padded` length. Where a function takes ``rows``, ``pitch`` and ``places``, row ``k``
starts at ``rows + pitch * places[k]``, or at ``rows + pitch * k`` if ``places`` is None.
"""

from math import sqrt

from ...jit import inlined, step
from ..lanes import WIDTH, Lanes, Places, Pointer, bits, load, lowest, splat, store, total


@step
def copy(source: Pointer, count: int, out: Pointer) -> None:
    for i in range(0, count, WIDTH):
        store(out + i, load(source + i, count - i))


@step
def length(vector: Pointer, count: int) -> float:
    squares = splat(0.0)
    for i in range(0, count, WIDTH):
        squares += load(vector + i, count - i) * load(vector + i, count - i)
    return sqrt(total(squares))


@step
def subtract(scale: float, vector: Pointer, count: int, out: Pointer) -> None:
    for i in range(0, count, WIDTH):
        store(out + i, load(out + i) - scale * load(vector + i, count - i))


@inlined
def append_places(chosen: int, start: int, out: Places, count: int) -> int:
    """List ``start + i`` for each bit ``i`` of ``chosen`` from ``out[count]``; give the count."""
    while chosen:
        out[count] = start + lowest(chosen)
        chosen, count = chosen & (chosen - 1), count + 1
    return count


@step
def nonzeros(vector: Pointer, count: int, out: Places) -> int:
    found = 0
    for i in range(0, count, WIDTH):
        found = append_places(bits(~(load(vector + i, count - i) == 0.0)), i, out, found)
    return found


@inlined
def four_dots(
    a: Pointer, b: Pointer, c: Pointer, d: Pointer, vector: Pointer, count: int
) -> tuple[float, float, float, float]:
    p = q = r = s = splat(0.0)
    whole, rest = count & -WIDTH, count & (WIDTH - 1)
    for i in range(0, whole, WIDTH):
        v = load(vector + i)
        p, q = p + v * load(a + i), q + v * load(b + i)
        r, s = r + v * load(c + i), s + v * load(d + i)
    if rest:
        v = load(vector + whole, rest)
        p, q = p + v * load(a + whole, rest), q + v * load(b + whole, rest)
        r, s = r + v * load(c + whole, rest), s + v * load(d + whole, rest)
    return total(p), total(q), total(r), total(s)


@inlined
def four_rows(
    rows: Pointer, pitch: int, places: Places | None, i: int, j: int, k: int, h: int
) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    if places is not None:
        i, j, k, h = places[i], places[j], places[k], places[h]
    return rows + pitch * i, rows + pitch * j, rows + pitch * k, rows + pitch * h


@step
def dots(
    rows: Pointer,
    pitch: int,
    places: Places | None,
    count: int,
    vector: Pointer,
    size: int,
    out: Pointer,
) -> None:
    """``out[k]`` is row ``k`` times the vector. Rows far apart make four long streams to fetch."""
    gap, last = (count + 3) >> 2, count - 1
    for i in range(gap):
        j, k, h = min(i + gap, last), min(i + 2 * gap, last), min(i + 3 * gap, last)
        a, b, c, d = four_rows(rows, pitch, places, i, j, k, h)
        out[i], out[j], out[k], out[h] = four_dots(a, b, c, d, vector, size)


@step
def combine(
    rows: Pointer,
    pitch: int,
    places: Places | None,
    count: int,
    shares: Pointer,
    sign: float,
    size: int,
    out: Pointer,
) -> None:
    """Add ``sign * shares[k]`` times row ``k`` to ``out``, for each ``k``."""
    whole, rest, last = size & -WIDTH, size & (WIDTH - 1), count - 1
    for k in range(0, count, 4):
        a, b, c, d = four_rows(
            rows, pitch, places, k, min(k + 1, last), min(k + 2, last), min(k + 3, last)
        )
        p = sign * shares[k]
        q = sign * shares[k + 1] if k + 1 < count else 0.0
        r = sign * shares[k + 2] if k + 2 < count else 0.0
        s = sign * shares[k + 3] if k + 3 < count else 0.0
        for i in range(0, whole, WIDTH):
            half = load(out + i) + p * load(a + i) + q * load(b + i)
            store(out + i, half + r * load(c + i) + s * load(d + i))
        if rest:
            half = load(out + whole) + p * load(a + whole, rest) + q * load(b + whole, rest)
            store(out + whole, half + r * load(c + whole, rest) + s * load(d + whole, rest))


@inlined
def times_tile(
    a: Pointer, b: Pointer, c: Pointer, d: Pointer, stride: int, tile: Pointer, count: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four strided vectors, each times a *tile*: a matrix of ``count`` rows of `Lanes`."""
    p = q = r = s = t = u = v = w = splat(0.0)  # Four sums would wait for their own additions.
    for k in range(0, count - 1, 2):
        row, i = load(tile + WIDTH * k), stride * k
        p, q, r, s = p + a[i] * row, q + b[i] * row, r + c[i] * row, s + d[i] * row
        row, i = load(tile + WIDTH * (k + 1)), i + stride
        t, u, v, w = t + a[i] * row, u + b[i] * row, v + c[i] * row, w + d[i] * row
    if count & 1:
        row, i = load(tile + WIDTH * (count - 1)), stride * (count - 1)
        p, q, r, s = p + a[i] * row, q + b[i] * row, r + c[i] * row, s + d[i] * row
    return p + t, q + u, r + v, s + w


@step
def lane_products(tile: Pointer, count: int, lane: int) -> Lanes:
    """One column of a tile times each of its columns."""
    p = q = r = s = splat(0.0)
    for k in range(0, count & -4, 4):
        a, b = tile + WIDTH * k, tile + WIDTH * (k + 1)
        c, d = tile + WIDTH * (k + 2), tile + WIDTH * (k + 3)
        p, q = p + a[lane] * load(a), q + b[lane] * load(b)
        r, s = r + c[lane] * load(c), s + d[lane] * load(d)
    for k in range(count & -4, count):
        p += tile[WIDTH * k + lane] * load(tile + WIDTH * k)
    return (p + q) + (r + s)
