"""Starting and closing clusters. Those that start here admit nobody else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .assignment import EXTENSION
from .isolation import Pool
from .limits import trial_memory, usable_cores, usable_memory
from .servers import own_scheduler, silent_loop, untyped
from .specs import Cluster, ClusterError, Local, Scheduler, Slurm, Spec


@contextmanager
def _local(spec: Local, preload: tuple[str, ...]) -> Iterator[Cluster]:
    """Scheduler and worker talk within this process, so there is no port to guard.

    The worker's threads only watch the child processes that do the work.
    """
    count = spec.workers or usable_cores()
    memory = trial_memory(spec.memory * count if spec.memory else usable_memory(), count)
    with ExitStack() as stack:
        pool = Pool(count, memory, preload)
        stack.callback(pool.close)
        client, link = stack.enter_context(
            own_scheduler(spec.dashboard, count, protocol="inproc://")
        )
        stack.callback(pool.close)  # The worker waits for its threads, and they for the children.
        for worker in client.cluster.workers.values():
            worker.extensions[EXTENSION] = pool
        yield Cluster(client, dashboard=link)


def _connect(spec: Scheduler, loop: Any) -> Any:
    try:
        files = {
            "tls_ca_file": spec.tls_ca_file,
            "tls_client_cert": spec.tls_cert,
            "tls_client_key": spec.tls_key,
        }
        security = untyped.Security(**files) if any(files.values()) else None
        return untyped.Client(
            spec.address, loop=loop, security=security, timeout=15, set_as_default=False
        )
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ClusterError(
            f"cannot connect to the scheduler at {spec.address}: {error}. Check the address, and "
            "tls_ca_file, tls_cert and tls_key if it uses TLS"
        ) from None


@contextmanager
def _running(spec: Scheduler) -> Iterator[Cluster]:
    with silent_loop() as loop, _connect(spec, loop) as client:
        yield Cluster(client)


@contextmanager
def open_cluster(
    spec: Spec, name: str = "wl1lab", preload: tuple[str, ...] = ()
) -> Iterator[Cluster]:
    """Start or join a cluster for the length of a ``with`` block, so that runs can share it.

    Parameters
    ----------
    spec
        A `Local`, `Slurm` or `Scheduler`.
    name
        The name of its SLURM jobs. Any that are left over under this name are cancelled.
    preload
        Modules that the workers import before their first task.

    Returns
    -------
    context manager of Cluster
        Pass its ``client`` to `wl1lab.run`.
    """
    if isinstance(spec, Slurm):
        from .slurm.driver import slurm_cluster  # dask-jobqueue is slow to load.

        manager = slurm_cluster(spec, name, preload)
    else:
        manager = _local(spec, preload) if isinstance(spec, Local) else _running(spec)
    with manager as cluster:
        yield cluster
