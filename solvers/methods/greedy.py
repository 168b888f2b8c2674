"""Greedy baselines that are told the sparsity, and the oracle that is told the support."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import pursuits
from ..kernels.matching import pursue, scatter
from ..kernels.thresholding import normalised_descent
from ..program import InputError, Matrix, Program, checked_count, checked_program
from .recovery import Recovery


def _checked(A: ArrayLike | Matrix, y: ArrayLike, k: int) -> tuple[Program, int]:
    program, count = checked_program(A, y), checked_count("k", k)
    if count > len(program.norms):
        raise InputError(f"k={k} must not exceed the {len(program.norms)} columns of A")
    return program, min(count, len(program.y))


def _pursuit(method: int, A: ArrayLike | Matrix, y: ArrayLike, k: int, max_rounds: int) -> Recovery:
    (program, size), rounds = _checked(A, y, k), checked_count("max_rounds", max_rounds)
    marks = np.zeros(len(program.norms), np.int64)
    return Recovery(pursuits.refit(program.in_columns()[:], method, size, rounds, marks))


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
    return _pursuit(pursuits.HTP, A, y, k, max_rounds)


def cosamp(A: ArrayLike | Matrix, y: ArrayLike, *, k: int, max_rounds: int = 300) -> Recovery:
    """Compressive sampling matching pursuit (Needell and Tropp, 2009), on unit columns.

    Each round adds the ``2 k`` columns that correlate best with the residual, fits y by least
    squares, and keeps the ``k`` largest entries. It stops at a residual of ``1e-12 ||y||``, or
    after 30 rounds that fail to lower it by 0.1%, and returns the last iterate that did lower it.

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
    >>> cosamp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(9).tolist()
    [0.0, 0.0, 2.0]
    """
    return _pursuit(pursuits.COSAMP, A, y, k, max_rounds)


def subspace_pursuit(
    A: ArrayLike | Matrix, y: ArrayLike, *, k: int, max_rounds: int = 300
) -> Recovery:
    """Subspace pursuit (Dai and Milenkovic, 2009), on unit columns.

    Each round adds the ``k`` columns that correlate best with the residual, fits y by least
    squares, keeps the ``k`` largest entries, and fits again. It ends as `cosamp` does, or when a
    support comes round again. The paper gives up sooner, when the residual first rises.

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
    >>> subspace_pursuit([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(9).tolist()
    [0.0, 0.0, 2.0]
    """
    return _pursuit(pursuits.SUBSPACE, A, y, k, max_rounds)


def niht(A: ArrayLike | Matrix, y: ArrayLike, *, k: int, max_rounds: int = 3000) -> Recovery:
    """Normalised iterative hard thresholding (Blumensath and Davies, 2010), on unit columns.

    Each round takes the gradient step that is best on the support, and keeps the ``k`` largest
    entries. A step that changes the support is shortened until the residual must fall. It stops
    at a residual of ``1e-10 ||y||``, or when a round moves the residual by 1e-6 of its length.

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
    >>> niht([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(9).tolist()
    [0.0, 0.0, 2.0]
    """
    (program, size), rounds = _checked(A, y, k), checked_count("max_rounds", max_rounds)
    return Recovery(normalised_descent(program.in_columns()[:], size, rounds))


def oracle(A: ArrayLike | Matrix, y: ArrayLike, support: ArrayLike) -> Recovery:
    """Least squares on the true support: the error of an estimator that is told where to look.

    If those columns are dependent, it takes the fit of least norm on unit columns.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    support
        The places of the nonzeros, counting from 0, or a Boolean for each column.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> oracle([[1, 0, 1], [0, 1, 1]], [1, 3], [2]).x.round(9).tolist()
    [0.0, 0.0, 2.0]
    """
    program, places = checked_program(A, y), np.asarray(support)
    marks = np.zeros(n := len(program.norms), np.int64)
    if places.dtype == bool and places.shape == (n,):
        places = places.nonzero()[0]
    whole = places.ndim == 1 and (places.dtype.kind in "iu" or not places.size)
    if not whole or ((listed := places.tolist()) and not 0 <= min(listed) <= max(listed) < n):
        raise InputError(f"support must list whole numbers from 0 to {n - 1}, or {n} Booleans")
    if len(set(listed)) < len(listed):
        raise InputError("support names a column twice; if it is a mask, give it as Booleans")
    marks[listed] = 1
    return Recovery(pursuits.refit(program.in_columns()[:], pursuits.GIVEN, len(listed), 1, marks))
