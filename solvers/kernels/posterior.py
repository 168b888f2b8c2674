"""VAMP's two estimators: a denoiser that learns its prior, and a tridiagonal ridge regression."""

from math import log

import numpy as np

from ..arrays import Floats, Ints, Numbers
from ..jit import inlined, kernel, merged, step
from .lanes import (
    WIDTH,
    Lanes,
    first,
    keep,
    larger,
    load,
    padded,
    pointer,
    splat,
    store,
    total,
    where,
)

SHARE, MEAN, VARIANCE = range(3)  # the rows of a slab, which has a column for each component
LEAD, REST, PRIOR = range(3)  # of a block: its first number, the others' squares, its odds of zero
CHANCE, GAIN, SHIFT = range(3, 6)  # It may be nonzero, and its mean is gain * seen + shift.
OFFSET, HALF, SLOPE = range(WIDTH, WIDTH + 3)
Reduced = tuple[Numbers, Numbers, Floats, Floats]
POOLED = 1.0  # A group's density is learnt as if it had this many more entries, of all groups.
STEEPEST = 0.99  # A denoiser of greater slope counts as this in the size of its message.
UNLIKELY = -60.0  # The exponential of less counts as zero.


@inlined
def _exp(logarithm: Lanes) -> Lanes:
    """Of numbers that are not positive, to 1e-13: a series for the 256th root, squared 8 times."""
    small, power = logarithm * (1 / 256), splat(1.0)
    for order in range(11, 0, -1):
        power = 1.0 + power * (small * (1 / order))
    for _ in range(8):
        power = power * power
    return where(logarithm > UNLIKELY, power, 0.0)


@merged
def _posterior(
    blocks: Floats, count: int, width: int, spread: float, slab: Floats, sums: Floats
) -> float:
    """Fill the later rows of ``blocks`` from the earlier, and add to each component's ``sums``.

    Return the blocks' summed variance, but for the part that comes from their chance of being zero.
    """
    parts, error = slab.shape[1], splat(0.0)
    terms = np.empty((parts, WIDTH + 3))  # a component's odds by lane, and then its constants
    for c in range(parts):
        half = 0.5 / (slab[VARIANCE, c] + spread)
        terms[c, OFFSET] = log(slab[SHARE, c]) + width / 2 * log(2 * half * spread)
        terms[c, HALF], terms[c, SLOPE] = half, 2 * half * slab[VARIANCE, c]
    for j in range(0, count, WIDTH):
        at, pitch = pointer(blocks) + j, blocks.shape[1]
        lead, rest = load(at + pitch * LEAD), load(at + pitch * REST)
        zero = top = load(at + pitch * PRIOR) - 0.5 / spread * (lead * lead + rest)
        for c in range(parts):
            gap = lead - slab[MEAN, c]
            logarithm = terms[c, OFFSET] - terms[c, HALF] * (gap * gap + rest)
            store(pointer(terms[c]), logarithm)
            top = larger(logarithm, top)
        nonzero = gain = shift = square = splat(0.0)
        for c in range(parts):
            odds = _exp(load(pointer(terms[c])) - top)
            store(pointer(terms[c]), odds)
            nonzero += odds
        scale = where(first(count - j), splat(1.0) / (nonzero + _exp(zero - top)), 0.0)
        for c in range(parts):
            chance, gap = load(pointer(terms[c])) * scale, lead - slab[MEAN, c]
            gain += chance * terms[c, SLOPE]
            shift += chance * ((1 - terms[c, SLOPE]) * slab[MEAN, c])
            masses = pointer(sums[c])
            firsts, seconds = masses + WIDTH, masses + 2 * WIDTH
            store(masses, load(masses) + chance)
            store(firsts, load(firsts) + chance * gap)
            store(seconds, load(seconds) + chance * (gap * gap + rest))
        for c in range(parts):  # The variance is summed about the mean, so that nothing cancels.
            steeper = terms[c, SLOPE] - gain
            apart = steeper * lead + (1 - terms[c, SLOPE]) * slab[MEAN, c] - shift
            square += load(pointer(terms[c])) * (apart * apart + steeper * steeper * rest)
        store(at + pitch * CHANCE, nonzero * scale)
        store(at + pitch * GAIN, gain)
        store(at + pitch * SHIFT, shift)
        error += scale * square + gain * (width * spread)
    keep(terms)
    return total(error)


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
    blocks, sums = np.zeros((6, padded(count))), np.zeros((parts, 3 * WIDTH))
    by_part, by_group = np.empty((3, parts)), np.zeros((3, kinds))
    masses, firsts, seconds = by_part[0], by_part[1], by_part[2]
    priors, found, sizes = by_group[0], by_group[1], by_group[2]
    for g in range(kinds):
        priors[g] = log((1 - densities[g]) / densities[g])
    for j in range(count):
        blocks[LEAD, j], blocks[PRIOR, j] = seen[j, 0], priors[groups[j]]
    for i in range(1, width):  # Only a block's first number has a mean.
        for j in range(count):
            blocks[REST, j] += seen[j, i] ** 2
    error, change = _posterior(blocks, count, width, spread, slab, sums), 0.0
    for j in range(count):
        chances[j] = blocks[CHANCE, j]
        found[groups[j]] += chances[j]
        sizes[groups[j]] += 1
    for i in range(width):
        for j in range(count):
            value = blocks[GAIN, j] * seen[j, i] + (blocks[SHIFT, j] if i == 0 else 0.0)
            change += (value - estimate[j, i]) ** 2
            error += (1 - chances[j]) * value * value
            estimate[j, i] = value
    error /= count * width
    slope = error / spread
    stretch = 1 / (1 - min(slope, STEEPEST))
    fresh, old, new, noisy = (
        (1 - kept) * stretch,
        pointer(message),
        pointer(estimate),
        pointer(seen),
    )
    for j in range(count * width):
        old[j] = kept * old[j] + fresh * (new[j] - slope * noisy[j])
    nonzeros = 0.0
    for c in range(parts):
        for moment in range(3):
            by_part[moment, c] = total(load(pointer(sums[c]) + WIDTH * moment))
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


