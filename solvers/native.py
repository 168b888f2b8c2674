"""The default back end: which kernel runs when."""

from collections.abc import Iterator

import numpy as np

from . import active_set, simplex
from .arrays import Floats
from .program import Program

VANISHING = 1e-9  # the penalty that stands in for zero, of the one at which x = 0


def _handover(program: Program) -> int:
    """The support size past which the simplex method is the faster.

    Its tableau has ``n - m`` columns and no rows for costless coordinates, so it wins on nearly
    square matrices and where many weights are zero.
    """
    m, n = program.matrix.A.shape
    costless = n - int(np.count_nonzero(program.weights))
    if costless > 0.7 * (n - m) and m < n:
        return 0
    return int(0.3 * m) if n - m < 0.4 * m else n


def _descend(
    program: Program, start: Floats | None, penalty: float, most: int
) -> tuple[int, Floats, Floats]:
    p = program
    x = np.zeros(len(p.low)) if start is None else start.copy()
    outcome, dual = active_set.minimise(
        *p.matrix, p.y, p.weights, p.linear, p.low, p.high, penalty, x, most, p.penalty == 0
    )
    return outcome, x, dual


def candidates(program: Program, start: Floats | None) -> Iterator[tuple[Floats, Floats]]:
    """Yield answers ``(x, dual)``, the cheapest first, until the caller can certify one."""
    n = len(program.weights)
    if program.penalty > 0:
        yield _descend(program, start, program.penalty, n)[1:]
        if start is not None:
            yield _descend(program, None, program.penalty, n)[1:]
        return
    penalty = VANISHING * (float(program.y @ program.y) ** 0.5 or 1.0) / program.steepest()
    outcome, x, dual = _descend(program, start, penalty, _handover(program))
    if outcome == active_set.CONVERGED:
        yield x, dual
    yield from simplex.vertices(program, x, dual)
    yield _descend(program, None, penalty, n)[1:]
