"""Tiny problems share memory and skip Numba's checks, and must not show it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab import solvers
from wl1lab.solvers import internal

CALLS = [
    (solvers.weighted_lasso, {"penalty": 0.1, "bounds": (0, 1)}),
    (solvers.basis_pursuit, {}),
    (solvers.basis_pursuit, {"radius": 0.5}),
    (solvers.sqrt_lasso, {"penalty": 2}),
]


def read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


FORMS = [
    np.ascontiguousarray,
    np.asfortranarray,
    read_only,
    lambda a: a.astype(np.float32),
    lambda a: a.astype(">f8"),
    lambda a: a[::-1].copy()[::-1],
    lambda a: a.repeat(2, -1)[..., ::2],
]


def data(seed):
    rng = np.random.default_rng(seed)
    drawn = rng.standard_normal((7, 12)), rng.standard_normal(7), rng.uniform(0.5, 2, 12)
    return [array.astype(np.float32).astype(float) for array in drawn]


@pytest.mark.parametrize(("solve", "options"), CALLS)
def test_any_form_of_array_gives_the_answer_that_lists_do(solve, options):
    expected = solve(*(array.tolist() for array in data(0)), **options)
    for form in FORMS:
        for place in range(3):
            given = data(0)
            given[place] = form(given[place])
            found = solve(*given, **options)
            assert_allclose(found.x, expected.x, atol=1e-10)
            assert_array_equal(found.weights, expected.weights)
            assert not np.shares_memory(found.weights, given[2])
            assert found.penalty == pytest.approx(expected.penalty)


def test_a_solve_recalls_nothing_of_the_last_ones_matrix():
    y = data(0)[1]
    for seed in range(3):
        A = data(seed)[0]
        assert not solvers.weighted_lasso(A, y, penalty=1e3).x.any()
        assert not solvers.weighted_lasso(1e-3 * A, y, penalty=1.0).x.any()  # Its dual is y.
        found = solvers.weighted_lasso(internal.checked_matrix(A), y, penalty=1.0)
        assert_allclose(found.x, solvers.weighted_lasso(A.tolist(), y, penalty=1.0).x, atol=1e-10)


def test_threads_do_not_share_a_workspace():
    problems = [data(seed) for seed in range(50)] * 20
    expected = [solvers.basis_pursuit(*problem).x for problem in problems]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda problem: solvers.basis_pursuit(*problem).x, problems))
    assert_allclose(found, expected, atol=1e-12)
