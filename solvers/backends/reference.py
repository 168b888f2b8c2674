"""The cvxpy back end: a general-purpose solve, polished so that its zeros are exact.

It shares no code with the native kernels, so the two can check each other.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import cvxpy
import numpy as np

from ..arrays import Floats
from ..certificate import NO_BASIS
from ..kernels.conditions import LARGEST_DUAL
from ..program import Answer, Program, Warmth

cp: Any = cvxpy  # cvxpy's atoms carry no usable annotations.

CLARABEL = {"solver": "CLARABEL", "max_threads": 1}
TIGHT = CLARABEL | dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-12)
POLISH_ROUNDS = 4
BORDERLINE = 1e-6  # of the longest dual vector that the square-root Lasso allows
SNAP = 1e-11  # of ||y||


def _normalised_solve(program: Program, options: dict[str, Any]) -> tuple[Floats, Floats] | None:
    """Solve with unit columns and ``||y|| = 1``, where the solvers' tolerances mean something."""
    norms = program.matrix.lengths
    size = np.linalg.norm(program.y) + norms @ np.abs(program.nearest_zero()) or 1.0
    weights, linear = program.weights / norms, program.linear / norms
    heaviest = max(weights.max(), np.abs(linear).max()) or 1.0
    x = cp.Variable(len(norms))
    cost = cp.norm1(cp.multiply(weights / heaviest, x)) + (linear / heaviest) @ x
    misfit = program.y / size - (program.matrix.A / norms) @ x
    if program.penalty > 0:  # This scaling of the residual serves a penalty of any size.
        residual = cp.Variable(len(program.y))
        cost += cp.sum_squares(residual) / 2
        misfit -= np.sqrt(program.penalty * heaviest / size) * residual
    constraints = []
    if program.radius or program.ratio:
        residual = cp.Variable(len(program.y))
        misfit -= residual
        if program.radius:
            constraints.append(cp.norm2(residual) <= program.radius / size)
        else:
            cost += cp.norm2(residual) / (program.ratio * heaviest)
    constraints.insert(0, misfit == 0)
    for sign, bound in ((-1, program.low), (1, program.high)):
        (finite,) = np.isfinite(bound).nonzero()
        if len(finite):
            constraints.append(sign * x[finite] <= sign * (bound * norms / size)[finite])
    with warnings.catch_warnings(action="ignore"):  # The certificate judges accuracy.
        try:
            cp.Problem(cp.Minimize(cost), constraints).solve(**options)
        except (cp.SolverError, ValueError):
            return None
    if x.value is None:
        return None
    return x.value * size / norms, constraints[0].dual_value * heaviest


def _implied(program: Program, rest: Floats, rate: Floats) -> float:
    """The penalty at which the residual ``rest + penalty * rate`` suits the program, or else 0."""
    with np.errstate(all="ignore"):
        if program.radius:
            penalty = np.sqrt((np.square(program.radius) - rest @ rest) / (rate @ rate))
        else:
            penalty = np.sqrt(rest @ rest / (np.float64(program.ratio) ** -2 - rate @ rate))
    return float(penalty) if np.isfinite(penalty) else 0.0


def _polish(program: Program, x: Floats, dual: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Name the free coordinates by one proximal step, and solve their conditions exactly."""
    A, weights, penalty = program.matrix.A, program.weights, program.penalty
    trial = x + step * (dual @ A - program.linear)
    shrunk = np.sign(trial) * np.maximum(np.abs(trial) - step * weights, 0)
    free = ((shrunk != 0) | (weights == 0)) & (program.low < shrunk) & (shrunk < program.high)
    x = np.where(free, x, np.clip(shrunk, program.low, program.high))
    norms, size = program.matrix.lengths[free], np.linalg.norm(program.y)
    columns, slopes = A[:, free] / norms, (np.sign(shrunk) * weights + program.linear)[free] / norms
    inverse = np.linalg.pinv(columns, rtol=1e-12)
    if not program.interpolates:
        rest = program.y - A @ x
        rest -= columns @ (inverse @ rest)
        rest *= np.linalg.norm(rest) > SNAP * size
        penalty = penalty or _implied(program, rest, slopes @ inverse)
        if penalty > 0:
            dual = rest / penalty
    for _ in range(2):
        dual = dual + (slopes - dual @ columns) @ inverse
        x[free] += inverse @ (program.y - penalty * dual - A @ x) / norms
    x[free & (np.abs(x) * program.matrix.norms < SNAP * size)] = 0.0
    return x, dual


def _polished(program: Program) -> Iterator[Answer]:
    nothing = np.zeros(len(program.y))
    answer = program.nearest_zero(), nothing
    for options in (TIGHT, {"solver": "HIGHS"} if program.interpolates else CLARABEL):
        answer = _normalised_solve(program, options) or answer
        norms = program.matrix.lengths
        size = np.linalg.norm(program.y) or 1.0
        step = size / max(float(np.linalg.norm(answer[1])), program.steepest()) / norms**2
        for balance, dual in product((1.0, 1e-4), (answer[1], nothing)):
            x = answer[0]
            for _ in range(POLISH_ROUNDS):
                x, dual = _polish(program, x, dual, balance * step)
                feasible = np.clip(x, program.low, program.high)
                yield feasible, dual, NO_BASIS
                yield feasible, nothing, NO_BASIS  # An exact fit at no cost needs no witness.
    yield np.clip(answer[0], program.low, program.high), answer[1], NO_BASIS


def _is_telling(program: Program, x: Floats, dual: Floats) -> bool:
    """Whether an answer is clear of the cases that only a search by Lassos settles exactly.

    With a radius, a zero or huge dual vector marks an end of the path. If the square-root Lasso
    only just interpolates, the direction of its dual vector is too rough to show a tie.
    """
    size = np.linalg.norm(dual)
    if program.radius:
        return bool(0 < size < LARGEST_DUAL * program.steepest())
    if abs(program.ratio * size - 1) < BORDERLINE:
        missed = np.linalg.norm(program.y - program.matrix.A @ x)
        return bool(missed > SNAP * np.linalg.norm(program.y))
    return True


def candidates(program: Program, warmth: Warmth) -> Iterator[Answer]:
    """Yield polished answers. These solvers have no use for a warm start."""
    return (answer for answer in _polished(program) if _is_telling(program, *answer[:2]))
