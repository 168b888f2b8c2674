"""Newton's method from a neighbour on the Lasso's path, with factors that serve many penalties.

Each block of a minimiser is ``t A^H u`` for a *stretch* t >= 0, which is zero unless that pull is
as long as the block's weight. With ``K = penalty I + A diag(t) A^H``, the dual vector has ``K u =
y``. These equations stay smooth as blocks come and go, and as the penalty falls to zero. A step
solves them linearised: a complementarity problem in t, whose matrix is ``B^T K^-1 B`` for the
images B of the blocks' pulls. A costless block gets a large t, and keeps what it has moved.
"""

from math import inf

import numpy as np

from ...arrays import Bools, Floats, Numbers
from ...kernels.conditions import ROUNDING_SHARE
from ...operators import real_view
from ..blocks import TINY
from ..problem import Answer, Problem, length
from .newton import LARGEST, TALLEST, WIDEST, cholesky, solved

STEPS, FACTORS, PIVOTS = 80, 8, 30
NEAR = 0.93  # A block whose pull is this share of its weight may join without new factors.
SLOW = 0.4  # New factors are made if two steps each leave more than this share of the error.
LOOSE = 10.0  # a costless block's stretch, of the largest other
FIT = 1e-3  # The misfit must be this share of the accuracy, as it moves x by much more.


class Factors:
    """The linearised equations on the ``chosen`` blocks."""

    def __init__(self, p: Problem, chosen: Bools, stretches: Floats, pull: Numbers) -> None:
        self.chosen, (self.costly,) = chosen, (chosen & (p.weights > 0)).nonzero()
        rows, blocks = p.blocks.part(stretches.nonzero()[0])
        roots = blocks.spread(np.sqrt(stretches[stretches > 0]))
        self.lower = cholesky(p.A.columns(rows) * roots, p.penalty)
        rows, blocks = p.blocks.part(self.costly)
        images = solved(self.lower, blocks.images(p.A.columns(rows), pull[rows])).swapaxes(0, 1)
        self.images = real_view(images.reshape(blocks.count, -1))
        self.coupling = self.images @ self.images.T
        self._use(stretches[self.costly] > 0)

    def _use(self, active: Bools) -> None:
        self.active = active
        self.upper: Floats | None = None

    def _stretches(self, stretches: Floats, excess: Floats) -> Floats | None:
        """Their change, by block pivoting. ``excess`` is what each pull would gain without one."""
        from scipy.linalg.lapack import dpotrf, dpotrs

        for _ in range(PIVOTS):
            active, change = self.active, -stretches * ~self.active
            if not active.any():
                return None
            if self.upper is None:
                self.upper, failed = dpotrf(self.coupling[active][:, active], overwrite_a=True)
                if failed:
                    return None
            wanted = excess - self.coupling @ change if change.any() else excess
            change[active] = dpotrs(self.upper, wanted[active])[0]
            wrong = np.where(active, stretches + change < 0, excess > self.coupling @ change)
            if not wrong.any():
                return change
            leaving = wrong & active  # If they go first, too many are seldom in at once.
            self._use(active ^ (leaving if leaving.any() else wrong))
        return None

    def step(self, misfit: Numbers, excess: Floats, stretches: Floats) -> Numbers | None:
        """Change the ``stretches`` in place, and return the change of u."""
        rest = np.ascontiguousarray(solved(self.lower, misfit))
        flat = real_view(rest).ravel()
        change = self._stretches(stretches[self.costly], excess[self.costly] + self.images @ flat)
        if change is None:
            return None
        stretches[self.costly] += change
        flat -= change @ self.images
        return solved(self.lower, rest, adjoint=True)


class Corrector:
    """For Lassos `in_units` that differ only in the penalty."""

    def __init__(self) -> None:
        self.factors: Factors | None = None

    @staticmethod
    def suits(p: Problem, rows: int) -> bool:
        """Whether a solution with so many ``rows`` in use has factors of moderate size."""
        return len(p.y) <= TALLEST and 0 < rows <= WIDEST and rows * p.y.size <= LARGEST

    def corrected(self, p: Problem, start: Answer, accuracy: float) -> Answer | None:
        """What is likely the minimiser; None if the steps do not converge."""
        (x, dual), blocks, free = start, p.blocks, p.weights == 0
        weights = np.where(free, inf, p.weights)
        stretches = blocks.norms(x) / weights
        loose = free * LOOSE * float(stretches.max())
        kept, errors, made = blocks.times(x, free), [inf, inf], 0
        factors, self.factors = self.factors, None
        for step in range(STEPS):
            pull = p.A.adjoint(dual)
            sizes, x = blocks.norms(pull), kept + blocks.times(pull, stretches + loose)
            if step and loose.any():
                kept = blocks.times(x, free)
            misfit = p.y - p.penalty * dual - p.A.forward(x)
            excess = sizes / weights - 1
            wrong = np.where(stretches > 0, np.abs(excess), excess)
            rounding = ROUNDING_SHARE * length(dual) + TINY  # as in the certificate
            error = max(float(wrong.max()), length(misfit) / FIT) / (1 + rounding)
            if loose.any():
                error = max(error, float(sizes[free].max()) / rounding)
                misfit -= p.A.forward(kept + blocks.times(pull, stretches + loose) - x)
            if error <= accuracy:
                self.factors = factors
                return x, dual
            if (
                factors is None
                or error > SLOW**2 * errors[-2]
                or (((excess > 0) | (stretches > 0)) & ~factors.chosen).any()
            ):
                chosen = (excess > NEAR - 1) | (stretches > 0)
                made, errors = made + 1, [inf, inf]
                rows = int(blocks.counts @ (chosen | free))
                if made > FACTORS or not (stretches.any() and self.suits(p, rows)):
                    break
                factors = Factors(p, chosen, stretches + loose, pull)
            errors.append(error)
            change = factors.step(misfit, excess / (excess + 1 + TINY) * sizes**2, stretches)
            if change is None or not error < inf:
                break
            dual = dual + change
        return None
