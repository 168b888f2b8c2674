"""The pursuits that choose k columns, fit them, and choose again. `greedy` states each method."""

from math import inf

import numpy as np

from ..arrays import Floats, Ints
from ..jit import inlined, kernel, step
from .dense import copy, length
from .fitting import fit, fitter_in, fitter_room
from .lanes import WIDTH, Places, Pointer, keep, load, pointer, store
from .matching import NEGLIGIBLE
from .selection import select
from .units import add_image, gradient, listed, restore, units_floats, units_in, vector
from .view import Fields, view_of

GIVEN, HTP, COSAMP, SUBSPACE = range(4)
PATIENCE, PROGRESS = 30, 0.999  # So many rounds must bring the least residual down to this share.
REMEMBERED = 1024  # supports


@step
def _choose(a: Pointer, b: Pointer, n: int, count: int, sizes: Pointer, marks: Places) -> None:
    """Mark the largest entries of ``a + b``."""
    for j in range(0, n, WIDTH):
        store(sizes + j, abs(load(a + j) + load(b + j)))
    select(sizes, n, count, marks)


@inlined
def _repeats(support: Places, k: int, history: Places, rounds: int) -> bool:
    """Whether a support has been seen, by a hash of 64 bits, which joins the history."""
    code, seen = 0, False
    for i in range(k):
        code = (code ^ (code >> 29) ^ (support[i] + 1)) * 0x5851F42D4C957F2D
    for i in range(min(rounds, REMEMBERED)):
        seen |= history[i] == code
    history[rounds % REMEMBERED] = code
    return seen


@kernel
def refit(fields: Fields, method: int, k: int, max_rounds: int, chosen: Ints) -> Floats:
    """``chosen`` has a mark for each column. They are the support if that is `GIVEN`."""
    p = view_of(fields)
    m, n, estimate, vectors = p.m, p.n, np.empty(p.n), np.zeros(units_floats(p))
    u = units_in(p, pointer(vectors))
    most = min(n, 3 * k if method == COSAMP else 2 * k if method == SUBSPACE else k)
    floats, integers = fitter_room(u, most)
    room = np.zeros(floats)
    lists: Ints = np.zeros(integers + n + 1 + REMEMBERED, np.int64)
    f, support = fitter_in(u, most, pointer(room), pointer(lists)), pointer(lists) + integers
    x, best, residual, slope = vector(u, 0), vector(u, 1), vector(u, 2), vector(u, 3)
    sizes, nothing, marks, history = vector(u, 4), vector(u, 5), pointer(chosen), support + (n + 1)
    copy(u.y, m, residual)
    least, waited, size = inf, 0, 0
    for rounds in range(max_rounds):
        if method != GIVEN:
            gradient(p, u, residual, slope)
            count = min(n, 2 * k) if method == COSAMP else k
            _choose(slope, x if method == HTP else nothing, n, count, sizes, marks)
        if method == COSAMP or (method == SUBSPACE and rounds):
            for i in range(size):
                marks[support[i]] = 1
            fit(u, f, marks, x, residual)
            _choose(x, nothing, n, k, sizes, marks)
        size = listed(marks, n, support)
        if method == COSAMP:
            for j in range(n):
                x[j] *= marks[j]
            for i in range(size):
                f.values[i] = x[support[i]]
            copy(u.y, m, residual)
            add_image(u, support, size, f.values, -1.0, residual)
        elif _repeats(support, size, history, rounds):
            break
        else:
            fit(u, f, marks, x, residual)
        left = length(residual, m)
        waited = 0 if left < PROGRESS * least else waited + 1
        if method == HTP or waited == 0:
            least = left
            copy(x, n, best)
        if method != HTP and (waited == PATIENCE or left <= NEGLIGIBLE * u.size):
            break
    restore(u, best, NEGLIGIBLE, pointer(estimate))
    keep(vectors)
    keep(room)
    keep(lists)
    return estimate
