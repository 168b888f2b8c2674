"""The optimisation problem that every solver and the certificate read, and its input checks."""

from dataclasses import dataclass
from functools import lru_cache
from math import inf, sqrt
from numbers import Real
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Bools, Floats, Ints, Numbers
from .kernels.active.active_set import SNAP
from .kernels.conditions import Verdict
from .kernels.queries import LARGEST, SPARE, inspect, steepest_cost

Bounds = tuple[ArrayLike | None, ArrayLike | None]

DOUBLE = np.dtype(np.float64)


class InputError(ValueError):
    """An argument that no solver can accept."""


def lengths_of(norms: Floats) -> Floats:
    """Columns' norms, fit to divide by: a zero column has the largest one."""
    return np.where(norms > 0, norms, norms.max() or 1.0)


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
        return lengths_of(self.norms)


class Unchanging(Matrix):
    """A matrix whose owner promises to change neither it nor the vectors that it is solved with."""


class Program(NamedTuple):
    """Minimise ``0.5 * ||y - A x||^2 + penalty * (weights @ |x| + linear @ x)`` within bounds.

    A ``penalty`` of zero stands for its limit, basis pursuit, where ``A x = y`` must hold.
    With a ``radius`` instead, ``||y - A x||`` may be that large. With a ``ratio`` instead, this is
    the square-root Lasso, ``||y - A x|| + ratio * weights @ |x|``. Both are Lassos, at a penalty
    that they imply; the ``ratio`` is that penalty over the residual's norm.
    The weights are finite: an infinite one has become the bounds ``0 <= x <= 0``.
    Kernels take ``program[:]``, since Numba reads a plain tuple sooner.
    """

    data: Floats
    by_column: bool
    norms: Floats
    y: Floats
    weights: Floats
    linear: Floats
    low: Floats
    high: Floats
    memo: Floats  # see `kernels.view.correlate`
    penalty: float
    radius: float
    ratio: float

    @property
    def interpolates(self) -> bool:
        """Whether ``A x = y`` must hold."""
        return not (self.penalty or self.radius or self.ratio)

    def stated_penalty(self, dual: Floats) -> float:
        """`Solution.penalty`, given the dual vector."""
        if self.radius:
            return self.radius / (sqrt(dual @ dual) or inf)
        return self.ratio or self.penalty

    @property
    def matrix(self) -> Matrix:
        return Matrix(self.data, self.by_column, self.norms)

    def in_columns(self) -> Self:
        """The same, with A stored by column."""
        return self if self.by_column else self._replace(data=self.data.T.copy(), by_column=True)

    def weighted(self, weights: Floats) -> Self:
        """The same with other weights, which may be infinite."""
        if weights[weights.argmax()] < inf:
            return self._replace(weights=weights)
        weights, low, high = np.where(weights == inf, 0.0, (weights, self.low, self.high))
        return self._replace(weights=weights, low=low, high=high)

    def costless(self) -> Bools:
        """The coordinates with no weight and no bounds."""
        chosen: Bools = (self.weights == 0) & (self.low == -inf) & (self.high == inf)
        return chosen

    def nearest_zero(self) -> Floats:
        return np.minimum(np.maximum(self.low, 0.0), self.high)

    def snapped(self, x: Floats) -> Floats:
        """``x`` within its bounds, and on zero or a bound where that hardly moves ``A x``."""
        reach = SNAP * sqrt(self.y @ self.y) / self.matrix.lengths
        for knot in 0.0, self.low, self.high:
            x = np.where(np.abs(x - knot) < reach, knot, x)
        return x.clip(self.low, self.high)

    def steepest(self) -> float:
        """See `kernels.view.steepest`; 1 if there is no cost."""
        return steepest_cost(self[:]) or 1.0


# A back end's x, its dual vector, and some columns that it has found to be independent, or else
# what `kernels.conditions` has said of them already.
Answer = tuple[Floats, Floats, Ints | Verdict]


@dataclass(slots=True)
class Warmth:
    """What a solve leaves for the next, on the same matrix and bounds: x, and a factorisation.

    ``kept`` is the second engine's, and also needs the same blocks and infinite weights.
    """

    x: Floats | None = None
    memory: tuple[Floats, Ints] | None = None
    kept: Any = None


