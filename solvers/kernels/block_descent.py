"""Block coordinate descent on a Gram matrix, with Anderson's extrapolation."""

from math import inf, sqrt

import numpy as np

from ..arrays import Floats, Ints
from ..jit import kernel, step

DEPTH = 6  # sweeps between extrapolations


@step
def _curvature(gram: Floats, first: int, last: int) -> float:
    """A bound on a block's largest eigenvalue: the fourth root of the trace of its fourth power."""
    fourth, widest = 0.0, 0.0
    for i in range(first, last):
        row = 0.0
        for j in range(first, last):
            entry = 0.0
            for k in range(first, last):
                entry += gram[i, k] * gram[j, k]
            fourth += entry * entry
            row += abs(gram[i, j])
        widest = max(widest, row)
    return min(sqrt(sqrt(fourth)), widest)


@step
def _sweep(
    gram: Floats,
    starts: Ints,
    cuts: Floats,
    curvatures: Floats,
    x: Floats,
    pull: Floats,
    old: Floats,
) -> float:
    """One proximal step on each block. Return the largest, in the units of ``pull``."""
    largest = 0.0
    for g in range(len(cuts)):
        first, last, curvature, squares = starts[g], starts[g + 1], curvatures[g], 0.0
        for c in range(len(x)):
            for j in range(first, last):
                old[c, j] = curvature * x[c, j] + pull[c, j]
                squares += old[c, j] * old[c, j]
        keep = (1 - cuts[g] / sqrt(squares)) / curvature if squares > cuts[g] * cuts[g] else 0.0
        for c in range(len(x)):
            pulls = pull[c]
            for j in range(first, last):
                change = keep * old[c, j] - x[c, j]
                if change != 0:
                    x[c, j] = keep * old[c, j]
                    largest, row = max(largest, curvature * abs(change)), gram[j]
                    for i in range(len(row)):
                        pulls[i] -= change * row[i]
    return largest


@step
def _gain(starts: Ints, cuts: Floats, state: Floats, other: Floats) -> float:
    """How much lower the objective is at ``other``. Each holds x and its pull."""
    gain = 0.0
    for g in range(len(cuts)):
        before = after = difference = 0.0
        for c in range(state.shape[1]):
            for j in range(starts[g], starts[g + 1]):
                old, new = state[0, c, j], other[0, c, j]
                gain += (new - old) * (state[1, c, j] + other[1, c, j]) / 2
                before, after = before + old * old, after + new * new
                difference += (new - old) * (new + old)
        if difference != 0:
            gain -= cuts[g] * difference / (sqrt(before) + sqrt(after))
    return gain


@step
def _mix(history: Floats, system: Floats) -> None:
    """Put the combination of the states whose moves cancel best in the first row of ``history``.

    A row holds x, then its pull. ``system`` is room for the normal equations.
    """
    half = history.shape[1] // 2
    for a in range(DEPTH):
        for b in range(a + 1):
            total = 0.0
            for j in range(half):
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
    for j in range(2 * half):
        total = 0.0
        for a in range(DEPTH - 1):
            total += system[a, DEPTH] * (history[a + 1, j] - history[DEPTH, j])
        history[0, j] = history[DEPTH, j] + total / whole


@kernel
def descend_blocks(
    gram: Floats, starts: Ints, cuts: Floats, states: Floats, goal: float, sweeps: int
) -> bool:
    """Minimise ``x^T gram x / 2 - b^T x + cuts @ norms(x)``; say whether steps fell below ``goal``.

    ``states`` has the shape ``(DEPTH + 2, 2, columns of y, len(gram))``. Its last entry holds x and
    the pull ``b - gram x``, before and after; the others are room. Block g is
    ``starts[g] : starts[g + 1]``.
    """
    state, history = states[DEPTH + 1], states.reshape(DEPTH + 2, states[0].size)
    curvatures, system = np.empty(len(cuts)), np.empty((DEPTH, DEPTH + 1))
    old = np.empty(state[0].shape)
    for g in range(len(cuts)):
        curvatures[g] = _curvature(gram, starts[g], starts[g + 1]) or 1.0
    for sweep in range(sweeps):
        if _sweep(gram, starts, cuts, curvatures, state[0], state[1], old) <= goal:
            return True
        place = sweep % (DEPTH + 1)
        for j in range(history.shape[1]):
            history[place, j] = history[DEPTH + 1, j]
        if place == DEPTH and sweep + 1 < sweeps:
            _mix(history, system)
            if 0 < _gain(starts, cuts, state, states[0]) < inf:
                for j in range(history.shape[1]):
                    history[DEPTH + 1, j] = history[0, j]
    return False
