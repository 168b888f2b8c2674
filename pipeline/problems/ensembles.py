"""The random matrices that a sweep can name. To add one, list it in `ENSEMBLES`.

Stores freeze the order of the draws: never change it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from ..validation import number
from .cells import Cell, Key
from .instances import Floats, random_signs
from .normals import standard_normal


@dataclass(frozen=True)
class Ensemble:
    """A distribution of matrices whose entries have unit variance.

    Attributes
    ----------
    columns
        Draws the transpose of A, the layout that the solvers read, from ``(rng, n, m, cell)``.
    keys
        See `cells.Choice`.
    continuous
        Whether its matrices are in general position, with probability one.
    at_most_square
        Whether it has only n rows to draw from.
    """

    columns: Callable[[Generator, int, int, Cell], Floats]
    keys: Mapping[str, tuple[Key, Any]] = field(default_factory=dict)
    continuous: bool = False
    at_most_square: bool = False


def _sparse_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    u, density = rng.random((n, m)), cell["matrix_density"]
    columns: Floats = ((u < density / 2) * 2.0 - (u < density)) / np.sqrt(density)
    return columns


def _dct_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    frequencies = rng.permutation(n)[:m]
    wave = np.sqrt(2) * np.cos(np.arange(4 * n) * np.pi / (2 * n))
    wave[n :: 2 * n] = 0.0
    columns: Floats = wave[np.outer(2 * np.arange(n) + 1, frequencies) % (4 * n)]
    columns[:, frequencies == 0] = 1.0
    return columns


def _correlated_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    columns, correlation = standard_normal(rng, n, m), cell["correlation"]
    columns[1:] *= np.sqrt(1 - correlation**2)
    for j in range(1, n):
        columns[j] += correlation * columns[j - 1]
    return columns


ENSEMBLES = {
    "gaussian": Ensemble(lambda rng, n, m, cell: standard_normal(rng, n, m), continuous=True),
    "rademacher": Ensemble(lambda rng, n, m, cell: random_signs(rng, (n, m))),
    "sparse": Ensemble(_sparse_columns, {"matrix_density": (Key(number(gt=0, le=1), 0.1), 1.0)}),
    "dct": Ensemble(_dct_columns, at_most_square=True),
    "correlated": Ensemble(
        _correlated_columns, {"correlation": (Key(number(gt=-1, lt=1), 0.5), 0.0)}, continuous=True
    ),
}
