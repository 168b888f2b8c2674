"""Exported files, as other programs read them; and the copies that wl1lab opens."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import require
from scipy.io import loadmat
from support import SWEEP, cli, rows, small, snapshot

import wl1lab
from wl1lab import StoreError, analysis

LABELS = ["1e3", '=HYPERLINK("x"), é', "ℓ1 norm"]  # noqa: RUF001
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type")


def shaky(A, y, m):
    if m == 20 and y[0] > 0:
        raise ValueError("-no")
    return {"x": A.T @ y, "history": np.arange(m)}


@pytest.fixture(scope="module")
def store(client, tmp_path_factory):
    """With failures, traces, and trials that have not run."""
    path = tmp_path_factory.mktemp("export") / "s.zarr"
    first, *others = (
        {"name": name, "label": label}
        for name, label in zip(("omp", "basis_pursuit", shaky), LABELS, strict=True)
    )
    criteria = {"extra_criteria": [{"name": "relative_error", "label": "near_0.1"}]}
    wl1lab.run(small(6, first, criteria), path, client, progress=False)
    with pytest.warns(UserWarning, match="no verdict"):
        wl1lab.run(small(4, others, criteria), path, client, progress=False)
    return path


def test_csv_has_a_row_for_each_trial_that_ran_and_no_formula(store, here):
    assert cli("export", store, "--out", "out/t.csv").exit_code == 0
    data, text = wl1lab.open_store(store), Path("out/t.csv").read_text("utf-8")
    table = pd.read_csv("out/t.csv", dtype={"algorithm": str})
    assert table.algorithm.unique().tolist() == [LABELS[0], f"'{LABELS[1]}", LABELS[2]]
    assert text.splitlines()[1].startswith('"1e3",40,6,12,')
    ran = data.drop_vars("history").to_dataframe(["algorithm", "cell", "seed"]).query("status > 0")
    for name in ("m", "recovered", "recovered_near_0.1", "relative_error", "fingerprint"):
        np.testing.assert_array_equal(table[name].astype(ran[name].dtype), ran[name])
    failed = table[table.status == "error"]
    assert len(failed) == (data.status == 3).sum() > 0
    assert failed.recovered.isna().all()
    assert failed.message.str.contains("ValueError: -no").all()


def test_netcdf_and_the_zip_give_back_the_store(store, here, verify):
    data = wl1lab.open_store(store)
    for name in ("t.nc", "t.zip"):
        xr.testing.assert_identical(wl1lab.open_store(wl1lab.export(store, name)), data)
        assert cli("summary", name, "--csv").stdout == cli("summary", store, "--csv").stdout
    with xr.open_dataset("t.nc") as plain:
        assert plain.algorithm.values.tolist() == LABELS
    assert verify("t.zip", sample=4)
    assert verify("t.zip", against=store)
    shutil.unpack_archive("t.zip", "store.zarr")
    xr.testing.assert_identical(wl1lab.open_store("store.zarr"), data)
    by_hand = shutil.make_archive("by hand", "zip", store.parent, store.name)
    xr.testing.assert_identical(wl1lab.open_store(by_hand), data)


def test_octave_and_scipy_load_the_matlab_file(store, here):
    require(shutil.which("octave-cli"), "octave")
    data = wl1lab.open_store(store)
    loaded = loadmat(wl1lab.export(store, "t.mat"), simplify_cells=True)
    assert loaded["algorithm"].tolist() == LABELS
    np.testing.assert_array_equal(loaded["history"], data.history)
    wide = wl1lab.export(data.assign_coords(algorithm=["a", "b", "\U0001f642"]), "wide.mat")
    assert loadmat(wide, simplify_cells=True)["algorithm"][2] == r"\U0001f642"
    code = """load t.mat; at = num2cell(message_index(1, :));
        printf('%s|', algorithm{:}, matrix{1}, status_meanings{status(at{:}) + 1}, message{1});
        printf('%g ', m ./ n, size(recovered_near_0_1), sum(isnan(recovered(:))));
        printf('%g ', recovered(1, :, 2))"""
    said = subprocess.check_output(["octave-cli", "--norc", "--eval", code], encoding="utf-8")
    *texts, message, numbers = said.split("|")
    assert texts == [*LABELS, "gaussian", "error"]
    assert message in data.message
    expected = [0.3, 0.5, 0.7, 3, 3, 6, (data.status != 1).sum(), *data.recovered[0, :, 1]]
    assert list(map(float, numbers.split())) == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda part: part.to_zarr("part"),
        lambda part: part.to_zarr("part", zarr_format=2, consolidated=False),
        lambda part: part.to_netcdf("part"),
        lambda part: part[["recovered", "relative_error"]].to_netcdf("part", engine="scipy"),
    ],
)
def test_a_part_that_xarray_saved_opens_and_is_summarised(store, here, save):
    part = wl1lab.open_store(store).sel(algorithm="1e3", seed=[1, 3, 4]).isel(cell=[2, 1])
    save(part.assign(close=part.relative_error < 2))
    opened = wl1lab.open_store("part")
    xr.testing.assert_equal(analysis.recovery(opened), analysis.recovery(part))
    assert [row["trials"] for row in rows(cli("summary", "part", "--csv").stdout)] == ["3", "3"]
    if "close" in opened:
        own = rows(cli("summary", "part", "--csv", "--criterion", "close").stdout)
        assert sum(int(row["successes"]) for row in own) == opened["close"].sum()
    assert len(pd.read_csv(wl1lab.export("part", "part.csv"))) == 6
    for command in (["verify", "part"], ["merge", "part", "--out", "other"]):
        assert "part is a saved Dataset, not a store" in cli(*command).output


def test_a_report_is_made_of_a_part_of_the_plain_store(store, here):
    xr.open_zarr(store, chunks=None).isel(algorithm=[0], seed=slice(3)).to_zarr("part.zarr")
    assert cli("report", "part.zarr", "--out", "r.html").exit_code == 0
    assert "ran 3 trials" in Path("r.html").read_text()


def test_bad_files_are_named_and_nothing_is_lost(store, here):
    Path("cut.zip").write_bytes(wl1lab.export(store, "t.zip").read_bytes()[:2000])
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    xr.Dataset({"a": ("x", [1])}).to_netcdf("other.nc")
    shutil.copytree(store, "damaged")
    Path("damaged/recovered/c/0/0/0").unlink()
    before = snapshot(here)
    for arguments, message in [
        (["cut.zip", "t.csv"], "cut.zip cannot be unzipped"),
        (["other.zip", "t.csv"], "other.zip holds no store"),
        (["other.nc", "t.csv"], "other.nc holds no trials"),
        (["damaged", "t.zip"], "damaged is damaged"),
        (["t.zip", "t.zip"], "would change t.zip itself"),
        ([store, "t.xlsx"], "ends in .csv, .nc, .mat or .zip"),
    ]:
        result = cli("export", arguments[0], "--out", arguments[1])
        assert (result.exit_code, message in result.output) == (2, True), result.output
    assert snapshot(here) == before
    first = {"name": "omp", "label": LABELS[0]}
    assert wl1lab.run(small(6, first), "t.zip").status.size == 54
    with pytest.raises(
        StoreError, match=r"t.zip is read-only, and this sweep would write 3 trials"
    ):
        wl1lab.run(small(7, first), "t.zip")


READER = """
import os, sys
from click.testing import CliRunner
from wl1lab.pipeline.cli import main

