import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import binomtest
from simulated import dataset, search
from support import small

from wl1lab import analysis
from wl1lab.analysis import crossing, internal
from wl1lab.analysis.statistics.binomial import holm


def lopsided(m):
    """A Gumbel curve, as skewed as the Lasso's. It crosses one half at m = 100."""
    return np.exp(-np.log(2) * np.exp(-(np.asarray(m) - 100) / 18))


@given(st.integers(1, 300), st.floats(0, 1))
def test_intervals_are_clopper_and_pearsons(trials, share):
    successes = round(share * trials)
    assert analysis.exact_interval(successes, trials) == pytest.approx(
        binomtest(successes, trials).proportion_ci(), abs=1e-9
    )


def test_trials_without_a_verdict_are_counted_apart():
    data = dataset([[[1, 0, 1] + [np.nan] * 6]], [5], "a", status=[[[1, 1, 1, 0, 2, 3, 4, 5, 6]]])
    counts = analysis.recovery(data).squeeze()
    assert (counts.trials, counts.successes, counts.probability) == (3, 2, 2 / 3)
    assert internal.shortfall(data).endswith(
        "1 not run, 1 uncertified, 1 error, 1 timeout, 1 crashed, 1 out of memory."
    )


def test_holm_by_hand():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, np.nan, 0.03, 0.06], nan_ok=True
    )


def test_the_interval_covers_a_lopsided_curves_50_percent_point():
    rng, m = np.random.default_rng(0), np.linspace(30, 250, 20).round()
    found = [crossing(m, rng.binomial(100, lopsided(m)), [100] * 20) for _ in range(400)]
    assert 0.92 <= np.mean([c.low <= 100 <= c.high for c in found]) <= 0.98


@given(st.lists(st.tuples(st.integers(0, 30), st.floats(0, 1)), max_size=8))
def test_any_curve_gives_an_ordered_interval_or_nothing(points):
    found = crossing(
        range(1, len(points) + 1), [round(n * p) for n, p in points], [n for n, _ in points]
    )
    assert np.isnan(found.estimate) or found.low <= found.estimate <= found.high


def test_curves_that_fall_jump_or_never_cross():
    assert crossing([10, 20, 30, 40], [99, 70, 30, 1], [100] * 4).estimate == pytest.approx(
        25, abs=0.7
    )
    jump = crossing([10, 20, 30, 40], [0, 0, 50, 50], [50] * 4)
    assert (jump.low, jump.high) == (20, 30)
    assert np.isnan(crossing([10, 20, 30], [0, 5, 20], [50] * 3).estimate)


def test_a_comparison_is_mcnemars_test_on_the_pairs():
    first, second = [1] * 9 + [0] * 2 + [1] * 5 + [1], [0] * 9 + [1] * 2 + [1] * 5 + [np.nan]
    result = analysis.compare(dataset([[first, second], [second, second]], [5, 6]), "B").squeeze()
    assert (result.pairs[0], result.wins[0], result.losses[0]) == (16, 9, 2)
    assert result.p_adjusted.values == pytest.approx([2 * binomtest(9, 11).pvalue, 1])


def test_the_interval_covers_a_paired_shift():
    rng, m, covered = np.random.default_rng(1), np.arange(70, 131, 6), []
    for _ in range(200):
        hardness = 100 + 10 * rng.standard_normal((len(m), 100))
        moved = analysis.shifts(
            dataset(
                [
                    m[:, None] > hardness - 4 + 2 * rng.standard_normal(hardness.shape),
                    m[:, None] > hardness,
                ],
                m,
            ),
            "b",
        )
        covered.append(moved.low.item() <= -4 <= moved.high.item())
    assert 0.91 <= np.mean(covered) <= 0.99


def test_eta_statistics_by_hand():
    eta = [[[1, 1, 100, np.nan]], [[10, 10, 10, 10]]]
    data = dataset([[[1, 1, 1, 0]], [[1, 0, 0, 0]]], [50], eta=eta)
    summary = analysis.eta_summary(data).squeeze()
    assert summary["median"].values.tolist() == [1, 10]
    assert summary["mode"].values == pytest.approx([1, 10])
    assert summary.undefined.values.tolist() == [0.25, 0]
    assert analysis.eta_ranking(data).agreement.item() == 1
    assert analysis.collapse(data).rescaled_m.values.ravel() == pytest.approx(
        50 / (20 * np.log(490)) / np.array([1, 10])
    )


def test_a_search_reaches_its_precision_with_an_honest_interval():
    rng = np.random.default_rng(2)
    found = [search(lopsided, rng).found for _ in range(120)]
    assert all(c.high - c.low <= 0.04 * c.estimate for c in found)
    assert np.mean([c.low <= 100 <= c.high for c in found]) >= 0.9


@pytest.mark.parametrize(
    ("chance", "options", "words"),
    [
        (lambda m: 0.0, {}, "does not cross"),
        (lambda m: float(m > 9), {}, "jumps between m=9 and 10"),
        (lambda m: ndtr((m - 99) / 30), {"budget": 300}, "budget"),
    ],
)
def test_a_search_that_falls_short_says_why(chance, options, words):
    ended = search(chance, np.random.default_rng(0), **options)
    assert words in ended.shortfall
    assert ended.wanted.total() <= ended.budget


def test_differences_raise_few_false_alarms_and_catch_a_shift():
    rng, chances = np.random.default_rng(3), ndtr(np.linspace(-2.5, 2.5, 20))

    def draw(power):
        return 1.0 * (rng.random((2, 20, 100)) < chances[:, None] ** power)

    assert sum(bool(internal.differences(draw(1), draw(1))) for _ in range(100)) <= 3
    assert all(internal.differences(draw(1), draw(1.5)) for _ in range(5))


def test_selecting_and_unstacking(run):
    data = run(small(k=[4, 6], known_fraction=0.5))
    picked = analysis.select(data, k=6, m=slice(15, None), algorithm="basis_pursuit")
    assert picked.m.values.tolist() == [20, 28]
    cube = analysis.cube(data)
    assert cube.recovered.sel(k=6, m=20).values.tolist() == [picked.recovered[0].values.tolist()]
    assert analysis.recovery(picked.isel(cell=0)).trials.item() == 12
    assert analysis.transitions(data, along="k").sizes["curve"] == 3
    with pytest.raises(KeyError, match=r"it takes \[4, 6\]"):
        analysis.select(data, k=5)
