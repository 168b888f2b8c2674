"""Greedy baselines that are told the sparsity."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .face import RANK
from .kernels.matching import pursue, scatter
from .program import InputError, Matrix, Program, checked_count, checked_program
from .ranking import largest
from .recovery import Recovery


def _checked(A: ArrayLike | Matrix, y: ArrayLike, k: int) -> tuple[Program, int]:
    program, count = checked_program(A, y), checked_count("k", k)
    if count > len(program.norms):
        raise InputError(f"k={k} must not exceed the {len(program.norms)} columns of A")
    return program, min(count, len(program.y))


def _least_squares(columns: Floats, y: Floats) -> Floats:
    """On unit columns, in rows: by the normal equations if they are well conditioned."""
    from scipy.linalg import lapack, lstsq  # Slow to import, and a sweep's driver needs none of it.

    factor, values, failed = lapack.dposv(columns @ columns.T, columns @ y, overwrite_a=True)
    if failed or factor.diagonal().min() < 0.1:
        values = lstsq(columns.T, y, RANK, lapack_driver="gelsy", check_finite=False)[0]
    return np.asarray(values)


def omp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int) -> Recovery:
    """Orthogonal matching pursuit: ``k`` times, add the column that best fits the residual.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    k
        The number of nonzeros to find.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> omp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    program, steps = _checked(A, y, k)
    return Recovery(scatter(program[:], *pursue(program[:], steps)))


def htp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int, max_rounds: int = 100) -> Recovery:
    """Hard thresholding pursuit (Foucart), with a unit step on unit columns.

    Each round keeps the ``k`` largest entries after a gradient step, and fits them by least
    squares. It stops when a support comes round again.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    k
        The number of nonzeros to find.
    max_rounds
        The most rounds to make.

    Returns
    -------
    Recovery
        The estimate, without solves.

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
    return Recovery(scatter(program[:], support, values / lengths[support]))
