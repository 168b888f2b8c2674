"""The text of SLURM job scripts."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMJob

from ..specs import Slurm
from ..versions import build

CONNECT_SECONDS = 15  # how long a worker tries to reach the scheduler
DRIVER_MEMORY = 2 * 2**30


def _job(spec: Slurm, name: str, seconds: int | None, **options: Any) -> Any:
    return SLURMJob(
        name=name,
        job_name=name,
        queue=spec.partition,
        account=spec.account,
        cores=spec.cores,
        processes=1,
        memory=spec.memory,
        job_mem=f"{-(-spec.memory // 2**20)}M",
        walltime=f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        if seconds
        else "0",
        job_script_prologue=spec.prologue,
        job_extra_directives=spec.extra_directives,
        job_directives_skip=spec.skip_directives + ([] if seconds else ["#SBATCH -t "]),
        **options,
    )


def worker_script(
    spec: Slurm, name: str, scheduler: str, keys: Path, preload: tuple[str, ...] = ()
) -> str:
    arguments = ["--keys", str(keys), "--build", build(), "--preload", " ".join(preload)]
    job = _job(
        spec,
        name,
        spec.walltime,
        scheduler=shlex.quote(scheduler),
        python=f"exec {shlex.quote(spec.python or sys.executable)} -P",
        worker_command=f"{__package__}.worker",
        interface=spec.interface,
        death_timeout=CONNECT_SECONDS,
        worker_extra_args=[shlex.join(arguments)],
    )
    return str(job.job_script())


def driver_script(spec: Slurm, name: str, arguments: list[str]) -> str:
    """A job that runs Python with ``arguments``, and requeues itself before its time runs out."""
    directives = [*spec.extra_directives, "--requeue", "--signal=B:USR1@30", "--open-mode=append"]
    small = replace(spec, cores=1, memory=DRIVER_MEMORY, extra_directives=directives)
    lines = [
        "#!/usr/bin/env bash",
        _job(small, name, spec.driver_walltime).job_header,
        *spec.prologue,
        "unset SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU",
        f"{shlex.join([spec.python or sys.executable, '-P', *arguments])} &",
        """trap 'kill $!; wait $! || scontrol requeue "$SLURM_JOB_ID"' USR1""",
        "trap 'kill $!; wait $!' TERM",
        "wait $!",
    ]
    return "\n".join(lines) + "\n"
