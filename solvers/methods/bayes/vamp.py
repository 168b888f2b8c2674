"""`vamp`: its input checks, the groups that weights stand for, and its units."""

from __future__ import annotations

from math import inf
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Ints
from ...conic.problem import checked_problem, length
from ...operators import Operator
from ...program import InputError, checked_count
from ..recovery import Recovery
from .channels import channel_of
from .rounds import Task, infer

MOST_GROUPS, BINS = 16, 10  # More distinct weights than the first are binned by rank.
UNEVEN = 1.5  # A column whose length differs from the median by this factor is rescaled.


def _groups(weights: Floats) -> Ints:
    """Equal weights always share a group. Bins are finer among light ones, where nonzeros lie."""
    if weights.min() == weights.max():
        return np.zeros(len(weights), np.int64)
    distinct, labels, sizes = np.unique(weights, return_inverse=True, return_counts=True)
    if len(distinct) > MOST_GROUPS:
        middles = np.cumsum(sizes) - sizes / 2
        labels = (BINS * np.sqrt(middles / len(weights))).astype(np.int64)[labels]
    return labels.astype(np.int64)


def _norms(A: Operator) -> Floats:
    """Estimates would spoil a tight frame, whose columns' mean square is known."""
    if A.exact_norms or not A.tight:
        return A.norms
    return np.full(A.shape[1], (A.tight * A.shape[0] / A.shape[1]) ** 0.5)


def _lengths(norms: Floats) -> Floats:
    """What to divide columns by. Chance differences stay, so that equal amplitudes stay equal."""
    usual = np.partition(norms, len(norms) // 2)[len(norms) // 2] or norms.max()
    uneven = (norms > UNEVEN * usual) | ((norms < usual / UNEVEN) & (norms > 0))
    return np.where(uneven, norms, usual)


def vamp(
    A: Any,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    blocks: int | ArrayLike | None = None,
    cutoff: float = 0.5,
    restarts: int = 50,
    max_rounds: int = 500,
) -> Recovery:
    """Vector approximate message passing (Rangan, Schniter and Fletcher), with a learnt prior.

    Each entry is zero, or drawn from a mixture of normals. EM learns that mixture, the noise, and
    the share of nonzeros in each group of equal ``weights``. A run ends when least squares on its
    likeliest entries fits y exactly, when it settles, or when 20 rounds fail to lower its misfit
    by 3%. The first run assumes no noise, waits 60 rounds, and counts only if it is exact. The
    second learns the noise. Then other priors are tried, and last guesses at doubtful entries.

    Parameters
    ----------
    A, y
        A real or complex matrix or operator of shape ``(m, n)``, and measurements of shape
        ``(m,)``, or ``(m, vectors)`` for signals that share a support.
    weights
        One in [0, inf] for each entry or block. They only name the groups, but an infinite one
        holds its entry at zero. More than 16 distinct ones are put into 10 groups by rank.
    blocks
        The size of the aligned blocks in which nonzeros come, or a label for each entry. All must
        be of one size.
    cutoff
        An entry whose probability of being nonzero is less than this is returned as zero.
        With 0, an estimate that is not exact is the posterior mean, which has the least error.
    restarts
        The most runs after the first two. With 0 this is EM-VAMP with a Bernoulli-Gaussian
        prior.
    max_rounds
        The most rounds in each run.

    Returns
    -------
    Recovery
        The estimate, without solves.

    Examples
    --------
    >>> A = np.random.default_rng(0).standard_normal((20, 100))
    >>> vamp(A, 2 * A[:, 3] - A[:, 9]).x.nonzero()[0].tolist()
    [3, 9]
    """
    problem = checked_problem(A, y, weights, blocks)
    if np.ptp(problem.blocks.counts):
        raise InputError("vamp needs blocks of one size, but the labels in blocks give several")
    if not (isinstance(cutoff, Real) and 0 <= float(cutoff) <= 1):
        raise InputError(f"cutoff={cutoff!r} must be a number from 0 to 1")
    if not (isinstance(restarts, Real) and restarts >= 0 and float(restarts).is_integer()):
        raise InputError(f"restarts={restarts!r} must be a whole number, at least 0")
    rounds = checked_count("max_rounds", max_rounds)
    x, norms, size = problem.zeros(), _norms(problem.A), length(problem.y)
    (free,) = ((problem.weights < inf) & (problem.blocks.sums(norms) > 0)).nonzero()
    if size and len(free):
        places, unit = problem.blocks.part(free)[0], problem.y.reshape(len(problem.y), -1) / size
        scales = 1 / _lengths(norms[places])
        channel = channel_of(problem.A, unit, places, scales)
        task = Task(channel, unit, len(places), _groups(problem.weights[free]), rounds)
        run = infer(task, int(restarts))
        run.estimate[run.chances < (cutoff if run.misfit else 0.5)] = 0.0
        x.reshape(len(x), -1)[places] = task.signal(run.estimate) * (size * scales[:, None])
    return Recovery(x)
