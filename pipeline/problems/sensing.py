"""How a built-in kind measures its signal: the matrix, its scaling and basis, and the noise."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import inf, sqrt

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wl1lab.solvers.internal import Operator

from .. import limits
from ..user.inputs import Inputs
from .bases import Basis, analysed_columns
from .cells import Cell, Key, dependent_keys
from .ensembles import ENSEMBLES
from .instances import Floats, Implicit, Ints, Numbers, complex_normal, digest, generator
from .streams import seed_of
from .transforms import ROUNDING, Cosines


def _unit_columns(columns: Numbers) -> Floats:
    parts = columns.view(float)
    norms = np.sqrt(np.einsum("ij,ij->i", parts, parts))
    return np.where(norms > 0, norms, 1.0)[:, None]


# What each scaling divides the transpose of A by.
SCALINGS: dict[str, Callable[[Numbers], Floats | float] | None] = {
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

STRIP = 32  # rows
SAME_SIGNAL = digest({"same_signal": True})

# The latest of the matrices that all seeds share.
_fixed: dict[tuple[object, ...], Numbers | Implicit] = {}


@lru_cache(maxsize=16)
def _basis(name: str, shape: str | int) -> Basis:
    return Basis(name, shape)


def basis_of(cell: Cell) -> Basis | None:
    return _basis(cell["basis"], cell["shape"] or cell["n"]) if cell.get("basis") else None


def need_to_form(cell: Cell) -> str:
    """Why the cell's matrix must be formed, or "" if its products will do."""
    if (ensemble := ENSEMBLES.get(cell["matrix"])) is None or ensemble.fast is None:
        fast = ", ".join(name for name, other in ENSEMBLES.items() if other.fast)
        return f"the ensembles that are never formed are {fast}"
    if cell.get("basis") and cell["scaling"] == "unit_columns":
        return 'unit_columns with a basis needs the formed matrix, as "sqrt_m" does not'
    return ""


def _clears_unseen(cell: Cell) -> bool:
    """A transform's rows can all miss a basis vector, whose column is then only rounding errors.

    Whatever normalises columns would take those for data. Released stores of the DCT have them.
    """
    ensemble = ENSEMBLES.get(cell["matrix"])
    return bool(ensemble and ensemble.fast) and cell["matrix"] != "dct"


def _unseen(sizes: Floats) -> NDArray[np.bool_]:
    return np.asarray(sizes < ROUNDING * sizes.max())


def _without_unseen(A: Operator) -> Operator:
    seen = cache(lambda: ~_unseen(np.abs(A.adjoint(np.cos(np.arange(A.shape[0]) ** 1.5)))))
    return Operator(
        A.shape,
        lambda x: A.forward((x.T * seen()).T),
        lambda u: (A.adjoint(u).T * seen()).T,
        is_complex=A.is_complex,
        tight=A.tight,
    )


def _finished(columns: Numbers, cell: Cell) -> Numbers:
    """From the transpose of the matrix as drawn to that of A."""
    if basis := basis_of(cell):  # A row times a basis vector is one of that row's coefficients.
        columns = analysed_columns(basis, columns)
        if _clears_unseen(cell):
            columns[_unseen(np.abs(columns).max(1))] = 0.0
    if divisor := SCALINGS[cell["scaling"]]:
        columns /= divisor(columns)
    return columns.astype(complex, copy=False) if cell.get("complex") else columns


def _in_basis(drawn: Operator, basis: Basis) -> Operator:
    return Operator(
        drawn.shape,
        lambda x: drawn.forward(basis.synthesise(x.T).reshape(x.T.shape).T),
        lambda u: basis.analyse(drawn.adjoint(u).T).T,
        is_complex=drawn.is_complex,
        tight=drawn.tight,
    )


def _divided(A: Operator, divisor: Floats | float) -> Operator:
    """By one number, or by one for each column."""
    each = np.broadcast_to(divisor, A.shape[1])
    return Operator(
        A.shape,
        lambda x: A.forward((x.T / divisor).T),
        lambda u: (A.adjoint(u).T / divisor).T,
        is_complex=A.is_complex,
        columns=(lambda indices: A.columns(indices) / each[indices]) if A.has_columns else None,
        norms=A.norms / divisor if A.has_columns else None,
        tight=A.tight / each[0] ** 2 if A.tight and np.ptp(each) == 0 else None,
    )


def _last_in_basis(drawn: Cosines, basis: Basis, divisor: float) -> Floats:
    """The last column of DCT rows in a basis, in single precision just what forming them gives.

    A row is formed only where a transform's rounding could show.
    """
    column = _in_basis(drawn, basis).columns(np.array([drawn.n - 1]))[:, 0]
    doubt = ROUNDING * max(np.abs(column).max(), 1.0)
    low, high = (((column + shift) / divisor).astype("f4") for shift in (-doubt, doubt))
    for row in np.flatnonzero(low != high):
        column[row] = basis.analyse(Cosines(drawn.n, drawn.rows[[row]]).formed())[0, -1]
    return column / divisor


