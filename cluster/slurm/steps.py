"""Workers inside the job that the driver is in: one step on each node, started with srun.

A step for each node means that a lost node takes only its own worker with it.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from ..limits import CORE_MEMORY
from ..specs import ClusterError
from .commands import CommandError, slurm

STARTS = 20  # in one call of `tend`
PATIENCE = 3  # steps in a row that may fail on a node before we expect nothing of it
LONGEST_PAUSE = 300  # seconds before a node is tried again
ENDING_SECONDS = 5
# srun takes these as options. They describe the whole job, or the user's own steps.
OPTIONS = re.compile(r"SRUN_|SLURM_(?!CONF|JWT|JOB_ID$|CLUSTER_NAME|WORKING_CLUSTER)")


@dataclass(frozen=True)
class Share:
    """The trials that a node runs at a time, and its bytes, or 0 if SLURM does not count them."""

    cores: int
    memory: int


def allocated() -> dict[str, Share]:
    """What this job holds on each of its nodes."""
    try:
        listed, counts = os.environ["SLURM_JOB_NODELIST"], os.environ["SLURM_JOB_CPUS_PER_NODE"]
    except KeyError:
        raise ClusterError(
            'kind = "allocation" works only inside a job; start this with sbatch or salloc, or '
            'use kind = "slurm"'
        ) from None
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)  # such as 72(x2),36
    cpus = [int(count) for count, times in runs for _ in range(int(times or 1))]
    nodes = re.findall(r"^[\w.-]+$", slurm("scontrol", "show", "hostnames", listed), re.M)
    for_node, for_cpu = (int(os.getenv(f"SLURM_MEM_PER_{unit}", 0)) for unit in ("NODE", "CPU"))
    shares = {}
    for node, count in zip(nodes, cpus, strict=True):
        memory = (for_node or for_cpu * count) * 2**20
        room = memory // CORE_MEMORY - (node == os.getenv("SLURMD_NODENAME"))  # for the driver
        shares[node] = Share(max(min(count, room), 1) if memory else count, memory)
    return shares


def requeue_if_lost(node: str) -> None:
    """On a worker: start this job anew if SLURM has taken the driver's node from it.

    SLURM would leave it running, with nothing to do, until its time is up.
    """
    job = os.environ["SLURM_JOB_ID"]

    def runs(*where: str) -> bool:
        only = f"--jobs={job}", "--states=RUNNING", *where
        return job in slurm("squeue", "--all", "--noheader", "--format=%A", *only).split()

    with suppress(CommandError):
        if not runs(f"--nodelist={node}") and runs():
            slurm("scontrol", "requeue", job)


@dataclass
class _Step:
    """The worker of one node. Each start has a name of its own, as the last may linger."""

    node: str
    share: Share
    process: subprocess.Popen[bytes] | None = None
    starts: int = 0
    failures: int = 0
    joined: bool = False
    due: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.node}/{self.starts}"


class Steps:
    """Keeps a worker on each node. ``notice`` and ``doom`` are as for a `Fleet`."""

    def __init__(self, shares: dict[str, Share], arguments: list[str], keys: list[str]) -> None:
        """The workers read ``keys``, a certificate and its key, as their input."""
        self.arguments, self.keys = arguments, json.dumps(keys).encode() + b"\n"
        self.steps = [_Step(node, share) for node, share in shares.items()]
        self.ending: list[subprocess.Popen[bytes]] = []
        self.notice = self.doom = ""
        self.any_joined = False

    def _start(self, step: _Step) -> None:
        step.starts, step.joined = step.starts + 1, False
        place = f"--nodelist={step.node}", "--nodes=1", "--ntasks=1", "--job-name=wl1lab-worker"
        whole = "--whole", "--overlap", "--mem=0", "--cpu-bind=none"
        plain = "--export=ALL", "--mpi=none", "--quiet"
        program = sys.executable, "-P", "-m", f"{__package__}.worker", *self.arguments
        size = f"--nthreads={step.share.cores}", f"--memory-limit={step.share.memory}"
        try:
            step.process = subprocess.Popen(
                ["srun", *place, *whole, *plain, *program, *size, f"--step={step.name}"],
                stdin=subprocess.PIPE,
                stdout=2,
                bufsize=0,
                env={key: value for key, value in os.environ.items() if not OPTIONS.match(key)},
                process_group=0,  # Ctrl-C is for the driver.
            )
            assert step.process.stdin is not None
            with suppress(BrokenPipeError):
                step.process.stdin.write(self.keys)
        except OSError as error:
            self._lose(step, f"cannot be started ({error})")

    def _release(self, step: _Step) -> None:
        """Dismiss its worker, through its input."""
        if step.process is not None and step.process.stdin is not None:
            with suppress(BrokenPipeError), step.process.stdin:
                step.process.stdin.write(b"\n")
            self.ending.append(step.process)
        step.process = None

    def _lose(self, step: _Step, how: str) -> None:
        self._release(step)
        step.failures += not step.joined
        step.due = monotonic() + min(2**step.failures, LONGEST_PAUSE)
        self.notice = f"the worker on {step.node} {how}"

    def tend(self, workers: list[str]) -> None:
        connected = set(workers)
        for step in self.steps:
            if step.process is None:
                continue
            if step.name in connected:
                step.joined, step.failures, self.any_joined = True, 0, True
            elif step.joined:
                self._lose(step, "was lost; its trials run again")
            elif step.process.poll() is not None:
                self._lose(step, "ended before it joined; its messages are above")
        self.ending = [process for process in self.ending if process.poll() is None]
        due = [step for step in self.steps if step.process is None and monotonic() >= step.due]
        for step in due[:STARTS]:
            self._start(step)
        patience = 2 * PATIENCE if self.any_joined else PATIENCE
        failing = all(step.failures >= patience for step in self.steps)
        self.doom = f"no node of this job can run a worker: {self.notice}" if failing else ""

    def close(self) -> None:
        for step in self.steps:
            self._release(step)
        for stop in (subprocess.Popen.terminate, subprocess.Popen.kill):
            deadline = monotonic() + ENDING_SECONDS
            for process in self.ending:
                try:
                    process.wait(max(deadline - monotonic(), 0))
                except subprocess.TimeoutExpired:
                    stop(process)
