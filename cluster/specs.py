"""The kinds of cluster, and a cluster that is running, as plain values."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any


class ClusterError(RuntimeError):
    """The cluster cannot run the tasks. The message says why."""


@dataclass(frozen=True)
class Local:
    """Processes on this machine. Pass it as ``cluster=`` to `wl1lab.run`.

    Parameters
    ----------
    workers
        How many; by default one for each core.
    memory
        Bytes for each worker; by default an even share.
    dashboard
        Whether to serve Dask's dashboard on loopback. It needs bokeh.
    """

    workers: int | None = None
    memory: int | None = None
    dashboard: bool = False


@dataclass(frozen=True)
class Slurm:
    """Worker jobs that are submitted, watched and replaced. Pass it as ``cluster=``.

    Parameters
    ----------
    jobs
        How many worker jobs to keep.
    cores
        The trials that each job runs at a time.
    memory
        Bytes for each job. A job asks for at least 1 GB a core.
    walltime
        Seconds for each job.
    partition, account
        As for ``sbatch``.
    interface
        The network that the driver and the nodes share, such as ``"ib0"``.
    host
        The name by which workers reach the driver, if not its host name.
    python
        The workers' interpreter; by default the driver's.
    prologue
        Shell lines that run first in each job.
    extra_directives, skip_directives
        ``#SBATCH`` lines to add, and to leave out.
    shared_directory
        Where keys and logs stay during the run; by default ``~/.cache/wl1lab``.
    driver_walltime
        Seconds for the driver's own job, under ``--detach``.
    dashboard
        Whether to serve Dask's dashboard on loopback. It needs bokeh.
    port
        The scheduler's port; by default any that is free.
    worker_ports
        The ports that workers may listen on, such as ``"9000:9100"``.
    one_job
        Whether ``--detach`` submits the driver and all the workers as a single job.
    """

    jobs: int
    cores: int
    memory: int
    walltime: int
    partition: str | None = None
    account: str | None = None
    interface: str | None = None
    host: str | None = None
    python: str | None = None
    prologue: list[str] = field(default_factory=list)
    extra_directives: list[str] = field(default_factory=list)
    skip_directives: list[str] = field(default_factory=list)
    shared_directory: str | None = None
    driver_walltime: int | None = None
    dashboard: bool = False
    port: int | None = None
    worker_ports: str | None = None
    one_job: bool = False


@dataclass(frozen=True)
class Allocation:
    """The SLURM job that this process is in, with a worker on each node. Pass it as ``cluster=``.

    Parameters
    ----------
    interface, host, port, worker_ports, dashboard
        As for `Slurm`.
    """

    interface: str | None = None
    host: str | None = None
    port: int | None = None
    worker_ports: str | None = None
    dashboard: bool = False


@dataclass(frozen=True)
class Scheduler:
    """A Dask scheduler that is running already. Pass it as ``cluster=``.

    Parameters
    ----------
    address
        Such as ``"tls://head:8786"``.
    tls_ca_file, tls_cert, tls_key
        The paths of the authority's certificate, and of the client's certificate and key.
    """

    address: str
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None


Spec = Local | Slurm | Allocation | Scheduler
FIRST_SPECIAL_STEP = 0xFFFFFFF0  # SLURM numbers a job's script and its interactive shell from here.


def default_cluster() -> Local | Allocation:
    """This machine; or a whole job of several nodes, unless srun has shared it out already."""
    nodes, step = os.getenv("SLURM_JOB_NUM_NODES", "1"), os.getenv("SLURM_STEP_ID", "")
    in_step = step.isdecimal() and int(step) < FIRST_SPECIAL_STEP
    return Allocation() if nodes.isdecimal() and int(nodes) > 1 and not in_step else Local()


def _waiting(workers: list[str]) -> str:
    return "" if workers else "waiting for workers"


@dataclass(frozen=True)
class Cluster:
    """A running cluster, from `open_cluster`.

    Attributes
    ----------
    client
        Its ``distributed.Client``.
    tend
        To be called every second or so with the names of the connected workers. It returns
        something to tell the user or "", and raises `ClusterError` if waiting is pointless.
    longest_item
        The seconds that one trial may take there.
    dashboard
        The dashboard's address, if one is served.
    call
        Calls one of wl1lab's functions where that is soonest done: in a local worker, or here.
    """

    client: Any
    tend: Callable[[list[str]], str] = _waiting
    longest_item: float = inf
    dashboard: str = ""
    call: Callable[..., Any] = field(default_factory=lambda: operator.call, repr=False)
