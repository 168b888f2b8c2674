"""VAMP's linear stage: a ridge regression for any ridge, on a stored matrix or an operator.

A channel's columns are about one long, and its vectors are matrices with a column for each signal.
"""

from typing import NamedTuple, Protocol

import numpy as np
import scipy  # Its submodules load on first use.

from ...arrays import Ints, Numbers
from ...conic.problem import dot
from ...kernels.baselines.covariance import row_products
from ...kernels.posterior import pivots, regress
from ...operators import EXACT_NORMS, Operator

LEAST_RIDGE = 1e-9  # It keeps the regression regular where rows are dependent.
LOOSE, EXACT = 1e-3, 1e-14  # LSQR's tolerances, for a round and for a final fit
HOPELESS = 1e-10  # Refining a fit with this squared residual cannot make it exact.
ROUND_STEPS, FIT_STEPS = 100, 300  # of LSQR
FEW_ROWS = 512  # Wide fits and guesses save a few rows, too few to pay for among more.
NODES = 60  # of the quadrature over an operator's spectrum


class Regression(NamedTuple):
    """The ``step`` that minimises ``||z - A step||^2 + ridge ||step||^2``, for ``z = y - A x``."""

    step: Numbers
    before: float  # ||z||^2
    after: float  # ||z - A step||^2
    freedom: float  # the trace of the map from z to A step


class Channel(Protocol):
    """Up to `FEW_ROWS`, a fit on nearly ``rank`` columns is exact and costs little."""

    rank: int

    def regress(self, x: Numbers, ridge: float) -> Regression: ...

    def fit(self, places: Ints) -> tuple[Numbers, float]:
        """Least squares on some columns, and its squared residual."""


def squared(values: Numbers) -> float:
    return dot(values, values)


def _overlaps(rows: Numbers, columns: Numbers) -> Numbers:
    """``columns^H rows^T``."""
    product: Numbers = rows.conj().dot(columns).conj()
    return product.T


def _direct_fit(columns: Numbers, y: Numbers) -> tuple[Numbers, float]:
    blas, lapack = scipy.linalg.blas, scipy.linalg.lapack
    square, factorise, solve = (
        (blas.zherk, lapack.zpotrf, lapack.zpotrs)
        if y.dtype.kind == "c"
        else (blas.dsyrk, lapack.dpotrf, lapack.dpotrs)
    )
    gram = square(1.0, columns, trans=2, lower=True)
    gram.T.flat[:: len(gram) + 1] += 1e-13
    factor, failed = factorise(gram, True, False, True)
    x, residual = np.zeros((columns.shape[1], y.shape[1]), y.dtype), y
    for _ in range(0 if failed else 3):  # The later ones refine the normal equations' answer.
        x += solve(factor, _overlaps(residual.T, columns), True)[0]
        residual = y - columns.dot(x)
        if not EXACT**2 < squared(residual) < HOPELESS:
            break
    return x, squared(residual)


class Stored:
    """``scale`` times an array. ``A A^H`` is made tridiagonal, at a tenth of an SVD's cost."""

    def __init__(self, A: Numbers, scale: float, y: Numbers) -> None:
        (m, n), self.outside = A.shape, 0.0
        if m > n:
            triangle = np.asarray(np.linalg.qr(np.c_[A, y], "r"))
            A, y, self.outside = triangle[:n, :n], triangle[:n, n:], squared(triangle[n:, n:])
        self.A, self.y = np.asfortranarray(A, y.dtype), np.ascontiguousarray(y)
        self.scale, size = scale, len(A)
        blas, lapack = scipy.linalg.blas, scipy.linalg.lapack
        if y.dtype.kind == "c":
            gram, reduce = blas.zherk(scale**2, self.A, lower=True), lapack.zhetrd
        else:
            gram, reduce = row_products(self.A.T, scale**2).T, lapack.dsytrd
        panel = 8 if size < 500 else 32  # columns that LAPACK treats together
        mirrors, diagonal, beside, shares, _ = reduce(gram, True, panel * size, True)
        mirrors.T.flat[1 :: size + 1] = 1.0
        self.reduced = mirrors.T, shares, diagonal, beside
        self.rank, self.rounds = round(pivots(diagonal, beside, LEAST_RIDGE)[1]), 0

    def _turn(self) -> None:
        """Reflect the rows of A and y for good. That costs what about m rounds spend on it."""
        mirrors, shares, *tridiagonal = self.reduced
        form = scipy.linalg.get_lapack_funcs("orgqr", (mirrors,))
        basis = np.eye(len(self.y), dtype=self.y.dtype)
        basis[1:, 1:] = form(mirrors.T[1:, :-1], shares)[0].conj()
        self.A, self.y = (self.A.T @ basis).T, basis.T @ self.y
        self.reduced = mirrors, shares[:0], *tridiagonal

    def regress(self, x: Numbers, ridge: float) -> Regression:
        self.rounds += 1
        if self.rounds == len(self.y) > 1:
            self._turn()
        step, before, after, freedom = regress(self.A.T, self.scale, self.y, self.reduced, x, ridge)
        return Regression(step, before + self.outside, after + self.outside, freedom)

    def fit(self, places: Ints) -> tuple[Numbers, float]:
        columns = self.A.T[places].T
        columns *= self.scale
        x, residual = _direct_fit(columns, self.y)
        return x, residual + self.outside


