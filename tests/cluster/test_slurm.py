"""Sweeps on a real SLURM. Each `finish(..., 60)` holds a failure to its minute."""

import json
import re
import shutil
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import slurm_sandbox
from conftest import require
from slurm_sandbox import slurm
from support import ROOT, SWEEP, assert_same_results, done, finish, slow_sweep, spawn, wait_for

import wl1lab


@pytest.fixture(scope="module")
def daemons():
    require(slurm_sandbox.available(), "root, slurm-wlm and munge")
    with slurm_sandbox.running():
        yield


def queue(state="all"):
    return slurm("squeue", "-h", "-o", "%i", *["-t", state] * (state != "all")).split()


@pytest.fixture
def start(daemons, here):
    """Start a sweep on the cluster. Afterwards no job and no key may be left."""
    processes = []

    def start(sweep=None, *arguments, **changes):
        site = {
            "kind": "slurm",
            "jobs": 2,
            "memory": "1GB",
            "walltime": "00:10:00",
            "shared_directory": "my keys",
        } | changes
        (here / "site.toml").write_text(
            "".join(f"{k} = {json.dumps(v)}\n" for k, v in site.items())
        )
        (here / "s.toml").write_text(SWEEP)
        processes.append(
            spawn(
                "run",
                sweep or "s.toml",
                "--store",
                "store.zarr",
                "--cluster",
                "site.toml",
                *arguments,
            )
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
    try:
        wait_for(lambda: not queue(), 20)
    finally:
        slurm("scancel", "--partition=main")
    assert not list(here.rglob("tls.*"))


def our_processes(driver):
    jobs = [
        p
        for p in psutil.process_iter(["cmdline"])
        if "wl1lab.cluster.slurm.worker" in p.info["cmdline"]
        and str(Path.cwd()) in " ".join(p.info["cmdline"])
    ]
    return psutil.Process(driver.pid), jobs


def assert_closed(address):
    """Neither plain HTTP nor TLS without our key gets an answer."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    for wrap in (lambda plain: plain, context.wrap_socket):
        try:
            with wrap(socket.create_connection(address, timeout=10)) as connection:
                connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                answer = connection.recv(99)
        except (ssl.SSLError, ConnectionError):
            answer = b""
        assert len(answer) <= 7  # At most a TLS alert.


def test_a_sweep_is_private_and_outlives_its_jobs(start, run, here):
    sweep, truth = slow_sweep(here, 500)
    process = start(sweep)
    wait_for(lambda: done(here / "store.zarr") and len(queue("R")) == 2)
    (key,) = here.rglob("tls.key")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert stat.S_IMODE(key.parent.stat().st_mode) == 0o700
    driver, workers = our_processes(process)
    ports = [
        c.laddr for p in (driver, *workers) for c in p.net_connections() if c.status == "LISTEN"
    ]
    assert 2 <= len(ports) <= 3
    for address in ports:
        assert_closed(tuple(address))

    first = queue()
    slurm("scancel", first[0])
    for worker in workers:
        if worker.is_running() and worker.environ()["SLURM_JOB_ID"] == first[1]:
            worker.kill()
    wait_for(lambda: set(queue()) - set(first))
    assert finish(process)[0] == 0
    assert_same_results(wl1lab.open_store(here / "store.zarr"), run(truth, "truth.zarr"))


def test_a_job_that_runs_out_of_time_is_replaced(start, run, here):
    """SLURM looks at time limits only twice a minute, so the first job is held until it does."""
    sweep, truth = slow_sweep(here, 4, 0)
    hold = f'open("{here}/began", "w"), time.sleep(600 * (not os.path.exists("{here}/go")))'
    code = (here / "slow.py").read_text().replace("time.sleep(0)", hold)
    (here / "slow.py").write_text("import os\n" + code)
    process = start(sweep, jobs=1)
    wait_for((here / "began").exists)
    (job,) = queue()
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    (here / "go").touch()
    assert finish(process)[0] == 0
    assert "JobState=TIMEOUT" in slurm("scontrol", "show", "job", job)
    assert_same_results(wl1lab.open_store(here / "store.zarr"), run(truth, "truth.zarr"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"partition": "absent"}, "sbatch rejected the job: sbatch: error: invalid partition"),
        ({"memory": "500GB"}, "sbatch rejected the job"),
        (
            {"walltime": "2-00:00:00"},
            "can never be scheduled: SLURM's reason is PartitionTimeLimit",
        ),
        ({"python": "/absent/python"}, "/absent/python: No such file"),
        ({"host": "127.0.0.77"}, "cannot reach the scheduler"),
    ],
)
def test_a_cluster_that_cannot_work_says_why(start, changes, words):
    status, text = finish(start(**changes), 60)
    assert status == 1
    assert words in text


def test_a_worker_of_another_version_is_refused(start, here):
    shutil.copytree(
        ROOT,
        here / "old/wl1lab",
        ignore=shutil.ignore_patterns(".*", "tests", "results", "__pycache__"),
    )
    init = here / "old/wl1lab/__init__.py"
    init.write_text(init.read_text().replace(wl1lab.__version__, "0.0.1"))
    status, text = finish(start(prologue=f"export PYTHONPATH={here / 'old'}"), 60)
    assert status == 1
    assert "another version, wl1lab 0.0.1" in text


def test_a_wait_in_the_queue_is_shown_and_a_killed_drivers_jobs_are_cleared(start, here):
    blocker = slurm("sbatch", "--parsable", "-c", "6", "-o", "/dev/null", "--wrap", "sleep 300")
    first = start()
    left = set(wait_for(lambda: len(queue("PD")) == 2 and queue("PD")))
    first.kill()
    first.wait()
    second, seen = start(), ""
    while "jobs wait in the queue" not in seen:
        seen = second.stderr.readline()
        assert seen
    assert "Resources" in seen or "Priority" in seen
    assert not left & set(queue())
    slurm("scancel", blocker)
    assert finish(second)[0] == 0
    assert done(here / "store.zarr") == 36


def test_running_jobs_end_by_themselves_when_their_driver_is_killed(start, run, here):
    sweep, truth = slow_sweep(here, 100)
    process = start(sweep, jobs=1)
    wait_for(lambda: done(here / "store.zarr"))
    process.kill()
    wait_for(lambda: not queue(), 60)
    assert finish(start(sweep))[0] == 0
    assert_same_results(wl1lab.open_store(here / "store.zarr"), run(truth, "truth.zarr"))


def test_a_detached_driver_requeues_itself_and_finishes(start, run, here):
    sweep, truth = slow_sweep(here, 150)
    status, text = finish(start(sweep, "--detach", jobs=1))
    assert status == 0
    driver = re.search(r"driver as job (\d+)", text)[1]
    wait_for(lambda: done(here / "store.zarr"))
    slurm("scancel", "--batch", "--signal=USR1", driver)  # as SLURM does near the time limit
    wait_for(lambda: driver in queue("PD"))
    wait_for(lambda: done(here / "store.zarr") == 450)
    assert "To resume" in (here / "store.zarr.log").read_text()
    assert_same_results(wl1lab.open_store(here / "store.zarr"), run(truth, "truth.zarr"))


def test_the_example_job_runs_and_submits_itself_again(daemons, here):
    shutil.copy(ROOT / "examples/schedule/weekly.sbatch", here)
    (here / ".venv").symlink_to(Path(sys.executable).parent.parent)
    (here / "sweep.toml").write_text(SWEEP)
    job = subprocess.check_output(["sbatch", "--parsable", "weekly.sbatch"], text=True).strip()
    try:
        wait_for(lambda: job not in queue())
        assert json.loads((here / "runs/history.jsonl").read_text())["ok"]
        assert slurm("squeue", "-h", "-o", "%j %T") == "wl1lab-weekly PENDING"
    finally:
        slurm("scancel", "--partition=main")
