"""Whether a solve is tied, which minimiser it returns, and that the back ends agree on both."""

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wl1lab
from wl1lab import solvers
from wl1lab.solvers import internal

BACKENDS = "native", "cvxpy"
# HiGHS's tolerance cannot tell nearly parallel columns from parallel ones.
PROBLEMS = st.builds(
    awkward.problem,
    st.integers(0, 10**6),
    st.integers(1, 16),
    st.integers(1, 40),
    st.sampled_from([kind for kind in awkward.MATRICES if kind != "parallel"]),
    st.sampled_from(awkward.WEIGHTS),
    st.sampled_from(awkward.BOUNDS),
)


def solve(problem, penalty, backend="native"):
    """The solution and the linear term, which only a Lasso on a box has."""
    A, y, weights, bounds = problem
    options, linear = {"bounds": bounds, "backend": backend}, np.zeros(len(weights))
    if not penalty:
        return solvers.basis_pursuit(A, y, weights, **options), linear
    if np.isfinite(bounds).all():
        linear += np.random.default_rng(A.size).integers(-2, 3, len(weights))
    return solvers.weighted_lasso(A, y, weights, penalty=penalty, linear=linear, **options), linear


@settings(max_examples=150)
@given(PROBLEMS, st.sampled_from([0, 0.5]))
def test_a_solve_is_tied_exactly_if_its_optimal_face_has_a_width(problem, penalty):
    (ours, linear), (theirs, _) = (solve(problem, penalty, backend) for backend in BACKENDS)
    A, _, weights, bounds = problem
    assert ours.status == theirs.status == "optimal"
    assert (
        ours.tied == theirs.tied == (awkward.face_width(A, weights, bounds, ours.x, linear) > 1e-6)
    )
    assert ours.certificate.unique != ours.tied
    assert_allclose(ours.x, theirs.x, atol=1e-7)


@settings(max_examples=60)
@given(PROBLEMS, st.sampled_from([0, 0.5]))
def test_no_minimiser_has_a_smaller_norm(problem, penalty):
    """That is, the norm does not fall along any direction within the face."""
    (solution, linear), (A, _, weights, bounds) = solve(problem, penalty), problem
    x = solution.x
    assert awkward.least_on_face(x, A, weights, bounds, x, linear) >= x @ x - 1e-6 * (1 + x @ x)


@pytest.mark.parametrize(
    ("sizes", "options", "sole"),
    [
        ((200, 4, 60), {"matrix": "sparse", "matrix_density": 0.04}, 68),
        ((100, 2, 10), {"matrix": "rademacher"}, 75),
    ],
)
def test_the_sole_minimisers_number_as_highs_counts_them(sizes, options, sole):
    count = 0
    for seed in range(200):
        instance = wl1lab.run_trial("omp", *sizes, seed, **options).instance
        solution = solvers.basis_pursuit(instance.A, instance.y)
        count += np.allclose(solution.x, instance.x) and not solution.tied
    assert count == sole


@pytest.mark.parametrize("backend", BACKENDS)
def test_dependent_tight_columns_are_no_tie_if_the_bounds_block_them(backend):
    A, options = [[1, 1, 0], [0, 0, 1]], {"bounds": (0, None), "backend": backend}
    assert not solvers.basis_pursuit(A, [0, 1], 0, **options).tied
    shared = solvers.basis_pursuit(A, [1, 1], 0, **options)
    assert shared.tied
    assert_allclose(shared.x, [0.5, 0.5, 1])


def test_a_zero_column_ties_only_without_a_cost():
    solutions = [solvers.basis_pursuit([[1, 0]], [1], [1, weight]) for weight in (0, 1, np.inf)]
    assert [solution.tied for solution in solutions] == [True, False, False]


