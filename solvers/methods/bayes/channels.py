"""VAMP's linear stage: a ridge regression for any ridge, on a stored matrix or an operator.

A channel's columns are about one long, and its vectors are matrices with a column for each signal.
"""

from typing import NamedTuple, Protocol

import numpy as np
import scipy  # Its submodules load on first use.

from ...arrays import Ints, Numbers
from ...kernels.posterior import solve_shifted
from ...operators import EXACT_NORMS, Operator

LEAST_RIDGE = 1e-9  # It keeps the regression regular where rows are dependent.
LOOSE, EXACT = 1e-3, 1e-14  # LSQR's tolerances, for a round and for a final fit
ROUND_STEPS, FIT_STEPS = 100, 300  # of LSQR
NODES = 60  # of the quadrature over an operator's spectrum


class Regression(NamedTuple):
    """The ``step`` that minimises ``||z - A step||^2 + ridge ||step||^2``, for ``z = y - A x``."""

    step: Numbers
    before: float  # ||z||^2
    after: float  # ||z - A step||^2
    freedom: float  # the trace of the map from z to A step


class Channel(Protocol):
    """If it is ``stored``, a fit on nearly ``rank`` columns is exact and costs little.

    ``spare`` is the share of the room below the rank that an early fit fills.
    """

    rank: int
    stored: bool
    spare: float

    def regress(self, x: Numbers, ridge: float) -> Regression: ...

    def fit(self, places: Ints) -> tuple[Numbers, float]:
        """Least squares on some columns, and its squared residual."""


def squared(values: Numbers) -> float:
    return float(np.vdot(values, values).real)


class Stored:
    """With ``A A^H = Q T Q^H`` for a tridiagonal T, which costs a tenth of A's singular vectors."""

    stored, spare = True, 0.25

    def __init__(self, A: Numbers, y: Numbers) -> None:
        m, n = A.shape
        A, self.outside = A.astype(y.dtype, copy=False), 0.0
        if m > n:
            triangle = np.linalg.qr(np.c_[A, y], "r")
            A, y = triangle[:n, :n].copy(), triangle[:n, n:].copy()
            self.outside = squared(triangle[n:, n:])
        self.A, self.y, self.adjoint = A, y, A.conj().T
        gram, size = (A @ self.adjoint).conj().T, len(A)
        names = ("hetrd", "ungqr") if A.dtype.kind == "c" else ("sytrd", "orgqr")
        reduce, expand = scipy.linalg.get_lapack_funcs(names, (A,))
        panel = 8 if size < 500 else 32  # columns that LAPACK treats together
        mirrors, self.diagonal, self.beside, shares, _ = reduce(gram, 1, panel * size, True)
        self.Q = np.eye(size, dtype=A.dtype, order="F")
        if size > 1:
            self.Q[1:, 1:] = expand(mirrors[1:, :-1], shares, 32 * size)[0]
        self.turn = self.Q.conj().T
        trace = solve_shifted(self.diagonal, self.beside, LEAST_RIDGE, np.zeros((size, 1)))
        self.rank = round(size - LEAST_RIDGE * trace)

    def regress(self, x: Numbers, ridge: float) -> Regression:
        z = self.turn.dot(self.y - self.A.dot(x))
        before = squared(z) + self.outside
        trace = solve_shifted(self.diagonal, self.beside, ridge, z.view(np.float64))
        after = ridge**2 * squared(z) + self.outside
        return Regression(self.adjoint.dot(self.Q.dot(z)), before, after, len(z) - ridge * trace)

    def fit(self, places: Ints) -> tuple[Numbers, float]:
        rows = self.adjoint[places]
        columns = rows.conj().T
        factorise, solve = scipy.linalg.get_lapack_funcs(("potrf", "potrs"), (rows,))
        gram = (rows @ columns).conj().T
        gram.flat[:: len(gram) + 1] += 1e-13
        factor, failed = factorise(gram, 1, 0, True)
        x, residual = np.zeros((len(places), self.y.shape[1]), self.y.dtype), self.y
        for _ in range(0 if failed else 3):  # The later ones refine the normal equations' answer.
            x += solve(factor, rows.dot(residual), 1)[0]
            residual = self.y - columns.dot(x)
        return x, squared(residual) + self.outside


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


def restricted(A: Operator, places: Ints, scales: Numbers) -> Operator:
    """Some columns, each times its scale."""

    def forward(x: Numbers) -> Numbers:
        whole = np.zeros((A.shape[1], *x.shape[1:]), x.dtype)
        whole[places] = (x.T * scales).T
        return A.forward(whole)

    def adjoint(u: Numbers) -> Numbers:
        return (A.adjoint(u)[places].T * scales).T

    return Operator((A.shape[0], len(places)), forward, adjoint, is_complex=A.is_complex)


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

    stored, spare = False, 0.05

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
        some = restricted(self.A, places, np.ones(len(places)))
        return _least_squares(some, self.y, 0.0, EXACT, FIT_STEPS)


def channel_of(A: Operator, y: Numbers, places: Ints, scales: Numbers) -> Channel:
    """That of the columns at ``places``, each times its scale."""
    m, n = A.shape
    if A.dense is not None:
        return Stored((A.dense if len(places) == n else A.dense[:, places]) * scales, y)
    even = len(places) == n and scales.min() == scales.max()
    tight = A.tight * float(scales[0]) ** 2 if even and A.tight else None
    if not tight and m * n <= EXACT_NORMS:
        return Stored(A.formed()[:, places] * scales, y)
    return Applied(restricted(A, places, scales), y, tight)
