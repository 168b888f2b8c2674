"""The Lasso and basis pursuit: from a back end's answers to a certified solution."""

from collections.abc import Callable, Iterator
from itertools import chain
from math import inf
from typing import Literal

import numpy as np

from .arrays import Floats
from .backends import native
from .certificate import NO_BASIS, Certificate, certify, recertify
from .program import (
    Answer,
    InputError,
    Program,
    Warmth,
)
from .solution import Solution, Status

Backend = Literal["native", "cvxpy"]

INFEASIBLE = 1e-7  # the least certified distance from y to {A x} that shows it, of ||y||


def candidates(backend: str) -> Callable[[Program, Warmth], Iterator[Answer]]:
    if backend == "native":
        return native.candidates
    if backend == "cvxpy":
        from .backends import reference  # Importing cvxpy takes a second.

        return reference.candidates
    raise InputError(f"backend={backend!r} is unknown; use 'native' or 'cvxpy'")


def closest_fit(program: Program, backend: str) -> Solution:
    """Least squares within the bounds. The dual vector is the residual."""
    free = np.zeros_like(program.weights)
    fitting = program._replace(weights=free, penalty=1.0, radius=0.0, ratio=0.0)
    return solve(fitting, free, backend, Warmth())


def _is_infeasible(program: Program, backend: str) -> Floats | None:
    """The closest fit within the bounds, if it is certified and misses ``y``."""
    fit = closest_fit(program, backend)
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


def best_answer(
    program: Program, answers: Iterator[Answer], warmth: Warmth, middle: float = 0.0
) -> tuple[Floats, Certificate]:
    """The only or the chosen minimiser; failing that, any minimiser; or else the last answer."""
    kept: tuple[Floats, Certificate] | None = None
    for x, dual, known in answers:
        certificate, warmth.x = certify(program, x, dual, known), x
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
    answers = candidates(backend)(program, warmth)
    x, certificate = best_answer(program, answers, warmth, middle)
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
        x, certificate = best_answer(program, answers, warmth, middle)
        status = Status.OPTIMAL if certificate.optimal else Status.UNCERTIFIED
    return Solution(x, status, certificate, weights, program.penalty)