def test_a_thin_face_between_nearly_parallel_columns_has_one_point_of_least_norm():
    problem = awkward.problem(6999, 13, 35, "parallel", "most zero", "away from zero")
    (ours, _), (theirs, _) = (solve(problem, 0, backend) for backend in BACKENDS)
    assert ours.tied
    assert_allclose(ours.x, theirs.x, atol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_least_norm_is_found_from_far_out_on_an_endless_face(backend):
    A, y, start = [[1, -1, 0], [0, 0, 1]], [2**-10, 1], [2**24 + 2**-10, 2**24, 1]
    solution = solvers.basis_pursuit(A, y, 0, bounds=(0, None), start=start, backend=backend)
    assert_allclose(solution.x, [2**-10, 0, 1])


def test_only_an_optimal_solve_is_tied():
    assert solvers.basis_pursuit([[1, 1], [1, 1]], [1, 1]).tied
    assert not solvers.basis_pursuit([[1, 1], [1, 1]], [1, 2]).tied
    assert not solvers.omp([[1, 1]], [1], k=1).tied


def test_a_solution_keeps_the_weights_and_penalty_as_given():
    weights = np.array([0.5, np.inf])
    lasso = solvers.weighted_lasso([[1, 2]], [3], weights, penalty=0.25)
    pursuit = solvers.basis_pursuit([[1, 2]], [3])
    weights[:] = 7
    assert (lasso.weights.tolist(), lasso.penalty) == ([0.5, np.inf], 0.25)
    assert (pursuit.weights.tolist(), pursuit.penalty) == ([1, 1], 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_twin_columns_share_a_binary_one_and_both_round_up(backend):
    for scale in 1, 0.3, 7:
        A = scale * np.array([[1, 1, 0], [0, 0, 1]])
        result = solvers.box_l1(A, A[:, 0], density=0.5, noise_std=scale, backend=backend)
        assert result.tied
        assert_allclose(result.iterations[0].solution.x, [0.5, 0.5, 0], atol=1e-12)
        assert result.x.tolist() == [1, 1, 0]


@pytest.mark.parametrize("matrix", ["signs", "incidence", "duplicates"])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, kind) for name in ("irl1", "isd", "sdrl1") for kind in ("real", "binary")),
        ("bprl1", "binary"),
    ],
)
def test_the_back_ends_agree_in_every_solve_of_a_reweighting(name, kind, matrix):
    ties = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        A, x = awkward.matrix(rng, matrix, 7, 24), 1.0 * (rng.permutation(24) < 4)
        binary = {"belief": rng.choice([0.25, 0.5, 0.75], 24), "noise_std": 0.1}
        ours, theirs = (
            getattr(solvers, name)(A, A @ x, max_solves=4, backend=backend, **options)
            for backend in BACKENDS
            for options in [binary if kind == "binary" else {}]
        )
        assert ours.status == theirs.status == "optimal"
        assert_allclose(ours.steps, theirs.steps, atol=1e-7)
        assert_allclose(ours.x, theirs.x, atol=1e-7)
        tied = [solve.solution.tied for solve in ours.iterations]
        assert tied == [solve.solution.tied for solve in theirs.iterations]
        assert ours.tied == tied[-1]
        ties += sum(tied)
    assert ties or matrix == "signs"


@pytest.mark.parametrize("twin", [False, True])
def test_a_trail_knows_its_last_solves_tie(twin):
    A = np.array([[1.0, 0, 1], [0, 1, 0 if twin else 3]])
    matrix = internal.Unchanging._make(internal.checked_matrix(A))
    result = solvers.irl1(matrix, [2, 0], penalty=0.1)
    assert (result.status, result.tied) == ("optimal", twin)


def test_rounding_does_not_choose_among_equal_sizes():
    y = 2 + 1e-14 * np.random.default_rng(0).standard_normal(102)
    _, second = solvers.sdrl1(np.eye(102), y, penalty=1, max_solves=2).iterations
    assert second.weights.tolist() == [0.5] * 100 + [1] * 2
    assert solvers.isd(np.eye(102), y, max_solves=2).iterations[1].weights.all()
    for greedy in solvers.omp, solvers.htp:
        assert_array_equal(greedy(np.eye(102), y, k=3).x.nonzero()[0], [0, 1, 2])
