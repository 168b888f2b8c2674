"""Gaussian elimination of some *leading* columns from ``A x = y``.

With the rows in their pivots' ``order``, those columns are ``L U``, where U has a unit diagonal.
The rows without a pivot are left as equations in the other columns alone. The work goes by panels
of sixteen columns, as in `blocks`; the factors stay in A's own rows, so only a panel's are swapped.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..jit import inlined, kernel, merged, step
from .active.active_set import FIRM, ROUNDING, snap
from .algebra.blocks import WIDE, product
from .algebra.dense import copy, length, subtract
from .algebra.shuffles import Eight, transposed
from .lanes import (
    WIDTH,
    Places,
    Pointer,
    aligned,
    first,
    keep,
    load,
    padded,
    pointer,
    splat,
    store,
    total,
    where,
)
from .queries import SPARE
from .view import Fields, View, copy_columns, subtract_image, view_of


class Factors(NamedTuple):
    m: int
    pitch: int
    rows: Pointer  # L and U together, by row of A
    inverse: Pointer  # of L's diagonal, and 1 past it
    order: Places  # the row of A at each position
    position: Places  # of each row of A


@inlined
def _pitch(leading: int) -> int:
    """Whole panels, and an odd number of cache lines."""
    return ((leading + WIDE - 1) & -WIDE) + WIDTH


@inlined
def _factors_in(p: View, floats: Floats, integers: Ints, leading: int) -> Factors:
    """The first n integers list the columns, the leading ones first."""
    m, inverse, order = p.m, aligned(pointer(floats)), pointer(integers) + p.n
    return Factors(m, _pitch(leading), inverse + padded(m), inverse, order, order + padded(m))


@inlined
def _row(f: Factors, position: int) -> Pointer:
    return f.rows + f.pitch * f.order[position]


@inlined
def _turned(a: Pointer, pitch: int, count: int) -> Eight:
    """The transpose of eight rows, each of ``count`` numbers and then zeros."""
    b, c, d, e = a + pitch, a + 2 * pitch, a + 3 * pitch, a + 4 * pitch
    f, g, h = e + pitch, e + 2 * pitch, e + 3 * pitch
    front = load(a, count), load(b, count), load(c, count), load(d, count)
    back = load(e, count), load(f, count), load(g, count), load(h, count)
    return transposed(front + back)


@step
def _fill(f: Factors, columns: Pointer, panel: Pointer) -> None:
    """Make a panel of sixteen columns that lie end to end."""
    m = f.m
    for half in range(0, WIDE, WIDTH):
        for i in range(0, m, WIDTH):
            rows = _turned(columns + (m * half + i), m, m - i)
            for k in range(WIDTH):
                store(panel + (WIDE * f.position[i + k] + half), rows[k])


@step
def _spill(panel: Pointer, count: int, out: Pointer) -> None:
    """Lay a panel's columns end to end. Each overruns into the next, so the last rows go first."""
    for half in range(0, WIDE, WIDTH):
        for i in range(padded(count) - WIDTH, -1, -WIDTH):
            columns = _turned(panel + (WIDE * i + half), WIDE, WIDTH)
            for k in range(WIDTH):
                store(out + (count * (half + k) + i), columns[k])


@step
def _sweep(f: Factors, done: int, panel: Pointer) -> None:
    """Do to a panel what the first pivots did to their own."""
    for i in range(0, f.m, WIDTH):
        front = _row(f, i), _row(f, i + 1), _row(f, i + 2), _row(f, i + 3)
        back = _row(f, i + 4), _row(f, i + 5), _row(f, i + 6), _row(f, i + 7)
        left = front + back
        known, block = product(left, 1, (panel, WIDE), min(i, done)), panel + WIDE * i
        for k in range(WIDTH):
            at = block + WIDE * k
            store(at, load(at) - known[k][0])
            store(at + WIDTH, load(at + WIDTH) - known[k][1])
        if i < done:
            for k in range(WIDTH):
                at, shares = block + WIDE * k, left[k] + i
                a, b = load(at), load(at + WIDTH)
                for h in range(k):
                    a -= shares[h] * load(block + WIDE * h)
                    b -= shares[h] * load(block + (WIDE * h + WIDTH))
                store(at, f.inverse[i + k] * a)
                store(at + WIDTH, f.inverse[i + k] * b)


@merged
def _pivot(f: Factors, here: int, lane: int, panel: Pointer) -> float:
    """Eliminate a panel's column below position ``here``. Return the size of its pivot."""
    best, size = here, 0.0
    for i in range(here, f.m):
        if abs(panel[WIDE * i + lane]) > size:
            best, size = i, abs(panel[WIDE * i + lane])
    f.order[here], f.order[best] = f.order[best], f.order[here]
    f.position[f.order[here]], f.position[f.order[best]] = here, best
    top, other = panel + WIDE * here, panel + WIDE * best
    f.inverse[here] = inverse = 1 / other[lane]
    a, b = load(other), load(other + WIDTH)
    store(other, load(top))
    store(other + WIDTH, load(top + WIDTH))
    earlier, earlier_too = first(lane + 1), first(lane + 1 - WIDTH)
    store(top, where(earlier, a, inverse * a))
    store(top + WIDTH, where(earlier_too, b, inverse * b))
    a, b = where(earlier, 0.0, inverse * a), where(earlier_too, 0.0, inverse * b)
    for i in range(here + 1, f.m):
        at = panel + WIDE * i
        share = at[lane]
        store(at, load(at) - share * a)
        store(at + WIDTH, load(at + WIDTH) - share * b)
    return size


