"""Greedy baselines that are told the sparsity, and the oracle that is told the support."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Ints
from ..kernels.baselines import loops, runs
from ..kernels.baselines.matching import NEGLIGIBLE
from ..operators import MatrixLike, is_plain
from ..program import InputError, checked_count, checked_program
from .inputs import columns_of, space_of
from .recovery import Recovery

WHOLE = np.dtype(np.int64)


def _checked_k(k: int, sizes: tuple[int, ...], block: int = 1) -> int:
    """How many columns, or blocks, to choose. The ``sizes`` are n and m."""
    n, m = sizes
    if (count := checked_count("k", k)) > n:
        raise InputError(f"k={k} must not exceed the {n} columns of A")
    if count % block:
        raise InputError(
            f"k={k} counts entries, so it must be a multiple of the block size {block}"
        )
    return min(count, m) // block or 1


def _general(A: MatrixLike, y: ArrayLike, k: int, blocks: Any) -> tuple[Any, int]:
    space = space_of(A, y, blocks)
    return space, _checked_k(k, (space.n, space.m), space.block)


def _fitted(space: Any) -> Recovery:
    loops.fit(space, x := space.zero_signal())
    return Recovery(space.estimate(x, NEGLIGIBLE))


def _pursuit(
    method: int, A: MatrixLike, y: ArrayLike, k: int, blocks: Any, max_rounds: int
) -> Recovery:
    rounds = checked_count("max_rounds", max_rounds)
    if stored := columns_of(A, y, blocks):
        return Recovery(stored.run(runs.pursuit, method, _checked_k(k, stored.data.shape), rounds))
    space, count = _general(A, y, k, blocks)
    return Recovery(space.estimate(loops.pursue(space, method, count, rounds), NEGLIGIBLE))


def omp(A: MatrixLike, y: ArrayLike, *, k: int, blocks: Any = None) -> Recovery:
    """Orthogonal matching pursuit: ``k`` times, add the column that best fits the residual.

    Parameters
    ----------
    A
        A real or complex matrix of shape ``(m, n)``: an array, a sparse matrix or an operator.
    y
        ``m`` values, or ``m`` rows if several signals share a support.
    k
        The number of nonzeros to find in each signal. It counts entries, also with blocks.
    blocks
        A block size, or a label for each column. Entries are then chosen in whole blocks, by their
        norms. The blocks must be of one size.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> omp([[1, 0, 1], [0, 1, 1]], [2, 2], k=1).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    if is_plain(A, y, blocks):
        program = checked_program(A, y)
        return Recovery(runs.omp(program[:], _checked_k(k, (len(program.norms), len(program.y)))))
    space, steps = _general(A, y, k, blocks)
    loops.match(space.matching(steps), steps)
    return _fitted(space)


def htp(
    A: MatrixLike, y: ArrayLike, *, k: int, blocks: Any = None, max_rounds: int = 100
) -> Recovery:
    """Hard thresholding pursuit (Foucart), with a unit step on unit columns.

    Each round keeps the ``k`` largest entries after a gradient step, and fits them by least
    squares. It stops when a support comes round again.

    Parameters
    ----------
    A, y, k, blocks
        As in `omp`.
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
    return _pursuit(loops.HTP, A, y, k, blocks, max_rounds)


def cosamp(
    A: MatrixLike, y: ArrayLike, *, k: int, blocks: Any = None, max_rounds: int = 300
) -> Recovery:
    """Compressive sampling matching pursuit (Needell and Tropp, 2009), on unit columns.

    Each round adds the ``2 k`` columns that correlate best with the residual, fits y by least
    squares, and keeps the ``k`` largest entries. It stops at a residual of ``1e-12 ||y||``, or
    after 30 rounds that fail to lower it by 0.1%, and returns the last iterate that did lower it.

    Parameters
    ----------
    A, y, k, blocks
        As in `omp`.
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
    return _pursuit(loops.COSAMP, A, y, k, blocks, max_rounds)


def subspace_pursuit(
    A: MatrixLike, y: ArrayLike, *, k: int, blocks: Any = None, max_rounds: int = 300
) -> Recovery:
    """Subspace pursuit (Dai and Milenkovic, 2009), on unit columns.

    Each round adds the ``k`` columns that correlate best with the residual, fits y by least
    squares, keeps the ``k`` largest entries, and fits again. It ends as `cosamp` does, or when a
    support comes round again. The paper gives up sooner, when the residual first rises.

    Parameters
    ----------
    A, y, k, blocks
        As in `omp`.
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
    return _pursuit(loops.SUBSPACE, A, y, k, blocks, max_rounds)


def niht(
    A: MatrixLike, y: ArrayLike, *, k: int, blocks: Any = None, max_rounds: int = 3000
) -> Recovery:
    """Normalised iterative hard thresholding (Blumensath and Davies, 2010), on unit columns.

    Each round takes the gradient step that is best on the support, and keeps the ``k`` largest
    entries. A step that changes the support is shortened until the residual must fall. It stops
    at a residual of ``1e-10 ||y||``, or when a round moves the residual by 1e-6 of its length.

    Parameters
    ----------
    A, y, k, blocks
        As in `omp`.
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
    rounds = checked_count("max_rounds", max_rounds)
    if stored := columns_of(A, y, blocks):
        return Recovery(stored.run(runs.niht, _checked_k(k, stored.data.shape), rounds))
    space, count = _general(A, y, k, blocks)
    return Recovery(space.estimate(loops.descend(space, count, rounds), loops.UNRESOLVED))


def _checked_support(support: ArrayLike, n: int) -> Ints:
    places = np.asarray(support)
    if places.dtype == bool and places.shape == (n,):
        return places.nonzero()[0]
    whole = places.ndim == 1 and (places.dtype.kind in "iu" or not places.size)
    if not whole or ((listed := places.tolist()) and not 0 <= min(listed) <= max(listed) < n):
        raise InputError(f"support must list whole numbers from 0 to {n - 1}, or {n} Booleans")
    if len(set(listed)) < len(listed):
        raise InputError("support names a column twice; if it is a mask, give it as Booleans")
    return np.array(listed, np.int64)


def oracle(A: MatrixLike, y: ArrayLike, support: ArrayLike) -> Recovery:
    """Least squares on the true support: the error of an estimator that is told where to look.

    If those columns are dependent, it takes the fit of least norm on unit columns.

    Parameters
    ----------
    A, y
        As in `omp`.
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
    if not (stored := columns_of(A, y)):
        space = space_of(A, y)
        space.rest_on(_checked_support(support, space.n))
        return _fitted(space)
    places = np.array(support)  # The kernel checks the usual kind sooner.
    if places.dtype is WHOLE and places.ndim == 1 and len(x := stored.run(runs.oracle, places)):
        return Recovery(x)
    return Recovery(stored.run(runs.oracle, _checked_support(support, len(stored.data))))
