"""What one weighted solve means, for a real signal and for a binary one."""

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .convex import checked_penalty, solve
from .program import (
    Bounds,
    InputError,
    Matrix,
    Warmth,
    checked_number,
    checked_program,
    per_column,
)
from .reweighting import Iteration

CERTAIN = 1e-12  # how near a belief may come to 0 or 1


def checked_belief(belief: ArrayLike, n: int) -> Floats:
    values = per_column("belief", belief, n, 0.5)
    if not (values[values.argmin()] >= 0 and values[values.argmax()] <= 1):
        raise InputError("belief must hold probabilities, between 0 and 1")
    return values


def log_odds(belief: Floats) -> Floats:
    """``ln((1 - belief) / belief)``: the cost of a one."""
    kept = np.minimum(np.maximum(belief, CERTAIN), 1 - CERTAIN)
    return np.asarray(np.log((1 - kept) / kept))


class RealModel:
    """The weighted Lasso, or basis pursuit if ``penalty`` is None."""

    def __init__(
        self,
        A: ArrayLike | Matrix,
        y: ArrayLike,
        penalty: float | None,
        bounds: Bounds | None,
        backend: str,
    ) -> None:
        strength = 0.0 if penalty is None else checked_penalty(penalty)
        self.program = checked_program(A, y, None, strength, bounds)
        self.backend, self.warmth = backend, Warmth()

    def solve(self, weights: Floats) -> tuple[Iteration, Floats]:
        self.program.weights[:] = weights
        solution = solve(self.program, self.backend, self.warmth)
        return Iteration(weights, solution), np.abs(solution.x)


class BinaryModel:
    """Zhang et al.'s (25), relaxed: the errors ``e`` of a guess, the *centre*, lie in [0, 1].

    ``e`` is ``x`` where the centre is 0 and ``1 - x`` where it is 1. So the problem is one in ``x``
    itself, with the same ``A`` and ``y`` for every centre and the linear term ``w (1 - 2 centre)``.
    """

    def __init__(
        self, A: ArrayLike | Matrix, y: ArrayLike, belief: ArrayLike, noise_std: float, backend: str
    ) -> None:
        variance = checked_number("noise_std", noise_std, 0, inf) ** 2
        self.program = checked_program(A, y, 0, variance, (0, 1))
        self.backend, self.warmth = backend, Warmth()
        self.belief = checked_belief(belief, len(self.program.low))
        self.recentre((self.belief >= 0.5).astype(np.float64))

    def recentre(self, centre: Floats) -> None:
        self.centre, self.signs = centre, np.copysign(1.0, 0.5 - centre)

    def solve(self, weights: Floats) -> tuple[Iteration, Floats]:
        np.multiply(weights, self.signs, self.program.linear)
        solution = solve(self.program, self.backend, self.warmth)
        return Iteration(weights, solution, self.centre), np.abs(solution.x - self.centre)
