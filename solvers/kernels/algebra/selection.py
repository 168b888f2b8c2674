"""Choosing the largest sizes, and the first of equals. See `ranking`."""

from typing import Any

from ...equality import EQUAL
from ...jit import step
from ..lanes import WIDTH, Pointer, greatest, larger, load, splat, tally, where


@step
def mark_from(sizes: Any, n: int, count: int, cut: float, top: float, out: Any) -> None:
    """Mark the ``count`` largest of n sizes, which run from ``cut`` to ``top``."""
    for j in range(n):
        out[j] = count > 0 and sizes[j] > cut + EQUAL * top
        count -= out[j]
    for j in range(n):
        if count > 0 and not out[j] and sizes[j] >= cut - EQUAL * top:
            out[j], count = True, count - 1


@step
def cut_of(sizes: Pointer, n: int, count: int) -> tuple[float, float]:
    """The least of the ``count`` largest sizes, by bisection, and the largest. Zeros pad them."""
    tops = splat(0.0)
    for j in range(0, n, WIDTH):
        tops = larger(load(sizes + j), tops)
    low, high = 0.0, greatest(tops)
    top, above = high, n
    while above > count and high - low > 1e-6 * EQUAL * top:
        middle, found = (low + high) / 2, 0
        for j in range(0, n, WIDTH):
            found += tally(load(sizes + j) >= middle)
        if found >= count:
            low, above = middle, found
        else:
            high = middle
    cuts = splat(-top)
    for j in range(0, n, WIDTH):
        cuts = larger(where(load(sizes + j) >= low, -load(sizes + j), -top), cuts)
    return -greatest(cuts), top
