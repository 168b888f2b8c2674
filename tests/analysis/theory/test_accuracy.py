"""The predicted error, and that the theory of success keeps to where it holds."""

from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from support import SWEEP, cli, rows, small

import wl1lab
from wl1lab import analysis
from wl1lab.pipeline.errors import SweepError

X, ONES = np.arange(500) < 40, np.ones(500)
KNOWN = np.isin(np.arange(500), range(12, 52))
NOISY = {"n": 100, "k": 4, "m": [30, 45, 70], "noise_std": 0.5}


@pytest.mark.parametrize(
    ("n", "m", "k", "known", "wrong", "weight", "noise", "penalty", "expected"),
    [
        (500, 200, 40, 0, 0, 1, 1, 20, 0.0743),
        (500, 150, 40, 28, 12, 0.3, 1, 20, 0.0536),
        (500, 120, 40, 20, 20, 0.5, 0.5, 5, 0.3067),
        (200, 60, 10, 0, 0, 1, 0.5, 5, 0.0572),
    ],
)
def test_the_error_matches_independent_values(
    n, m, k, known, wrong, weight, noise, penalty, expected
):
    weights = np.ones(n)
    weights[k - known : k + wrong] = weight
    found = analysis.lasso_error(weights, np.arange(n) < k, m, noise_std=noise, penalty=penalty)
    problem = {"n": n, "k": k, "m": m, "known": known, "wrong": wrong, "known_weight": weight}
    scaled = problem | {"scaling": "sqrt_m", "noise_std": noise / m**0.5}
    swept = wl1lab.predict(small(1, {"name": "lasso", "penalty": penalty / m}, **scaled))
    both = np.array([found.error_db, swept["error_db"].item()])
    assert 10 ** (both / 10) == pytest.approx(expected, abs=5e-5)


def test_weights_of_zero_and_infinity_give_least_squares():
    weights = np.where(np.arange(500) < 50, 0, inf)
    found = analysis.lasso_error(weights, X, 200, noise_std=2, penalty=1)
    assert 40 * 10 ** (found.error_db / 10) == pytest.approx(4 * 50 / 150)
    assert found.residual == pytest.approx(2 * 150**0.5)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_error_vanishes_at_the_threshold(nonnegative):
    weights = np.where(KNOWN, 0.4, 1)
    m = int(analysis.statistical_dimension(weights, X, nonnegative=nonnegative))
    below, above = analysis.basis_pursuit_error(
        weights, X, [m, m + 1], nonnegative=nonnegative
    ).error_db
    assert below > -20
    assert above == -inf


def test_gaussian_amplitudes_are_those_of_a_long_signal():
    x = np.r_[norm.ppf((np.arange(4000) + 0.5) / 4000), np.zeros(16000)]
    direct = analysis.lasso_error(np.ones(len(x)), x, 9000, noise_std=3, penalty=200)
    problem = {
        "n": len(x),
        "k": 4000,
        "m": 9000,
        "noise_std": 3,
        "amplitudes": "gaussian",
        "same_matrix": True,
    }
    swept = wl1lab.predict(small(1, {"name": "lasso", "penalty": 200}, **problem))
    assert swept["error_db"].item() == pytest.approx(direct.error_db, abs=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.integers(30, 400),
    st.floats(-4, 1),
    st.floats(-4, -0.5),
    st.booleans(),
    st.sampled_from(["unit_variance", "sqrt_m"]),
)
def test_the_programs_share_one_path_and_none_beats_the_tuned_point(
    seed, m, log_noise, log_share, nonnegative, scaling
):
    rng = np.random.default_rng(seed)
    x = rng.exponential(size=200) * (np.arange(200) < 30)
    weights = rng.choice([0, 0.05, 1, 3, inf], 200, p=[0.03, 0.2, 0.5, 0.2, 0.07])
    how = {"noise_std": 10**log_noise, "nonnegative": nonnegative, "scaling": scaling}
    penalty = 10**log_share * (m if scaling == "unit_variance" else 1)
    lasso = analysis.lasso_error(weights, x, m, penalty=penalty, **how)
    root = analysis.sqrt_lasso_error(weights, x, m, penalty=penalty / lasso.residual, **how)
    ball = analysis.basis_pursuit_error(weights, x, m, radius=lasso.residual, **how)
    assert [root.error_db, ball.error_db] == pytest.approx([lasso.error_db] * 2, abs=1e-3)
    best = analysis.tuned_penalty(weights, x, m, **how)
    assert best.error_db <= lasso.error_db + 1e-6
    tuned = analysis.tuned_weights(weights, x, m, **how)
    assert analysis.tuned_penalty(tuned, x, m, **how).error_db <= best.error_db + 1e-3


