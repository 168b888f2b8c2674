"""Block coordinate descent on a Gram matrix, with Anderson's extrapolation.

A *state* is a vector that holds x, then the pull ``A^T (y - A x)``, and last the penalty. The first
two are real, with a run of ``starts[-1]`` numbers for each column of y. Block g has the places
``starts[g] : starts[g + 1]`` of each run. The Gram matrix may have rows and columns to spare.
"""

from math import inf, sin, sqrt

import numpy as np

from ..arrays import Floats, Ints
from ..jit import kernel, step

DEPTH = 6  # sweeps between extrapolations
POWERS = 5  # steps of the power method


@step
def _curvature(gram: Floats, first: int, last: int, vector: Floats, image: Floats) -> float:
    """A block's largest eigenvalue, by the power method. Steps converge if it finds over half."""
    size = largest = 0.0
    for i in range(first, last):
        vector[i], largest = 1 + sin(1.0 + i * i), max(largest, gram[i, i])
    for _ in range(POWERS if last - first > 1 and largest > 0 else 0):
        squares = 0.0
        for i in range(first, last):
            total = 0.0
            for j in range(first, last):
                total += gram[i, j] * vector[j]
            image[i], squares = total, squares + total * total
        size = sqrt(squares)
        for i in range(first, last):
            vector[i] = image[i] / size
    return size if size > largest else largest or 1.0


@step
def _sweep(
    gram: Floats, starts: Ints, weights: Floats, curvatures: Floats, state: Floats, trial: Floats
) -> float:
    """One proximal step on each block. Return the largest, in the units of the pull."""
    size, half, largest = starts[-1], len(state) // 2, 0.0
    for g in range(len(weights)):
        curvature, cut, squares = curvatures[g], state[-1] * weights[g], 0.0
        for run in range(0, half, size):
            for j in range(run + starts[g], run + starts[g + 1]):
                trial[j] = curvature * state[j] + state[half + j]
                squares += trial[j] * trial[j]
        keep = (1 - cut / sqrt(squares)) / curvature if squares > cut * cut else 0.0
        for run in range(0, half, size):
            pull = state[half + run : half + run + size]
            for j in range(starts[g], starts[g + 1]):
                change = keep * trial[run + j] - state[run + j]
                if change != 0:
                    state[run + j] = keep * trial[run + j]
                    largest, row = max(largest, curvature * abs(change)), gram[j]
                    for i in range(size):
                        pull[i] -= change * row[i]
    return largest


@step
def _fall(state: Floats, other: Floats) -> float:
    """How much less the residual's square is at ``other``."""
    half, fall = len(state) // 2, 0.0
    for j in range(half):
        fall += (other[j] - state[j]) * (state[half + j] + other[half + j])
    return fall


@step
def _gain(starts: Ints, weights: Floats, state: Floats, other: Floats) -> float:
    """How much lower the objective is at ``other``, under its penalty."""
    gain = _fall(state, other) / 2
    for g in range(len(weights)):
        before = after = difference = 0.0
        for run in range(0, len(state) // 2, starts[-1]):
            for j in range(run + starts[g], run + starts[g + 1]):
                before, after = before + state[j] * state[j], after + other[j] * other[j]
                difference += (other[j] - state[j]) * (other[j] + state[j])
        if difference != 0:
            gain -= other[-1] * weights[g] * difference / (sqrt(before) + sqrt(after))
    return gain


@step
def _mix(history: Floats, system: Floats) -> None:
    """Overwrite the first of the states with the combination whose moves cancel best.

    ``system`` is room for the normal equations.
    """
    for a in range(DEPTH):
        for b in range(a + 1):
            total = 0.0
            for j in range(history.shape[1] // 2):
                total += (history[a + 1, j] - history[a, j]) * (history[b + 1, j] - history[b, j])
            system[a, b] = system[b, a] = total * (1 + 1e-12 * (a == b))
        system[a, DEPTH] = 1.0
    for a in range(DEPTH):  # Gauss and Jordan's elimination
        for b in range(DEPTH):
            factor = system[b, a] / system[a, a] if a != b else 0.0
            for k in range(DEPTH + 1):
                system[b, k] -= factor * system[a, k]
    whole = 0.0
    for a in range(DEPTH):
        system[a, DEPTH] /= system[a, a]
        whole += system[a, DEPTH]
    for j in range(history.shape[1]):
        total = 0.0
        for a in range(DEPTH - 1):
            total += system[a, DEPTH] * (history[a + 1, j] - history[DEPTH, j])
        history[0, j] = history[DEPTH, j] + total / whole


@step
def _copy(source: Floats, out: Floats) -> None:
    for j in range(len(source)):
        out[j] = source[j]


@kernel
def descend_blocks(
    gram: Floats,
    starts: Ints,
    weights: Floats,
    state: Floats,
    tuning: tuple[float, float, float, float],
    goal: float,
    sweeps: int,
) -> bool:
    """Solve the Lasso from ``state``, in place. Say whether steps fell to ``goal`` of the penalty.

    ``tuning`` holds a radius, a ratio, the least penalty, and the residual's norm at the start. If
    either of the first two is positive, each sweep moves the penalty towards the one they imply.
    """
    radius, ratio, least, missed = tuning
    history, start = np.empty((DEPTH + 1, len(state))), np.empty(len(state))
    curvatures, system = np.empty(len(weights)), np.empty((DEPTH, DEPTH + 1))
    trial = np.empty(len(state))
    for g in range(len(weights)):
        curvatures[g] = _curvature(gram, starts[g], starts[g + 1], trial, start)
    _copy(state, start)
    for sweep in range(sweeps):
        moved, penalty = _sweep(gram, starts, weights, curvatures, state, trial), state[-1]
        if radius > 0 or ratio > 0:
            residual = sqrt(max(missed * missed - _fall(start, state), 0.0))
            implied = ratio * residual if ratio > 0 else penalty * min(radius / residual, 2.0)
            state[-1] = max(implied, least)
        if max(moved, abs(state[-1] - penalty)) <= goal * penalty:
            return True
        _copy(state, history[sweep % (DEPTH + 1)])
        if sweep % (DEPTH + 1) == DEPTH and sweep + 1 < sweeps:
            _mix(history, system)
            if history[0, -1] > least / 2 and 0 < _gain(starts, weights, state, history[0]) < inf:
                _copy(history[0], state)
    return False
