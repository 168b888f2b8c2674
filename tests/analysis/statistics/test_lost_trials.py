"""Trials that ended without a verdict may have gone either way: all inference allows for it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import binomtest
from simulated import dataset, losing, search
from support import cli, rows, small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import internal
from wl1lab.analysis.internal import Verdict
from wl1lab.analysis.statistics import claims

NAN, M = np.nan, np.arange(70, 131, 6)


def curves(*middles, seeds=200):
    luck = np.random.default_rng(0).random((len(M), seeds))
    return dataset([luck < ndtr((M[:, None] - middle) / 10) for middle in middles], M)


def lose_failures(data, algorithm, every):
    failed = (data.recovered == 0) & (data.algorithm == algorithm)
    return losing(data, failed & (data.seed % every == 0))


def test_a_probability_allows_for_lost_trials_but_not_for_those_yet_to_run():
    status = [[[1] * 10 + [3] * 5 + [0] * 5]]
    found = analysis.recovery(dataset([[[1] * 8 + [0] * 2 + [NAN] * 10]], [5], "a", status=status))
    assert found.probability.item() == 0.8
    assert found.low.item() == pytest.approx(binomtest(8, 15).proportion_ci().low)
    assert found.high.item() == pytest.approx(binomtest(13, 15).proportion_ci().high)


@given(st.integers(0, 9), st.integers(0, 9), st.lists(st.sampled_from(range(5)), max_size=3))
def test_a_p_value_is_the_largest_over_all_outcomes(wins, losses, kinds):
    unresolved = [(NAN, 0), (NAN, 1), (0, NAN), (1, NAN), (NAN, NAN)]
    pairs = np.array(
        [(1, 0)] * wins + [(0, 1)] * losses + [(1, 1)] + [unresolved[k] for k in kinds]
    )
    unknown, p_values = np.isnan(pairs), []
    data = dataset(pairs.T[:, None], [5], status=np.where(unknown, 3, 1).T[:, None])
    for outcome in product((0, 1), repeat=unknown.sum()):
        pairs[unknown] = outcome
        up, down = np.sum(pairs[:, 0] > pairs[:, 1]), np.sum(pairs[:, 0] < pairs[:, 1])
        p_values.append(binomtest(up, up + down).pvalue if up + down else 1)
    found = analysis.compare(data, "b").squeeze()
    assert (found.wins, found.losses, found.unresolved) == (wins, losses, len(kinds))
    assert found.p_value == pytest.approx(max(p_values))


def test_timing_out_on_hard_instances_wins_nothing():
    data = lose_failures(curves(100, 100), "a", every=2)
    found, moved = analysis.transitions(data).isel(algorithm=0), analysis.shifts(data, "b")
    assert found.m50 < 97
    assert found.low < 100 < found.high
    assert moved["shift"] < -3
    assert moved.low < 0 < moved.high
    middles = (claims.midpoint(data.sel(algorithm=[label])) for label in "ab")
    _, low, high = claims.ratio(*middles)(0.95)
    assert low < 1 < high


def test_trials_lost_far_from_the_crossing_hardly_widen_it():
    data = curves(100, 100)
    whole = analysis.transitions(data)
    part = analysis.transitions(losing(data, (data.m == 70) | (data.m == 130)))
    assert (part.high - part.low < 1.3 * (whole.high - whole.low)).all()


def test_a_claim_does_not_hold_on_the_trials_that_happen_to_be_left():
    full = curves(101, 100, seeds=600)
    # The worse algorithm loses all its failures, and so seems never to fail.
    data = lose_failures(full, "a", every=1)
    rate = claims.Quantity("a", claims.recovery_rate(data.sel(algorithm=["a"])), 0.9)
    gain = claims.Quantity("gain", claims.mean_difference(data, "a", "b"), -0.005)
    assert claims.judge([rate])[0] == claims.judge([gain])[0] == Verdict.UNDECIDED
    assert claims.judge([claims.beats(full, "b", "a")])[0] == Verdict.HOLDS
    assert claims.judge([claims.beats(data, "b", "a")])[0] == Verdict.UNDECIDED
    assert claims.never(full, 0, 1000, "")[0] == Verdict.HOLDS
    assert claims.never(data, 0, 1000, "")[0] == Verdict.UNDECIDED
    timed = data.assign(seconds=data.recovered * data.m)
    assert claims.mean_difference(timed, "a", "b", "seconds")(0.95)[1:] == (-np.inf, np.inf)


def test_eta_ranks_no_pair_that_lost_trials_could_reverse():
    data = dataset([[[1, 1, 1, 0]], [[1, 0, 0, 0]]], [50], eta=[[[1] * 4], [[10] * 4]])
    assert analysis.eta_ranking(data).concordant.item() == 1
    part = losing(data, (data.algorithm == "b") & (data.seed > 1))
    assert analysis.eta_ranking(part).concordant.item() == 0


def test_lost_trials_raise_no_alarm_between_stores_and_hide_no_large_change():
    then, now = curves(100, 100), lose_failures(curves(100, 100), "a", every=2)
    sides, lost = [internal.verdicts(d) for d in (then, now)], (False, internal.lost(now))
    assert internal.differences(*sides)
    assert not internal.differences(*sides, lost=lost)
    assert internal.differences(internal.verdicts(curves(120, 100)), sides[1], lost=lost)


def test_lost_trials_do_not_refute_the_prediction(run):
    data = run(small(300, m=[14, 17, 20, 23]))
    part = lose_failures(data, "basis_pursuit", every=2)
    fit = analysis.goodness_of_fit(part)
    assert fit.excess > 5 * fit.standard_error
    assert fit.p_value > 0.01
    assert claims.agrees_with_prediction("").check(part)[0] == Verdict.UNDECIDED
    unrun = part.assign(status=part.status.where(part.status == 1, 0))
    assert analysis.goodness_of_fit(unrun).p_value < 1e-4


@pytest.mark.parametrize("lose", [0.3, 0.9, 1])
def test_a_search_that_lost_trials_keep_wide_ends_early_and_says_so(lose):
    ended = search(lambda m: ndtr((m - 100) / 8), np.random.default_rng(0), lose, precision=0.01)
    assert "trials ended without a verdict" in ended.shortfall
    assert ended.wanted.total() < 3000
    assert lose == 1 or ended.found.low < 100 < ended.found.high


def test_a_real_sweep_says_what_its_intervals_allow_for(run, tmp_path):
    def fragile(A, y, k):
        x = wl1lab.solvers.omp(A, y, k=k).x
        if y[0] > 0 and not np.allclose(A @ x, y):
            raise ArithmeticError("stuck")
        return x

    with pytest.warns(UserWarning, match="without a verdict|no verdict") as caught:
        data = run(small(1, ["omp", fragile], m={"rule": "adaptive", "precision": 0.05}))
    assert any("fragile" in str(w.message) and "stays wide" in str(w.message) for w in caught)
    ours, theirs = (analysis.transitions(data).sel(algorithm=a) for a in ("fragile", "omp"))
    assert ours.low < theirs.m50 < ours.high
    result = cli("summary", tmp_path / "store.zarr", "--against", "omp", "--csv")
    assert sum(int(row["unresolved"]) for row in rows(result.stdout)) > 0
    assert "allow for either outcome" in result.stderr
    assert "either outcome" in analysis.plot_recovery(data).get_xlabel().replace("\n", " ")


def test_verifying_against_other_seeds_allows_for_lost_trials(run, tmp_path):
    def fragile(A, y, k):
        x = wl1lab.solvers.omp(A, y, k=k).x
        if not np.allclose(A @ x, y):
            raise ArithmeticError("stuck")
        return x

    run(small(100, "omp", m=20), "then.zarr")
    with pytest.warns(UserWarning, match="no verdict"):
        run(small(100, {"name": fragile, "label": "omp"}, {"first_seed": 100}, m=20), "now.zarr")
    result = cli("verify", tmp_path / "now.zarr", "--against", tmp_path / "then.zarr")
    assert "allow for either outcome" in result.output
    assert "changed results" not in result.output
