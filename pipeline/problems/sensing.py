"""How a built-in kind measures its signal: the matrix, its scaling and basis, and the noise."""

from collections.abc import Callable
from functools import lru_cache
from math import inf, sqrt

import numpy as np
from numpy.random import Generator

from ..user.inputs import Inputs
from .bases import Basis
from .cells import Cell, Key, dependent_keys
from .ensembles import ENSEMBLES
from .instances import Floats, digest, generator


def _unit_columns(columns: Floats) -> Floats:
    norms = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    return np.where(norms > 0, norms, 1.0)[:, None]


# What each scaling divides the transpose of A by.
SCALINGS: dict[str, Callable[[Floats], Floats | float] | None] = {
    "unit_variance": None,
    "sqrt_m": lambda columns: sqrt(columns.shape[1]),
    "unit_columns": _unit_columns,
}
DRAWN = {
    "matrix": Key(tuple(ENSEMBLES), "gaussian", rows=True),
    **dependent_keys("matrix", ENSEMBLES),
}
MATRIX_KEYS = {
    **DRAWN,
    "scaling": Key(tuple(SCALINGS), "unit_variance", in_stream=False, rare=True),
    "same_matrix": Key(bool, False, rare=True),
}

_fixed: dict[tuple[object, ...], Floats] = {}  # the latest of the matrices that all seeds share


@lru_cache(maxsize=16)
def _basis(name: str, shape: str | int) -> Basis:
    return Basis(name, shape)


def basis_of(cell: Cell) -> Basis | None:
    return _basis(cell["basis"], cell["shape"] or cell["n"]) if cell.get("basis") else None


def _columns(rng: Generator, cell: Cell, inputs: Inputs) -> Floats:
    n, m, matrix = cell["n"], cell["m"], cell["matrix"]
    if matrix in ENSEMBLES:
        columns = ENSEMBLES[matrix].columns(rng, n, m, cell)
    else:
        rows = inputs.rows[matrix].values
        chosen = np.arange(m) if cell["same_matrix"] else rng.choice(len(rows), m, replace=False)
        columns = np.ascontiguousarray(rows[chosen].T)
    if basis := basis_of(cell):  # A row times a basis vector is one of that row's coefficients.
        columns = np.ascontiguousarray(basis.analyse(columns.T).T)
    if divisor := SCALINGS[cell["scaling"]]:
        columns /= divisor(columns)
    return columns


def _shared_columns(cell: Cell, inputs: Inputs) -> Floats:
    """One matrix for all cells that agree in its size and ensemble."""
    values = {name: cell[name] for name, key in DRAWN.items() if cell[name] != key.default}
    stream, rows = digest(values | {"n": cell.n, "m": cell.m}), inputs.rows.get(cell["matrix"])
    key = stream, rows and rows.digest, cell["scaling"], cell.get("basis"), cell.get("shape")
    if (columns := _fixed.get(key)) is None:
        _fixed.clear()
        columns = _fixed[key] = _columns(generator(stream, 0), cell, inputs)
        columns.flags.writeable = False
    return columns


def measured(rng: Generator, cell: Cell, inputs: Inputs, x: Floats) -> tuple[Floats, Floats, float]:
    """``A``, ``y`` and the noise's standard deviation."""
    columns = _shared_columns(cell, inputs) if cell["same_matrix"] else _columns(rng, cell, inputs)
    (support,), noise_std = x.nonzero(), cell["noise_std"]
    y = x.dot(columns) if len(support) == len(x) else x.take(support).dot(columns.take(support, 0))
    if (snr_db := cell.get("snr_db", inf)) < inf:
        noise_std = sqrt(y.dot(y) / len(y)) * 10 ** (-snr_db / 20)
    if noise_std:
        y += noise_std * rng.standard_normal(len(y))
    return columns.T, y, noise_std
