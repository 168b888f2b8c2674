"""For a minimiser with large blocks beside tiny ones, as when y is rounded to single precision.

The conditions see only a block's direction. So the large blocks are cut down to near the size of
the tiny ones, and what was cut is taken from y. That problem has one scale, and the same dual
vector. Its answer turns the large blocks a little, so it is repeated until they stay.
"""

from collections.abc import Callable
from dataclasses import replace
from math import sqrt

from ..arrays import Numbers
from ..kernels.conditions import TOLERANCE
from ..solution import Solution, Status
from .conditions import Measured, measure
from .problem import FINE, Problem, length
from .stopping import CROWDED, under

KEPT = 200  # what is left of a large block, of the tiny ones' typical part in an entry of y
ROUNDS = 10


def fine_scale(p: Problem, x: Numbers) -> float:
    """What the large blocks of ``x`` leave of y, if that is tiny but no rounding; else 0."""
    size = length(p.y)
    large = p.blocks.norms(x) * p.lengths > FINE / 10 * size
    if p.zoomed or p.blocks.counts @ large >= CROWDED * len(p.y):
        return 0.0
    scale = max(length(p.residual(p.blocks.times(x, large))), p.radius)
    return scale if TOLERANCE / 10 * size < scale < FINE * size else 0.0


def solve_zoomed(
    p: Problem, x: Numbers, scale: float, solve: Callable[[Problem, Numbers], Solution]
) -> tuple[Solution, Measured] | None:
    """A certified minimiser near ``x``, with the last solve's dual vector and word on ties."""
    kept = KEPT * scale / sqrt(len(p.y)) / p.lengths
    for _ in range(ROUNDS):
        cut = p.blocks.shrunk(x, kept)
        bounds = p.bounds and (p.bounds[0] - cut, p.bounds[1] - cut)
        with under(lambda *_: False):  # A caller's rule is for the whole problem.
            solution = solve(replace(p, y=p.residual(cut), bounds=bounds, zoomed=True), x - cut)
        if solution.status is not Status.OPTIMAL:
            break
        x = p.within_bounds(solution.x + cut)
        if (measured := measure(p, x, solution.certificate.dual)).error <= TOLERANCE:
            return replace(solution, x=x), measured
    return None
