from contextlib import suppress
from functools import partial
from itertools import product

import awkward
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab.solvers import InputError, basis_pursuit, irl1, weighted_lasso
from wl1lab.solvers.backends import careful, native, simplex
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.program import Warmth, checked_program

PROBLEMS = st.builds(
    awkward.problem,
    st.integers(0, 10**6),
    st.integers(1, 25),
    st.integers(1, 80),
    st.sampled_from(awkward.MATRICES),
    st.sampled_from(awkward.WEIGHTS),
    st.sampled_from(awkward.BOUNDS),
)


def gaussian(m, n, k, seed=0):
    rng = np.random.default_rng(seed)
    A, x = rng.standard_normal((m, n)), np.zeros(n)
    x[:k] = rng.standard_normal(k)
    return A, A @ x, x


def solved(solution):
    """Two solves that gave up could well agree."""
    assert solution.status == "optimal"
    return solution


def lasso(A, y, weights=None, scale=1.0, **options):
    return solved(weighted_lasso(A, y, weights, penalty=0.3 * scale, **options))


def pursuit(A, y, weights=None, scale=None, **options):
    return solved(basis_pursuit(A, y, weights, **options))


BOTH = pytest.mark.parametrize("solve", [lasso, pursuit])


@given(PROBLEMS)
def test_basis_pursuit_reaches_the_least_objective(problem):
    A, y, weights, bounds = problem
    solution = basis_pursuit(A, y, weights, bounds=bounds)
    assert solution.status == "optimal"
    assert_allclose(A @ solution.x, y, atol=1e-7)
    assert np.all((bounds[0] <= solution.x) & (solution.x <= bounds[1]))
    least = awkward.least_objective(A, y, weights, bounds, 0)
    assert awkward.objective(A, y, weights, 0, solution.x) == pytest.approx(least, 1e-5, 1e-6)


@given(PROBLEMS, st.sampled_from([0.01, 0.5, 4.0]), st.booleans(), st.booleans())
def test_the_lasso_reaches_the_least_objective(problem, penalty, tilted, warm):
    A, y, weights, bounds = problem
    rng = np.random.default_rng(A.size)
    y, n = y + rng.integers(-1, 2, len(y)), len(weights)
    linear = (
        tilted
        * rng.uniform(-1, 1, n)
        * np.where(np.isfinite(bounds[1] - bounds[0]), 3, np.minimum(weights, 1))
    )
    start = rng.standard_normal(n) if warm else None
    solution = weighted_lasso(
        A, y, weights, penalty=penalty, bounds=bounds, linear=linear, start=start
    )
    assert solution.status == "optimal"
    least = awkward.least_objective(A, y, weights, bounds, penalty, linear)
    reached = awkward.objective(A, y, weights, penalty, solution.x, linear)
    assert reached <= least + 1e-6 * (1 + abs(least))
    assert np.all((bounds[0] <= solution.x) & (solution.x <= bounds[1]))


@BOTH
@pytest.mark.parametrize("shape", [(30, 100, 5), (40, 100, 25), (90, 100, 50), (90, 100, 80)])
@pytest.mark.parametrize("bounds", [None, (-1, None)])
def test_the_back_ends_find_the_same_exact_zeros(solve, shape, bounds):
    A, _, x = gaussian(*shape)
    weights = np.r_[0.0, np.linspace(0.5, 2, 98), np.inf]
    ours, theirs = (
        solve(A, A @ x.clip(-1), weights, bounds=bounds, backend=b) for b in ("native", "cvxpy")
    )
    assert_array_equal(ours.x == 0, theirs.x == 0)
    assert_allclose(ours.x, theirs.x, atol=1e-8)


