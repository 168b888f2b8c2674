"""The optimisation problem that every solver and the certificate read, and its input checks."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Ints
from .jit import kernel

Bounds = tuple[ArrayLike | None, ArrayLike | None]

LARGEST = 1e100  # a column's norm: squares of such numbers must not overflow or vanish


class InputError(ValueError):
    """An argument that no solver can accept."""


class Matrix(NamedTuple):
    """A checked matrix in whichever layout it came, with its columns' norms."""

    data: Floats  # C-contiguous: the transpose if `by_column`
    by_column: bool
    norms: Floats

    @property
    def A(self) -> Floats:  # noqa: N802
        return self.data.T if self.by_column else self.data

    @property
    def lengths(self) -> Floats:
        """The norms, fit to divide by: a zero column has the largest one."""
        return np.where(self.norms > 0, self.norms, self.norms.max() or 1.0)


class Program(NamedTuple):
    """Minimise ``0.5 * ||y - A x||^2 + penalty * (weights @ |x| + linear @ x)`` within bounds.

    A ``penalty`` of zero stands for its limit, basis pursuit, where ``A x = y`` must hold.
    The weights are finite: an infinite one has become the bounds ``0 <= x <= 0``.
    """

    matrix: Matrix
    y: Floats
    weights: Floats
    linear: Floats
    low: Floats
    high: Floats
    penalty: float

    def nearest_zero(self) -> Floats:
        return np.minimum(np.maximum(self.low, 0.0), self.high)

    def steepest(self) -> float:
        """The largest cost of moving ``A x`` by one along a column, or 1 if there is no cost."""
        return float((self.weights / self.matrix.lengths).max()) or 1.0


@dataclass(slots=True)
class Warmth:
    """What a solve leaves for the next, on the same matrix and bounds: x, and a factorisation."""

    x: Floats | None = None
    memory: tuple[Floats, Ints] | None = None


