"""SLURM's commands: submitting, listing and cancelling jobs."""

import getpass
import re
import subprocess
from pathlib import Path

from ..specs import ClusterError

# Reasons for which a pending job will never start.
HOPELESS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid|NotAllowed|NeverSatisfied"
    r"|Max\w*Per(Job|Node|Limit)|QOSMin|JobHeldAdmin|held"
)


class CommandError(ClusterError):
    """One of SLURM's commands failed, perhaps only this once."""


def slurm(*command: str, script: str | None = None) -> str:
    """Run one of SLURM's commands."""
    try:
        done = subprocess.run(
            command, input=script or "", capture_output=True, text=True, timeout=40
        )
    except FileNotFoundError:
        raise CommandError(f"{command[0]} was not found; run this on a SLURM login node") from None
    except subprocess.TimeoutExpired:
        raise CommandError(f"{command[0]} did not answer; is SLURM's controller up?") from None
    if done.returncode:
        action = "rejected the job" if command[0] == "sbatch" else "failed"
        raise CommandError(f"{command[0]} {action}: {done.stderr.strip()}")
    return done.stdout


def submit(script: str, log: Path, *, by_job: bool = False) -> str:
    """Submit a script, and return its job's number. ``by_job`` makes ``log`` a folder of logs."""
    output = str(log).replace("%", "%%") + ("/%j.log" if by_job else "")
    return slurm("sbatch", "--parsable", f"--output={output}", script=script).split(";")[0].strip()


def queued(name: str) -> dict[str, tuple[str, str]]:
    """The state and reason of each of this user's jobs of that name."""
    listing = slurm("squeue", "-h", "-u", getpass.getuser(), "-n", name, "-o", "%i|%T|%r")
    rows = (line.split("|", 2) for line in listing.splitlines())
    return {job: (state, reason) for job, state, reason in rows}


def refuse_hopeless(reasons: list[str]) -> None:
    for reason in filter(HOPELESS.search, reasons):
        raise ClusterError(
            f"the job can never be scheduled: SLURM's reason is {reason}. Check walltime, cores, "
            "memory, partition and account in the cluster file"
        )


def cancel(name: str) -> None:
    slurm("scancel", "-u", getpass.getuser(), "-n", name)
