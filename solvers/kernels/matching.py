"""Orthogonal matching pursuit, which screens the columns in 16 bits."""

from math import sqrt

import numpy as np

from ..arrays import Floats, Ints, Shorts
from ..equality import EQUAL
from ..jit import kernel, step
from .dense import combine, copy, dots, length, subtract
from .lanes import Places, Pointer, keep, padded, pointer, short_dot
from .view import Fields, View, copy_columns, view_of

NEGLIGIBLE = 1e-12  # of ||y||
UNIT = 32_000  # Two vectors of this length have entries of 16 bits and a product of 32.


@kernel
def scatter(fields: Fields, support: Ints, values: Floats) -> Floats:
    p = view_of(fields)
    x, least = np.zeros(p.n), NEGLIGIBLE * length(p.y, p.m)
    for i, j in enumerate(support):
        x[j] = values[i] if abs(values[i]) * p.norms[j] > least else 0.0
    return x


@step
def _quantise(source: Pointer, stride: int, count: int, norm: float, out: Shorts) -> None:
    """A vector, scaled to a length of `UNIT` and rounded."""
    scale = UNIT / norm if norm > 0 else 0.0
    for i in range(count):
        out[i] = np.int32(np.rint(scale * source[stride * i]))


@step
def _finalists(p: View, coarse: Shorts, residual: Pointer, places: Places) -> int:
    """List the few columns that may fit the residual best, and count them.

    They are judged by 16-bit copies, which take a quarter of the memory. The last row of ``coarse``
    is for the residual.
    """
    _quantise(residual, 1, p.m, length(residual, p.m), coarse[p.n])
    top = count = 0
    for j in range(p.n):
        places[j] = abs(short_dot(pointer(coarse[j]), pointer(coarse[p.n]), coarse.shape[1]))
        top = max(top, places[j])
    # Rounding moves a vector by at most sqrt(m) / 2, so a product by less than UNIT sqrt(m) + m.
    bar = top - 2 * int(UNIT * sqrt(p.m) + p.m)
    for j in range(p.n):
        if places[j] >= bar:
            places[count] = j
            count += 1
    return count


@kernel
def pursue(fields: Fields, steps: int) -> tuple[Ints, Floats]:
    p = view_of(fields)
    m, pitch = p.m, padded(p.m)
    coarse = np.zeros((p.n + 1, (m + 15) & -16), np.int16)
    places: Ints = np.empty(p.n, np.int64)
    support: Ints = np.empty(steps, np.int64)
    for j in range(p.n):
        if p.by_column:  # A stride that the compiler knows lets it vectorise.
            _quantise(p.data + m * j, 1, m, p.norms[j], coarse[j])
        else:
            _quantise(p.data + j, p.n, m, p.norms[j], coarse[j])
    vectors, triangle = np.zeros((steps + 1, pitch)), np.zeros((steps + 1, steps))
    values, size = np.empty(steps), 0
    basis, residual, overlaps = pointer(vectors), pointer(vectors[steps]), pointer(triangle[steps])
    copy(p.y, m, residual)
    while size < steps:
        direction = basis + pitch * size
        best, fit = -1, NEGLIGIBLE * length(p.y, m)
        for k in range(_finalists(p, coarse, residual, pointer(places))):
            copy_columns(p, pointer(places) + k, 1, direction)
            dots(direction, pitch, None, 1, residual, m, overlaps)
            if abs(overlaps[0]) > (1 + EQUAL) * fit * p.norms[places[k]]:  # The first of equals.
                best, fit = places[k], abs(overlaps[0]) / p.norms[places[k]]
        if best < 0:
            break
        support[size] = best
        copy_columns(p, pointer(support) + size, 1, direction)
        left = p.norms[best]
        for _ in range(2):  # Gram-Schmidt needs a second go if the first took most of the length.
            dots(basis, pitch, None, size, direction, m, overlaps)
            combine(basis, pitch, None, size, overlaps, -1.0, m, direction)
            for i in range(size):
                triangle[size, i] += overlaps[i]
            before, left = left, length(direction, m)
            if left > 0.7 * before:
                break
        along = 0.0
        for i in range(m):
            direction[i] /= left
            along += direction[i] * residual[i]
        subtract(along, direction, m, residual)
        values[size], triangle[size, size] = along, left
        size += 1
    keep(vectors)
    for j in range(size - 1, -1, -1):
        values[j] /= triangle[j, j]
        for i in range(j):
            values[i] -= triangle[j, i] * values[j]
    return support[:size], values[:size]
