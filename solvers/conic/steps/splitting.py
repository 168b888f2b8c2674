"""The method for any problem, by one product with A and one with its adjoint in each step.

It is Chambolle and Pock's primal-dual method, which for orthogonal rows is Douglas and Rachford's.
Steps are reflected and drawn towards an anchor (Halpern's iteration). The anchor moves whenever the
steps have shrunk enough, and the primal and dual step sizes are then balanced anew.
"""

from collections.abc import Iterator
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ...arrays import Numbers
from ...operators import Operator, random_entries
from ..problem import Problem, dot, length

LANCZOS, SAFETY = 24, 1.05  # steps towards ||A||^2, and the factor on what they find
SUFFICIENT, NECESSARY, LONGEST = (
    0.2,
    0.8,
    0.36,
)  # Restart at these shares of a move, or of all steps.
SHORTEST = 8  # steps between restarts


class Iterate(NamedTuple):
    """``error`` is about that of a certificate, after so many ``steps``."""

    x: Numbers
    dual: Numbers
    error: float
    steps: int


def squared_norm(A: Operator) -> float:
    """``||A||^2`` for orthogonal rows, and else a little more, by Lanczos's method."""
    if A.tight:
        return A.tight
    vector = random_entries(np.random.default_rng(0), A.shape[:1], A.is_complex)
    vector, earlier, size = vector / length(vector), 0 * vector, 0.0
    matrix = np.zeros((LANCZOS + 1, LANCZOS + 1))
    for k in range(LANCZOS):
        image = A.forward(A.adjoint(vector))
        matrix[k, k] = dot(vector, image)
        image -= matrix[k, k] * vector + size * earlier
        if (size := length(image)) <= 1e-10 * matrix[0, 0]:
            break
        matrix[k + 1, k], earlier, vector = size, vector, image / size
    return SAFETY * float(np.linalg.eigvalsh(matrix[:-1, :-1])[-1]) or 1.0


def _dual_step(p: Problem, trial: Numbers, step: float) -> Numbers:
    """The proximal map of the conjugate of the misfit's cost."""
    if p.radius:
        return trial * max(1 - step * p.radius / (length(trial) or 1.0), 0.0)
    if p.ratio:
        return trial / max(p.ratio * length(trial), 1.0)
    return trial / (1 + step * p.penalty) if p.penalty else trial


def iterates(p: Problem, x: Numbers, dual: Numbers, goal: float, most: int) -> Iterator[Iterate]:
    """Yield an iterate at each restart, as soon as the error is below ``goal``, and at the end."""
    A, y, (m, n), bound = p.A, p.y, p.A.shape, squared_norm(p.A)
    balance = 1 / (length(dual) or sqrt(m)) if not p.penalty else min(1 / sqrt(m) + p.penalty, 1.0)
    balance *= sqrt(m / n) if not dual.any() else 1.0
    image, pull, steps = A.forward(x), A.adjoint(dual), 0
    while steps < most:
        primal_step, dual_step = balance / sqrt(bound), 1 / (balance * sqrt(bound))
        cuts, start = primal_step * p.weights, (x, dual)
        anchor = x + primal_step * pull, dual + dual_step * image
        ahead, behind, first, last = anchor[0].copy(), anchor[1].copy(), inf, inf
        for count in range(1, most - steps + 1):
            x = p.shrunk(ahead, cuts)
            image = A.forward(x)
            dual = _dual_step(p, behind + dual_step * (y - 2 * image), dual_step)
            pull = A.adjoint(dual)
            change = primal_step * pull
            change += x
            change -= ahead
            other = dual + dual_step * image - behind
            dual_error, primal_error = length(change) / primal_step, length(other) / dual_step
            move = sqrt(primal_step * dual_error**2 + dual_step * primal_error**2)
            first, error = move if count == 1 else first, max(primal_error, dual_error / sqrt(m))
            stalled = last < move <= NECESSARY * first or count >= LONGEST * (steps + count)
            if error <= goal or (count >= SHORTEST and (move <= SUFFICIENT * first or stalled)):
                break
            last, share = move, count / (count + 1)
            for state, step, origin in (ahead, change, anchor[0]), (behind, other, anchor[1]):
                step *= 2
                state += step
                state -= origin
                state *= share
                state += origin
        steps += count
        yield Iterate(x, dual, error, steps)
        goal = min(goal, error / 2)
        moved, turned = length(x - start[0]), length(dual - start[1])
        if moved > 0 and turned > 0:
            balance = sqrt(balance * min(max(moved / turned, balance / 100), balance * 100))
        if not move > 0:
            return
