"""How a sweep's work reaches the Dask workers, runs on them, and leaves them again."""

import asyncio
import threading
from contextlib import suppress
from typing import Any

from distributed import Reschedule, SchedulerPlugin, Status, WorkerPlugin, get_worker
from distributed.protocol.serialize import to_serialize
from distributed.system import MEMORY_LIMIT
from distributed.utils import sync

from .isolation import Outcome, Pool, WithdrawnError
from .parcels import Buffers
from .versions import require_build

EXTENSION = "wl1lab-pool"  # On a cluster of our own, one pool serves sweep after sweep.


class Assignment(WorkerPlugin):
    """Carries the work, once, to every present and future worker.

    Dask copies a plugin at every stage, so the work's large arrays wait with the `Lease`.
    """

    def __init__(self, token: str, work: bytes, large: bool, time_limit: float, build: str) -> None:
        self.token, self.work, self.time_limit, self.build = token, work, time_limit, build
        self.buffers: Buffers | None = None if large else ()

    def fetch(self, worker: Any) -> Buffers:
        """In a task's thread. Only the first asks the scheduler."""
        with self.fetching:
            if self.buffers is None:
                self.buffers = sync(worker.loop, getattr(worker.scheduler, self.token))
            return self.buffers

    def setup(self, worker: Any) -> None:
        self.fetching = threading.Lock()
        self.borrowed = EXTENSION in worker.extensions
        memory = worker.memory_manager.memory_limit or MEMORY_LIMIT
        self.pool = worker.extensions.get(EXTENSION) or Pool(worker.state.nthreads, memory)

    def teardown(self, worker: Any) -> None:
        if self.borrowed:
            self.pool.withdraw(self.token)
        else:
            self.pool.close()


class Lease(SchedulerPlugin):
    """Keeps a pickled `Assignment` on the workers for no longer than its ``client`` is connected.

    It lives on the scheduler, because a driver that is killed cannot clear up after itself.
    """

    def __init__(self, token: str, client: str, assignment: bytes) -> None:
        self.token, self.client, self.assignment = token, client, assignment
        self.buffers: Buffers = ()

    def _exchange(self, buffers: Buffers | None = None) -> Buffers:
        """The scheduler's operation under the token: keep the work's buffers, or give them."""
        if buffers is None:
            return self.buffers
        self.buffers = buffers
        return ()

    async def _hand_out(self, scheduler: Any) -> None:
        """Like Dask's ``register_worker_plugin``, which fails if one worker has just been lost."""
        scheduler.worker_plugins[self.token] = self.assignment
        message = {"op": "plugin-add", "plugin": self.assignment, "name": self.token}
        answers = await scheduler.broadcast(msg=message, on_error="return")
        errors = {key: answer for key, answer in answers.items() if isinstance(answer, Exception)}
        for address, error in errors.items():
            if len(errors) == len(answers) or not isinstance(error, OSError):
                raise error
            await scheduler.remove_worker(address, stimulus_id=self.token)

    async def start(self, scheduler: Any) -> None:
        try:
            scheduler.handlers[self.token] = self._exchange
            await self._hand_out(scheduler)
            if self.client not in scheduler.clients:
                raise RuntimeError("the driver has gone")
        except Exception:
            await release(self.token, scheduler)
            raise

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            self.ending = asyncio.create_task(release(self.token, scheduler))


def deposit(client: Any, token: str, buffers: Buffers) -> None:
    """Leave the work's buffers with its `Lease`, which passes them on as they came."""
    if buffers:
        client.sync(getattr(client.scheduler, token), buffers=list(map(to_serialize, buffers)))


async def release(token: str, dask_scheduler: Any) -> None:
    """On the scheduler: take a lease's work off the workers, then forget the lease."""
    with suppress(OSError, ValueError):  # A worker has gone, or this has been done already.
        await dask_scheduler.unregister_worker_plugin(None, token)
    with suppress(ValueError):
        dask_scheduler.remove_plugin(token)
    dask_scheduler.handlers.pop(token, None)


def run_batch(token: str, batch: Any, budget: float) -> Outcome:
    """The task. If its worker is closing, it goes to another, and nothing is held against it."""
    worker = get_worker()
    assignment: Any = worker.plugins.get(token)
    if assignment is None:
        if worker.status == Status.running:
            raise RuntimeError("the sweep's work has been taken off it")
        raise Reschedule
    require_build(assignment.build)
    try:
        buffers = assignment.fetch(worker)
    except OSError:
        if worker.status == Status.running:
            raise
        raise Reschedule from None
    try:
        outcome: Outcome = assignment.pool.run(
            token, assignment.work, batch, budget, assignment.time_limit, buffers
        )
    except WithdrawnError:
        raise Reschedule from None
    return outcome
