"""Trials that are run together store what each would alone."""

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import wl1lab
from wl1lab import analysis, solvers
from wl1lab.analysis.reading.options import is_warm
from wl1lab.pipeline.problems.instances import digest, generator
from wl1lab.pipeline.problems.streams import streams
from wl1lab.pipeline.running.task import Batch, Trials
from wl1lab.pipeline.trials.calls.warmth import may_start_warm
from wl1lab.pipeline.trials.trial import Setting
from wl1lab.solvers.conic import engine

BINARY = ["bprl1", "cbir", "irl1", "isd", "box_l1", "omp", {"name": "bprl1", "max_solves": 2}]


def together_and_alone(sweep):
    """Some of the sweep's trials, with gaps as a resumed run has them."""
    shape = len(sweep.cells), sweep.seeds, len(sweep.labels)
    places = np.indices(shape, np.int32).reshape(3, -1).T[:, [2, 0, 1]]
    places = places[np.random.default_rng(0).random(len(places)) < 0.9]
    work = Trials(sweep.definition, dict(enumerate(sweep.definition.algorithms)))
    results = work(Batch(places, dict(enumerate(sweep.cells))), lambda index: True)
    assert not results.messages
    records = [sweep.trial(sweep.labels[a], c, s).record for a, c, s in places.tolist()]
    assert (results.columns.pop("seconds") > 0).all()
    for name, column in results.columns.items():
        yield column, np.array([record.get(name, np.nan) for record in records], column.dtype)


def test_the_streams_are_numpys():
    key, seeds = digest({"any": 1}), [0, 1, 77, 2**31, 2**32 - 1]
    for seed, rng in zip(seeds, streams(key, seeds), strict=True):
        numpys = generator(key, seed)
        assert_array_equal(rng.permutation(6), numpys.permutation(6))
        assert_array_equal(rng.random(3), numpys.random(3))


@pytest.mark.parametrize(
    "keys",
    [
        {"n": [16, 17, 33, 150], "m": 14},
        {"n": 24, "m": 12, "scaling": ["sqrt_m", "unit_columns"], "same_signal": [False, True]},
        {"n": 16, "m": 4, "matrix": ["rademacher", "hadamard"]},  # Many solves are tied.
    ],
)
def test_a_series_has_the_bits_of_single_trials(keys):
    problem = {"kind": "spectrum", **keys}
    sweep = wl1lab.Sweep(seeds=7, problem=problem, algorithm=BINARY, eta_supports="last_residual")
    settings = (Setting(sweep.definition, a, sweep.cells[0]) for a in sweep.definition.algorithms)
    assert [bool(setting.recipe) for setting in settings].count(False) == 1
    for together, alone in together_and_alone(sweep):
        assert_array_equal(together, alone)


@pytest.mark.parametrize("matrix", ["gaussian", "sparse"])
@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "lasso", "penalty": {"rule": "max", "share": [0.01, 0.5, 0.1, 1]}},
        {"name": "lasso", "penalty": 0.3, "known_weight": [0, 0.5, np.inf, 1], "nonnegative": True},
        {"name": "sqrt_lasso", "penalty": [0.1, 5, 2]},
        {"name": "basis_pursuit", "radius": [0.1, 0, 1], "known_weight": [0, 1]},
    ],
)
def test_swept_values_agree_with_solves_from_scratch(algorithm, matrix):
    problem = {"n": 50, "k": 6, "m": [12, 30], "known": 3, "wrong": 2, "noise_std": 0.05}
    sweep = wl1lab.Sweep(seeds=4, problem=problem | {"matrix": matrix}, algorithm=algorithm)
    for together, alone in together_and_alone(sweep):
        assert_allclose(together, alone, rtol=1e-6)


KNOWN = {"known_weight": [0.5, 0, 1, 0.2]}
PENALTIES = {"name": "lasso", "penalty": {"rule": "max", "share": [0.02, 1, 0.3, 0.1]}}
EXACT = {"name": "basis_pursuit", **KNOWN}