@merged
def _solve(reduced: Reduced, ridge: float, inverses: Floats, w: Numbers) -> None:
    """Multiply by ``inv(G + ridge I)``, in place."""
    mirrors, shares, diagonal, beside = reduced
    last = len(diagonal) - 1
    for i in range(len(shares)):
        _reflect(mirrors, i, shares[i].conjugate(), w)
    for i in range(last):
        w[i + 1] -= beside[i] * inverses[i] * w[i]
    w[last] *= inverses[last]
    for i in range(last - 1, -1, -1):
        w[i] = (w[i] - beside[i] * w[i + 1]) * inverses[i]
    for i in range(len(shares) - 1, -1, -1):
        _reflect(mirrors, i, shares[i], w)


@kernel
def regress(
    columns: Numbers, scale: float, y: Numbers, reduced: Reduced, x: Numbers, ridge: float
) -> tuple[Numbers, float, float, float]:
    """The fields of a `Regression`, for A that is ``scale`` times these ``columns``, as rows.

    ``reduced`` is LAPACK's tridiagonal form of ``G = A A^H``, without shares if that is G itself.
    """
    (n, m), (inverses, freedom) = columns.shape, pivots(reduced[2], reduced[3], ridge)
    step, before, after = np.empty(x.shape, x.dtype), 0.0, 0.0
    signal, w = np.empty(n, x.dtype), np.empty(m, x.dtype)
    for vector in range(x.shape[1]):
        for j in range(n):
            signal[j] = x[j, vector]
        np.dot(signal, columns, w)
        for i in range(m):
            w[i] = y[i, vector] - scale * w[i]
            before += w[i].real ** 2 + w[i].imag ** 2
        _solve(reduced, ridge, inverses, w)
        for i in range(m):
            after += w[i].real ** 2 + w[i].imag ** 2
            w[i] = scale * w[i].conjugate()
        np.dot(columns, w, signal)
        for j in range(n):
            step[j, vector] = signal[j].conjugate()
    return step, before, ridge * ridge * after, freedom
