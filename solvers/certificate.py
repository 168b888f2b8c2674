"""Proof that an estimate is optimal, and perhaps unique, from the problem's data alone.

``x`` is optimal if and only if some dual vector ``u`` satisfies (Zhang et al., Lemma 1(a))

    y - A x = penalty * u        and        A.T u - linear  in  the subdifferential at x

of ``weights @ |x|`` and the bounds. Basis pursuit is the case ``penalty = 0``. Both conditions are
measured as backward errors, so they do not depend on the scale of ``A``, ``y`` or the weights.
Nothing here shares code with a solver.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf

from .arrays import Floats
from .jit import kernel
from .program import Program

TOLERANCE = 1e-9  # the largest `primal_error` and `dual_error` of an optimal solution
ROUNDING_SHARE = 1e-2  # how much of ||column|| * ||u|| counts towards a coordinate's scale
LARGEST_DUAL = 1e6  # of the largest weight / ||column||: a huge u must not excuse its own errors
STRICT = 100  # a dual condition is strict if it holds by this many tolerances
INDEPENDENT = 1e-6  # the least singular value of independent unit columns


@dataclass(frozen=True, slots=True)
class Certificate:
    """What the optimality conditions say about an estimate.

    Attributes
    ----------
    primal_error
        ``||y - A x - penalty * dual||``, relative to ``||y||``.
    dual_error
        The worst coordinate's distance from its subdifferential, relative to its weight.
    dual
        The dual vector ``u``, with which anyone can repeat the check.
    """

    primal_error: float
    dual_error: float
    dual: Floats = field(repr=False)
    _tight: tuple[int, Floats] = field(repr=False)

    @property
    def optimal(self) -> bool:
        """Whether both errors are within `TOLERANCE`."""
        return self.primal_error <= TOLERANCE and self.dual_error <= TOLERANCE

    @property
    def crowded(self) -> bool:
        """Whether more dual conditions are tight than there are rows, so that ties are likely."""
        return self._tight[0] > len(self.dual)

    @property
    def unique(self) -> bool:
        """Whether Lemma 1(b) shows that no other minimiser exists. False means "not shown".

        It does if the columns whose dual condition is not strict are linearly independent. That
        costs a factorisation, so it is done when asked for.
        """
        count, columns = self._tight
        if not self.optimal or self.crowded:
            return False
        if count == 0:
            return True
        gram = dsyrk(1.0, columns.T, trans=1)
        gram.flat[:: count + 1] = (1 - INDEPENDENT**2) * gram.diagonal()
        return bool(dpotrf(gram, overwrite_a=True, clean=False)[1] == 0)


@kernel
def _errors(
    data: Floats,
    by_column: bool,
    norms: Floats,
    y: Floats,
    weights: Floats,
    linear: Floats,
    low: Floats,
    high: Floats,
    penalty: float,
    x: Floats,
    dual: Floats,
) -> tuple[float, float, int, Floats]:
    """Both errors, the number of tight conditions and, if at most m, their unit columns."""
    m, n = len(y), len(x)
    misfit, dual_size = np.empty(m), np.sqrt(np.dot(dual, dual))
    scale = np.sqrt(np.dot(y, y)) + penalty * dual_size
    for i in range(m):
        misfit[i] = y[i] - penalty * dual[i]
    steepest, feasible = 0.0, True
    for j in range(n):
        if penalty == 0 and norms[j] > 0:
            steepest = max(steepest, weights[j] / norms[j])
        feasible &= low[j] <= x[j] <= high[j]
        if x[j] != 0:
            if x[j] == low[j] or x[j] == high[j]:  # A bound's share is data, like y.
                scale += norms[j] * abs(x[j])
            for i in range(m):
                misfit[i] -= x[j] * (data[j, i] if by_column else data[i, j])
    missed = np.sqrt(np.dot(misfit, misfit))
    primal_error = missed / max(scale, 1e-300) if feasible and np.isfinite(missed) else np.inf
    if penalty == 0 and steepest > 0:
        dual_size = min(dual_size, LARGEST_DUAL * steepest)

    correlation = np.dot(data, dual) if by_column else np.dot(dual, data)
    dual_error, tight, count = 0.0, np.empty(n, np.int64), 0
    for j in range(n):
        least = -np.inf if x[j] == low[j] else (weights[j] if x[j] > 0 else -weights[j])
        most = np.inf if x[j] == high[j] else (-weights[j] if x[j] < 0 else weights[j])
        wanted = correlation[j] - linear[j]
        size = weights[j] + abs(linear[j]) + ROUNDING_SHARE * norms[j] * dual_size
        outside = max(least - wanted, wanted - most) / max(size, 1e-300)
        dual_error = max(dual_error, outside)
        tight[count] = j
        count += not outside < -STRICT * TOLERANCE
    columns = np.empty((count if count <= m else 0, m))
    for place in range(len(columns)):
        j = tight[place]
        factor = 1 / max(norms[j], 1e-300)
        for i in range(m):
            columns[place, i] = factor * (data[j, i] if by_column else data[i, j])
    return primal_error, dual_error if np.isfinite(scale) else np.inf, count, columns


def certify(program: Program, x: Floats, dual: Floats) -> Certificate:
    """Check the optimality conditions of ``program`` at ``x``, with ``dual`` as the witness."""
    (data, by_column, norms), y, weights, linear, low, high, penalty = program
    primal_error, dual_error, count, columns = _errors(
        data, by_column, norms, y, weights, linear, low, high, penalty, x, dual
    )
    return Certificate(primal_error, dual_error, dual, (count, columns))
