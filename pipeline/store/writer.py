"""The one writer of a store. It may be killed at any moment without harm.

Data is written before ``status``, so a trial marked done has its data. A store only grows, and
a new shape appears all at once, when the root document is replaced.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..errors import StoreError
from ..trials.cells import Cell, identity, pack_cells, unpack_cells
from ..trials.definition import Definition
from ..trials.results import Results
from .durable import sole_writer
from .layout import (
    BOOKKEEPING,
    CHUNK_COORDINATES,
    DIMENSIONS,
    FLAGS,
    Arrays,
    Region,
    chunk_shape,
    coordinates,
    region_at,
    regions,
)
from .provenance import now
from .reader import FORMAT, naming_damage, root_attributes

LOCK = "status/writer.lock"  # Inside an array's folder, where Zarr does not remark on it.


def _refuse_foreign(path: Path) -> None:
    """Only a store, an empty folder or the remains of a killed first run may be written to."""
    unfinished = (path / LOCK).exists() and not (path / "status" / "c").exists()
    empty = not path.exists() or (
        path.is_dir() and all(p == path / "status" for p in path.rglob("*"))
    )
    if (path / "zarr.json").exists() or not (unfinished or empty):
        root_attributes(path)


def _column(values: list[Any]) -> Any:
    return str if any(isinstance(value, str) for value in values) else np.array(values).dtype


class Store:
    """``sweep``, ``runs``, ``cells``, ``planned`` and ``status`` mirror what is on disk."""

    def __init__(self, path: Path) -> None:
        self.path, self.exists = path, (path / "zarr.json").exists()
        self.arrays = Arrays(path, self.exists)
        self.sweep: dict[str, Any] = {"algorithms": {}}
        self.runs: list[dict[str, Any]] = []
        self.cells: list[Cell] = []
        self.status: NDArray[np.int8] = np.zeros((0, 0, 0), np.int8)
        self.planned: NDArray[np.int64] = np.zeros((0, 0), np.int64)
        self.unsaved: list[Results] = []
        if self.exists:
            attributes, items = root_attributes(path), self.arrays.items
            self.sweep, self.runs = json.loads(attributes["sweep"]), json.loads(attributes["runs"])
            self.cells = unpack_cells(self.sweep["cells"])
            self.status, self.planned = items["status"][:], items["planned"][:]
        self.places = {identity(cell): place for place, cell in enumerate(self.cells)}

    @property
    def labels(self) -> list[str]:
        return list(self.sweep["algorithms"])

    @property
    def chunks(self) -> tuple[int, ...]:
        return tuple(self.arrays.items["status"].chunks)

    def variables(self) -> list[str]:
        """The variables that hold one value a trial, ``status`` last."""
        names = [name for name, array in self.arrays.items.items() if array.ndim == 3]
        return sorted(names, key=lambda name: name == "status")

    def commit(self) -> None:
        self.arrays.commit(
            {
                "wl1lab_format": FORMAT,
                "sweep": json.dumps(self.sweep),
                "runs": json.dumps(self.runs),
                "coordinates": " ".join(self.cells[0]),
            }
        )

    def _create(self, definition: Definition, cells: list[Cell], sizes: dict[str, int]) -> None:
        create, chunks = self.arrays.create, chunk_shape(*sizes.values())
        for name, (kind, fill) in BOOKKEEPING.items():
            create(
                name, DIMENSIONS, sizes, chunks, kind, fill, **(FLAGS if name == "status" else {})
            )
        for name in definition.measures():
            create(name, DIMENSIONS, sizes, chunks, "float32", np.nan)
        create("planned", DIMENSIONS[:2], sizes, (16, 4096), "int64", 0)
        for name, kind in zip(DIMENSIONS, (str, "int64", "int64"), strict=True):
            create(name, (name,), sizes, (CHUNK_COORDINATES if name == "seed" else 4096,), kind)
        for name in cells[0]:
            create(name, ("cell",), sizes, (4096,), _column([cell[name] for cell in cells]))

    def extend(
        self, definition: Definition, title: str, cells: list[Cell], seeds: NDArray[np.int64]
    ) -> None:
        """Make room for ``seeds[algorithm, cell]`` trials, and note that they are wanted."""
        stored, old = definition.stored(), self.status.shape
        new_cells = [cell for cell in cells if identity(cell) not in self.places]
        algorithms = self.sweep["algorithms"] | stored["algorithms"]
        shape = len(algorithms), old[1] + len(new_cells), max(old[2], int(seeds.max()))
        limits.at_most(
            limits.TRIALS, np.prod(shape, dtype=float), "trials in one store", "use another"
        )
        sizes = dict(zip(DIMENSIONS, shape, strict=True))
        if not self.exists:
            self._create(definition, cells, sizes)
        for name in cells[0]:
            values, kind = [cell[name] for cell in new_cells], self.arrays.items[name].dtype
            if not np.can_cast(_column(values), kind) and kind.kind != "T" and values:
                raise StoreError(
                    f"{self.path} holds {name} as {kind}, not as {values[0]!r}; use another store"
                )
        self.arrays.grow(sizes)
        padding = [(0, new - size) for new, size in zip(shape, old, strict=True)]
        if shape != old:
            self.status, self.planned = (
                np.pad(self.status, padding),
                np.pad(self.planned, padding[:2]),
            )
        self.places |= {identity(cell): old[1] + i for i, cell in enumerate(new_cells)}
        self.cells += new_cells
        inputs = self.sweep.get("inputs", {}) | stored["inputs"]
        title = title or self.sweep.get("title", "")
        self.sweep = stored | {
            "title": title,
            "seeds": shape[2],
            "algorithms": algorithms,
            "inputs": inputs,
        }
        self.sweep["cells"] = pack_cells(self.cells)
        for name, (dimension, values) in coordinates(self.sweep).items():
            self.arrays.write_tail(name, values[old[DIMENSIONS.index(dimension)] :])
        block = np.ix_(*self.indices(definition, cells))
        self.planned[block] = np.maximum(self.planned[block], seeds)
        self.arrays.items["planned"][:] = self.planned
        self.commit()
        self.exists = True

    def indices(self, definition: Definition, cells: list[Cell]) -> tuple[list[int], list[int]]:
        """Where these algorithms and cells lie in the store; -1 for one that is not there."""
        labels = {label: place for place, label in enumerate(self.labels)}
        return (
            [labels.get(algorithm.label, -1) for algorithm in definition.algorithms],
            [self.places.get(identity(cell), -1) for cell in cells],
        )

    def open_run(self, definition: Definition) -> None:
        """Add to the log; the next commit saves it."""
        self.runs.append(
            {"started": now(), "ended": None, "workers": [], "code": definition.sources()}
        )

    def _update(self, name: str, region: Region, where: Any, values: Any) -> None:
        array = self.arrays.items[name]
        block = array[region] if name != "status" else self.status[region].copy()
        block[where] = values
        array[region] = block
        if name == "status":
            self.status[region] = block

    def flush(self) -> None:
        if not self.unsaved:
            return
        results, step = Results.joined(self.unsaved), np.array(self.chunks)
        results.columns["run"] = np.full(len(results.places), len(self.runs) - 1)
        counts = -(-np.array(self.status.shape) // step)
        numbers = np.ravel_multi_index(tuple((results.places // step).T), counts)
        for number in np.unique(numbers):
            (rows,) = (numbers == number).nonzero()
            corner = np.array(np.unravel_index(number, counts)) * step
            region = region_at(corner.tolist(), self.chunks)
            where = tuple((results.places[rows] - corner).T)
            for name in self.variables():
                if name != "message":
                    self._update(name, region, where, results.columns[name][rows])
                elif results.columns["status"][rows].max() > 1:
                    self._update(
                        name, region, where, [results.messages.get(row, "") for row in rows]
                    )
        self.unsaved = []

    def reset(self, chosen: NDArray[np.bool_]) -> None:
        """Forget the chosen trials: ``status`` first, so that none is ever done without data."""
        for region in regions(self.status.shape, self.chunks):
            if chosen[region].any():
                for name in reversed(self.variables()):
                    self._update(name, region, chosen[region], self.arrays.items[name].fill_value)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    _refuse_foreign(path)
    with sole_writer(path / LOCK, path):
        yield


@contextmanager
def writing(path: Path) -> Iterator[Store]:
    """Lock and open a store, which `Store.extend` creates if it is new."""
    with locked(path), naming_damage(path):
        yield Store(path)
