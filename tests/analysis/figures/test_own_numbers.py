"""Users' numbers, traces and criteria, in every analysis, the summary and the report."""

import numpy as np
import pytest
from click.testing import CliRunner
from simulated import dataset
from support import small

from wl1lab import analysis, solvers
from wl1lab.analysis.figures.style import new_figure
from wl1lab.pipeline.commands import reading


def axes():
    return new_figure()[1][0, 0]


def traced(*traces):
    data = dataset(np.ones((2, 1, len(traces))), [20])
    values = np.full((2, 1, len(traces), 6), np.nan)
    for seed, trace in enumerate(traces):
        values[1, 0, seed, : len(trace)] = trace
    return data.assign(path=((*data.status.dims, "path_step"), values))


def test_an_ended_trace_keeps_its_last_value():
    ax = analysis.plot_trace(traced([9, 1], [8, 4, 2], [7, 6, 6, 6, 5]), "path", ax=axes())
    solid, dotted = ax.lines
    assert (solid.get_label(), solid.get_ydata().tolist()) == ("b", [8, 4, 2])
    assert dotted.get_xydata().tolist() == [[2, 2], [3, 2], [4, 2]]  # The survivor alone has 6, 5.
    assert "left out: 3" in " ".join(ax.get_xlabel().split())
    assert ax.get_yscale() == "linear"


@pytest.mark.parametrize(("trace", "scale"), [([1, 1e-4, 0], "log"), ([1, 1e-4, -1], "linear")])
def test_the_axis_suits_the_values(trace, scale):
    assert analysis.plot_trace(traced(trace), "path", ax=axes()).get_yscale() == scale


def test_a_trace_and_a_number_are_not_mistaken():
    with pytest.raises(analysis.AnalysisError, match="use plot_trace"):
        analysis.plot_mean(traced([1]), "path", ax=axes())
    with pytest.raises(KeyError, match="they have path"):
        analysis.plot_trace(traced([1]), "recovered", ax=axes())


def greedy(A, y, k):
    path = [np.linalg.norm(y - A @ solvers.omp(A, y, k=j + 1).x) for j in range(k)]
    return {"x": solvers.omp(A, y, k=k).x, "fits": path[-1] < 1e-9, "path": path}


def misfit(estimate, A, y):
    return np.linalg.norm(A @ estimate - y)


def near(estimate, x):
    return np.linalg.norm(estimate - x) < 0.5


def test_everything_works_on_a_store_with_users_variables(run, tmp_path):
    loose = {"name": "relative_error", "tolerance": 1e-3, "label": "loose"}
    own = {"measures": [{"name": misfit, "better": "smaller"}], "extra_criteria": [near, loose]}
    run(small(8, ["basis_pursuit", greedy], own))
    data = run(small(10, ["basis_pursuit", greedy]))  # The last two seeds lack the user's scores.
    assert (analysis.recovery(data, "recovered_near").trials == 8).all()
    assert (analysis.compare(data, "greedy", "misfit").pairs == 8).all()
    assert not analysis.compare(data, "greedy", "fits").pairs.any()
    assert (
        analysis.cube(data)
        .path.sel(m=20)
        .equals(analysis.cube(analysis.select(data, m=20)).path.sel(m=20))
    )
    for part in data, data.isel(algorithm=1, cell=1), data.isel(seed=0), data.isel(path_step=0):
        for analyse in ("recovery", "transitions", "eta_summary", "eta_ranking", "collapse"):
            analysis.cube(getattr(analysis, analyse)(part))
        analysis.goodness_of_fit(part)
    assert analysis.plot_trace(data.isel(algorithm=1, cell=1, seed=0), "path", ax=axes()).lines
    assert "not run" not in analysis.plot_mean(data, "fits", ax=axes()).get_xlabel()

    def command(name, *words):
        result = CliRunner().invoke(name, [str(tmp_path / "store.zarr"), *words])
        assert result.exit_code == 0, result.exception
        return result.output

    for more in [], ["--transitions", "--theory"], ["--against", "greedy", "--csv"]:
        assert "48 of 60 trials" in command(reading.summary, "--criterion", "near", *more)
    assert "predicted" in command(reading.summary, "--criterion", "loose")
    assert "predicted" not in command(reading.summary, "--criterion", "near")
    command(reading.report, "--out", str(tmp_path / "page.html"))
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 4  # and the recovery curves
    assert all(f'alt="{name}, panel 1"' in page for name in ("misfit", "fits", "path"))
