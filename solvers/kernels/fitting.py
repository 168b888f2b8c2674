"""Least squares on a set of unit columns, with a Cholesky factor that follows the set.

The factor is kept up to the first column that leaves. So the columns with the largest entries,
which are the likeliest to stay, go first.
"""

from typing import NamedTuple

from ..jit import inlined, step
from .blocks import WIDE, add_product, eliminate
from .dense import copy, subtract
from .factor import Factor, backward, factor_floats, factor_in, forward
from .lanes import WIDTH, Places, Pointer, padded
from .units import Units, add_image, fill_panel, inner, overlaps, redirect, zero

DEPENDENT = 1e-5  # A unit column this near the span of others is beyond the normal equations.
DELICATE = 0.1  # With one this near, their solution is refined.
STATIONARY = 1e-15  # the gradient, as a share of ||y||, at which conjugate gradients stop


class Fitter(NamedTuple):
    factor: Factor  # Its room for columns holds them in panels.
    size: Places  # one number
    order: Places  # the factor's columns
    placed: Places
    values: Pointer
    direction: Pointer
    image: Pointer


@inlined
def fitter_room(u: Units, most: int) -> tuple[int, int]:
    """How many floats and integers it takes to fit up to ``most`` columns."""
    return 3 * u.pitch + factor_floats(u.m, min(most, u.m) + WIDE), 1 + 2 * u.n


@inlined
def fitter_in(u: Units, most: int, floats: Pointer, integers: Places) -> Fitter:
    """Both start as zeros."""
    factor = factor_in(floats + 3 * u.pitch, integers, u.m, min(most, u.m) + WIDE)
    order, placed = integers + 1, integers + (1 + u.n)
    return Fitter(factor, integers, order, placed, floats, floats + u.pitch, floats + 2 * u.pitch)


@step
def _arrange(n: int, f: Fitter, marks: Places, x: Pointer) -> tuple[int, int]:
    """Put the marked columns in order. Count those whose factor stands, and all."""
    kept = 0
    while kept < f.size[0] and marks[f.order[kept]]:
        kept += 1
    kept = count = kept & -WIDE
    for i in range(kept):
        f.placed[f.order[i]] = 1
    for j in range(n):
        if marks[j] > f.placed[j]:
            place, count = count, count + 1
            while place > kept and abs(x[f.order[place - 1]]) < abs(x[j]):
                f.order[place], place = f.order[place - 1], place - 1
            f.order[place] = j
        f.placed[j] = 0
    return kept, count


@step
def _extend(u: Units, f: Fitter, kept: int, count: int) -> float:
    """Factorise the further columns. Give the least distance of one from the span of others."""
    factor, pitch, stride = f.factor, padded(u.m), f.factor.stride
    zero(factor.inverse + kept, count - kept)
    for j in range(kept, count, WIDE):
        right, above = factor.columns + pitch * j, factor.triangle + j
        fill_panel(u, f.order + j, count - j, right)
        for i in range(0, min(j + WIDE, count), WIDTH):
            left, block = factor.columns + (pitch * (i & -WIDE) + i % WIDE), above + stride * i
            for row in range(WIDTH):
                zero(block + stride * row, WIDE)
            add_product((left, WIDE), (right, WIDE), u.m, 1.0, (block, stride))
            eliminate(factor, count, i, above, stride, 1e-30 if i >= j else 0.0)
    largest = 1.0
    for i in range(count):
        if not factor.inverse[i] <= 1 / DEPENDENT:
            return 0.0
        largest = max(largest, factor.inverse[i])
    return 1 / largest


@step
def _least_norm(u: Units, f: Fitter, count: int, x: Pointer, residual: Pointer) -> None:
    """By conjugate gradients from zero, which never leave the span of the rows."""
    before = 1.0
    zero(f.values, count)
    zero(f.direction, count)
    for _ in range(20 + 5 * count):
        overlaps(u, f.order, count, residual, f.values)
        squared = inner(f.values, f.values, count)
        if not squared > count * (STATIONARY * u.size) ** 2:
            break
        redirect(f.values, squared / before, count, f.direction)
        zero(f.image, u.m)
        add_image(u, f.order, count, f.direction, 1.0, f.image)
        reach, before = squared / inner(f.image, f.image, u.m), squared
        subtract(reach, f.image, u.m, residual)
        for i in range(count):
            x[f.order[i]] += reach * f.direction[i]


@step
def fit(u: Units, f: Fitter, marks: Places, x: Pointer, residual: Pointer) -> None:
    """Replace x by the best fit to y with the marked columns; of several, that of least norm."""
    kept, count = _arrange(u.n, f, marks, x)
    pivot = _extend(u, f, kept, count) if count <= u.m else 0.0
    f.size[0] = count if pivot else 0
    zero(x, u.n)
    copy(u.y, u.m, residual)
    if not pivot:
        _least_norm(u, f, count, x, residual)
        return
    for _ in range(3 if pivot < DELICATE else 1):
        zero(f.values, count)
        overlaps(u, f.order, count, residual, f.values)
        forward(f.factor, count, f.values)
        backward(f.factor, count, f.values, f.values)
        add_image(u, f.order, count, f.values, -1.0, residual)
        for i in range(count):
            x[f.order[i]] += f.values[i]
