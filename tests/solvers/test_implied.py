"""Basis pursuit within a radius, and the square-root Lasso."""

from contextlib import suppress

import awkward
import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from wl1lab.solvers import (
    InputError,
    basis_pursuit,
    implied,
    max_penalty,
    sqrt_lasso,
    weighted_lasso,
)
from wl1lab.solvers.backends import native, reference
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.program import Warmth, checked_program

PROBLEMS = st.builds(
    awkward.problem,
    st.integers(0, 10**6),
    st.integers(1, 16),
    st.integers(1, 40),
    st.sampled_from(awkward.MATRICES),
    st.sampled_from(awkward.WEIGHTS),
    st.sampled_from(awkward.BOUNDS),
)
BACKENDS = pytest.mark.parametrize("backend", ["native", "cvxpy"])
SCALES = st.floats(-30, 30).map(lambda power: 10**power)
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def noisy(m=30, n=80, noise_std=0.05):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((m, n))
    return A, A[:, :5] @ rng.standard_normal(5) + noise_std * rng.standard_normal(m)


def least(objective, rules):
    return cp.Problem(cp.Minimize(objective), rules).solve(solver="CLARABEL")


def assert_same(ours, theirs):
    assert ours.status == theirs.status == "optimal"
    assert ours.tied == theirs.tied
    assert_allclose(ours.x, theirs.x, atol=1e-6)


@given(PROBLEMS, st.sampled_from([0.01, 0.2, 0.7, 1.5]))
def test_a_radius_gives_the_least_cost_and_of_equals_the_least_norm(problem, share):
    A, y, weights, bounds = problem
    noise = 0.1 * np.cos(np.arange(len(y)))
    y, radius = y + noise, norm(noise) + share * norm(y + noise)
    solution = basis_pursuit(A, y, weights, radius=radius, bounds=bounds)
    x, cost, rules = awkward.modelled(weights, bounds)
    rules.append(cp.norm2(y - A @ x) <= radius)
    reached = awkward.objective(A, y, weights, 0, solution.x)
    assert solution.status == "optimal"
    assert norm(y - A @ solution.x) <= radius * (1 + 1e-9)
    assert np.all((bounds[0] <= solution.x) & (solution.x <= bounds[1]))
    assert reached == pytest.approx(least(cost, rules), 1e-5, 1e-6)
    if solution.certificate.dual.any():
        lasso = weighted_lasso(A, y, weights, penalty=solution.penalty, bounds=bounds)
        assert_same(solution, lasso)
    else:
        shortest = least(cp.sum_squares(x), [*rules, cost <= reached])
        assert solution.x @ solution.x == pytest.approx(shortest, 1e-4, 1e-6)
        assert solution.tied == np.any((weights == 0) & (bounds[0] < bounds[1]))


@given(PROBLEMS, st.sampled_from([0, 0.3]), st.sampled_from([0.01, 0.3, 2**-0.5, 1.0, 3.0]))
def test_the_square_root_lasso_reaches_the_least_objective(problem, noise, penalty):
    A, y, weights, bounds = problem
    y = y + noise * np.cos(np.arange(len(y)))
    solution = sqrt_lasso(A, y, weights, penalty=penalty, bounds=bounds)
    x, cost, rules = awkward.modelled(weights, bounds)
    reached = norm(y - A @ solution.x) + penalty * awkward.objective(A, y, weights, 0, solution.x)
    assert (solution.status, solution.penalty) == ("optimal", penalty)
    assert np.all((bounds[0] <= solution.x) & (solution.x <= bounds[1]))
    assert reached == pytest.approx(least(cp.norm2(y - A @ x) + penalty * cost, rules), 1e-5, 1e-6)


