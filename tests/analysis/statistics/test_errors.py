"""The error in dB, and any other measure, as an outcome."""

import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import quantile_test, ttest_1samp
from simulated import losing, of_errors

from wl1lab import analysis
from wl1lab.analysis import internal
from wl1lab.analysis.reading import blocks


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def with_psnr(data, better=""):
    """With a measure of the user's, which has no value for an estimate that diverged."""
    sweep = analysis.definition(data)
    sweep["measures"] = [{"name": "mine.py:psnr", "label": "psnr", "code": "0"}]
    sweep["better"]["psnr"] = better
    psnr = -20 * np.log10(data.relative_error.where(np.isfinite(data.relative_error)))
    return data.assign(psnr=psnr).assign_attrs(sweep=json.dumps(sweep))


@given(st.integers(6, 300), st.sampled_from([0.8, 0.95]))
def test_the_median_and_its_interval_are_scipys(size, level):
    values = 3 * normal(size, size) - 20
    found = analysis.errors(of_errors([[values]], [50], "a"), level=level).squeeze()
    ends = quantile_test(values).confidence_interval(level)
    assert [found.error_db, found.low, found.high] == pytest.approx([np.median(values), *ends])
    assert found["mean"] == pytest.approx(values.mean())
    low, high = ttest_1samp(values, 0).confidence_interval(level)
    assert found.mean_low - 1e-9 <= low < high <= found.mean_high + 1e-9


def test_exact_recoveries_are_floored_and_counted_and_divergence_is_infinite():
    values = [[[-300, -250, -np.inf, -10, -10, -10, -10], [-10] * 6 + [np.nan]]]
    diverged = np.isnan(values).astype(float)
    found = analysis.errors(of_errors(values, [1, 2], "a", diverged=diverged)).squeeze()
    assert found["mean"].values == pytest.approx([(3 * -120 - 40) / 7, np.inf])
    assert found.error_db.values == pytest.approx([-10, -10])
    assert (found.exact.values.tolist(), found.diverged.values.tolist()) == ([3, 0], [0, 1])
    assert (found.trials == 7).all()


def test_lost_trials_widen_an_interval_for_any_value():
    values = normal(0, 2, 1, 60) - 20
    data = of_errors(values, [50])
    data = losing(data, (data.seed < 8) & (data.algorithm == "a") & (data.status == 1))
    found, paired = analysis.errors(data), analysis.compare(data, "b", "error_db")
    assert found.error_db[0, 0] == pytest.approx(np.median(values[0, 0, 8:]))
    assert (found.lost[0, 0], found.mean_high[0, 0]) == (8, np.inf)
    for value, end in ((-120, "low"), (500, "high")):
        values[0, 0, :8] = value
        filled = of_errors(values, [50])
        assert found[end].equals(analysis.errors(filled)[end])
        assert paired[end].equals(analysis.compare(filled, "b", "error_db")[end])


def test_a_paired_difference_is_found_where_the_intervals_overlap():
    baseline = 5 * normal(0, 1, 100) - 20
    gain = 0.2 * normal(1, 1, 100) - 0.5
    data = of_errors([baseline + gain, baseline], [50])
    alone, found = analysis.errors(data), analysis.compare(data, "b", "error_db").squeeze()
    assert alone.high[0] > alone.low[1]
    assert [found.difference, found.mean_difference] == pytest.approx(
        [np.median(gain), gain.mean()]
    )
    assert found.low < -0.5 < found.high < -0.4
    assert found.wins == np.sum(gain < 0)


@pytest.mark.parametrize("name", ["error_db", "psnr"])
def test_rounding_decides_no_test(name):
    failed = np.tile([-5.0, -30.0], 25)
    values = [[[*normal(a, 50) - 200 - 80 * a, *failed + 1e-6 * a]] for a in (0, 1)]
    found = analysis.compare(with_psnr(of_errors(values, [50]), "larger"), "b", name).squeeze()
    assert [found.wins, found.losses, found.difference, found.mean_difference] == [0] * 4


