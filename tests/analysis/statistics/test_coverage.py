"""The 95% intervals hold the truth. `make benchmark PARTS=coverage` measures this at length."""

import numpy as np
import pytest
import simulated
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import binom, binomtest

from wl1lab import analysis
from wl1lab.analysis import crossing
from wl1lab.analysis.statistics.binomial import holm
from wl1lab.analysis.statistics.means import mean_interval


@pytest.mark.parametrize(
    ("experiment", "repeats"),
    [
        (simulated.crossings, 3000),
        (simulated.crossings_with_lost_trials, 400),
        (simulated.crossings_on_shared_instances, 120),
        (simulated.shifts, 150),
        (simulated.ratios, 300),
        (simulated.searches, 150),
        (simulated.means, 4000),
        (simulated.medians, 150),
        (simulated.paired_differences, 100),
        (simulated.level_crossings, 60),
        (lambda rng: simulated.level_crossings(rng, "30% exact", 1), 100),
    ],
)
def test_no_class_is_covered_significantly_less_than_95_percent(experiment, repeats):
    hits = simulated.by_class(experiment, repeats, seed=0)
    assert len(hits["all"]) > repeats / 2
    chances = {name: binom.cdf(sum(hit), len(hit), 0.95) for name, hit in hits.items()}
    assert [name for name, chance in chances.items() if chance < 0.01 / len(hits)] == []


@pytest.mark.parametrize(("trials", "most"), [(10, 1.5), (100, 1.5), (10_000, 2)])
def test_a_good_grid_gets_a_narrow_interval(trials, most):
    assert 1 < simulated.extra_width(0.6, trials, np.random.default_rng(0), 30) < most


@pytest.mark.parametrize(
    ("m", "successes", "trials", "truth"),
    [
        ([15, 22, 29, 36], [106, 253, 260, 260], 260, 15.7),
        (range(10, 110, 10), [0] * 6 + [1, 169, 199, 200], 200, 77.1),
        (range(20, 120, 10), [85, 196] + [200] * 8, 200, 20.8),
    ],
)
def test_a_steep_curve_crosses_near_the_line_through_its_two_probits(m, successes, trials, truth):
    found = crossing(m, successes, trials)
    assert found.estimate == pytest.approx(truth, abs=0.5)
    assert found.low < truth - 0.3 < truth + 0.3 < found.high


POINTS = st.tuples(
    st.sampled_from([-3, 0, 1e-4, 0.5, 1, 2, 3, 10, 11, 12, 500, 1e6]),
    st.sampled_from([0, 1, 6, 200, 10**7]),
    st.floats(0, 1),
    st.sampled_from([0, 0, 1, 50]),
)


@pytest.mark.filterwarnings("error")
@given(st.lists(POINTS, min_size=2, max_size=10))
def test_any_counts_give_a_real_interval_whatever_their_order(points):
    x, trials, shares, unknown = np.array(points).T
    successes = np.round(trials * shares)
    found = crossing(x, successes, trials, unknown=unknown)
    again = crossing(x[::-1], successes[::-1], trials[::-1], unknown=unknown[::-1])
    np.testing.assert_equal((found.low, found.high), (again.low, again.high))
    if not np.isnan(found.estimate):
        assert found.low <= found.estimate <= found.high
        assert found.low < found.high


def test_a_thousand_points_are_pooled():
    x = np.arange(1, 1001)
    found = crossing(x, np.random.default_rng(0).binomial(2, ndtr((x - 400) / 100)), 2)
    assert 380 < found.low < 400 < found.high < 420


def test_impossible_counts_are_refused():
    with pytest.raises(analysis.AnalysisError, match="successes <= trials"):
        crossing([1, 2], [0, 11], 10)


@given(st.integers(1, 200), st.floats(0, 1))
def test_the_mean_of_verdicts_has_the_exact_interval(trials, share):
    successes = round(share * trials)
    _, *ends = mean_interval(np.arange(trials) < successes, limits=(0, 1))
    assert ends == pytest.approx(binomtest(successes, trials).proportion_ci(), abs=1e-7)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_is_closed_testing_by_bonferroni(values):
    p = np.array(values)
    subsets = [(mask >> np.arange(len(p))) & 1 == 1 for mask in range(1, 2 ** len(p))]
    closed = [max(min(s.sum() * p[s].min(), 1) for s in subsets if s[i]) for i in range(len(p))]
    assert holm(p) == pytest.approx(closed)
