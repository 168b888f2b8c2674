"""Success probabilities at finite n, for fixed weights and a Gaussian matrix, without a solver.

Both are expectations of a cheap random variable; docs/prediction.md derives them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use, and few drivers need them.
from numpy.random import SFC64, Generator
from numpy.typing import ArrayLike, NDArray

from ..meaning.factors import rule_penalty
from ..meaning.optimal import check_block
from ..meaning.refusal import NoPrediction
from ..meaning.weighting import Floats, Groups, checked_weights, support_mask
from .faces import face_distribution
from .sampling import batches, pooled

SAMPLES = 40_000  # The standard error is then at most 0.0025.

Magnitudes = Callable[[Generator, int], Floats]  # (rng, samples) -> |x| on the support


@dataclass(frozen=True)
class Prediction:
    """A probability and the standard error of its Monte-Carlo estimate, shaped like ``m``.

    Attributes
    ----------
    probability
        Of success.
    standard_error
        From the prediction's own sampling.
    """

    probability: Any
    standard_error: Any


def checked_rows(m: ArrayLike) -> NDArray[np.int64]:
    sizes = np.asarray(m)
    if not np.all((sizes >= 1) & (sizes % 1 == 0)):
        raise ValueError(f"m={sizes} must be whole numbers, at least 1")
    return sizes.astype(np.int64)


def _shaped(mean: Floats, square: Floats, samples: int, m: NDArray[np.int64]) -> Prediction:
    error = np.sqrt(np.maximum(square - mean**2, 0) / samples)
    return Prediction(np.clip(mean, 0, 1).reshape(m.shape)[()], error.reshape(m.shape)[()])


def _all_stay_zero(ratios: Floats, counts: NDArray[np.int64], weights: Floats) -> Floats:
    """The product over V of ``erf(weight * ratio / sqrt(2))``, read from a table."""
    if not len(weights):
        return np.ones(len(ratios))
    grid = np.linspace(0.02, 8, 400 if len(weights) < 200 else 160) / weights[0]
    table = np.exp(np.log(scipy.special.erf(np.outer(grid, weights) / np.sqrt(2))) @ counts)
    places = ((ratios - grid[0]) / (grid[1] - grid[0])).clip(0, len(grid) - 1)
    whole = places.astype(np.intp)  # The grid is even, so there is no need for np.interp's search.
    found = table.take(whole) + (places - whole) * np.diff(table, append=0).take(whole)
    return np.asarray(found * np.minimum(ratios / grid[0], 1))


def lasso_chances(
    groups: Groups,
    on_support: Floats,
    magnitudes: Magnitudes,
    m: NDArray[np.int64],
    penalties: Floats,
    noises: Floats,
    partial: bool,
    samples: int,
    seed: int,
) -> Prediction:
    """Lemmas 2 and 3, averaged over A and the noise.

    By rotation, only the error along the vector of weights is biased, so three chi-squares and k
    normals make a sample, and the other columns integrate out.
    """
    k, size, length = len(on_support), groups.k + groups.wrong_zeros(), np.linalg.norm(on_support)
    free = groups.wrong_zeros() + np.count_nonzero(on_support == 0)
    if partial and m.min() < free:
        raise NoPrediction("with more zero weights than rows, the minimiser is not unique")
    doomed = length == np.inf or (groups.wrong_zeros() and not partial and (noises.any() or length))
    sums, (counts, weights) = np.zeros((2, m.size)), pooled(groups)
    direction = (on_support / length if 0 < length < np.inf else np.eye(1, k)[0]).astype("f4")
    for batch, count in enumerate([] if doomed else batches(samples, k)):
        rng = Generator(SFC64([seed, batch]))
        sizes, spread = magnitudes(rng, count).astype("f4"), rng.standard_normal((k, count), "f4")
        spread -= np.outer(direction, direction @ spread)
        along, ratios, signs = rng.standard_normal(count), [], []
        (feasible,) = (m.ravel() >= size).nonzero()
        for rows, penalty, noise_std in zip(
            *(v.ravel()[feasible] for v in (m, penalties, noises)), strict=True
        ):
            rng = Generator(SFC64([seed, batch, 1]))  # The same numbers for every m.
            noise, own, others = (
                2 * rng.standard_gamma((rows - size + i) / 2, count) for i in range(3)
            )
            bias = noise_std * along / np.sqrt(own) - penalty * length / own
            errors = spread * np.sqrt((noise_std**2 + bias**2) / others).astype("f4")
            errors += np.outer(direction, bias.astype("f4"))
            signs.append((errors + sizes).min(axis=0) > 0)
            ratios.append(
                penalty / np.sqrt(noise_std**2 * noise + (penalty * length) ** 2 / own + 1e-300)
            )
        chances = _all_stay_zero(np.ravel(ratios), counts, weights).reshape(-1, count) * np.reshape(
            signs, (-1, count)
        )
        sums[:, feasible] += chances.sum(axis=1), (chances**2).sum(axis=1)
    return _shaped(sums[0] / samples, sums[1] / samples, samples, m)


def lasso_probability(
    weights: ArrayLike,
    support: ArrayLike,
    m: ArrayLike,
    *,
    noise_std: float,
    penalty: ArrayLike | None = None,
    phi: float = 9.0,
    amplitudes: ArrayLike = 1.0,
    partial: bool = False,
    samples: int = SAMPLES,
    seed: int = 0,
) -> Prediction:
    """The probability that the weighted Lasso finds the true signs, with ``m`` Gaussian rows.

    ``penalty`` follows (19) with ``phi`` unless given. ``amplitudes`` are the nonzero entries,
    in the order of their indices, or their common size. With ``partial``, entries of zero weight
    off the support are not judged (Lemma 3); without it, any such entry makes the probability zero.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    m
        One number of measurements, or an array of them.
    noise_std
        The standard deviation of the noise on each measurement.
    penalty
        A number, or one for each m.
    phi
        The constant of the penalty rule (19).
    amplitudes
        The nonzero entries, or their common size.
    partial
        Whether to leave unjudged the entries of zero weight off the support.
    samples
        The size of the prediction's own Monte-Carlo sample.
    seed
        Of that sample.

    Returns
    -------
    Prediction
        The probability and its standard error, shaped like ``m``.

    Examples
    --------
    >>> round(float(lasso_probability(np.ones(512), range(10), 124, noise_std=0.5).probability), 1)
    0.5
    """
    values, sizes = checked_weights(weights), checked_rows(m)
    groups, on_support = Groups.of(values, support), values[support_mask(support, len(values))]
    if penalty is None:
        penalty = np.reshape(
            [rule_penalty(groups, rows, noise_std, phi) for rows in sizes.ravel().tolist()],
            sizes.shape,
        )
    penalties = np.broadcast_to(np.asarray(penalty, float), sizes.shape)
    if not (
        np.all((penalties > 0) & (penalties < np.inf)) and 0 <= noise_std < np.inf and groups.k
    ):
        raise ValueError(
            "the penalty must be positive, noise_std not negative and the support not empty"
        )
    fixed = np.abs(np.broadcast_to(np.asarray(amplitudes, float), on_support.shape))[:, None]
    return lasso_chances(
        groups,
        on_support,
        lambda rng, count: fixed,
        sizes,
        penalties,
        np.full(sizes.shape, noise_std),
        partial,
        samples,
        seed,
    )


def _real_chances(
    groups: Groups, m: NDArray[np.int64], nonnegative: bool, block: int, samples: int, seed: int
) -> Prediction:
    """The conic Crofton formula, ``P = 2 P(D < m and m - D is odd)``, for groups of real blocks."""
    squares, sizes = groups.support_squares(), m.ravel()
    least = block * (groups.k + groups.wrong_zeros())
    if squares == np.inf or (squares == 0 and not (nonnegative and groups.wrong_zeros())):
        certain = np.where((sizes >= least) & (squares == 0), 1.0, 0.0)
        return _shaped(certain, certain, 1, m)
    packed = np.concatenate((groups.inside, groups.outside, groups.weights)).astype(float).tobytes()
    values, shares, count, narrow = face_distribution(packed, nonnegative, block, samples, seed)
    gap = sizes[:, None] - values
    if narrow:  # D is as often odd as even, so either tail gives P; the lighter has less noise.
        odd, upper = gap % 2 == 1, ((gap > 0) @ shares > 0.5)[:, None]
        terms = np.where(upper, 1 - 2.0 * (odd & (gap < 0)), 2.0 * (odd & (gap > 0)))
    else:  # Euler's transform of the alternating sum, whose next term is below 0.001.
        terms = np.interp(gap, [-2, -1, 0, 1, 2], [0, -1 / 8, 1 / 2, 9 / 8, 1])
    terms[sizes >= least + block * groups.off_support()[0].sum()] = 1.0
    return _shaped(terms @ shares, terms**2 @ shares, count, m)


def pursuit_chances(
    groups: Groups,
    m: NDArray[np.int64],
    nonnegative: bool,
    block: int,
    complex: bool,
    samples: int,
    seed: int,
) -> Prediction:
    """For groups that count blocks. It is exact for real entries, and close for complex ones.

    A complex matrix does a little better than 2m real rows, since its rows span all their phases.
    Where all the entries off the support form one block, both chances are beta distributions, whose
    means agree at ``gain`` real rows more. That gain is taken for any blocks.
    """
    check_block(block * (1 + complex), nonnegative)
    if not complex:
        return _real_chances(groups, m, nonnegative, block, samples, seed)
    spare = m - block * (groups.k + groups.wrong_zeros())
    gain = np.clip(1 - (spare + 1) / (block * groups.off_support()[0].sum() + 1), 0, 1)
    both = _real_chances(groups, np.stack([2 * m, 2 * m + 1]), False, 2 * block, samples, seed)
    chance, error = (
        (1 - gain) * v[0] + gain * v[1] for v in (both.probability, both.standard_error)
    )
    return Prediction(chance, error)


def basis_pursuit_probability(
    weights: ArrayLike,
    support: ArrayLike,
    m: ArrayLike,
    *,
    nonnegative: bool = False,
    block: int = 1,
    complex: bool = False,
    samples: int = SAMPLES,
    seed: int = 0,
) -> Prediction:
    """The probability that the signal is weighted basis pursuit's only solution, with ``m`` rows.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    support
        The nonzeros' indices, or a mask of n booleans.
    m
        One number of measurements, or an array of them.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.
    block
        The entries in a block. The weights and the support are then those of the blocks.
    complex
        Whether the entries and the measurements are complex. The result is then approximate.
    samples
        The size of the prediction's own Monte-Carlo sample.
    seed
        Of that sample.

    Returns
    -------
    Prediction
        The probability and its standard error, shaped like ``m``.

    Examples
    --------
    >>> basis_pursuit_probability(np.ones(100), range(20), [45, 51, 57]).probability.round(1)
    array([0.1, 0.5, 0.9])
    """
    check_block(block, nonnegative)
    groups, sizes = Groups.of(weights, support), checked_rows(m)
    return pursuit_chances(groups, sizes, nonnegative, int(block), complex, samples, seed)


def least_measurements(
    predict: Callable[[Any], Prediction], probability: float, *, start: int = 1
) -> float:
    """The least m from ``start`` on at which ``predict(m)`` reaches ``probability``, or inf.

    ``predict`` must take an array of m.

    Parameters
    ----------
    predict
        A function from an array of m to a `Prediction`.
    probability
        The success probability to reach, between 0 and 1.
    start
        The least m to try.

    Returns
    -------
    float
        A whole number, or inf.

    Examples
    --------
    >>> least_measurements(lambda m: basis_pursuit_probability(np.ones(100), range(20), m), 0.5)
    51
    """
    if not 0 < probability < 1:
        raise ValueError(f"probability={probability} must lie between 0 and 1")
    low, high = start - 1, np.inf
    ladder = np.split(start - 1 + 3 ** np.arange(17), [7])  # The lower rungs usually suffice.
    while high - low > 1:
        if high < np.inf:
            sizes = np.unique(np.ceil(np.linspace(low, high, 7)[1:]).astype(np.int64))[:-1]
        elif ladder:
            sizes = ladder.pop(0)
        else:
            break
        enough = predict(sizes).probability >= probability
        high = int(sizes[enough][0]) if enough.any() else high
        low = sizes[sizes < high].max(initial=low)
    return high
