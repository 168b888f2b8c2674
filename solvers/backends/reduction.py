"""Basis pursuit without its *costless* coordinates: those with no weight and no bounds.

Each can meet one equation by itself, so Gaussian elimination leaves a smaller basis pursuit in the
others. Near the threshold that spares the active set most of its work.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..certificate import NO_BASIS
from ..kernels.conditions import measure
from ..kernels.elimination import reduce, restore
from ..kernels.queries import inspect
from ..program import Answer, Program, Warmth

SHRUNK = 1e-2  # A column that keeps less of its norm may depend on the costless ones.


def candidates(
    program: Program, fewest: int, solver: Callable[[Program, Warmth], Iterator[Answer]]
) -> Iterator[Answer]:
    """Yield the ``solver``'s first answer to the smaller program, as one to the whole.

    There is none unless the costless columns are plainly independent, and at least ``fewest``.
    """
    if len(program.weights) - np.count_nonzero(program.weights) < fewest:
        return
    costless, fields = program.costless(), program[:]
    count = int(np.count_nonzero(costless))
    if not fewest <= count < min(program.data.shape):
        return
    firm, reduced, floats, integers = reduce(fields, costless, count)
    if not (firm and all(inspect(reduced, True))):
        return
    x, dual, known = next(solver(smaller := Program._make(reduced), Warmth()))
    if isinstance(known, tuple):
        known = measure(reduced, x, dual)[2] if known[2] else NO_BASIS
    places = integers[count:][known]
    places = places[smaller.norms[known] > SHRUNK * program.norms[places]]
    yield *restore(fields, floats, integers, x, dual), np.concatenate((integers[:count], places))