@given(PROBLEMS)
def test_the_simplex_method_alone_reaches_the_least_objective(problem):
    A, y, weights, bounds = problem
    program = checked_program(A, y, weights, 0.0, bounds)
    answers = simplex.vertices(program, program.nearest_zero(), y / (np.linalg.norm(y) or 1))
    x = next(x for x, dual, _ in answers if certify(program, x, dual).optimal)
    least = awkward.least_objective(A, y, weights, bounds, 0)
    assert awkward.objective(A, y, weights, 0, x) == pytest.approx(least, 1e-5, 1e-6)


@pytest.mark.parametrize("k", [10, 140, 205])
def test_a_nearly_square_problem_reaches_the_least_objective(k):
    A, y, _ = gaussian(210, 230, k)
    solution = basis_pursuit(A, y)
    assert solution.certificate.unique
    least = awkward.least_objective(A, y, np.ones(230), (-np.inf, np.inf), 0)
    assert np.abs(solution.x).sum() == pytest.approx(least, 1e-7)


@pytest.mark.parametrize("share", [1e-10, 0.01])
@pytest.mark.parametrize("bounds", ["none", "nonnegative", "box"])
@pytest.mark.parametrize("matrix", ["duplicates", "low rank", "signs"])
def test_tied_and_dependent_candidates_neither_stall_nor_run_away(matrix, bounds, share):
    for seed, weights in product(range(25), ["some zero", "most zero", "all zero"]):
        A, y, w, limits = awkward.problem(seed, 4 + 2 * seed, 90, matrix, weights, bounds)
        penalty = share * (np.abs(y @ A).max() or 1)
        assert weighted_lasso(A, y, w, penalty=penalty, bounds=limits).status == "optimal"


@settings(max_examples=400)
@given(PROBLEMS, st.lists(st.sampled_from([1, 1, 1, 1e-300, 1e-90, 1e90, 1e300]), min_size=5))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_absurd_magnitudes_end_in_a_status_or_a_refusal(problem, scales):
    (A, y, weights, (low, high)), (a, b, c, d, e, *_) = problem, scales
    options = {"bounds": (b * low, b * high), "start": np.full(len(low), c)}
    for solve in partial(weighted_lasso, penalty=d), basis_pursuit:
        with suppress(InputError):
            solution = solve(A, a * y, e * weights, **options)
            assert solution.status != "optimal" or np.isfinite(solution.x).all()
            assert solution.status == "optimal" or {a, b, c, d, e} != {1}


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
def test_an_exact_tie_moves_both_coordinates(backend):
    solution = weighted_lasso([[1, 0, 0], [0, 1, 0]], [3, 3], penalty=0.5, backend=backend)
    assert_allclose(solution.x, [2.5, 2.5, 0], atol=1e-12, rtol=0)


@BOTH
def test_zero_measurements_give_zero(solve):
    solution = solve(gaussian(5, 9, 1)[0], np.zeros(5))
    assert not solution.x.any()


@pytest.mark.parametrize("k", [5, 30])
def test_a_vanishing_penalty_gives_basis_pursuit(k):
    A, y, _ = gaussian(40, 300, k)
    solution = weighted_lasso(A, y, penalty=1e-10 * np.abs(y @ A).max())
    assert solution.status == "optimal"
    least = awkward.least_objective(A, y, np.ones(300), (-np.inf, np.inf), 0)
    assert np.abs(solution.x).sum() == pytest.approx(least, 1e-7)


@pytest.mark.parametrize("m", [8, 40])
def test_zero_weights_give_least_squares_of_least_norm(m):
    A, y, _ = gaussian(m, 20, 3)
    y += np.sin(np.arange(m))
    assert_allclose(lasso(A, y, np.zeros(20)).x, np.linalg.lstsq(A, y)[0], atol=1e-10)


def test_more_zero_weights_than_rows_never_recover_by_luck():
    A, y, x = gaussian(10, 30, 2)
    solution = basis_pursuit(A, y, np.arange(30) > 10)
    assert solution.status == "optimal"
    assert not solution.certificate.unique
    assert np.abs(solution.x - x).max() > 1e-3


