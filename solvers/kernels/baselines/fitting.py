"""The normal equations of a changing set of unit columns.

The Gram matrix follows the set, so only the columns that join it cost any products.
"""

from typing import NamedTuple

from ...jit import inlined, merged, step
from ..algebra.blocks import WIDE, decompose, product
from ..algebra.factor import Factor, backward, factor_floats, factor_in, forward, stride_for
from ..lanes import WIDTH, Places, Pointer, aligned, first, load, padded, store, where
from .units import Units, eight_columns, fill_panel, overlaps, zero

DEPENDENT = 1e-5  # A unit column this near the span of others is beyond the normal equations.


class Fitter(NamedTuple):
    factor: Factor
    size: Places  # one number
    order: Places  # the columns
    placed: Places  # for each column of A, whether it is among them
    kept: Places
    gram: Pointer  # its upper triangle, laid out as the factor's, before the rows are scaled
    panel: Pointer
    overlaps: Pointer  # with y


@inlined
def fitter_room(m: int, n: int, most: int) -> tuple[int, int]:
    """How many floats and integers it takes to fit up to ``most`` columns."""
    stride = stride_for(min(most, m))
    return WIDTH + (stride + 1) * stride + WIDE * padded(m) + factor_floats(
        0, min(most, m)
    ), 1 + 3 * n


@inlined
def fitter_in(m: int, n: int, most: int, floats: Pointer, integers: Places) -> Fitter:
    stride, gram = stride_for(min(most, m)), aligned(floats)
    panel = gram + (stride + 1) * stride
    factor = factor_in(panel + WIDE * padded(m), integers, 0, min(most, m))
    for j in range(1 + n):
        integers[j] = 0
    placed, order, kept = integers + 1, integers + (1 + n), integers + (1 + 2 * n)
    return Fitter(factor, integers, order, placed, kept, gram, panel, gram + stride * stride)


@merged
def _drop(f: Fitter, marks: Pointer) -> int:
    """Take out the columns that are not marked, and count the others."""
    count, stride = 0, f.factor.stride
    for i in range(f.size[0]):
        stays = marks[f.order[i]] > 0
        f.placed[f.order[i]], f.kept[count] = stays, i
        count += stays
    for i in range(count if count < f.size[0] else 0):
        old = f.kept[i]
        f.order[i], f.overlaps[i] = f.order[old], f.overlaps[old]
        row, source = f.gram + stride * i, f.gram + stride * old
        for j in range(i, count):
            row[j] = source[f.kept[j]]
    return count


@step
def _extend(u: Units, f: Fitter, start: int, count: int) -> None:
    """Find the Gram matrix from this column on."""
    stride, panel = f.factor.stride, (f.panel, WIDE)
    for j in range(start, count, WIDE):
        fill_panel(u, f.order + j, count - j, f.panel)
        for i in range(0, min(j + WIDE, count), WIDTH):
            left = eight_columns(u, f.order + i, count - i)
            out = f.gram + (stride * i + j)
            if count - j <= WIDTH:  # The compiler drops the half of the product that is not used.
                rows = product(left, 1, panel, u.m)
                for k in range(WIDTH):
                    store(out + stride * k, rows[k][0])
            else:
                rows = product(left, 1, panel, u.m)
                for k in range(WIDTH):
                    store(out + stride * k, rows[k][0])
                    store(out + (stride * k + WIDTH), rows[k][1])


@step
def _cholesky(u: Units, f: Fitter, count: int) -> None:
    factor, stride = f.factor, f.factor.stride
    zero(factor.inverse, stride)
    for i in range(padded(count)):
        row, out = f.gram + stride * i, factor.triangle + stride * i
        end, share, top = (
            count if i < count else 0,
            u.scales[f.order[min(i, count - 1)]],
            i & -WIDTH,
        )
        for j in range(top, count + WIDTH, WIDTH):
            entries = share * load(row + j, end - j)
            store(out + j, where(first(i - j), 0.0, entries))
    decompose(factor, count, 1e-30)


@step
def factorise(u: Units, f: Fitter, marks: Pointer, support: Places, count: int) -> float:
    """Follow a support. Give the least distance of a column from the span of those before it."""
    kept = size = _drop(f, marks)
    for i in range(count):
        j = support[i]
        if not f.placed[j]:
            f.order[size], f.placed[j] = j, 1
            size += 1
    f.size[0] = count
    overlaps(u, f.order + kept, count - kept, u.y, f.overlaps + kept)
    _extend(u, f, kept, count)
    _cholesky(u, f, count)
    largest = 1.0
    for i in range(count):
        if not f.factor.inverse[i] <= 1 / DEPENDENT:
            return 0.0
        largest = max(largest, f.factor.inverse[i])
    return 1 / largest


@inlined
def solve(f: Fitter, count: int, values: Pointer) -> None:
    """The normal equations, in place."""
    for i in range(count, padded(count)):
        values[i] = 0.0
    forward(f.factor, count, values)
    backward(f.factor, count, values, values)
