"""The operations of `loops`, for a real matrix that is stored by column. Outputs come last."""

from math import inf, nan, sqrt
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...equality import EQUAL
from ...jit import allocating, inlined, merged, operation, step
from ..algebra.dense import copy, dots, four_rows, nonzeros, subtract
from ..algebra.selection import cut_of, mark_from
from ..lanes import (
    WIDTH,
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
from ..queries import LARGEST
from ..rough import Rough, narrow, rough_column, rough_combine, rough_dots, rough_in, rough_singles
from . import units
from .fitting import Fitter, factorise, fitter_in, fitter_room, solve
from .units import Units, inner, units_floats, unscaled, vector, zero

DELICATE = 0.1  # With a column this near the span of others, the normal equations are refined.
REMEMBERED = 1024  # supports


class Vector(NamedTuple):
    start: Pointer
    length: int


class Stored(NamedTuple):
    y: Vector
    size: float  # of y
    stretch: float  # the most that a column's slope changes when the residual moves by one
    tally: Places  # one number: the support's size
    support: Places
    marks: Pointer  # 1 on the support, and 0 off it
    places: Places
    spare: Pointer
    history: Places
    rough: Rough
    u: Units
    fitter: Fitter


@inlined
def _four_norms(a: Pointer, b: Pointer, c: Pointer, d: Pointer, m: int) -> tuple[float, ...]:
    p = q = r = s = splat(0.0)
    for i in range(0, m, WIDTH):
        e, f, g, h = load(a + i, m - i), load(b + i, m - i), load(c + i, m - i), load(d + i, m - i)
        p, q, r, s = p + e * e, q + f * f, r + g * g, s + h * h
    return sqrt(total(p)), sqrt(total(q)), sqrt(total(r)), sqrt(total(s))


@merged
def _measure(u: Units, norms: Pointer, checked: bool, copied: Rough) -> bool:
    """Set the scales and fill the copy, in one pass. Say whether all lengths are in order."""
    gap, last, plain = (u.n + 3) >> 2, u.n - 1, 1 / LARGEST < u.size < LARGEST
    for i in range(gap):
        places = i, min(i + gap, last), min(i + 2 * gap, last), min(i + 3 * gap, last)
        a, b, c, d = four_rows(u.data, u.m, None, i, places[1], places[2], places[3])
        found = _four_norms(a, b, c, d, 0 if checked else u.m)
        for k in range(4):
            norm = norms[places[k]] if checked else found[k]
            u.scales[places[k]] = 1 / norm if norm > 0 else 0.0
            plain &= 1 / LARGEST < norm < LARGEST
        for k in range(4 if copied.n else 0):
            j = places[k]
            narrow(copied, u.scales[j], u.data + u.m * j, rough_column(copied, j))
    return plain or checked


@allocating
def stored_for(
    data: Floats, norms: Floats, y: Floats, most: int, rough: bool
) -> tuple[Stored, Any]:
    """A space that can fit ``most`` columns, and its memory, which the caller must `keep`.

    If the ``norms`` are empty, nothing has been checked, and they are found on the way. The size is
    then NaN unless y and every column have a length that is plainly in order.
    """
    n, m = data.shape
    start, (floats, integers) = units_floats(m, n), fitter_room(m, n, most)
    numbers, span = np.empty(start + floats), n + WIDTH
    lists: Ints = np.empty(1 + 2 * span + REMEMBERED + integers, np.int64)
    singles = np.empty(rough_singles(m, n if rough else 0), np.float32)
    u = unscaled(pointer(data), pointer(y), m, n, pointer(numbers))
    zero(u.scales, n)
    zero(vector(u, 8), n)
    copied = rough_in(pointer(singles), m, n if rough else 0, True)
    plain = _measure(u, pointer(norms), len(norms) > 0, copied)
    count = pointer(lists)
    history = count + (1 + 2 * span)
    space = Stored(
        y=Vector(u.y, m),
        size=u.size if plain else nan,
        stretch=1.0,
        tally=count,
        support=count + 1,
        marks=vector(u, 8),
        places=count + (1 + span),
        spare=vector(u, 9),
        history=history,
        rough=copied,
        u=u,
        fitter=fitter_in(m, n, most, pointer(numbers) + start, history + REMEMBERED),
    )
    return space, (numbers, lists, singles)


@operation
def zero_signal(s: Stored, number: int) -> Vector:
    """Zeros in the shape of x. Vectors that are in use together need different numbers, below 8."""
    zero(vector(s.u, number), s.u.n)
    return Vector(vector(s.u, number), s.u.n)


@operation
def zero_data(s: Stored, number: int) -> Vector:
    """The same, in the shape of y."""
    zero(vector(s.u, number), s.u.m)
    return Vector(vector(s.u, number), s.u.m)


@operation
def put(s: Stored, v: Vector, out: Vector) -> None:
    copy(v.start, v.length, out.start)


@operation
def add(s: Stored, share: float, v: Vector, out: Vector) -> None:
    subtract(-share, v.start, padded(v.length), out.start)


@operation
def scale(s: Stored, share: float, out: Vector) -> None:
    for i in range(0, out.length, WIDTH):
        store(out.start + i, share * load(out.start + i))


@operation
def dot(s: Stored, a: Vector, b: Vector) -> float:
    return inner(a.start, b.start, a.length)


@operation
def gradient(s: Stored, residual: Vector, out: Vector) -> None:
    """``A.T @ residual``."""
    dots(s.u.data, s.u.m, None, s.u.n, residual.start, s.u.m, out.start)
    for j in range(0, s.u.n, WIDTH):
        store(out.start + j, load(out.start + j) * load(s.u.scales + j))


@operation
def rough_gradient(s: Stored, residual: Vector, out: Vector) -> None:
    rough_dots(s.rough, residual.start, out.start)


@operation
def overlaps(s: Stored, residual: Vector, out: Vector) -> None:
    """The gradient on the support, and zero off it."""
    units.overlaps(s.u, s.support, s.tally[0], residual.start, s.spare)
    zero(out.start, s.u.n)
    for i in range(s.tally[0]):
        out.start[s.support[i]] = s.spare[i]


@step
def _gather(v: Vector, places: Places, values: Pointer) -> int:
    """List the nonzeros. There are many, so this does without a branch for each."""
    count = 0
    for j in range(v.length):
        places[count] = j
        count += v.start[j] != 0
    for i in range(count):
        values[i] = v.start[places[i]]
    return count


@operation
def add_image(s: Stored, sign: float, v: Vector, out: Vector) -> None:
    """Add ``sign * A @ v``, for a sparse v."""
    units.add_image(s.u, s.places, _gather(v, s.places, s.spare), s.spare, sign, out.start)


@operation
def add_rough_image(s: Stored, sign: float, v: Vector, out: Vector) -> None:
    rough_combine(s.rough, s.places, _gather(v, s.places, s.spare), s.spare, sign, out.start)


@step
def _mark(s: Stored, sizes: Pointer, count: int, doubt: float, widens: bool) -> bool:
    """Mark the largest sizes, and say so, unless errors of half the ``doubt`` could matter."""
    n, count, near = s.u.n, min(count, s.u.n), 0
    cut, top = cut_of(sizes, n, count)
    for j in range(0, n, WIDTH):
        near += tally(load(sizes + j) >= cut - doubt - EQUAL * top)
    if near > count or cut == 0:
        if doubt > 0:
            return False
        mark_from(sizes, n, count, cut, top, s.places)
        for j in range(n):
            sizes[j], cut = s.places[j], 1.0
    for j in range(0, n, WIDTH):
        others = load(s.marks + j) if widens else splat(0.0)
        store(s.marks + j, where(load(sizes + j) >= cut, 1.0, others))
    s.tally[0] = nonzeros(s.marks, n, s.support)
    return True


@step
def _sizes(share: float, x: Vector, slope: Pointer, out: Pointer) -> Pointer:
    for j in range(0, x.length, WIDTH):
        store(out + j, abs(share * load(x.start + j) + load(slope + j, x.length - j)))
    return out


@operation
def choose(s: Stored, v: Vector, count: int) -> None:
    """Make the ``count`` largest entries the support; the first of equals."""
    _mark(s, _sizes(0.0, v, v.start, s.spare), count, 0.0, False)


@operation
def choose_ahead(
    s: Stored, share: float, x: Vector, residual: Vector, count: int, widens: bool
) -> None:
    """The same for ``share * x + A.T @ residual``. If it ``widens``, they join the support.

    The rough gradient decides where it leaves no doubt.
    """
    doubt = 2 * rough_dots(s.rough, residual.start, s.spare)
    if not _mark(s, _sizes(share, x, s.spare, s.spare), count, doubt, widens):
        gradient(s, residual, Vector(s.spare, s.u.n))
        _mark(s, _sizes(share, x, s.spare, s.spare), count, 0.0, widens)


@operation
def restrict(s: Stored, out: Vector) -> None:
    """Zero it off the support."""
    for j in range(0, out.length, WIDTH):
        store(out.start + j, load(s.marks + j) * load(out.start + j))


@operation
def largest_outside(s: Stored, v: Vector) -> float:
    sizes = splat(0.0)
    for j in range(0, v.length, WIDTH):
        sizes = larger(where(load(s.marks + j) == 0.0, abs(load(v.start + j)), 0.0), sizes)
    return greatest(sizes)


@operation
def smallest_inside(s: Stored, x: Vector, reach: float, move: Vector) -> float:
    """The least size of ``x + reach * move`` on the support."""
    least = inf
    for i in range(s.tally[0]):
        least = min(least, abs(x.start[s.support[i]] + reach * move.start[s.support[i]]))
    return least


@operation
def repeats(s: Stored, rounds: int) -> bool:
    """Whether an earlier round had this support, by a hash of 64 bits."""
    code, seen = 0, False
    for i in range(s.tally[0]):
        code = (code ^ (code >> 29) ^ (s.support[i] + 1)) * 0x5851F42D4C957F2D
    for i in range(min(rounds, REMEMBERED)):
        seen |= s.history[i] == code
    s.history[rounds % REMEMBERED] = code
    return seen


@operation
def shrink(s: Stored, slope: Vector, cut: float, x: Vector, move: Vector, z: Vector) -> int:
    """Replace x by ``x + slope``, soft-thresholded, and z by Onsager's term. Count nonzeros."""
    count = 0
    for j in range(0, x.length, WIDTH):
        seen = load(x.start + j) + load(slope.start + j)
        kept = larger(seen - cut, 0.0) - larger(-seen - cut, 0.0)
        store(move.start + j, kept - load(x.start + j))
        store(x.start + j, kept)
        count += tally(abs(kept) > 0.0)
    scale(s, count / s.u.m, z)
    return count


@operation
def fit_directly(s: Stored, x: Vector) -> bool:
    """Least squares on the support, if its columns are clearly independent. Say whether."""
    u, f, count, values, residual = s.u, s.fitter, s.tally[0], s.spare, vector(s.u, 6)
    pivot = factorise(u, f, s.marks, s.support, count) if count <= u.m else 0.0
    if not pivot:
        return False
    zero(x.start, u.n)
    copy(u.y, u.m, residual)
    copy(f.overlaps, count, values)
    for refinement in range(3 if pivot < DELICATE else 1):
        if refinement:
            units.add_image(u, f.order, count, values, -1.0, residual)
            units.overlaps(u, f.order, count, residual, values)
        solve(f, count, values)
        for i in range(count):
            x.start[f.order[i]] += values[i]
    return True
