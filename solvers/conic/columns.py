"""The last resort for an operator that cannot be formed: store only the columns that may matter.

The problem on those columns is solved exactly. Blocks whose condition its dual vector breaks, or
just meets, join them, until there are none. Its minimisers are then those of the whole.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from ..arrays import Bools, Numbers
from ..certificate import Certificate
from ..kernels.conditions import TOLERANCE
from ..operators import Operator
from ..solution import Solution, Status
from .conditions import Subdifferential, measure
from .ends import EXACT
from .problem import Problem, length
from .steps.fitting import least_squares, strongest

HELD = 5 * 2**23  # real numbers in the stored columns, which then take 336 MB
ROUNDS = 12
DEPENDENT = 1e-10  # the least eigenvalue of the Gram matrix of unit columns
FIRST, FURTHER, LEAST = 0.1, 0.5, 64  # rows added, as shares of those held, and at least


def _likeliest(p: Problem, x: Numbers, pull: Numbers, chosen: Bools, share: float) -> Bools:
    """The ``chosen`` blocks, and those others that are nearest to moving."""
    scores, more = Subdifferential(p, x).outside(pull) / p.lengths, chosen.copy()
    room = max(share * int(p.blocks.counts @ chosen), LEAST)
    more[strongest(p, scores, ~chosen & (scores > -inf), room)] = True
    return more


def _unexplained(part: Problem) -> Numbers | None:
    """The residual of the closest fit, if too few columns leave it longer than is allowed."""
    if part.penalty or part.ratio or part.A.shape[1] >= len(part.y):
        return None
    _, residual = least_squares(part, part.weights < inf)
    return residual if length(residual) > part.radius + EXACT * length(part.y) else None


def _is_ill_posed(part: Problem) -> bool:
    """Whether basis pursuit has few, nearly dependent columns. That may take minutes, in vain."""
    if not part.interpolates or part.A.shape[1] >= len(part.y):
        return False
    units = part.A.formed() / part.A.lengths
    return bool(np.linalg.eigvalsh(units.conj().T @ units)[0] < DEPENDENT)


def solve_on_columns(
    p: Problem, x: Numbers, pull: Numbers, solve: Callable[[Problem, Numbers], Solution]
) -> Solution | None:
    """An optimal solution, from a rough ``x`` and its ``A^H u``; None if none was found."""
    chosen = _likeliest(p, x, pull, (p.blocks.norms(x) > 0) | (p.weights == 0), FIRST)
    for _ in range(ROUNDS):
        (places,) = chosen.nonzero()
        rows, blocks = p.blocks.part(places)
        if not 0 < len(rows) * len(p.y) * p.A.dtype.itemsize // 8 <= HELD:
            return None
        part = replace(
            p,
            A=Operator.of(p.A.columns(rows)),
            blocks=blocks,
            weights=p.weights[places],
            bounds=p.bounds and (p.bounds[0][rows], p.bounds[1][rows]),
            stored=True,
        )
        if _is_ill_posed(part):
            return None
        if (missed := _unexplained(part)) is not None:
            costless = replace(p, weights=np.where(p.weights < inf, 0.0, inf))
            chosen = _likeliest(costless, p.zeros(), p.A.adjoint(missed), chosen, FURTHER)
        elif (solution := solve(part.formed(), x[rows])).status is Status.OPTIMAL:
            x, dual = p.zeros(), solution.certificate.dual
            x[rows] = solution.x
            measured = measure(p, x, dual)
            if measured.error <= TOLERANCE and chosen[measured.tight].all():
                errors, unique = measured[:2], solution.certificate.unique
                certificate = Certificate(*errors, dual, unique)
                return Solution(x, Status.OPTIMAL, certificate, p.weights, solution.penalty)
            chosen = _likeliest(p, x, measured.pull, chosen, FURTHER)
        if np.count_nonzero(chosen) == len(places):
            break
    return None