@pytest.mark.parametrize(("solve", "key"), [(basis_pursuit, "radius"), (sqrt_lasso, "penalty")])
@settings(max_examples=40)
@given(PROBLEMS, st.sampled_from([1e-3, 0.5, 1.0, 2.0]))
def test_the_back_ends_a_warm_start_and_the_search_alone_agree(solve, key, problem, value):
    A, y, weights, bounds = problem
    options = {key: value, "bounds": bounds}
    ours, start = solve(A, y, weights, **options), np.cos(np.arange(len(weights)))
    assert_same(ours, solve(A, y, weights, backend="cvxpy", **options))
    assert_same(ours, solve(A, y, weights, start=start, **options))
    goal = {"radius" if key == "radius" else "ratio": value}
    program = checked_program(A, y, weights, 0.0, bounds, **goal)
    assert_same(ours, implied._solve_by_lassos(program, weights, "native"))


@pytest.mark.parametrize("backend", [native, reference])
@pytest.mark.parametrize("goal", [{"radius": 0.3}, {"ratio": 2.0}, {"ratio": 0.01}])
def test_each_back_end_finds_the_penalty_by_itself(backend, goal):
    program = checked_program(*noisy(), np.linspace(0, 2, 80), **goal)
    assert any(certify(program, *answer).unique for answer in backend.candidates(program, Warmth()))


@pytest.mark.parametrize(("key", "value"), [("radius", 0.3), ("ratio", 2.0)])
def test_the_certificate_checks_the_programs_own_condition(key, value):
    A, y = noisy()
    program = checked_program(A, y, **{key: value})
    for factor in 1, 1 - 1e-5, 1 + 1e-5:
        other = checked_program(A, y, **{key: value * factor})
        x, dual, _ = next(native.candidates(other, Warmth()))
        assert certify(program, x, dual).optimal == (factor == 1)
    exact = basis_pursuit(A, y)
    assert not certify(program, exact.x, exact.certificate.dual).optimal
    assert not certify(program, np.zeros(80), np.zeros(30)).optimal


@BACKENDS
@pytest.mark.parametrize("share", [1, 1 + 1e-9, 2, 1e200])
def test_a_radius_that_reaches_zero_gives_zero(backend, share):
    A, y = noisy()
    solution = basis_pursuit(A, y, radius=share * norm(y), backend=backend)
    assert solution.certificate.unique
    assert not solution.x.any()
    assert solution.penalty == pytest.approx(max_penalty(A, y))


@BACKENDS
def test_costless_columns_tie_only_if_they_meet_the_radius_with_room(backend):
    roomy, just = (
        basis_pursuit(np.eye(2), [9, 3], [0, 1], radius=radius, backend=backend)
        for radius in (5, 3)
    )
    assert roomy.tied
    assert just.certificate.unique
    assert_allclose([roomy.x, just.x], [[5, 0], [9, 0]], atol=1e-12)


@BACKENDS
@pytest.mark.parametrize(("shape", "low"), [((30, 8), -np.inf), ((30, 20), 0)])
def test_the_least_distance_parts_the_radii_that_are_met_from_the_rest(backend, shape, low):
    A, y = noisy(*shape)
    fit = lsq_linear(A, y, (low, np.inf), "bvls", tol=1e-14).x
    short, equal, long = (
        basis_pursuit(A, y, radius=share * norm(y - A @ fit), bounds=(low, None), backend=backend)
        for share in (1 - 1e-5, 1, 1 + 1e-8)
    )
    assert (short.status, equal.status, long.status) == ("infeasible", "optimal", "optimal")
    assert not short.certificate.optimal
    assert_allclose([short.x, equal.x], [fit, fit], atol=1e-10)
    assert 1e-7 < norm(fit, 1) - norm(long.x, 1) < 1e-2


@BACKENDS
def test_of_the_closest_fits_the_cheapest_wins(backend):
    solution = basis_pursuit([[1, 2], [0, 0]], [4, 3], radius=3, backend=backend)
    assert solution.certificate.unique
    assert_allclose(solution.x, [0, 2], atol=1e-12)


