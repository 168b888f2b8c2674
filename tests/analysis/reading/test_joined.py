"""The analysis of Datasets that users have renamed, joined, masked or given a verdict."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from support import small

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import internal

pytestmark = pytest.mark.filterwarnings("ignore:In a future version of xarray")
LASSO = {"name": "lasso", "penalty": [0.01, 0.1]}


@pytest.fixture(scope="module")
def data(client, tmp_path_factory):
    sweep = small(algorithm=["basis_pursuit", "omp", LASSO], m=[12, 16, 20, 28])
    return wl1lab.run(sweep, tmp_path_factory.mktemp("joined") / "s.zarr", client, progress=False)


def apart(data, **part):
    """As if it came from a store of its own."""
    part = data.isel(part)
    return part.assign_coords(cell=np.arange(part.sizes["cell"]))


def everything(data, variable="recovered"):
    first = internal.labels(data)[0]
    analysis.errors(data)
    analysis.predicted(data, variable, samples=50)
    analysis.goodness_of_fit(data, variable)
    analysis.compare(data, first, variable)
    analysis.shifts(data, first, variable)
    analysis.plot_recovery(data, variable)
    plt.close("all")
    return analysis.recovery(data, variable), analysis.transitions(data, variable)


JOINS = {
    "algorithm": [{"algorithm": [0, 1]}, {"algorithm": [0, 2, 3]}],
    "cell": [{"cell": [0, 1]}, {"cell": [1, 2, 3]}],
    "seed": [{"seed": slice(5)}, {"seed": slice(5, None)}],
}


@pytest.mark.parametrize("dimension", JOINS)
def test_parts_that_are_joined_give_what_the_whole_gives(data, dimension):
    joined = xr.concat([apart(data, **part) for part in JOINS[dimension]], dimension)
    counts, points = everything(joined)
    xr.testing.assert_equal(counts, analysis.recovery(data))
    xr.testing.assert_allclose(points, analysis.transitions(data))


@pytest.mark.parametrize("dimension", JOINS)
def test_stores_with_other_cells_labels_and_seeds_are_paired_by_their_values(data, dimension):
    seeds = slice(5, None) if dimension == "seed" else slice(None)
    parts = [
        apart(data, algorithm=[0], cell=[0, 1, 2], seed=slice(5)),
        apart(data, algorithm=[1], cell=[3, 1], seed=seeds),
    ]
    counts = analysis.recovery(xr.concat(parts, dimension, join="outer"))
    assert counts.m.dtype == data.m.dtype
    assert counts.trials.sum() == sum(part.status.size for part in parts)
    for part in parts:
        for m, successes in zip(part.m.values, part.recovered[0].sum("seed"), strict=True):
            found = analysis.select(counts, m=m, algorithm=part.algorithm.item())
            assert found.successes.item() == successes


def test_trials_that_would_count_twice_or_conflict_are_refused(data):
    with pytest.raises(analysis.AnalysisError, match="seeds stand twice"):
        analysis.recovery(xr.concat([data, data], "seed"))
    with pytest.raises(analysis.AnalysisError, match="basis_pursuit has two different trials"):
        analysis.recovery(xr.concat([data, data.assign(recovered=1 - data.recovered)], "algorithm"))


def test_renamed_labels_keep_their_trials_and_options_and_claim_no_theory(data, tmp_path):
    renamed = data.assign_coords(algorithm=["BP", "omp", "lasso", "heavy"])
    counts, _ = everything(renamed)
    np.testing.assert_array_equal(counts.successes, analysis.recovery(data).successes)
    assert internal.labels(analysis.select(renamed, penalty=0.1)) == ["heavy"]
    theory = analysis.predicted(renamed, samples=50).sel(algorithm=["BP", "lasso"])
    assert theory.probability.isnull().all()
    assert "no such label" in theory.reason.values[0, 0]
    internal.write_report(tmp_path / "r.html", "", [internal.store_section("s", renamed, None)])
    assert "“BP” was not defined in this sweep" in (tmp_path / "r.html").read_text()


def test_a_verdict_of_ones_own_or_under_another_name_is_analysed_without_theory(data):
    close = (data.relative_error < 0.05).transpose()
    counts, _ = everything(data.assign(support=close), "support")
    assert counts.successes.values.tolist() == close.sum("seed").T.values.tolist()
    assert analysis.predicted(data.assign(signs=close), "signs").probability.isnull().all()
    counts, _ = everything(data.rename(recovered="success"), "success")
    xr.testing.assert_equal(counts, analysis.recovery(data))


def test_masked_trials_have_not_run_and_bare_verdicts_are_enough(data):
    masked = analysis.recovery(data.where(data.seed < 5))
    assert (masked.trials == 5).all()
    bare = data[["recovered", "relative_error"]].drop_attrs(deep=False)
    xr.testing.assert_equal(everything(bare)[0].probability, analysis.recovery(data).probability)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.rename(algorithm="method", cell="point", seed="trial"),
        lambda data: data.rename(m="M", k="sparsity"),
        lambda data: data.drop_vars(["matrix", "known"]),
        lambda data: data.reset_coords(["n", "m"]),
        lambda data: data.assign_coords(ratio=data.m / data.n),
        lambda data: xr.concat([data.isel(cell=c) for c in range(4)], "cell"),
    ],
)
def test_other_names_and_coordinates_change_no_number(data, change, tmp_path):
    change(data).to_netcdf(tmp_path / "saved.nc")
    for changed in (change(data), wl1lab.open_store(tmp_path / "saved.nc")):
        np.testing.assert_array_equal(
            analysis.transitions(changed).m50, analysis.transitions(data).m50
        )
    assert len(analysis.plot_recovery(changed).containers) == len(
        analysis.plot_recovery(data).containers
    )
    plt.close("all")


def test_what_cannot_be_restored_is_named(data):
    for changed, message in [
        (data.isel(algorithm=0, drop=True), "lost its coordinate algorithm"),
        (data.isel(seed=0, drop=True), "lost its coordinate seed"),
        (data.isel(cell=0, drop=True), "lost the problem's kind, n, k, m"),
        (apart(data, cell=[2, 3]).rename(k="s"), "lost the problem's k;"),
        (data.where(data.m > 99, drop=True), "no cell is left"),
        (data[["relative_error"]], "neither status nor recovered"),
        (data.recovered, "not a DataArray"),
    ]:
        with pytest.raises(analysis.AnalysisError, match=message):
            analysis.transitions(changed)


def test_curves_run_along_a_coordinate_of_ones_own_and_any_cell_can_be_selected(data):
    shares = analysis.transitions(data.assign_coords(share=data.m / 60), along="share")
    np.testing.assert_allclose(shares.share50 * 60, analysis.transitions(data).m50, rtol=1e-3)
    for changed in (data.isel(cell=1), data.rename(cell="point")):
        assert analysis.select(changed, m=16).equals(analysis.select(data, m=16))
        assert analysis.cube(changed).recovered.sel(m=16).sum() == data.recovered[:, 1].sum()
