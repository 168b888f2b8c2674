"""Stored results depend on these values, so none may change unnoticed."""

from math import inf, log, sqrt

import numpy as np
import pytest

from wl1lab import analysis
from wl1lab.analysis import meaning

CELL = {"n": 100, "k": 10, "m": 40, "noise_std": 0.5, "groups": "", "hidden": False}
CELL |= {"known": 5, "known_fraction": 0.5, "wrong": 2, "known_weight": 0.25}
GROUPED = CELL | {"groups": "20:8 80:2"}
SIGNAL = CELL | {"kind": "sparse", "signals": "", "amplitudes": "gaussian", "amplitude": 1.0}
WEIGHTS, MASK = np.array([0.5, 1, 0, 2, 3, 4, 5, 6]), np.arange(8) < 2
LEMMA = np.eye(3), [3, 0.2, 0.1], [3, 0, 0], [1, 1, 0]


def groups(cell, **options):
    return np.concatenate(list(vars(meaning.weight_groups(cell, options)).values()))


def tuned(**cell):
    whole = SIGNAL | cell
    return meaning.tuned_penalty(whole, {}, meaning.weight_groups(whole, {}))


def auto(noise):
    return meaning.criterion_of({"noise_std": noise}, {"name": "auto"})


PINS = {
    "known set": (lambda: groups(CELL), [5, 5, 2, 88, 0.25, 1]),
    "fraction": (lambda: groups(CELL, known_fraction=0.25), [3, 7, 2, 88, 0.25, 1]),
    "hidden": (lambda: groups(CELL, hidden=True, known=7), [7, 3, 3, 87, 0.25, 1]),
    "unhidden": (lambda: groups(CELL | {"hidden": True}, hidden=False), [5, 5, 0, 90, 0.25, 1]),
    "wrong": (lambda: groups(CELL | {"hidden": True}, wrong=1), [5, 5, 1, 89, 0.25, 1]),
    "groups": (lambda: groups(GROUPED, group_weights=[2, 3]), [8, 2, 12, 78, 2, 3]),
    "optimal": (lambda: groups(GROUPED, group_weights="optimal")[4:], [0.33449237036, 1]),
    "positive": (
        lambda: groups(GROUPED, group_weights="optimal", bounds=[0, inf])[4],
        0.25894389538,
    ),
    "rule": (
        lambda: meaning.rule_penalty(meaning.weight_groups(CELL, {}), 40, 0.5, 9),
        0.5 * sqrt(2 * 9 * 40 * log(90)) / 0.25,
    ),
    "tuned penalty": (tuned, 2.9860995676),
    "tuned to a tail": (
        lambda: tuned(snr_db=20, scaling="sqrt_m", amplitudes="power_law", decay=1.0, tail=True),
        0.0215782833,
    ),
    "tuned weights": (lambda: groups(SIGNAL, group_weights="tuned")[4:], [0.2182, 1]),
    "entry size": (lambda: meaning.entry_size({"m": 16, "scaling": "unit_columns"}), 0.25),
    "any weights": (
        lambda: analysis.theory_penalty(WEIGHTS, MASK, 8, noise_std=1),
        6 * sqrt(log(5)),
    ),
    "exact": (lambda: auto(0), {"name": "relative_error", "tolerance": 1e-4}),
    "noisy": (lambda: auto(0.1), {"name": "signs"}),
    "eta": (lambda: meaning.weight_factors(WEIGHTS, MASK), (0.625, 0.625 / 4)),
    "trimmed eta": (lambda: meaning.weight_factors(WEIGHTS, MASK, meaning.TRIM)[1], 0.625 / 9),
    "rounding": (lambda: [meaning.round_half_up(v) for v in (0.35 * 10, 2.5, 2.49)], [4, 3, 2]),
    "shrinkage": (lambda: meaning.soft_threshold([-3, 0.5, 2], 1), [-2, 0, 1]),
    "lemma 2": (lambda: bool(meaning.lemma2(*LEMMA, penalty=0.5)), False),
    "lemma 3": (lambda: bool(meaning.lemma3(*LEMMA, penalty=0.5)), True),
    "statuses": (lambda: [meaning.TrialStatus[s] for s in ("DONE", "ERROR", "CRASHED")], [1, 3, 5]),
}


@pytest.mark.parametrize("name", PINS)
def test_what_a_trial_means_has_not_changed(name):
    value, pinned = PINS[name]
    assert value() == pytest.approx(pinned), (
        "This changes stored results. If it is meant to, add a Revision in "
        "pipeline/trials/revisions.py, and then pin the new value here."
    )
