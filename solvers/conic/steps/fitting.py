"""Least squares on chosen blocks, and a greedy search for few blocks that fit ``y`` exactly."""

from collections.abc import Iterator
from itertools import islice
from math import inf, sqrt
from statistics import NormalDist

import numpy as np

from ...arrays import Bools, Floats, Ints, Numbers
from ...operators import Operator, Product
from ..problem import Problem, dot, length

STEPS = 2000  # of conjugate gradients, for a fit that has to be found
RANK = 1e-12  # Smaller singular values, of the largest, are taken for rounding.
FLAT = 1e-13  # A fit's gradient counts as zero at this share of its residual.
ROUNDS, ROUND_STEPS, PATIENCE = 60, 300, 4
FALSE_ALARMS = 0.03  # Chance alone may choose this many rows in a round, of m.
GROWTH, FULL = 0.25, 0.9  # A round adds at most this share of the unused rows; all, of m.
SETTLED = 0.25  # A round's fit ends at this share of the gradient that a full support would keep.


def conjugate_gradients(
    forward: Product, adjoint: Product, x: Numbers, residual: Numbers
) -> Iterator[float]:
    """Lower ``||residual||``, which is ``b - forward(x)``, changing both in place.

    Yield the gradient's norm at the start and after each step.
    """
    direction = adjoint(residual)
    slope = dot(direction, direction)
    while True:
        yield sqrt(slope)
        image = forward(direction)
        if not (curvature := dot(image, image)) > 0:
            return
        x += slope / curvature * direction
        residual -= slope / curvature * image
        gradient = adjoint(residual)
        earlier, slope = slope, dot(gradient, gradient)
        direction = gradient + slope / earlier * direction


def fit(
    forward: Product, adjoint: Product, x: Numbers, residual: Numbers, goal: float, steps: int
) -> bool:
    """Run `conjugate_gradients` to the end. Say whether the residual fell to ``goal``."""
    for slope in islice(conjugate_gradients(forward, adjoint, x, residual), steps):
        if (size := length(residual)) <= goal or slope <= FLAT * size:
            break
    return length(residual) <= goal


class Span:
    """That of some stored columns."""

    def __init__(self, columns: Numbers) -> None:
        left, singular, right = np.linalg.svd(columns, full_matrices=False)
        kept = singular > RANK * singular[0]
        self.basis, self.inverse = Operator.of(left[:, kept]), right[kept].conj().T / singular[kept]

    def coefficients(self, values: Numbers) -> Numbers:
        """Those of least norm, of the closest fit."""
        return np.asarray(self.inverse @ self.basis.adjoint(values))

    def removed(self, values: Numbers) -> Numbers:
        for _ in range(2):  # The second pass clears the rounding of the first.
            values = values - self.basis.forward(self.basis.adjoint(values))
        return values


def least_squares(p: Problem, chosen: Bools) -> tuple[Numbers, Numbers]:
    """The closest fit of ``y`` by the ``chosen`` blocks, without bounds, and its residual."""
    x, residual, (rows, _) = p.zeros(), p.y.copy(), p.blocks.part(chosen.nonzero()[0])
    if not len(rows):
        return x, residual
    part, values = p.restricted(rows), x[rows]
    if p.stored:
        span = Span(part.formed())
        values, residual = span.coefficients(p.y), span.removed(p.y)
    else:
        fit(part.forward, part.adjoint, values, residual, FLAT, STEPS)
    x[rows] = values
    return x, residual


def chance_level(p: Problem, chance: float) -> Floats | float:
    """The norm that a block of unit normal entries passes by that ``chance``.

    This is Wilson and Hilferty's cube.
    """
    quantile = -NormalDist().inv_cdf(min(chance, 0.1))
    freedom = p.width * (p.blocks.size if p.blocks.labels is None else p.blocks.counts)
    return (freedom * (1 - 2 / (9 * freedom) + quantile * (2 / (9 * freedom)) ** 0.5) ** 3) ** 0.5


def strongest(p: Problem, scores: Floats, among: Bools, rows: float) -> Ints:
    """The blocks of highest score that fill about so many rows; at least one, if there is any."""
    (places,) = among.nonzero()
    count = max(int(rows * p.blocks.count / p.blocks.n), 1)
    if len(places) <= count:
        return places
    return places[np.argpartition(scores[places], -count)[-count:]]


def sparse_fit(p: Problem, x: Numbers, accuracy: float) -> Numbers | None:
    """Look near ``x`` for a solution of ``A x = y`` with few blocks. It need not be the cheapest.

    Each round fits ``y`` roughly by the chosen blocks. It then drops those that are no larger than
    the residual could make them by chance, and adds those that correlate with it beyond chance.
    So the bar falls with the residual, and a tiny entry costs only a few more rounds.
    """
    blocks, (m, n) = p.blocks, p.A.shape
    level = chance_level(p, FALSE_ALARMS * m / n)
    free, allowed, norms = p.weights == 0, p.weights < inf, blocks.norms(x)
    chosen, sizes = free.copy(), [inf] * PATIENCE
    if np.count_nonzero(norms):
        chosen[strongest(p, norms, allowed & (norms > 0), m * min(0.5 + 0.4 * m / n, FULL))] = True
    for _ in range(ROUNDS):
        rows, _ = blocks.part(chosen.nonzero()[0])
        if len(rows) > FULL * m and len(rows) > 1:
            return None
        values, residual, unused = x[rows], p.y, max(1 - len(rows) / m, 1 - FULL)
        if len(rows):
            part, flat = p.restricted(rows), SETTLED * (1 - sqrt(1 - unused))
            residual = p.y - part.forward(values)
            descent = conjugate_gradients(part.forward, part.adjoint, values, residual)
            for slope in islice(descent, ROUND_STEPS):
                if (size := length(residual)) <= accuracy or slope <= flat * size:
                    break
        x = p.zeros()
        x[rows] = values
        size, norms = length(residual), blocks.norms(x)
        if size <= accuracy:
            return p.within_bounds(blocks.times(x, norms > 10 * accuracy))
        if size > 0.5 * sizes[-PATIENCE] and len(sizes) > 2 * PATIENCE:
            return None
        sizes.append(size)
        chance = size / sqrt(m * p.width) * level
        scores = blocks.norms(p.A.adjoint(residual)) / chance
        scores[chosen | ~allowed] = 0.0
        chosen &= free | (unused * norms > chance)
        chosen[
            strongest(p, scores, scores >= (min(scores.max(), 1) or inf), GROWTH * unused * m)
        ] = True
    return None
