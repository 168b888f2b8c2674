"""Coordinate descent on tall Lassos gives the active set's solution, or leaves the work to it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from test_kernels import fenced

from wl1lab import solvers
from wl1lab.solvers.backends import native
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.kernels.tall import sweep_tall
from wl1lab.solvers.program import checked_program


def tall(seed, m=1003, n=141, k=90):
    rng, x = np.random.default_rng(seed), np.zeros(n)
    A, x[rng.permutation(n)[:k]] = rng.standard_normal((m, n)), rng.choice([-1, 1, 2], k)
    return rng, A, A @ x + 0.3 * rng.standard_normal(m)


def by_active_set(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "TALL", np.inf)
        return solvers.weighted_lasso(*arguments, **options)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from("CF"), st.integers(-40, 40), st.booleans())
def test_it_converges_with_any_weights_bounds_units_and_layout(seed, order, power, warm):
    few = [(300, 30, 14), (2100, 70, 40)] if order == "F" else [(3600, 120, 100)]
    m, n, k = (sizes := [(1000, 130, 90), *few])[seed % len(sizes)]  # The first has a long list.
    rng, A, y = tall(seed, m + seed % 17, n + seed % 19, k)
    n, unit = A.shape[1], 10.0**power
    A, y = A * (scales := rng.uniform(0.1, 10, n)), unit * y
    weights = scales * rng.choice([0, 1, 2, np.inf], n, p=[0.1, 0.45, 0.4, 0.05])
    weights[0], A[:, 0] = 1, 0
    bounds, linear = (-0.9 * unit / scales, None), 0.3 * scales * rng.uniform(-1, 1, n) * A.any(0)
    options = {"penalty": 30 * unit, "bounds": bounds, "linear": linear}
    program = checked_program(fenced(A, order), fenced(y), weights, **options)
    x, dual = warm * unit * rng.normal(size=n) / scales * A.any(0), np.empty(len(y))
    assert sweep_tall(program[:], x, dual)
    assert certify(program, x, dual).unique
    expected = by_active_set(A, y, weights, **options).x
    assert_allclose(x, expected, atol=1e-8 * unit)
    assert_array_equal(x != 0, expected != 0)


def test_a_weak_entry_that_the_strong_ones_hide_is_found():
    _, A, y = tall(1, 2000, 100, 30)
    hidden = np.abs(solvers.weighted_lasso(A, y, penalty=30).x).argmin()
    program = checked_program(np.asfortranarray(A), y + 0.03 * A[:, hidden], penalty=30.0)
    x, dual = np.zeros(100), np.empty(2000)
    assert sweep_tall(program[:], x, dual)
    assert x[hidden] > 0
    assert certify(program, x, dual).unique


@pytest.mark.parametrize("kind", ["correlated", "paired", "repeated", "tiny penalty"])
def test_what_is_hard_for_it_is_still_solved(kind):
    rng, A, y = tall(0)
    if kind == "correlated":
        A += rng.standard_normal((len(A), 1))
    elif kind == "paired":
        A[:, 100:] = A[:, 40:81] + 1e-3 * A[:, 100:]
    elif kind == "repeated":
        A[:, 100:] = A[:, 40:81]
    penalty = 1e-9 if kind == "tiny penalty" else 30
    found, expected = (s(A, y, penalty=penalty) for s in (solvers.weighted_lasso, by_active_set))
    assert (found.status, found.tied) == ("optimal", kind == "repeated")
    assert_allclose(found.x, expected.x, atol=1e-7)
