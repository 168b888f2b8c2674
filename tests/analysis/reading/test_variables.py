"""Measures that are no verdicts, legends, and the Dataset in plain xarray."""

import pickle

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from simulated import dataset
from support import small

from wl1lab import analysis
from wl1lab.analysis import AnalysisError, internal

INF, NAN = np.inf, np.nan


@pytest.fixture
def data():
    """Two exact recoveries, a win, a win over divergence, both diverged, and a tie's loss."""
    values = {
        "recovered": [[1, 1, 0, 0, 0], [1, 0, 0, 0, 1]],
        "relative_error": [[1e-16, 1e-15, 0.9, INF, 0.3], [1e-9, 0.2, INF, INF, 0]],
        "misses": [[0, 0, 3, NAN, 1], [0, 1, NAN, NAN, 0]],
        "support_size": [[1, 1, 0, NAN, 1], [1, 0, NAN, NAN, 1]],
        "diverged": [[0, 0, 0, 1, 0], [0, 0, 1, 1, NAN]],
        "tied": [[0, 0, 0, 0, 1], [NAN] * 5],
    }
    return dataset(m=[5], **{k: np.array(v, "f4")[:, None] for k, v in values.items()})


def axes():
    return Figure().subplots()


@pytest.mark.parametrize(
    ("variable", "score"),
    [("relative_error", (2, 1)), ("misses", (2, 1)), ("recovered", (1, 1)), ("diverged", (1, 0))],
)
def test_the_better_value_wins_and_rounding_ties(data, variable, score):
    found = analysis.compare(data, "b", variable).squeeze()
    assert (found.wins, found.losses) == score


def test_a_measure_without_a_direction_needs_one(data):
    with pytest.raises(AnalysisError, match="support_size"):
        analysis.compare(data, "b", "support_size")
    assert analysis.compare(data, "b", "support_size", better="larger").wins.item() == 1


@pytest.mark.parametrize("variable", ["relative_error", "tied", "support_size"])
def test_a_measure_is_no_verdict_even_if_it_is_all_0_or_1(data, variable):
    for function in (analysis.recovery, analysis.transitions):
        with pytest.raises(AnalysisError, match=f"{variable} is a measure"):
            function(data.sel(algorithm=["a"]), variable)
    with pytest.raises(AnalysisError, match=f"{variable} is a measure"):
        analysis.shifts(data, "b", variable)


def test_a_verdict_of_ones_own_works(data):
    own = data.assign(close=data.relative_error < 0.25)
    assert analysis.recovery(own, "close").successes.values.ravel().tolist() == [2, 3]
    assert analysis.plot_recovery(own, "close", ax=axes()).containers[1][0].get_ydata() == [0.6]


def test_diverged_and_tied_trials_are_counted_among_the_failures(data):
    counts = analysis.recovery(data).squeeze()
    assert counts.probability.values.tolist() == [0.4, 0.4]
    assert (counts.diverged.values.tolist(), counts.tied.values.tolist()) == ([1, 2], [1, 0])
    assert "Among the failures: 3 diverged, 1 tied." in internal.remarks(
        data, "recovered", analysis.recovery(data), theory=False
    )
    old = data.drop_vars(["diverged", "tied"])
    for store, full, last in ((data, False, "tied"), (old, False, "high"), (old, True, "exact")):
        assert (
            internal.summary_table(
                store, "recovered", analysis.recovery(store), theory=False, full=full
            ).columns[-1]
            == last
        )


@pytest.mark.filterwarnings("error")
def test_a_mean_hides_no_divergence(data):
    for variable in ("relative_error", "misses"):
        ax = analysis.plot_mean(data, variable, ax=axes())
        assert np.isnan(np.array(ax.containers[0][0].get_ydata(), float)).all()
        assert "infinite mean" in ax.get_xlabel().replace("\n", " ")
    ax = analysis.plot_mean(data, "support_size", ax=axes())
    assert ax.containers[0][0].get_ydata() == [0.75]
    assert "left out: 3" in ax.get_xlabel().replace("\n", " ")


def legend(names, algorithms="ab"):
    data = dataset(np.ones((2, 4, 3)), [5, 6, 5, 6]).assign_coords(k=("cell", [1, 1, 2, 2]))
    part = data.sel(algorithm=list(algorithms))
    ax = analysis.plot_recovery(part, theory=False, names=names, ax=axes())
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_names_go_to_their_curves(data):
    assert legend({"b": "B", "a, k = 2": "two"}) == ["a, k = 1", "two", "B, k = 1", "B, k = 2"]
    assert legend(iter(["one", "two"]), "b") == ["one", "two"]
    ax = analysis.plot_recovery(data.sel(algorithm="a"), theory=False, names="Mine", ax=axes())
    assert ax.get_legend_handles_labels()[1] == ["Mine"]


@pytest.mark.parametrize("names", ["four", {"c": "C"}, ["a", "b"], list("abcde"), set("abcd")])
def test_names_that_fit_no_curves_are_refused(names):
    with pytest.raises(AnalysisError, match="names"):
        legend(names)


def test_everyday_xarray(run, here):
    noise = np.linspace(0.1, 0.5, 5)
    data = run(small(3, ["omp", "htp"], m=[12, 30], noise_std=noise, matrix=["gaussian", "dct"]))
    errors = data.relative_error.mean("seed")
    assert errors.idxmin("algorithm").values.tolist() == errors.to_pandas().idxmin().tolist()
    assert analysis.recovery(data).high.idxmax("algorithm").size == 20
    assert analysis.select(data, noise_std=slice(0.3, 0.3)).sizes["cell"] == 4
    assert analysis.recovery(data.isel(seed=1)).trials.values.tolist() == [[1] * 20] * 2
    cube = analysis.cube(data)
    assert noise[2] != 0.3
    for copy in (cube, cube.mean("seed").isel(noise_std=[1, 2]), pickle.loads(pickle.dumps(cube))):
        for label in (0.3, noise[2], [0.3], slice(0.25, 0.3)):
            assert copy.sel(noise_std=label).noise_std.item() == noise[2]
    with pytest.raises(KeyError):
        cube.sel(noise_std=0.3001)
    assert analysis.cube(analysis.transitions(data)).m50.sel(noise_std=0.3, matrix="dct").size == 2
    with pytest.raises(AnalysisError, match="cube last"):
        analysis.recovery(cube)
    data.to_netcdf("copy.nc")
    xr.testing.assert_equal(xr.load_dataset("copy.nc"), data)
