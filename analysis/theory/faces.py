"""Sampling D, the dimension whose distribution gives basis pursuit's chances at finite n."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use, and few drivers need them.
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

from ..meaning.optimal import best_scale, tail_moments
from ..meaning.weighting import Floats, Groups
from .sampling import batches, pooled

NARROW = 3.0  # Below this standard deviation of D, its distribution is too rough to smooth.
# Against normal scores a block's norm is so smooth that a table will do.
LEAST_SCORE, SCORE_STEP, SCORES = -8.0, 0.025, 560
FEW_COINS = 8
FINE_BITS = 13  # Without these, the last of a float32, it names one of 1,024 pieces of its octave.


def _least_scale(groups: Groups, nonnegative: bool, block: int) -> float:
    """A t that a sample's own t falls below about once in a million."""
    (counts, weights), squares = pooled(groups), groups.support_squares()
    for t in best_scale(groups, nonnegative, block) * np.linspace(1, 0, 101):
        _, first, second = tail_moments(t * weights, nonnegative, block)
        deviation = np.sqrt(squares + counts @ (weights**2 * (second - first**2)))
        if counts @ (weights * first) - t * squares > 4.75 * deviation:
            break
    return float(t)


@lru_cache(maxsize=16)
def _norm_table(block: int) -> Any:
    scores = LEAST_SCORE + SCORE_STEP * np.arange(SCORES + 1)
    return np.sqrt(2 * scipy.special.gammainccinv(block / 2, scipy.special.ndtr(scores))).astype(
        "f4"
    )


@lru_cache(maxsize=1)
def _chords() -> tuple[Any, Any]:
    """The intercepts and slopes of ``-ndtri`` on the pieces of (0, 1/2]."""
    count = np.float32(0.5).view("i4") >> FINE_BITS
    ends = (np.arange(count + 2, dtype="i4") << FINE_BITS).view("f4").astype(float).clip(1e-36)
    values = -scipy.special.ndtri(ends)
    slopes = np.diff(values) / np.diff(ends).clip(1e-40)
    return (values[:-1] - slopes * ends[:-1]).astype("f4"), slopes.astype("f4")


def _scores(tails: Any) -> Any:
    """What a normal exceeds with these float32 chances, of at most 1/2, to float32's rounding."""
    intercepts, slopes = _chords()
    piece = (tails.view("i4") >> FINE_BITS).astype(np.intp)
    return intercepts.take(piece, mode="clip") + slopes.take(piece, mode="clip") * tails


def _norms(tails: Any, nonnegative: bool, block: int) -> Any:
    """The values that a normal block's norm exceeds with these probabilities."""
    if block == 1:
        return _scores(tails if nonnegative else tails / 2)
    if block == 2:
        return np.sqrt(-2 * np.log(tails))
    scores = np.copysign(_scores(np.minimum(tails, 1 - tails)), tails - 0.5)
    places = ((scores - LEAST_SCORE) / SCORE_STEP).clip(0, SCORES - 1)
    table, whole = _norm_table(block), np.floor(places)
    low, high = table.take(index := whole.astype(np.intp)), table[1:].take(index)
    return low + (places - whole) * (high - low)


def _heads(rng: Generator, coins: int, chances: Any) -> Any:
    """Binomial counts. For a few coins, tossing each is several times quicker."""
    if coins > FEW_COINS:
        return rng.binomial(coins, chances)
    return (rng.random((coins, len(chances)), "f4") < chances).sum(axis=0, dtype=np.int32)


def _scales(
    knots: Any, mass: Any, lengths: Any, pull: Floats, squares: float, guess: Any
) -> tuple[Any, Any, Any]:
    """Each sample's t, which knots lie above it, and how many. The samples' knots are end to end.

    It solves ``squares * t = pull + sum(mass * (knots - t)_+)`` by Newton's method, which ends on a
    piecewise-linear, convex equation. A step passes few knots, so the sums are only corrected.
    """
    ends, above = np.cumsum(lengths), knots > guess
    held, starts = mass * above, ends - lengths
    top, bottom = pull + np.add.reduceat(held * knots, starts), np.add.reduceat(held, starts)
    bottom = squares + bottom.astype(float)
    for _ in range(30):
        t = np.maximum(top / bottom, 0).astype("f4")
        before, above = above, knots > np.repeat(t, lengths)
        if not len(passed := np.flatnonzero(above != before)):
            break
        change = np.where(above[passed], mass[passed], -mass[passed])
        owners = np.repeat(np.arange(len(t)), np.diff(passed.searchsorted(ends), prepend=0))
        top += np.bincount(owners, change * knots[passed], len(t))
        bottom += np.bincount(owners, change, len(t))
    return t, above, np.add.reduceat(above, starts, dtype=np.int32)


def _face_dimensions(
    groups: Groups, nonnegative: bool, block: int, samples: int, seed: int
) -> NDArray[np.int64]:
    """Samples of D. Of the blocks off the support, only those that can exceed t w are drawn.

    D is the cone's intrinsic-volume variable. Given g, it has a coin for each eigenvalue of the
    projection's Jacobian, with that chance. Only across a block's direction are they not 0 or 1.
    """
    rng, squares, (counts, weights) = (
        Generator(SFC64(seed)),
        groups.support_squares(),
        pooled(groups),
    )
    zeros = int(groups.wrong_zeros())
    fixed = block * (int(groups.k) + rng.binomial(zeros, 0.5 if nonnegative else 1.0, samples))
    if squares == 0:
        return fixed
    start = _least_scale(groups, nonnegative, block)
    typical = np.float32(best_scale(groups, nonnegative, block))
    tails, parts = tail_moments(start * weights, nonnegative, block)[0], []
    possible = counts * tails > 1e-12
    counts, weights, tails = counts[possible], weights[possible], tails[possible]
    for count in batches(samples, min(block, FEW_COINS) * float(counts @ tails) + len(counts)):
        drawn = rng.binomial(counts, tails, (count, len(counts)))
        lengths = drawn.sum(axis=1) + 1  # One inert entry more, so that no sample is empty.
        starts, repeats = np.cumsum(lengths) - lengths, np.c_[np.ones(count, int), drawn].ravel()
        w, tail = (
            np.repeat(np.tile(np.r_[1, v].astype("f4"), count), repeats) for v in (weights, tails)
        )
        knots = _norms((1 - rng.random(len(w), "f4")) * tail, nonnegative, block) / w
        knots[starts] = -1e30
        pull = np.sqrt(squares) * rng.standard_normal(count)
        t, above, active = _scales(knots, w * w, lengths, pull, squares, typical)
        if block > 1:
            chances = above * (1 - np.repeat(t, lengths) / np.maximum(knots, 1e-20)).clip(0, 1)
            active = active + np.add.reduceat(_heads(rng, block - 1, chances), starts)
        parts.append(active - (t > 0))
    return np.asarray(fixed + np.concatenate(parts))


@lru_cache(maxsize=1024)
def face_distribution(
    packed: bytes, nonnegative: bool, block: int, samples: int, seed: int
) -> tuple[Any, Floats, int, bool]:
    """D's values, their shares, the number of samples, and whether it is `NARROW`."""
    groups = Groups(*np.frombuffer(packed).reshape(3, -1))
    draw = partial(_face_dimensions, groups, nonnegative, block)
    dimensions = draw(samples, seed)
    if narrow := dimensions.std() < NARROW:
        dimensions = np.r_[dimensions, draw(3 * samples, seed + 1)]
    values, counts = np.unique(dimensions, return_counts=True)
    return values, counts / len(dimensions), len(dimensions), narrow
