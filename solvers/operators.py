"""A linear map that need not be stored, its checks, and which engine a problem belongs to."""

import warnings
from collections.abc import Callable
from functools import cache, cached_property
from math import sqrt
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from .arrays import Floats, Ints, Numbers
from .kernels.queries import LARGEST
from .program import DOUBLE, InputError, Matrix, lengths_of, number_array, refuse, refuse_size

Product = Callable[[Numbers], Numbers]
MatrixLike = Any  # an array, a `Matrix`, a sparse matrix or an operator

UNKNOWNS = 2**24  # the most rows or columns of an operator
STORABLE = 2**25  # the most entries of a sparse matrix that is made dense for the first engine
EXACT_NORMS = 2**22  # the most entries of an operator whose rows are all formed, for its norms
BATCH = 2**20  # numbers in one product with many vectors
NORM_PROBES = 32  # random vectors, which give each norm to about 12%
ADJOINT = 1e-10  # the dot test's error, of the norms of its factors
TIGHT = 1e-12  # the distance of A A^H u from c u, of its norm
RETAINED = 32_000_000  # bytes: just under the most that glibc learns from; see `_reuse_memory`


def real_view(values: Numbers) -> Floats:
    """A matrix with a row for each of ``values``, and the parts of complex entries side by side."""
    rows = np.ascontiguousarray(values)
    return (rows[:, None] if rows.ndim == 1 else rows).view(DOUBLE)


def random_entries(rng: np.random.Generator, shape: tuple[int, ...], complex_: bool) -> Numbers:
    """Normal entries of unit variance."""
    if complex_:
        return rng.normal(0, sqrt(0.5), (*shape, 2)).view(np.complex128)[..., 0]
    return rng.standard_normal(shape)


def _column_norms(A: Numbers) -> Floats:
    if A.flags.f_contiguous:
        return np.asarray(np.sqrt(np.vecdot(real_view(A.T), real_view(A.T))))
    squares = np.einsum("ij,ij->j", real_view(A), real_view(A))
    return np.asarray(np.sqrt(squares[::2] + squares[1::2] if A.dtype.kind == "c" else squares))


class Operator:
    """A real or complex matrix, known by its products.

    Nothing is checked here: what a user gives goes through `checked_operator`.

    Parameters
    ----------
    shape
        ``(m, n)``.
    forward, adjoint
        ``A x`` and ``A^H u``, along the first axis of a vector or a matrix. They get arrays of
        the operator's own field, must not change them, and return new ones.
    is_complex
        Whether the entries are complex.
    columns
        ``A[:, indices]`` as a new array, if that costs less than a product for each column.
    norms
        The columns' norms, or one number for all, if known.
    tight
        The ``c`` of ``A A^H = c I``, if known.
    dense
        The array itself, if it is held.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        forward: Product,
        adjoint: Product,
        *,
        is_complex: bool = False,
        columns: Callable[[Ints], Numbers] | None = None,
        norms: Floats | float | None = None,
        tight: float | None = None,
        dense: Numbers | None = None,
    ) -> None:
        self.shape, self.is_complex, self.dense = shape, is_complex, dense
        self.dtype = np.dtype(np.complex128 if is_complex else np.float64)
        self.is_sparse = False
        self.has_columns = columns is not None or dense is not None
        self.exact_norms = (
            norms is not None or dense is not None or shape[0] * shape[1] <= EXACT_NORMS
        )
        self._forward, self._adjoint, self._columns = forward, adjoint, columns
        if norms is not None:
            self.norms = np.full(shape[1], norms)
        if tight is not None:
            self.tight = tight

    @classmethod
    def of(cls, A: Numbers, norms: Floats | None = None) -> Self:
        """The operator of a float64 or complex128 matrix."""
        is_complex, (m, n) = A.dtype.kind == "c", A.shape

        def adjoint(u: Numbers) -> Numbers:
            return np.asarray((A.T @ u.conj()).conj() if is_complex else A.T @ u)

        return cls((m, n), A.__matmul__, adjoint, is_complex=is_complex, norms=norms, dense=A)

    def _apply(self, product: Product, values: Numbers) -> Numbers:
        if values.dtype.kind != "c" or self.is_complex:
            return product(values.astype(self.dtype, copy=False))
        image = np.ascontiguousarray(product(real_view(values))).view(np.complex128)
        return image[:, 0] if values.ndim == 1 else image

    def forward(self, x: Numbers) -> Numbers:
        """``A x``, for a real or complex ``x`` of shape ``(n,)`` or ``(n, columns)``."""
        return self._apply(self._forward, x)

    def adjoint(self, u: Numbers) -> Numbers:
        """``A^H u``, for a real or complex ``u`` of shape ``(m,)`` or ``(m, columns)``."""
        return self._apply(self._adjoint, u)

    def __matmul__(self, x: Numbers) -> Numbers:
        return self.forward(x)

    def _on_unit_vectors(self, product: Product, indices: Ints, size: int) -> Numbers:
        other, batch = sum(self.shape) - size, max(BATCH // max(self.shape), 1)
        images = np.empty((len(indices), other), self.dtype)
        for first in range(0, len(indices), batch):
            chosen = indices[first : first + batch]
            units = np.zeros((len(chosen), size), self.dtype)
            units[np.arange(len(chosen)), chosen] = 1
            images[first : first + batch] = product(units.T).T
        return images.T

    def columns(self, indices: Ints) -> Numbers:
        """``A[:, indices]``. Unless `has_columns`, each costs a product."""
        if self.dense is not None:
            by_row = self.dense.flags.c_contiguous
            return self.dense.take(indices, 1) if by_row else self.dense[:, indices]
        if self._columns is not None:
            return self._columns(indices)
        return self._on_unit_vectors(self._forward, indices, self.shape[1])

    def formed(self) -> Numbers:
        """The whole array, which must not be written to. The caller sees to it that it fits."""
        m, n = self.shape
        if self.dense is not None:
            return self.dense
        if self.has_columns or n <= m:
            return self.columns(np.arange(n))
        return self._on_unit_vectors(self._adjoint, np.arange(m), m).conj().T

    def stored(self) -> "Operator":
        """The same map, as the operator of its array."""
        return self if self.dense is not None else Operator.of(self.formed())

    @cached_property
    def norms(self) -> Floats:
        """The columns' norms; unless `exact_norms`, seeded estimates."""
        if self.exact_norms:
            return _column_norms(self.formed())
        rng, squares = np.random.default_rng(0), np.zeros(self.shape[1])
        for _ in range(NORM_PROBES):
            squares += (
                np.abs(self.adjoint(random_entries(rng, self.shape[:1], self.is_complex))) ** 2
            )
        return np.sqrt(squares / NORM_PROBES)

    @property
    def lengths(self) -> Floats:
        return lengths_of(self.norms)

    @cached_property
    def tight(self) -> float | None:
        """The ``c > 0`` with ``A A^H = c I``, if a seeded random vector shows one; else None."""
        u = random_entries(np.random.default_rng(0), self.shape[:1], self.is_complex)
        return self.tightness(u, self.adjoint(u))

    def tightness(self, u: Numbers, back: Numbers) -> float | None:
        """`tight`, from a random ``u`` and its ``A^H u``."""
        c = float(np.vdot(back, back).real / np.vdot(u, u).real)
        if c > 0 and np.linalg.norm(self.forward(back / c) - u) <= TIGHT * np.linalg.norm(u):
            return c
        return None


