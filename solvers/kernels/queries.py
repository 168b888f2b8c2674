"""What Python asks about a program: whether it is sound, its scale, and its columns."""

from math import inf

import numpy as np

from ..arrays import Floats, Ints
from ..jit import kernel, lean_kernel
from .algebra.dense import length
from .lanes import WIDTH, pointer
from .view import Fields, copy_columns, steepest, survey, view_of

SPARE = WIDTH  # numbers that a kernel may write past the end of a vector
LARGEST = 1e100  # a column's norm: squares of such numbers must not overflow or vanish


@kernel
def steepest_cost(fields: Fields) -> float:
    return steepest(view_of(fields))


@lean_kernel
def inspect(fields: Fields, fresh: bool) -> tuple[bool, bool, bool]:
    """Whether ``A``, ``y`` and the rest are each in order. A ``fresh`` matrix gets its norms."""
    p = view_of(fields)
    if fresh:
        survey(p)
    across, down = (p.m, 1) if p.by_column else (1, p.n)
    usable, least, sound = True, inf, True
    for j in range(p.n):
        usable &= p.norms[j] < LARGEST
        least = min(least, p.norms[j])
        sound &= (p.weights[j] >= 0) & (p.weights[j] + abs(p.linear[j]) < inf)
        sound &= (p.low[j] <= p.high[j]) & (p.low[j] < inf) & (p.high[j] > -inf)
    for j in range(p.n if least < 1 / LARGEST else 0):
        for i in range(p.m if p.norms[j] < 1 / LARGEST else 0):
            usable &= p.data[across * j + down * i] == 0
    size = length(p.y, p.m)
    measurable = size < LARGEST
    for i in range(p.m if size < 1 / LARGEST else 0):
        measurable &= p.y[i] == 0
    return usable, measurable, sound


@kernel
def scaled_columns(fields: Fields, places: Ints, scale: Floats) -> Floats:
    """The scaled columns at ``places``, as rows."""
    p = view_of(fields)
    out = np.empty((len(places) + WIDTH, p.m))
    copy_columns(p, pointer(places), len(places), pointer(out))
    for k in range(len(places)):
        for i in range(p.m):
            out[k, i] *= scale[places[k]]
    return out[: len(places)]