def test_tuned_weights_beat_a_fine_grid_and_become_the_noiseless_optimum():
    grid = np.linspace(0, 1, 101)
    errors = [analysis.tuned_penalty(np.where(KNOWN, w, 1), X, 90, noise_std=4) for w in grid]
    best = grid[np.argmin([found.error_db for found in errors])]
    assert analysis.tuned_weights(KNOWN, X, 90, noise_std=4)[20] == pytest.approx(best, abs=0.01)
    noiseless = analysis.optimal_weights([40, 460], [28 / 40, 12 / 460]).weights[0]
    quiet = analysis.tuned_weights(KNOWN, X, 150, noise_std=0)[20]
    assert quiet == pytest.approx(noiseless, abs=1e-4)
    assert abs(best - noiseless) > 0.03


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ({"amplitudes": "nonnegative", "scaling": "unit_columns"}, {"nonnegative": True}),
        ({"amplitudes": "power_law", "tail": True, "scaling": "sqrt_m", "basis": "dct"}, {}),
    ],
)
def test_the_simulated_median_is_the_predicted_error(run, problem, options):
    algorithms = [
        {"name": "lasso", "penalty": [0.1, {"rule": "theory", "phi": 0.1}]},
        {"name": "lasso", "penalty": "tuned", "group_weights": "tuned"},
        {"name": "sqrt_lasso"},
        {"name": "basis_pursuit", "radius": [0.6, {"rule": "noise", "factor": 1.2}]},
    ]
    sizes = {"n": 300, "k": 30, "m": 150, "snr_db": 15, "known": 15, "wrong": 10}
    tables = [table | options for table in algorithms]
    data = run(small(100, tables, **sizes, **problem, known_weight=0.5))
    found, theory = analysis.errors(data, level=0.99), analysis.predicted(data)["error_db"]
    assert ((found["low"] - 0.1 < theory) & (theory < found["high"] + 0.1)).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: analysis.basis_pursuit_error(ONES, X, 600, noise_std=1), "within the radius"),
        (lambda: analysis.basis_pursuit_error(1 - X, X, 99, noise_std=1, radius=10), "one way"),
        (lambda: analysis.lasso_error(1 - X, X, 30, noise_std=1, penalty=1), "not be unique"),
        (lambda: analysis.lasso_error(ONES, X, 99, noise_std=1, penalty=0), "penalty=0"),
        (lambda: analysis.tuned_penalty(ONES, X, 99, noise_std=np.nan), "noise_std=nan"),
        (lambda: analysis.tuned_penalty(ONES, 0 * X, 99, noise_std=1), "all zero"),
        (lambda: analysis.tuned_penalty(ONES, range(40), 99, noise_std=1), r"shape \(40,\)"),
        (lambda: analysis.basis_pursuit_error(ONES, X - 0.5, 9, nonnegative=True), "negative"),
        (lambda: analysis.basis_pursuit_error(ONES, X, 9, scaling="sqrt_n"), "sqrt_m"),
    ],
)
def test_a_question_without_an_answer_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_scaled_lasso_has_the_probability_of_its_simulation(run):
    algorithm = {"name": "lasso", "penalty": [0.4, {"rule": "theory"}]}
    problem = NOISY | {"noise_std": 0.03, "scaling": "sqrt_m", "basis": "dct", "same_signal": True}
    fit = analysis.goodness_of_fit(run(small(300, algorithm, **problem)))
    assert (fit.cells, fit.p_value > 0.01, fit.standard_error < 0.03) == (6, True, True)


