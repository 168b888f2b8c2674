"""The Lasso's solutions as the penalty varies."""

import numpy as np

from .arrays import Floats
from .kernels.active_set import ROUNDING
from .program import Program, Warmth
from .solution import Solution, Status
from .solving import closest_fit, solve


class Path:
    """Solves at any penalty, each from the latest solution and its factorisation."""

    def __init__(self, program: Program, weights: Floats, backend: str) -> None:
        self.program = program._replace(radius=0.0, ratio=0.0)
        self.weights, self.backend, self.warmth = weights, backend, Warmth()

    def at(self, penalty: float) -> Solution:
        program = self.program._replace(penalty=float(penalty))
        solution = solve(program, self.weights, self.backend, self.warmth)
        if solution.status is not Status.OPTIMAL:
            self.warmth = Warmth()
        return solution


def top_of_path(program: Program, backend: str) -> tuple[float, Solution]:
    """The least penalty at which only costless coordinates move, and their fit.

    The fit's dual vector is its residual.
    """
    rest, penalised = program.nearest_zero(), program.weights > 0
    low, high = np.where(penalised, rest, program.low), np.where(penalised, rest, program.high)
    fit = closest_fit(program._replace(low=low, high=high), backend)
    residual = fit.certificate.dual
    pull = residual @ program.matrix.A
    pull = np.maximum(pull * (rest < program.high), -pull * (rest > program.low))
    moving = penalised & (pull > ROUNDING * np.linalg.norm(residual) * program.norms)
    return float((pull[moving] / program.weights[moving]).max(initial=0.0)), fit
