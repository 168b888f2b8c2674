"""The second engine on stored matrices, against cvxpy, the first engine and its own conditions."""

import awkward
import conic
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab.solvers import (
    InputError,
    basis_pursuit,
    bpdn,
    cross_validated_penalty,
    irl1,
    isd,
    lasso_path,
    least_error_penalty,
    max_penalty,
    reweighted,
    sdrl1,
    sqrt_lasso,
    weighted_lasso,
)
from wl1lab.solvers.conic import search, stages
from wl1lab.solvers.conic.steps import descent, following
from wl1lab.solvers.operators import Operator

CASES = st.integers(0, 10**6).map(conic.drawn).map(lambda drawn: conic.case(*drawn))


def gaussian(m, n, k, seed=0):
    rng, x = np.random.default_rng(seed), np.zeros(n, complex)
    A = rng.standard_normal((m, n, 2)) @ [1, 1j]
    x[:k] = rng.standard_normal((k, 2)) @ [1, 1j]
    return A, A @ x, x


def solved(solution):
    assert solution.status == "optimal"
    return solution


@settings(max_examples=300)
@given(CASES)
def test_an_optimal_answer_meets_the_conditions(case):
    assert case.violation(solved(case.solve())) < 3e-9


@settings(max_examples=40)
@given(CASES)
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_it_reaches_the_least_objective_and_both_back_ends_agree(case):
    ours, other = solved(case.solve()), solved(case.solve(backend="cvxpy"))
    assert_allclose(case.objective(ours.x), case.least_objective(), rtol=1e-5, atol=1e-5)
    assert ours.tied == other.tied
    assert_allclose(ours.x, other.x, atol=1e-6)


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_a_real_problem_turned_by_phases_has_the_first_engines_answer_and_ties(seed):
    seed, m, n, matrix, weights, *_, fit = conic.drawn(seed)
    real = conic.case(seed, m, n, matrix, weights, "real", "single", 1, fit)
    rng = np.random.default_rng(seed)
    rows, columns = np.exp(6j * rng.random(m)), np.exp(6j * rng.random(n))
    first = solved(real.solve())
    second = solved(real._replace(A=rows[:, None] * real.A * columns, y=rows * real.y).solve())
    assert first.tied == second.tied
    assert_allclose(second.x * columns, first.x, atol=1e-5)


def test_twin_blocks_in_use_are_a_tie_and_share_alike():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        A = rng.standard_normal((20, 48))
        A[:, :8] = A[:, 8:16]
        y = A[:, :24] @ rng.standard_normal((24, 3)) + 0.05 * rng.standard_normal((20, 3))
        solution = weighted_lasso(A, y, penalty=2.0, blocks=8)
        assert solution.tied
        assert_allclose(solution.x[:8], solution.x[8:16], atol=1e-7)


def test_descent_finishes_what_a_search_by_newtons_method_leaves_rough(monkeypatch):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((20, 48)), rng.standard_normal(20)
    expected = basis_pursuit(A, y, radius=1.0, blocks=4)

    def giving_up(p, x, *_):
        yield from ()
        return x, 0 * p.y

    descents = [giving_up, descent.answers]
    monkeypatch.setattr(descent, "answers", lambda *given: descents.pop(0)(*given))
    monkeypatch.setattr(search, "MATCH", 1e-2)
    assert_allclose(solved(basis_pursuit(A, y, radius=1.0, blocks=4)).x, expected.x, atol=1e-7)
    assert not descents


@pytest.mark.parametrize(("seed", "largest"), [(201, 14), (2054, 14), (10477, 20)])
def test_huge_costless_entries_and_dependent_rows_are_certified(seed, largest):
    case = conic.case(*conic.drawn(seed, largest))
    assert case.violation(solved(case.solve())) < 3e-9


def test_complex_l1_recovers_with_exact_zeros():
    A, y, x = gaussian(48, 160, 14)
    solution = solved(basis_pursuit(A, y))
    assert_allclose(solution.x, x, atol=1e-8)
    assert_array_equal(solution.x != 0, x != 0)
    assert solution.certificate.unique


def test_blocks_shrink_as_a_whole_in_the_order_of_their_labels():
    y, labels = [3, 1, 4, 2], ["b", "a", "b", "c"]
    solution = solved(weighted_lasso(np.eye(4), y, [0, 1, np.inf], penalty=2.5, blocks=labels))
    assert_allclose(solution.x, [1.5, 1, 2, 0])
    rows = solved(weighted_lasso(np.eye(2), [[3, 4], [1, 1]], penalty=2.5))
    assert_allclose(rows.x, [[1.5, 2], [0, 0]])
    assert basis_pursuit(1j * np.eye(2), [[1], [2]]).x.shape == (2,)


@pytest.mark.parametrize("fit", conic.FITS)
@pytest.mark.parametrize(("a", "b", "w"), [(1e-40, 1e30, 1), (1e40, 1e-30, 1e-20), (1, 1, 1e30)])
def test_units_change_only_the_units_of_the_answer(fit, a, b, w):
    case = conic.case(4, 12, 30, "gaussian", "random", "complex", "labels", 1, fit)
    level = case.level * {"penalty": a * b / w, "ratio": a / w}.get(fit, b)
    scaled = case._replace(A=a * case.A, y=b * case.y, weights=w * case.weights, level=level)
    assert_allclose(solved(scaled.solve()).x * a / b, solved(case.solve()).x, atol=1e-7)


