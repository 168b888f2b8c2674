"""VAMP's two estimators: a denoiser that learns its prior, and a tridiagonal ridge regression."""

from math import exp, log

import numpy as np

from ..arrays import Floats, Ints, Numbers
from ..jit import inlined, kernel, step

SHARE, MEAN, VARIANCE = range(3)  # the rows of a slab, which has a column for each component
POOLED = 1.0  # A group's density is learnt as if it had this many more entries, of all groups.
STEEPEST = 0.99  # A denoiser of greater slope counts as this in the size of its message.
UNLIKELY = -60.0  # The exponential of less counts as zero.


@inlined
def _relative(logarithm: float, top: float) -> float:
    return 1.0 if logarithm == top else exp(logarithm - top) if logarithm > top + UNLIKELY else 0.0


@kernel
def denoise(
    seen: Floats,
    spread: float,
    groups: Ints,
    densities: Floats,
    slab: Floats,
    pace: float,
    kept: float,
    estimate: Floats,
    chances: Floats,
    message: Floats,
) -> tuple[float, float, float]:
    """The posterior of x from ``seen = x + noise`` of variance ``spread``, and one step of EM.

    A row is a block: zero, or with its group's density drawn from the ``slab``, a mixture of
    normals. The slab takes the share ``pace`` of EM's step, and a mean of zero stays there.
    It renews the ``estimate``, the ``chances`` of a nonzero, and all but the ``kept`` share of the
    ``message``. It returns that one's variance, and the estimate's mean squared error and change.
    """
    (count, width), parts, kinds = seen.shape, slab.shape[1], len(densities)
    by_part, by_group = np.zeros((7, parts)), np.zeros((3, kinds))
    offsets, halves, gains, odds = by_part[0], by_part[1], by_part[2], by_part[3]
    masses, firsts, seconds = by_part[4], by_part[5], by_part[6]
    priors, found, sizes = by_group[0], by_group[1], by_group[2]
    for c in range(parts):
        halves[c] = 0.5 / (slab[VARIANCE, c] + spread)
        gains[c] = 2 * halves[c] * slab[VARIANCE, c]
        offsets[c] = log(slab[SHARE, c]) + width / 2 * log(2 * halves[c] * spread)
    for g in range(kinds):
        priors[g] = log((1 - densities[g]) / densities[g])
    half, error, change = 0.5 / spread, 0.0, 0.0
    for j in range(count):
        first, rest = seen[j, 0], 0.0  # Only a block's first number has a mean.
        for i in range(1, width):
            rest += seen[j, i] ** 2
        zero = top = priors[groups[j]] - half * (first * first + rest)
        for c in range(parts):
            odds[c] = offsets[c] - halves[c] * ((first - slab[MEAN, c]) ** 2 + rest)
            top = max(top, odds[c])
        total = 0.0
        for c in range(parts):
            odds[c] = _relative(odds[c], top)
            total += odds[c]
        scale, gain, shift, square = 1 / (total + _relative(zero, top)), 0.0, 0.0, 0.0
        for c in range(parts):
            chance, gap = odds[c] * scale, first - slab[MEAN, c]
            gain += chance * gains[c]
            shift += chance * (1 - gains[c]) * slab[MEAN, c]
            masses[c] += chance
            firsts[c] += chance * gap
            seconds[c] += chance * (gap * gap + rest)
        for c in range(parts):  # The variance is summed about the mean, so that nothing cancels.
            apart = (gains[c] - gain) * first + (1 - gains[c]) * slab[MEAN, c] - shift
            square += odds[c] * (apart * apart + (gains[c] - gain) ** 2 * rest)
        chances[j] = total * scale
        found[groups[j]] += chances[j]
        sizes[groups[j]] += 1
        error += scale * square + gain * width * spread
        for i in range(width):
            value = gain * seen[j, i] + (shift if i == 0 else 0.0)
            change += (value - estimate[j, i]) ** 2
            error += (1 - chances[j]) * value * value
            estimate[j, i] = value
    error /= count * width
    slope = error / spread
    stretch = 1 / (1 - min(slope, STEEPEST))
    fresh = (1 - kept) * stretch
    for j in range(count):
        for i in range(width):
            message[j, i] = kept * message[j, i] + fresh * (estimate[j, i] - slope * seen[j, i])
    nonzeros = 0.0
    for c in range(parts):
        masses[c] += 1e-9
        nonzeros += masses[c]
    for g in range(kinds):
        densities[g] = (found[g] + POOLED * (nonzeros + 0.5) / (count + 1)) / (sizes[g] + POOLED)
    for c in range(parts):
        move = firsts[c] / masses[c] if slab[MEAN, c] else 0.0
        variance = (seconds[c] / masses[c] - move * move) / width - spread
        slab[SHARE, c] += pace * (masses[c] / nonzeros - slab[SHARE, c])
        slab[MEAN, c] += pace * move
        least = max(spread - slab[MEAN, c] ** 2, 0.0)  # A fainter part could stand in for zeros.
        slab[VARIANCE, c] += pace * (max(variance, least) - slab[VARIANCE, c])
    return error * stretch, error, change / (count * width)


@step
def _reflect(mirrors: Numbers, i: int, share: complex, z: Numbers) -> None:
    """Multiply by ``I - share v v^H``, where v is row ``i`` from just after the diagonal."""
    mirror, part, overlap = mirrors[i, i + 1 :], z[i + 1 :], 0 * share
    for j in range(len(part)):
        overlap += mirror[j].conjugate() * part[j]
    overlap *= share
    for j in range(len(part)):
        part[j] -= overlap * mirror[j]


@kernel
def pivots(diagonal: Floats, beside: Floats, ridge: float) -> tuple[Floats, float]:
    """The inverse pivots of ``T + ridge I``, for a tridiagonal T, and ``trace(T / (T + ridge))``.

    The inverse's trace is the slope in the ridge of the sum of the pivots' logarithms.
    """
    inverses, slope = np.empty(len(diagonal)), 1.0
    trace = inverses[0] = 1 / (diagonal[0] + ridge)
    for i in range(1, len(diagonal)):
        factor = beside[i - 1] * inverses[i - 1]
        inverses[i] = 1 / max(diagonal[i] + ridge - factor * beside[i - 1], ridge)
        slope = 1 + factor * factor * slope
        trace += slope * inverses[i]
    return inverses, len(diagonal) - ridge * trace


@kernel
def solve_reduced(
    reduced: tuple[Numbers, Numbers, Floats, Floats], ridge: float, z: Numbers
) -> tuple[float, float, float]:
    """Multiply each row of z by ``inv(G + ridge I)``, given LAPACK's tridiagonal form of G.

    It returns the squared length of z before and after, and the trace that `pivots` gives.
    """
    mirrors, shares, diagonal, beside = reduced
    (inverses, freedom), last, before, after = (
        pivots(diagonal, beside, ridge),
        len(shares),
        0.0,
        0.0,
    )
    for row in range(len(z)):
        w = z[row]
        for i in range(last + 1):
            before += w[i].real ** 2 + w[i].imag ** 2
        for i in range(last):
            _reflect(mirrors, i, shares[i].conjugate(), w)
        for i in range(last):
            w[i + 1] -= beside[i] * inverses[i] * w[i]
        w[last] *= inverses[last]
        for i in range(last - 1, -1, -1):
            w[i] = (w[i] - beside[i] * w[i + 1]) * inverses[i]
        for i in range(last - 1, -1, -1):
            _reflect(mirrors, i, shares[i], w)
        for i in range(last + 1):
            after += w[i].real ** 2 + w[i].imag ** 2
    return before, after, freedom
