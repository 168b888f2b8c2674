import ctypes
import os
import signal
import subprocess
import sys
import time

import kills
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from jupyter_client.manager import start_new_kernel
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
from wl1lab import analysis
from wl1lab.cluster import ClusterError, Local, limits


def assert_resumes(run, sweep_file, truth):
    hurry(sweep_file)
    assert_same_results(run(sweep_file), run(truth, "truth.zarr"))


def test_a_killed_driver_loses_nothing_and_lies_about_nothing(tmp_path):
    assert kills.survive(3, tmp_path)[0] >= 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_results_and_says_how_to_resume(run, tmp_path, number):
    (sweep, truth), store = slow_sweep(tmp_path, 150), tmp_path / "store.zarr"
    process = spawn("run", sweep, "--store", store, "--workers", 1, start_new_session=True)
    saved = wait_for(lambda: done(store))
    children = workers_of(process)
    time.sleep(1.5)  # Too soon for the next flush, so only the stop can have saved these.
    os.killpg(process.pid, number)
    status, text = finish(process)
    assert status == 128 + number
    assert f"To resume: wl1lab run {sweep} --store {store}" in text
    assert saved < done(store) < 450
    assert not any(child.is_running() for child in children)
    assert_resumes(run, sweep, truth)


def test_a_running_sweep_survives_a_killed_worker_and_bars_a_second_writer(run, tmp_path):
    (sweep, truth), store = slow_sweep(tmp_path, 200), tmp_path / "store.zarr"
    expected = run(truth, "truth.zarr")
    process = spawn("run", sweep, "--store", store, "--workers", 2)
    wait_for(lambda: done(store))
    driver = psutil.Process(process.pid)
    assert [
        c for p in (driver, *driver.children(recursive=True)) for c in p.net_connections("inet")
    ] == []
    second = cli("run", sweep, "--store", store)
    assert second.exit_code == 2
    assert f"being written by process {process.pid}" in second.stderr
    assert "not run" in cli("summary", store).stdout
    workers_of(process)[0].kill()
    while process.poll() is None:
        kills.assert_no_wrong_value(store, expected)
        time.sleep(0.1)
    assert finish(process)[0] == 0
    assert_same_results(wl1lab.open_store(store), expected)


def stuck_family(folder, *arguments):
    """A driver whose trial is inside compiled code, and every process that works for that trial."""
    code = f"""import ctypes, os, pathlib, subprocess
def recover(A, y):
    others = [subprocess.Popen(["sleep", "600"], start_new_session=own).pid for own in (0, 1)]
    family = [os.getppid(), os.getpid(), *others]
    pathlib.Path("{folder}/new").write_text(" ".join(map(str, family)))
    os.rename("{folder}/new", "{folder}/in")
    ctypes.PyDLL(None).sleep(999)"""
    (folder / "stuck.py").write_text(code)
    (folder / "s.toml").write_text(SWEEP.replace("basis_pursuit", "stuck.py:recover"))
    process = spawn("run", folder / "s.toml", "--store", folder / "s.zarr", *arguments)
    wait_for((folder / "in").exists)
    return process, [psutil.Process(int(pid)) for pid in (folder / "in").read_text().split()]


def assert_all_end_with(driver, family):
    driver.kill()
    driver.communicate(timeout=20)
    wait_for(lambda: all(has_ended(member.pid) for member in family), 20)


def test_trials_and_what_they_started_end_with_a_killed_driver(tmp_path):
    assert_all_end_with(*stuck_family(tmp_path, "--workers", 1))


def test_a_killed_driver_leaves_nothing_on_a_shared_cluster(here):
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        before = set(cluster.scheduler.plugins)
        (here / "site.toml").write_text(f'address = "{cluster.scheduler_address}"')
        assert_all_end_with(*stuck_family(here, "--cluster", "site.toml"))
        assert client.submit(sum, [1, 2]).result(20) == 3  # The worker's only thread is free.
        wait_for(lambda: set(cluster.scheduler.plugins) == before, 20)
        assert not any("wl1lab" in name for name in cluster.scheduler.worker_plugins)


