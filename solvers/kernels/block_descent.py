"""Block coordinate descent on a Gram matrix, with Anderson's extrapolation.

A *state* is a vector that holds x, then the pull ``A^T (y - A x)``, and last the penalty. The first
two are real, with a run of ``starts[-1]`` numbers, `padded` with zeros, for each column of y. Block
g has the places ``starts[g] : starts[g + 1]`` of each run. The Gram matrix may have rows and
columns to spare.
"""

from math import inf, sin, sqrt

import numpy as np

from ..arrays import Floats, Ints
from ..jit import allocating, inlined, kernel, step
from .lanes import WIDTH, Pointer, load, padded, pointer, store

SWEEPS = 2000
DEPTH = 6  # sweeps between extrapolations
POWERS = 5  # steps of the power method

Tuning = tuple[float, float, float, float]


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


@inlined
def take_block(gram: Floats, first: int, last: int, size: int, x: Pointer, out: Pointer) -> None:
    """Take some rows of the Gram matrix, times their entries of x, from ``out``, two at a time."""
    whole, rest, pitch = size & -WIDTH, size & (WIDTH - 1), gram.shape[1]
    for j in range(first, last, 2):
        k = min(j + 1, last - 1)
        a, row = x[j], pointer(gram) + pitch * j
        b, other = (k - j) * x[k], pointer(gram) + pitch * k
        for i in range(0, whole, WIDTH):
            store(out + i, load(out + i) - a * load(row + i) - b * load(other + i))
        if rest:
            ends = a * load(row + whole, rest) + b * load(other + whole, rest)
            store(out + whole, load(out + whole) - ends)


@step
def _sweep(
    gram: Floats, starts: Ints, weights: Floats, curvatures: Floats, state: Floats, trial: Floats
) -> float:
    """One proximal step on each block. Return the largest, in the units of the pull."""
    size, half, largest = starts[-1], len(state) // 2, 0.0
    for g in range(len(weights)):
        curvature, cut, squares = curvatures[g], state[-1] * weights[g], 0.0
        first, last = starts[g], starts[g + 1]
        for run in range(0, half, padded(size)):
            for j in range(run + first, run + last):
                trial[j] = curvature * state[j] + state[half + j]
                squares += trial[j] * trial[j]
        keep = (1 - cut / sqrt(squares)) / curvature if squares > cut * cut else 0.0
        for run in range(0, half, padded(size)):
            moved = 0.0
            for j in range(run + first, run + last):
                state[j], trial[j] = keep * trial[j], keep * trial[j] - state[j]
                moved = max(moved, abs(trial[j]))
            if moved > 0:
                pull, largest = pointer(state) + (half + run), max(largest, curvature * moved)
                take_block(gram, first, last, size, pointer(trial) + run, pull)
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
        for run in range(0, len(state) // 2, padded(starts[-1])):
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


@allocating
def descend(
    gram: Floats,
    starts: Ints,
    weights: Floats,
    state: Floats,
    tuning: Tuning,
    goal: float,
    sweeps: int,
) -> bool:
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


@kernel
def descend_blocks(
    gram: Floats,
    starts: Ints,
    weights: Floats,
    rows: Ints,
    x: Floats,
    pull: Floats,
    penalty: float,
    tuning: Tuning,
    goal: float,
) -> tuple[float, bool]:
    """Solve the Lasso on some ``rows`` of x, in place. Both x and its ``pull`` are real views.

    ``tuning`` holds a radius, a ratio, the least penalty, and the residual's norm at the start. If
    either of the first two is positive, each sweep moves the penalty towards the one they imply.
    Return the penalty, and whether the steps fell to ``goal`` of it.
    """
    parts, span = starts[-1] // len(rows), padded(starts[-1])
    half = x.shape[1] // parts * span
    state = np.zeros(2 * half + 1)
    for k in range(x.shape[1]):
        for j in range(len(rows)):
            place = k // parts * span + k % parts + parts * j
            state[place], state[half + place] = x[rows[j], k], pull[rows[j], k]
    state[-1] = penalty
    solved = descend(gram, starts, weights, state, tuning, goal, SWEEPS)
    for k in range(x.shape[1]):
        for j in range(len(rows)):
            x[rows[j], k] = state[k // parts * span + k % parts + parts * j]
    return state[-1], solved
