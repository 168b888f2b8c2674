import json
import subprocess
import sys

import numpy as np
import psutil
import pytest
import xarray as xr
from support import SWEEP, assert_same_results, cli, rows, small, snapshot

import wl1lab
from wl1lab import StoreError, analysis


def test_results_depend_on_neither_workers_nor_batching(run, tmp_path):
    sweep = small(algorithm=["basis_pursuit", "irl1"], known_weight=[0, 0.5], known=2)
    alone = wl1lab.run(sweep, tmp_path / "alone.zarr", workers=1, trials_per_task=1, progress=False)
    assert_same_results(alone, run(sweep))
    assert_same_results(alone, run(sweep, "sevens.zarr", trials_per_task=7))
    assert 0 < alone.recovered.mean() < 1


def test_an_extended_store_equals_a_fresh_one_and_only_the_new_trials_ran(run):
    first = run(small(5, m=[12, 20]))
    whole = small(300, ["basis_pursuit", "omp"])
    extended = run(whole)
    assert_same_results(extended, run(whole, "fresh.zarr"))
    assert int((extended.run == 0).sum()) == first.status.size
    assert len(json.loads(extended.attrs["runs"])) == 2


def test_a_finished_sweep_leaves_its_store_alone(run, tmp_path):
    run(small())
    before = snapshot(tmp_path)
    assert run(small(5, m=20)).sizes == {"algorithm": 1, "cell": 3, "seed": 12}
    assert snapshot(tmp_path) == before


def test_trials_that_no_sweep_asked_for_are_not_missing(run):
    run(small(m=12))
    counts = analysis.recovery(run(small(4, "omp", m=20)))
    assert counts.trials.values.tolist() == [[12, 0], [0, 4]]
    assert not counts.not_run.any()


def test_plain_xarray_reads_a_store_without_wl1lab(run, tmp_path):
    data = run(small(algorithm=["basis_pursuit", "omp"]))
    program = """import sys, xarray as xr
sys.modules["wl1lab"] = None
data = xr.open_zarr(sys.argv[1])
assert data.status.flag_meanings.split()[2] == "uncertified"
data.mean("seed").compute(), data.where(data.status == 1).compute(), data.to_dataframe()
data.where(data.m.compute() == 20, drop=True).compute()
xr.open_zarr(sys.argv[1], group="failures").message.values
data.groupby("algorithm").mean(...), data.load().recovered.groupby("amplitudes").mean(...)
print(data.recovered.set_xindex(["n", "k", "m"]).sel(algorithm="omp", m=28).mean().values)"""
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", program, tmp_path / "store.zarr"],
        capture_output=True,
        text=True,
    )
    assert result.stderr == ""
    assert float(result.stdout) == pytest.approx(data.recovered[1, 2].mean().item())


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (small(n=41), "another sweep"),
        (small(noise_std=0.1), "another sweep"),
        (small(top={"criterion": "support"}), "criterion"),
        (small(top={"first_seed": 5}), "first_seed"),
        (small(top={"backend": "cvxpy"}), "other backend"),
        (small(algorithm={"name": "omp", "label": "basis_pursuit"}), "--redo"),
    ],
)
def test_another_sweeps_store_is_left_untouched(run, tmp_path, other, words):
    run(small())
    before = snapshot(tmp_path)
    with pytest.raises(StoreError, match=words):
        run(other)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("kind", ["folder", "file", "other zarr", "lost root"])
def test_what_is_not_a_store_is_never_written_to(run, tmp_path, kind):
    path = tmp_path / "store.zarr"
    if kind == "lost root":
        run(small())
        (path / "zarr.json").unlink()
    elif kind == "other zarr":
        xr.Dataset({"a": ("x", [1])}).to_zarr(path, consolidated=False)
    else:
        file = path if kind == "file" else path / "thesis.tex"
        file.parent.mkdir(exist_ok=True)
        file.write_text("precious")
    before = snapshot(tmp_path)
    with pytest.raises(StoreError, match="not a wl1lab store"):
        run(small())
    assert snapshot(tmp_path) == before


