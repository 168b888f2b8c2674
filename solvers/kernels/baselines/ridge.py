"""IRLS: a sequence of ridge regressions whose weights change slowly.

Each is ``x = D A.T w`` with ``(A D A.T + ridge I) w = y``, for a diagonal D of *variances*. It is
solved by conjugate gradients from the last w, with an earlier system's factor as preconditioner.
"""

from math import sqrt

import numpy as np

from ...arrays import Floats, Ints
from ...jit import kernel, merged, step
from ..algebra.dense import combine, copy, dots, length, subtract
from ..algebra.factor import Factor, backward, forward
from ..lanes import Pointer, keep, pointer
from ..view import Fields, view_of
from .covariance import QUIETEST, covariance_floats, covariance_in, factorise
from .units import Units, inner, redirect, restore, units_floats, units_in, vector, zero

STAGES = 13  # The smoothing falls tenfold in each, from ||y||^2.
STALE = 8  # After a solve of more steps, the factor is renewed.
BLOCK = 32  # columns that stay in the cache


@step
def _apply(
    u: Units, variances: Pointer, ridge: float, w: Pointer, x: Pointer, out: Pointer
) -> None:
    """``x = D A.T w`` and ``out = A x + ridge w``, in one pass over A."""
    zero(out, u.m)
    subtract(-ridge, w, u.m, out)
    for start in range(0, u.n, BLOCK):
        columns, count = u.data + u.m * start, min(BLOCK, u.n - start)
        dots(columns, u.m, None, count, w, u.m, u.shares)
        for i in range(count):
            x[start + i] = u.shares[i] * u.scales[start + i] * variances[start + i]
            u.shares[i] = x[start + i] * u.scales[start + i]
        combine(columns, u.m, None, count, u.shares, 1.0, u.m, out)


@merged
def _solve(
    u: Units, variances: Pointer, ridge: float, factor: Factor, error: float, w: Pointer, x: Pointer
) -> int:
    """Improve w and x until the ``error`` in the system's norm is small, and count the steps."""
    m, residual, direction, image, move = (
        u.m,
        vector(u, 4),
        vector(u, 5),
        vector(u, 6),
        vector(u, 7),
    )
    _apply(u, variances, ridge, w, x, image)
    for i in range(m):
        residual[i] = u.y[i] / u.size - image[i]
    steps, before = 0, 1.0
    while steps < 3 * STALE:
        copy(residual, m, image)
        forward(factor, m, image)
        squared = inner(image, image, m)
        if not squared > error * error:
            break
        backward(factor, m, image, image)
        redirect(image, squared / before if steps else 0.0, m, direction)
        _apply(u, variances, ridge, direction, move, image)
        reach, before, steps = squared / inner(direction, image, m), squared, steps + 1
        subtract(-reach, direction, m, w)
        subtract(-reach, move, u.n, x)
        subtract(reach, image, m, residual)
    return steps


@kernel
def reweigh(fields: Fields, power: float, noise_std: float, max_rounds: int) -> Floats:
    """``max_rounds`` is for each stage. The work is in units of ``||y||``, which is not 0."""
    p = view_of(fields)
    m, n, estimate, vectors = p.m, p.n, np.empty(p.n), np.zeros(units_floats(p.m, p.n))
    u, room = units_in(p, pointer(vectors)), np.zeros(covariance_floats(m))
    places: Ints = np.empty(n, np.int64)
    for j in range(n):
        places[j] = j
    factor = covariance_in(pointer(room), pointer(places), m)
    x, before, w, variances = vector(u, 0), vector(u, 1), vector(u, 2), vector(u, 3)
    ridge, smoothing, steps = max(noise_std / u.size, QUIETEST) ** (2 - power), 10.0, STALE + 1
    for _ in range(STAGES):
        smoothing /= 10
        change = sqrt(smoothing) / 100
        for _ in range(max_rounds):
            copy(x, n, before)
            for j in range(n):
                variances[j] = x[j] * x[j] + smoothing
            for j in range(n if power else 0):
                variances[j] **= 1 - power / 2
            for _ in range(2):
                if steps > STALE:
                    factorise(u, pointer(places), n, variances, ridge, factor)
                steps = _solve(u, variances, ridge, factor, change, w, x)
                if steps < 3 * STALE:
                    break
            subtract(1.0, x, n, before)
            if length(before, n) <= change * length(x, n):
                break
    for j in range(n):
        x[j] *= u.size
    restore(u, x, sqrt(smoothing), pointer(estimate))
    keep(vectors)
    keep(room)
    keep(places)
    return estimate
