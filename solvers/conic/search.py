"""The Lasso that a radius or the square-root Lasso implies; see `implied`.

Where the blocks in use stay the same, the residual's square is nearly linear in the penalty's. So
the search is the secant method on those squares, within a bracket.
"""

from collections.abc import Callable, Iterator
from math import inf, sqrt

from ..kernels.active.tuning import implied_penalty
from .ends import refuse_if_out_of_reach, top_of_path
from .problem import Answer, Problem, length

FALL = 0.1  # Until a penalty proves too small, the search falls at most to this share.
LOW, LOWEST = 1e-3, 1e-14  # penalties, of the top of the path
MATCH = 1e-12  # the error in the residual, of ||y||; for the square-root Lasso, of 100 times itself
ROUNDS = 80


def _secant(p: Problem, earlier: tuple[float, float], penalty: float, missed: float) -> float:
    """The implied penalty, from two penalties and their residuals' norms."""
    rate = max((earlier[1] ** 2 - missed**2) / (earlier[0] ** 2 - penalty**2 or inf), 1e-300)
    rest = sqrt(max(missed**2 - rate * penalty**2, 0.0))
    return implied_penalty(p.radius, p.ratio, rest, sqrt(rate))


def _below_top(
    p: Problem, at: Callable[[float], Answer], penalty: float, top: float, distance: float
) -> Iterator[Answer]:
    earlier, below, above, doubting = (top, distance), 0.0, top, bool(p.radius)
    for _ in range(ROUNDS):
        x, dual = at(penalty)
        missed = penalty * length(dual)
        excess = missed - p.radius if p.radius else (1 - p.ratio * length(dual)) / 100
        bottom = excess > 0 and penalty < LOWEST * top  # A guess may also be far too low.
        if abs(excess) <= MATCH or above - below <= LOWEST * above or bottom:
            break
        below, above = (below, penalty) if excess > 0 else (penalty, above)
        implied, earlier = _secant(p, earlier, penalty, missed), (penalty, missed)
        if below > 0:
            penalty = implied if below < implied < above else sqrt(below * above)
            continue
        if penalty <= LOW * top and doubting:
            doubting = False
            refuse_if_out_of_reach(p)
        if penalty <= LOW * top and p.ratio and missed < 10 * LOW:
            yield at(0.0)  # The square-root Lasso may interpolate.
        penalty = implied if FALL * penalty < implied < penalty else FALL * penalty
    yield x, dual


def search(p: Problem, at: Callable[[float], Answer], guess: float) -> Iterator[Answer]:
    """Yield answers to ``p``, given those ``at`` any penalty. A ``guess`` of 0 is none."""
    top, fit = top_of_path(p)
    distance = length(fit.residual)
    if p.radius and (p.radius > distance + MATCH or top == 0):
        if p.radius < distance:
            refuse_if_out_of_reach(p)
        yield fit.x, 0 * p.y
    elif p.radius and p.radius >= distance - MATCH:
        yield fit.x, fit.residual / top
    elif p.ratio and p.ratio * distance >= top:
        yield fit.x, fit.residual / (p.ratio * distance or 1.0)
    else:
        if not 0 < guess < top:
            guess = max(p.ratio * distance or top * p.radius / distance, LOW * top)
        yield from _below_top(p, at, guess, top, distance)
