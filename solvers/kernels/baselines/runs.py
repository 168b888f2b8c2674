"""Each of `loops` on a stored real matrix, from its arrays to the estimate.

All but `omp` take the arguments of `stored_for`, and give an empty estimate if those need checking.
"""

from math import isnan, nan

import numpy as np

from ...arrays import Floats, Ints
from ...jit import kernel, merged
from ..algebra.dense import nonzeros
from ..lanes import keep, pointer
from ..view import Fields, view_of
from . import loops
from .matching import NEGLIGIBLE, conclude, matching_for
from .stored import Stored, Vector, stored_for, zero_signal
from .units import restore


@merged
def _estimate(s: Stored, x: Vector, negligible: float) -> Floats:
    estimate = np.empty(s.u.n)
    restore(s.u, x.start, negligible, pointer(estimate))
    return estimate


@kernel
def omp(fields: Fields, steps: int) -> Floats:
    p = view_of(fields)
    (s, memory), estimate = matching_for(p, steps), np.zeros(p.n)
    conclude(s, loops.match(s, steps), pointer(estimate))
    keep(memory)
    return estimate


@kernel
def pursuit(data: Floats, norms: Floats, y: Floats, method: int, k: int, max_rounds: int) -> Floats:
    most = 3 * k if method == loops.COSAMP else 2 * k if method == loops.SUBSPACE else k
    s, memory = stored_for(data, norms, y, most, True)
    if isnan(s.size):
        return np.empty(0)
    estimate = _estimate(s, loops.pursue(s, method, k, max_rounds), NEGLIGIBLE)
    keep(memory)
    return estimate


@kernel
def oracle(data: Floats, norms: Floats, y: Floats, support: Ints) -> Floats:
    """It is also empty if the ``support`` has a place twice, or one that is not in x."""
    s, memory = stored_for(data, norms, y, len(support), False)
    for i in range(len(support)):
        if not 0 <= support[i] < s.u.n or s.marks[support[i]]:
            return np.empty(0)
        s.marks[support[i]] = 1.0
    if isnan(s.size):
        return np.empty(0)
    s.tally[0], x = nonzeros(s.marks, s.u.n, s.support), zero_signal(s, 0)
    loops.fit(s, x)
    estimate = _estimate(s, x, NEGLIGIBLE)
    keep(memory)
    return estimate


@kernel
def niht(data: Floats, norms: Floats, y: Floats, k: int, max_rounds: int) -> Floats:
    s, memory = stored_for(data, norms, y, 0, False)
    if isnan(s.size):
        return np.empty(0)
    estimate = _estimate(s, loops.descend(s, k, max_rounds), loops.UNRESOLVED)
    keep(memory)
    return estimate


@kernel
def amp(data: Floats, norms: Floats, y: Floats, multiple: float, max_rounds: int) -> Floats:
    s, memory = stored_for(data, norms, y, 0, True)
    if isnan(s.size):
        return np.empty(0)
    x, diverged = loops.pass_messages(s, multiple, max_rounds)
    estimate = _estimate(s, x, loops.UNRESOLVED)
    for j in range(s.u.n if diverged else 0):
        estimate[j] = nan
    keep(memory)
    return estimate