@pytest.mark.parametrize(
    ("algorithm", "problem", "words", "has_error"),
    [
        ("lasso", {"noise_std": None, "snr_db": 20}, "noise follows", True),
        ("lasso", {"scaling": "unit_columns"}, "unit length", True),
        ("lasso", {"same_matrix": True}, "one matrix", True),
        ({"name": "lasso", "penalty": 1}, {"amplitudes": "power_law", "tail": True}, "tail", True),
        ({"name": "lasso", "penalty": "cv"}, {}, "trial's data", False),
        ({"name": "lasso", "penalty": {"rule": "max", "share": 0.1}}, {}, "trial's data", False),
        ({"name": "lasso", "penalty": "least_error"}, {}, "trial's data", True),
        ({"name": "lasso", "penalty": "tuned"}, {}, "for the error", True),
        ({"name": "lasso", "group_weights": "tuned"}, {"known": 2}, "change with m", True),
        ({"name": "lasso", "nonnegative": True}, {}, "bounds", False),
        ("sqrt_lasso", {}, "square-root", True),
        ("basis_pursuit", {"noise_std": None, "snr_db": 20}, "noisy", True),
        ({"name": "basis_pursuit", "radius": 1}, {"noise_std": 0}, "radius", True),
        ("lasso", {"matrix": "dct"}, "not Gaussian", False),
    ],
)
def test_a_probability_that_would_be_wrong_gives_way_to_a_reason(
    algorithm, problem, words, has_error
):
    values = {key: value for key, value in (NOISY | problem).items() if value is not None}
    found = wl1lab.predict(small(1, algorithm, **values))
    assert found["probability"].isnull().all()
    assert all(words in reason for reason in found["reason"].values.flat)
    assert (found["error_db"].notnull() == has_error).all()
    assert ((found["error_reason"] == "") == has_error).all()


def test_each_cell_of_a_grid_of_ratios_has_its_own_prediction():
    problem = {"n": 100, "delta": [0.2, 0.5], "rho": [0.25, 0.4]}
    found = wl1lab.predict(wl1lab.Sweep(seeds=1, problem=problem, algorithm="basis_pursuit"))
    for place, cell in enumerate(analysis.cells(found)):
        alone = analysis.basis_pursuit_probability(np.ones(100), range(cell["k"]), cell["m"])
        assert found["probability"][0, place] == pytest.approx(alone.probability, abs=0.015)


def test_a_band_treats_a_ratio_in_db_as_noise():
    def band(**noise):
        return [cell.m for cell in small(1, "lasso", n=200, m={"rule": "band"}, **noise).cells]

    assert band(snr_db=30) == band(noise_std=0.1)


def test_tuning_is_refused_for_a_signal_that_theory_does_not_know():
    with pytest.raises(SweepError, match="built-in"):
        small(1, {"name": "lasso", "penalty": "tuned"}, signals=np.eye(40) + 1, noise_std=1)


def test_predict_prints_the_error(here):
    (here / "s.toml").write_text(SWEEP)
    errors = [float(row["error_db"]) for row in rows(cli("predict", "s.toml", "--csv").stdout)]
    assert -10 < errors[0] < 0
    assert errors[1:] == [-120, -120]


@pytest.mark.parametrize("option", ["penalty", "radius"])
@pytest.mark.parametrize("noise_std", [0, 1e-7])
def test_with_little_noise_the_error_falls_with_the_penalty_or_the_radius(option, noise_std):
    problem = {"n": 500, "k": 40, "m": 250, "noise_std": noise_std}
    name = "lasso" if option == "penalty" else "basis_pursuit"
    sweep = wl1lab.Sweep(seeds=1, problem=problem, algorithm={"name": name, option: [1, 0.01]})
    simulated = [
        np.median([sweep.trial(label, 0, seed).record["relative_error"] for seed in range(40)])
        for label in sweep.labels
    ]
    predicted = wl1lab.predict(sweep).error_db.values[:, 0]
    assert predicted == pytest.approx(20 * np.log10(simulated), abs=0.5)
