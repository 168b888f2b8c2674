"""The second engine's problem, its input checks, and the units in which it is solved."""

from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Numbers
from ..kernels.queries import LARGEST
from ..operators import UNKNOWNS, Operator, checked_operator, real_view, stacked
from ..program import (
    Bounds,
    InputError,
    Program,
    checked_bounds,
    checked_program,
    number_array,
    real_array,
    refuse,
    refuse_size,
)
from .blocks import Blocks, checked_blocks

SMALL = 2**16  # An operator with no more entries is formed at once.
FORMABLE = 2**24  # One with more is never formed.
FORMABLE_SPARSE = 500_000_000  # the same for a sparse matrix that the first engine could take
FEW = 0.03  # Fewer columns than this share are sooner copied than all are read from rows.
FINE = 1e-5  # A part of y below this share has a scale of its own; see `zoom`.
SNAP = 1e-11  # A block that moves A x by less, of ||y||, counts as zero.

Answer = tuple[Numbers, Numbers]  # x, and its dual vector


def dot(first: Numbers, second: Numbers) -> float:
    """The real inner product."""
    return float(np.vdot(first, second).real)


def length(values: Numbers) -> float:
    return sqrt(np.vdot(values, values).real)


@dataclass(frozen=True)
class Problem:
    """A `Program` whose cost is ``weights @ blocks.norms(x)``. The weights may be infinite.

    ``y`` is complex if ``A`` is, and ``x`` has the field and the columns of ``y``. ``lengths``
    holds the root mean square of each block's column norms. Only `scalar` problems have bounds.
    If ``A`` is ``stored``, its columns are the cheapest way to use it. A ``zoomed`` problem
    stands in for another; see `zoom`.
    """

    A: Operator
    y: Numbers
    blocks: Blocks
    weights: Floats
    lengths: Floats
    stored: bool
    bounds: tuple[Floats, Floats] | None = None
    penalty: float = 0.0
    radius: float = 0.0
    ratio: float = 0.0
    zoomed: bool = False

    @property
    def interpolates(self) -> bool:
        """Whether ``A x = y`` must hold."""
        return not (self.penalty or self.radius or self.ratio)

    @property
    def width(self) -> int:
        """The real numbers in a row of ``x``."""
        return self.y.nbytes // (8 * len(self.y))

    @property
    def scalar(self) -> bool:
        """Whether each block is one real number, as in the first engine."""
        return self.blocks.single and self.width == 1

    @property
    def _most_entries(self) -> int:
        return FORMABLE_SPARSE if self.A.is_sparse and self.scalar else FORMABLE

    @property
    def formable(self) -> bool:
        return self.stored or self.A.shape[0] * self.A.shape[1] <= self._most_entries

    def steepest(self) -> float:
        """The largest finite weight, over its block's length; 1 if there is no cost."""
        return float((self.weights / self.lengths).max(initial=0, where=self.weights < inf)) or 1.0

    def formed(self, purpose: str = "") -> Self:
        """The same with ``A`` stored; or, if it is too large, a refusal that names the purpose."""
        if not self.formable:
            raise InputError(
                f"{purpose} must store A, but an operator of shape {self.A.shape} has more than "
                f"{self._most_entries:,} entries, the limit"
            )
        A = self.A.stored()
        return replace(self, A=A, stored=True, lengths=_lengths(A, self.blocks))

    def as_program(self) -> Program:
        """A `scalar` and stored problem, for the first engine."""
        fit = self.penalty, self.bounds, None, self.radius, self.ratio
        return checked_program(self.A.formed(), self.y, self.weights, *fit)

    def restricted(self, rows: Ints) -> Operator:
        """The columns of ``A`` that multiply these rows of ``x``."""
        A = self.A
        if self.stored:
            return Operator.of(A.columns(rows))

        def forward(part: Numbers) -> Numbers:
            x = np.zeros((A.shape[1], *part.shape[1:]), part.dtype)
            x[rows] = part
            return A.forward(x)

        shape = A.shape[0], len(rows)
        return Operator(shape, forward, lambda u: A.adjoint(u)[rows], is_complex=A.is_complex)

    def image(self, x: Numbers) -> Numbers:
        """``A x``, for any number of columns."""
        if self.stored:
            rows = np.flatnonzero(x if x.ndim == 1 else x.any(1))
            by_row = self.A.dense is None or self.A.dense.flags.c_contiguous
            if len(rows) < (FEW if by_row else 8 * FEW) * len(x):
                return self.restricted(rows).forward(x[rows])
        return self.A.forward(x)

    def residual(self, x: Numbers) -> Numbers:
        return np.asarray(self.y - self.image(x))

    def zeros(self) -> Numbers:
        return np.zeros((self.blocks.n, *self.y.shape[1:]), self.y.dtype)

    def within_bounds(self, x: Numbers) -> Numbers:
        return x if self.bounds is None else x.clip(*self.bounds)

    def shrunk(self, trial: Numbers, cuts: Floats) -> Numbers:
        """The proximal map of the cost with the weights ``cuts``, and of the bounds."""
        if not self.scalar:
            return self.blocks.shrunk(trial, cuts)
        x = np.abs(trial)
        x -= cuts
        return self.within_bounds(np.copysign(np.maximum(x, 0.0, out=x), trial, out=x))

    def snapped(self, x: Numbers) -> Numbers:
        """For a problem `in_units`, ``x`` with exact zeros in place of rounding."""
        return self.within_bounds(self.blocks.times(x, self.blocks.norms(x) > SNAP))

    def cost(self, x: Numbers) -> float:
        norms = self.blocks.norms(x)
        return float(self.weights[norms > 0] @ norms[norms > 0])

    def as_lasso(self, penalty: float) -> Self:
        """The same data under a Lasso's penalty; for 0, basis pursuit."""
        return replace(self, penalty=penalty, radius=0.0, ratio=0.0)

    def stated_penalty(self, dual: Numbers) -> float:
        """`Solution.penalty`, given the dual vector."""
        return self.radius / (length(dual) or inf) if self.radius else self.ratio or self.penalty

    def checked_weights(self, name: str, value: ArrayLike | None) -> Floats:
        """A new array with a weight for each block."""
        count = self.blocks.count
        weights = real_array(name, 1.0 if value is None else value)
        if weights.shape not in ((), (count,), (count, 1), (1, count)):
            counted = (
                f"A has {count} columns" if self.blocks.single else f"there are {count} blocks"
            )
            raise InputError(
                f"{name} has shape {weights.shape}, but {counted}; give one value for each"
            )
        weights = np.full(count, weights.ravel())
        refuse(name, weights, ~(weights >= 0), "weights must lie in [0, inf]")
        if self.bounds is not None:
            excluded = (weights == inf) & (self.within_bounds(self.zeros()) != 0)
            refuse(name, weights, excluded, "but its bounds exclude zero")
        return weights

    def checked_point(self, name: str, value: ArrayLike) -> Numbers:
        x, given = self.zeros(), number_array(name, value)
        if given.shape != x.shape and not (x.ndim == 1 and given.squeeze().shape == x.shape):
            raise InputError(f"{name} has shape {given.shape}, but x has shape {x.shape}")
        refuse(name, given, ~np.isfinite(given), f"{name} must be finite")
        if given.dtype.kind == "c" and x.dtype.kind != "c":
            raise InputError(f"{name} is complex, but A and y are real")
        x[:] = given.reshape(x.shape)
        return x


