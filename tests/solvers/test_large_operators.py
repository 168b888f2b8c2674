"""The second engine by products alone, and the trials that rest on it."""

import conic
import numpy as np
import pylops
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import wl1lab
from wl1lab.analysis.reports.methods import methods
from wl1lab.pipeline.problems import instances
from wl1lab.solvers import (
    InputError,
    basis_pursuit,
    cross_validated_penalty,
    irl1,
    max_penalty,
    sqrt_lasso,
    weighted_lasso,
)
from wl1lab.solvers.conic import columns, engine, problem, stages, stopping, ties


@pytest.fixture
def unformed(monkeypatch):
    """Small operators are treated as large ones are, so that a stored solve can check them."""
    for module, name in (problem, "SMALL"), (problem, "FORMABLE"), (stopping, "QUICK"):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(columns, "HELD", 0)
    monkeypatch.setattr(stages, "MOST_STEPS", 3000)


def transform(n, m, k, real=True, seed=0):
    rng, dtype = np.random.default_rng(seed), float if real else complex
    whole = pylops.signalprocessing.DCT(n) if real else pylops.signalprocessing.FFT(n)
    A, x = pylops.Restriction(n, rng.permutation(n)[:m], dtype=dtype) @ whole, np.zeros(n, dtype)
    x[rng.permutation(n)[:k]] = rng.standard_normal((k, 2)) @ [1, 0 if real else 1j]
    return A, A @ x, x


