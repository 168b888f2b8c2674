"""The weighted Lasso and weighted basis pursuit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from math import inf
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .backends import native
from .certificate import NO_BASIS, Certificate, certify, recertify
from .program import (
    Answer,
    Bounds,
    InputError,
    Matrix,
    Program,
    Warmth,
    checked_number,
    checked_program,
    checked_vector,
    per_column,
)

Backend = Literal["native", "cvxpy"]

INFEASIBLE = 1e-7  # the least certified distance from y to {A x} that shows it, of ||y||


class Status(StrEnum):
    """How a solve ended. Each member equals its name in lower case.

    Attributes
    ----------
    OPTIMAL
        The certificate passed.
    INFEASIBLE
        No ``x`` within the bounds fits ``y`` as closely as asked; ``x`` is the closest fit.
    UNBOUNDED
        The linear term outweighs the weights along a null direction of ``A``.
    UNCERTIFIED
        The solver gave up; ``x`` is only its last try.
    """

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    UNCERTIFIED = "uncertified"


@dataclass(frozen=True, slots=True)
class Solution:
    """The outcome of one convex solve.

    Attributes
    ----------
    x
        The estimate, with exact zeros. Of several minimisers, it is the one of least norm.
    status, certificate
        How the solve ended, and the evidence for that.
    weights, penalty
        Those of the solve. The penalty of basis pursuit is 0.
    """

    x: Floats
    status: Status
    certificate: Certificate
    weights: Floats = field(repr=False)
    penalty: float

    @property
    def tied(self) -> bool:
        """Whether ``x`` is a minimiser, but not the only one."""
        return not self.certificate.unique and self.status is Status.OPTIMAL


def _candidates(backend: str) -> Callable[[Program, Warmth], Iterator[Answer]]:
    if backend == "native":
        return native.candidates
    if backend == "cvxpy":
        from .backends import reference  # Importing cvxpy takes a second.

        return reference.candidates
    raise InputError(f"backend={backend!r} is unknown; use 'native' or 'cvxpy'")


def _is_infeasible(program: Program, backend: str) -> Floats | None:
    """The closest fit within the bounds, if it is certified and misses ``y``."""
    fitting = program._replace(weights=np.zeros_like(program.weights), penalty=1.0)
    fit = solve(fitting, fitting.weights, backend, Warmth())
    missed = np.linalg.norm(fit.certificate.dual)
    far = missed > INFEASIBLE * np.linalg.norm(program.y)
    return fit.x if fit.status is Status.OPTIMAL and far else None


def _is_unbounded(program: Program, backend: str) -> bool:
    """Whether the cost falls along some direction that the bounds allow and ``A`` does not see."""
    low, high = -1.0 * (program.low == -inf), 1.0 * (program.high == inf)
    if not program.linear.any() or not (high - low).any():
        return False
    reach = program.matrix.norms.max() or 1.0
    penalty = 1e-12 * reach**2 / np.abs(program.linear).max()
    directions = program._replace(y=0 * program.y, low=low, high=high, penalty=penalty)
    ray = solve(directions, program.weights, backend, Warmth())
    return ray.status is Status.OPTIMAL and bool(np.abs(ray.x).max() == 1)


def _best_answer(
    program: Program, answers: Iterator[Answer], warmth: Warmth, middle: float
) -> tuple[Floats, Certificate]:
    """The only or the chosen minimiser; failing that, any minimiser; or else the last answer."""
    kept: tuple[Floats, Certificate] | None = None
    for x, dual, basis in answers:
        certificate, warmth.x = certify(program, x, dual, basis), x
        if certificate.unique:
            return x, certificate
        if certificate.face is not None:  # A solver's own choice could be a true signal by luck.
            chosen, kept = certificate.face.nearest(middle), (x, certificate)
            if (proof := recertify(program, chosen, dual, unique=False)).optimal:
                return chosen, proof
    return kept or (x, certificate)


def solve(
    program: Program, weights: Floats, backend: str, warmth: Warmth, middle: float = 0.0
) -> Solution:
    """Take the first answer that the certificate accepts, or say why there is none.

    The ``weights`` are those to report. Of several minimisers, the one nearest to ``middle`` wins.
    """
    answers = _candidates(backend)(program, warmth)
    x, certificate = _best_answer(program, answers, warmth, middle)
    if certificate.optimal and certificate.face is None:
        status = Status.OPTIMAL
    elif program.penalty == 0 and (fit := _is_infeasible(program, backend)) is not None:
        x, status, certificate = fit, Status.INFEASIBLE, certify(program, fit, certificate.dual)
    elif _is_unbounded(program, backend):
        status = Status.UNBOUNDED
    else:
        from .backends import careful  # Few problems need it, or the SciPy that it imports.

        warmth.memory = None
        answers = chain(careful.candidates(program), [(x, certificate.dual, NO_BASIS)])
        x, certificate = _best_answer(program, answers, warmth, middle)
        status = Status.OPTIMAL if certificate.optimal else Status.UNCERTIFIED
    return Solution(x, status, certificate, weights, program.penalty)


def checked_penalty(penalty: float) -> float:
    advice = "; for the limit at zero use basis_pursuit, and for least squares use zero weights"
    return checked_number("penalty", penalty, 0, inf, advice)


def _solve_as_given(
    program: Program, weights: ArrayLike | None, start: ArrayLike | None, backend: str
) -> Solution:
    n = len(program.low)
    x = None if start is None else checked_vector("start", start, n, "columns")
    if x is not None and not np.isfinite(x).all():
        raise InputError("start must be finite")
    return solve(program, per_column("weights", weights, n, 1.0).copy(), backend, Warmth(x))


def weighted_lasso(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    penalty: float,
    bounds: Bounds | None = None,
    linear: ArrayLike | None = None,
    start: ArrayLike | None = None,
    backend: Backend = "native",
) -> Solution:
    """Minimise ``0.5 * ||y - A x||^2 + penalty * (sum(weights * |x|) + linear @ x)``.

    This is Zhang et al.'s (3). Their ``h`` in (5) is ``penalty / m``.

    Parameters
    ----------
    A, y
        Real arrays of shapes ``(m, n)`` and ``(m,)``.
    weights
        ``n`` values in ``[0, inf]``, by default 1. A zero weight leaves its coordinate free; an
        infinite one holds it at zero.
    penalty
        A positive number.
    bounds
        ``(low, high)``, each a number, ``n`` numbers or None.
    linear
        ``n`` signed coefficients, by default 0.
    start
        A nearby solution to start from.
    backend
        ``"native"`` for the Numba kernels, or ``"cvxpy"``.

    Returns
    -------
    Solution
        The minimiser, with its status and certificate.

    Examples
    --------
    >>> solution = weighted_lasso([[1, 0, 0], [0, 1, 0]], [3, 3], penalty=0.5)
    >>> solution.x.tolist(), solution.status.value, solution.certificate.unique
    ([2.5, 2.5, 0.0], 'optimal', True)
    """
    program = checked_program(A, y, weights, checked_penalty(penalty), bounds, linear)
    return _solve_as_given(program, weights, start, backend)


def basis_pursuit(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    bounds: Bounds | None = None,
    start: ArrayLike | None = None,
    backend: Backend = "native",
) -> Solution:
    """Minimise ``sum(weights * |x|)`` subject to ``A x = y``.

    This is Zhang et al.'s (4), and Stojnic's (4), (10) and (27).

    Parameters
    ----------
    A, y, weights, bounds, start, backend
        As in `weighted_lasso`.

    Returns
    -------
    Solution
        The minimiser, with its status and certificate.

    Examples
    --------
    >>> basis_pursuit([[1, 0, 1], [0, 1, 1]], [2, 2]).x.round(12).tolist()
    [0.0, 0.0, 2.0]
    """
    program = checked_program(A, y, weights, 0.0, bounds)
    return _solve_as_given(program, weights, start, backend)
