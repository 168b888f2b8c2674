"""The Lasso's path, and the penalties that are chosen on it."""

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoCV, lars_path
from sklearn.model_selection import PredefinedSplit

from wl1lab import solvers
from wl1lab.solvers import (
    cross_validated_penalty,
    lasso_path,
    least_error_penalty,
    max_penalty,
    weighted_lasso,
)

SEEDS = st.integers(0, 10**6)
PROBLEMS = st.builds(
    awkward.problem,
    SEEDS,
    st.integers(2, 16),
    st.integers(1, 40),
    st.sampled_from(awkward.MATRICES),
    st.sampled_from(awkward.WEIGHTS),
    st.sampled_from(awkward.BOUNDS),
)


def noisy(seed, noise_std, m=30, n=60, k=6):
    rng = np.random.default_rng(seed)
    A, x = rng.standard_normal((m, n)), np.r_[rng.standard_normal(k), np.zeros(n - k)]
    return A, A @ x + noise_std * rng.standard_normal(m), x, rng.uniform(0.5, 2, n)


@given(PROBLEMS, st.sampled_from(["native"] * 7 + ["cvxpy"]))
def test_a_path_holds_each_penaltys_solution_in_their_order(problem, backend):
    (A, y, weights, bounds), penalties = problem, [0.3, 50, 1e-3, 0.3, 2]
    path = lasso_path(A, y, weights, penalties=penalties, bounds=bounds, backend=backend)
    for solution, penalty in zip(path, penalties, strict=True):
        alone = weighted_lasso(A, y, weights, penalty=penalty, bounds=bounds)
        assert (solution.status, solution.penalty) == ("optimal", penalty)
        assert solution.tied == alone.tied
        assert_allclose(solution.x, alone.x, atol=1e-6)


@settings(max_examples=150)
@given(PROBLEMS)
def test_penalised_entries_move_below_the_largest_penalty_and_not_at_it(problem):
    A, y, weights, bounds = problem
    y, top = y + 1, max_penalty(A, y + 1, weights, bounds=bounds)
    at, below = lasso_path(A, y, weights, penalties=[top or 1, 0.999 * top or 1e-3], bounds=bounds)
    assert at.status == below.status == "optimal"
    assert (at.x == np.clip(0, *bounds))[weights > 0].all()
    assert (below.x != np.clip(0, *bounds))[weights > 0].any() == (top > 0)


@pytest.mark.parametrize(("seed", "folds"), [(0, 5), (1, 3), (2, 10)])
def test_cross_validation_chooses_as_scikit_learn_does(seed, folds):
    A, y, _, weights = noisy(seed, 0.5)
    seen = 30 - 30 / folds
    unit = np.sqrt(seen / 30) / seen  # Its alpha is a fold's penalty over the fold's rows.
    alphas = unit * np.abs(y @ A / weights).max() * np.geomspace(1, 1e-3, 100)
    split = PredefinedSplit(np.arange(30) % folds)
    theirs = LassoCV(alphas=alphas, cv=split, fit_intercept=False, tol=1e-8, max_iter=10**6)
    expected = theirs.fit(A / weights, y).alpha_ / unit
    assert cross_validated_penalty(A, y, weights, folds=folds) == pytest.approx(expected)


def test_cross_validation_follows_faint_noise_down():
    A, y, x, _ = noisy(0, 1e-5, m=50)
    assert norm(weighted_lasso(A, y, penalty=cross_validated_penalty(A, y)).x - x) < 1e-4


@settings(max_examples=40)
@given(SEEDS, st.sampled_from([0.01, 0.3, 3]), st.sampled_from([8, 20, 40, 90]))
def test_the_least_error_is_that_of_the_exact_path(seed, noise_std, m):
    A, y, x, weights = noisy(seed, noise_std, m)
    misses = lars_path(A / weights, 1e6 * y, method="lasso")[2].T / weights / 1e6 - x
    chords = np.diff(misses, axis=0)
    shares = (-(misses[:-1] * chords).sum(1) / (chords**2).sum(1)).clip(0, 1)
    exact = norm(misses[:-1] + shares[:, None] * chords, axis=1).min()
    ours = weighted_lasso(A, y, weights, penalty=least_error_penalty(A, y, x, weights))
    assert abs(20 * np.log10(norm(ours.x - x) / exact)) < 0.01


@settings(max_examples=40)
@given(PROBLEMS)
def test_no_penalty_of_a_fine_grid_has_less_error(problem):
    A, y, weights, bounds = problem
    x = weighted_lasso(A, y, weights, penalty=0.01, bounds=bounds).x
    y = y + 0.3 * np.cos(np.arange(len(y)))
    penalties = [least_error_penalty(A, y, x, weights, bounds=bounds), *np.geomspace(1e-3, 99, 60)]
    path = lasso_path(A, y, weights, penalties=penalties, bounds=bounds)
    ours, *others = (norm(solution.x - x) for solution in path)
    assert all(solution.status == "optimal" for solution in path)
    assert ours <= 1.0011 * min(others) + 1e-8


@pytest.mark.parametrize(
    ("a", "b", "c", "backend"),
    [(1e-9, 1, 1, "native"), (1e7, 1e-20, 1e5, "native"), (1, 1, 1, "cvxpy")],
)
def test_a_chosen_penalty_depends_on_neither_units_nor_back_end(a, b, c, backend):
    A, y, x, weights = noisy(0, 0.3, m=12, n=10, k=2)
    weights[[0, 9]] = 0, np.inf

    def chosen(a, b, c, backend):
        options = {"weights": c * weights, "bounds": (-b / a, None), "backend": backend}
        penalties = (
            max_penalty(a * A, b * y, **options),
            cross_validated_penalty(a * A, b * y, folds=2, **options),
            least_error_penalty(a * A, b * y, x * b / a, **options),
        )
        return np.array(penalties) * c / (a * b)

    assert_allclose(chosen(a, b, c, backend), chosen(1, 1, 1, "native"), rtol=1e-6)


def test_a_solver_that_gives_up_chooses_no_penalty():
    A, y, _, _ = noisy(0, 1, m=3, n=3, k=3)
    A[:, 1] = A[:, 0] + 1e-10 * A[:, 1]
    assert weighted_lasso(A, y, [0, 0, np.inf], penalty=1).status == "uncertified"
    with pytest.raises(solvers.UncertifiedError):
        max_penalty(A, y, [0, 0, 1])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda A, y: lasso_path(A, y, penalties=[1, 0]), r"penalties\[1\]=0"),
        (lambda A, y: lasso_path(A, y, penalties=1), "a list of numbers"),
        (lambda A, y: cross_validated_penalty(A, y), "folds=5 .* 2 rows"),
        (lambda A, y: least_error_penalty(A, y, [1, np.nan]), r"x\[1\] is nan"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(solvers.InputError, match=words):
        call(np.eye(2), np.ones(2))