def _checked_shape(shape: Any) -> tuple[int, int]:
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"A must be a matrix with rows and columns, not of shape {tuple(shape)}")
    if max(shape) > UNKNOWNS:
        raise InputError(f"A has shape {tuple(shape)}; the limit is {UNKNOWNS:,} rows or columns")
    return int(shape[0]), int(shape[1])


def _from_dense(given: Any) -> Operator:
    A = number_array("A", given)
    _checked_shape(A.shape)
    operator = Operator.of(A if A.flags.forc else A.copy())
    with np.errstate(all="ignore"):
        norms = operator.norms
    if not norms.max() < LARGEST or (norms.min() < 1 / LARGEST and A[:, norms < 1 / LARGEST].any()):
        refuse_size("A", A)
    return operator


def _from_sparse(given: Any) -> Operator:
    shape, is_complex = _checked_shape(given.shape), given.dtype.kind == "c"
    A = given.tocsc().astype(np.complex128 if is_complex else np.float64)
    A.sum_duplicates()
    if not np.isfinite(A.data).all():
        raise InputError("the sparse matrix A holds NaN or infinity; every entry must be finite")
    owners, transposed = np.repeat(np.arange(shape[1]), np.diff(A.indptr)), A.conj().T
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.bincount(owners, np.abs(A.data) ** 2, shape[1]))
    if not norms.max() < LARGEST or A.data[norms[owners] < 1 / LARGEST].any():
        refuse_size("A", A.data)
    operator = Operator(
        shape,
        A.dot,
        transposed.dot,
        is_complex=is_complex,
        columns=lambda indices: A[:, indices].toarray(),
        norms=norms,
    )
    operator.is_sparse = True
    return operator


def _guarded(A: Any, method: str, size: int) -> Product:
    """A user's product, for vectors or several columns. It may change or reuse any array."""

    def one(values: Numbers) -> Numbers:
        image = np.array(number_array(f"A.{method}(...)", getattr(A, method)(values.copy())))
        if image.size != size:
            raise InputError(
                f"A has shape {tuple(A.shape)}, but A.{method} returned {image.size} values"
            )
        if not np.vdot(image, image).real < np.inf:
            refuse(f"A.{method}(...)", image, ~np.isfinite(image), "every entry must be finite")
        return image.ravel()

    def product(values: Numbers) -> Numbers:
        return one(values) if values.ndim == 1 else np.array([one(part) for part in values.T]).T

    return product


