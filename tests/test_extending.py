"""Each example of the developers' guide works as an edit of one file, beside an older store."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pages import DOCS, blocks
from support import ROOT, SWEEP, assert_same_results, finish

import wl1lab

SECTIONS = dict(
    re.findall(r"^### An? (.*?)\n(.*?)(?=^##)", (DOCS / "developing.md").read_text(), re.M | re.S)
)
COMMANDS = """
import sys
from wl1lab.pipeline.cli import main

for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as end:
        assert not end.code, command
"""


def kind(data):
    assert set(data.kind.values.flat) == {"burst"}
    assert set(data.fade.values) == {0.5, 1}


def ensemble(data):
    found = set(zip(data.matrix.values, data.freedom.values, strict=True))
    assert found == {("gaussian", np.inf), ("student", 3), ("student", 5)}


def method(data):
    assert data.sizes["algorithm"] == 3
    assert data.support_size.max(["cell", "seed"]).values[1:].tolist() == [8, 26]


def measure(data):
    size = data.relative_error * np.sqrt(6)  # The signal has six entries of 1 or -1.
    assert (data.largest_error <= 1.001 * size).all()
    assert (data.largest_error >= size / np.sqrt(40)).all()


def criterion(data):
    assert (data.recovered_entrywise >= data.recovered).all()
    assert not data.recovered_entrywise.where(data.relative_error > 0.3, 0).any()


GAINS = {"problem kind": kind} | {f.__name__: f for f in (ensemble, method, measure, criterion)}


@pytest.mark.parametrize("name", GAINS)
def test_an_addition_is_an_edit_of_one_file(name, here, run):
    text, copy = SECTIONS[name], here / "edited/wl1lab"
    (here / "old.toml").write_text(SWEEP)
    (here / "new.toml").write_text(blocks(text, "toml")[0].replace("seeds = 10", "seeds = 12"))
    run(wl1lab.Sweep.from_file("old.toml", seeds=6))
    unedited = run("old.toml", "unedited.zarr")
    for folder in ("analysis", "cluster", "pipeline", "solvers"):
        shutil.copytree(ROOT / folder, copy / folder)  # with the kernels that are compiled
    for file in ROOT.glob("__*.py*"):
        shutil.copy(file, copy)
    with (copy / re.search(r"In `(.*?)`", text)[1]).open("a") as source:
        source.write("\n\n" + blocks(text, "python")[0])

    store = "new.zarr" if name == "problem kind" else "store.zarr"
    commands = [
        "run old.toml --store store.zarr --workers 1",
        f"run new.toml --store {store} --workers 1",
        f"summary {store}",
        f"report {store} --out report.html",
        "predict new.toml",
        f"verify {store} --all --workers 1",
    ]
    status, output = finish(
        subprocess.Popen(
            [sys.executable, "-c", COMMANDS, *commands],
            env=os.environ | {"PYTHONPATH": str(copy.parent)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
    )
    assert status == 0, output
    assert "36 done (18 run now)" in output
    resumed = wl1lab.open_store("store.zarr").isel(algorithm=[0], cell=slice(3))
    assert_same_results(resumed.drop_vars({*resumed.variables} - {*unedited.variables}), unedited)
    data = wl1lab.open_store(store)
    assert (data.status == 1).all()
    assert 0 < data.recovered.mean() < 1
    GAINS[name](data)
