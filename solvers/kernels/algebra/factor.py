"""The Cholesky factor ``R`` of some columns' Gram matrix, as columns come and go.

Columns are offered eight at a time, as a tile, so that the costly products run at the speed of a
matrix product. The tile's *shadow*, ``R^-T columns^T tile``, holds each lane's future column of
``R``. Triangular solves work on whole blocks of eight: past the size, ``inverse`` is zero and the
triangle is finite.
"""

from math import sqrt
from typing import NamedTuple

from ...jit import inlined, step
from ..lanes import WIDTH, Lanes, Places, Pointer, aligned, load, padded, splat, store
from .dense import copy, four_dots, four_rows, lane_products, times_tile


class Factor(NamedTuple):
    m: int
    pitch: int  # of `columns`
    stride: int  # of `triangle`
    slots: Places  # each position's row of `columns`, and then the vacant rows
    columns: Pointer
    triangle: Pointer
    inverse: Pointer  # of its diagonal
    spare: Pointer
    tile: Pointer
    shadow: Pointer


@inlined
def stride_for(capacity: int) -> int:
    """Room to spare after ``capacity``, and an odd number of cache lines, which do not collide."""
    return (padded(capacity) + 2 * WIDTH) | WIDTH


@inlined
def factor_floats(m: int, capacity: int) -> int:
    stride = stride_for(capacity)
    return WIDTH + (stride + WIDTH + 2) * stride + (capacity + WIDTH) * padded(m)


@inlined
def factor_in(floats: Pointer, slots: Places, m: int, capacity: int) -> Factor:
    """Lay a factor out in `factor_floats` numbers and ``capacity`` places. `clear` empties it."""
    stride, inverse = stride_for(capacity), aligned(floats)
    shadow = inverse + 2 * stride
    tile = shadow + WIDTH * stride
    triangle = tile + WIDTH * padded(m)
    columns = triangle + stride * stride
    return Factor(
        m, padded(m), stride, slots, columns, triangle, inverse, inverse + stride, tile, shadow
    )


@step
def clear(factor: Factor, capacity: int) -> None:
    for i in range(0, factor.stride, WIDTH):
        store(factor.inverse + i, 0.0)
    for i in range(capacity):
        factor.slots[i] = i


@step
def offer(factor: Factor, size: int, rows: Pointer, pitch: int, places: Places, count: int) -> None:
    """Make a tile of the first m entries of ``count`` rows, and find its shadow."""
    m, stride, tile, inverse, last = factor.m, factor.stride, factor.tile, factor.inverse, count - 1
    for lane in range(0, WIDTH, 4):
        i, j, k, h = min(lane, last), min(lane + 1, last), min(lane + 2, last), min(lane + 3, last)
        a, b, c, d = four_rows(rows, pitch, places, i, j, k, h)
        for i in range(m):
            out = tile + (WIDTH * i + lane)
            out[0], out[1], out[2], out[3] = a[i], b[i], c[i], d[i]
    for i in range(0, size, 4):
        j, k, h = min(i + 1, size - 1), min(i + 2, size - 1), min(i + 3, size - 1)
        a, b, c, d = four_rows(factor.columns, factor.pitch, factor.slots, i, j, k, h)
        gram = times_tile(a, b, c, d, 1, tile, m)
        top = factor.triangle + i
        known = times_tile(top, top + 1, top + 2, top + 3, stride, factor.shadow, i)
        a, b, c = top + stride * i, top + stride * (i + 1), top + stride * (i + 2)
        p = (gram[0] - known[0]) * inverse[i]
        q = (gram[1] - known[1] - a[1] * p) * inverse[i + 1]
        r = (gram[2] - known[2] - a[2] * p - b[2] * q) * inverse[i + 2]
        s = (gram[3] - known[3] - a[3] * p - b[3] * q - c[3] * r) * inverse[i + 3]
        store(factor.shadow + WIDTH * i, p)
        store(factor.shadow + WIDTH * (i + 1), q)
        store(factor.shadow + WIDTH * (i + 2), r)
        store(factor.shadow + WIDTH * (i + 3), s)


@step
def remainder(factor: Factor, size: int, lane: int) -> float:
    """A lane's squared distance from the columns' span. Its products go to the next shadow row."""
    row = factor.shadow + WIDTH * size
    store(
        row, lane_products(factor.tile, factor.m, lane) - lane_products(factor.shadow, size, lane)
    )
    return row[lane]


