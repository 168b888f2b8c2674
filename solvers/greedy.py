"""Greedy baselines that are told the sparsity."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lstsq, solve_triangular

from .arrays import Floats, Ints
from .program import InputError, Matrix, checked_count, checked_matrix, checked_measurements
from .reweighting import Recovery

NEGLIGIBLE = 1e-12  # of ||y||


def _checked(A: ArrayLike | Matrix, y: ArrayLike, k: int) -> tuple[Matrix, Floats, int]:
    matrix, count = checked_matrix(A), checked_count("k", k)
    if count > len(matrix.norms):
        raise InputError(f"k={k} must not exceed the {len(matrix.norms)} columns of A")
    return matrix, checked_measurements(y, matrix), min(count, matrix.A.shape[0])


def _estimate(matrix: Matrix, y: Floats, support: Ints, values: Floats) -> Recovery:
    x = np.zeros(len(matrix.norms))
    x[support] = values * (np.abs(values) * matrix.norms[support] > NEGLIGIBLE * np.linalg.norm(y))
    return Recovery(x)


def omp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int) -> Recovery:
    """Orthogonal matching pursuit: ``k`` times, add the column that best fits the residual.

    Examples
    --------
    >>> omp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    matrix, measurements, steps = _checked(A, y, k)
    columns, scale, residual = matrix.A.T, 1 / matrix.lengths, measurements.copy()
    enough = NEGLIGIBLE * np.linalg.norm(measurements)
    basis, support = np.empty((steps, len(residual))), list[int]()
    for size in range(steps):
        fits = np.abs(columns @ residual) * scale
        best = int(fits.argmax())
        if fits[best] <= enough:
            break
        direction, found = columns[best], basis[:size]
        for _ in range(2):  # Gram-Schmidt is accurate the second time.
            direction = direction - (found @ direction) @ found
        basis[size] = direction / np.sqrt(direction @ direction)
        residual -= (basis[size] @ residual) * basis[size]
        support.append(best)
    found = basis[: len(support)]
    values = solve_triangular(found @ columns[support].T, found @ measurements, check_finite=False)
    return _estimate(matrix, measurements, np.array(support, np.int64), values)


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
        support, unit = chosen, columns[chosen].T / lengths[chosen]
        values = lstsq(unit, measurements, lapack_driver="gelsy", check_finite=False)[0]
        residual = measurements - unit @ values
    return _estimate(matrix, measurements, support, values / lengths[support])
