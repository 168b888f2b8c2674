"""Starting and closing clusters. Those that start here admit nobody else."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from math import inf
from typing import Any

import dask.config
import distributed
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from .isolation import Pool
from .specs import ClusterError, Local, Scheduler, Slurm, Spec
from .worker import EXTENSION

untyped: Any = distributed  # Much of Dask's interface has no annotations.

QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.low-level-log-length": 1000,
    "distributed.admin.large-graph-warning-threshold": "10GB",
    "distributed.diagnostics.computations.nframes": 0,
}
NO_PAGES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# Dask always starts an HTTP server. Until it can be stopped, keep it off the network.
LOOPBACK: dict[str, Any] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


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


@contextmanager
def own_scheduler(dashboard: bool, threads: int = 0, **options: Any) -> Iterator[tuple[Any, str]]:
    """A scheduler in this process that serves no pages, or on request a dashboard on loopback.

    With ``threads``, a worker runs beside it.
    """
    if dashboard and find_spec("bokeh") is None:
        raise ClusterError("the dashboard needs Bokeh; run: pip install bokeh")
    scheduler = {"cls": untyped.Scheduler, "options": LOOPBACK | options | {"dashboard": dashboard}}
    worker = {"cls": untyped.Worker, "options": LOOPBACK | {"nthreads": threads, "memory_limit": 0}}
    with (
        dask.config.set(QUIET | ({} if dashboard else NO_PAGES)),
        untyped.SpecCluster(
            {"local": worker} if threads else {},
            scheduler,
            security=options.get("security"),
            silence_logs=logging.CRITICAL,
        ) as local,
        untyped.Client(local, set_as_default=False) as client,
    ):
        servers = [*local.workers.values(), *([] if dashboard else [local.scheduler])]

        async def close_pages() -> None:
            for server in servers:
                server.http_server.stop()

        local.sync(close_pages)
        port = local.scheduler.http_server.port
        yield client, f"http://127.0.0.1:{port}/status" if dashboard else ""


@contextmanager
def _local(spec: Local, preload: tuple[str, ...]) -> Iterator[Cluster]:
    """Scheduler and worker talk within this process, so there is no port to guard.

    The worker's threads only watch the child processes that do the work.
    """
    count = spec.workers or CPU_COUNT
    with ExitStack() as stack:
        pool = Pool(count, spec.memory * count if spec.memory else MEMORY_LIMIT, preload)
        stack.callback(pool.close)
        client, link = stack.enter_context(
            own_scheduler(spec.dashboard, count, protocol="inproc://")
        )
        stack.callback(pool.interrupt)
        for worker in client.cluster.workers.values():
            worker.extensions[EXTENSION] = pool
        yield Cluster(client, dashboard=link)


@contextmanager
def _running(spec: Scheduler) -> Iterator[Cluster]:
    try:
        files = {
            "tls_ca_file": spec.tls_ca_file,
            "tls_client_cert": spec.tls_cert,
            "tls_client_key": spec.tls_key,
        }
        security = untyped.Security(**files) if any(files.values()) else None
        client = untyped.Client(spec.address, security=security, timeout=15, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ClusterError(
            f"cannot connect to the scheduler at {spec.address}: {error}. Check the address, and "
            "tls_ca_file, tls_cert and tls_key if it uses TLS"
        ) from None
    with silence_logging_cmgr(logging.CRITICAL), client:  # Its errors come back as ClusterError.
        yield Cluster(client)


@contextmanager
def open_cluster(
    spec: Spec, name: str = "wl1lab", preload: tuple[str, ...] = ()
) -> Iterator[Cluster]:
    """Start or join a cluster. SLURM jobs left over under the same ``name`` are cancelled."""
    if isinstance(spec, Slurm):
        from .slurm import slurm_cluster  # Imports dask-jobqueue, and this module.

        manager = slurm_cluster(spec, name, preload)
    else:
        manager = _local(spec, preload) if isinstance(spec, Local) else _running(spec)
    with manager as cluster:
        yield cluster
