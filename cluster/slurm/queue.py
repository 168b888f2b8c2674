"""The jobs of one name in SLURM's queue: submitting, listing and cancelling them."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from .commands import CommandError, slurm

# Reasons for which a pending job will never start.
HOPELESS = re.compile(
    r"PartitionTimeLimit|PartitionConfig|BadConstraints|Invalid|NotAllowed|NeverSatisfied"
    r"|Max\w*Per(Job|Node|Limit)|QOSMin"
)
# Sites print banners around these lines.
SUBMITTED = re.compile(r"^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )([\w.-]+))?\s*$", re.M)
LISTED = re.compile(r"^(\d+)\|([A-Z_]+)\|(.*)$", re.M)

# An SBATCH_ variable outranks a script's directive. Most are named after its long option.
OPTIONS = re.compile(r"(?:^|\s)(--[\w-]+|-\w)")
VARIABLES = {
    "-A": "ACCOUNT",
    "-C": "CONSTRAINT",
    "-G": "GPUS",
    "-M": "CLUSTERS",
    "-m": "DISTRIBUTION",
    "-p": "PARTITION",
    "-q": "QOS",
    "--cluster": "CLUSTERS",
    **dict.fromkeys(("-t", "--time"), "TIMELIMIT"),
    **dict.fromkeys(("--mem", "--mem-per-cpu"), "MEM_PER_NODE MEM_PER_CPU MEM_PER_GPU"),
    **dict.fromkeys(("--requeue", "--no-requeue"), "REQUEUE NO_REQUEUE"),
}
UNWANTED = "ARRAY_INX ERROR WAIT"  # Many jobs for one, a log elsewhere, an sbatch that blocks.


class Job(NamedTuple):
    state: str
    reason: str

    @property
    def waits(self) -> bool:
        return self.state == "PENDING"

    @property
    def stuck(self) -> bool:
        """Whether SLURM holds it after a failed start. A person's hold is theirs to lift."""
        held = re.search(r"requeued.*held|JobHoldMaxRequeue", self.reason)
        return bool(held) or self.state == "SPECIAL_EXIT"


def never_scheduled(reason: str) -> str:
    return (
        f"the job can never be scheduled: SLURM's reason is {reason}. Check walltime, cores, "
        "memory, partition and account in the cluster file"
    )


def _directives(script: str) -> str:
    return "\n".join(re.findall(r"^#SBATCH (.*)", script, re.M))


def _outranking(script: str) -> list[str]:
    """The variables that would override the script. The others stay, as the site's defaults."""
    options = OPTIONS.findall(_directives(script))
    names = [VARIABLES.get(option, option[2:].replace("-", "_").upper()) for option in options]
    return [f"SBATCH_{name}" for name in " ".join([*names, UNWANTED]).split()]


def clusters_of(script: str) -> list[str]:
    """The clusters to which a script may be sent, or none if it stays on this one."""
    named = re.findall(r"""(?:^|\s)(?:--clusters?[= ]|-M) *["']?([\w.,-]+)""", _directives(script))
    text = named[-1] if named else os.environ.get("SBATCH_CLUSTERS") or os.getenv("SLURM_CLUSTERS")
    return text.split(",") if text else []


def at(clusters: list[str]) -> list[str]:
    return [f"--clusters={','.join(clusters)}"] if clusters else []


class Queue:
    """This user's jobs of one name, which run ``script``.

    Of several clusters, all jobs go to the one that took the first, so their numbers are distinct.
    """

    def __init__(self, name: str, script: str, without: Iterable[str] = ()) -> None:
        self.name, self.script, self.without = name, script, [*without, *_outranking(script)]
        self.named = self.clusters = clusters_of(script)
        self.ours = f"--user={os.getuid()}", f"--name={name}"

    def _sbatch(self, *options: str) -> str:
        command = "sbatch", *options, f"--job-name={self.name}", *at(self.clusters)
        return slurm(*command, script=self.script, without=self.without)

    def check(self) -> None:
        """Raise if the script would be rejected."""
        self._sbatch("--test-only")

    def submit(self, log: Path, *, by_job: bool = False) -> str:
        """Return the new job's number. ``by_job`` makes ``log`` a folder of logs.

        After a passing failure the job may be in the queue all the same.
        """
        output = str(log).replace("%", "%%") + ("/%j.log" if by_job else "")
        said = self._sbatch("--parsable", f"--output={output}")
        if not (found := SUBMITTED.findall(said)):
            raise CommandError(f"sbatch gave no job number: {said.strip()}", passing=True)
        job, cluster = found[-1]
        if cluster:
            self.clusters = [cluster]
        return str(job)

    def jobs(self) -> dict[str, Job]:
        """Those that wait or run, in hidden partitions too."""
        form = "--all", "--noheader", "--format=%i|%T|%r"
        rows = LISTED.findall(slurm("squeue", *form, *self.ours, *at(self.clusters)))
        return {job: Job(state, why.strip()) for job, state, why in rows if state != "COMPLETING"}

    def cancel(self, jobs: Collection[str] = ()) -> None:
        """Cancel some jobs, or all. scancel takes one cluster at a time."""
        for cluster in sorted({*self.named, *self.clusters} - {"all"}) or [""]:
            try:
                slurm("scancel", *self.ours, *at(cluster.split()), *jobs)
            except CommandError as error:
                if error.passing or not jobs:  # It also objects to a job that has ended.
                    raise
