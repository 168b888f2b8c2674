"""Sweeps on a real SLURM of three nodes, as a user who is not root.

A site's habits are played by wrappers around the real commands. Each `finish(..., 60)` holds a
failure to its minute.
"""

import json
import re
import shutil
import stat
import subprocess
import sys

import psutil
import pytest
import slurm_sandbox
from conftest import require
from support import COMMAND, ROOT, SWEEP, assert_same_results, finish, wait_for

import wl1lab

# On a node, each process leaves a note of its node and job, and its trials wait for the file "go".
GATED = """import os, time
from pathlib import Path

from wl1lab.solvers import omp


def recover(A, y, k):
    if node := os.getenv("SLURMD_NODENAME"):
        Path(f"busy-{node}-{os.getenv('SLURM_JOB_ID')}-{os.getpid()}").touch()
        while not os.path.exists("go"):
            time.sleep(0.05)
    return omp(A, y, k=k).x
"""
# Neither plain HTTP nor TLS without our key gets more than a TLS alert.
STRANGER = """import socket, ssl, sys
context = ssl.create_default_context()
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
for host, port in (address.split(":") for address in sys.argv[1:]):
    for wrap in (lambda plain: plain, context.wrap_socket):
        try:
            with wrap(socket.create_connection((host, int(port)), timeout=10)) as connection:
                connection.sendall(b"GET /health HTTP/1.0\\r\\n\\r\\n")
                assert len(connection.recv(99)) <= 7
        except (ssl.SSLError, ConnectionResetError, BrokenPipeError):
            pass
"""
TIMED_OUT = "echo 'error: Socket timed out on send/recv operation' >&2; exit 1"


def write_sweep(folder):
    (folder / "gated.py").write_text(GATED)
    (folder / "sweep.toml").write_text(SWEEP.replace("basis_pursuit", "gated.py:recover"))
    return folder / "sweep.toml"


class User:
    """Somebody with a home on the cluster."""

    def __init__(self, sandbox, name, truth):
        self.sandbox, self.home, self.truth, self.processes = sandbox, sandbox.home(name), truth, []
        self.store = self.home / "sweep.zarr"
        (self.home / "bin").mkdir()
        (self.home / ".venv").symlink_to(sys.prefix)
        write_sweep(self.home)

    def wrap(self, command, *lines):
        """Put shell lines in a command's place. `real` runs it, and `once X` is true only once."""
        start = f'#!/bin/bash\nreal() {{ {shutil.which(command)} "$@"; }}'
        once = f'once() {{ mkdir "$HOME/once-{command}-$1" 2>/dev/null; }}'
        (self.home / "bin" / command).write_text("\n".join([start, once, *lines]))
        (self.home / "bin" / command).chmod(0o755)

    def spawn(self, *command, **variables):
        self.processes.append(self.sandbox.spawn(self.home, *command, **variables))
        return self.processes[-1]

    def start(self, *arguments, variables=None, store="sweep.zarr", **changes):
        site = {"kind": "slurm", "jobs": 2, "memory": "500MB", "walltime": "00:10:00"}
        site |= {"shared_directory": "my keys"} | changes
        file = self.home / f"{store}.toml"
        file.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in site.items()))
        options = "--store", store, "--cluster", file, *arguments
        return self.spawn(*COMMAND, "run", "sweep.toml", *options, **variables or {})

    def detach(self, **options):
        status, text = finish(self.start("--detach", **options))
        assert status == 0, text
        return re.search(r"driver as job (\d+)", text)[1]

    def busy(self, count):
        """Wait until so many processes have begun a trial. Return the node and job of each."""
        wait_for(lambda: len(list(self.home.glob("busy-*"))) >= count)
        return sorted(tuple(file.name.split("-")[1:3]) for file in self.home.glob("busy-*"))

    def queue(self, state="PD,R,CG"):
        return self.sandbox.admin("squeue", "-a", "-h", "-o", "%i", "-t", state).split()

    def go(self):
        (self.home / "go").touch()

    def assert_complete(self):
        wait_for(lambda: not self.queue())
        assert_same_results(wl1lab.open_store(self.store), self.truth)
        assert (self.store / "zarr.json").owner() == slurm_sandbox.USER


@pytest.fixture(scope="module")
def truth(client, tmp_path_factory):
    sweep = write_sweep(folder := tmp_path_factory.mktemp("truth"))
    return wl1lab.run(sweep, folder / "sweep.zarr", client, progress=False)


@pytest.fixture(scope="module")
def sandbox(truth):
    require(slurm_sandbox.available(), "root, slurm-wlm, munge and iproute2")
    with slurm_sandbox.running() as sandbox:
        sandbox.lend_kernels()
        yield sandbox


@pytest.fixture
def user(sandbox, truth, request):
    """Afterwards no job and no key may be left."""
    yield (user := User(sandbox, request.node.name[5:40], truth))
    for process in user.processes:
        process.kill()
        process.communicate()
    try:
        wait_for(lambda: not user.queue(), 20)
    finally:
        sandbox.restore()
    assert not list(user.home.rglob("tls.*"))


