"""Programs that imply a Lasso's penalty: basis pursuit within a radius, and the square-root Lasso.

As the penalty grows, so does the Lasso's residual, while that residual over the penalty shrinks. So
one penalty makes the residual as long as the radius, or as the penalty over the square-root Lasso's
own. The back ends find it as they solve. What they leave is here: the two ends of the Lasso's path,
and a search along it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from math import inf, sqrt

import numpy as np
from numpy.linalg import norm

from . import solving
from .arrays import Floats
from .certificate import NO_BASIS, Certificate, certify, recertify
from .kernels.active.tuning import implied_penalty
from .kernels.conditions import TOLERANCE
from .path import Path, top_of_path
from .program import Answer, Program, Warmth
from .solution import Solution, Status

ROUNDING = 1e-13  # Distances from y are equal if they differ by less, of ||y|| and themselves.
RANK = 1e-12  # of unit columns
FALL = 0.1  # Until a penalty proves too small, the search falls at most to this share.
ROUNDS = 100


def _along_piece(program: Program, lasso: Solution) -> tuple[float, Answer | None]:
    """The implied penalty and its answer, were the path to go straight on from ``lasso``."""
    x, dual = lasso.x.copy(), lasso.certificate.dual
    free = (program.low < x) & (x < program.high) & ((x != 0) | (program.weights == 0))
    lengths = program.matrix.lengths[free]
    columns, slopes = program.matrix.A[:, free] / lengths, (program.weights * np.sign(x))[free]
    inverse = np.linalg.pinv(columns, rtol=RANK)
    rate = slopes / lengths @ inverse
    rest = lasso.penalty * (dual - dual @ columns @ inverse)
    if norm(rest) <= ROUNDING * norm(program.y):
        rest[:] = 0.0
    penalty = implied_penalty(program.radius, program.ratio, float(norm(rest)), float(norm(rate)))
    if penalty == inf or (penalty == 0 and program.radius):
        return penalty, None
    x[free] += (lasso.penalty - penalty) * (inverse @ rate) / lengths
    return penalty, (program.snapped(x), rate + rest / penalty if penalty else rate, NO_BASIS)


def _search(program: Program, backend: str, top: float) -> Iterator[Answer]:
    """Newton's method on the path, piece by piece, within a bracket."""
    path, below, above, penalty = Path(program, program.weights, backend), 0.0, top, top / 2
    for _ in range(ROUNDS):
        if not 0 < penalty < inf or (lasso := path.at(penalty)).status is not Status.OPTIMAL:
            return
        implied, answer = _along_piece(program, lasso)
        if answer is not None:
            yield answer
        below, above = (below, penalty) if implied < penalty else (penalty, above)
        if min(abs(implied - penalty), above - below) <= ROUNDING * penalty:
            yield lasso.x, lasso.certificate.dual, NO_BASIS
            return
        if below == 0:
            penalty = max(implied, FALL * penalty)
        else:
            penalty = implied if below < implied < above else sqrt(below) * sqrt(above)


def _at_least_distance(program: Program, fit: Solution, weights: Floats, backend: str) -> Solution:
    """A radius that only the closest fits meet. They share ``A x``: basis pursuit on that.

    No finite dual vector need exist, so the certificate joins the fit's and that pursuit's.
    """
    fitted = program._replace(y=program.matrix.A @ fit.x, radius=0.0)
    solution = solving.solve(fitted, weights, backend, Warmth())
    if solution.status is not Status.OPTIMAL:
        return replace(solution, status=Status.UNCERTIFIED)
    within = recertify(program, solution.x, np.zeros(len(program.y)), unique=False).primal_error
    certificate = replace(
        solution.certificate,
        primal_error=max(solution.certificate.primal_error, fit.certificate.primal_error, within),
        dual_error=max(solution.certificate.dual_error, fit.certificate.dual_error),
    )
    return _ended(solution.x, certificate, weights, 0.0)


def _ended(x: Floats, certificate: Certificate, weights: Floats, penalty: float) -> Solution:
    if certificate.optimal:
        return Solution(x, Status.OPTIMAL, certificate, weights, penalty)
    return Solution(x, Status.UNCERTIFIED, replace(certificate, unique=False), weights, penalty)


def _solve_by_lassos(program: Program, weights: Floats, backend: str) -> Solution:
    radius, nothing = program.radius, np.zeros(len(program.y))
    top, fit = top_of_path(program, backend)
    residual = fit.certificate.dual
    distance = float(norm(residual))
    rounding = ROUNDING * (norm(program.y) + distance)

    def answers() -> Iterator[Answer]:
        """From the top of the path, or else from below it."""
        if program.ratio and program.ratio * distance >= top:
            yield fit.x, residual / (distance or 1.0) / program.ratio, NO_BASIS
        elif radius and radius >= distance - rounding and top > 0:
            yield fit.x, residual / top, NO_BASIS
        yield from _search(program, backend, top)
        if program.ratio:  # It may interpolate, where the simplex method is at home.
            pursuit = solving.solve(program._replace(ratio=0.0), weights, backend, Warmth())
            yield pursuit.x, pursuit.certificate.dual, NO_BASIS
        else:
            yield fit.x, residual, NO_BASIS

    if radius > distance + rounding:
        x, certificate = solving.best_answer(program, iter([(fit.x, nothing, NO_BASIS)]), Warmth())
        return _ended(x, certificate, weights, top)
    if radius and (closest := solving.closest_fit(program, backend)).status is Status.OPTIMAL:
        if recertify(program, closest.x, nothing, unique=False).primal_error > TOLERANCE:
            certificate = certify(program, closest.x, nothing)
            return Solution(closest.x, Status.INFEASIBLE, certificate, weights, 0.0)
        if radius <= norm(closest.certificate.dual) + rounding:
            return _at_least_distance(program, closest, weights, backend)
    x, certificate = solving.best_answer(program, answers(), Warmth())
    return _ended(x, certificate, weights, program.stated_penalty(certificate.dual))


def solve(
    program: Program, weights: Floats, backend: str, warmth: Warmth, middle: float = 0.0
) -> Solution:
    """Solve any program. The arguments are those of `solving.solve`."""
    if not (program.radius or program.ratio):
        return solving.solve(program, weights, backend, warmth, middle)
    answers = solving.candidates(backend)(program, warmth)
    if (first := next(answers, None)) is not None:
        x, certificate = solving.best_answer(program, chain([first], answers), warmth)
        if certificate.optimal and certificate.face is None:
            return _ended(x, certificate, weights, program.stated_penalty(certificate.dual))
    warmth.memory = None
    with np.errstate(all="ignore"):  # The certificate judges what comes of absurd magnitudes.
        return _solve_by_lassos(program, weights, backend)
