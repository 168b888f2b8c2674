"""The driver's end: a scheduler that needs TLS keys, and the jobs or steps of its workers."""

import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from ..servers import own_scheduler, untyped
from ..specs import Allocation, Cluster, ClusterError, Slurm
from .address import listening_address
from .fleet import Fleet
from .queue import Queue, clusters_of
from .scripts import DRIVER_JOB, job_memory, worker_options, worker_script
from .steps import Share, Steps, allocated

USABLE_WALLTIME = 0.7  # No item may take more of it, so that a fresh job can always deliver one.
CONNECTIONS = 8  # between the scheduler and one worker, with a margin


def _folder(spec: Slurm, name: str) -> Path:
    return Path(spec.shared_directory or "~/.cache/wl1lab").expanduser().absolute() / name


def job_script(spec: Slurm, name: str) -> str:
    """The script of a worker job, with a stand-in for the scheduler's address."""
    return worker_script(spec, name, "tls://SCHEDULER:PORT", _folder(spec, name))


def _detached() -> bool:
    return os.getenv(DRIVER_JOB, "none") == os.getenv("SLURM_JOB_ID")


def _plan(spec: Slurm | Allocation) -> tuple[dict[str, Share], int, float]:
    """The workers that run in the driver's own job, how many jobs to add, and their seconds."""
    if isinstance(spec, Allocation):
        return allocated(), 0, inf
    if not _detached():
        return {}, spec.jobs, spec.walltime
    if spec.one_job:
        return allocated(), 0, spec.driver_walltime or spec.walltime
    node, share = next(iter(allocated().items()))
    own = Share(min(share.cores, spec.cores), job_memory(spec))
    return {node: own}, spec.jobs - 1, spec.walltime


@contextmanager
def _shared_keys(folder: Path, keys: list[str]) -> Iterator[None]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    try:
        for file, text in zip(("tls.crt", "tls.key"), keys, strict=True):
            (folder / file).touch(mode=0o600)
            (folder / file).write_text(text)
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise ClusterError(
            f"the scheduler cannot listen at {host}, port {port}: {os.strerror(error.errno or 0)}; "
            "choose another port"
        ) from None


def _allow_connections(workers: int) -> None:
    """The usual limit of 1,024 open files would end a sweep at some 300 workers."""
    import resource  # Windows has none, but may print a job script.

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < (needed := min(512 + CONNECTIONS * workers, hard)):
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))


def _tend(suppliers: list[Fleet | Steps], workers: list[str]) -> str:
    """While any worker is connected, the sweep goes on."""
    for supplier in suppliers:
        supplier.tend(workers)
    if not workers and all(dooms := [supplier.doom for supplier in suppliers]):
        raise ClusterError("\n".join(dooms))
    return "\n".join(supplier.notice for supplier in suppliers if supplier.notice)


@contextmanager
def slurm_cluster(
    spec: Slurm | Allocation, name: str, preload: tuple[str, ...]
) -> Iterator[Cluster]:
    shares, jobs, seconds = _plan(spec)
    clusters = clusters_of(job_script(spec, name)) if isinstance(spec, Slurm) and jobs else []
    host, security = listening_address(spec.interface, clusters), untyped.Security.temporary()
    keys = [security.tls_worker_cert, security.tls_worker_key]
    _allow_connections(len(shares) + jobs)
    if spec.port:
        _require_free(host, spec.port)
    options: dict[str, Any] = {"host": host, "port": spec.port or 0, "security": security}
    suppliers: list[Fleet | Steps] = []
    with ExitStack() as stack:
        client, link = stack.enter_context(
            own_scheduler(spec.dashboard, protocol="tls://", **options)
        )
        address = f"tls://{spec.host or host}:{client.scheduler.address.rpartition(':')[2]}"
        if shares:
            watch = [f"--watch={os.environ['SLURMD_NODENAME']}"] if _detached() else []
            suppliers.append(Steps(shares, [address, *worker_options(spec, preload), *watch], keys))
            stack.callback(suppliers[-1].close)
        if isinstance(spec, Slurm) and jobs:
            stack.enter_context(_shared_keys(folder := _folder(spec, name), keys))
            queue = Queue(name, worker_script(spec, name, address, folder, preload))
            suppliers.append(Fleet(queue, jobs, folder))
            stack.callback(suppliers[-1].close)
        yield Cluster(client, partial(_tend, suppliers), USABLE_WALLTIME * seconds, link)
