"""A program as kernels view it, and the products with its matrix."""

from math import sqrt
from typing import NamedTuple

from ..arrays import Floats
from ..jit import inlined, step
from .algebra.dense import combine, copy, dots, four_rows, nonzeros
from .lanes import (
    WIDTH,
    Lanes,
    Places,
    Pointer,
    greatest,
    larger,
    load,
    padded,
    pointer,
    splat,
    store,
    tally,
    total,
    where,
)

Fields = tuple[
    Floats, bool, Floats, Floats, Floats, Floats, Floats, Floats, Floats, float, float, float
]


class View(NamedTuple):
    """The fields of a `Program`. ``known`` is a vector, and ``product`` is ``A.T`` times it."""

    m: int
    n: int
    data: Pointer
    by_column: bool
    norms: Pointer
    y: Pointer
    weights: Pointer
    linear: Pointer
    low: Pointer
    high: Pointer
    known: Pointer
    product: Pointer
    penalty: float
    radius: float
    ratio: float


@inlined
def view_of(fields: Fields) -> View:
    data, by_column, norms, y, weights, linear, low, high, memo, penalty, radius, ratio = fields
    return View(
        len(y),
        len(low),
        pointer(data),
        by_column,
        pointer(norms),
        pointer(y),
        pointer(weights),
        pointer(linear),
        pointer(low),
        pointer(high),
        pointer(memo),
        pointer(memo) + (len(y) + WIDTH),
        penalty,
        radius,
        ratio,
    )


@step
def correlate(p: View, vector: Pointer) -> Pointer:
    """``A.T @ vector``, to be read and not written.

    A pass over a large ``A`` is most of a Lasso's time, so the latest product is remembered. Thus
    the input checks serve a solver's first pass, and its last pass serves the certificate.
    """
    equal = 0
    for i in range(0, p.m, WIDTH):
        equal += tally(load(vector + i, p.m - i) == load(p.known + i, p.m - i))
    if equal < padded(p.m):
        copy(vector, p.m, p.known)
        if p.by_column:
            dots(p.data, p.m, None, p.n, p.known, p.m, p.product)
        else:
            for j in range(0, p.n, WIDTH):
                store(p.product + j, 0.0)
            combine(p.data, p.n, None, p.m, p.known, 1.0, p.n, p.product)
    return p.product


@inlined
def _tallied(sums: tuple[Lanes, Lanes], entries: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    return sums[0] + entries * entries, sums[1] + entries * y


@step
def survey(p: View) -> None:
    """In one pass, find the columns' norms and ``A.T @ y``. Both start as zeros, and are padded."""
    m, n = p.m, p.n
    copy(p.y, m, p.known)
    if p.by_column:
        gap, whole = (n + 3) >> 2, m & -WIDTH
        for j in range(gap):
            places = j, min(j + gap, n - 1), min(j + 2 * gap, n - 1), min(j + 3 * gap, n - 1)
            a, b, c, d = four_rows(p.data, m, None, *places)
            q = r = s = t = splat(0.0), splat(0.0)
            for i in range(0, whole, WIDTH):
                y = load(p.known + i)
                q, r = _tallied(q, load(a + i), y), _tallied(r, load(b + i), y)
                s, t = _tallied(s, load(c + i), y), _tallied(t, load(d + i), y)
            sums, y = (q, r, s, t), load(p.known + whole, m - whole)
            for k in range(4):
                last = load(p.data + (m * places[k] + whole), m - whole)
                squares, products = _tallied(sums[k], last, y)
                p.norms[places[k]], p.product[places[k]] = sqrt(total(squares)), total(products)
        return
    for i in range(0, m, 2):
        a, b, both = p.data + n * i, p.data + n * min(i + 1, m - 1), i + 1 < m
        for j in range(0, n, WIDTH):
            u, v = load(a + j, n - j), load(b + j, n - j if both else 0)
            store(p.norms + j, load(p.norms + j) + u * u + v * v)
            store(p.product + j, load(p.product + j) + p.known[i] * u + p.known[i + 1] * v)
    for j in range(n):
        p.norms[j] = sqrt(p.norms[j])


@step
def steepest(p: View) -> float:
    """The largest cost of moving ``A x`` by one along a column."""
    costs = splat(0.0)
    for j in range(0, p.n, WIDTH):
        norm = load(p.norms + j, p.n - j)
        costs = larger(where(norm > 0.0, load(p.weights + j, p.n - j) / norm, 0.0), costs)
    return greatest(costs)


@step
def copy_columns(p: View, places: Places, count: int, out: Pointer) -> None:
    """Copy the columns at ``places`` into rows of length m."""
    if p.by_column:
        for k in range(count):
            copy(p.data + p.m * places[k], p.m, out + p.m * k)
        return
    for i in range(0, p.m, 4):
        j, k, h = min(i + 1, p.m - 1), min(i + 2, p.m - 1), min(i + 3, p.m - 1)
        a, b, c, d = four_rows(p.data, p.n, None, i, j, k, h)
        for place in range(count):
            row, column = out + p.m * place, places[place]
            row[i], row[j], row[k], row[h] = a[column], b[column], c[column], d[column]


@step
def subtract_image(p: View, x: Pointer, support: Places, values: Pointer, out: Pointer) -> int:
    """Take ``A @ x`` from ``out``. List and count the support of ``x``. ``values`` is spare."""
    count = nonzeros(x, p.n, support)
    if p.by_column:
        for k in range(count):
            values[k] = x[support[k]]
        combine(p.data, p.m, support, count, values, -1.0, p.m, out)
    elif 8 * count > p.n:
        for i in range(p.m):
            image = splat(0.0)
            for j in range(0, p.n, WIDTH):
                image += load(p.data + (p.n * i + j), p.n - j) * load(x + j, p.n - j)
            out[i] -= total(image)
    else:
        for k in range(count):
            for i in range(p.m):
                out[i] -= x[support[k]] * p.data[p.n * i + support[k]]
    return count
