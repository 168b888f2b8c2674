"""What one trial records, against values worked out here from its instance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from support import small

from wl1lab import Sweep, SweepError, analysis, predict, run_trial, solvers
from wl1lab.pipeline.trials.revisions import changes_since

THEORY = {"name": "lasso", "penalty": {"rule": "theory"}}


def is_sole_minimiser(A, x):
    """By HiGHS: x is optimal, and no feasible point of its norm has mass off its support."""
    split, n = {"A_eq": np.c_[A, -A], "b_eq": A @ x}, len(x)
    best = linprog(np.ones(2 * n), **split).fun
    off = linprog(-1.0 * np.tile(x == 0, 2), np.ones((1, 2 * n)), [best + 1e-10], **split).fun
    independent = np.linalg.matrix_rank(A[:, x != 0]) == np.count_nonzero(x)
    return best > np.abs(x).sum() - 1e-8 and off > -1e-6 and independent


@pytest.mark.parametrize(
    "problem", [{"matrix": "sparse", "m": 20}, {"matrix": "rademacher", "m": 9}]
)
def test_only_a_sole_minimiser_is_a_recovery(problem):
    sweep = small(k=2, **problem)
    trials = [sweep.trial("basis_pursuit", 0, seed) for seed in range(60)]
    truth = [is_sole_minimiser(trial.instance.A, trial.instance.x) for trial in trials]
    assert [trial.recovered for trial in trials] == truth
    assert 5 < sum(truth) < 55
    assert sum(trial.record["tied"] for trial in trials) > 5


def test_a_tie_fails_however_loose_the_criterion():
    loose = {"name": "relative_error", "tolerance": 1e9}
    for algorithm in "basis_pursuit", lambda A, y, weights: solvers.basis_pursuit(A, y, weights):
        trial = run_trial(algorithm, 40, 6, 8, 0, known=6, wrong=6, criterion=loose)
        assert (trial.record["tied"], trial.recovered) == (True, False)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_an_estimate_that_blows_up_has_failed(run, value):
    def unstable(A, y):
        return solvers.basis_pursuit(A, y).x if y[0] > 0 else np.full(40, value)

    data = run(small(40, unstable, {"extra_criteria": ["support"]}, k=2, m=30))
    counts, blown = analysis.recovery(data).squeeze(), np.isinf(data.relative_error)
    assert (counts.trials, counts.successes) == (40, 40 - blown.sum())
    assert 10 < blown.sum() < 30
    assert counts.diverged == (0 if np.isfinite(value) else blown.sum())
    assert data.recovered_support.equals(data.recovered)


@pytest.mark.parametrize("key", ["criterion", "extra_criteria"])
@pytest.mark.parametrize(
    ("algorithm", "problem"),
    [("omp", {"noise_std": 0.1}), ("irl1", {"noise_std": [0, 0.1]}), (lambda A, y: y @ A, {})],
)
def test_the_lemma_is_refused_where_no_lasso_is_solved(key, algorithm, problem):
    with pytest.raises(SweepError, match="lemma is about the built-in Lasso"):
        small(algorithm=algorithm, top={key: "lemma"}, **problem)


@given(st.floats(0.01, 2), st.integers(0, 100))
def test_thresholding_judges_the_shrunken_estimate(threshold, seed):
    def blurred(A, y, rng):
        return solvers.omp(A, y, k=3).x + 0.2 * rng.standard_normal(40)

    criterion = {"name": "thresholded", "threshold": threshold}
    trial = run_trial(blurred, 40, 3, 30, seed, criterion=criterion)
    kept = np.where(np.abs(trial.estimate) > threshold, np.sign(trial.estimate), 0)
    assert trial.recovered == np.array_equal(kept, trial.instance.x)


def test_each_meaning_of_eta_has_its_support():
    top = {"eta_supports": ["signal", "first_residual", "last_residual"]}
    problem = {"kind": "spectrum", "n": 60, "m": 20, "tau": 0.2}
    sweep, values = Sweep(seeds=1, problem=problem, algorithm="bprl1", **top), []
    for seed in range(5):
        trial = sweep.trial("bprl1", 0, seed)
        x, solves = trial.instance.x, trial.recovery.iterations
        for name, centre in zip(
            top["eta_supports"], (0, solves[0].centre, solves[-1].centre), strict=True
        ):
            if (on := x != centre).any():
                squares = solves[-1].weights ** 2
                off = np.sort(squares[~on])
                values.append(squares[on].mean() / off[[0, int(0.35 * len(off) + 1e-9)]])
                stored = trial.record[f"eta_{name}"], trial.record[f"eta_{name}_trimmed"]
                assert stored == pytest.approx(values[-1])
    assert len(np.unique(values)) > 20


@pytest.mark.parametrize("seed", range(4))
def test_two_stage_frees_the_largest_entries_or_a_random_set_as_good(seed):
    guessed, control = (
        run_trial({"name": "two_stage", "hint": hint}, 100, 25, 45, seed, amplitudes="gaussian")
        for hint in ("largest", "random")
    )
    first, second = guessed.recovery.iterations
    free, other = second.weights == 0, control.recovery.iterations[1].weights == 0
    assert (first.weights == 1).all()
    assert np.abs(first.estimate[free]).min() > np.abs(first.estimate[~free]).max()
    assert (free.sum(), other.sum()) == (25, 25)
    assert (
        np.count_nonzero(guessed.instance.x[free])
        == np.count_nonzero(guessed.instance.x[other])
        < 25
    )
    assert (free != other).any()


def test_a_users_solves_are_recorded_truly_or_not_at_all():
    def halved(A, y):
        first = solvers.weighted_lasso(A, y, penalty=0.1)
        return solvers.weighted_lasso(A, y, np.where(np.abs(first.x) > 0.5, 0.5, 1), penalty=0.2)

    record = run_trial(halved, 100, 5, 60, 0).record
    assert (record["eta"], record["penalty"]) == (0.25, 0.2)
    assert np.isnan(record["solves"])
    told = run_trial(lambda A, y: {"x": halved(A, y), "solves": 2}, 100, 5, 60, 0).record
    assert (told["eta"], told["solves"]) == (0.25, 2)


def test_a_users_seconds_are_those_of_the_call_alone(monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr("wl1lab.pipeline.user.functions.perf_counter", lambda: next(clock))
    monkeypatch.setattr("wl1lab.pipeline.user.functions._copy", lambda v: (next(clock), v)[1])
    assert run_trial(lambda A, y: y @ A, 40, 2, 20, 0).record["seconds"] == 1


def scaled(rng, n, k, m, noise_std, unit=1.0):
    A, x = rng.standard_normal((m, n)), np.r_[np.ones(k), np.zeros(n - k)]
    return {"A": unit * A, "y": unit * A @ x + noise_std * rng.standard_normal(m), "x": x}


@pytest.mark.parametrize("unit", [1e-4, 128**-0.5, 1, 300])
def test_the_theory_penalty_follows_the_units_of_the_matrix(unit):
    rows = np.random.default_rng(0).standard_normal((500, 256))
    usual = 0.1 * np.sqrt(18 * 128 * np.log(251))
    for problem in {"matrix": rows * unit}, {"kind": scaled, "unit": unit}:
        trial = run_trial(THEORY, 256, 5, 128, 0, noise_std=0.1 * unit, **problem)
        assert trial.recovered
        assert trial.record["penalty"] == pytest.approx(
            usual * unit * np.sqrt(np.mean(trial.instance.A**2))
        )


def test_each_trial_stores_its_penalty():
    def penalty(algorithm, k=3, **problem):
        return run_trial(algorithm, 40, k, 30, 0, **problem).record["penalty"]

    assert penalty("lasso", noise_std=0.1) == pytest.approx(0.1 * np.sqrt(18 * 30 * np.log(37)))
    assert penalty({"name": "irl1", "penalty": 2}) == 2
    assert penalty("cbir", None, kind="spectrum") == pytest.approx(0.05)
    assert penalty("basis_pursuit") == 0
    assert np.isnan(penalty("omp"))


@pytest.mark.parametrize("name", ["lasso", "irl1"])
@pytest.mark.parametrize(
    "problem", [{"amplitudes": ["signs", "gaussian"]}, {"signals": np.eye(40)}, {"kind": scaled}]
)
def test_unequal_nonzeros_must_name_their_penalty(name, problem):
    with pytest.raises(SweepError, match="made for nonzeros of one size"):
        small(algorithm=name, noise_std=0.1, **problem)
    assert small(algorithm=THEORY | {"name": name}, noise_std=0.1, **problem).labels == [name]


@pytest.mark.parametrize(
    ("penalty", "problem", "drawn"),
    [
        ({"rule": "theory"}, {}, True),
        (5, {}, False),
        ({"rule": "theory", "phi": 1}, {}, False),
        ({"rule": "theory"}, {"amplitudes": "gaussian"}, False),
        ({"rule": "theory"}, {"amplitude": 0.3}, False),
    ],
)
def test_the_lassos_threshold_is_given_only_where_it_is_near_the_transition(
    penalty, problem, drawn
):
    threshold = 20 * np.log(502)
    sizes = {"n": 512, "k": 10, "m": [round(threshold / 1.15), round(threshold * 1.15)]}
    algorithm = {"name": "lasso", "penalty": penalty}
    found = predict(small(1, algorithm, noise_std=0.5, **sizes, **problem)).squeeze()
    assert bool(found.probability[0] < 0.5 < found.probability[1]) == drawn
    assert found.threshold[0].item() == pytest.approx(threshold if drawn else np.nan, nan_ok=True)


@pytest.mark.parametrize("wrong", [0, 16])
def test_rounding_in_a_wrongly_known_block_is_no_false_positive(wrong):
    problem = {"n": 192, "k": 72, "m": 120, "block": 4, "known": 56, "wrong": wrong}
    sweep = Sweep(seeds=4, problem=problem, algorithm="basis_pursuit")
    records = [sweep.trial("basis_pursuit", 0, seed).record for seed in range(4)]
    assert [(r["recovered"], r["support_size"]) for r in records] == [(True, 72)] * 4
    stored = sweep.definition, sweep.definition.algorithms[0], sweep.cells[0]
    assert bool(changes_since({"version": "0.3.0"}, *stored)) == (wrong > 0)