@pytest.mark.parametrize(("real", "k"), [(True, 480), (False, 620)])
def test_a_large_transform_gives_the_signal_with_exact_zeros(real, k):
    A, _, x = transform(2**14, 2**11 + 500, k, real)
    x[x.nonzero()[0][:3]] *= 1e-5
    solution = basis_pursuit(A, A @ x)
    assert solution.certificate.unique
    assert_array_equal(solution.x != 0, x != 0)
    assert_allclose(solution.x, x, atol=1e-8)
    assert np.abs(A.H @ solution.certificate.dual).max() < 1 + 1e-8


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize(
    ("solve", "options"),
    [
        (weighted_lasso, {"penalty": 0.01}),
        (weighted_lasso, {"penalty": 0.02, "blocks": 4}),
        (basis_pursuit, {"radius": 0.1}),
        (basis_pursuit, {"radius": 100}),
        (sqrt_lasso, {"penalty": 0.12}),
    ],
)
def test_products_give_the_stored_matrixs_answer(unformed, real, solve, options):
    A, y, _ = transform(256, 80, 8, real)
    y = y + 0.01 * np.random.default_rng(1).standard_normal(80)
    weights = np.r_[0, np.inf, np.linspace(0.8, 1.2, 256 // options.get("blocks", 1) - 2)]
    ours, stored = (solve(form, y, weights, **options) for form in (A, A.todense()))
    assert (ours.status, ours.tied) == ("optimal", stored.tied)
    assert_allclose(ours.x, stored.x, atol=1e-7)
    assert_array_equal(ours.x != 0, stored.x != 0)


@pytest.mark.parametrize("real", [True, False])
def test_message_passing_alone_reaches_a_nearly_full_support(unformed, monkeypatch, real):
    monkeypatch.delattr(stages, "iterates")
    A, y, _ = transform(2048, 256, 30, real)
    y = y + 0.009 * np.random.default_rng(1).standard_normal(256)
    penalty = 0.008 * max_penalty(A, y)
    x = weighted_lasso(A, y, penalty=penalty).x
    pull = A.H @ (y - A @ x) / penalty
    assert np.count_nonzero(x) > 150
    assert np.abs(pull).max() < 1 + 1e-7
    assert_allclose(pull[x != 0], x[x != 0] / np.abs(x[x != 0]), atol=1e-7)


def test_bounds_hold_on_a_real_operator(unformed):
    A, _, x = transform(256, 80, 24)
    y, dense = A @ np.abs(x), A.todense()
    assert_allclose(basis_pursuit(A, y, bounds=(0, None)).x, np.abs(x), atol=1e-8)
    box = {"penalty": 0.02, "bounds": (0, 0.7)}
    ours, stored = weighted_lasso(A, y, **box), weighted_lasso(dense, y, **box)
    assert_allclose(ours.x, stored.x, atol=1e-7)
    assert_array_equal(ours.x == 0.7, stored.x == 0.7)
    assert basis_pursuit(A, y, bounds=(0, 0.01)).status == "infeasible"
    assert max_penalty(A, -y, bounds=(0, None)) == pytest.approx((-y @ dense).max())


def test_on_awkward_operators_no_status_and_no_tie_is_false(unformed, monkeypatch):
    monkeypatch.setattr(stages, "MOST_STEPS", 600)
    decided = 0
    for seed in range(60):
        case = conic.case(*conic.drawn(seed))
        stored = case.solve()
        with monkeypatch.context() as patch:
            patch.setattr(ties, "FORMABLE", ties.FORMABLE * (seed % 2))
            ours = case.solve(aslinearoperator)
        if ours.status != "uncertified":
            decided += 1
            assert (ours.status, ours.tied) == (stored.status, stored.tied)
            assert case.violation(ours) < 1e-8
    assert decided >= 50


def test_a_twin_column_in_a_large_sparse_matrix_is_a_tie():
    rng, m, n = np.random.default_rng(0), 4000, 12000
    A = sparse.random_array((m, n), density=0.002, rng=rng, data_sampler=rng.standard_normal)
    A = sparse.hstack((A, A.tocsc()[:, [0]]))
    x = np.r_[rng.standard_normal(30), np.zeros(n - 29)]
    solution = basis_pursuit(A, A @ x, np.sqrt((A * A).sum(0)))
    assert solution.tied
    assert_allclose(solution.x[[0, -1]], x[0] / 2)


def test_a_loose_answer_is_not_called_optimal(unformed, monkeypatch):
    monkeypatch.setattr(stages, "MOST_STEPS", 300)
    A, y, _ = transform(256, 64, 40)
    solution = basis_pursuit(A, y)
    assert solution.status == "uncertified"
    assert not any((solution.tied, solution.certificate.unique, solution.certificate.optimal))


def test_reweighting_goes_on_from_rough_answers_to_a_certified_one(unformed):
    A, y, x = transform(1024, 256, 82)
    result = irl1(A, y)
    assert (result.iterations[0].solution.status, result.status) == ("uncertified", "optimal")
    assert_allclose(result.x, x, atol=1e-8)


def test_what_must_store_a_large_operator_is_refused():
    A, y, _ = transform(2**14, 2**12, 1)
    with pytest.raises(InputError, match="cross-validation must store A"):
        cross_validated_penalty(A, y)
    with pytest.raises(InputError, match="backend='cvxpy' must store A"):
        basis_pursuit(A, y, backend="cvxpy")
    with pytest.raises(InputError, match="the limit"):
        basis_pursuit(A, np.zeros((2**12, 1025)))


@pytest.mark.parametrize(("share", "proven"), [(0.02, True), (1.001, False)])
def test_a_refutation_never_claims_more_than_the_true_distance(unformed, share, proven):
    A, y, x = transform(256, 64, 28)
    distance = np.linalg.norm(basis_pursuit(A.todense(), y).x - x) / np.linalg.norm(x)
    with stopping.under(rule := stopping.Refutation(x, [share * distance])):
        engine.solve(problem.checked_problem(A, y), "native")
    assert (rule.x is not None) == proven


def test_a_refutation_needs_a_cheaper_point_that_is_feasible():
    A, y, x = transform(256, 64, 5)
    posed, rule = problem.checked_problem(A, y), stopping.Refutation(x, [1e-4])
    dual = engine.solve(posed, "native").certificate.dual
    assert not rule(posed, (0.9 * x, dual), engine.measure(posed, 0.9 * x, dual))


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}])
def test_a_trial_has_one_verdict_by_products_and_by_entries(unformed, monkeypatch, options):
    def trials():
        sizes, how = (512, 46 if options else 35, 128), {"name": "basis_pursuit"} | options
        problem = {"matrix": "dct", "amplitudes": "nonnegative"}
        return [wl1lab.run_trial(how, *sizes, seed, **problem).record for seed in range(8)]

    stored = trials()
    monkeypatch.setattr(instances, "LARGE_PLAIN", 0)
    monkeypatch.setattr(instances, "LARGE", 0)
    assert {record["recovered"] for record in stored} == {True, False}
    by_products = trials()
    assert {ours["recovered"] for ours in by_products if "certificate_error" in ours} == {False}
    for ours, exact in zip(by_products, stored, strict=True):
        assert ours["recovered"] == exact["recovered"]
        assert ours["relative_error"] == pytest.approx(exact["relative_error"], 0.1, 1e-8)


