"""The maps of the plane, on stores whose true curves and times are known."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.collections import PolyCollection
from support import cli, rows

from wl1lab import Sweep, analysis
from wl1lab.pipeline.sweeps.prediction import outline

# Each algorithm's critical k/m, and its seconds at k = 1.
TRUTH = {"omp": (0.22, 1.0), "amp": (0.42, 5.0), "basis_pursuit": (0.62, 5.5), "oracle": (9, 0.1)}
TENTHS = {"start": 0.1, "stop": 0.9, "step": 0.1}
GRIDS = {
    "ratios": {"delta": [0.2, 0.5, 0.8], "rho": TENTHS},
    "columns": {"m": [40, 100, 160], "k": {"rule": "ratio", "values": TENTHS, "of": "m"}},
    "rows": {"k": [10, 20, 30], "m": range(12, 200, 4)},
    "rows of rho": {"rho": [0.3, 0.5], "delta": TENTHS},
    "a counted known set": {"delta": [0.2, 0.5], "rho": TENTHS, "known": 2, "hidden": True},
}


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def imagined(problem, seeds=40, algorithms=tuple(TRUTH)):
    """A store in which the times grow as k, and each curve is a level line."""
    data = outline(Sweep(seeds=seeds, problem={"n": 200} | problem, algorithm=list(algorithms)))
    rng, dims = np.random.default_rng(0), ("algorithm", "cell", "seed")
    critical, cost = np.array([TRUTH[name] for name in algorithms]).T[..., None, None]
    k, m = data.k.values[:, None], data.m.values[:, None]
    luck = rng.standard_normal((2, len(algorithms), len(k), seeds))
    recovered = k / m < critical * (1 + 0.06 * luck[0])
    return (
        data.assign(
            recovered=(dims, recovered.astype(float)),
            seconds=(dims, cost * k * np.exp(0.1 * luck[1])),
            status=(dims, np.ones(recovered.shape, int)),
            planned=(dims[:2], np.full(recovered.shape[:2], seeds)),
        )
        .assign_coords(seed=range(seeds))
        .assign_attrs(runs="[]")
    )


def curves_in(ax):
    return {item.get_label(): item.lines[0] for item in ax.containers}


def winners(found, mark="fastest"):
    return np.where(found[mark].any("algorithm"), found[mark].idxmax("algorithm"), "")


@pytest.mark.parametrize("grid", ["ratios", "columns", "rows"])
def test_the_curves_lie_where_they_should_and_say_who_is_told_what(grid):
    ax = analysis.plot_transitions(imagined(GRIDS[grid]))
    drawn = curves_in(ax)
    styles = {name: line.get_linestyle() for name, line in drawn.items()}
    assert styles == {
        "omp, told k": "--",
        "amp": "-",
        "basis_pursuit": "-",
        "oracle, knowing x": ":",
    }
    for line, (critical, _) in list(zip(drawn.values(), TRUTH.values(), strict=True))[:3]:
        assert line.get_ydata() == pytest.approx([critical] * 3, abs=0.04)
    assert sum(line.get_gid() == "interval" for line in ax.lines) == 2 * 3 * 3
    assert sum(line.get_marker() == "^" and len(line.get_xdata()) == 1 for line in ax.lines) == 3
    (threshold,) = (line for line in ax.lines if line.get_gid() == "threshold")
    assert np.interp(0.5, *threshold.get_data()) == pytest.approx(0.3857, abs=1e-3)


def test_a_known_set_is_named_and_has_its_own_threshold():
    data = imagined(GRIDS["ratios"] | {"known_fraction": [0, 0.5]}, algorithms=["basis_pursuit"])
    ax = analysis.plot_transitions(data)
    assert ["told part of the support" in name for name in curves_in(ax)] == [False, True]
    _, own = (line for line in ax.lines if line.get_gid() == "threshold")
    assert np.interp(0.4172952, *own.get_data()) == pytest.approx(0.2 / 0.4172952, abs=1e-3)
    assert len(analysis.plot_fastest(data).figure.axes) == 2
    with pytest.raises(analysis.AnalysisError, match="of known fraction = 0; known"):
        analysis.plot_fastest(data, ax=ax)


def test_the_threshold_is_that_of_the_problems_blocks_or_is_left_out():
    def lines(plot, **keys):
        data = imagined(GRIDS["ratios"] | keys, algorithms=["basis_pursuit"])
        return [line.get_data() for line in plot(data).lines if len(line.get_xdata()) > 50]

    for plot in analysis.plot_transitions, analysis.plot_fastest, analysis.plot_phase_diagram:
        ((alpha, rho),) = lines(plot, complex=True, vectors=2)
        assert np.interp(0.418378, alpha, rho) == pytest.approx(0.2 / 0.418378, abs=1e-3)
        assert (alpha * rho).min() * 200 >= 10
        assert not lines(plot, vectors=2, amplitudes="binary")


def test_a_released_store_also_says_who_is_told_k():
    data = imagined(GRIDS["ratios"])
    sweep = analysis.definition(data)
    for entry in sweep["algorithms"].values():
        entry.pop("facts", None)
    ax = analysis.plot_transitions(data.assign_attrs(sweep=json.dumps(sweep)))
    assert [name for name in curves_in(ax) if "told" in name] == ["omp, told k"]


@pytest.mark.parametrize("grid", GRIDS)
def test_the_fastest_that_succeeds_wins_and_a_close_race_is_not_clear(grid):
    data = imagined(GRIDS[grid])
    found, rho = analysis.fastest(data), (data.k / data.m).values
    for low, high, best, clear in [
        (0, 0.2, "omp", "omp"),
        (0.25, 0.38, "amp", ""),
        (0.47, 0.57, "basis_pursuit", "basis_pursuit"),
        (0.68, 9, "", ""),
    ]:
        inside = (low <= rho) & (rho <= high)
        assert set(winners(found)[inside]) <= {best}
        assert set(winners(found, "clear")[inside]) <= {clear}
    assert not found.contends[:, rho > 0.68].any()
    ax = analysis.plot_fastest(data)
    assert "Left out for knowing x: oracle" in " ".join(ax.get_xlabel().split())
    tiles = next(item for item in ax.collections if isinstance(item, PolyCollection)).get_paths()
    points = np.c_[data.m / data.n, rho]
    assert all(tile.contains_point(point) for tile, point in zip(tiles, points, strict=True))


def test_trials_without_a_verdict_neither_win_nor_fail():
    data = imagined(GRIDS["ratios"], algorithms=["omp", "amp"])
    lost = (data.algorithm == "omp") & data.rho.isin([0.1, 0.9]) & (data.seed >= 5)
    data = data.assign(status=xr.where(lost, 4, data.status).transpose(*data.status.dims))
    found = analysis.fastest(data)
    easy, hard = (analysis.select(found, rho=rho) for rho in (0.1, 0.9))
    assert set(winners(easy)) == {"amp"}
    assert not easy.clear.any()
    assert not hard.fastest.any()
    assert hard.contends.sel(algorithm="omp").all()
    ax = analysis.plot_fastest(data)
    assert "unclear if any succeeds" in ax.get_legend_handles_labels()[1]
    assert "210 timeout" in " ".join(ax.get_xlabel().split())


def test_a_cell_that_an_algorithm_skipped_is_read_from_its_neighbours():
    data = imagined(GRIDS["ratios"], algorithms=["amp", "basis_pursuit"])
    tried = (data.algorithm != "amp") | ~data.rho.isin([0.2, 0.6, 0.9])
    whole, part = (
        analysis.fastest(item)
        for item in (data, data.assign(status=data.status * tried, planned=data.planned * tried))
    )
    assert part.succeeds.equals(whole.succeeds)
    np.testing.assert_allclose(part.seconds, whole.seconds, rtol=0.08)


@pytest.mark.parametrize(
    ("problem", "axis"),
    [
        (GRIDS["ratios"], "rho"),
        (GRIDS["columns"], "k"),
        (GRIDS["rows"], "m"),
        (GRIDS["rows of rho"], "delta"),
        ({"m": [40, 80], "k": range(5, 40, 5)}, "m"),
        ({"m": 40, "k": range(5, 40, 5)}, "k"),
        ({"delta": [0.2, 0.4], "k": 10, "known": range(5)}, "m"),
    ],
)
def test_transitions_pick_the_axis_that_the_sweep_was_laid_out_along(problem, axis):
    data = imagined(problem)
    assert f"{axis}50" in analysis.transitions(data)
    assert axis not in analysis.shifts(data, "omp").coords


def test_the_report_of_a_search_has_the_maps_and_its_table_the_threshold(run, tmp_path):
    problem = {"n": 40, "delta": [0.3, 0.5, 0.7], "rho": {"rule": "adaptive", "precision": 0.2}}
    run(Sweep(problem=problem, algorithm=["basis_pursuit", "omp"]))
    store, page = tmp_path / "store.zarr", tmp_path / "r.html"
    assert cli("report", store, "--out", page).exit_code == 0
    assert "50% curves and the fastest algorithm" in page.read_text()
    table = rows(cli("summary", store, "--transitions", "--csv").stdout)
    assert float(table[1]["gaussian_threshold"]) == pytest.approx(0.3857, abs=1e-3)
    assert not table[4]["gaussian_threshold"]


def test_a_known_set_that_is_an_option_moves_its_own_threshold_along_k(run, tmp_path):
    algorithm = {"name": "basis_pursuit", "known_fraction": [0, 0.5]}
    problem = {"n": 60, "m": [25, 40], "k": [6, 12, 18, 24]}
    data = run(Sweep(seeds=3, problem=problem, algorithm=algorithm))
    options = "--transitions", "--along", "k", "--csv"
    table = rows(cli("summary", tmp_path / "store.zarr", *options).stdout)
    for row in table:
        share = float(row["gaussian_threshold"]) / 60
        needed = analysis.weak_threshold(share, known_fraction=float(row["known_fraction"]))
        assert 60 * needed == pytest.approx(float(row["m"]), abs=0.05)
    assert len(table) == 4
    assert analysis.plot_transitions(data).lines
