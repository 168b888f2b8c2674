import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import erfinv

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import weak_threshold


@pytest.mark.parametrize(
    ("beta", "known_fraction", "hidden", "alpha"),
    [
        (0.1, 0, False, 0.3287935055),
        (0.2, 0.5, False, 0.4172952225),
        (0.2, 0.75, True, 0.3908652685),
        (0.3, 0.5, True, 0.6728647120),
    ],
)
def test_thresholds_match_independent_values(beta, known_fraction, hidden, alpha):
    assert weak_threshold(beta, known_fraction=known_fraction, hidden=hidden) == pytest.approx(
        alpha, abs=1e-9
    )


@pytest.mark.parametrize(("alpha", "rho"), [(0.1, 0.240841), (0.5, 0.558121), (0.9, 0.902596)])
def test_the_nonnegative_threshold_matches_donoho_and_tanner(alpha, rho):
    """PNAS 102:9446, Table 1, whose values lie about 1e-4 below the formula."""
    assert weak_threshold(alpha * rho, nonnegative=True) == pytest.approx(alpha, abs=2e-4)


@given(st.floats(0.01, 0.45), st.floats(0, 0.95), st.booleans())
def test_thresholds_solve_stojnics_equations(beta, fraction, hidden):
    """(41), and (26), of which (9) is the case of no known indices."""
    alpha = weak_threshold(beta, known_fraction=fraction, hidden=hidden)
    rest, used = (1 - 2 * beta + fraction * beta, beta) if hidden else (1 - beta, fraction * beta)
    u = erfinv((1 - alpha) / rest)
    assert rest * np.sqrt(2 / np.pi) * np.exp(-u * u) / (alpha - used) == pytest.approx(
        np.sqrt(2) * u, 1e-7
    )


def test_thresholds_at_the_edges():
    assert weak_threshold([0, 1]).tolist() == [0, pytest.approx(1)]
    assert weak_threshold(0.3, known_fraction=1) == 0.3
    assert np.isnan(weak_threshold(0.9, known_fraction=0.5, hidden=True))
    with pytest.raises(ValueError, match="between 0 and 1"):
        weak_threshold(np.nan)


def test_at_the_break_even_fraction_a_hidden_set_equals_plain_l1():
    fraction = analysis.break_even_fraction(0.2)
    assert 0 < fraction < 1
    assert weak_threshold(0.2, known_fraction=fraction, hidden=True) == pytest.approx(
        weak_threshold(0.2)
    )


def test_optimal_weights_are_what_a_numerical_search_finds():
    sizes, chances = [20, 50, 130], [0.8, 0.3, 0.1]
    support = np.concatenate(
        [np.arange(s) < round(s * c) for s, c in zip(sizes, chances, strict=True)]
    )
    found = minimize(
        lambda w: analysis.statistical_dimension(np.repeat([*np.abs(w), 1], sizes), support),
        [0.5, 0.5],
    )
    best = analysis.optimal_weights(sizes, chances)
    assert best.weights == pytest.approx([*np.abs(found.x), 1], abs=1e-3)
    assert best.measurements == pytest.approx(found.fun)
    assert 0 < best.saved_over_zero_weights < best.saved_over_plain
    assert analysis.optimal_weights([5, 5, 5], [1, 0.5, 0]).weights.tolist() == [0, 1, np.inf]


def test_weight_factors_by_hand():
    weights, support = [1, 3, 0, 0.5, 2, 4, 4, 4], [0, 1]
    assert analysis.xi(weights, support) == 5
    assert analysis.eta(weights, support) == 20
    assert analysis.eta(weights, support, trim=0.35) == 1.25
    assert np.isnan(analysis.eta(weights, []))
    assert analysis.theta(124, 512, 10) == pytest.approx(124 / (20 * np.log(502)))


def test_sample_bounds_are_the_least_m_that_satisfy_them():
    weights, support = np.r_[np.zeros(4), np.ones(6), np.zeros(4), np.ones(498)], range(10)

    def right_side(m):
        h = analysis.theory_penalty(weights, support, m, noise_std=0.05) / m
        return 2 * np.log(498) * (1 + 8 * np.sqrt(14 / m)) * (6 + (0.05 / h) ** 2)

    m = analysis.sufficient_measurements(weights, support)
    assert m == 295
    assert right_side(m) < m
    assert right_side(m - 1) >= m - 1
    base, ones = 20 * np.log(502), np.ones(512)
    bound = analysis.sufficient_measurements
    assert bound(ones, support, equation=20, epsilon=0.1) == np.ceil(base / (1 / 1.1 - 1 / 9))
    assert bound(ones, support, equation=17, h=0.2, noise_std=0.5) == np.ceil(
        base * (1 + 0.25 / 0.4)
    )
    assert bound(ones, support, equation=20, phi=1) == np.inf
    assert analysis.error_bound(ones, support, 100, h=0.3, noise_std=0.5, c1=2) == pytest.approx(
        0.6 + np.sqrt(np.log(10))
    )


@pytest.mark.parametrize("wrong", [0, 3])
def test_the_lemmas_conditions_tell_what_the_solver_finds(wrong):
    lemma, outcomes = analysis.lemma3 if wrong else analysis.lemma2, set()
    for seed in range(40):
        problem = {
            "noise_std": 0.1,
            "amplitude": 5,
            "known": 2,
            "wrong": wrong,
            "criterion": "partial_signs",
        }
        trial = wl1lab.run_trial({"name": "lasso", "penalty": 6}, 100, 6, 42, seed, **problem)
        data = (
            trial.instance.A,
            trial.instance.y,
            trial.instance.x,
            trial.recovery.iterations[0].weights,
        )
        outcomes.add((bool(lemma(*data, penalty=6)), trial.recovered))
    assert outcomes == {(True, True), (False, False)}
