"""The operations of `kernels.baselines.loops`, for complex data, blocks and operators.

Each is described beside its compiled form, in `kernels.baselines.stored` or `matching`. Here a
support is a set of blocks, and an entry's size is its block's norm.
"""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Numbers
from ..conic.blocks import TINY, checked_blocks
from ..conic.problem import checked_data, dot, length
from ..equality import EQUAL
from ..kernels.baselines import loops
from ..kernels.baselines.fitting import DEPENDENT
from ..kernels.baselines.matching import NEGLIGIBLE
from ..kernels.baselines.stored import DELICATE
from ..operators import NORM_PROBES, Operator, checked_operator
from ..program import InputError
from .ranking import largest

FACTORED = 2**16  # the most entries of an operator's columns that are fitted by a factorisation
SPANNED = 6000  # the most columns for which `Matching` keeps a factor
NEW = 1e-7  # A unit column this near the span of others adds nothing to it.
UNSURE = 2.0  # the most that an estimate is taken to fall short of a column's norm


def _lengths(A: Operator) -> Floats:
    """The columns' norms. Estimates lose the share of their spread that chance would give them."""
    norms, live = A.norms.copy(), A.norms > 0
    if not A.exact_norms and live.any():
        logs, chance = np.log(norms[live]), 1 / (NORM_PROBES * (4 if A.is_complex else 2))
        drawn_in = np.exp((logs - logs.mean()) * max(1 - 1.2 * chance / (logs.var() + TINY), 0))
        norms[live] = drawn_in * sqrt(np.mean((norms[live] / drawn_in) ** 2))
    return norms


class Space:
    """Any checked problem, on unit columns. Its vectors have the field and the columns of y."""

    def __init__(self, A: Any, y: ArrayLike, blocks: Any = None) -> None:
        self.A = checked_operator(A)
        self.y, (self.m, self.n) = checked_data(self.A, y), self.A.shape
        self.blocks = checked_blocks(blocks, self.n)
        if np.ptp(self.blocks.counts):
            raise InputError(
                "the blocks must be of one size here; basis_pursuit and weighted_lasso take others"
            )
        self.block, self.width = self.n // self.blocks.count, self.y.nbytes // (8 * self.m)
        self.size, lengths = length(self.y), _lengths(self.A)
        self.stretch = sqrt(self.block) * (1.0 if self.A.exact_norms else UNSURE)
        self.scales = np.divide(1, lengths, out=np.zeros(self.n), where=lengths > 0)
        self._by_row = self.scales if self.y.ndim == 1 else self.scales[:, None]
        self._known, self._slope = self.zero_data(), self.zero_signal()
        self._history: set[int] = set()
        self.rest_on(np.empty(0, np.int64))

    def rest_on(self, support: Ints) -> None:
        """Make these blocks the support."""
        self.support, self.rows = support, self.blocks.part(support)[0]
        self.tally = [len(self.rows)]

    def estimate(self, x: Any, negligible: float) -> Numbers:
        """x in the user's units, without the blocks that are a ``negligible`` share of ||y||."""
        return self.blocks.times(x * self._by_row, self.blocks.norms(x) > negligible * self.size)

    def zero_signal(self, number: int = 0) -> Numbers:
        return np.zeros((self.n, *self.y.shape[1:]), self.y.dtype)

    def zero_data(self, number: int = 0) -> Numbers:
        return np.zeros_like(self.y)

    def put(self, v: Numbers, out: Numbers) -> None:
        out[:] = v

    def add(self, share: float, v: Numbers, out: Numbers) -> None:
        out += v if share == 1 else share * v

    def scale(self, share: float, out: Numbers) -> None:
        out *= share

    def dot(self, a: Numbers, b: Numbers) -> float:
        return dot(a, b)

    def slope(self, residual: Numbers) -> Numbers:
        """The gradient, which must not be written to. The latest is remembered."""
        if not np.array_equal(residual, self._known):
            self._known, self._slope = residual.copy(), self.A.adjoint(residual) * self._by_row
        return self._slope

    def gradient(self, residual: Numbers, out: Numbers) -> None:
        out[:] = self.slope(residual)

    def overlaps(self, residual: Numbers, out: Numbers) -> None:
        out[:] = 0
        out[self.rows] = self.slope(residual)[self.rows]

    def add_image(self, sign: float, v: Numbers, out: Numbers) -> None:
        self.add(sign, self.A.forward(v * self._by_row), out)

    rough_gradient, add_rough_image = gradient, add_image

    def _largest(self, v: Numbers, count: int) -> Ints:
        return largest(self.blocks.norms(v), min(count, self.blocks.count))

    def choose(self, v: Numbers, count: int) -> None:
        self.rest_on(self._largest(v, count))

    def choose_ahead(
        self, share: float, x: Numbers, residual: Numbers, count: int, widens: bool
    ) -> None:
        chosen = self._largest(share * x + self.slope(residual), count)
        self.rest_on(np.union1d(chosen, self.support) if widens else chosen)

    def restrict(self, out: Numbers) -> None:
        inside = out[self.rows]
        out[:] = 0
        out[self.rows] = inside

    def largest_outside(self, v: Numbers) -> float:
        sizes = self.blocks.norms(v)
        sizes[self.support] = 0
        return float(sizes.max())

    def smallest_inside(self, x: Numbers, reach: float, move: Numbers) -> float:
        stepped = (x[self.rows] + reach * move[self.rows]).reshape(len(self.support), -1)
        return float(np.linalg.norm(stepped, axis=1).min())

    def repeats(self, rounds: int) -> bool:
        seen = (code := hash(tuple(self.support.tolist()))) in self._history
        self._history.add(code)
        return seen

    def shrink(self, slope: Numbers, cut: float, x: Numbers, move: Numbers, z: Numbers) -> int:
        """Onsager's coefficient is a matrix over the signals, whose errors may be correlated.

        A row v of a block that keeps the share c of its norm l has the Jacobian
        ``c I + (1 - c) v^H v / l^2``. For a complex A it is Wirtinger's, with half the second term.
        """
        seen = x + slope
        sizes = self.blocks.norms(seen)
        active = np.flatnonzero(sizes > cut)
        (rows, parts), sizes = self.blocks.part(active), sizes[active]
        inside, lost = seen[rows], cut / sizes
        np.negative(x, out=move)
        x[:] = 0
        x[rows] = parts.times(inside, 1 - lost)
        move[rows] += x[rows]
        bent = parts.times(inside, np.sqrt(lost / (1 + self.A.is_complex)) / sizes)
        field, width = self.A.dtype, z.nbytes // (self.m * self.A.dtype.itemsize)
        bent, term = bent.view(field).reshape(-1, width), z.view(field).reshape(-1, width)
        mixed = np.linalg.multi_dot([term, bent.conj().T, bent])
        term[:] = (self.block * (1 - lost).sum() * term + mixed) / self.m
        return len(active)

    def matching(self, steps: int) -> "Matching":
        return Matching(self, steps)

    def columns(self, rows: Ints) -> Numbers:
        return self.A.columns(rows) * self.scales[rows]

    def fit_directly(self, x: Numbers) -> bool:
        count = len(self.rows)
        cheap = self.A.dense is not None or (self.A.has_columns and self.m * count <= FACTORED)
        if not (cheap and 0 < count <= self.m):
            return False
        adjoint = (B := self.columns(self.rows)).conj().T
        try:
            pivot = np.linalg.cholesky(gram := adjoint @ B).diagonal().real.min()
        except np.linalg.LinAlgError:
            return False
        if pivot < DEPENDENT:
            return False
        x[:] = 0
        for _ in range(3 if pivot < DELICATE else 1):
            x[self.rows] += np.linalg.solve(gram, adjoint @ (self.y - B @ x[self.rows]))
        return True