def read_until(process, words):
    seen = ""
    while words not in (line := process.stderr.readline()):
        assert line, seen
        seen += line
    return line


def workers(user):
    return [
        process
        for process in psutil.process_iter(["cmdline", "cwd"])
        if process.info["cwd"] == str(user.home)
        and process.info["cmdline"][2:4] == ["-m", "wl1lab.cluster.slurm.worker"]
    ]


def test_a_sweep_is_private_and_outlives_a_held_job_a_node_and_its_time(user, sandbox):
    sandbox.fail_next_launch()
    process = user.start(jobs=3, port=8786, worker_ports="9000:9010")
    assert "launch failed requeued held" in read_until(process, "could not start")
    places = user.busy(3)
    (key,) = user.home.rglob("tls.key")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (key, key.parent)] == [0o600, 0o700]
    listing = sandbox.admin("ss", "--listening", "--tcp", "--numeric", "--processes", "--no-header")
    assert all(line.split()[3].startswith("127.") for line in listing.splitlines())
    ours = sorted(line.split()[3] for line in listing.splitlines() if '"python' in line)
    assert ours == ["127.0.0.1:9000", "127.0.0.1:9001", "127.0.0.1:9002", "127.0.1.1:8786"]
    assert finish(user.spawn(sys.executable, "-c", STRANGER, *ours))[0] == 0

    failed = places[0][0]
    late = next(job for node, job in places if node != failed)
    sandbox.admin("scontrol", "update", f"JobId={late}", "EndTime=now+1")
    sandbox.admin("scontrol", "update", "NodeName=ALL", "State=RESUME")
    sandbox.fail(failed)
    # SLURM looks at time limits only twice a minute.
    wait_for(lambda: "JobState=TIMEOUT" in sandbox.admin("scontrol", "show", "job", late))
    lost = {job for node, job in places if node == failed or job == late}
    assert len({job for _, job in user.busy(3 + len(lost))}) == 3 + len(lost)
    user.go()
    assert finish(process)[0] == 0
    user.assert_complete()


def test_a_sweep_outlives_banners_time_outs_variables_and_a_hidden_partition(user, sandbox):
    """--clusters needs SLURM's database, so here a command without it reaches no job of ours."""
    elsewhere = '[[ $* == *--clusters=far* ]] || exit 0; set -- "${@/--clusters=far/--me}"'
    user.wrap(
        "sbatch",
        f"once refused && {{ {TIMED_OUT}; }}",
        'job=$(sed /--clusters/d | real "${@/--clusters=far/--parsable}") || exit',
        f"once taken && {{ {TIMED_OUT}; }}",
        r"""printf 'Welcome; 3 days to go \xe9\n2027\n%s;far\nBudget: 12 hours\n' "$job" """,
    )
    user.wrap("squeue", elsewhere, "echo 'CLUSTER: far'", 'real "$@"')
    user.wrap("scancel", f"once x && {{ {TIMED_OUT}; }}", elsewhere, 'real "$@"')
    variables = {
        "SBATCH_PARTITION": "main",
        "SBATCH_TIMELIMIT": "1",
        "SBATCH_ACCOUNT": "other",
        "SBATCH_MEM_PER_CPU": "100",
        "SBATCH_JOB_NAME": "mine",
        "SBATCH_WAIT": "1",
        "SQUEUE_PARTITION": "main",
        "SQUEUE_STATES": "SUSPENDED",
        "SCANCEL_PARTITION": "main",
    }
    site = {"partition": "secret", "account": "lab", "extra_directives": ["--clusters=far"]}
    process = user.start(jobs=4, cores=2, memory="1GB", variables=variables, **site)
    assert "Resources" in read_until(process, "jobs wait in the queue")
    jobs = sandbox.admin("squeue", "-a", "-h", "-o", "%P %a %l %m").splitlines()
    assert jobs == ["secret lab 10:00 1908M"] * 4
    user.go()
    assert finish(process)[0] == 0
    user.assert_complete()


def test_a_cluster_that_cannot_work_says_why(user):
    slurm_sandbox.install(user.home / "old/wl1lab")
    init = user.home / "old/wl1lab/__init__.py"
    init.write_text(init.read_text().replace(wl1lab.__version__, "0.0.1"))
    cases = {
        "sbatch rejected the job: sbatch: error: invalid partition": {"partition": "absent"},
        "scheduled: SLURM's reason is PartitionTimeLimit": {"walltime": "2-00:00:00"},
        "/absent/python: No such file": {"python": "/absent/python"},
        "cannot reach the scheduler": {"host": "127.0.0.77"},
        "another version, wl1lab 0.0.1": {"prologue": f"export PYTHONPATH={user.home}/old"},
        "port 6817: Address already in use": {"port": 6817},
    }
    runs = [user.start(store=f"{i}.zarr", jobs=1, **site) for i, site in enumerate(cases.values())]
    for words, process in zip(cases, runs, strict=True):
        status, text = finish(process, 60)
        assert (status, words in text.rpartition("Error: ")[2]) == (1, True), text


