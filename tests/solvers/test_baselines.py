"""The baselines follow their papers: against plain NumPy, and against what their limits must be."""

import awkward
import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from support import cli, small
from textbook import GREEDY, METHODS, draw, told

import wl1lab
from wl1lab import solvers

SEEDS, SCALES = st.integers(0, 10**6), st.floats(-30, 30).map(lambda power: 10**power)


def estimate(name, A, y, support, noise_std=0.0):
    return getattr(solvers, name)(A, y, **told(name, support, noise_std)).x


@pytest.mark.parametrize(
    ("name", "m", "noise_std"),
    [(name, *case) for name in METHODS for case in ((61, 0), (75, 0.1))]
    + [(name, 26, 0) for name in METHODS if name != "amp"],  # Its stalls can magnify rounding.
)
def test_a_baseline_agrees_with_plain_numpy_whether_or_not_it_recovers(name, m, noise_std):
    for seed in range(3):
        A, y, _, support = draw(seed, 131, 11, m, noise_std)
        plain = textbook.run(name, A, y, **told(name, support, noise_std))
        assert_allclose(estimate(name, A, y, support, noise_std), plain, atol=1e-4)


@pytest.mark.parametrize("name", METHODS)
@settings(max_examples=10)
@given(SEEDS, SCALES, SCALES, st.sampled_from([0, 0.1]))
def test_neither_y_nor_any_column_has_units(name, seed, a, b, noise_std):
    A, y, _, support = draw(seed, 60, 4, 35, noise_std)
    a *= np.geomspace(1e-3, 1e3, 60)
    scaled = estimate(name, a * A, b * y, support, b * noise_std)
    assert_allclose(scaled * a / b, estimate(name, A, y, support, noise_std), atol=1e-5)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("m", [70, 100, 130])
def test_zeros_are_exact_even_if_k_is_too_large(name, m):
    A, y, x, support = draw(0, 100, 6, m)
    A[:, (spare := np.setdiff1d(range(100), support))[0]] = 0
    assert_allclose(estimate(name, A, y, np.r_[support, spare[:3]]), x, rtol=1e-6)
    assert not estimate(name, A, 0 * y, support).any()


@pytest.mark.parametrize(
    ("name", "points"),
    {
        "cosamp": (122, 144),
        "subspace_pursuit": (116, 145),
        "niht": (129, 156),
        "amp": (133, 134),
    }.items(),
)
def test_half_are_recovered_where_the_textbook_version_recovers_half(name, points):
    for m, signs in zip(points, (False, True), strict=True):
        problems = (draw(seed, 400, 40, m, signs=signs) for seed in range(60))
        errors = [norm(estimate(name, A, y, at) - x) / norm(x) for A, y, x, at in problems]
        assert np.mean(np.less(errors, 1e-4)) > 0.5 - 2.5 * 0.5 / np.sqrt(60)


@pytest.mark.parametrize("name", ["irls", "sbl"])
def test_learnt_variances_recover_where_basis_pursuit_cannot(name):
    problems = [draw(seed, 200, 20, 56) for seed in range(12)]
    ours = sum(np.allclose(estimate(name, A, y, at), x) for A, y, x, at in problems)
    assert ours >= 6 + sum(np.allclose(solvers.basis_pursuit(A, y).x, x) for A, y, x, _ in problems)


def test_irls_with_p_of_1_is_basis_pursuit_or_the_lasso():
    A, y, _, _ = draw(0, 50, 12, 20)
    pursuit = solvers.basis_pursuit(A, y, norm(A, axis=0)).x
    lasso = solvers.weighted_lasso(A, y, norm(A, axis=0), penalty=0.5).x
    for noise_std, x in (0, pursuit), (0.5, lasso):
        found = solvers.irls(A, y, noise_std=noise_std, p=1, max_rounds=3000).x
        assert_allclose(found, x, atol=1e-4)


def test_sbl_ends_at_a_stationary_point_of_the_evidence():
    """Each variance is the best one given the others, by Tipping and Faul's closed form."""
    A, y, _, _ = draw(1, 60, 5, 40, noise_std=0.3)
    x = solvers.sbl(A, y, noise_std=0.3).x
    w, on = (y - A @ x) / 0.3**2, x != 0
    covariance = (A * (x / (w @ A))) @ A.T + 0.3**2 * np.eye(40)
    ratio = (w @ A) ** 2 / np.diag(A.T @ np.linalg.solve(covariance, A))
    assert 5 <= on.sum() < 40
    assert_allclose(ratio[on], 1, atol=2e-3)
    assert (ratio[~on] < 1).all()