@pytest.mark.parametrize(("better", "median"), [("larger", -np.inf), ("", 20)])
def test_a_measure_does_not_gain_from_the_trials_that_diverged(better, median):
    values = np.array([[[np.inf] * 14 + [-20] * 6]])
    data = of_errors(values, [50], "a", diverged=np.isinf(values) * 1.0)
    found = analysis.errors(with_psnr(data, better), "psnr").squeeze()
    assert (found.psnr, found.low) == (pytest.approx(median), -np.inf)


def test_a_level_is_crossed_where_the_median_crosses_it_even_on_a_coarse_grid():
    snr = np.array([0, 10, 20, 30, 40, np.inf])
    values = 0.5 * normal(0, 2, 6, 200) - snr[:, None] + np.array([2, 7])[:, None, None]
    data, wishes = of_errors(values, snr, along="snr_db"), {"at": -20, "along": "snr_db"}
    found = analysis.transitions(data, "error_db", **wishes)
    assert found.snr_db50.values.ravel() == pytest.approx([22, 27], abs=0.1)
    assert analysis.shifts(data, "b", "error_db", **wishes)["shift"] == pytest.approx(-5, abs=0.15)
    same = analysis.transitions(
        with_psnr(data.isel(cell=slice(5)), "larger"), "psnr", at=20, along="snr_db"
    )
    assert same.snr_db50.values == pytest.approx(found.snr_db50.values)


def test_a_curve_that_crosses_back_gives_its_first_crossing():
    x = np.arange(10, 200, 4)
    values = normal(0, 1, len(x), 100) - 24 + abs(x[:, None] - 100) / 10
    found = analysis.transitions(of_errors(values, x, "a"), "error_db", at=-20).squeeze()
    assert 57 < found.low < 60 < found.high < 63


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"variable": "error_db"}, "at=-20"),
        ({"variable": "error_db", "level": -20}, "at=-20"),
        ({"variable": "error_db", "at": -150}, "at least -120"),
        ({"at": -20}, "is a verdict"),
    ],
)
def test_a_level_that_makes_no_sense_is_refused(arguments, words):
    with pytest.raises(analysis.AnalysisError, match=words):
        analysis.transitions(of_errors(normal(0, 2, 2, 5), [1, 2]), **arguments)


@pytest.mark.parametrize("size", [1, 900])
def test_blocks_change_no_error(size, monkeypatch):
    data = of_errors(normal(0, 2, 7, 200) - 17 - np.arange(7)[:, None], np.arange(40, 47))
    data["status"] = data.status.where((data.seed < 30 * data.cell) & (data.seed > 4), 0)
    data = losing(data, (data.status == 1) & (data.seed % 40 == 0))
    data.status.encoding["chunks"] = (2, 3, 25)

    def answers():
        return [
            analysis.errors(data),
            analysis.compare(data, "b", "error_db"),
            analysis.transitions(data, "error_db", at=-20),
        ]

    whole = answers()
    monkeypatch.setattr(blocks, "BLOCK_TRIALS", size)
    for first, second in zip(whole, answers(), strict=True):
        xr.testing.assert_allclose(first, second, rtol=1e-9)
    assert max(part.status.size for _, part in blocks.whole_cells(data)) <= max(size, 400)


def test_stores_are_told_apart_by_their_errors_and_seldom_falsely():
    rng = np.random.default_rng(0)

    def draw(shift=0.0, outliers=0.0, rounding=-200):
        values = 2 * rng.normal(size=(2, 4, 200)) + rng.normal(size=200) + shift - 20
        values[:, 0] += rounding * (rng.random((2, 200)) < 0.7)
        values[:, 1:] += 30 * (rng.random((2, 3, 200)) < outliers)
        return with_psnr(of_errors(values, range(4)))

    def alarms(**change):
        return " ".join(what for what, _ in internal.store_differences(draw(), draw(**change)))

    assert sum(bool(alarms(rounding=-260)) for _ in range(40)) <= 2
    for change in ({"shift": 1.5}, {"outliers": 0.15}):
        assert {"error_db", "psnr"} <= set(alarms(**change).split())
