"""The promises about crashes, locks and stray processes, on Windows. `.ci/windows` runs these."""

import os
import subprocess
import sys
import threading
import time

import psutil
import pytest
from support import (
    SWEEP,
    assert_same_results,
    cli,
    done,
    finish,
    has_ended,
    hurry,
    rows,
    slow_sweep,
    small,
    spawn,
    wait_for,
    workers_of,
)

import wl1lab
from wl1lab.pipeline.errors import StoreError, SweepError
from wl1lab.pipeline.store.durable import write_durably

SLEEPER = [sys.executable, "-c", "import time; time.sleep(600)"]


def test_a_killed_run_bars_a_second_writer_until_then_and_resumes_and_verifies(run, here):
    (sweep, truth), store = slow_sweep(here, 150, 0.5), here / "store.zarr"
    process = spawn("run", sweep, "--store", store, "--workers", 2)
    saved = wait_for(lambda: done(store))
    children = workers_of(process)
    second = cli("run", sweep, "--store", store)
    assert (second.exit_code, len(children)) == (2, 2)
    assert "being written by process" in second.stderr
    children[0].kill()
    wait_for(lambda: done(store) > saved)
    process.kill()
    process.communicate()
    wait_for(lambda: all(has_ended(child.pid) for child in children), 20)
    assert done(store) < 450
    hurry(sweep)
    assert_same_results(run(sweep), run(truth, "truth.zarr"))
    assert finish(spawn("verify", store, "--file", sweep, "--workers", 1))[0] == 0


def test_each_way_that_a_trial_can_die_is_recorded_and_leaves_no_process(run, tmp_path):
    sweep = small(algorithm="omp", m=20)
    victims = {sweep.trial("omp", 0, seed).instance.y[0]: seed for seed in range(3)}

    def fragile(A, y):
        if (seed := victims.get(y[0])) is not None:
            flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
            (tmp_path / f"{subprocess.Popen(SLEEPER, creationflags=flags).pid}.pid").touch()
        if seed == 0:
            __import__("faulthandler")._read_null()
        if seed == 1:
            time.sleep(60)
        if seed == 2:
            os._exit(7)
        return A[0]

    run(small(5, lambda A, y: A[0], m=20), "compiles.zarr")
    with pytest.warns(UserWarning, match="no verdict"):
        data = run(small(5, fragile, {"time_limit": 5}, m=20)).squeeze()
    assert data.status.values.tolist() == [5, 4, 5, 1, 1]
    words = "access violation (0xC0000005) (", "time limit", "status 7"
    assert all(map(str.__contains__, data.message.values, words)), data.message.values
    started = [int(file.stem) for file in tmp_path.glob("*.pid")]
    assert len(started) == 3
    assert all(map(has_ended, started))


def test_what_a_trial_started_ends_with_a_killed_driver(here):
    (here / "stuck.py").write_text(f"""import ctypes, os, pathlib, subprocess
def recover(A, y):
    other = subprocess.Popen({SLEEPER})
    pathlib.Path("new").write_text(f"{{os.getpid()}} {{other.pid}}")
    os.rename("new", "in")
    ctypes.PyDLL("kernel32").Sleep(999_000)""")
    (here / "s.toml").write_text(SWEEP.replace("basis_pursuit", "stuck.py:recover"))
    process = spawn("run", "s.toml", "--store", "s.zarr", "--workers", 1)
    wait_for((here / "in").exists)
    family = [psutil.Process(int(pid)).pid for pid in (here / "in").read_text().split()]
    process.kill()
    process.communicate(timeout=20)
    wait_for(lambda: all(map(has_ended, family)), 20)


def test_ctrl_c_saves_the_results_and_says_how_to_resume(here):
    slow_sweep(here, 500)
    script = """import ctypes, os, signal, sys, threading, time
from wl1lab.pipeline.cli import main

def press():
    while not os.path.exists("my store/status/c"):
        time.sleep(0.05)
    os.kill(0, signal.CTRL_C_EVENT)  # to every process of this console

ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
threading.Thread(target=press, daemon=True).start()
main()"""
    command = sys.executable, "-c", script, "run", "slow.toml", "--store", "my store"
    own_console = {"creationflags": subprocess.CREATE_NO_WINDOW, "timeout": 120}
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", **own_console)
    assert ended.returncode == 130, ended.stderr
    assert 'To resume: wl1lab run slow.toml --store "my store"' in ended.stderr
    assert set(wl1lab.open_store("my store").status.values.ravel()) == {0, 1}


def test_a_file_is_replaced_once_its_reader_has_closed_it(tmp_path):
    write_durably(file := tmp_path / "chunk", b"old")
    threading.Timer(0.3, file.open("rb").close).start()
    write_durably(file, b"new")
    assert file.read_bytes() == b"new"


def test_drive_letters_line_ends_and_any_letters_pass_through(run, here):
    code = "# ε\r\ndef f(A, y):\r\n    return A[0]\r\n"
    (file := here / "größe λ.py").write_bytes(code.encode("utf-8-sig"))
    (sweep := here / "s.toml").write_text(SWEEP.replace("basis_pursuit", r"C:\x\mine.py:f"))
    with pytest.raises(SweepError, match="single quotes"):
        run(sweep)
    text = SWEEP.replace('"basis_pursuit"', f"'{file}:f'\nlabel = 'λ: ε'")
    sweep.write_text(text, encoding="utf-8-sig")
    assert run(sweep).status.values.max() == 1
    printed = spawn("summary", here / "store.zarr", "--csv").communicate()[0]
    assert [row["algorithm"] for row in rows(printed)] == ["λ: ε"] * 3


def test_stores_merge_and_export(run, verify, here):
    first = run(small(algorithm="omp"), "a.zarr")
    run(small(algorithm={"name": "omp", "label": "λ"}), "b.zarr")
    assert cli("merge", "a.zarr", "b.zarr", "--out", "store.zarr").exit_code == 0
    assert verify()
    for suffix in ("csv", "nc", "mat", "zip"):
        assert cli("export", "store.zarr", "--out", f"out.{suffix}").exit_code == 0
    assert len(rows((here / "out.csv").read_text(encoding="utf-8-sig"))) == 72
    for name in ("out.nc", "out.zip"):
        assert (wl1lab.open_store(name).recovered.sel(algorithm="λ") == first.recovered[0]).all()
    assert not list(here.glob(".*"))


@pytest.mark.parametrize(("label", "cause"), [("M", "ignores letter case"), ("aux", "reserves")])
def test_a_name_that_cannot_be_a_folder_here_is_refused(run, label, cause):
    measure = {"name": lambda estimate: estimate[0], "label": label}
    with pytest.raises(StoreError, match=cause):
        run(small(top={"measures": [measure]}))
    assert run(small()).m.values.tolist() == [12, 20, 28]