def test_amp_ends_at_a_lasso_solution():
    A, y, _, _ = draw(0, 300, 15, 150, noise_std=0.5)
    x, lengths = solvers.amp(A, y, threshold=1.5).x, norm(A, axis=0)
    penalty = 1.5 * norm(y - A @ x) / np.sqrt(150)
    assert_allclose(x, solvers.weighted_lasso(A, y, lengths, penalty=penalty).x, atol=1e-5)


def test_amp_diverges_on_a_matrix_with_a_mean():
    A, _, x, _ = draw(0, 200, 5, 100)
    assert np.isnan(solvers.amp(A + 3, (A + 3) @ x).x).all()


@pytest.mark.parametrize("name", [*GREEDY, "amp", "sbl"])
def test_a_hopeless_run_stops_by_itself(name):
    A, y, _, support = draw(0, 100, 20, 30, noise_std=1.0)
    options = told(name, support, 1.0)
    endless = getattr(solvers, name)(A, y, **options, max_rounds=10**12).x
    assert_allclose(endless, getattr(solvers, name)(A, y, **options).x, atol=1e-2)


@given(SEEDS, st.integers(1, 30), st.integers(0, 40), st.sampled_from(awkward.MATRICES))
def test_the_oracle_is_the_pseudoinverse_on_unit_columns(seed, m, k, kind):
    rng = np.random.default_rng(seed)
    A, y, x = awkward.matrix(rng, kind, m, 40), rng.standard_normal(m), np.zeros(40)
    support = rng.permutation(40)[:k]
    lengths = np.maximum(norm(A[:, support], axis=0), 1e-300)
    x[support] = (
        np.linalg.lstsq(A[:, support] / lengths, y, 1e-10)[0] * (lengths > 1e-300) / lengths
    )
    found = solvers.oracle(A, y, support).x
    assert norm(found - x) <= 1e-6 * norm(x) + 1e-12
    assert_array_equal(solvers.oracle(A, y, np.isin(range(40), support)).x, found)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("oracle", {"support": [2]}, "from 0 to 1"),
        ("oracle", {"support": [-1]}, "from 0 to 1"),
        ("oracle", {"support": [0.5]}, "whole numbers"),
        ("oracle", {"support": [True]}, "2 Booleans"),
        ("oracle", {"support": [1, 1]}, "twice"),
        ("cosamp", {"k": 3}, "2 columns"),
        ("niht", {"k": 1, "max_rounds": 0}, "max_rounds"),
        ("irls", {"p": 2}, "p=2"),
        ("sbl", {"noise_std": -1}, "noise_std=-1"),
        ("amp", {"threshold": 0}, "threshold=0"),
    ],
)
def test_a_bad_argument_is_named(name, options, words):
    with pytest.raises(solvers.InputError, match=words):
        getattr(solvers, name)(np.eye(2), np.ones(2), **options)


def test_in_a_sweep_each_comes_near_the_oracle_which_is_marked(run):
    keys = {"n": 120, "k": 5, "m": 70, "snr_db": 30, "scaling": "unit_columns"}
    data = run(small(8, list(METHODS), **keys))
    errors = data.relative_error.median("seed").squeeze()
    assert (errors < 6 * errors.sel(algorithm="oracle")).all()
    assert errors.sel(algorithm="oracle") < 10 ** (-30 / 20)
    marked = wl1lab.analysis.reading.options.knows_signal(data)
    assert data.algorithm.values[marked].tolist() == ["oracle"]


def test_the_oracle_of_a_signal_with_a_tail_fits_its_k_largest_entries():
    trial = wl1lab.run_trial("oracle", 50, 4, 20, 0, amplitudes="power_law", tail=True)
    assert_array_equal(trial.estimate.nonzero()[0], solvers.largest(trial.instance.x, 4))


def test_solve_runs_all_but_the_oracle(here):
    A, y, _, support = draw(0, 60, 3, 40)
    np.save("A.npy", A)
    np.save("y.npy", y)
    for name in METHODS:
        given = ("--k", 3) if name in GREEDY else ()
        result = cli("solve", "A.npy", "y.npy", "--algorithm", name, *given)
        found = f"(3 of 60): {' '.join(map(str, sorted(support)))}"
        assert ("only in a sweep" if name == "oracle" else found) in result.output
