"""The active-set method in plain NumPy: what the kernels do, without what makes them fast."""

import awkward
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab.solvers.kernels.active.active_set import attempt
from wl1lab.solvers.kernels.active.workspace import allocate
from wl1lab.solvers.program import checked_program


def active_set(A, y, costs, low, high):
    """Minimise ``0.5 * ||y - A x||^2 + costs @ |x|`` between ``low`` and ``high``.

    A coordinate is held, or free on a segment from ``floor`` to ``ceiling`` where its cost has one
    ``slope``. The kernels differ in freeing eight at a time, updating a Cholesky factor, and
    lowering the costs gradually.
    """
    x, free = np.clip(0.0, low, high), np.zeros(len(costs), bool)
    slope, floor, ceiling = np.zeros((3, len(costs)))
    while True:
        # Free the held coordinate that gains the most by moving. If none gains, x is optimal.
        pull = (y - A @ x) @ A
        up = np.where(x < high, pull - np.where(x >= 0, costs, -costs), 0)
        down = np.where(x > low, np.where(x > 0, costs, -costs) - pull, 0)
        gains = np.where(free, 0, np.maximum(up, down))
        j = gains.argmax()
        if gains[j] < 1e-10:
            return x
        free[j] = True
        if x[j] > 0 or (x[j] == 0 and up[j] > down[j]):
            slope[j], floor[j], ceiling[j] = costs[j], max(low[j], 0), high[j]
        else:
            slope[j], floor[j], ceiling[j] = -costs[j], low[j], min(high[j], 0)

        # Move the free ones towards their optimum, and hold each that reaches its segment's end.
        while free.any():
            columns, step = A[:, free], np.zeros(len(x))
            if np.linalg.matrix_rank(columns) == free.sum():
                downhill = (y - A @ x) @ columns - slope[free]
                step[free], limit = np.linalg.solve(columns.T @ columns, downhill), 1
            else:  # Along a null direction only the cost changes, and it falls until one is held.
                null = np.linalg.svd(columns)[2][-1]
                step[free], limit = -np.sign(slope[free] @ null) * null, np.inf
            ends = np.where(step > 0, ceiling, floor)
            reach = np.divide(ends - x, step, out=np.full(len(x), np.inf), where=step != 0)
            blocker = reach.argmin()
            x += min(limit, reach[blocker]) * step
            if limit < reach[blocker]:
                break
            x[blocker], free[blocker] = ends[blocker], False


@given(
    st.integers(0, 10**6),
    st.integers(1, 30),
    st.integers(1, 60),
    st.sampled_from(awkward.BOUNDS),
    st.sampled_from([0.01, 0.3, 3.0]),
)
def test_the_kernels_find_what_the_plain_method_finds(seed, m, n, bounds, penalty):
    A, y, weights, limits = awkward.problem(seed, m, n, "gaussian", "random", bounds)
    y += np.cos(np.arange(m))
    program, x = checked_program(A, y, weights, penalty, limits), np.zeros(n)
    converged, _ = attempt(program[:], x, np.empty(m), *allocate(m, n, program.by_column), n)
    plain = active_set(A, y, penalty * weights, *limits)
    assert converged
    assert_array_equal(x == 0, plain == 0)
    assert_allclose(x, plain, atol=1e-8)
