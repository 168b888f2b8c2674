"""The default back end: which kernel runs when."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..certificate import NO_BASIS
from ..kernels.active.active_set import attempt
from ..kernels.active.workspace import allocate
from ..kernels.tall import PLENTY, sweep_tall
from ..program import Answer, Program, Warmth
from . import reduction

DENSE = 0.8  # A basis pursuit solution with more nonzeros than this share of m is a poor start.
TALL = 1000  # With so many rows, and no more columns, coordinate descent is tried.


def _is_tall(m: int, n: int, by_column: bool) -> bool:
    """Fewer rows will do if they well outnumber the columns, and those are quick to copy."""
    return n >= PLENTY and (m >= max(n, TALL) or (by_column and m >= max(3 * n, 0.3 * TALL)))


def _handover(m: int, n: int) -> int:
    """The support size past which the simplex method is the faster.

    Its tableau has ``n - m`` columns, so it wins on nearly square matrices that repay its set-up.
    """
    return m // 4 if m >= 200 and n - m < 0.18 * m else n


def _worth_eliminating(m: int, n: int) -> int:
    """How many costless columns repay their elimination, even if little else is nonzero."""
    return min(3 * n // 10 + 38, _handover(m, n))


def _start(program: Program, warmth: Warmth) -> tuple[Floats, Floats]:
    """An x to improve, and room for its dual vector."""
    x = np.zeros(len(program.low)) if warmth.x is None else warmth.x.copy()
    return x, np.empty(len(program.y))


def _attempt(program: Program, warmth: Warmth, most: int) -> tuple[Answer, bool]:
    x, dual = _start(program, warmth)
    floats, integers = warmth.memory = warmth.memory or allocate(
        len(dual), len(x), program.by_column
    )
    converged, verdict = attempt(program[:], x, dual, floats, integers, most)
    return (x, dual, verdict), converged


def candidates(program: Program, warmth: Warmth) -> Iterator[Answer]:
    """Yield answers, the cheapest first, until the caller can certify one."""
    m, n, pursuit = len(program.y), len(program.low), program.interpolates
    if pursuit and warmth.x is not None and np.count_nonzero(warmth.x) > DENSE * m:
        warmth.x = warmth.memory = None
    if program.penalty and _is_tall(m, n, program.by_column) and warmth.memory is None:
        x, dual = _start(program, warmth)
        if sweep_tall(program[:], x, dual):
            yield x, dual, NO_BASIS
    if pursuit and warmth.x is None:
        yield from reduction.candidates(program, _worth_eliminating(m, n), candidates)
    cold, most = warmth.x is None, _handover(m, n) if pursuit else n
    answer, converged = _attempt(program, warmth, most)
    if converged or program.penalty:
        yield answer
    warmth.memory = None
    if program.radius or program.ratio:  # A search by Lassos is the better second try.
        return
    if pursuit:
        from . import simplex  # Few problems need it, or the SciPy that it imports.

        yield from simplex.vertices(program, *answer[:2])
    if not cold or most < n:  # Otherwise starting afresh would only repeat the first try.
        warmth.x = None
        answer, converged = _attempt(program, warmth, n)
        yield answer if converged or program.penalty else (*answer[:2], NO_BASIS)
