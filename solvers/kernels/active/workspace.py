"""The active set's memory: one block of numbers and one of integers, which outlive a solve."""

from functools import lru_cache

import numpy as np

from ...arrays import Floats, Ints
from ...jit import inlined, kernel
from ..algebra.factor import factor_floats, factor_in, stride_for
from ..lanes import WIDTH, Places, Pointer, aligned, padded
from ..view import View
from .free_set import FreeSet
from .shortlist import LONGEST, Shortlist

FREE_ROWS = 7  # of `FreeSet` that go by position; they lie together, from `value` on


@lru_cache(64)
@kernel
def _sizes(m: int, n: int, by_column: bool) -> tuple[int, int]:
    capacity = min(m, n)
    lists = 4 * (LONGEST + WIDTH) + 5 * WIDTH + (padded(n) + LONGEST)
    lists += 0 if by_column else m * min(n, LONGEST)
    floats = FREE_ROWS * stride_for(capacity) + padded(m) + lists + factor_floats(m, capacity)
    return floats, 2 * capacity + 4 * WIDTH + 2 * LONGEST + n


def allocate(m: int, n: int, by_column: bool) -> tuple[Floats, Ints]:
    """Memory for `active_set.attempt`, little of which a sparse solution touches.

    The first integer is the number of free coordinates, and must start as zero.
    """
    floats, integers = _sizes(m, n, by_column)
    return np.empty(floats), np.zeros(integers, np.int64)


@inlined
def lay_out(p: View, x: Pointer, floats: Pointer, integers: Places) -> tuple[FreeSet, Shortlist]:
    capacity = min(p.m, p.n)
    rows, stride, span = aligned(floats), stride_for(capacity), LONGEST + WIDTH
    residual = rows + FREE_ROWS * stride
    lists = residual + padded(p.m)
    lanes = lists + 4 * span
    factor = lanes + (4 * WIDTH + padded(p.n) + LONGEST)
    chosen = integers + (1 + 2 * capacity)
    columns = p.data if p.by_column else factor + factor_floats(p.m, capacity)
    free = FreeSet(
        factor=factor_in(factor, integers + 1, p.m, capacity),
        x=x,
        residual=residual,
        coordinate=integers + (1 + capacity),
        value=rows,
        moved=rows + stride,
        slope=rows + 2 * stride,
        floor=rows + 3 * stride,
        ceiling=rows + 4 * stride,
        pending=rows + 5 * stride,
        direction=rows + 6 * stride,
        pulls=lanes,
    )
    return free, Shortlist(
        coordinates=chosen + (2 * WIDTH + LONGEST),
        places=chosen + 2 * WIDTH,
        columns=columns,
        pulls=lists,
        signs=lists + span,
        bars=lists + 2 * span,
        scales=lists + 3 * span,
        scores=lanes + 4 * WIDTH,
        chosen=chosen,
        by_lane=lanes + WIDTH,
    )
