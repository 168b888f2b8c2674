"""The Lasso's solutions as the penalty varies."""

from itertools import repeat

import numpy as np

from .arrays import Floats
from .kernels.active.active_set import ROUNDING
from .kernels.active.homotopy import follow
from .kernels.active.workspace import allocate
from .kernels.queries import SPARE
from .program import Program, Warmth
from .solution import Solution, Status, proved
from .solving import closest_fit, solve


def _rows(count: int, size: int) -> Floats:
    return np.empty(count * size + SPARE)[:-SPARE].reshape(count, size)


class Path:
    """Solves at any penalty, each from the latest solution and its factorisation."""

    def __init__(self, program: Program, weights: Floats, backend: str) -> None:
        self.program, self.weights, self.backend, self.warmth = program, weights, backend, Warmth()

    def at(self, penalty: float) -> Solution:
        program = Program._make((*self.program[:-3], float(penalty), 0.0, 0.0))
        solution = solve(program, self.weights, self.backend, self.warmth)
        if solution.status is not Status.OPTIMAL:
            self.warmth = Warmth()
        return solution

    def along(self, penalties: Floats) -> list[Solution]:
        """`at` each of the falling ``penalties``, without a return to Python between easy ones."""
        if self.backend != "native":
            return [self.at(penalty) for penalty in penalties]
        p, count, solutions = self.program, len(penalties), list[Solution]()
        m, n = len(p.y), len(p.low)
        estimates, duals = _rows(count, n), _rows(count, m)
        errors = np.empty((2, count + SPARE))
        while (start := len(solutions)) < count:
            x = np.zeros(n) if self.warmth.x is None else self.warmth.x.copy()
            memory = self.warmth.memory or allocate(m, n, p.by_column)
            self.warmth = Warmth(x, memory)
            rest, xs, us = penalties[start:], estimates[start:], duals[start:]
            done = follow(p[:], rest, x, *memory, xs, us, errors)
            primal, dual = errors[:, :done].tolist()
            solutions += map(
                proved, xs, primal, dual, us, repeat(self.weights), rest[:done].tolist()
            )
            if done < len(rest):
                solutions.append(self.at(rest[done]))
        return solutions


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
