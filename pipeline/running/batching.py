"""Sharing the missing trials out among tasks, and dealing with tasks that end early."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..problems.cells import Cell
from ..problems.ensembles import ENSEMBLES
from ..problems.kinds import fixed_keys, stream_key
from ..trials.results import Results
from .task import Batch

Places = NDArray[np.int32]

OVERHEAD = 30_000  # a trial's fixed cost, in entries of A
TRANSFORM_ROWS = 1000  # A trial with a transform costs at most what so many formed rows do.
SHORTEST_TASK, SHORTEST_BY_SLOT = 0.1, 0.0125  # seconds; a few slots can afford shorter tasks
LOSSES = 3  # A trial that is alone in a task when its worker dies this often is the cause.
STATUSES = {
    "timeout": TrialStatus.TIMEOUT,
    "crashed": TrialStatus.CRASHED,
    "killed": TrialStatus.OUT_OF_MEMORY,
    "memory": TrialStatus.OUT_OF_MEMORY,
}


def _entries(cell: Cell) -> int:
    """A solve with a large transform takes some hundreds of products, each of about n steps."""
    ensemble = ENSEMBLES.get(cell.get("matrix", ""))
    return cell.n * (min(cell.m, TRANSFORM_ROWS) if ensemble and ensemble.fast else cell.m)


def trial_costs(cells: list[Cell]) -> NDArray[np.float64]:
    """Roughly what a trial in each cell costs, in entries of A."""
    return np.array([_entries(cell) + OVERHEAD for cell in cells], float)


def blocks(
    missing: NDArray[np.bool_], cells: list[Cell], chunks: tuple[int, ...]
) -> Iterator[Places]:
    """The missing trials, with those that share an instance together.

    They come chunk by chunk, so that a flush has little to write. Within a chunk the cells are
    shuffled, so that the rate so far predicts the time left.
    """
    sharing: dict[bytes, list[int]] = {}
    keys = fixed_keys(cells[0].kind)
    for place in np.flatnonzero(missing.any(axis=(0, 2))).tolist():
        sharing.setdefault(stream_key(cells[place], keys), []).append(place)
    order = sorted(sharing, key=lambda key: (sharing[key][0] // chunks[1], key))
    for first in range(0, missing.shape[2], chunks[2]):
        for group in (np.array(sharing[key]) for key in order):
            seed, cell, algorithm = missing[:, group, first : first + chunks[2]].T.nonzero()
            if len(seed):
                yield np.column_stack((algorithm, group[cell], first + seed)).astype(np.int32)


class Batcher:
    """Fills each task with about as many trials as its time allows, judging by those so far."""

    def __init__(
        self,
        missing: NDArray[np.bool_],
        cells: list[Cell],
        chunks: tuple[int, ...],
        size: int | None,
    ) -> None:
        self.cells, self.size = cells, size
        self.costs = trial_costs(cells)
        self.unsent = float(missing.sum(axis=(0, 2)) @ self.costs)
        self.fresh, self.queue = blocks(missing, cells, chunks), deque[Places]()
        self.suspects: deque[Places] = deque()
        self.strikes: Counter[tuple[int, ...]] = Counter()
        self.spent, self.cost_done = 0.0, 0.0

    def _batch(self, places: Places) -> Batch:
        self.unsent -= self.costs[places[:, 1]].sum()
        cells = np.flatnonzero(np.bincount(places[:, 1])).tolist()  # np.unique would load np.ma.
        return Batch(places, {cell: self.cells[cell] for cell in cells})

    def take(self, seconds: float, slots: int) -> Batch | None:
        if self.suspects:
            return self._batch(self.suspects.popleft())
        speed = self.cost_done / self.spent if self.spent else 0.0
        # Tasks shrink towards the end, so that all workers finish together.
        shortest = min(SHORTEST_TASK, SHORTEST_BY_SLOT * slots)
        room = min(seconds * speed, max(self.unsent / (2 * slots), shortest * speed))
        parts: list[Places] = []
        while not parts or (room > 0 if self.size is None else sum(map(len, parts)) < self.size):
            block = self.queue.popleft() if self.queue else next(self.fresh, None)
            if block is None:
                break
            cost = self.costs[block[0, 1]]
            count = (
                max(int(room / cost), 1) if self.size is None else self.size - sum(map(len, parts))
            )
            if self.size is None and 1 < count < len(
                block
            ):  # Part no instance from its algorithms.
                whole = int(block[:, 2].searchsorted(block[count, 2]))
                count = whole or count
            parts.append(block[:count])
            room -= cost * len(parts[-1])
            if count < len(block):
                self.queue.appendleft(block[count:])
                break
        return self._batch(np.concatenate(parts)) if parts else None

    def _again(self, places: Places, queue: deque[Places]) -> None:
        self.unsent += self.costs[places[:, 1]].sum()
        # Cut where the cost changes or the seeds start anew, as between blocks.
        ends = (np.diff(self.costs[places[:, 1]]) != 0) | (np.diff(places[:, 2]) < 0)
        queue.extend(filter(len, np.split(places, np.flatnonzero(ends) + 1)))

    def settle(self, batch: Batch, outcome: Any) -> Results | None:
        """The results that a task's outcome gives. Its other trials are queued again."""
        places, fault = batch.places, outcome.fault
        if fault is None:
            results: Results = outcome.result
            self._again(places[len(results.places) :], self.queue)
            self.spent = 0.8 * self.spent + outcome.seconds
            self.cost_done = 0.8 * self.cost_done + self.costs[results.places[:, 1]].sum()
            return results
        if fault.index < 0 and len(places) > 1:  # Nobody knows which trial it was, if any: halve.
            for half in np.array_split(places, 2):
                self._again(half, self.suspects)
            return None
        index = max(fault.index, 0)
        suspect = places[index : index + 1]
        self._again(np.delete(places, index, axis=0), self.queue)
        self.strikes[trial := tuple(suspect[0].tolist())] += 1
        # A process may die of something else, such as its job's end. So try once more, alone.
        needed = LOSSES if fault.index < 0 else 2 if fault.kind == "killed" else 1
        if self.strikes[trial] < needed:
            self._again(suspect, self.suspects)
            return None
        status = TrialStatus.CRASHED if fault.index < 0 else STATUSES[fault.kind]
        results = Results.blank(suspect)
        results.put(0, {"status": status, "message": fault.message})
        return results
