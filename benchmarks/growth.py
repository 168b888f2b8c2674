"""Stores of awkward shapes, and stores that have grown, against fresh ones of the same trials."""

from pathlib import Path
from time import perf_counter

from timing import row, seconds

import wl1lab
from wl1lab.pipeline.running import filling
from wl1lab.pipeline.running.gathering import Gatherer
from wl1lab.pipeline.running.session import Session


def cheap(algorithms, cells, seeds):
    """The cheapest trials that there are, so that the store's share is the largest."""
    levels = [level / 1e9 for level in range(max(cells // 4, 1))]
    problem = {"n": 12, "k": 1, "m": [2, 3, 4, 5][:cells], "noise_std": levels}
    roster = [{"name": "omp", "label": f"omp{place}"} for place in range(algorithms)]
    return wl1lab.Sweep(seeds=seeds, problem=problem, algorithm=roster)


# The pilot, if any, and the whole sweep, as (algorithms, cells, seeds).
HISTORIES = [
    (None, (5, 4, 40_000)),
    ((1, 4, 3), (5, 4, 40_000)),
    (None, (1, 100_000, 2)),
    ((1, 4, 2), (1, 100_000, 2)),
]


class Watched(Session):
    """Notes the longest time for which the driver handed out no work."""

    stall = 0.0

    def execute(self, *arguments):
        for event in super().execute(*arguments):
            start = perf_counter()
            yield event
            self.stall = max(self.stall, perf_counter() - start)


class Timed(Gatherer):
    flushing = 0.0

    def save(self, *arguments):
        Timed.flushing += seconds(super().save, *arguments)


def growth():
    row("Pilot", "Sweep", "Wall, s", "Flushing, s", "Longest stall, s", "Files", header=True)
    filling.Gatherer = Timed
    with Watched(workers=2, progress=False) as session:
        filling.fill(cheap(1, 4, 1), Path("warm.zarr"), session)
        for number, (pilot, whole) in enumerate(HISTORIES):
            path = Path(f"{number}.zarr")
            if pilot:
                filling.fill(cheap(*pilot), path, session)
            Timed.flushing = session.stall = 0.0
            wall = seconds(filling.fill, cheap(*whole), path, session)
            times = (f"{value:.1f}" for value in (wall, Timed.flushing, session.stall))
            row(pilot or "none", whole, *times, sum(file.is_file() for file in path.rglob("*")))
    filling.Gatherer = Gatherer
