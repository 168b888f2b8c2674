"""The operations of orthogonal matching pursuit, for a stored real matrix in either layout.

The columns are screened by 16-bit copies, which take a quarter of the memory.
"""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from ...equality import EQUAL
from ...jit import allocating, inlined, merged, operation
from ..algebra.dense import combine, copy, dots, length, subtract
from ..lanes import Places, Pointer, padded, pointer, short_dot
from ..view import View, copy_columns

NEGLIGIBLE = 1e-12  # of ||y||
UNIT = 32_000  # Two vectors of this length have entries of 16 bits and a product of 32.


class Matching(NamedTuple):
    p: View
    steps: int
    coarse: Places  # a row for each column, and one for the residual
    width: int  # of those rows
    places: Places
    support: Places
    residual: Pointer
    candidate: Pointer
    basis: Pointer  # orthonormal rows
    triangle: Pointer  # each chosen column in that basis
    overlaps: Pointer
    values: Pointer  # y in that basis


@inlined
def _quantise(source: Pointer, stride: int, count: int, norm: float, out: Places) -> None:
    """A vector, scaled to a length of `UNIT` and rounded."""
    scale = UNIT / norm if norm > 0 else 0.0
    for i in range(count):
        out[i] = np.int32(np.rint(scale * source[stride * i]))  # type: ignore[assignment]


@allocating
def matching_for(p: View, steps: int) -> tuple[Matching, Any]:
    """Room for so many ``steps``, and its memory, which the caller must `keep`."""
    m, pitch, width = p.m, padded(p.m), (p.m + 15) & -16
    shorts, lists = np.zeros((p.n + 1) * width, np.int16), np.empty(p.n + steps, np.int64)
    numbers = np.zeros((steps + 2) * (pitch + steps))
    coarse, places, residual = pointer(shorts), pointer(lists), pointer(numbers)
    for j in range(p.n):
        if p.by_column:  # A stride that the compiler knows lets it vectorise.
            _quantise(p.data + m * j, 1, m, p.norms[j], coarse + width * j)
        else:
            _quantise(p.data + j, p.n, m, p.norms[j], coarse + width * j)
    copy(p.y, m, residual)
    overlaps = residual + (steps + 2) * pitch
    space = Matching(
        p=p,
        steps=steps,
        coarse=coarse,
        width=width,
        places=places,
        support=places + p.n,
        residual=residual,
        candidate=residual + pitch,
        basis=residual + 2 * pitch,
        triangle=overlaps + 2 * steps,
        overlaps=overlaps,
        values=overlaps + steps,
    )
    return space, (shorts, lists, numbers)


@merged
def _finalists(s: Matching) -> int:
    """List the few columns that may fit the residual best, and count them."""
    p, places, last = s.p, s.places, s.coarse + s.width * s.p.n
    _quantise(s.residual, 1, p.m, length(s.residual, p.m), last)
    top = count = 0
    for j in range(p.n):
        places[j] = abs(short_dot(s.coarse + s.width * j, last, s.width))
        top = max(top, places[j])
    # Rounding moves a vector by at most sqrt(m) / 2, so a product by less than UNIT sqrt(m) + m.
    bar = top - 2 * int(UNIT * sqrt(p.m) + p.m)
    for j in range(p.n):
        if places[j] >= bar:
            places[count] = j
            count += 1
    return count


@operation
def strongest(s: Matching) -> int:
    """The column that fits the residual best, and the first of equals; -1 if none helps."""
    p, best, fit = s.p, -1, NEGLIGIBLE * length(s.p.y, s.p.m)
    for k in range(_finalists(s)):
        copy_columns(p, s.places + k, 1, s.candidate)
        dots(s.candidate, 0, None, 1, s.residual, p.m, s.overlaps)
        if abs(s.overlaps[0]) > (1 + EQUAL) * fit * p.norms[s.places[k]]:
            best, fit = s.places[k], abs(s.overlaps[0]) / p.norms[s.places[k]]
    return best


@operation
def admit(s: Matching, size: int, best: int) -> None:
    """Add a column to the ``size`` that are chosen, and take their span out of the residual."""
    m, pitch, left = s.p.m, padded(s.p.m), s.p.norms[best]
    direction, row = s.basis + pitch * size, s.triangle + s.steps * size
    s.support[size] = best
    copy_columns(s.p, s.support + size, 1, direction)
    for _ in range(2):  # Gram-Schmidt needs a second go if the first took most of the length.
        dots(s.basis, pitch, None, size, direction, m, s.overlaps)
        combine(s.basis, pitch, None, size, s.overlaps, -1.0, m, direction)
        for i in range(size):
            row[i] += s.overlaps[i]
        before, left = left, length(direction, m)
        if left > 0.7 * before:
            break
    along = 0.0
    for i in range(m):
        direction[i] /= left
        along += direction[i] * s.residual[i]
    subtract(along, direction, m, s.residual)
    s.values[size], row[size] = along, left


@merged
def conclude(s: Matching, size: int, x: Pointer) -> None:
    """Put the chosen columns' fit into an x of zeros."""
    least = NEGLIGIBLE * length(s.p.y, s.p.m)
    for j in range(size - 1, -1, -1):
        row = s.triangle + s.steps * j
        value = s.values[j] / row[j]
        for i in range(j):
            s.values[i] -= row[i] * value
        x[s.support[j]] = value if abs(value) * s.p.norms[s.support[j]] > least else 0.0
