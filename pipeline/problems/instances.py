"""An instance of a problem, and the random streams from which instances are drawn."""

import json
import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

from wl1lab.solvers.internal import Operator, checked_operator, exact_kernel

from .. import limits

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Numbers = NDArray[Any]  # float64 or complex128

# From so many entries on, a transform is quicker than the formed matrix: for a real vector without
# blocks, which the formed matrix lets the active set solve, and for all else.
LARGE_PLAIN, LARGE = 2**22, 2**15


@dataclass
class Implicit:
    """A matrix that is known by its products, and formed only if something needs its entries.

    ``form()`` gives the array, and ``sample()`` the column that a fingerprint reads.
    """

    operator: Operator
    form: Callable[[], Numbers]
    sample: Callable[[], Numbers]

    @cached_property
    def array(self) -> Numbers:
        limits.refuse_large_matrix(*self.operator.shape, "ask for an operator")
        return self.form()

    def is_large(self, plain: bool) -> bool:
        """It follows from the sizes alone, so that no result depends on the machine."""
        m, n = self.operator.shape
        return m * n >= (LARGE_PLAIN if plain else LARGE)


def block_norms(x: Numbers, block: int) -> Floats:
    """The 2-norm of each block of rows of ``x``."""
    sizes = np.abs(x).reshape(len(x) // block, -1)
    return sizes[:, 0] if sizes.shape[1] == 1 else np.hypot.reduce(sizes, axis=1)


def structure_of(x: Numbers, block: int) -> frozenset[str]:
    """What a method must support to recover this signal."""
    has = {"complex": x.dtype.kind == "c", "blocks": block > 1, "vectors": x.ndim > 1}
    return frozenset(name for name in has if has[name])


@dataclass(frozen=True, slots=True)
class Instance:
    """``y = A x + noise``.

    ``order`` lists the support and then the other indices, each in random order; a known set is
    the start of both parts. ``belief`` is the prior of a binary signal, and ``weights`` are those
    that a user's own generator supplied. ``noise_std`` is this instance's, if its kind knows it.
    If ``x`` has a tail, ``head`` is its k largest entries, which then count as its support.
    Several signals are the columns of ``x`` and ``y``. ``order`` keeps each ``block`` together.
    """

    matrix: Numbers | Implicit
    y: Numbers
    x: Numbers
    order: Ints
    belief: Floats | None = None
    weights: Floats | None = None
    noise_std: float | None = None
    head: Numbers | None = None
    block: int = 1

    @property
    def A(self) -> Any:  # noqa: N802
        """The matrix as an array or, if it is past the limit for one, the `operator`."""
        if not isinstance(self.matrix, Implicit):
            return self.matrix
        storable = len(self.x) * len(self.y) <= limits.MATRIX_ENTRIES
        return self.matrix.array if storable else self.operator

    @property
    def products(self) -> Operator:
        """The matrix as the solvers apply it."""
        A = self.matrix
        return A.operator if isinstance(A, Implicit) else checked_operator(A)

    @property
    def operator(self) -> Any:
        """The matrix as a SciPy ``LinearOperator``, which forms nothing."""
        return linear_operator(self.products, self.y.dtype)

    @property
    def is_plain(self) -> bool:
        """Whether the signal is one real vector without blocks."""
        return self.block == 1 and self.x.ndim == 1 and self.x.dtype.kind != "c"

    @property
    def sparse_part(self) -> Numbers:
        """``x`` on its support, and zero elsewhere."""
        return self.x if self.head is None else self.head

    @property
    def support(self) -> NDArray[np.bool_]:
        """For each of the n entries, whether its block is in the support."""
        return np.repeat(block_norms(self.sparse_part, self.block) != 0, self.block)

    def apply(self, x: Numbers) -> Numbers:
        """``A x``, in whichever way ``y`` was made."""
        large = isinstance(self.matrix, Implicit) and self.matrix.is_large(self.is_plain)
        return np.asarray((self.products if large else self.A) @ x)

    def noise_level(self, cell: Mapping[str, Any]) -> float:
        """Its own ``noise_std`` or, if a user's generator made it, the cell's."""
        return float(cell["noise_std"] if self.noise_std is None else self.noise_std)

    def fingerprint(self) -> int:
        """A checksum of the last draws and the signal, blind to the last bits of libm and BLAS."""
        matrix, precision = self.matrix, "<c8" if self.x.dtype.kind == "c" else "<f4"
        column = matrix.sample() if isinstance(matrix, Implicit) else matrix[:, -1]
        return checksum(np.concatenate((column, self.x), None, dtype=precision))


class Pile(NamedTuple):
    """Binary instances, one along each first axis. ``columns`` has the transposes of A."""

    columns: Floats
    y: Floats
    x: Floats
    belief: Floats
    fingerprint: Ints


def checksum(sample: NDArray[Any]) -> int:
    return zlib.crc32(sample.data) or 1


def linear_operator(operator: Operator, dtype: Any) -> Any:
    """What a user's function gets in place of an array. It gives no access to the entries."""
    from scipy.sparse.linalg import LinearOperator  # Slow to import.

    forward, adjoint = operator.forward, operator.adjoint
    return LinearOperator(operator.shape, forward, adjoint, forward, dtype, adjoint)


def digest(values: Mapping[str, Any]) -> bytes:
    """The key of the random streams that these values name."""
    plain = {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in values.items()}
    return sha256(json.dumps(plain, sort_keys=True).encode()).digest()[:16]


def generator(key: bytes, seed: int, purpose: int = 0) -> Generator:
    return Generator(SFC64(np.frombuffer(key + struct.pack("<II", seed, purpose), "<u4")))


def random_signs(rng: Generator, size: int | tuple[int, int]) -> Floats:
    return 2.0 * rng.integers(2, size=size, dtype=bool) - 1.0


@exact_kernel
def _partitioned(order: Ints, x: Floats) -> Ints:
    parted, count = np.empty(len(order), np.int64), 0
    for inside in True, False:
        for j in order:
            if (x[j] != 0) == inside:
                parted[count] = j
                count += 1
    return parted


def support_first(rng: Generator, x: Floats) -> Ints:
    return _partitioned(rng.permutation(len(x)), x)


def entries_of(blocks: Ints, block: int) -> Ints:
    """The indices of the entries of these blocks, in their order."""
    return blocks if block == 1 else (block * blocks[:, None] + np.arange(block)).ravel()


def complex_normal(rng: Generator, shape: tuple[int, ...]) -> Numbers:
    """Circular Gaussian entries of unit variance."""
    return np.asarray(rng.standard_normal((*shape, 2)).view(complex)[..., 0] * np.sqrt(0.5))