def _implicit(drawn: Operator, cell: Cell) -> Implicit:
    (m, n), basis, scaled = drawn.shape, basis_of(cell), cell["scaling"] != "unit_variance"
    A = _in_basis(drawn, basis) if basis else drawn
    if basis and _clears_unseen(cell):
        A = _without_unseen(A)
    if scaled:
        A = _divided(A, sqrt(m) if cell["scaling"] == "sqrt_m" else A.lengths)

    def form() -> Numbers:
        array = _finished(drawn.formed().T, cell).T
        array.flags.writeable = not cell["same_matrix"]
        return array

    def sample() -> Numbers:
        """Without the basis, which leaves rounding errors for zeros; but DCT stores have it."""
        if basis and isinstance(drawn, Cosines) and m * n <= limits.MATRIX_ENTRIES:
            return _last_in_basis(drawn, basis, sqrt(m) if scaled else 1.0)
        last = drawn.columns(np.array([n - 1])).T
        return last if basis else _finished(last, cell)

    return Implicit(A, form, sample)


def _as_columns(rows: Numbers, chosen: Ints) -> Numbers:
    """``rows[chosen].T`` in row order, made in strips that stay in the processor's cache."""
    columns = np.empty((rows.shape[1], len(chosen)), np.result_type(rows, np.float64))
    for start in range(0, len(chosen), STRIP):
        columns[:, start : start + STRIP] = rows[chosen[start : start + STRIP]].T
    return columns


def _matrix(rng: Generator, cell: Cell, inputs: Inputs) -> Numbers | Implicit:
    n, m, ensemble = cell["n"], cell["m"], ENSEMBLES.get(cell["matrix"])
    if ensemble is None:
        rows = inputs.rows[cell["matrix"]].values
        chosen = np.arange(m) if cell["same_matrix"] else rng.choice(len(rows), m, replace=False)
        columns = _as_columns(rows, chosen)
    elif ensemble.columns:
        columns = ensemble.columns(rng, n, m, cell)
        if cell.get("complex"):
            real, columns = columns, np.empty((n, m), complex)
            np.multiply(real, sqrt(0.5), out=columns.real)
            del real  # Its memory serves the other part.
            np.multiply(ensemble.columns(rng, n, m, cell), sqrt(0.5), out=columns.imag)
    elif ensemble.fast:
        drawn = ensemble.fast(rng, n, m, cell)
        if not need_to_form(cell):
            return _implicit(drawn, cell)
        columns = drawn.formed().T
    return _finished(columns, cell).T


def _shared_matrix(cell: Cell, inputs: Inputs) -> Numbers | Implicit:
    """One matrix for all cells that agree in its size and ensemble."""
    values = {name: cell[name] for name, key in DRAWN.items() if cell[name] != key.default}
    stream, rows = digest(values | {"n": cell.n, "m": cell.m}), inputs.rows.get(cell["matrix"])
    key = stream, rows and rows.digest, *map(cell.get, ("scaling", "basis", "shape", "complex"))
    if (A := _fixed.get(key)) is None:
        _fixed.clear()
        A = _fixed[key] = _matrix(generator(stream, 0), cell, inputs)
        if isinstance(A, np.ndarray):
            A.flags.writeable = False
    return A


def sparse_product(columns: Numbers, x: Numbers) -> Numbers:
    (support,) = x.nonzero()
    if len(support) < len(x):
        x, columns = x.take(support), columns.take(support, 0)
    y: Numbers = x.dot(columns)
    return y


def _image(A: Numbers | Implicit, x: Numbers, plain: bool) -> Numbers:
    if isinstance(A, Implicit):
        if A.is_large(plain):
            return A.operator @ x
        A = A.array
    return A @ x if x.ndim > 1 else sparse_product(A.T, x)


def signal_stream(rng: Generator, cell: Cell) -> Generator:
    return generator(SAME_SIGNAL, seed_of(rng)) if cell["same_signal"] else rng


def measured(
    rng: Generator, cell: Cell, inputs: Inputs, x: Numbers
) -> tuple[Numbers | Implicit, Numbers, float]:
    """``A``, ``y`` and the noise's standard deviation, which is that of each entry's modulus."""
    A = _shared_matrix(cell, inputs) if cell["same_matrix"] else _matrix(rng, cell, inputs)
    real, noise_std = x.dtype.kind != "c", cell["noise_std"]
    y = _image(A, x, real and x.ndim == 1 and cell.get("block", 1) == 1)
    if (snr_db := cell.get("snr_db", inf)) < inf:
        noise_std = sqrt(np.vdot(y, y).real / y.size) * 10 ** (-snr_db / 20)
    if noise_std:
        y += noise_std * (rng.standard_normal(y.shape) if real else complex_normal(rng, y.shape))
    return A, y, noise_std
