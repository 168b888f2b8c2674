"""The kinds of cluster, and a cluster that is running, as plain values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any


class ClusterError(RuntimeError):
    """The cluster cannot run the tasks. The message says why."""


@dataclass(frozen=True)
class Local:
    """Processes on this machine: by default one for each core, sharing the memory evenly."""

    workers: int | None = None
    memory: int | None = None  # bytes for each worker
    dashboard: bool = False


@dataclass(frozen=True)
class Slurm:
    """Worker jobs that are submitted, watched and replaced. See docs/clusters.md."""

    jobs: int
    cores: int
    memory: int  # bytes for each job
    walltime: int  # seconds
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


@dataclass(frozen=True)
class Scheduler:
    """A scheduler that is running already."""

    address: str
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None


Spec = Local | Slurm | Scheduler


@dataclass(frozen=True)
class Cluster:
    """A Dask ``client`` and its upkeep.

    ``tend`` is called every second or so with the names of the connected workers. It returns
    something to tell the user or "", and raises `ClusterError` if waiting is pointless.
    """

    client: Any
    tend: Callable[[list[str]], str] = lambda workers: "" if workers else "waiting for workers"
    longest_item: float = inf
    dashboard: str = ""
