"""The random matrices that a sweep can name. To add one, list it in `ENSEMBLES`.

Stores freeze the order of the draws: never change it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from wl1lab.solvers.internal import Operator, exact_kernel

from .. import limits
from ..validation import COUNT, number
from . import transforms
from .cells import Cell, Key
from .instances import Floats, random_signs
from .streams import standard_normal


@dataclass(frozen=True)
class Ensemble:
    """A distribution of matrices whose entries have unit variance.

    Attributes
    ----------
    columns
        Draws the transpose of A, the layout that the solvers read, from ``(rng, n, m, cell)``.
        A complex A takes its real and its imaginary part from a call each.
    keys
        See `cells.Choice`.
    continuous
        Whether its matrices are in general position, with probability one.
    at_most_square
        Whether it has only n rows to draw from.
    fast
        In place of ``columns``, draws A as an operator. A real one stays so for a complex signal.
    complex
        Whether it has no real form.
    fewest_rows, objection
        The least m in a cell; and why a cell makes no sense, or "".
    """

    columns: Callable[[Generator, int, int, Cell], Floats] | None = None
    keys: Mapping[str, tuple[Key, Any]] = field(default_factory=dict)
    continuous: bool = False
    at_most_square: bool = False
    fast: Callable[[Generator, int, int, Cell], Operator] | None = None
    complex: bool = False
    fewest_rows: Callable[[Cell], int] = lambda cell: 1
    objection: Callable[[Cell], str] = lambda cell: ""


def _sparse_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    u, density = rng.random((n, m)), cell["matrix_density"]
    signs = (u < density / 2) * np.int8(2) - (u < density)
    return np.asarray(np.multiply(signs, 1 / np.sqrt(density), out=u))


@exact_kernel
def _correlate(columns: Floats, correlation: float, fresh: float) -> None:
    for j in range(1, len(columns)):
        previous, column = columns[j - 1], columns[j]
        for i in range(len(column)):
            column[i] = fresh * column[i] + correlation * previous[i]


def _correlated_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    columns, correlation = standard_normal(rng, n, m), cell["correlation"]
    _correlate(columns, float(correlation), np.sqrt(1 - correlation**2))
    return columns


def _hadamard_objection(cell: Cell) -> str:
    return f"hadamard needs n to be a power of two, not {cell.n}" if cell.n & (cell.n - 1) else ""


def _expander_objection(cell: Cell) -> str:
    if (nonzeros := cell.n * cell["degree"]) <= limits.MATRIX_ENTRIES:
        return ""
    return f"{nonzeros:,} nonzeros exceed the limit of {limits.MATRIX_ENTRIES:,}; lower degree"


ENSEMBLES = {
    "gaussian": Ensemble(lambda rng, n, m, cell: standard_normal(rng, n, m), continuous=True),
    "rademacher": Ensemble(lambda rng, n, m, cell: random_signs(rng, (n, m))),
    "sparse": Ensemble(_sparse_columns, {"matrix_density": (Key(number(gt=0, le=1), 0.1), 1.0)}),
    "dct": Ensemble(fast=transforms.dct, at_most_square=True),
    "correlated": Ensemble(
        _correlated_columns, {"correlation": (Key(number(gt=-1, lt=1), 0.5), 0.0)}, continuous=True
    ),
    "fourier": Ensemble(fast=transforms.fourier, at_most_square=True, complex=True),
    "hadamard": Ensemble(
        fast=transforms.hadamard, at_most_square=True, objection=_hadamard_objection
    ),
    "expander": Ensemble(
        keys={"degree": (Key(COUNT, 8, rare=True), 0)},
        fast=transforms.expander,
        fewest_rows=lambda cell: int(cell["degree"]),
        objection=_expander_objection,
    ),
}
