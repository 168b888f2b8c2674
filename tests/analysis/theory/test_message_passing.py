"""State evolution of `amp` and `vamp`, against published thresholds and against simulation."""

import numpy as np
import pytest
from support import small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis.theory import messages
from wl1lab.solvers.methods import messages as amp
from wl1lab.solvers.methods.bayes import vamp

SIZES = {"n": 600, "k": 60, "amplitudes": "gaussian"}


def predict(algorithm, **keys):
    return wl1lab.predict(small(1, [algorithm], **SIZES | {"m": 200} | keys)).squeeze()


def test_bayes_thresholds_are_those_of_the_tramp_projects_table():
    found = [analysis.bayes_threshold(1, density) for density in (0.1, 0.2, 0.4)]
    assert found == pytest.approx([0.2075, 0.3560, 0.5894], abs=1e-3)


def test_a_useless_set_is_worth_nothing_and_a_perfect_one_leaves_k():
    assert analysis.bayes_threshold([3, 7], [0.2, 0.2]) == pytest.approx(3.554, abs=1e-3)
    assert analysis.bayes_threshold([30, 70], [1, 0]) == pytest.approx(30, abs=1e-3)
    assert analysis.bayes_threshold(100, 0.3, block=1000) == pytest.approx(30, abs=1e-3)


def test_theory_and_solvers_share_their_constants():
    assert messages.MOST_GROUPS == vamp.MOST_GROUPS
    assert messages.DENSEST == amp.DENSEST
    for delta in 0.001, 0.3, 0.95:
        assert messages.minimax_threshold(delta) == pytest.approx(amp._minimax_threshold(delta, 1))


def test_amp_has_the_threshold_of_plain_l1_and_with_another_soft_threshold_a_higher_one():
    usual = predict("amp", known=40).threshold
    assert usual == pytest.approx(600 * 0.3287935055)
    for multiple in 0.9, 1.5:
        algorithm = {"name": "amp", "threshold": multiple}
        m = predict(algorithm).threshold.item()
        below, above = predict(algorithm, m=[int(m), int(m) + 1]).error_db
        assert m > usual
        assert below > above == -120


def test_vamps_groups_are_the_known_set_or_the_problems():
    plain, hinted = predict("vamp").threshold, predict("vamp", known=42, wrong=18).threshold
    assert hinted == pytest.approx(analysis.bayes_threshold([60, 540], [0.7, 18 / 540]))
    assert predict("vamp", known=42, wrong=18, known_weight=1).threshold == pytest.approx(plain)


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ("amp", {"m": 130}),
        ("amp", {"snr_db": 20, "m": 300, "scaling": "sqrt_m"}),
        ({"name": "amp", "threshold": 2}, {"noise_std": 1, "m": 400, "amplitudes": "signs"}),
        ("vamp", {"snr_db": 25, "known": 42, "wrong": 18}),
        ({"name": "vamp", "cutoff": 0}, {"noise_std": 8, "amplitude": 2}),
        ("vamp", {"snr_db": 5, "amplitudes": "signs"}),
        ("vamp", {"snr_db": 15, "complex": True}),
        ("vamp", {"noise_std": 1, "block": 3}),
    ],
)
def test_the_predicted_error_is_the_simulated_one(run, algorithm, keys):
    data = run(small(16, [algorithm], **SIZES | {"m": 200} | keys))
    found, theory = analysis.errors(data).squeeze(), analysis.predicted(data).error_db.item()
    assert found.low - 0.3 < theory < found.high + 0.3
    labels = analysis.plot_error(data).get_legend_handles_labels()[1]
    assert "state-evolution prediction" in labels


@pytest.mark.parametrize(
    ("algorithm", "keys", "words"),
    [
        ("vamp", {"amplitudes": "power_law"}, "only approximates"),
        ("vamp", {"amplitudes": "signs", "complex": True}, "only approximates"),
        ("vamp", {"amplitudes": "signs", "snr_db": 30, "m": 300}, "amplitude which it learns"),
        ("vamp", {"matrix": "dct"}, "not Gaussian"),
        ("vamp", {"known": 5, "known_weight": np.inf}, "infinite weight"),
        ({"name": "vamp", "restarts": 0}, {"amplitudes": "signs"}, "without restarts"),
        ({"name": "vamp", "max_rounds": 5}, {}, "max_rounds"),
        ({"name": "amp", "threshold": 0.1}, {}, "diverges"),
    ],
)
def test_there_is_no_number_where_the_theory_does_not_hold(algorithm, keys, words):
    found = predict(algorithm, **keys)
    assert np.isnan([found.error_db, found.probability]).all()
    assert words in found.error_reason.item()
    assert found.reason.item()


def test_a_plot_of_recovery_marks_the_threshold(run):
    data = run(small(4, ["vamp"], n=200, k=20, m=[30, 60], amplitudes="gaussian"))
    dotted = [line for line in analysis.plot_recovery(data).lines if line.get_linestyle() == ":"]
    assert dotted[0].get_xdata()[0] == pytest.approx(200 * 0.2075, abs=0.1)