@step
def _inner(a: Pointer, b: Pointer, count: int) -> float:
    sums = splat(0.0)
    for i in range(0, count, WIDTH):
        sums += load(a + i, count - i) * load(b + i, count - i)
    return total(sums)


@step
def _forward(f: Factors, leading: int, vector: Pointer, count: int, out: Pointer) -> None:
    """`_sweep` for the first positions of one vector."""
    for i in range(count):
        out[i] = (vector[f.order[i]] - _inner(_row(f, i), out, min(i, leading))) * f.inverse[i]


@merged
def _eliminate(p: View, f: Factors, places: Places, leading: int, out: Pointer) -> bool:
    """Factorise the leading columns, if they are plainly independent. Write out the others'."""
    m, rest, panel = p.m, p.m - leading, f.rows + f.pitch * padded(p.m)
    columns, start = panel + WIDE * padded(m), 0
    for i in range(padded(m)):
        f.order[i], f.position[i], f.inverse[i] = i, i, 1.0
    while start < p.n:
        width = min(WIDE, (leading if start < leading else p.n) - start)
        copy_columns(p, places + start, width, columns)
        for i in range(m * width, m * WIDE):
            columns[i] = 0.0
        _fill(f, columns, panel)
        _sweep(f, min(start, leading), panel)
        if start < leading:
            for lane in range(width):
                if not _pivot(f, start + lane, lane, panel) > FIRM * p.norms[places[start + lane]]:
                    return False
            for i in range(padded(m)):
                store(_row(f, i) + start, load(panel + WIDE * i))
                store(_row(f, i) + (start + WIDTH), load(panel + (WIDE * i + WIDTH)))
        else:
            _spill(panel + WIDE * leading, rest, out + rest * (start - leading))
        start += width
    return True


@kernel
def reduce(fields: Fields, chosen: Bools, leading: int) -> tuple[bool, Fields, Floats, Ints]:
    """Eliminate the ``chosen`` columns of basis pursuit, which number ``leading`` and fewer than m.

    Return whether they are plainly independent, the smaller program, and what `restore` needs.
    """
    p = view_of(fields)
    m, n = p.m - leading, p.n - leading
    floats = np.empty(WIDTH + padded(p.m) * (1 + _pitch(leading) + 2 * WIDE))
    integers: Ints = np.empty(p.n + 2 * padded(p.m), np.int64)
    data, y, terms = np.empty((n + WIDE + WIDTH, m)), np.empty(p.m), np.empty((4, n))
    f, places, others = _factors_in(p, floats, integers, leading), pointer(integers), 0
    for j in range(p.n):
        if chosen[j]:
            places[j - others] = j
        else:
            places[leading + others] = j
            terms[0, others], terms[1, others] = p.weights[j], p.linear[j]
            terms[2, others], terms[3, others] = p.low[j], p.high[j]
            others += 1
    firm = _eliminate(p, f, places, leading, pointer(data))
    _forward(f, leading, p.y, p.m if firm else 0, pointer(y))
    if firm and length(pointer(y) + leading, m) < ROUNDING * length(p.y, p.m):
        for i in range(p.m):  # The leading columns fit y by themselves.
            y[i] = 0.0
    norms, memo = np.zeros(n + SPARE)[:n], np.zeros(m + n + 2 * SPARE)
    weights, linear, low, high = terms[0], terms[1], terms[2], terms[3]
    smaller = data[:n], True, norms, y[leading:], weights, linear, low, high, memo, 0.0, 0.0, 0.0
    return firm, smaller, floats, integers


@kernel
def restore(
    fields: Fields, floats: Floats, integers: Ints, values: Floats, dual: Floats
) -> tuple[Floats, Floats]:
    """The whole x and dual vector, from those of the smaller program."""
    p = view_of(fields)
    m, leading, places = p.m, p.m - len(dual), pointer(integers)
    f = _factors_in(p, floats, integers, leading)
    x, whole, room = np.zeros(p.n), np.empty(m), np.empty(2 * padded(m) + p.n)
    support: Ints = np.empty(p.n, np.int64)
    misfit = pointer(room)
    solved = misfit + padded(m)
    for k in range(len(values)):
        x[places[leading + k]] = values[k]
    copy(p.y, m, misfit)
    subtract_image(p, pointer(x), pointer(support), solved, misfit)
    _forward(f, leading, misfit, leading, solved)
    for i in range(leading - 1, -1, -1):
        solved[i] -= _inner(_row(f, i) + (i + 1), solved + (i + 1), leading - i - 1)
        x[places[i]] = solved[i]
    snap(p, pointer(x))

    for i in range(m):  # The dual vector is orthogonal to L's columns.
        solved[i] = 0.0 if i < leading else dual[i - leading]
    for i in range(m - 1, -1, -1):
        whole[f.order[i]] = share = solved[i] * f.inverse[i]
        subtract(share, _row(f, i), min(i, leading), solved)
    keep(room)
    keep(support)
    return x, whole