def number_array(name: str, value: Any, wanted: str = "numbers") -> Numbers:
    """``value`` as float64 or complex128, without a copy where it already is."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries; fill or remove them")
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        return array.astype(np.complex128 if array.dtype.kind == "c" else DOUBLE, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of {wanted}: {error}") from None


def real_array(name: str, value: Any) -> Floats:
    """``value`` as float64, without a copy where it already is."""
    if type(value) is np.ndarray and value.dtype is DOUBLE:
        return value
    if hasattr(value, "matvec") or hasattr(value, "adjoint"):
        raise InputError(f"{name} is an operator, but here it must be a stored array")
    array = number_array(name, value, "real numbers")
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex, but here it must be real")
    return array


def refuse(name: str, values: Numbers, wrong: Any, rule: str) -> None:
    if wrong.any():
        place = tuple(int(i) for i in np.argwhere(wrong)[0])
        raise InputError(f"{name}{list(place)} is {values[place]}; {rule}")


def refuse_size(name: str, values: Numbers) -> None:
    refuse(name, values, ~np.isfinite(values), "every entry must be finite")
    raise InputError(f"{name} has a norm outside {1 / LARGEST:g} to {LARGEST:g}; rescale it")


def _writable_view(array: Floats) -> Floats:
    """Kernels never write to their input, but Numba would compile anew for a read-only one."""
    if array.flags.writeable:
        return array
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _laid_out(A: ArrayLike) -> tuple[Floats, bool]:
    usual = type(A) is np.ndarray and A.dtype is DOUBLE
    array: Floats = A if usual else real_array("A", A)  # type: ignore[assignment]
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"A must be a matrix with rows and columns, not of shape {array.shape}")
    flags = array.flags
    by_column = flags.f_contiguous
    data = array.T if by_column else np.ascontiguousarray(array)
    return data if flags.writeable else _writable_view(data), by_column


def checked_vector(name: str, value: ArrayLike, size: int, counted: str) -> Floats:
    """A vector of ``size`` entries, from a flat array, a row or a column."""
    usual = type(value) is np.ndarray and value.dtype is DOUBLE
    array: Floats = value if usual else real_array(name, value)  # type: ignore[assignment]
    if array.shape == (size,) and array.flags.carray:
        return array
    if array.shape not in ((size,), (size, 1), (1, size)):
        raise InputError(
            f"{name} has shape {array.shape}, but A has {size} {counted}; give one value for each"
        )
    return _writable_view(array.ravel())


@lru_cache(16)
def _filled(n: int, value: float) -> Floats:
    return np.full(n, value, DOUBLE)


@lru_cache(16)
def defaults(n: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Weights, linear term and bounds."""
    return _filled(n, 1.0), _filled(n, 0.0), _filled(n, -inf), _filled(n, inf)


def per_column(name: str, value: ArrayLike | None, n: int, default: float) -> Floats:
    """One value for each column, from a vector, a number or nothing. It must not be written to."""
    if value is None:
        return _filled(n, default)
    if type(value) is int or type(value) is float:
        return _filled(n, value)
    if type(value) is np.ndarray and value.ndim:
        return checked_vector(name, value, n, "columns")
    array = real_array(name, value)
    return checked_vector(name, array, n, "columns") if array.ndim else _filled(n, float(array))


def checked_belief(belief: ArrayLike, n: int) -> Floats:
    values = per_column("belief", belief, n, 0.5)
    if not (values[values.argmin()] >= 0 and values[values.argmax()] <= 1):
        raise InputError("belief must hold probabilities, between 0 and 1")
    return values


def checked_number(name: str, value: Any, low: float, high: float, advice: str = "") -> float:
    """A real number strictly between ``low`` and ``high``."""
    if not (isinstance(value, (float, Real)) and low < float(value) < high):
        raise InputError(f"{name}={value!r} must be a number above {low} and below {high}{advice}")
    return float(value)


def checked_penalty(penalty: Any, name: str = "penalty") -> float:
    if type(penalty) is float and 0 < penalty < inf:
        return penalty
    advice = "; for the limit at zero use basis_pursuit, and for least squares use zero weights"
    return checked_number(name, penalty, 0, inf, advice)


