"""One of the stores that are merged, and what it gives to the new one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.chunks import Region
from ..store.coding import read_part
from ..store.contents import Contents


def _meant(label: str, words: Collection[str]) -> str | None:
    """The word that names a label: the label itself, or its stem before the swept options."""
    return next((word for word in (label, label.partition("(")[0]) if word in words), None)


@dataclass(frozen=True)
class Part:
    """Some of a source's trials: ``there`` in the source, and ``here`` in a chunk of the merge."""

    source: "Source"
    there: tuple[Any, ...]
    here: tuple[Any, ...]

    def read(self, name: str, *steps: slice) -> NDArray[Any]:
        store = self.source.store
        return read_part(store.path, store.arrays.items[name], (*self.there, *steps))

    @property
    def status(self) -> NDArray[np.int8]:
        algorithms, cells, seeds = self.there
        return np.asarray(self.source.store.status[*np.ix_(algorithms, cells), seeds])


@dataclass
class Source:
    """``labels`` has the new label of each algorithm that is kept, by its place in the store.

    ``places`` has, for each of the merge's algorithms and cells, its place here or -1.
    """

    path: Path
    store: Contents
    labels: dict[int, str] = field(default_factory=dict)
    places: tuple[NDArray[np.intp], ...] = ()
    seed_shift: int = 0
    run_shift: int = 0

    def relabel(self, drop: Collection[str], rename: Mapping[str, str]) -> None:
        for place, label in enumerate(self.store.labels):
            if _meant(label, drop) is None:
                old = _meant(label, rename)
                self.labels[place] = label if old is None else rename[old] + label[len(old) :]

    def entries(self) -> dict[str, dict[str, Any]]:
        """The algorithms that are kept, by their new labels."""
        stored = list(self.store.sweep["algorithms"].values())
        return {label: stored[place] for place, label in self.labels.items()}

    def used_cells(self) -> list[int]:
        """Those in which an algorithm that is kept was planned or has run."""
        used = (self.store.planned > 0) | self.store.status.any(axis=2)
        return np.flatnonzero(used[list(self.labels)].any(axis=0)).tolist()

    def part(self, region: Region) -> Part | None:
        """What it has run of a chunk of the merge, if anything."""
        start, size = region[2].start - self.seed_shift, self.store.status.shape[2]
        seeds = slice(max(start, 0), min(region[2].stop - self.seed_shift, size))
        if seeds.start >= seeds.stop:
            return None
        theirs = [places[span] for places, span in zip(self.places, region, strict=False)]
        ours = [np.flatnonzero(places >= 0) for places in theirs]
        if not all(map(len, ours)):
            return None
        there = (*(places[places >= 0] for places in theirs), seeds)
        part = Part(self, there, (*np.ix_(*ours), slice(seeds.start - start, seeds.stop - start)))
        return part if part.status.any() else None
