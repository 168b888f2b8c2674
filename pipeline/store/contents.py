"""What a store holds, as the driver sees it. Looking writes nothing."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..problems.cells import Cell
from ..trials.definition import Definition
from .arrays import Arrays
from .attributes import cells_in, first_seeds, runs_in, sweep_in
from .chunks import Region, by_chunk, filled_regions, pieces
from .coding import read_whole
from .differences import Naming, recorded
from .layout import chunk_file
from .reader import damaged, root_attributes


class Contents:
    """``sweep``, ``runs``, ``cells``, ``planned`` and ``status`` mirror what is on disk."""

    def __init__(self, path: Path) -> None:
        self.path, self.exists = path, (path / "zarr.json").exists()
        self.arrays = Arrays(path, self.exists)
        self.sweep: dict[str, Any] = {"algorithms": {}, "extra_criteria": [], "measures": []}
        self.runs: list[dict[str, Any]] = []
        self.cells: list[Cell] = []
        self.status: NDArray[np.int8] = np.zeros((0, 0, 0), np.int8)
        self.planned: NDArray[np.int64] = np.zeros((0, 0), np.int64)
        if self.exists:
            attributes, items = root_attributes(path), self.arrays.items
            self.sweep, self.runs = sweep_in(attributes), runs_in(attributes, self.variables())
            self.cells = cells_in(self.sweep)
            self.status, self.planned = (read_whole(path, items[k]) for k in ("status", "planned"))
        self.places = {cell.identity(): place for place, cell in enumerate(self.cells)}
        self._found: tuple[list[Cell], int, list[int]] = [], 0, []  # the last answer of `indices`

    @property
    def labels(self) -> list[str]:
        return list(self.sweep["algorithms"])

    @property
    def naming(self) -> Naming:
        return Naming(self.labels, self.cells, self.sweep["first_seed"])

    @property
    def chunks(self) -> tuple[int, ...]:
        return tuple(self.arrays.items["status"].chunks)

    def seeds_before(self, first_seed: int) -> int:
        """How many lie before a sweep's own, as they may in a merged store."""
        if not self.exists or first_seed not in first_seeds(self.sweep):
            return 0
        return int(first_seed - self.sweep["first_seed"])

    def variables(self) -> list[str]:
        """Those that hold a value or a trace for each trial, ``run`` and ``status`` last."""
        names = [name for name, array in self.arrays.items.items() if array.ndim >= 3]
        return sorted(names, key=lambda name: (name == "status", name == "run"))

    def indices(self, definition: Definition, cells: list[Cell]) -> tuple[list[int], list[int]]:
        """Where these algorithms and cells lie in the store; -1 for one that is not there."""
        labels = {label: place for place, label in enumerate(self.labels)}
        if cells and (cells is not self._found[0] or len(self.cells) != self._found[1]):
            places = [self.places.get(cell.identity(), -1) for cell in cells]
            self._found = cells, len(self.cells), places
        algorithms = [labels.get(algorithm.label, -1) for algorithm in definition.algorithms]
        return algorithms, self._found[2] if cells else []

    def values_at(self, places: NDArray[Any], names: Collection[str] = ()) -> dict[str, Any]:
        """Some trials' numbers, by default all; see `differences.recorded`."""
        items = self.arrays.items
        names = names or [name for name in items if items[name].ndim == 3 and name != "message"]
        columns = {name: np.empty(len(places), items[name].dtype) for name in {"run", *names}}
        for region, rows, where in by_chunk(places, self.status.shape, self.chunks):
            for name, column in columns.items():
                column[rows] = self.arrays.read(name, region)[where]
        return recorded(columns, self.runs)

    def lacking(self, name: str) -> NDArray[np.bool_]:
        """The trials that were done before a variable was asked for, and have not gained it."""
        items = self.arrays.items
        if name in items and all(name in run["variables"] for run in self.runs):
            return np.zeros(self.status.shape, bool)
        done = np.asarray(self.status == TrialStatus.DONE)
        if name not in items:
            return done
        for region in filled_regions(self.status, self.chunks):
            columns = {"run": items["run"][region], name: items[name][region]}
            done[region] &= np.ma.getmaskarray(recorded(columns, self.runs)[name])
        return done

    def refuse_gaps(self, region: Region, but: Any = False) -> None:
        """Raise if a chunk is missing that trials need, ``but`` some. Writing would hide that."""
        status = np.where(but, 0, self.status[region])
        for name in self.variables():
            array = self.arrays.items[name]
            if (status > TrialStatus.DONE if name == "message" else status).any():
                for file in (chunk_file(self.path, array, p) for p in pieces(array, region)):
                    if not file.exists():
                        raise damaged(self.path, f"chunk {file.relative_to(self.path)} is missing")