def checked_data(A: Operator, y: ArrayLike) -> Numbers:
    """``y`` in the field of the problem: a vector, or a matrix with several columns."""
    values, (m, n) = number_array("y", y), A.shape
    if values.shape in ((m,), (m, 1), (1, m)):
        values = values.ravel()
    elif values.ndim != 2 or len(values) != m or not values.size:
        raise InputError(
            f"y has shape {values.shape}, but A has {m} rows; give one value, or one row, for each"
        )
    elif max(m, n) * values.shape[1] > UNKNOWNS:
        raise InputError(
            f"with {values.shape[1]:,} columns in y, x or y exceeds {UNKNOWNS:,} entries, the limit"
        )
    size = length(values)
    if not size < LARGEST or (size < 1 / LARGEST and values.any()):
        refuse_size("y", values)
    return np.ascontiguousarray(values, np.result_type(values, A.dtype))


def _lengths(A: Operator, blocks: Blocks) -> Floats:
    """Orthogonal rows are worth more than equal columns, so they get one length for all."""
    if A.dense is None and A.tight:
        return np.full(blocks.count, sqrt(A.tight * A.shape[0] / A.shape[1]))
    lengths = np.sqrt(blocks.sums(A.norms**2) / blocks.counts)
    return np.where(lengths > 0, lengths, lengths.max() or 1.0)