@pytest.mark.parametrize("oversampling", [2, 10])
def test_nearly_parallel_columns_are_separated(oversampling):
    A, y = awkward.oversampled_dct(0, oversampling, 6, m=32, n=256)
    assert_allclose(solved(basis_pursuit(A, 1j * y)).x, 1j * basis_pursuit(A, y).x, atol=1e-5)


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize("share", [0, 0.9])
def test_an_unreachable_y_is_infeasible_and_gets_the_closest_fit(backend, share):
    A, y, _ = gaussian(12, 20, 20)
    weights = np.r_[np.ones(8), np.full(12, np.inf)]
    fit, (squares,), *_ = np.linalg.lstsq(A[:, :8], y)
    solution = basis_pursuit(A, y, weights, radius=share * np.sqrt(squares), backend=backend)
    assert solution.status == "infeasible"
    assert_allclose(solution.x, np.r_[fit, np.zeros(12)], atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_descent_alone_solves_long_correlated_columns_with_a_known_set(seed, monkeypatch):
    monkeypatch.delattr(stages, "polished")
    rng, (A, _, x), size = np.random.default_rng(seed), gaussian(210, 240, 24, seed), 2 + seed % 2
    A = (A if seed % 4 else A.real).cumsum(1)
    A[:, 4:] -= A[:, :-4].copy()
    y, weights = A @ x + rng.standard_normal(210), np.ones(240 // size)
    weights[2:6] = 0
    solve = [basis_pursuit, weighted_lasso, sqrt_lasso][seed % 3]
    fit = [{"radius": 14}, {"penalty": 70}, {"penalty": 5}][seed % 3]
    found = solved(solve(A, y, weights, blocks=size, **fit))
    residual, blocks = y - A @ found.x, found.x.reshape(-1, size)
    penalty = found.penalty * (np.linalg.norm(residual) if seed % 3 == 2 else 1)
    trial = blocks + (A.conj().T @ residual / penalty).reshape(-1, size)
    kept = np.maximum(1 - weights / np.linalg.norm(trial, axis=1), 0)
    assert_allclose(kept[:, None] * trial, blocks, atol=1e-7)


@pytest.mark.parametrize("real", [True, False])
def test_products_that_follow_a_converging_vector_err_far_less_than_it_moves(real, monkeypatch):
    monkeypatch.setattr(following, "LEAST", 0)
    rng, A = np.random.default_rng(0), gaussian(30, 30, 1)[0]
    A = A.real.copy() if real else A
    operator, limit = following.following(Operator.of(A)), rng.standard_normal((30, 2, 2)) @ [1, 1j]
    for step in 0.7 ** np.arange(70):
        x = limit + step * rng.standard_normal((30, 2))
        assert_allclose(operator.forward(x), A @ x, rtol=0, atol=3e-3 * step)
        assert_allclose(operator.adjoint(x), A.conj().T @ x, rtol=0, atol=3e-3 * step)


def test_a_start_and_a_path_change_no_answer():
    A, y, x = gaussian(20, 60, 12)
    penalties = [3, 40, 0.01]
    for penalty, along in zip(penalties, lasso_path(A, y, penalties=penalties), strict=True):
        assert_allclose(solved(along).x, weighted_lasso(A, y, penalty=penalty).x, atol=1e-7)
    for start in x, np.ones(60):
        assert_allclose(
            solved(basis_pursuit(A, y, start=start)).x, basis_pursuit(A, y).x, atol=1e-7
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounds": (0, None)}, "bounds cannot be combined with complex entries"),
        ({"y": np.ones(4), "blocks": 2, "bounds": (0, 1)}, "with blocks"),
        ({"y": np.ones((4, 2)), "bounds": (0, 1)}, "with several columns"),
        ({"linear": np.ones(4)}, "linear needs"),
        ({"blocks": 3}, "does not divide"),
        ({"blocks": 0}, "whole number"),
        ({"blocks": True}, "whole number"),
        ({"blocks": [[0, 1], [2, 3]]}, "a label for each"),
        ({"blocks": [[0], [1, 2, 3]]}, "a label for each"),
        ({"blocks": [0, 0, 1, np.nan]}, "whole numbers or strings"),
        ({"blocks": 2, "weights": np.ones(4)}, "there are 2 blocks"),
        ({"weights": [1, -1, 1, 1]}, r"weights\[1\]"),
        ({"y": np.ones((3, 2))}, "A has 4 rows"),
        ({"y": [1j, np.nan, 0, 0]}, "must be finite"),
        ({"start": np.ones(3)}, "start has shape"),
        ({"backend": "other"}, "is unknown"),
    ],
)
def test_what_makes_no_sense_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        weighted_lasso(**{"A": np.eye(4), "y": np.full(4, 1j), "penalty": 1} | change)


def test_the_square_root_lasso_shrinks_a_modulus():
    assert_allclose(solved(sqrt_lasso(np.eye(2), [9j, 3], penalty=0.8)).x, [5j, 0], atol=1e-9)


def noisy_twins():
    """A real problem, the same turned by phases, and the phases of its columns."""
    rng = np.random.default_rng(3)
    A, x = rng.standard_normal((24, 60)), np.r_[rng.standard_normal(9), np.zeros(51)]
    y, rows, columns = (
        A @ x + 0.05 * rng.standard_normal(24),
        *(np.exp(6j * v) for v in (A[:, 0], A[0])),
    )
    return (A, y, x), (rows[:, None] * A * columns, rows * y, x / columns), columns


@pytest.mark.parametrize("fit", [{}, {"penalty": 0.5, "noise_std": 0.05}, {"radius": 0.2}])
@pytest.mark.parametrize("method", [bpdn, irl1, isd, sdrl1])
def test_reweighting_takes_the_steps_that_it_takes_on_a_real_twin(method, fit):
    real, turned, columns = noisy_twins()
    first, second = method(*real[:2], **fit), method(*turned[:2], **fit)
    assert (first.status, first.tied) == (second.status, second.tied)
    for one, other in zip(first.iterations, second.iterations, strict=True):
        assert_allclose(other.weights, one.weights, atol=1e-6)
        assert_allclose(other.estimate * columns, one.estimate, atol=1e-6)


def test_an_own_update_gives_a_weight_for_each_block():
    A, y, x = gaussian(24, 90, 15)

    def update(estimate):
        return 1 / (np.linalg.norm(estimate.reshape(-1, 3), axis=1) + 0.1)

    assert np.linalg.norm(basis_pursuit(A, y, blocks=3).x - x) > 0.1
    for result in reweighted(A, y, update, blocks=3), irl1(A, y, blocks=3):
        assert_allclose(result.x, x, atol=1e-7)
    with pytest.raises(InputError, match=r"update\(estimate\) has shape \(90,\)"):
        reweighted(A, y, np.abs, blocks=3)


def test_the_rules_for_a_penalty_choose_as_on_a_real_twin():
    real, turned, _ = noisy_twins()
    assert max_penalty(*turned[:2]) == pytest.approx(max_penalty(*real[:2]))
    errors = [
        np.linalg.norm(weighted_lasso(A, y, penalty=least_error_penalty(A, y, x)).x - x)
        for A, y, x in (real, turned)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=2e-3)
    A, y = real[0][:, :8], real[1]
    chosen = cross_validated_penalty(A, y)
    assert cross_validated_penalty(1j * A, y) == pytest.approx(chosen)
    assert cross_validated_penalty(A, np.c_[y, y]) == pytest.approx(np.sqrt(2) * chosen)


@pytest.mark.parametrize("radius", [0, 1e-7])
def test_data_in_single_precision_are_certified(radius):
    rng = np.random.default_rng(1)
    A = rng.standard_normal((20, 50, 2)) @ [1, 1j]
    A, y = A.astype(np.complex64), (A[:, :3] @ [1, 2j, -1]).astype(np.complex64)
    solution = basis_pursuit(A, y, radius=radius)
    x, pull = solved(solution).x, A.conj().T @ solution.certificate.dual
    assert np.linalg.norm(A @ x - y) <= radius + 1e-9
    assert_allclose(pull[x != 0], np.sign(x[x != 0]), atol=1e-8)
    assert np.abs(pull).max() <= 1 + 1e-8
    assert_allclose(x[:3], [1, 2j, -1], atol=1e-6)


@pytest.mark.parametrize("slack", [1e-7, 3e-9, 1e-9, 1e-12])
def test_a_tiny_radius_or_penalty_is_certified(slack):
    for seed in range(6):
        rng, x = np.random.default_rng(seed), np.zeros((32, 1 + seed % 2), complex)
        A = rng.standard_normal((20, 32)) + 1j * rng.standard_normal((20, 32))
        x[4:8] = rng.standard_normal(x[4:8].shape) + 1j
        y = A @ x.squeeze()
        size = slack * np.linalg.norm(y)
        for solution in basis_pursuit(A, y, radius=size), weighted_lasso(A, y, penalty=size):
            assert solution.status == "optimal"
            assert_allclose(solution.x, x.squeeze(), atol=100 * slack)


def test_a_tiny_penalty_on_a_tall_matrix_gives_least_squares():
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((20, 6)), rng.standard_normal(20) + 1j
    solution = weighted_lasso(A, y, penalty=1e-10)
    assert solution.status != "infeasible"
    assert_allclose(solution.x, np.linalg.lstsq(A, y)[0], atol=1e-8)


def test_a_y_just_out_of_reach_is_uncertified_and_gets_the_closest_fit():
    A = np.random.default_rng(0).standard_normal((40, 12, 2)) @ [1, 1j]
    y = A.sum(1).astype(np.complex64)
    solution = basis_pursuit(A, y)
    assert solution.status == "uncertified"
    assert_allclose(solution.x, np.linalg.lstsq(A, y)[0], atol=1e-12)
