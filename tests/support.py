"""Small sweeps, and ways to drive the command line."""

import csv
import hashlib
import io
import subprocess
import sys
import time
from pathlib import Path

import psutil
import xarray as xr
from click.testing import CliRunner

import wl1lab
from wl1lab.pipeline.cli import main

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-P", "-m", "wl1lab"]
SWEEP = """seeds = 12

[problem]
n = 40
k = 6
m = [12, 20, 28]

[[algorithm]]
name = "basis_pursuit"
"""
# Slow enough to be caught in the act, until it is told to `hurry`, and the same on every run.
DAWDLER = """import os, time

from wl1lab.solvers import omp


def recover(A, y, k):
    if not os.path.exists(os.path.join(os.path.dirname(__file__), "hurry")):
        time.sleep({seconds})
    return omp(A, y, k=k).x
"""


def small(seeds=12, algorithm="basis_pursuit", top=None, **problem):
    values = {"n": 40, "k": 6, "m": [12, 20, 28]} | problem
    return wl1lab.Sweep(seeds=seeds, problem=values, algorithm=algorithm, **top or {})


def slow_sweep(folder, seeds, seconds=0.02):
    """A sweep file whose trials take ``seconds``, and the same sweep without the waiting."""
    (folder / "slow.py").write_text(DAWDLER.format(seconds=seconds))
    text = SWEEP.replace("12\n", f"{seeds}\n", 1)
    (folder / "slow.toml").write_text(text.replace("basis_pursuit", "slow.py:recover"))
    return folder / "slow.toml", small(seeds, {"name": "omp", "label": "slow.py:recover"})


def hurry(sweep_file):
    """Let the trials of a `slow_sweep` do without their waiting from now on."""
    sweep_file.with_name("hurry").touch()


def cli(*arguments):
    """Run a command in this process. An exception that would show a traceback is raised."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def spawn(*arguments, command=COMMAND, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([*command, *map(str, arguments)], **pipes, **options)


def finish(process, seconds=120):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return process.returncode, out + err


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def workers_of(process):
    """The processes that run its trials."""
    family = psutil.Process(process.pid).children(recursive=True)
    ours = [member for member in family if "wl1lab.cluster.child" in member.cmdline()]
    return [member for member in ours if not {*member.children()} & {*ours}]


def done(store):
    exists = (store / "zarr.json").exists()
    return int((wl1lab.open_store(store).status == 1).sum()) if exists else 0


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def assert_same_results(a, b):
    xr.testing.assert_equal(a.drop_vars(["seconds", "run"]), b.drop_vars(["seconds", "run"]))


def snapshot(folder):
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}