def test_a_killed_drivers_jobs_end_by_themselves_or_with_the_next_run(user, sandbox):
    finish(user.spawn("sbatch", "--nodes=2", "--exclusive", "--wrap", "sleep 300"))
    (blocker,) = wait_for(lambda: user.queue("R"))
    first = user.start(extra_directives=["--exclusive"], prologue="test -e used && sleep 300")
    ((_, working),) = user.busy(1)
    (waiting,) = user.queue("PD")
    (user.home / "used").touch()
    first.kill()
    wait_for(lambda: working not in user.queue(), 60)
    assert waiting in user.queue()
    user.go()
    assert finish(user.start(jobs=1))[0] == 0
    sandbox.admin("scancel", blocker)
    user.assert_complete()


def test_a_detached_driver_works_alone_where_nodes_may_not_submit_and_requeues(user, sandbox):
    denied = "echo 'sbatch: error: Access/permission denied' >&2; exit 1"
    user.wrap("sbatch", f'[[ $SLURM_JOB_ID ]] && {{ {denied}; }}; real "$@"')
    driver = user.detach(extra_directives=["--exclusive"], variables={"SBATCH_EXCLUSIVE": ""})
    assert user.busy(1)[0][1] == driver
    assert sandbox.admin("squeue", "-h", "-o", "%i %C") == f"{driver} 1"
    sandbox.admin("scancel", "--batch", "--signal=USR1", driver)  # as SLURM does near the limit
    wait_for(lambda: driver in user.queue("PD"))
    user.go()
    user.assert_complete()
    log = (user.home / "sweep.zarr.log").read_text()
    assert "To resume" in log
    assert "permission denied; trying again (with --detach, one_job = true" in log


def test_a_detached_driver_works_while_a_limit_holds_its_other_jobs_back(user):
    """A limit on jobs needs SLURM's database too. As under one, they wait for the driver's end."""
    user.wrap("sbatch", 'real ${SLURM_JOB_ID:+--dependency=afterany:$SLURM_JOB_ID} "$@"')
    user.detach(jobs=3)
    wait_for(lambda: len(user.queue("PD")) == 2)
    user.go()
    user.assert_complete()


def test_one_job_is_the_whole_sweep_and_outlives_a_step_and_a_node(user, sandbox):
    job = user.detach(jobs=3, one_job=True, extra_directives=["--nodes=3"])
    assert user.busy(3) == [("n1", job), ("n2", job), ("n3", job)]
    assert user.queue() == [job]
    sandbox.fail("n3")
    next(p for p in workers(user) if "--step=n2/1" in p.cmdline()).kill()
    assert [node for node, _ in user.busy(4)] == ["n1", "n2", "n2", "n3"]
    user.go()
    user.assert_complete()
    assert re.search(r"=COMPLETED.*Restarts=0", sandbox.admin("scontrol", "-o", "show", "job", job))
    assert not workers(user)


def test_one_job_starts_again_if_the_drivers_node_fails(user, sandbox):
    job = user.detach(one_job=True, extra_directives=["--nodes=2"])
    user.busy(2)
    sandbox.fail(sandbox.admin("squeue", "-h", "-o", "%B"))
    user.go()
    user.assert_complete()
    assert re.search(r"=COMPLETED.*Restarts=1", sandbox.admin("scontrol", "-o", "show", "job", job))


def test_a_plain_run_in_a_job_of_several_nodes_uses_them_all(user):
    shutil.copy(ROOT / "examples/allocation.sbatch", user.home)
    finish(user.spawn("sbatch", "--cpus-per-task=1", "allocation.sbatch"))
    assert [node for node, _ in user.busy(3)] == ["n1", "n2", "n3"]
    user.go()
    user.assert_complete()


def test_the_weekly_job_runs_and_submits_itself_again(user, sandbox):
    shutil.copy(ROOT / "examples/schedule/weekly.sbatch", user.home)
    user.go()
    job = finish(user.spawn("sbatch", "--parsable", "weekly.sbatch"))[1].strip()
    wait_for(lambda: job not in user.queue())
    assert json.loads((user.home / "runs/history.jsonl").read_text())["ok"]
    assert sandbox.admin("squeue", "-h", "-o", "%j %T") == "wl1lab-weekly PENDING"
    sandbox.restore()


def test_a_loopback_name_gives_way_to_the_route_to_the_nodes_or_fails_at_once(user):
    user.wrap("sinfo", "echo 'node|10.9.0.2'")
    status, text = finish(user.start(), 60)
    assert (status, user.queue()) == (1, [])
    assert "points to 127.0.1.1, and no route leads to 10.9.0.2" in text

    code = "from wl1lab.cluster.slurm.address import *; print(listening_address(None, []))"
    route = (
        "ip link set lo up && ip address add 10.9.0.1/32 dev lo && "
        'ip route add 10.9.0.0/24 dev lo src 10.9.0.1 && exec "$@"'
    )
    command = *user.sandbox.entry, "unshare", "--net", "sh", "-c", route, "sh", sys.executable
    variables = user.sandbox.environment | {"PATH": f"{user.home}/bin:/usr/bin:/usr/sbin:/sbin"}
    assert subprocess.check_output([*command, "-c", code], env=variables) == b"10.9.0.1\n"