@BACKENDS
@pytest.mark.parametrize("noise_std", [0, 0.05])
@pytest.mark.parametrize("radius", [1e-7, 1e-11, 1e-15, 1e-300])
def test_a_tiny_radius_gives_basis_pursuit(backend, noise_std, radius):
    A, y = noisy(noise_std=noise_std)
    solution = basis_pursuit(A, y, radius=radius, backend=backend)
    assert_same(solution, basis_pursuit(A, y))
    assert norm(y - A @ solution.x) == pytest.approx(radius, abs=1e-10)


@BACKENDS
@pytest.mark.parametrize("noise_std", [0, 0.05])
@pytest.mark.parametrize("penalty", [0.1, 1e-12])
def test_a_square_root_lasso_with_a_small_penalty_interpolates(backend, noise_std, penalty):
    A, y = noisy(noise_std=noise_std)
    solution, exact = sqrt_lasso(A, y, penalty=penalty, backend=backend), basis_pursuit(A, y)
    assert_same(solution, exact)
    assert_array_equal(solution.x == 0, exact.x == 0)


@BACKENDS
@pytest.mark.parametrize("start", [None, [2, 2, 2]])
@pytest.mark.parametrize(
    ("y", "weights", "penalty", "low", "x", "tied"),
    [
        ([2, 0, 0], 1, 1, None, [0, 0, 0], True),
        ([2, 0, 0], 1, 0.999, None, [2, 0, 0], False),
        ([2, 0, 0], 1, 1.001, None, [0, 0, 0], False),
        ([2, 3, 0], 1, 2**-0.5, None, [0, 1, 0], True),
        ([2, 3, 0], 1, 2**-0.5, [1, 0, 0], [1, 2, 0], True),
        ([2, 3, 0], 1, 2**-0.5, [2, 0, 0], [2, 3, 0], False),
        ([2, 0, 5], [1, 1, 0], 1, None, [0, 0, 5], True),
    ],
)
def test_square_root_minimisers_may_differ_in_their_residual(
    backend, start, y, weights, penalty, low, x, tied
):
    options = {"penalty": penalty, "bounds": (low, None), "start": start, "backend": backend}
    solution = sqrt_lasso(np.eye(3), y, weights, **options)
    assert (solution.status, solution.tied) == ("optimal", tied)
    assert_allclose(solution.x, x, atol=1e-9)


@given(PROBLEMS, SCALES, SCALES, SCALES)
def test_neither_program_has_units(problem, a, b, c):
    A, y, weights, bounds = problem
    data, limits = (a * A, b * y, c * weights), tuple(b / a * bound for bound in bounds)
    for solve, key, unit in (basis_pursuit, "radius", b), (sqrt_lasso, "penalty", a / c):
        plain = solve(A, y, weights, bounds=bounds, **{key: 0.4})
        scaled = solve(*data, bounds=limits, **{key: 0.4 * unit})
        assert plain.status == scaled.status == "optimal"
        assert plain.tied == scaled.tied
        assert_allclose(scaled.x * a / b, plain.x, atol=1e-6)


@settings(max_examples=200)
@given(PROBLEMS, st.lists(st.sampled_from([1, 1, 1, 1e-300, 1e-90, 1e90, 1e300]), min_size=4))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_absurd_magnitudes_end_in_a_status_or_a_refusal(problem, scales):
    (A, y, weights, (low, high)), (a, b, c, d, *_) = problem, scales
    for solve, key in (basis_pursuit, "radius"), (sqrt_lasso, "penalty"):
        with suppress(InputError):
            solution = solve(A, a * y, d * weights, bounds=(b * low, b * high), **{key: c})
            assert solution.status != "optimal" or np.isfinite(solution.x).all()
            assert solution.status == "optimal" or {a, b, c, d} != {1}


@pytest.mark.parametrize("radius", [-1, np.nan, np.inf, None, "1"])
def test_a_bad_radius_is_named(radius):
    with pytest.raises(InputError, match="radius="):
        basis_pursuit(np.eye(2), [1, 2], radius=radius)