def _least_squares(
    A: Operator, y: Numbers, ridge: float, tolerance: float, steps: int
) -> tuple[Numbers, float]:
    linear = scipy.sparse.linalg.LinearOperator(A.shape, A.forward, A.adjoint, dtype=y.dtype)
    x = np.column_stack(
        [
            scipy.sparse.linalg.lsqr(linear, part, ridge**0.5, tolerance, tolerance, 0, steps)[0]
            for part in y.T
        ]
    )
    return x, squared(y - A.forward(x))


def _restricted(A: Operator, places: Ints, scales: Numbers) -> Operator:
    """Some columns, each times its scale."""

    def forward(x: Numbers) -> Numbers:
        whole = np.zeros((A.shape[1], *x.shape[1:]), x.dtype)
        whole[places] = (x.T * scales).T
        return A.forward(whole)

    def adjoint(u: Numbers) -> Numbers:
        return (A.adjoint(u)[places].T * scales).T

    def columns(chosen: Ints) -> Numbers:
        return A.columns(places[chosen]) * scales[chosen]

    shape = A.shape[0], len(places)
    return Operator(shape, forward, adjoint, is_complex=A.is_complex, columns=columns)


def _spectrum(A: Operator) -> tuple[Numbers, Numbers]:
    """Nodes that stand for the eigenvalues of the smaller Gram matrix, and how many for each.

    They come from Lanczos's method on one seeded vector (Golub and Meurant's quadrature).
    """
    size, products = min(A.shape), (A.adjoint, A.forward)
    inner, outer = products if size == A.shape[0] else products[::-1]
    vector: Numbers = np.random.default_rng(0).choice([-1.0, 1.0], size) / size**0.5
    earlier, diagonal, beside = 0 * vector, [], [0.0]
    for _ in range(NODES):
        image = outer(inner(vector)) - beside[-1] * earlier
        diagonal.append(np.vdot(vector, image).real)
        image = image - diagonal[-1] * vector
        beside.append(squared(image) ** 0.5)
        if beside[-1] <= 1e-8 * diagonal[0]:
            break
        earlier, vector = vector, image / beside[-1]
    nodes, vectors = scipy.linalg.eigh_tridiagonal(diagonal, beside[1:-1])
    return nodes.clip(0), size * vectors[0] ** 2


class Applied:
    """Through products alone: in closed form if ``A A^H = tight I``, and else by LSQR."""

    def __init__(self, A: Operator, y: Numbers, tight: float | None) -> None:
        self.A, self.y, self.tight = A, y, tight
        self.nodes, self.counts = (np.array([tight]), np.array([len(y)])) if tight else _spectrum(A)
        self.rank = round(self.counts[self.nodes > LEAST_RIDGE].sum())

    def regress(self, x: Numbers, ridge: float) -> Regression:
        z = self.y - self.A.forward(x)
        before, freedom = squared(z), float(self.counts @ (self.nodes / (self.nodes + ridge)))
        if self.tight:
            step = np.ascontiguousarray(self.A.adjoint(z / (self.tight + ridge)))
            return Regression(step, before, before * (ridge / (self.tight + ridge)) ** 2, freedom)
        step, after = _least_squares(self.A, z, ridge, LOOSE, ROUND_STEPS)
        return Regression(step, before, after, freedom)

    def fit(self, places: Ints) -> tuple[Numbers, float]:
        if len(self.y) <= FEW_ROWS:
            return _direct_fit(self.A.columns(places), self.y)
        some = _restricted(self.A, places, np.ones(len(places)))
        return _least_squares(some, self.y, 0.0, EXACT, FIT_STEPS)


def channel_of(A: Operator, y: Numbers, places: Ints, scales: Numbers) -> Channel:
    """That of the columns at ``places``, each times its scale."""
    (m, n), scale = A.shape, float(scales[0])
    even = np.array_equal(places, np.arange(n)) and scales.min() == scales.max()
    tight = A.tight * scale**2 if A.dense is None and even and A.tight else None
    if A.dense is None and (tight or m * n > EXACT_NORMS):
        return Applied(_restricted(A, places, scales), y, tight)
    return Stored(A.formed(), scale, y) if even else Stored(A.formed()[:, places] * scales, 1.0, y)
