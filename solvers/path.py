"""The Lasso's solutions as the penalty varies."""

from collections import deque
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from .arrays import Floats, Ints
from .certificate import Certificate
from .jit import kernel
from .kernels.active_set import ROUNDING, attempt
from .kernels.view import Fields
from .kernels.workspace import allocate
from .program import Program, Warmth
from .solution import Solution, Status
from .solving import closest_fit, solve


@kernel
def _follow(
    fields: Fields,
    penalties: Floats,
    x: Floats,
    floats: Floats,
    integers: Ints,
    estimates: Floats,
    duals: Floats,
    errors: Floats,
) -> int:
    """Solve from ``x`` for as long as the active set's answers are beyond doubt. Count them."""
    for count in range(len(penalties)):
        data, by_column, norms, y, weights, linear, low, high, memo, _, _, _ = fields
        posed = (
            data,
            by_column,
            norms,
            y,
            weights,
            linear,
            low,
            high,
            memo,
            penalties[count],
            0.0,
            0.0,
        )
        _, verdict = attempt(posed, x, duals[count], floats, integers, len(x))
        errors[count, 0], errors[count, 1], plain = verdict
        if not plain:
            return count
        for j in range(len(x)):
            estimates[count, j] = x[j]
    return len(penalties)


def _many(kind: Any, count: int, *columns: Iterable[Any]) -> list[Any]:
    """Frozen dataclasses from a column for each field, in a third of their constructor's time."""
    made = list(map(object.__new__, repeat(kind, count)))
    for name, column in zip(kind.__slots__, columns, strict=True):
        deque(map(getattr(kind, name).__set__, made, column), 0)
    return made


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

    def along(self, penalties: Floats) -> list[Solution]:
        """`at` each of the falling ``penalties``, without a return to Python between easy ones."""
        if self.backend != "native":
            return [self.at(penalty) for penalty in penalties]
        p, count, solutions = self.program, len(penalties), list[Solution]()
        m, n = len(p.y), len(p.low)
        estimates, duals, errors = (np.empty((count, size)) for size in (n, m, 2))
        while (start := len(solutions)) < count:
            x = np.zeros(n) if self.warmth.x is None else self.warmth.x.copy()
            memory = self.warmth.memory or allocate(m, n, p.by_column)
            self.warmth, rows = (
                Warmth(x, memory),
                (estimates[start:], duals[start:], errors[start:]),
            )
            end = start + _follow(p[:], penalties[start:], x, *memory, *rows)
            errors_found, done = errors[start:end].T.tolist(), end - start
            certificates = _many(
                Certificate, done, *errors_found, duals[start:], repeat(True), repeat(None)
            )
            shared = repeat(Status.OPTIMAL), certificates, repeat(self.weights)
            solutions += _many(
                Solution, done, estimates[start:], *shared, penalties[start:].tolist()
            )
            if end < count:
                solutions.append(self.at(penalties[end]))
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