def test_scaling_the_weights_is_scaling_the_penalty():
    (A, y, _), weights = gaussian(20, 50, 6), np.linspace(0, 2, 50)
    assert_allclose(lasso(A, y, 1e6 * weights).x, lasso(A, y, weights, 1e6).x, atol=1e-10)


@BOTH
@pytest.mark.parametrize("m", [25, 55])
@pytest.mark.parametrize(("a", "b"), [(1e-8, 1), (1e8, 1), (1, 1e-8), (1, 1e8), (1e8, 1e-8)])
def test_the_answer_scales_with_the_data(solve, m, a, b):
    A, y, _ = gaussian(m, 60, m * 3 // 4)
    plain, scaled = solve(A, y), solve(a * A, b * y, scale=a * b)
    assert_array_equal(scaled.x == 0, plain.x == 0)
    assert_allclose(scaled.x * a / b, plain.x, atol=1e-9)


@BOTH
@pytest.mark.parametrize("m", [25, 55])
def test_column_norms_and_order_do_not_matter(solve, m):
    (A, y, _), norms = gaussian(m, 60, 14), np.geomspace(1e-3, 1e3, 60)
    order = np.random.default_rng(1).permutation(60)
    changed = solve((A * norms)[:, order], y, norms[order])
    assert_allclose(changed.x * norms[order], solve(A, y).x[order], atol=1e-9)


@pytest.mark.parametrize("gap", [1e-6, 1e-9, 1e-12])
def test_nearly_parallel_columns_are_solved(gap):
    A, y, _ = gaussian(12, 20, 4)
    A = np.c_[A, A + gap * gaussian(12, 20, 1, seed=1)[0]]
    solution, ones = lasso(A, y), np.ones(40)
    least = awkward.least_objective(A, y, ones, (-np.inf, np.inf), 0.3)
    reached = awkward.objective(A, y, ones, 0.3, solution.x)
    assert reached <= least + 1e-7


def test_an_oversampled_dct_with_a_tiny_penalty_reaches_cvxpys_objective():
    A, y = awkward.oversampled_dct(25, 20, 10)
    solution = weighted_lasso(A, y, penalty=1e-6)
    assert solution.status == "optimal"
    assert awkward.objective(A, y, 1, 1e-6, solution.x) == pytest.approx(7.19362443e-6, 1e-7)


@pytest.mark.parametrize("seed", [25, 210, 499, 562])
def test_the_active_set_does_not_stall_on_candidates_that_all_turn_back(seed):
    program = checked_program(*awkward.oversampled_dct(seed, 20, 10), None, 1e-6)
    assert certify(program, *next(native.candidates(program, Warmth()))).optimal


@pytest.mark.parametrize("oversampling", [20, 40, 100])
def test_a_matrix_that_is_singular_but_for_rounding_is_solved(oversampling):
    for seed in range(4):
        A, y = awkward.oversampled_dct(seed, oversampling, 10, m=32, n=512)
        weights = np.random.default_rng(seed).uniform(-0.02, 1, 512).clip(0)
        assert weighted_lasso(A, y, weights, penalty=1e-9).status == "optimal"
        assert basis_pursuit(A, y, weights).status == "optimal"
        assert irl1(A, y, max_solves=3).status == "optimal"


@settings(max_examples=60)
@given(PROBLEMS, st.sampled_from([0.0, 0.5]))
def test_the_last_resort_alone_reaches_the_least_objective(problem, penalty):
    A, y, weights, bounds = problem
    program = checked_program(A, y, weights, penalty, bounds)
    x = next(x for x, dual, _ in careful.candidates(program) if certify(program, x, dual).optimal)
    least = awkward.least_objective(A, y, weights, bounds, penalty)
    assert awkward.objective(A, y, weights, penalty, x) == pytest.approx(least, 1e-5, 1e-6)


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize(
    ("A", "y", "options"),
    [
        ([[1, 1], [1, 1]], [1, 2], {}),
        ([[1], [2], [3]], [1, 2, 4], {}),
        ([[0, 0]], [1], {}),
        ([[1, 2]], [-1], {"bounds": (0, None)}),
        ([[1, 2]], [0], {"bounds": (1, 2)}),
        ([[1, 0], [0, 1]], [1, 1], {"weights": [1, np.inf]}),
        ([[1, 1]], [1], {"weights": [np.inf, np.inf]}),
    ],
)
def test_basis_pursuit_without_a_feasible_point_says_so(A, y, options, backend):
    assert basis_pursuit(A, y, backend=backend, **options).status == "infeasible"


def test_an_unbounded_linear_term_says_so():
    assert weighted_lasso([[1, 1]], [1], penalty=1, linear=[3, -3]).status == "unbounded"


def test_equal_bounds_fix_a_coordinate():
    solution = basis_pursuit([[1, 1, 1]], [5], [1, 1, 2], bounds=([2, -9, -9], [2, 1, 9]))
    assert solution.x.tolist() == [2, 1, pytest.approx(2)]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@BOTH
@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int8,
        np.asfortranarray,
        read_only,
        np.ndarray.tolist,
        scipy.sparse.csr_array,
        lambda a: np.repeat(a, 2, -1)[..., ::2],
    ],
)
def test_every_kind_of_real_array_is_accepted_and_unchanged(solve, convert):
    A = np.round(9 * gaussian(8, 20, 1)[0])
    y, weights = A[:, 3] - A[:, 7], np.arange(1.0, 21)
    given = [convert(array) for array in (A, y, weights)]
    assert_allclose(solve(*given).x, solve(A, y, weights).x, atol=1e-12)
    assert_array_equal(scipy.sparse.csr_array(given[0]).toarray(), A)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"A": [1, 2]}, r"shape \(2,\)"),
        ({"A": [[1, 2], [3]]}, "must be an array of"),
        ({"A": [[1, np.nan], [0, 1]]}, r"A\[0, 1\] is nan"),
        ({"A": np.eye(2) * 1e-200}, "rescale"),
        ({"y": [1, np.inf]}, r"y\[1\] is inf"),
        ({"y": [1, 2, 3]}, r"shape \(3,\), but A has 2 rows"),
        ({"weights": [1, -1]}, r"weights\[1\] is -1"),
        ({"weights": [np.nan, 1]}, r"weights\[0\] is nan"),
        ({"weights": [1, 1, 1]}, "2 columns"),
        ({"weights": [1, np.inf], "bounds": (1, 2)}, "exclude zero"),
        ({"bounds": (2, 1)}, "must not exceed"),
        ({"bounds": (np.nan, 1)}, "lower bound"),
        ({"bounds": 3}, "a pair"),
        ({"penalty": 0}, "basis_pursuit"),
        ({"penalty": np.nan}, "penalty=nan"),
        ({"backend": "gurobi"}, "cvxpy"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises(InputError, match=words):
        weighted_lasso(**{"A": np.eye(2), "y": [1, 2], "penalty": 1} | change)


@BOTH
def test_the_certificate_rejects_a_spoilt_answer(solve):
    A, y, _ = gaussian(20, 50, 12)
    solution = solve(A, y)
    program = checked_program(A, y, None, 0.3 if solve is lasso else 0.0, None)
    x, dual = solution.x, solution.certificate.dual
    null = np.linalg.svd(A)[2][-1]
    assert certify(program, x, dual).optimal
    for spoilt in (
        (x + 1e-6 * null, dual),
        (x * 1.000001, dual),
        (x, dual * 1.000001),
        (x, dual * np.nan),
        (x * np.nan, dual),
    ):
        assert not certify(program, *spoilt).optimal


@BOTH
def test_a_repeated_column_of_the_support_spoils_uniqueness(solve):
    A, y, _ = gaussian(20, 50, 3)
    assert solve(A, y).certificate.unique
    assert not solve(np.c_[A, A[:, 0], A[:, 1], A[:, 2]], y).certificate.unique
