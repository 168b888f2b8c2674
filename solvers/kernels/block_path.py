"""Block descent along a run of penalties, and what a certificate needs of each solution.

A row of a *path* holds x as a state of `block_descent` does.
"""

from math import sqrt

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..jit import inlined, kernel, step
from .algebra.blocks import decompose
from .algebra.factor import Factor, factor_floats, factor_in
from .block_descent import descend, take_block
from .conditions import INDEPENDENT
from .lanes import WIDTH, Pointer, keep, padded, pointer, store

REACH = 3.0  # the longest extrapolation, of the gap between the two penalties before it


def run_length(size: int) -> int:
    """`padded`, for Python."""
    return -(-size // WIDTH) * WIDTH


@step
def _extrapolate(penalties: Floats, path: Floats, i: int) -> None:
    """Guess row i by the parabola through the three before it, or as many as are evenly spread."""
    a, b, c, at = penalties[i - 1], penalties[i - 2], penalties[i - 3], penalties[i]
    linear = abs(at - a) < REACH * abs(a - b)
    curved = linear and abs(at - a) < REACH * abs(b - c) and (a - b) * (b - c) > 0
    bend = (at - a) * (at - b) / (a - c) if curved else 0.0
    first = (at - a + bend) / (a - b) if linear else 0.0
    second = bend / (b - c) if curved else 0.0
    for j in range(path.shape[1]):
        x, before, earlier = path[i - 1, j], path[i - 2, j], path[i - 3, j]
        if x != 0 and before != 0 and earlier != 0:
            x += first * (x - before) - second * (before - earlier)
        elif x != 0 and linear:
            x += (at - a) / (a - b) * (x - before)
        path[i, j] = x


@inlined
def _dot(first: int, last: int, a: Pointer, b: Pointer) -> float:
    total = 0.0
    for j in range(first, last):
        total += a[j] * b[j]
    return total


@step
def _support(starts: Ints, x: Floats, used: Ints, squares: Floats) -> int:
    """List the nonzero blocks with their squared norms, and count them."""
    count = 0
    for g in range(len(starts) - 1):
        used[count], squares[count] = g, 0.0
        for run in range(0, len(x), padded(starts[-1])):
            squares[count] += _dot(starts[g], starts[g + 1], pointer(x) + run, pointer(x) + run)
        count += squares[count] > 0
    return count


@step
def _are_independent(
    gram: Floats, starts: Ints, x: Floats, used: Ints, squares: Floats, factor: Factor
) -> bool:
    """Whether the images of the ``used`` blocks' directions are, as in `conditions`."""
    count, image = len(used), factor.tile
    for a in range(padded(count)):
        factor.inverse[a], row = 0.0, factor.triangle + factor.stride * a
        for b in range(a & -WIDTH, factor.stride, WIDTH):
            store(row + b, 0.0)
    for b in range(count):
        first, last = starts[used[b]], starts[used[b] + 1]
        for run in range(0, len(x), padded(starts[-1])):
            for j in range(0, last, WIDTH):
                store(image + j, 0.0)
            take_block(gram, first, last, last, pointer(x) + run, image)
            for a in range(b + 1):
                product = _dot(starts[used[a]], starts[used[a] + 1], pointer(x) + run, image)
                factor.triangle[factor.stride * a + b] -= product
        factor.triangle[(factor.stride + 1) * b] -= INDEPENDENT**2 * squares[b]
    decompose(factor, count, 1e-200)  # A pivot that is not positive is left at this.
    plain = True
    for a in range(count):
        plain &= factor.inverse[a] < 1e99
    return plain


@kernel
def follow_blocks(
    gram: Floats,
    starts: Ints,
    weights: Floats,
    pull: Floats,
    penalties: Floats,
    path: Floats,
    goal: float,
    sweeps: int,
) -> Bools:
    """Fill in the rows of ``path`` after the first three, until one takes more than the ``sweeps``.

    ``pull`` is that at zero. For each row that is done, say whether the images of its nonzero
    blocks are plainly independent.
    """
    size, half, blocks = starts[-1], len(pull), len(weights)
    state, plain = np.empty(2 * half + 1), np.zeros(len(path) - 3, np.bool_)
    used, squares = np.empty(blocks + WIDTH, np.int64), np.empty(blocks + 1)
    floats = np.empty(factor_floats(size, blocks))
    for i in range(3, len(path)):
        _extrapolate(penalties, path, i)
        for j in range(half):
            state[j], state[half + j] = path[i, j], pull[j]
        for a in range(_support(starts, path[i], used, squares)):
            for run in range(0, half, padded(size)):
                x = pointer(state) + run
                take_block(gram, starts[used[a]], starts[used[a] + 1], size, x, x + half)
        state[-1] = penalties[i]
        if not descend(gram, starts, weights, state, (0.0, 0.0, 0.0, 0.0), goal, sweeps):
            return plain[: i - 3]
        for j in range(half):
            path[i, j] = state[j]
        count = _support(starts, path[i], used, squares)
        factor = factor_in(pointer(floats), pointer(used), size, count)
        plain[i - 3] = _are_independent(gram, starts, path[i], used[:count], squares, factor)
    keep(floats)
    return plain


@kernel
def measure_blocks(
    labels: Ints, weights: Floats, x: Floats, pull: Floats, norms: Floats, sizes: Floats
) -> Floats:
    """For each of a stack of real views, each block's distance from its subdifferential.

    It is negative within it. The zeros in ``norms`` and ``sizes`` become the norms of x and pull.
    """
    outside, width = np.zeros(norms.shape), x.shape[2]
    for i in range(len(x)):
        for j in range(len(labels)):
            for k in range(width):
                norms[i, labels[j]] += x[i, j, k] * x[i, j, k]
                sizes[i, labels[j]] += pull[i, j, k] * pull[i, j, k]
        for g in range(len(weights)):
            norms[i, g], sizes[i, g] = sqrt(norms[i, g]), sqrt(sizes[i, g])
        for j in range(len(labels)):
            g = labels[j]
            if norms[i, g] > 0:
                slope = weights[g] / norms[i, g]
                for k in range(width):
                    outside[i, g] += (pull[i, j, k] - slope * x[i, j, k]) ** 2
        for g in range(len(weights)):
            outside[i, g] = sqrt(outside[i, g]) if norms[i, g] > 0 else sizes[i, g] - weights[g]
    return outside