@pytest.mark.parametrize(
    ("keys", "algorithm"),
    [
        ({"block": 2, "noise_std": 0.05}, PENALTIES | {"ignore_blocks": [False, True]}),
        ({"complex": True, "m": 104, "noise_std": 0.05}, EXACT | {"radius": "noise"}),
        ({"vectors": 2, "noise_std": 0.05}, {"name": "sqrt_lasso", "penalty": 2, **KNOWN}),
        ({"complex": True, "m": [10, 30]}, EXACT),
        ({"matrix": "fourier", "n": 1024, "m": 96}, EXACT),  # It is never formed.
        ({"m": [14, 30]}, EXACT),
        ({"matrix": "hadamard", "m": [12, 24]}, EXACT),  # From here on, many solves are tied.
        ({"matrix": "hadamard", "m": 6, "complex": True}, PENALTIES),
        ({"matrix": "expander", "degree": 1, "m": 30, "complex": True}, EXACT),
    ],
)
def test_no_batching_changes_a_structured_or_exact_trial(keys, algorithm):
    problem = {"n": 256, "k": 6, "m": 30, "known": 4, "wrong": 2} | keys
    sweep = wl1lab.Sweep(seeds=2, problem=problem, algorithm=algorithm, measures=["support_size"])
    for together, alone in together_and_alone(sweep):
        assert_allclose(together, alone, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("algorithm", [PENALTIES, EXACT])
def test_the_second_engine_solves_only_the_first_value_afresh(algorithm, monkeypatch):
    solves, solve = [], engine.solve
    monkeypatch.setattr(engine, "solve", lambda *given: solves.append(given) or solve(*given))
    problem = {"n": 60, "k": 4, "m": 30, "known": 2, "complex": True}
    algorithm = algorithm | {"penalty": [1, 3, 2]} if "penalty" in algorithm else algorithm
    sweep = wl1lab.Sweep(seeds=1, problem=problem, algorithm=algorithm)
    places = np.array([(label, 0, 0) for label in range(len(sweep.labels))], np.int32)
    work = Trials(sweep.definition, dict(enumerate(sweep.definition.algorithms)))
    assert not work(Batch(places, dict(enumerate(sweep.cells))), lambda index: True).messages
    assert len(solves) == 1


@pytest.mark.parametrize(
    ("penalties", "measures", "warm"),
    [([1, 2, 3], [], 2), ([1, 2], [], 0), ([1, 2, 3], "seconds", 0)],
)
def test_a_solve_starts_warm_unless_times_are_compared(penalties, measures, warm, monkeypatch):
    starts, solve = [], solvers.convex.solve

    def watched(program, weights, backend, warmth):
        starts.append(warmth.x is not None)
        return solve(program, weights, backend, warmth)

    monkeypatch.setattr(solvers.convex, "solve", watched)
    problem, algorithm = {"n": 50, "k": 6, "m": 30}, {"name": "lasso", "penalty": penalties}
    sweep = wl1lab.Sweep(seeds=1, problem=problem, algorithm=algorithm, measures=measures)
    list(together_and_alone(sweep))
    assert sum(starts) == warm


def test_warm_times_are_marked_until_they_are_replaced(client, tmp_path):
    store, problem = tmp_path / "s.zarr", {"n": 40, "k": [2, 3], "m": [30, 36]}

    def run(penalties, redo=(), **keys):
        algorithm = [{"name": "lasso", "penalty": penalties}, "omp"]
        sweep = wl1lab.Sweep(seeds=8, problem=problem, algorithm=algorithm, **keys)
        return wl1lab.run(sweep, store=store, client=client, redo=redo)

    def cautions(data):
        axes = analysis.plot_mean(data, "seconds"), analysis.plot_fastest(data)
        return [any("warm" in t.get_text() for t in ax.figure.findobj(Text)) for ax in axes]

    assert cautions(run([1e-4, 1e-5])) == [False, False]
    data = run(penalties := [1e-4, 1e-5, 2e-5, 3e-5])
    assert is_warm(data) == [False, False, False, True, True]
    assert cautions(data) == [True, True]
    high = analysis.fastest(data)["high"]
    assert np.isfinite(high[:3]).all()
    assert np.isinf(high[3:]).all()
    wl1lab.merge([store], tmp_path / "merged.zarr")
    assert is_warm(wl1lab.open_store(tmp_path / "merged.zarr")) == is_warm(data)
    assert any(is_warm(run(penalties, measures=["seconds"])))
    assert not any(is_warm(run(penalties, ["lasso"], measures=["seconds"])))


@pytest.mark.parametrize(("weights", "warm"), [(0.5, False), ([0.2, 0.5], True)])
def test_a_single_algorithm_is_warm_only_along_a_weight(weights, warm):
    problem = {"n": 40, "k": 4, "m": [20, 30], "known": 2, "known_weight": weights}
    sweep = wl1lab.Sweep(seeds=1, problem=problem, algorithm={"name": "lasso", "penalty": 1})
    assert may_start_warm(sweep.definition, sweep.definition.algorithms[0], sweep.cells) is warm
