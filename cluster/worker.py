"""What runs inside a Dask worker."""

from typing import Any

from distributed import get_worker
from distributed.diagnostics.plugin import WorkerPlugin
from distributed.system import MEMORY_LIMIT

from .isolation import Outcome, Pool
from .versions import require_build

EXTENSION = "wl1lab-pool"  # On a cluster of our own, one pool serves sweep after sweep.


class Assignment(WorkerPlugin):
    """Carries the work, once, to every present and future worker."""

    def __init__(self, token: str, work: bytes, time_limit: float, build: str) -> None:
        self.token, self.work, self.time_limit, self.build = token, work, time_limit, build

    def setup(self, worker: Any) -> None:
        self.borrowed = EXTENSION in worker.extensions
        memory = worker.memory_manager.memory_limit or MEMORY_LIMIT
        self.pool = worker.extensions.get(EXTENSION) or Pool(worker.state.nthreads, memory)

    def teardown(self, worker: Any) -> None:
        if self.borrowed:
            self.pool.interrupt()
        else:
            self.pool.close()


def run_batch(token: str, batch: Any, budget: float) -> Outcome:
    """The task."""
    assignment: Any = get_worker().plugins[token]
    require_build(assignment.build)
    outcome: Outcome = assignment.pool.run(
        token, assignment.work, batch, budget, assignment.time_limit
    )
    return outcome
