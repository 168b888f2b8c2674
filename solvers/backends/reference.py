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
from ..program import Answer, Program, Warmth

cp: Any = cvxpy  # cvxpy's atoms carry no usable annotations.

CLARABEL = {"solver": "CLARABEL", "max_threads": 1}
TIGHT = CLARABEL | dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-12)
POLISH_ROUNDS = 4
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
    constraints = [misfit == 0]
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
    if penalty > 0:
        dual = program.y - A @ x
        dual -= columns @ (inverse @ dual)
        dual *= (np.linalg.norm(dual) > SNAP * size) / penalty
    for _ in range(2):
        dual = dual + (slopes - dual @ columns) @ inverse
        x[free] += inverse @ (program.y - penalty * dual - A @ x) / norms
    x[free & (np.abs(x) * program.matrix.norms < SNAP * size)] = 0.0
    return x, dual


def candidates(program: Program, warmth: Warmth) -> Iterator[Answer]:
    """Yield polished answers. These solvers have no use for a warm start."""
    nothing = np.zeros(len(program.y))
    answer = program.nearest_zero(), nothing
    for options in (TIGHT, CLARABEL if program.penalty > 0 else {"solver": "HIGHS"}):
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
