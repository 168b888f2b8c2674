"""Baselines that alternate between a ridge regression and a variance for each entry."""

from __future__ import annotations

from math import inf
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.baselines.evidence import learn
from ..kernels.baselines.ridge import reweigh
from ..program import InputError, Matrix, checked_count
from .inputs import stored_only
from .recovery import Recovery


def _checked_noise(noise_std: float) -> float:
    if not (isinstance(noise_std, Real) and 0 <= float(noise_std) < inf):
        raise InputError(f"noise_std={noise_std!r} must be a finite number, at least 0")
    return float(noise_std)


def irls(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    *,
    noise_std: float = 0.0,
    p: float = 0.0,
    max_rounds: int = 100,
) -> Recovery:
    """Iteratively reweighted least squares (Chartrand and Yin, 2008), on unit columns.

    Each round minimises ``||y - A x||^2 + noise_std^(2 - p) * sum(w * x^2)``, where
    ``w = (x_old^2 + e)^(p/2 - 1)``. In units of ``||y||``, the smoothing ``e`` starts at 1, and
    falls tenfold when x changes by less than ``sqrt(e) / 100`` of its length. It stops after
    ``e = 1e-12``, and returns entries below ``sqrt(e)`` as zeros.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    noise_std
        The standard deviation of the noise. Less than ``3e-7 ||y||`` counts as that much.
    p
        The exponent of the norm, from 0 to 1.
    max_rounds
        The most rounds to make with each smoothing.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> irls([[1, 0, 1], [0, 1, 1]], [2, 2]).x.round(9).tolist()
    [0.0, 0.0, 2.0]
    """
    program, noise = stored_only("irls", A, y), _checked_noise(noise_std)
    rounds = checked_count("max_rounds", max_rounds)
    if not (isinstance(p, Real) and 0 <= float(p) <= 1):
        raise InputError(f"p={p!r} must be a number from 0 to 1")
    if not program.y.any():
        return Recovery(np.zeros(len(program.norms)))
    return Recovery(reweigh(program[:], float(p), noise, rounds))


def sbl(
    A: ArrayLike | Matrix, y: ArrayLike, *, noise_std: float = 0.0, max_rounds: int = 1000
) -> Recovery:
    """Sparse Bayesian learning (Wipf and Rao, 2004), on unit columns.

    Each entry has a Gaussian prior, whose variance is chosen to make y most likely. The estimate
    is the posterior mean. EM runs from equal variances until x changes by less than 1e-3 of its
    length. MacKay's updates, which have the same fixed points and reach their zeros sooner, then
    run until it changes by less than 1e-6 and no variance shrinks by 0.1%. Entries below
    ``1e-6 ||y||`` are returned as zeros.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    noise_std
        The standard deviation of the noise. Less than ``3e-7 ||y||`` counts as that much.
    max_rounds
        The most rounds to make.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> sbl([[1, 0, 1], [0, 1, 1]], [2, 2]).x.round(9).tolist()
    [0.0, 0.0, 2.0]
    """
    program, noise = stored_only("sbl", A, y), _checked_noise(noise_std)
    rounds = checked_count("max_rounds", max_rounds)
    if not program.y.any():
        return Recovery(np.zeros(len(program.norms)))
    return Recovery(learn(program[:], noise, rounds))