def test_a_full_disk_stops_the_run_and_harms_nothing(run, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        (sweep, truth), store = slow_sweep(tmp_path, 150), disk / "store.zarr"
        process = spawn("run", sweep, "--store", store, "--workers", 1)
        wait_for(lambda: done(store))
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(2**22))
        status, text = finish(process)
        assert status == 1
        assert "No space left on device" in text
        assert "To resume" in text
        (disk / "filler").unlink()
        hurry(sweep)
        assert_same_results(run(sweep, "disk/store.zarr"), run(truth, "truth.zarr"))
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def test_each_way_that_a_trial_can_die_is_recorded_and_can_be_retried(tmp_path):
    sweep = small(algorithm="omp", m=20)
    victims = {sweep.trial("omp", 0, seed).instance.y[0]: seed for seed in range(7)}
    mended = tmp_path / "mended"

    def fragile(A, y):
        seed = None if mended.exists() else victims.get(y[0])
        if seed == 0:
            raise ArithmeticError("too hard")
        if seed == 1:
            ctypes.string_at(0)
        if seed == 2:
            time.sleep(60)
        if seed == 3:
            np.empty(2**50)
        if seed == 4:
            hoard = np.ones(2**27)
            time.sleep(len(hoard))
        if seed == 5:
            os._exit(7)
        if seed == 6:
            sys.exit("bye")
        return wl1lab.solvers.basis_pursuit(A, y).x

    sweep, store = (
        small(12, [fragile, "basis_pursuit"], {"time_limit": 6}, m=20),
        tmp_path / "s.zarr",
    )
    with pytest.warns(UserWarning, match="no verdict"):
        data = wl1lab.run(sweep, store, cluster=Local(2, 900_000_000), progress=False)
    first = data.isel(algorithm=0, cell=0)
    assert first.status.values.tolist() == [3, 5, 4, 6, 6, 5, 3, 1, 1, 1, 1, 1]
    words = [
        "ArithmeticError: too hard",
        "Segmentation",
        "time limit of 6 s",
        "MemoryError",
        "0.9 GB",
        "status 7",
        "bye",
    ]
    assert all(word in message for word, message in zip(words, first.message.values, strict=False))
    assert first.recovered[:7].isnull().all()
    assert (data.status[1] == 1).all()
    row = rows(cli("summary", store, "--csv").stdout)[0]
    assert [
        row[name] for name in ("trials", "error", "timeout", "crashed", "out_of_memory")
    ] == list("52122")
    assert "2 error, 1 timeout" in " ".join(analysis.plot_recovery(data).get_xlabel().split())

    mended.touch()
    again = wl1lab.run(sweep, store, retry=True, progress=False)
    assert again.recovered[0].values.tolist() == again.recovered[1].values.tolist()
    assert int((again.run == 1).sum()) == 7
    assert not "".join(again.message.values.ravel())


def test_workers_that_cannot_start_end_the_run_and_blame_no_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CORE_MEMORY", limits.WORKER_MEMORY)  # No room to compile is kept.
    with pytest.raises(
        ClusterError, match=r"cannot start on the tasks: it used more than 0\.01 GB"
    ):
        wl1lab.run(small(), tmp_path / "s.zarr", cluster=Local(1, 10_000_000), progress=False)
    assert not wl1lab.open_store(tmp_path / "s.zarr").status.any()


def test_a_run_in_a_notebook_can_be_interrupted(run, here, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(here))
    sweep, truth = slow_sweep(here, 150)
    manager, kernel = start_new_kernel()
    try:
        kernel.execute("import wl1lab; wl1lab.run('slow.toml', 'store.zarr', workers=1)")
        wait_for(lambda: done(here / "store.zarr"))
        manager.interrupt_kernel()
        while (reply := kernel.get_shell_msg(timeout=30))["msg_type"] != "execute_reply":
            pass
        assert reply["content"]["ename"] == "Interrupted"
        assert done(here / "store.zarr") < 450
        assert_resumes(run, sweep, truth)  # The kernel lives on, and has let go of the store.
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
