"""Penalty rules and radii in a sweep, against their definitions."""

import numpy as np
import pytest
from sklearn.linear_model import lasso_path
from support import cli, small

from wl1lab import Sweep, SweepError, analysis, run_trial, solvers

NOISY = {"snr_db": 20, "amplitudes": "gaussian", "scaling": "sqrt_m"}


def trial(name, problem=NOISY, **options):
    return run_trial({"name": name, **options}, 80, 6, 40, 0, **problem)


def misfit(trial):
    return np.linalg.norm(trial.instance.y - trial.instance.A @ trial.estimate)


@pytest.mark.parametrize("name", ["basis_pursuit", "bpdn", "irl1", "sdrl1"])
def test_a_radius_is_a_number_or_a_multiple_of_this_trials_noise(name):
    assert misfit(trial(name, radius=0.9)) == pytest.approx(0.9)
    found = trial(name, radius={"rule": "noise", "factor": 2})
    assert misfit(found) == pytest.approx(
        2 * np.linalg.norm(found.instance.y - found.instance.A @ found.instance.x)
    )
    assert misfit(trial(name, radius=0)) < 1e-9
    assert trial(name, {}, radius="noise").recovered


@pytest.mark.parametrize("name", ["lasso", "sqrt_lasso"])
def test_a_share_of_the_maximum_starts_where_the_first_entry_does(name):
    problem = NOISY | {"known": 2}
    sizes = [
        trial(name, problem, penalty={"rule": "max", "share": s}).record["support_size"]
        for s in (1, 1 - 1e-6)
    ]
    assert sizes == [2, 3]


def test_no_penalty_on_the_path_beats_the_least_error_which_says_that_it_knows_x():
    best, validated = (trial("lasso", penalty=rule) for rule in ("least_error", "cv"))
    A, y, x = best.instance.A, best.instance.y, best.instance.x
    errors = np.linalg.norm(
        lasso_path(A, y, alphas=np.geomspace(1e-4, 0.1, 300), tol=1e-10, max_iter=10**5)[1].T - x,
        axis=1,
    )
    assert best.record["relative_error"] == pytest.approx(
        errors.min() / np.linalg.norm(x), rel=3e-3
    )
    assert validated.record["penalty"] == solvers.cross_validated_penalty(A, y)
    rules = ["cv", "least_error", {"rule": "max", "share": [0.1, 0.2]}, 3]
    sweep = small(algorithm={"name": "lasso", "penalty": rules})
    shown = ["cv(folds=5)", "least_error knowing x", "max(share=0.1)", "max(share=0.2)", "3"]
    assert sweep.labels == [f"lasso(penalty={text})" for text in shown]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": "irl1", "penalty": 1, "radius": 1}, "a penalty or a radius"),
        ({"name": "lasso", "radius": 1}, "unknown key 'radius'"),
        ({"name": "basis_pursuit", "radius": -1}, "radius = -1"),
        ({"name": "basis_pursuit", "radius": "cv"}, "unknown rule 'cv'"),
        ({"name": "lasso", "penalty": "max"}, "share is missing"),
        ({"name": "lasso", "penalty": {"rule": "cv", "share": 1}}, "unknown key 'share'"),
        ({"name": "lasso", "penalty": {"rule": "cv", "folds": 13}}, "13 folds"),
        ({"name": "sqrt_lasso", "penalty": "cv"}, "unknown rule 'cv'"),
    ],
)
def test_a_bad_rule_is_refused(options, words):
    with pytest.raises(SweepError, match=words):
        small(algorithm=options)


def test_solve_takes_a_radius(here):
    np.save("A.npy", np.eye(2)), np.save("y.npy", [3.0, 0])
    assert "x[0] = 2\n" in cli("solve", "A.npy", "y.npy", "--radius", 1).stdout
    np.save("A.npy", np.ones((2, 2)))
    result = cli("solve", "A.npy", "y.npy", "--radius", 1)
    assert (result.exit_code, "infeasible" in result.stdout) == (1, True)


def test_errors_under_a_noise_constraint_agree_with_an_independent_implementation(run):
    """Mean dB over 400 trials by SPAMS, with standard errors of at most 0.16."""
    problem = {"n": 500, "k": 40, "m": 120, "known": 28, "wrong": 12, "known_weight": [0.1, 0.5, 1]}
    algorithm = {"name": "basis_pursuit", "radius": {"rule": "noise"}}
    data = run(Sweep(seeds=100, problem=problem | NOISY | {"snr_db": 26}, algorithm=algorithm))
    decibels = 20 * np.log10(data.relative_error[0].values)
    spread = np.hypot(decibels.std(axis=1) / 10, 0.16)
    assert (np.abs(decibels.mean(axis=1) - [-19.73, -18.19, -9.75]) < 3 * spread).all()
    assert analysis.cells(data)[0]["snr_db"] == 26


@pytest.mark.parametrize(
    ("penalty", "keys", "seeds"),
    [
        ("cv", {"m": 12, "vectors": 3}, [0]),
        ("least_error", {"m": 20, "vectors": 2, "scaling": "sqrt_m", "amplitudes": "binary"}, [0]),
        ("least_error", {"m": 20}, [0, 1, 2]),
    ],
)
def test_a_rule_follows_a_curved_path_down_to_the_noiseless_signal(penalty, keys, seeds):
    problem = {"n": 32, "k": 4, "complex": True, **keys}
    sweep = Sweep(seeds=3, problem=problem, algorithm={"name": "lasso", "penalty": penalty})
    for seed in seeds:
        assert sweep.trial(sweep.labels[0], 0, seed).record["relative_error"] < 1e-5