def test_a_sweep_on_cvxpy_gives_the_same_verdicts(run):
    for problem in (
        {"algorithm": "basis_pursuit"},
        {"algorithm": "lasso", "noise_std": 0.1, "m": [30, 60]},
    ):
        native, other = (
            run(small(6, top={"backend": b}, **problem), f"{b}{len(problem)}")
            for b in ("native", "cvxpy")
        )
        xr.testing.assert_equal(
            native[["recovered", "support_size"]], other[["recovered", "support_size"]]
        )


def test_a_solver_that_gives_up_is_not_a_failed_recovery(run):
    with pytest.warns(UserWarning, match="status is infeasible"):
        data = run(small(m=50, noise_std=0.1))
    assert (data.status == 2).all()
    assert data.recovered.isnull().all()


def test_an_adaptive_sweep_is_repeatable_and_resumes(run, tmp_path):
    def sweep(precision):
        return small(1, ["basis_pursuit", "omp"], m={"rule": "adaptive", "precision": precision})

    data = run(sweep(0.04))
    found = analysis.transitions(data)
    assert ((found.high - found.low) / 2 <= 0.04 * found.m50).all()
    assert not found.not_run.any()
    assert_same_results(data, run(sweep(0.04), "ones.zarr", trials_per_task=5))
    with wl1lab.pipeline.store.writer.writing(tmp_path / "ones.zarr") as store:
        store.reset(np.random.default_rng(0).random(store.status.shape) < 0.3)
    assert_same_results(data, run(sweep(0.04), "ones.zarr"))


def test_the_commands_run_and_summarise(here):
    (here / "s.toml").write_text(SWEEP + '[[algorithm]]\nname = "omp"\nlabel = "=1+1"\n')
    assert "72 trials to run" in cli("run", "s.toml", "--store", "s.zarr", "--dry-run").stdout
    assert not (here / "s.zarr").exists()
    result = cli("run", "s.toml", "--store", "s.zarr", "--workers", 1)
    assert (result.exit_code, result.stdout) == (0, "s.zarr: 72 done (72 run now)\n")
    assert "trials/s" in result.stderr

    data, table = xr.open_zarr("s.zarr"), rows(cli("summary", "s.zarr", "--csv").stdout)
    assert [int(row["successes"]) for row in table] == data.recovered.sum(
        "seed"
    ).values.ravel().tolist()
    assert {"algorithm", *data.cell.coords, "trials", "probability", "low", "high", "predicted"} - {
        "cell"
    } <= table[0].keys()
    assert table[-1]["algorithm"] == "'=1+1"
    row = rows(cli("summary", "s.zarr", "--csv", "--transitions").stdout)[0]
    assert float(row["low"]) <= float(row["m50"]) <= float(row["high"])
    assert "m" not in row
    assert "Goodness of fit" in cli("summary", "s.zarr").stdout
    assert "Shift of the 50% point" in cli("summary", "s.zarr", "--against", "basis_pursuit").stdout
    for mistake in (
        ["--against", "nobody"],
        ["--criterion", "signs"],
        ["--transitions", "--along", "z"],
    ):
        assert cli("summary", "s.zarr", *mistake).exit_code == 2
    assert cli("summary", "absent.zarr").exit_code == 2


def test_help_loads_no_heavy_library():
    program = "import sys, wl1lab.pipeline.cli; print({'numpy', 'dask'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-P", "-c", program], text=True) == "set()\n"


def test_the_driver_of_a_new_or_extended_sweep_leaves_the_numerical_libraries_to_the_workers(here):
    program = """import sys, wl1lab.pipeline.cli, wl1lab.pipeline.running.session as session
session._slow_start = str  # On a slow machine it would ask Numba about its cache.
heavy = {"numba", "scipy.linalg", "scipy.special", "pandas"}
try:
    wl1lab.pipeline.cli.main(["run", "s.toml", "--store", "s.zarr", "--workers", "1"])
finally:
    print(heavy & {*sys.modules})"""
    for seeds in (12, 13):
        (here / "s.toml").write_text(SWEEP.replace("12", str(seeds), 1))
        printed = subprocess.check_output([sys.executable, "-P", "-c", program], text=True)
        assert printed.endswith("run now)\nset()\n")


def test_a_refused_sweep_leaves_no_worker_behind(here):
    (here / "sweep.toml").write_text("seeds = -1")
    before = set(psutil.Process().children())
    assert cli("run", "sweep.toml", "--store", "store.zarr").exit_code == 2
    assert set(psutil.Process().children()) <= before
