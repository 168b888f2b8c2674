"""Products with a stored matrix for vectors that converge, mostly in single precision.

Such a product reads half the memory. It is taken only of the change since an exact product, which
is made again as soon as rounding would matter beside the latest step.
"""

import numpy as np

from ...arrays import Numbers
from ...operators import Operator, Product
from ..problem import length

LEAST = 2**20  # bytes in a matrix that is worth it, since it outgrows the processor's cache
STALE = 300  # the longest change since the exact product, of the latest step


class _Follower:
    def __init__(self, exact: Product, rounded: Product) -> None:
        self.exact, self.rounded = exact, rounded
        self.known: tuple[Numbers, Numbers] | None = None  # a vector, and its exact image
        self.change: Numbers | float = 0.0

    def __call__(self, values: Numbers) -> Numbers:
        if self.known is not None:
            earlier, self.change = self.change, (change := values - self.known[0])
            if length(change) <= STALE * length(change - earlier):
                return np.asarray(self.known[1] + self.rounded(change))
        self.known, self.change = (values.copy(), self.exact(values)), 0.0
        return self.known[1].copy()


def following(A: Operator) -> Operator:
    """The same map, for one sequence of x and one of u. The entries must be of moderate size."""
    if A.dense is None or A.dense.nbytes < LEAST:
        return A
    single = np.complex64 if A.is_complex else np.float32
    rounded = A.dense.astype(single)
    forward = _Follower(A.forward, lambda x: rounded @ x.astype(single))
    adjoint = _Follower(A.adjoint, lambda u: (rounded.T @ u.astype(single).conj()).conj())
    return Operator(A.shape, forward, adjoint, is_complex=A.is_complex, tight=A.tight)
