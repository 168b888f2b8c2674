"""Children that are kept from one run to the next must be as good as new ones."""

import os
import subprocess
import sys
from itertools import count

import psutil
import pytest
from support import SWEEP, assert_same_results, has_ended, small, wait_for

import wl1lab
from wl1lab.cluster import warm
from wl1lab.cluster.processes.board import PID

REPORTER = """import os
import numpy as np

def recover(A, y):
    marked, np.marked = hasattr(np, "marked"), True
    return {{"x": A[0], "marked": marked, "seen": {}}}
"""


@pytest.fixture
def again(here):
    """Run on a local cluster of the run's own, into a new store."""
    numbers = count()
    yield lambda sweep: wl1lab.run(sweep, f"{next(numbers)}.zarr", workers=1, progress=False)
    warm.let_go()


def kept():
    return {child.board[PID] for each in warm._kept for child in each.pool.idle}


def test_a_second_run_has_the_same_children_and_results_and_they_end_when_idle(again, monkeypatch):
    first, children = again(small(algorithm="omp")), kept()
    assert_same_results(again(small(algorithm="omp")), first)
    assert kept() == children != set()
    monkeypatch.setattr(warm, "IDLE_SECONDS", 0.1)
    again(small(algorithm="omp"))
    wait_for(lambda: all(map(has_ended, children)), 20)


def test_a_kept_child_that_was_killed_is_replaced(again):
    first = again(small(algorithm="omp"))
    psutil.Process(*kept()).kill()
    assert_same_results(again(small(algorithm="omp")), first)


def test_a_run_sees_what_changed_and_nothing_that_the_last_one_left(again, here, monkeypatch):
    def seen(expression):
        (here / "mine.py").write_text(REPORTER.format(expression))
        data = again(small(1, f"{here / 'mine.py'}:recover", m=20))
        assert data.marked.item() == 0
        return data.seen.item()

    assert [seen("1"), seen("2")] == [1, 2]
    monkeypatch.setenv("SOME_SETTING", "3")
    assert seen("int(os.environ['SOME_SETTING'])") == 3
    (other := here / "other").mkdir()
    (other / "number.txt").write_text("4")
    monkeypatch.chdir(other)
    assert seen("int(open('number.txt').read())") == 4
    monkeypatch.syspath_prepend(here / "library")
    (here / "library").mkdir()
    for value in (5, 66):  # No scan of the source finds this import.
        (here / "library" / "hidden.py").write_text(f"VALUE = {value}")
        assert seen("__import__('hid' + 'den').VALUE") == value


def test_the_successor_of_a_used_child_has_loaded_the_built_in_methods_alone(again, here):
    def seen(*others):
        data = again(small(1, ["mine.py:recover", *others], m=20)).isel(algorithm=0)
        wait_for(kept)
        return data.marked.item(), data.seen.item()

    on_demand = "wl1lab.solvers.backends.simplex"
    (here / "mine.py").write_text(REPORTER.format(f"{on_demand!r} in os.sys.modules"))
    assert [seen(), seen("basis_pursuit"), seen(), seen()] == [(0, 0), (0, 1), (0, 1), (0, 0)]


def test_children_that_start_ahead_serve_the_run_and_end_with_a_careless_process(here):
    (here / "s.toml").write_text(SWEEP.replace("basis_pursuit", "omp"))
    script = """import os, psutil, wl1lab
from wl1lab.pipeline import PRELOAD
wl1lab.cluster.internal.start_ahead(PRELOAD, 1)
early = psutil.Process().children()
wl1lab.run("s.toml", "s.zarr", workers=1, progress=False)
assert psutil.Process().children() == early, "loading the libraries made them stale"
print(*(child.pid for child in psutil.Process().children(recursive=True)), flush=True)
os._exit(0)"""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    family = subprocess.check_output([sys.executable, "-c", script], env=plain, timeout=120).split()
    assert len(family) >= (1 if os.name == "nt" else 3)
    wait_for(lambda: all(has_ended(int(pid)) for pid in family), 20)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot fork")
def test_a_fork_is_refused_and_leaves_its_parents_children_alone(here):
    (here / "sweep.toml").write_text(SWEEP)
    script = """import multiprocessing, wl1lab
run = lambda store: wl1lab.run("sweep.toml", store, workers=1, progress=False)
run("before.zarr")
(fork := multiprocessing.get_context("fork").Process(target=run, args=["fork.zarr"])).start()
fork.join()
print(fork.exitcode, (run("fork.zarr").status == 1).all().item())
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert ended.stdout.split() == [b"1", b"True"]
    assert b'get_context("spawn")' in ended.stderr
