"""Starting and closing clusters. Those that start here admit nobody else."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any

from .assignment import EXTENSION
from .errands import call_in
from .isolation import Pool
from .limits import trial_memory, usable_cores, usable_memory
from .servers import own_scheduler, silent_loop, untyped
from .specs import Allocation, Cluster, ClusterError, Local, Scheduler, Slurm, Spec
from .warm import warm_pool

CONNECT_SECONDS = 15  # how long a running scheduler may take to answer, at first or after a loss


@contextmanager
def _local(spec: Local, pooled: Callable[[int, float], Any]) -> Iterator[Cluster]:
    """Scheduler and worker talk within this process, so there is no port to guard.

    The worker's threads only watch the child processes that do the work.
    """
    count = spec.workers or usable_cores()
    memory = trial_memory(spec.memory * count if spec.memory else usable_memory(), count)
    with (
        pooled(count, memory) as pool,
        own_scheduler(spec.dashboard, count, protocol="inproc://") as (client, link),
    ):
        (worker,) = client.cluster.workers.values()
        worker.extensions[EXTENSION] = pool
        try:
            yield Cluster(client, dashboard=link, call=partial(call_in, pool))
        except BaseException:
            pool.close()  # The worker waits for its threads, and they for the children.
            raise
        if pool.busy:
            pool.close()
        del worker.extensions[EXTENSION]  # Or the worker would close it.


def warm_cluster(spec: Local, preload: tuple[str, ...]) -> AbstractContextManager[Cluster]:
    """Like `open_cluster`, but its children may come from the last such one, and serve the next."""
    return _local(spec, lambda count, memory: warm_pool(count, memory, preload))


def _connect(spec: Scheduler, loop: Any) -> Any:
    try:
        files = {
            "tls_ca_file": spec.tls_ca_file,
            "tls_client_cert": spec.tls_cert,
            "tls_client_key": spec.tls_key,
        }
        security = untyped.Security(**files) if any(files.values()) else None
        return untyped.Client(
            spec.address,
            loop=loop,
            security=security,
            timeout=CONNECT_SECONDS,
            set_as_default=False,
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
        A `Local`, `Slurm`, `Allocation` or `Scheduler`.
    name
        The name of its SLURM jobs. Any that are left over under this name are cancelled.
    preload
        Modules that the workers import before their first task.

    Returns
    -------
    context manager of Cluster
        Pass its ``client`` to `wl1lab.run`.
    """
    manager: AbstractContextManager[Cluster]
    if isinstance(spec, Slurm | Allocation):
        from .slurm.driver import slurm_cluster  # dask-jobqueue is slow to load.

        manager = slurm_cluster(spec, name, preload)
    elif isinstance(spec, Local):
        manager = _local(spec, lambda count, memory: closing(Pool(count, memory, preload)))
    else:
        manager = _running(spec)
    with manager as cluster:
        yield cluster