class Matching:
    """A space's chosen blocks and their residual.

    The ``spanning`` columns times the conjugate of a row of ``inverse`` give an orthonormal basis.
    They are ``kept`` only if A is stored. Without room for ``inverse``, each step fits afresh.
    """

    def __init__(self, space: Space, steps: int) -> None:
        self.space, self.residual = space, space.y.copy()
        rank = min(steps * space.block, space.m)
        self.inverse = np.zeros((rank, rank) if rank <= SPANNED else (0, 0), space.A.dtype)
        self.spanning, self.rank = np.empty(rank, np.int64), 0
        stored = space.A.dense is not None and self.inverse.size
        self.kept = np.empty((rank + 1, space.m), space.A.dtype) if stored else None

    def strongest(self) -> int:
        space = self.space
        sizes = space.blocks.norms(space.slope(self.residual))
        sizes[space.support] = 0
        top = sizes.max()
        return int(np.argmax((1 + EQUAL) * sizes >= top)) if top > NEGLIGIBLE * space.size else -1

    def admit(self, size: int, best: int) -> None:
        space: Any = self.space
        space.rest_on(np.append(space.support, best))
        if self.inverse.size:
            for row in space.rows[-space.block :]:
                self._span(row)
        else:
            loops.fit(space, x := space.zero_signal())
            self.residual = space.y.copy()
            space.add_image(-1.0, x, self.residual)

    def _span(self, row: int) -> None:
        """Take what is new in a column out of the residual."""
        space, rank, rows = self.space, self.rank, self.spanning[: self.rank]
        column, known = space.columns(np.array([row]))[:, 0], self.inverse[:rank, :rank]
        if self.kept is None:
            overlaps = space.A.adjoint(column)[rows] * space.scales[rows]
        else:
            self.kept[rank], overlaps = column, (self.kept[:rank] @ column.conj()).conj()
        shares = np.append(-(known @ overlaps).conj() @ known, 1)
        if self.kept is None:
            weights = np.zeros(space.n, space.A.dtype)
            weights[rows], weights[row] = shares[:-1].conj(), 1
            direction = space.A.forward(weights * space.scales)
        else:
            direction = shares.conj() @ self.kept[: rank + 1]
        if (left := length(direction)) > NEW and rank < len(self.inverse):
            self.inverse[rank, : rank + 1], self.spanning[rank] = shares / left, row
            self.residual -= np.multiply.outer(
                direction, direction.conj() @ self.residual / left**2
            )
            self.rank += 1
