"""The default back end: which kernel runs when."""

from collections.abc import Iterator

import numpy as np

from . import simplex
from .active_set import CONVERGED, allocate, minimise
from .arrays import Floats
from .program import Program, Warmth

VANISHING = 1e-9  # the penalty that stands in for zero, of the one at which x = 0
DENSE = 0.8  # A basis pursuit solution with more nonzeros than this share of m is a poor start.


def _handover(program: Program) -> int:
    """The support size past which the simplex method is the faster.

    Its tableau has ``n - m`` columns and no rows for costless coordinates, so it wins on nearly
    square matrices and where many weights are zero.
    """
    m, n = len(program.y), len(program.weights)
    costless = n - int(np.count_nonzero(program.weights))
    if costless > 0.7 * (n - m) and m < n:
        return 0
    return int(0.3 * m) if n - m < 0.4 * m else n


def _descend(p: Program, warmth: Warmth, penalty: float, most: int) -> tuple[Floats, Floats, bool]:
    (data, by_column, norms), y, weights, linear, low, high, wanted = p
    n, dual = len(low), y.copy()
    x = np.zeros(n) if warmth.x is None else warmth.x.copy()
    floats, ints = memory = (most == n and warmth.memory) or allocate(len(y), n, most)
    outcome = minimise(
        data,
        by_column,
        norms,
        weights,
        linear,
        low,
        high,
        penalty,
        x,
        dual,
        most,
        floats,
        ints,
        not wanted,
    )
    converged = outcome == CONVERGED
    warmth.memory = memory if converged and most == n else None
    return x, dual, converged


def candidates(program: Program, warmth: Warmth) -> Iterator[tuple[Floats, Floats]]:
    """Yield answers ``(x, dual)``, the cheapest first, until the caller can certify one."""
    n, penalty = len(program.weights), program.penalty
    if penalty > 0:
        cold = warmth.x is None
        yield _descend(program, warmth, penalty, n)[:2]
        if cold:  # Starting afresh would only repeat it.
            return
    else:
        penalty = VANISHING * (float(program.y @ program.y) ** 0.5 or 1.0) / program.steepest()
        if warmth.x is not None and np.count_nonzero(warmth.x) > DENSE * len(program.y):
            warmth.x = warmth.memory = None
        x, dual, converged = _descend(program, warmth, penalty, _handover(program))
        if converged:
            yield x, dual
        warmth.memory = None
        yield from simplex.vertices(program, x, dual)
    warmth.x = warmth.memory = None
    yield _descend(program, warmth, penalty, n)[:2]
