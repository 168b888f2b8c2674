"""A researcher's own weight update."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import small

from wl1lab import solvers

RNG = np.random.default_rng(0)
A = RNG.standard_normal((20, 50))
Y = A[:, :8] @ RNG.uniform(0.2, 1, 8) + 0.02 * RNG.standard_normal(20)
PROGRAMS = pytest.mark.parametrize("program", [{}, {"penalty": 0.1}, {"radius": 0.1}], ids=str)


def inverse(x):
    return (np.abs(x).min() + 0.1) / (np.abs(x) + 0.1)


@PROGRAMS
@pytest.mark.parametrize("max_solves", [1, 4, 16, 35])
def test_irl1s_update_gives_irl1(program, max_solves):
    ours = solvers.reweighted(A, Y, inverse, max_solves=max_solves, **program)
    built_in = solvers.irl1(A, Y, rho=0.1, max_solves=max_solves, **program)
    assert (ours.status, len(ours.iterations)) == ("optimal", max_solves)
    assert_allclose(ours.steps, built_in.steps, atol=1e-9)


@PROGRAMS
@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_each_solve_equals_a_cold_one_as_zero_and_infinite_weights_come_and_go(program, backend):
    def update(x):
        weights = np.ones(50)
        weights[np.argsort(-np.abs(x))[:4]] = np.inf, 0, np.inf, 0
        return weights

    weights, options = np.r_[np.inf, np.linspace(0, 2, 49)], {"bounds": (-0.5, 2), **program}
    result = solvers.reweighted(A, Y, update, weights=weights, backend=backend, **options)
    solve = solvers.weighted_lasso if "penalty" in program else solvers.basis_pursuit
    assert len(result.iterations) == 10
    for iteration in result.iterations:
        cold = solve(A, Y, weights, **options)
        assert iteration.solution.certificate.optimal
        assert_array_equal(iteration.weights, weights)
        assert_allclose(iteration.estimate, cold.x, atol=1e-8)
        assert iteration.solution.penalty == pytest.approx(cold.penalty)
        weights = update(cold.x)


@PROGRAMS
def test_an_update_may_overwrite_its_argument_and_its_earlier_results(program):
    buffer = np.empty(50)

    def update(x):
        buffer[:], x[:] = inverse(x), np.nan
        return buffer

    rough, plain = (solvers.reweighted(A, Y, rule, **program) for rule in (update, inverse))
    assert_array_equal(rough.steps, plain.steps)


def test_the_loop_ends_at_a_solve_that_is_not_optimal():
    result = solvers.reweighted(A, Y, lambda x: np.full(50, np.inf))
    assert (result.status, len(result.iterations)) == ("infeasible", 2)


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda x: None, "returned None"),
        (lambda x: 1.0, r"update\(estimate\) has shape \(\), but A has 50 columns"),
        (lambda x: -np.ones(50), r"update\(estimate\)\[0\] is -1"),
        (lambda x: x * np.nan, r"update\(estimate\)\[0\] is nan"),
        (lambda x: x * 1j, "complex"),
        (lambda x: np.full(50, np.inf), "bounds exclude zero"),
        (np.ones(50), "must be a function"),
    ],
)
def test_a_bad_update_is_named(update, words):
    with pytest.raises(solvers.InputError, match=words):
        solvers.reweighted(A, Y, update, penalty=0.1, bounds=(0.01, None))


def test_a_store_keeps_the_solves_and_eta_of_a_users_update(run):
    def mine(A, y):
        return solvers.reweighted(A, y, lambda x: 0.1 / (np.abs(x) + 0.1), max_solves=3)

    data = run(small(4, [mine, {"name": "irl1", "rho": 0.1, "max_solves": 3}]))
    assert (data.solves == 3).all()
    assert np.isfinite(data.eta).all()
    assert_allclose(*data.eta.transpose("algorithm", ...), rtol=1e-6)


@pytest.mark.parametrize("name", ["bpdn", "irl1", "sdrl1", "isd"])
@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_each_solve_of_a_built_in_algorithm_meets_its_radius(name, backend):
    result = getattr(solvers, name)(A, Y, radius=0.1, noise_std=0.02, backend=backend)
    for iteration in result.iterations:
        cold = solvers.basis_pursuit(A, Y, iteration.weights, radius=0.1)
        assert (iteration.solution.status, iteration.solution.tied) == ("optimal", cold.tied)
        assert np.linalg.norm(Y - A @ iteration.estimate) == pytest.approx(0.1)
        assert_allclose(iteration.estimate, cold.x, atol=1e-8)
    assert result.penalty == pytest.approx(cold.penalty)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"penalty": 1}, "give only one"), ({"belief": 0.5, "noise_std": 1}, "binary signal")],
)
def test_a_radius_is_refused_beside_a_penalty_or_a_belief(options, words):
    with pytest.raises(solvers.InputError, match=words):
        solvers.irl1(A, Y, radius=0.1, **options)