def checked_radius(radius: Any) -> float:
    if type(radius) is float and 0 <= radius < inf:
        return radius
    if not (isinstance(radius, (int, float, Real)) and 0 <= float(radius) < inf):
        raise InputError(f"radius={radius!r} must be a finite number, at least 0")
    return float(radius)


def checked_point(name: str, value: ArrayLike, n: int) -> Floats:
    x = checked_vector(name, value, n, "columns")
    refuse(name, x, ~np.isfinite(x), f"{name} must be finite")
    return x


def checked_variance(noise_std: Any) -> float:
    advice = "; a binary signal needs some noise, on a moderate scale"
    return checked_number("noise_std", noise_std, 1 / LARGEST, LARGEST, advice) ** 2


def checked_count(name: str, value: Any) -> int:
    if type(value) is int and 1 <= value < 2**53:
        return value
    if not (isinstance(value, (int, Real)) and float(value) >= 1 and float(value).is_integer()):
        raise InputError(f"{name}={value!r} must be a whole number, at least 1")
    return int(float(value))


def sides(bounds: Bounds | None, n: int) -> tuple[Floats, Floats]:
    try:
        lower, upper = (None, None) if bounds is None else bounds
    except (TypeError, ValueError):
        raise InputError("bounds must be a pair (low, high), with None for no bound") from None
    return per_column("low", lower, n, -inf), per_column("high", upper, n, inf)


def checked_bounds(bounds: Bounds | None, n: int) -> tuple[Floats, Floats]:
    low, high = sides(bounds, n)
    refuse("the lower bound", low, ~(low < inf), "give a number or -inf")
    refuse("the upper bound", high, ~(high > -inf), "give a number or inf")
    refuse("the lower bound", low, low > high, "it must not exceed the upper bound")
    return low, high


def checked_program(
    A: ArrayLike | Matrix,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    penalty: float = 0.0,
    bounds: Bounds | None = None,
    linear: ArrayLike | None = None,
    radius: float = 0.0,
    ratio: float = 0.0,
) -> Program:
    """Check a user's arrays, which are never changed, and name whatever is wrong with them."""
    if isinstance(A, Matrix):
        data, by_column, norms = A
    else:
        data, by_column = _laid_out(A)
        norms = None
    if by_column:
        n, m = data.shape
    else:
        m, n = data.shape
    y = checked_vector("y", y, m, "rows")
    w, slope, low, high = defaults(n)
    if bounds is not None:
        low, high = sides(bounds, n)
    if weights is not None:
        w = per_column("weights", weights, n, 1.0)
    if linear is not None:
        slope = per_column("linear", linear, n, 0.0)
    if fresh := norms is None:
        norms = np.zeros(n + SPARE)[:n]
    memo = np.zeros(m + n + 2 * SPARE)
    fields = data, by_column, norms, y, w, slope, low, high, memo, penalty, radius, ratio
    usable, measurable, sound = inspect(fields, fresh)
    if not usable:
        refuse_size("A", data.T if by_column else data)
    if not measurable:
        refuse_size("y", y)
    if sound:
        return tuple.__new__(Program, fields)
    checked_bounds(bounds, n)
    refuse("linear", slope, ~np.isfinite(slope), "every entry must be finite")
    program = Program._make(fields)
    return program.weighted(checked_weights("weights", w, program))


def checked_weights(name: str, value: ArrayLike, program: Program) -> Floats:
    weights = checked_vector(name, value, len(program.low), "columns")
    refuse(name, weights, ~(weights >= 0), "weights must lie in [0, inf]")
    if weights.max() == inf:
        excluded = (weights == inf) & (program.nearest_zero() != 0)
        refuse(name, weights, excluded, "but its bounds exclude zero")
    return weights


def checked_matrix(A: ArrayLike | Matrix) -> Matrix:
    """Check ``A`` once, so that many solves can share it."""
    if isinstance(A, Matrix):
        return A
    data, by_column = _laid_out(A)
    return checked_program(
        data.T if by_column else data, _filled(data.shape[by_column], 0.0)
    ).matrix