def _probed(method: str, product: Product, values: Numbers) -> Numbers:
    try:
        with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            return product(values)
    except InputError:
        raise
    except (NotImplementedError, AttributeError) as error:
        raise InputError(f"the operator A needs a working {method}: {error!r}") from error
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A.{method} failed on a {values.dtype} vector of {len(values)} entries: {error}"
            + "; give every part of A a complex dtype" * (values.dtype.kind == "c")
        ) from error


def _from_products(A: Any) -> Operator:
    m, n = _checked_shape(A.shape)
    forward, adjoint = _guarded(A, "matvec", m), _guarded(A, "rmatvec", n)
    rng, is_complex = np.random.default_rng(0), np.dtype(getattr(A, "dtype", None)).kind == "c"
    while True:
        x, u = random_entries(rng, (n,), is_complex), random_entries(rng, (m,), is_complex)
        image, back = _probed("matvec", forward, x), _probed("rmatvec", adjoint, u)
        if is_complex or not (np.iscomplexobj(image) or np.iscomplexobj(back)):
            break
        is_complex = True  # The products say more than a dtype left at its default.
    with np.errstate(all="ignore"):
        size = np.linalg.norm(image) + np.linalg.norm(back)
    if not size < LARGEST or (size < 1 / LARGEST and image.any()):
        refuse_size("A", image)
    left, right = np.vdot(u, image).item(), np.vdot(back, x).item()
    if abs(left - right) > ADJOINT * size:
        if abs(left - right) < 1e-5 * size:
            cause = "the products must be exact to double precision, with no part in single"
        elif is_complex:
            cause = "rmatvec must conjugate, and each must be linear over complex numbers"
        else:
            cause = "check its scaling and order"
        raise InputError(
            f"A.rmatvec is not the adjoint of A.matvec: for random x and u, <u, A x> is "
            f"{left:.12g} but <A^H u, x> is {right:.12g}; {cause}"
        )
    operator = Operator((m, n), forward, adjoint, is_complex=is_complex)
    operator.tight = operator.tightness(u, back)
    return operator


def stacked(A: Any) -> Operator | None:
    """For a PyLops operator from real to complex vectors, the real one with twice the rows.

    The parts of each entry of ``A x`` are neighbours. For anything else, None.
    """
    if getattr(A, "clinear", True) or np.dtype(A.dtype).kind != "c":
        return None
    m, n = _checked_shape(A.shape)
    forward, adjoint = _guarded(A, "matvec", m), _guarded(A, "rmatvec", n)
    if _probed("rmatvec", adjoint, random_entries(np.random.default_rng(0), (m,), True)).imag.any():
        return None
    return _from_products(
        SimpleNamespace(
            shape=(2 * m, n),
            matvec=lambda x: real_view(forward(x).astype(complex, copy=False)),
            rmatvec=lambda u: adjoint(u.view(complex)).real,
        )
    )


@cache
def _reuse_memory() -> None:
    """Free one large, untouched block. Only then does glibc keep smaller ones for reuse.

    Until then each product's arrays come anew from the system, which doubles a transform's time.
    """
    np.empty(RETAINED, np.uint8)


def checked_operator(A: Any) -> Operator:
    """Check an array, a sparse matrix or an operator once, so that many solves can share it.

    An operator is whatever has ``shape``, ``matvec`` and ``rmatvec``, as SciPy's and PyLops's do.
    """
    _reuse_memory()
    if isinstance(A, Operator):
        return A
    if isinstance(A, Matrix):
        return Operator.of(A.A, A.norms)
    if hasattr(A, "tocsc"):
        return _from_sparse(A)
    return _from_products(A) if hasattr(A, "matvec") else _from_dense(A)


def is_plain(A: Any, y: Any, blocks: Any = None) -> bool:
    """Whether a problem is the first engine's: a stored real matrix, a real vector and no blocks.

    Input that no engine accepts may get either answer, and is then refused by that engine.
    """
    if blocks is not None:
        return False
    stored = (type(A) is np.ndarray and A.dtype is DOUBLE) or isinstance(A, Matrix)
    if stored and type(y) is np.ndarray and y.dtype is DOUBLE and y.ndim == 1:
        return True
    if isinstance(A, Operator) or hasattr(A, "matvec"):
        return False
    if not hasattr(A, "tocsc"):
        A = A.A if isinstance(A, Matrix) else number_array("A", A)
    elif np.prod(A.shape, dtype=float) > STORABLE:
        return False
    y = number_array("y", y)
    several = y.ndim == 2 and A.ndim == 2 and y.shape[0] == A.shape[0] and y.shape[1] > 1
    return not (several or A.dtype.kind == "c" or y.dtype.kind == "c")
