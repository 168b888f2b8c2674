import asyncio
import copy
import io
import logging
import os
import shlex
import subprocess
import sys
import urllib.request
from contextlib import ExitStack

import dask.config
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Security
from distributed.comm import inproc
from pages import blocks
from support import (
    ROOT,
    SWEEP,
    assert_same_results,
    cli,
    done,
    finish,
    slow_sweep,
    small,
    spawn,
    wait_for,
)

import wl1lab
from wl1lab.cluster import Local, open_cluster
from wl1lab.cluster.internal import detached_script, job_script
from wl1lab.pipeline.running.cluster_file import read_cluster

SITE = 'kind = "slurm"\njobs = 2\ncores = 1\nmemory = "2GB"\nwalltime = "00:10:00"\n'


def test_a_running_scheduler_is_joined_by_client_or_by_tls_files(run, here):
    security = Security.temporary()
    (here / "cert.pem").write_text(security.tls_client_cert)
    (here / "key.pem").write_text(security.tls_client_key)
    np.save(here / "x.npy", np.random.default_rng(0).random((4000, 40)))  # It travels apart.
    (here / "s.toml").write_text(SWEEP.replace("[problem]", '[problem]\nsignals = "x.npy"'))
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(security=security, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        files = 'tls_ca_file = "cert.pem"\ntls_cert = "cert.pem"\ntls_key = "key.pem"'
        (here / "site.toml").write_text(f'address = "{cluster.scheduler_address}"\n{files}')
        assert cli("run", "s.toml", "--store", "file.zarr", "--cluster", "site.toml").exit_code == 0
        given = wl1lab.run("s.toml", store="client.zarr", client=client, progress=False)
        assert client.submit(sum, [1, 2]).result() == 3
        plugins = *cluster.scheduler.plugins, *cluster.scheduler.worker_plugins
        assert not any("wl1lab" in name for name in (*plugins, *cluster.scheduler.handlers))
    assert_same_results(given, run(small(signals="x.npy")))
    assert_same_results(given, wl1lab.open_store("file.zarr"))


def test_a_scheduler_without_tls_is_joined_and_its_loss_ends_the_run(here):
    sweep, _ = slow_sweep(here, 500)
    impatient = "import wl1lab.cluster.clusters as c; c.CONNECT_SECONDS = 4; import wl1lab.__main__"
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        (here / "site.toml").write_text(f'address = "{cluster.scheduler_address}"')
        arguments = "run", sweep, "--store", "s.zarr", "--cluster", "site.toml"
        process = spawn(*arguments, command=[sys.executable, "-c", impatient])
        wait_for(lambda: done(here / "s.zarr"))
    status, text = finish(process, 60)
    assert (status, "scheduler" in text) == (1, True)


def test_a_worker_that_is_lost_as_a_sweep_begins_does_not_end_it(run, here):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, processes=False, protocol="tcp://", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.workers[0].handlers["plugin-add"] = lambda comm, **message: comm.abort()
        assert_same_results(wl1lab.run(small(), "s.zarr", client, progress=False), run(small()))


def test_the_docs_example_runs_a_sweep_through_dask_jobqueue(run, here, monkeypatch):
    """The job's script is dask-jobqueue's own. Stand-ins for PBS's commands run it here."""
    for name, text in {
        "qsub": 'bash -c "$(cat "$1")" >job.log 2>&1 & echo $!.server',
        "qdel": 'echo "$1" >>cancelled',
    }.items():
        (here / name).write_text(f"#!/bin/sh\n{text}\n")
        (here / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{here}{os.pathsep}{os.environ['PATH']}")
    (here / "sweep.toml").write_text(SWEEP)
    page = blocks((ROOT / "docs/clusters.md").read_text(), "python")
    exec(next(code for code in page if "PBSCluster" in code), example := {})
    assert_same_results(example["sweep_on_pbs"](jobs=1, cores=1, interface="lo"), run(small()))
    assert "Start worker at:      tls://127.0.0.1" in (here / "job.log").read_text()
    job = int((here / "cancelled").read_text().split()[0])
    wait_for(lambda: not psutil.pid_exists(job) or psutil.Process(job).status() == "zombie")


def test_overlapping_clusters_change_nothing_for_the_users_own_dask():
    logger, heard = logging.getLogger("distributed"), io.StringIO()

    def state():
        levels = [handler.level for handler in logger.handlers]
        return copy.deepcopy(dask.config.config), levels, dask.base.get_scheduler()

    with ExitStack() as first, ExitStack() as second:
        logger.addHandler(handler := logging.StreamHandler(heard))
        try:
            before = state()
            for stack in (first, second):
                stack.enter_context(open_cluster(Local(1)))
            for stack in (first, second):  # The first to start is the first to end.
                assert state() == before
                logger.warning("the user's own")
                stack.close()
            assert state() == before
            assert handler.filters == []
        finally:
            logger.removeHandler(handler)
    assert heard.getvalue() == "the user's own\n" * 2


def test_an_asynchronous_client_works_from_a_thread_and_is_refused_on_its_loop(run, here):
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}

    async def session():
        async with Client(
            processes=False, protocol="tcp://", host="127.0.0.1", asynchronous=True, **options
        ) as client:
            with pytest.raises(wl1lab.SweepError, match=r"asyncio\.to_thread"):
                wl1lab.run(small(), "s.zarr", client)
            assert not list(here.glob("s.zarr*"))
            return client, await asyncio.to_thread(wl1lab.run, small(), "s.zarr", client)

    client, data = asyncio.run(session())
    assert_same_results(data, run(small()))
    with pytest.raises(wl1lab.SweepError, match="the client is closed"):
        wl1lab.run(small(), "s.zarr", client)


def test_what_is_no_client_is_refused_before_the_store_is_touched(client, here):
    for options, words in [
        ({"client": client.scheduler.address}, "not a str"),
        ({"client": client.cluster}, "not a SpecCluster"),
        ({"cluster": client.cluster}, "as client="),
        ({"cluster": client}, "as client="),
    ]:
        with pytest.raises(wl1lab.SweepError, match=words):
            wl1lab.run(small(), "s.zarr", **options)
    assert not list(here.iterdir())


def test_a_dashboard_is_there_on_request_and_only_on_loopback():
    with open_cluster(Local(1, dashboard=True)) as cluster:
        assert cluster.dashboard.startswith("http://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"Dask" in direct.open(cluster.dashboard).read()


def test_the_dry_run_prints_the_job_script(here):
    (here / "s.toml").write_text(SWEEP)
    extra = 'partition = "long"\naccount = "lab"\nprologue = ["module load python"]\n'
    (here / "site.toml").write_text(
        SITE + extra + 'extra_directives = ["--qos=low"]\nskip_directives = ["--mem"]'
    )
    text = cli("run", "s.toml", "--store", "s.zarr", "--cluster", "site.toml", "--dry-run").stdout
    for line in (
        "#SBATCH -p long",
        "#SBATCH -A lab",
        "#SBATCH -t 00:10:00",
        "#SBATCH --qos=low",
        "module load python",
    ):
        assert line in text.splitlines()
    assert "--mem=" not in text
    assert "36 trials to run" in text
    assert "of CPU time" in text


def test_one_job_asks_for_every_workers_cores_and_for_enough_memory_to_compile(here):
    (here / "site.toml").write_text(
        'kind = "slurm"\njobs = 5\ncores = 4\nmemory = "2GB"\nwalltime = 90\none_job = true'
    )
    script = detached_script(read_cluster(here / "site.toml"), "name", [])
    asked = {line.removeprefix("#SBATCH ") for line in script.splitlines()}
    assert asked >= {"--ntasks=5", "--cpus-per-task=4", "--mem-per-cpu=954M", "-t 01:30:00"}
    assert not any(line.startswith(("-n ", "--mem=")) for line in asked)


def test_an_allocation_is_refused_outside_a_job(here):
    (here / "s.toml").write_text(SWEEP)
    (here / "site.toml").write_text('kind = "allocation"')
    result = cli("run", "s.toml", "--store", "s.zarr", "--cluster", "site.toml")
    assert (result.exit_code, "only inside a job" in result.stderr) == (1, True)


def test_text_in_a_job_script_stays_text(here):
    python = here / "my $(touch sprung) 'python"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    python.chmod(0o755)
    (here / "site.toml").write_text(
        f'{SITE}python = "{python}"\nshared_directory = "a b;`touch sprung`"'
    )
    script = job_script(read_cluster(here / "site.toml"), "name")
    arguments = subprocess.check_output(["bash"], input=script, text=True).splitlines()
    assert str(here / "a b;`touch sprung`/name") in arguments
    assert shlex.split(script.splitlines()[-1])[1] == str(python)
    assert not (here / "sprung").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("slurm", "pbs", "unknown kind 'pbs'"),
        ("jobs", "job", "did you mean 'jobs'"),
        ('"2GB"', "2", "with its unit"),
        ('"2GB"', '"100MB"', "at least 500MB"),
        ('"00:10:00"', '"ten"', "give a time"),
        ("jobs = 2", "port = 70000", "port"),
        ("jobs = 2", 'worker_ports = "9100:9000"', "give a range of ports"),
        ("jobs = 2", 'partition = "a; touch sprung"', "not allowed"),
        ("jobs = 2", 'extra_directives = ["--qos=a\\ntouch sprung"]', "not allowed"),
    ],
)
def test_a_bad_cluster_file_is_refused(here, old, new, words):
    (here / "s.toml").write_text(SWEEP)
    (here / "site.toml").write_text(SITE.replace(old, new))
    result = cli("run", "s.toml", "--store", "s.zarr", "--cluster", "site.toml")
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 5400), ('"2:30"', 150), ("01:02:03", 3723), ('"1-2"', 93600), ('"1-00:30"', 88200)],
)
def test_walltimes_read_as_slurm_reads_them(here, text, seconds):
    (here / "site.toml").write_text(SITE.replace('"00:10:00"', text))
    assert read_cluster(here / "site.toml").walltime == seconds


def test_a_local_cluster_looks_for_no_route_to_a_network(monkeypatch):
    monkeypatch.setattr(inproc.global_manager, "_ip", None)
    monkeypatch.setattr(inproc, "get_ip", lambda: pytest.fail("an offline machine would warn"))
    with open_cluster(Local(1)) as running:
        assert running.client.submit(abs, -1).result() == 1