def _flat(value: Any, shape: tuple[int, ...]) -> Any:
    return value.ravel() if isinstance(value, np.ndarray) and value.shape == tuple(shape) else value


def checked_problem(
    A: Any,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    blocks: Any = None,
    bounds: Bounds | None = None,
    penalty: float = 0.0,
    radius: float = 0.0,
    ratio: float = 0.0,
) -> Problem:
    """Check a user's input, which is never changed, and name whatever is wrong with it."""
    if hasattr(A, "dimsd"):  # PyLops's operators keep the shapes of images.
        y, weights, blocks = _flat(y, A.dimsd), _flat(weights, A.dims), _flat(blocks, A.dims)
    if (operator := stacked(A)) is not None:
        values = checked_data(Operator(A.shape, A.matvec, A.rmatvec, is_complex=True), y)
        y = real_view(values.T).reshape(-1, operator.shape[0]).T
    operator = operator or checked_operator(A)
    data, parts = checked_data(operator, y), checked_blocks(blocks, operator.shape[1])
    limits = None if bounds is None else checked_bounds(bounds, parts.n)
    if limits is not None and np.isinf(limits).all():
        limits = None
    if operator.shape[0] * operator.shape[1] <= SMALL:
        operator = operator.stored()
    lengths, stored = _lengths(operator, parts), operator.dense is not None
    problem = Problem(
        operator, data, parts, lengths, lengths, stored, limits, penalty, radius, ratio
    )
    if limits is not None and not problem.scalar:
        what = "complex entries" if data.dtype.kind == "c" else "blocks"
        what = "several columns of y" if data.ndim == 2 else what
        raise InputError(
            f"bounds cannot be combined with {what}; they apply to single real entries"
        )
    return replace(problem, weights=problem.checked_weights("weights", weights))


class Units(NamedTuple):
    """A problem with lengths, ``||y||`` and a typical weight of 1, and its units of x and u."""

    problem: Problem
    primal: Floats  # for each block
    dual: float

    def inward(self, x: Numbers) -> Numbers:
        return self.problem.blocks.times(x, 1 / self.primal)


def _divided(A: Operator, lengths: Floats) -> Operator:
    """``A`` with each column over its length."""
    factors, even = 1 / lengths, bool(A.dense is None and A.tight)

    def scaled(x: Numbers) -> Numbers:
        return x * (factors if x.ndim == 1 else factors[:, None])

    def columns(indices: Ints) -> Numbers:
        chosen = A.columns(indices)
        chosen *= factors[indices]
        return chosen

    divided = Operator(
        A.shape,
        (lambda x: A.forward(x) * factors[0]) if even else lambda x: A.forward(scaled(x)),
        (lambda u: A.adjoint(u * factors[0])) if even else lambda u: scaled(A.adjoint(u)),
        is_complex=A.is_complex,
        columns=columns if A.has_columns else None,
    )
    divided.is_sparse = A.is_sparse
    divided.tight = A.shape[1] / A.shape[0] if even else None
    return divided


def in_units(given: Problem) -> Units:
    blocks, size = given.blocks, length(given.y) or 1.0
    weights, lengths = given.weights / given.lengths, blocks.spread(given.lengths)
    telling = weights[(weights > 0) & (weights < inf)]
    middle = len(telling) // 2
    typical = float(np.partition(telling, middle)[middle]) if len(telling) else 1.0
    bounds = given.bounds and (given.bounds[0] * lengths / size, given.bounds[1] * lengths / size)
    problem = Problem(
        _divided(given.A, lengths),
        given.y / size,
        blocks,
        weights / typical,
        np.ones(blocks.count),
        given.stored,
        bounds,
        given.penalty * typical / size,
        given.radius / size,
        given.ratio * typical,
    )
    return Units(problem, size / given.lengths, typical)
