"""Greedy baselines that are told the sparsity."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Ints
from .jit import kernel
from .program import InputError, Matrix, checked_count, checked_program
from .recovery import Recovery

NEGLIGIBLE = 1e-12  # of ||y||


def _checked(A: ArrayLike | Matrix, y: ArrayLike, k: int) -> tuple[Matrix, Floats, int]:
    program, count = checked_program(A, y), checked_count("k", k)
    matrix = program.matrix
    if count > len(matrix.norms):
        raise InputError(f"k={k} must not exceed the {len(matrix.norms)} columns of A")
    return matrix, program.y, min(count, len(program.y))


def _estimate(matrix: Matrix, y: Floats, support: Ints, values: Floats) -> Recovery:
    x = np.zeros(len(matrix.norms))
    x[support] = values * (np.abs(values) * matrix.norms[support] > NEGLIGIBLE * np.linalg.norm(y))
    return Recovery(x)


@kernel
def _pursue(
    data: Floats, by_column: bool, norms: Floats, y: Floats, steps: int
) -> tuple[Ints, Floats]:
    m, enough = len(y), NEGLIGIBLE * np.sqrt(np.dot(y, y))
    basis, triangle = np.empty((steps, m)), np.zeros((steps, steps))
    support, values, residual, size = np.empty(steps, np.int64), np.empty(steps), y.copy(), 0
    while size < steps:
        fits = np.dot(data, residual) if by_column else np.dot(residual, data)
        best, fit = -1, enough
        for j in range(len(norms)):
            if abs(fits[j]) > fit * norms[j]:
                best, fit = j, abs(fits[j]) / norms[j]
        if best < 0:
            break
        direction = basis[size]
        for i in range(m):
            direction[i] = data[best, i] if by_column else data[i, best]
        for _ in range(2 if size else 0):  # Gram-Schmidt is accurate the second time.
            overlaps = np.dot(basis[:size], direction)
            shadow = np.dot(overlaps, basis[:size])
            for i in range(m):
                direction[i] -= shadow[i]
            for i in range(size):
                triangle[i, size] += overlaps[i]
        length = triangle[size, size] = np.sqrt(np.dot(direction, direction))
        support[size], values[size] = best, np.dot(direction, residual) / length
        for i in range(m):
            direction[i] /= length
            residual[i] -= values[size] * direction[i]
        size += 1
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            values[i] -= triangle[i, j] * values[j]
        values[i] /= triangle[i, i]
    return support[:size], values[:size]


def _least_squares(columns: Floats, y: Floats) -> Floats:
    """On unit columns, in rows: by the normal equations if they are well conditioned."""
    from scipy.linalg import lapack, lstsq  # Slow to import, and a sweep's driver needs none of it.

    factor, values, failed = lapack.dposv(columns @ columns.T, columns @ y, overwrite_a=True)
    if failed or factor.diagonal().min() < 0.1:
        values = lstsq(columns.T, y, lapack_driver="gelsy", check_finite=False)[0]
    return np.asarray(values)


def omp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int) -> Recovery:
    """Orthogonal matching pursuit: ``k`` times, add the column that best fits the residual.

    Examples
    --------
    >>> omp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    matrix, measurements, steps = _checked(A, y, k)
    support, values = _pursue(*matrix, measurements, steps)
    return _estimate(matrix, measurements, support, values)


def htp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int, max_rounds: int = 100) -> Recovery:
    """Hard thresholding pursuit (Foucart), with a unit step on unit columns.

    Each round keeps the ``k`` largest entries after a gradient step, and fits them by least
    squares. It stops when a support comes round again.

    Examples
    --------
    >>> htp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    matrix, measurements, size = _checked(A, y, k)
    columns, lengths, residual = matrix.A.T, matrix.lengths, measurements
    support, values, seen = np.zeros(0, np.int64), np.zeros(0), set[bytes]()
    for _ in range(checked_count("max_rounds", max_rounds)):
        stepped = columns @ residual / lengths
        stepped[support] += values
        chosen = np.sort(np.argpartition(np.abs(stepped), -size)[-size:])
        if chosen.tobytes() in seen:
            break
        seen.add(chosen.tobytes())
        support, unit = chosen, columns[chosen] / lengths[chosen, None]
        values = _least_squares(unit, measurements)
        residual = measurements - values @ unit
    return _estimate(matrix, measurements, support, values / lengths[support])
