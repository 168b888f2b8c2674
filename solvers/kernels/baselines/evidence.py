"""Sparse Bayesian learning: the variances of x under which y is most likely."""

import numpy as np

from ...arrays import Floats, Ints
from ...jit import kernel
from ..algebra.dense import copy, length, subtract
from ..algebra.factor import backward, forward
from ..lanes import keep, pointer
from ..view import Fields, view_of
from .covariance import QUIETEST, covariance_floats, covariance_in, factorise, precisions
from .units import overlaps, restore, units_floats, units_in, vector, zero

SLOW, SETTLED = 1e-3, 1e-6  # the changes, as shares of ||x||, that end EM and MacKay's updates
DYING = 0.999  # A variance that shrinks to this share in a round may yet reach zero.
IDLE = 1e-4  # A column is pruned if y determines less than this share, times m / n, of its entry.


@kernel
def learn(fields: Fields, noise_std: float, max_rounds: int) -> Floats:
    """Variances are in units of ``||y||^2``, which must not be zero."""
    p = view_of(fields)
    m, n, estimate, vectors = p.m, p.n, np.empty(p.n), np.zeros(units_floats(p.m, p.n))
    u, room = units_in(p, pointer(vectors)), np.zeros(covariance_floats(m))
    lists: Ints = np.empty(n, np.int64)
    places, factor = pointer(lists), covariance_in(pointer(room), pointer(lists), m)
    x, before, w, variances = vector(u, 0), vector(u, 1), vector(u, 2), vector(u, 3)
    quality, precision = vector(u, 4), vector(u, 5)
    for j in range(n):
        places[j], variances[j] = j, 1 / n
    ridge, count, cautious = max(noise_std / u.size, QUIETEST) ** 2, n, True
    dying = False
    for _ in range(max_rounds):
        factorise(u, places, count, variances, ridge, factor)
        copy(u.y, m, w)
        forward(factor, m, w)
        backward(factor, m, w, w)
        overlaps(u, places, count, w, quality)
        precisions(u, places, count, factor, precision)
        copy(x, n, before)
        zero(x, n)
        for i in range(count):
            x[places[i]] = variances[places[i]] * quality[i]
        subtract(1.0, x, n, before)
        change, size, kept = length(before, n), length(x, n), 0
        if not (cautious or dying) and change <= SETTLED * size:
            break
        cautious, dying = cautious and change > SLOW * size, False
        for i in range(count):
            j = places[i]
            determined, square = variances[j] * precision[i], (x[j] / u.size) ** 2
            dying |= square < DYING * determined * variances[j]
            unsure = variances[j] * max(1 - determined, 0.0)
            variances[j] = square + unsure if cautious else square / determined
            places[kept] = j
            kept += determined > IDLE * min(m / n, 1.0)
        count = kept
    restore(u, x, SETTLED, pointer(estimate))
    keep(vectors)
    keep(room)
    keep(lists)
    return estimate
