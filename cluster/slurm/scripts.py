"""The text of SLURM job scripts."""

import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMJob

from ..limits import CORE_MEMORY
from ..specs import Allocation, Slurm
from ..versions import build

DRIVER_MEMORY = 2 * 2**30
DRIVER_JOB = "WL1LAB_DRIVER_JOB"  # the variable by which a detached driver knows its own job


def _megabytes(size: int) -> str:
    return f"{-(-size // 2**20)}M"


def job_memory(spec: Slurm) -> int:
    """What the user asks for, or if that is too little to compile in, what it takes."""
    return max(spec.memory, spec.cores * CORE_MEMORY)


def _job(spec: Slurm, name: str, seconds: int | None, **options: Any) -> Any:
    return SLURMJob(
        name=name,
        job_name=name,
        queue=spec.partition,
        account=spec.account,
        cores=spec.cores,
        processes=1,
        memory=job_memory(spec),
        job_mem=_megabytes(job_memory(spec)),
        walltime=f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        if seconds
        else "0",
        job_script_prologue=spec.prologue,
        job_extra_directives=spec.extra_directives,
        job_directives_skip=spec.skip_directives + ([] if seconds else ["#SBATCH -t "]),
        **options,
    )


def worker_options(spec: Slurm | Allocation, preload: tuple[str, ...]) -> list[str]:
    """Those that are the same for a job and for a step."""
    given = {"--interface": spec.interface, "--ports": spec.worker_ports}
    chosen = [f"{option}={value}" for option, value in given.items() if value]
    return ["--build", build(), "--preload", " ".join(preload), *chosen]


def worker_script(
    spec: Slurm, name: str, scheduler: str, keys: Path, preload: tuple[str, ...] = ()
) -> str:
    job = _job(
        spec,
        name,
        spec.walltime,
        scheduler=shlex.quote(scheduler),
        python=f"exec {shlex.quote(spec.python or sys.executable)} -P",
        worker_command=f"{__package__}.worker",
        worker_extra_args=[shlex.join(["--keys", str(keys), *worker_options(spec, preload)])],
    )
    return str(job.job_script())


def _first_job(spec: Slurm) -> Slurm:
    """A worker's job with room for the driver. It may last long, so it takes no whole node."""
    shared = [re.sub(r"(^|\s)--exclusive\S*", "", line) for line in spec.extra_directives]
    memory = max(spec.memory, DRIVER_MEMORY + CORE_MEMORY)
    return replace(spec, memory=memory, extra_directives=list(filter(None, shared)))


def _only_job(spec: Slurm) -> Slurm:
    """All the workers' jobs as the tasks of one, which outlives the loss of a node."""
    directives = [f"--ntasks={spec.jobs}", "--no-kill"]
    if not any("--mem" in line for line in spec.skip_directives + spec.extra_directives):
        memory = max(job_memory(spec), (DRIVER_MEMORY + CORE_MEMORY) // spec.jobs)
        directives.append(f"--mem-per-cpu={_megabytes(memory // spec.cores)}")
    return replace(
        spec,
        driver_walltime=spec.driver_walltime or spec.walltime,
        extra_directives=directives + spec.extra_directives,
        skip_directives=[*spec.skip_directives, "#SBATCH -n ", "--mem="],
    )


def driver_script(spec: Slurm, name: str, arguments: list[str]) -> str:
    """A job that runs Python with ``arguments``, and requeues itself before its time runs out."""
    job = _only_job(spec) if spec.one_job else _first_job(spec)
    lines = [
        "#!/usr/bin/env bash",
        _job(job, name, job.driver_walltime).job_header,
        *(f"#SBATCH {line}" for line in ("--requeue", "--signal=B:USR1@30", "--open-mode=append")),
        *spec.prologue,
        f"export {DRIVER_JOB}=$SLURM_JOB_ID",
        "requeue() {",
        "    for pause in 1 2 4 8; do scontrol requeue $SLURM_JOB_ID && break; sleep $pause; done",
        "}",
        f"{shlex.join([spec.python or sys.executable, '-P', *arguments])} &",
        "trap 'kill $!; wait $! || requeue' USR1",
        "trap 'kill $!; wait $!' TERM",
        "wait $!",
    ]
    return "\n".join(lines) + "\n"
