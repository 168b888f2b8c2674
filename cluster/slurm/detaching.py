"""Submitting the driver as a job of its own."""

from contextlib import suppress
from pathlib import Path
from time import sleep

from ..specs import ClusterError, Slurm
from .commands import CommandError, patiently
from .driver import job_script
from .queue import HOPELESS, Queue, never_scheduled
from .scripts import driver_script


def detached_script(spec: Slurm, name: str, arguments: list[str]) -> str:
    return driver_script(spec, f"{name}-driver", arguments)


def detach(spec: Slurm, name: str, arguments: list[str], log: Path) -> str:
    """Submit the driver, Python with ``arguments``, as a job of its own. Return its number."""
    shared = [] if spec.one_job else ["SBATCH_EXCLUSIVE"]
    queue = Queue(f"{name}-driver", detached_script(spec, name, arguments), without=shared)
    if running := patiently(queue.jobs):
        raise ClusterError(f"job {', '.join(running)} is driving this sweep already")
    if not spec.one_job:
        patiently(Queue(name, job_script(spec, name)).check)
    tries = 0

    def submit() -> str:
        nonlocal tries
        tries += 1
        taken = queue.jobs() if tries > 1 else {}  # An sbatch that timed out may have worked.
        return next(iter(taken)) if taken else queue.submit(log)

    job, reasons = patiently(submit), []
    sleep(1.5)  # Long enough for SLURM to give a reason, while the user is still here to read it.
    with suppress(CommandError):
        reasons = [listed.reason for listed in queue.jobs().values()]
    for reason in reasons:
        if HOPELESS.search(reason) or (spec.one_job and reason == "PartitionNodeLimit"):
            patiently(queue.cancel)
            raise ClusterError(never_scheduled(reason))
    return job
