"""The shortest way through Python for a tiny problem, whose solve costs less than the usual way.

It takes only sound, ready arrays, and answers beyond doubt. All else goes the usual way.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from .jit import entry_point
from .kernels.active.active_set import attempt
from .kernels.active.workspace import allocate
from .kernels.queries import SPARE, inspect
from .program import DOUBLE, Bounds, Matrix, Program, defaults, per_column, sides
from .solution import Solution, proved

TOY = 2500  # the most entries of A
SOUND = (True, True, True)


@lru_cache(16)
def _idle(m: int, n: int, by_column: bool) -> list[tuple[Any, ...]]:
    """The benches for a shape. A thread takes one out for as long as it works at it."""
    return []


def _bench(m: int, n: int, by_column: bool) -> tuple[Any, ...]:
    """All that solves of one shape can share: memory, default vectors and the two kernels."""
    zeros, memory = np.zeros(m + 2 * n + 3 * SPARE), allocate(m, n, by_column)
    fields = np.empty((2, 2)), by_column, *[zeros] * 7, 0.0, 0.0, 0.0
    kernels = (
        entry_point(inspect, fields, True),
        entry_point(attempt, fields, zeros, zeros, *memory, n),
    )
    return zeros, zeros[:n], zeros[n + SPARE :], *memory, *defaults(n), *kernels


def solve_toy(
    A: Any, y: Any, weights: Any, bounds: Bounds | None, penalty: float, radius: float, ratio: float
) -> Solution | None:
    """The native back end's first answer, if it will do. The three numbers have been checked."""
    if fresh := type(A) is np.ndarray:
        if A.size > TOY or A.dtype is not DOUBLE or A.ndim != 2:
            return None
        by_column = A.flags.f_contiguous
        data = A.T if by_column else A
    elif isinstance(A, Matrix) and A.data.size <= TOY:
        data, by_column, known_norms = A
    else:
        return None
    n, m = data.shape if by_column else data.shape[::-1]
    ready = type(y) is np.ndarray and y.dtype is DOUBLE and y.shape == (m,) and y.flags.carray
    if not (ready and data.flags.carray and m and n):
        return None
    idle = _idle(m, n, by_column)
    try:
        bench = idle.pop()
    except IndexError:
        bench = _bench(m, n, by_column)
    zeros, norms, memo, floats, integers, w, linear, low, high, check, solve = bench
    if bounds is not None:
        low, high = sides(bounds, n)
    if weights is not None:
        w = per_column("weights", weights, n, 1.0)
    zeros.fill(0.0)
    integers[0], norms, plain = 0, norms if fresh else known_norms, False
    fields = data, by_column, norms, y, w, linear, low, high, memo, penalty, radius, ratio
    if check(fields, fresh) == SOUND:
        x, dual = np.zeros(n), np.empty(m)
        primal_error, dual_error, plain = solve(fields, x, dual, floats, integers, n)[1]
    idle.append(bench)
    if not plain:
        return None
    stated = Program._make(fields).stated_penalty(dual) if radius else penalty or ratio
    return proved(x, primal_error, dual_error, dual, w.copy(), stated)
