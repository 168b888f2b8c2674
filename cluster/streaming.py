"""Keeping a cluster busy with batches, a few at a time, however many there are in all."""

import asyncio
import pickle
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any
from uuid import uuid4

from distributed.scheduler import KilledWorker

from .assignment import Assignment, Lease, deposit, release, run_batch
from .child import Work
from .isolation import Fault, Outcome
from .parcels import packed
from .specs import Cluster, ClusterError
from .versions import build

TICK = 0.2  # the longest wait between two yields, in seconds
TEND_SECONDS = 1.0
FAILED_STARTS = 4  # If so many children in a row die before their first item, no item is to blame.
SECONDS_PER_SLOT = 0.01  # Tasks lengthen with the cluster, to keep them under 100 a second.

Event = list[tuple[Any, Outcome]]


def _outcomes(client: Any, futures: list[Any]) -> list[Outcome]:
    finished = [future for future in futures if future.status == "finished"]
    results = {}
    with suppress(TimeoutError):  # A result can vanish with its worker; it then comes again.
        results = dict(zip(finished, client.sync(_gather, client, finished), strict=True))
    outcomes = []
    for future in futures:
        error = future.exception() if future.status == "error" else None
        if future.status == "cancelled":
            raise ClusterError("the scheduler cancelled the tasks or has gone away")
        if error is not None and not isinstance(error, KilledWorker):
            raise ClusterError(f"a worker cannot run tasks: {error}")
        lost = Outcome(fault=Fault(-1, "killed", "its worker died"))
        outcomes.append(results.get(future, lost))
    return outcomes


async def _gather(client: Any, futures: list[Any]) -> Any:
    return await asyncio.wait_for(client.gather(futures, asynchronous=True), 20)


def stream(
    cluster: Cluster,
    work: Work,
    take: Callable[[float, int], Any],
    time_limit: float,
    tell: Callable[[str], None],
) -> Generator[Event, None, None]:
    """Run ``work`` on batches until ``take(seconds, slots)`` gives None and none is in flight.

    Yields the batches that have ended, with their outcomes, or after a `TICK` an empty list.
    A batch may end early or in a fault; the caller can offer what is left of it again.
    """
    client, token = cluster.client, f"wl1lab-{uuid4().hex}"
    limit = min(time_limit, cluster.longest_item)
    ended: SimpleQueue[Any] = SimpleQueue()
    flying: dict[Any, Any] = {}
    tended, slots, told, stillborn = -TEND_SECONDS, 0, "", 0
    depth = 1  # tasks for each slot; until one has ended, nothing tells how large to make them
    try:
        pickled, buffers = packed(work)
        assignment = pickle.dumps(Assignment(token, pickled, bool(buffers), limit, build()))
        try:
            client.register_plugin(Lease(token, client.id, assignment), name=token)
        except (ImportError, AttributeError, RuntimeError) as error:
            raise ClusterError(f"the cluster lacks this version of wl1lab: {error}") from None
        deposit(client, token, buffers)
        while True:
            if monotonic() - tended >= (TEND_SECONDS if slots else TICK):
                workers = client.run_on_scheduler(_census) if client.status == "running" else None
                if workers is None:
                    raise ClusterError("the connection to the scheduler is lost")
                tended, slots = monotonic(), sum(workers.values())
                if (notice := cluster.tend(list(workers))) != told:
                    tell(told := notice)
            seconds = max(1.0, SECONDS_PER_SLOT * slots)
            while (
                len(flying) < max(depth * slots, 1)
                and (batch := take(seconds, max(slots, 1))) is not None
            ):
                future = client.submit(run_batch, token, batch, 3 * seconds, pure=False)
                flying[future] = batch
                future.add_done_callback(ended.put)
            if not flying:
                return
            futures = []
            with suppress(Empty):
                futures.append(ended.get(timeout=TICK))
                while True:
                    futures.append(ended.get_nowait())
            outcomes = _outcomes(client, futures) if futures else []
            for outcome in outcomes:
                fault, depth = outcome.fault, 2
                stillborn = (
                    stillborn + 1 if fault and fault.index < 0 and fault.kind != "killed" else 0
                )
                if fault and stillborn >= FAILED_STARTS:
                    raise ClusterError(f"the workers cannot start on the tasks: {fault.message}")
            yield list(zip(map(flying.pop, futures), outcomes, strict=True))
    except OSError as error:
        raise ClusterError(f"the connection to the scheduler is lost: {error}") from None
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError, KeyError):
                if flying:
                    client.cancel(list(flying))
                client.run_on_scheduler(release, token)


def _census(dask_scheduler: Any) -> dict[str, int]:
    return {str(worker.name): worker.nthreads for worker in dask_scheduler.workers.values()}
