"""One store holds one version of each algorithm, and loses nothing that it does not replace."""

import functools
import os
from unittest.mock import Mock

import numpy as np
import pytest
from support import SWEEP, assert_same_results, cli, small, snapshot

import wl1lab
from wl1lab import StoreError, SweepError, solvers
from wl1lab.pipeline.running import gathering

STUDY = (
    "from wl1lab import solvers\ndef mine(A, y, eps=0):\n    return {} * solvers.omp(A, y, k=6).x\n"
)


def greedy(A, y, gain=1):
    return gain * solvers.omp(A, y, k=6).x


@pytest.mark.parametrize("seeds", [12, 13])
def test_a_changed_data_file_is_noticed_whether_or_not_trials_are_added(run, tmp_path, seeds):
    file = tmp_path / "gain.npy"
    sweep = functools.partial(small, algorithm=lambda A, y: greedy(A, y, np.load(file)))
    np.save(file, 1)
    run(sweep(12))
    np.save(file, 0)
    before = snapshot(tmp_path)
    with pytest.raises(StoreError, match=r"no longer come out the same.*a data file.*--redo"):
        run(sweep(seeds))
    assert snapshot(tmp_path) == before


def test_a_changed_environment_is_noticed(here, monkeypatch):
    sweep = functools.partial(small, algorithm=lambda A, y: greedy(A, y, int(os.environ["GAIN"])))
    monkeypatch.setenv("GAIN", "1")
    wl1lab.run(sweep(2), "s.zarr", workers=1, progress=False)
    monkeypatch.setenv("GAIN", "0")
    with pytest.raises(StoreError, match="no longer come out the same"):
        wl1lab.run(sweep(3), "s.zarr", workers=1, progress=False)


def test_a_wrapped_partial_is_known_by_its_arguments(run):
    def named(gain):
        return functools.update_wrapper(functools.partial(greedy, gain=gain), greedy)

    run(small(4, named(1)))
    with pytest.raises(StoreError, match="--redo 'greedy'"):
        run(small(5, named(0)))


def test_a_value_that_touches_one_trial_in_hundreds_is_noticed_and_a_cache_is_not(run):
    memo = {}

    def mine(A, y):
        gain = memo.setdefault(A.shape, 1)
        return greedy(A, y, gain * (y[0] != mine.spoilt))

    mine.spoilt = None
    run(small(100, mine))
    mine(np.eye(7), np.ones(7))
    assert (run(small(101, mine)).status == 1).all()
    mine.spoilt = small(algorithm="omp").trial("omp", 2, 77).instance.y[0]
    with pytest.raises(StoreError, match="m=28, seed 77"):
        run(small(102, mine))


def test_checking_reruns_only_a_few_trials(run, tmp_path):
    log = tmp_path / "calls"

    def logged(A, y):
        with log.open("a") as file:
            file.write(".")
        return greedy(A, y)

    run(small(100, logged))
    run(small(101, logged))
    assert 303 < len(log.read_text()) <= 303 + 12


def test_new_values_of_an_option_do_not_let_an_edit_in(run, here):
    (here / "study.py").write_text(STUDY.format(1))
    run(small(4, ["omp", {"name": "study.py:mine", "eps": [1, 3]}]))
    (here / "study.py").write_text(STUDY.format(0))
    edited = small(4, {"name": "study.py:mine", "eps": 2})
    with pytest.raises(StoreError, match=r"other code.*--redo 'study.py:mine'"):
        run(edited)
    with pytest.raises(StoreError, match=r"eps=3"):
        run(edited, redo="study.py:mine(eps=1)")
    both = run(small(4, {"name": "study.py:mine", "eps": 1, "label": "second"}))
    assert both.recovered.any(["cell", "seed"]).values.tolist() == [1, 1, 1, 0]
    data = run(edited, redo="study.py:mine")
    assert (data.status == 1).all()
    assert data.recovered.any(["cell", "seed"]).values.tolist() == [1, 0, 0, 0, 0]


def test_redo_takes_a_function_for_all_its_labels(run):
    algorithms = ["omp", {"name": greedy, "gain": [1, 2], "label": "g"}]
    run(small(2, algorithms))
    assert run(small(2, algorithms), redo=greedy).run.min(["cell", "seed"]).values.tolist() == [
        0,
        1,
        1,
    ]
    with pytest.raises(SweepError, match="cannot redo 'htp'"):
        run(small(2, algorithms), redo="htp")


def test_a_redo_from_a_smaller_sweep_replaces_every_trial(run):
    run(small(30, {"name": "htp", "label": "a"}))
    other = {"name": "omp", "label": "a"}
    assert_same_results(run(small(2, other, m=20), redo="a"), run(small(30, other), "fresh.zarr"))


def test_an_interrupted_redo_is_completed_by_the_same_sweep(run, monkeypatch):
    run(small(30, {"name": "htp", "label": "a"}))
    other = {"name": "omp", "label": "a"}
    with monkeypatch.context() as patch:
        patch.setattr(gathering.Gatherer, "fill", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            run(small(2, other, m=20), redo="a")
    assert_same_results(run(small(2, other, m=20)), run(small(30, other), "fresh.zarr"))


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ({"seeds": 50_000_000, "algorithm": "omp", "m": 20}, "exceed the limit"),
        ({"algorithm": {"name": lambda A, y: 1 / 0, "label": "omp"}}, "ZeroDivisionError"),
        ({"algorithm": "omp"}, "whose arrays, matrix or signals this sweep lacks"),
    ],
)
def test_a_redo_that_cannot_be_carried_out_erases_nothing(run, tmp_path, sweep, words):
    matrices = ["gaussian", np.eye(40)] if "lacks" in words else "gaussian"
    run(small(algorithm="omp", m=[12, 16, 20, 24, 28], matrix=matrices))
    before = snapshot(tmp_path)
    with pytest.raises(SweepError, match=words):
        run(small(**sweep), redo="omp")
    assert snapshot(tmp_path) == before


def test_a_dry_run_says_what_a_redo_would_erase(run, here):
    run(small(20))
    (here / "s.toml").write_text(SWEEP)
    before = snapshot(here)
    said = cli(
        "run", "s.toml", "--store", "store.zarr", "--dry-run", "--redo", "basis_pursuit"
    ).stdout
    assert "erase and replace the 60 trials of basis_pursuit" in said
    assert "60 trials to run" in said
    refused = cli("run", "s.toml", "--store", "store.zarr", "--dry-run", "--backend", "cvxpy")
    assert (refused.exit_code, "other backend" in refused.stderr) == (2, True)
    assert snapshot(here) == before


def test_a_built_in_algorithm_gains_further_values_of_an_option(run):
    run(small(2, {"name": "irl1", "p": 0.5}))
    assert (
        run(small(2, {"name": "irl1", "p": 0.25}, {"backend": "cvxpy"}, m=12)).planned.sum()
    ) == 8


def test_a_mended_value_replaces_its_errors_unasked(run):
    def mine(A, y):
        return greedy(A, y, 1 / mine.divisor)

    mine.divisor = 0
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        run(small(2, mine))
    mine.divisor = 1
    assert (run(small(2, mine)).status == 1).all()


def test_a_measures_changed_value_is_noticed_in_other_algorithms_and_names_the_measure(run):
    def size(estimate):
        return size.unit * np.abs(estimate).sum()

    size.unit = 1
    run(small(2, "omp", {"measures": size}))
    size.unit = 2
    with pytest.raises(StoreError, match="--redo 'size'"):
        run(small(2, "htp", {"measures": size}))