@step
def append(factor: Factor, size: int, lane: int, column: Pointer, squared: float) -> Lanes:
    """Add the lane whose `remainder` was last taken. Return the shadow's new row."""
    triangle, stride, diagonal = factor.triangle, factor.stride, sqrt(squared)
    if size & (WIDTH - 1) == 0:
        for i in range(size + WIDTH):
            store(triangle + (stride * i + size), 0.0)
            store(triangle + (stride * i + size + WIDTH), 0.0)
    for i in range(size):
        triangle[stride * i + size] = factor.shadow[WIDTH * i + lane]
    triangle[stride * size + size], factor.inverse[size] = diagonal, 1 / diagonal
    copy(column, factor.m, factor.columns + factor.pitch * factor.slots[size])
    row = load(factor.shadow + WIDTH * size) * factor.inverse[size]
    store(factor.shadow + WIDTH * size, row)
    return row


@inlined
def close_gap(vector: Pointer, position: int, size: int) -> None:
    for i in range(position, size - 1, WIDTH):
        store(vector + i, load(vector + (i + 1)))


@step
def remove(factor: Factor, size: int, position: int, solved: Pointer) -> Lanes:
    """Take a column out and restore the triangle by Givens rotations.

    They turn the shadow too, and ``solved``, some ``R^-T b``. Return the product of the two's last
    rows, which leave with the column.
    """
    triangle, stride, carried, last = factor.triangle, factor.stride, factor.spare, size - 1
    for i in range(position + 1):
        close_gap(triangle + stride * i, position, size)
    for j in range(position & -WIDTH, last, WIDTH):
        store(carried + j, load(triangle + (stride * position + j)))
    shade, entry = load(factor.shadow + WIDTH * position), solved[position]
    slot = factor.slots[position]
    for i in range(position, last):
        row, below = triangle + stride * i, triangle + (stride * (i + 1) + 1)
        inverse = 1 / sqrt(carried[i] * carried[i] + below[i] * below[i])
        cos, sin = carried[i] * inverse, below[i] * inverse
        for j in range(i & -WIDTH, last, WIDTH):
            upper, lower = load(carried + j), load(below + j)
            store(row + j, cos * upper + sin * lower)
            store(carried + j, cos * lower - sin * upper)
        lower = load(factor.shadow + WIDTH * (i + 1))
        store(factor.shadow + WIDTH * i, cos * shade + sin * lower)
        shade = cos * lower - sin * shade
        solved[i], entry = cos * entry + sin * solved[i + 1], cos * solved[i + 1] - sin * entry
        factor.inverse[i], factor.slots[i] = inverse, factor.slots[i + 1]
    factor.inverse[last], factor.slots[last], solved[last] = 0.0, slot, 0.0
    return shade * entry


@step
def forward(factor: Factor, size: int, vector: Pointer) -> None:
    """Solve ``R.T @ new = vector`` in place."""
    stride = factor.stride
    for start in range(0, size, WIDTH):
        block, part = factor.triangle + (stride + 1) * start, vector + start
        for i in range(WIDTH):
            rest = part[i]
            for k in range(i):
                rest -= block[stride * k + i] * part[k]
            part[i] = rest * factor.inverse[start + i]
        for j in range(WIDTH, size - start, WIDTH):
            lanes = splat(0.0)
            for k in range(WIDTH):
                lanes += part[k] * load(block + (stride * k + j))
            store(part + j, load(part + j) - lanes)


@step
def backward(factor: Factor, size: int, vector: Pointer, out: Pointer) -> None:
    """Solve ``R @ out = vector``. Both may be the same."""
    stride, end = factor.stride, padded(size)
    for start in range(end - WIDTH, -1, -WIDTH):
        block, part, done = factor.triangle + (stride + 1) * start, out + start, end - start - WIDTH
        for i in range(0, WIDTH, 4):
            a, b, c, d = four_rows(block + WIDTH, stride, None, i, i + 1, i + 2, i + 3)
            # `done` is whole lanes already. Saying so lets the compiler drop the masked loads.
            known = four_dots(a, b, c, d, part + WIDTH, done & -WIDTH)
            for k in range(4):
                part[i + k] = vector[start + i + k] - known[k]
        for i in range(WIDTH - 1, -1, -1):
            part[i] *= factor.inverse[start + i]
            for k in range(i):
                part[k] -= block[stride * k + i] * part[i]
