"""Greedy baselines that are told the sparsity."""

from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Ints, Shorts
from .dense import combine, copy, dots, length, subtract
from .face import RANK
from .jit import kernel, step
from .lanes import Places, Pointer, keep, padded, pointer, short_dot
from .problem import Fields, Problem, gather, problem_of
from .program import InputError, Matrix, Program, checked_count, checked_program
from .ranking import EQUAL, largest
from .recovery import Recovery

NEGLIGIBLE = 1e-12  # of ||y||
UNIT = 32_000  # Two vectors of this length have entries of 16 bits and a product of 32.


def _checked(A: ArrayLike | Matrix, y: ArrayLike, k: int) -> tuple[Program, int]:
    program, count = checked_program(A, y), checked_count("k", k)
    if count > len(program.norms):
        raise InputError(f"k={k} must not exceed the {len(program.norms)} columns of A")
    return program, min(count, len(program.y))


@kernel
def _estimate(fields: Fields, support: Ints, values: Floats) -> Floats:
    p = problem_of(fields)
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
def _finalists(p: Problem, coarse: Shorts, residual: Pointer, places: Places) -> int:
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
def _pursue(fields: Fields, steps: int) -> tuple[Ints, Floats]:
    p = problem_of(fields)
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
            gather(p, pointer(places) + k, 1, direction)
            dots(direction, pitch, None, 1, residual, m, overlaps)
            if abs(overlaps[0]) > (1 + EQUAL) * fit * p.norms[places[k]]:  # The first of equals.
                best, fit = places[k], abs(overlaps[0]) / p.norms[places[k]]
        if best < 0:
            break
        support[size] = best
        gather(p, pointer(support) + size, 1, direction)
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


def _least_squares(columns: Floats, y: Floats) -> Floats:
    """On unit columns, in rows: by the normal equations if they are well conditioned."""
    from scipy.linalg import lapack, lstsq  # Slow to import, and a sweep's driver needs none of it.

    factor, values, failed = lapack.dposv(columns @ columns.T, columns @ y, overwrite_a=True)
    if failed or factor.diagonal().min() < 0.1:
        values = lstsq(columns.T, y, RANK, lapack_driver="gelsy", check_finite=False)[0]
    return np.asarray(values)


def omp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int) -> Recovery:
    """Orthogonal matching pursuit: ``k`` times, add the column that best fits the residual.

    Examples
    --------
    >>> omp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    program, steps = _checked(A, y, k)
    return Recovery(_estimate(program[:], *_pursue(program[:], steps)))


def htp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int, max_rounds: int = 100) -> Recovery:
    """Hard thresholding pursuit (Foucart), with a unit step on unit columns.

    Each round keeps the ``k`` largest entries after a gradient step, and fits them by least
    squares. It stops when a support comes round again.

    Examples
    --------
    >>> htp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    program, size = _checked(A, y, k)
    matrix, measurements = program.matrix, program.y
    columns, lengths, residual = matrix.A.T, matrix.lengths, measurements
    support, values, seen = np.zeros(0, np.int64), np.zeros(0), set[bytes]()
    for _ in range(checked_count("max_rounds", max_rounds)):
        stepped = columns @ residual / lengths
        stepped[support] += values
        chosen = largest(stepped, size)
        if chosen.tobytes() in seen:
            break
        seen.add(chosen.tobytes())
        support, unit = chosen, columns[chosen] / lengths[chosen, None]
        values = _least_squares(unit, measurements)
        residual = measurements - values @ unit
    return Recovery(_estimate(program[:], support, values / lengths[support]))