def show(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return result.exit_code, result.output

commands = [("run", "s.toml", "--store", "s.zarr"), ("summary", "s.zarr", "--no-theory")]
for command in commands:  # Import it all while we may: the installation can be private.
    show(*command)
for folder, _, files in os.walk("s.zarr"):
    for path in (folder, *(os.path.join(folder, file) for file in files)):
        os.chmod(path, 0o555)
if os.getuid() == 0:
    os.setuid(65534)
for command in [*commands, ("run", "more.toml", "--store", "s.zarr")]:
    print(*show(*command))
"""


def test_a_finished_store_that_we_may_only_read_runs_and_opens(client):
    require(hasattr(os, "getuid"), "POSIX permissions")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "s.toml").write_text(SWEEP)
        (folder / "more.toml").write_text(SWEEP.replace("12\n", "13\n", 1))
        wl1lab.run(folder / "s.toml", folder / "s.zarr", client, progress=False)
        before = snapshot(folder)
        said = subprocess.check_output([sys.executable, "-P", "-c", READER], cwd=folder, text=True)
        assert snapshot(folder) == before
    assert "0 s.zarr: 36 done (0 run now)" in said
    assert "basis_pursuit  40  6  28" in said
    assert "2 Error: s.zarr is read-only, and this sweep would write 3 trials" in said
