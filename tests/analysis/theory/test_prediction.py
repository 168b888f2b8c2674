from functools import partial

import numpy as np
import pytest
from scipy.stats import norm
from support import SWEEP, cli, rows, small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import basis_pursuit_probability, lasso_probability
from wl1lab.analysis.theory.faces import _scores


@pytest.mark.parametrize(
    ("n", "k", "eta", "expected"),
    [
        (512, 10, 1, (0.511, 0.946, 0.994)),
        (512, 10, 0.5, (0.328, 0.891, 0.989)),
        (512, 10, 0.25, (0.098, 0.606, 0.923)),
        (2048, 19, 1, (0.515, 0.968, 0.998)),
        (2048, 19, 0.25, (0.173, 0.879, 0.992)),
    ],
)
def test_the_lasso_matches_independent_values(n, k, eta, expected):
    m = np.floor(np.array([1, 1.5, 2]) * eta * 2 * k * np.log(n - k) + 0.5)
    found = lasso_probability(np.where(np.arange(n) < k, eta**0.5, 1), range(k), m, noise_std=0.5)
    assert found.probability == pytest.approx(expected, abs=0.01)
    assert found.standard_error.max() <= 0.0025


@pytest.mark.parametrize(
    ("k", "known", "wrong", "m50"),
    [(10, 4, 4, 80), (8, 2, 6, 80), (10, 7, 4, 47), (10, 4, 24, 100)],
)
def test_zero_weights_match_independent_50_percent_points(k, known, wrong, m50):
    weights = np.ones(512)
    weights[k - known : k + wrong] = 0
    predict = partial(lasso_probability, weights, range(k), noise_std=0.05, amplitudes=10)
    assert analysis.least_measurements(
        partial(predict, partial=True), 0.5, start=40
    ) == pytest.approx(m50, abs=1.5)
    assert predict(300).probability == 0


@pytest.mark.parametrize(
    ("n", "k", "known", "wrong", "expected"),
    [
        (100, 20, 0, 0, {45: 0.138, 51: 0.549, 57: 0.901}),
        (100, 20, 10, 0, {36: 0.126, 40: 0.411, 44: 0.740}),
        (100, 20, 15, 5, {32: 0.036, 36: 0.259, 40: 0.657}),
        (200, 190, 95, 0, {198: 0.25, 200: 1}),
        (100, 20, 20, 5, {24: 0, 25: 1}),
        (2, 1, 0, 0, {1: 0.5}),  # The larger of two numbers wins.
        (5, 1, 0, 0, {1: 0.2}),
    ],
)
def test_basis_pursuit_matches_independent_values(n, k, known, wrong, expected):
    weights = np.ones(n)
    weights[k - known : k + wrong] = 0
    found = basis_pursuit_probability(weights, range(k), list(expected))
    assert found.probability == pytest.approx(list(expected.values()), abs=0.01)


def test_any_weight_vector_matches_direct_simulation():
    rng, trials = np.random.default_rng(0), 1500
    weights, x = np.r_[rng.uniform(0.3, 2, 38), 0, np.inf], np.r_[1, -2, 0.4, 1, 3, np.zeros(35)]
    wins = np.zeros(2)
    for _ in range(trials):
        A = rng.standard_normal((16, 40))
        wins[0] += np.allclose(wl1lab.solvers.basis_pursuit(A, A @ x, weights).x, x)
        noisy = wl1lab.solvers.weighted_lasso(
            A, A @ x + 0.1 * rng.standard_normal(16), np.r_[weights[:5] / 5, weights[5:]], penalty=5
        )
        wins[1] += np.array_equal(np.sign(noisy.x[:38]), np.sign(x[:38]))
    options = {"noise_std": 0.1, "penalty": 5, "amplitudes": x[:5], "partial": True}
    predicted = (
        basis_pursuit_probability(weights, x != 0, 16),
        lasso_probability(np.r_[weights[:5] / 5, weights[5:]], x != 0, 16, **options),
    )
    assert all(0.1 < p.probability < 0.9 for p in predicted)
    assert wins / trials == pytest.approx(
        [p.probability for p in predicted], abs=3.3 * 0.5 / trials**0.5
    )


def test_a_prediction_is_seeded_and_ignores_its_neighbours():
    predict = partial(lasso_probability, np.ones(100), range(4), noise_std=0.2)
    assert predict(40).probability == pytest.approx(predict([30, 40]).probability[1], abs=1e-12)
    assert predict(40).probability != predict(40, seed=1).probability


@pytest.mark.parametrize(
    "sweep",
    [
        small(
            400,
            {"name": "basis_pursuit", "nonnegative": True},
            amplitudes="nonnegative",
            m=[10, 13, 16, 19],
            known=2,
            wrong=3,
        ),
        small(
            400,
            {"name": "lasso", "penalty": {"rule": "theory"}},
            noise_std=0.05,
            amplitudes=["gaussian", "power_law"],
            m=[30, 45, 70],
        ),
    ],
)
def test_simulation_fits_the_prediction(run, sweep):
    fit = analysis.goodness_of_fit(run(sweep))
    assert fit.cells == len(sweep.cells)
    assert fit.p_value > 0.01


def test_the_fit_catches_a_solver_that_ignores_three_percent_of_the_rows(run):
    def careless(A, y):
        kept = round(0.97 * len(y))
        return wl1lab.solvers.basis_pursuit(A[:kept], y[:kept]).x

    data = run(small(200, ["basis_pursuit", careless], n=100, k=20, m={"rule": "band"}))
    sound = data.sel(algorithm=["basis_pursuit"])
    faulty = data.sel(algorithm=["careless"]).assign_coords(algorithm=["basis_pursuit"])
    assert analysis.goodness_of_fit(sound).p_value > 0.01
    assert analysis.goodness_of_fit(faulty).p_value < 1e-4


def test_where_no_method_applies_there_is_no_number(here):
    text = SWEEP.replace("n = 40", 'n = 40\nmatrix = ["gaussian", "dct"]')
    (here / "s.toml").write_text(text + '[[algorithm]]\nname = "omp"\n')
    result = cli("predict", "s.toml", "--csv")
    given = {(row["algorithm"], row["matrix"]) for row in rows(result.stdout) if row["probability"]}
    assert given == {("basis_pursuit", "gaussian")}
    assert "not Gaussian" in result.stderr
    assert "omp: its weights are not fixed" in result.stderr


def test_the_least_m_stands_beside_the_papers_bound(here):
    problem = "n = 512\nk = 10\nm = 80\nknown = 4\nwrong = 4\namplitude = 10\nnoise_std = 0.05"
    (here / "s.toml").write_text(
        f'seeds = 1\ncriterion = "partial_signs"\nalgorithm = "lasso"\n[problem]\n{problem}'
    )
    (row,) = rows(cli("predict", "s.toml", "--csv", "--probability", 0.99).stdout)
    assert float(row["least_m"]) == pytest.approx(160, abs=10)
    assert float(row["bound_12"]) == 295


def test_the_table_of_normal_scores_is_as_good_as_single_precision():
    tails = np.geomspace(1e-30, 0.5, 100_001).astype("f4")
    np.testing.assert_allclose(_scores(tails), norm.isf(tails.astype(float)), 3e-7, 3e-7)


@pytest.mark.parametrize("start", [1, 8])
@pytest.mark.parametrize("first", [8, 9, 10, 51, 729, 730, 736, 737, 2188, 10**7, np.inf])
def test_the_least_m_is_the_first_that_suffices(first, start):
    def predict(m):
        return analysis.Prediction(1.0 * (m >= first), 0)

    assert analysis.least_measurements(predict, 0.5, start=start) == first