@kernel
def _column_norms(data: Floats, by_column: bool) -> tuple[Floats, bool]:
    """The norms, and whether each is zero or of a size that the solvers can square."""
    squares = np.zeros(data.shape[0 if by_column else 1])
    for i in range(data.shape[0]):
        if by_column:
            total = 0.0
            for j in range(data.shape[1]):
                total += data[i, j] * data[i, j]
            squares[i] = total
        else:
            for j in range(data.shape[1]):
                squares[j] += data[i, j] * data[i, j]
    usable = True
    for j in range(len(squares)):
        squares[j] = np.sqrt(squares[j])
        if squares[j] < 1 / LARGEST:
            for i in range(data.size // len(squares)):
                usable &= (data[j, i] if by_column else data[i, j]) == 0
        usable &= squares[j] < LARGEST
    return squares, usable


def real_array(name: str, value: Any) -> Floats:
    """``value`` as float64, without a copy where it already is."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries; fill or remove them")
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if array.dtype.kind != "c":
            return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    raise InputError(
        f"{name} is complex, and the solvers are real; stack the real and imaginary parts"
    )


def _refuse(name: str, values: Floats, wrong: Any, rule: str) -> None:
    if wrong.any():
        place = tuple(int(i) for i in np.argwhere(wrong)[0])
        raise InputError(f"{name}{list(place)} is {values[place]}; {rule}")


def _refuse_size(name: str, values: Floats) -> None:
    _refuse(name, values, ~np.isfinite(values), "every entry must be finite")
    raise InputError(f"{name} has a norm outside {1 / LARGEST:g} to {LARGEST:g}; rescale it")


def _writable_view(array: Floats) -> Floats:
    """Kernels never write to their input, but Numba would compile anew for a read-only one."""
    if array.flags.writeable:
        return array
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(type("View", (), {"__array_interface__": interface, "owner": array})())


def checked_matrix(A: ArrayLike | Matrix) -> Matrix:
    """Check ``A`` once, so that many solves can share it."""
    if isinstance(A, Matrix):
        return A
    array = real_array("A", A)
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"A must be a matrix with rows and columns, not of shape {array.shape}")
    by_column = array.flags.f_contiguous
    data = _writable_view(array.T if by_column else np.ascontiguousarray(array))
    norms, usable = _column_norms(data, by_column)
    if not usable:
        _refuse_size("A", array)
    return Matrix(data, by_column, norms)


def checked_vector(name: str, value: ArrayLike, size: int, counted: str) -> Floats:
    """A vector of ``size`` entries, from a flat array, a row or a column."""
    array = real_array(name, value)
    if array.shape not in ((size,), (size, 1), (1, size)):
        raise InputError(
            f"{name} has shape {array.shape}, but A has {size} {counted}; give one value for each"
        )
    return _writable_view(array.ravel())


def per_column(name: str, value: ArrayLike | None, n: int, default: float) -> Floats:
    """One value for each column, from a vector, a number or nothing."""
    if value is not None and type(value) not in (int, float):
        value = real_array(name, value)
        if value.ndim:
            return checked_vector(name, value, n, "columns")
    filled = np.empty(n)
    filled.fill(default if value is None else value)
    return filled


def checked_measurements(y: ArrayLike, matrix: Matrix) -> Floats:
    vector = checked_vector("y", y, matrix.A.shape[0], "rows")
    if not _column_norms(vector[None], True)[1]:
        _refuse_size("y", vector)
    return vector


def checked_number(name: str, value: Any, low: float, high: float, advice: str = "") -> float:
    """A real number strictly between ``low`` and ``high``."""
    if not (isinstance(value, float | Real) and low < float(value) < high):
        raise InputError(f"{name}={value!r} must be a number above {low} and below {high}{advice}")
    return float(value)


def checked_count(name: str, value: Any) -> int:
    if not (isinstance(value, int | Real) and float(value) >= 1 and float(value).is_integer()):
        raise InputError(f"{name}={value!r} must be a whole number, at least 1")
    return int(float(value))


@kernel
def _ordinary(weights: Floats, linear: Floats, low: Floats, high: Floats) -> bool:
    """Whether all is finite and in order, as it nearly always is."""
    sound = True
    for j in range(len(weights)):
        sound &= (weights[j] >= 0) & (weights[j] + abs(linear[j]) < np.inf)
        sound &= (low[j] <= high[j]) & (low[j] < np.inf) & (high[j] > -np.inf)
    return sound


def checked_program(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    weights: ArrayLike | None,
    penalty: float,
    bounds: Bounds | None,
    linear: ArrayLike | None = None,
) -> Program:
    """Check a user's arrays, which are never changed, and name whatever is wrong with them."""
    matrix = checked_matrix(A)
    n, measurements = len(matrix.norms), checked_measurements(y, matrix)
    try:
        lower, upper = (None, None) if bounds is None else bounds
    except (TypeError, ValueError):
        raise InputError("bounds must be a pair (low, high), with None for no bound") from None
    low, high = per_column("low", lower, n, -np.inf), per_column("high", upper, n, np.inf)
    w, slope = per_column("weights", weights, n, 1.0), per_column("linear", linear, n, 0.0)
    if not _ordinary(w, slope, low, high):
        _refuse("the lower bound", low, ~(low < np.inf), "give a number or -inf")
        _refuse("the upper bound", high, ~(high > -np.inf), "give a number or inf")
        _refuse("the lower bound", low, low > high, "it must not exceed the upper bound")
        _refuse("linear", slope, ~np.isfinite(slope), "every entry must be finite")
        _refuse("weights", w, ~(w >= 0), "weights must lie in [0, inf]")
        held = w == np.inf
        _refuse("weights", w, held & ((low > 0) | (high < 0)), "but its bounds exclude zero")
        w, low, high = (np.where(held, 0.0, values) for values in (w, low, high))
    return Program(matrix, measurements, w, slope, low, high, penalty)