def test_a_store_marks_the_trials_that_ended_on_a_proof(run):
    problem = {"n": 2**13, "m": 2**10, "k": [100, 400], "matrix": "dct"}
    data = run(wl1lab.Sweep(seeds=1, problem=problem, algorithm="basis_pursuit"))
    assert "In 1 of the trials, the solver stopped" in methods(data)
    data = data.squeeze()
    assert data.recovered.values.tolist() == [1, 0]
    assert np.isnan(data.certificate_error.values[0])
    assert 0 < data.certificate_error.values[1] <= 1e-4


def test_a_criterion_that_no_proof_settles_gets_no_verdict(unformed, monkeypatch):
    monkeypatch.setattr(stages, "MOST_STEPS", 1500)
    monkeypatch.setattr(instances, "LARGE_PLAIN", 0)
    monkeypatch.setattr(instances, "LARGE", 0)
    trials = [
        wl1lab.run_trial("basis_pursuit", 1024, 110, 256, 0, matrix="dct", criterion=criterion)
        for criterion in ("signs", "partial_signs")
    ]
    assert [trial.recovered for trial in trials] == [False, None]


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("options", [{}, {"radius": 0.01}, {"blocks": 2}, {"bounds": (-1, 2)}])
def test_a_few_stored_columns_finish_what_products_cannot(unformed, monkeypatch, real, options):
    A, y, _ = transform(256, 48, 30, real or "bounds" in options)
    monkeypatch.setattr(stages, "MOST_STEPS", 30)
    assert basis_pursuit(A, y, **options).status == "uncertified"
    monkeypatch.setattr(columns, "HELD", 2**20)
    ours, stored = (basis_pursuit(form, y, **options) for form in (A, A.todense()))
    assert (ours.status, ours.tied) == ("optimal", stored.tied)
    assert_allclose(ours.x, stored.x, atol=1e-6)


def test_extrapolation_certifies_a_complex_failure_in_few_steps(unformed, monkeypatch):
    monkeypatch.setattr(stages, "MOST_STEPS", 500)
    A, y, _ = transform(2048, 512, 210, real=False)
    solution = basis_pursuit(A, y)
    assert solution.status == "optimal"
    assert np.abs(solution.x).sum() == pytest.approx(np.vdot(solution.certificate.dual, y).real)


@pytest.mark.filterwarnings("ignore:numpy backend always returns complex128")
@pytest.mark.parametrize("half", [True, False])
def test_a_pylops_transform_of_real_signals_gives_a_real_x(half):
    whole, rng = pylops.signalprocessing.FFT(256, real=half, dtype=float), np.random.default_rng(0)
    A = pylops.Restriction(whole.shape[0], rng.permutation(128)[:30], dtype=complex) @ whole
    x = np.zeros((256, 2))
    x[[3, 50, 99, 200]] = rng.standard_normal((4, 2))
    for signal in x[:, 0], x:
        solution = basis_pursuit(A, A @ signal)
        assert (solution.status, solution.x.dtype) == ("optimal", float)
        assert_allclose(solution.x, signal, atol=1e-8)


def test_a_pylops_operator_takes_data_and_weights_in_the_shape_of_images():
    lines = pylops.Restriction((16, 16), [0, 1, 3, 6, 7, 10, 12, 15], axis=0, dtype=complex)
    A, image = lines @ pylops.signalprocessing.FFT2D((16, 16)), np.zeros((16, 16), complex)
    image[2, 5], image[9, 1] = 1j, 2
    assert_allclose(basis_pursuit(A, A @ image, 1.0 * (image == 0)).x, image.ravel(), atol=1e-9)
