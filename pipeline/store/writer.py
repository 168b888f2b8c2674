"""The one writer of a store. It may be killed at any moment without harm.

Data is written before ``status``, so a trial marked done has its data. A store only grows, and
a new shape appears all at once, when the root document is replaced.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from .. import limits
from ..errors import StoreError
from ..trials.cells import Cell, pack_cells
from ..trials.definition import Definition, Score
from ..trials.results import ANY_TIE, Results
from .attributes import cells_in, runs_in, sweep_in
from .differences import Naming, recorded
from .durable import sole_writer
from .layout import (
    BOOKKEEPING,
    CHUNK_COORDINATES,
    CHUNK_STEPS,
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
    """``sweep``, ``runs``, ``cells``, ``planned`` and ``status`` mirror what is on disk.

    Opening one writes nothing, so it also serves those who only look.
    """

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
            self.status, self.planned = items["status"][:], items["planned"][:]
        self.places = {cell.identity(): place for place, cell in enumerate(self.cells)}

    @property
    def labels(self) -> list[str]:
        return list(self.sweep["algorithms"])

    @property
    def naming(self) -> Naming:
        return Naming(self.labels, self.cells, self.sweep["first_seed"])

    @property
    def chunks(self) -> tuple[int, ...]:
        return tuple(self.arrays.items["status"].chunks)

    def variables(self) -> list[str]:
        """Those that hold a value or a trace for each trial, ``run`` and ``status`` last."""
        names = [name for name, array in self.arrays.items.items() if array.ndim >= 3]
        return sorted(names, key=lambda name: (name == "status", name == "run"))

    def indices(self, definition: Definition, cells: list[Cell]) -> tuple[list[int], list[int]]:
        """Where these algorithms and cells lie in the store; -1 for one that is not there."""
        labels = {label: place for place, label in enumerate(self.labels)}
        return (
            [labels.get(algorithm.label, -1) for algorithm in definition.algorithms],
            [self.places.get(cell.identity(), -1) for cell in cells],
        )

    def values_at(self, places: NDArray[Any], names: Collection[str] = ()) -> dict[str, Any]:
        """Some trials' numbers, by default all; see `differences.recorded`."""
        items = self.arrays.items
        names = names or [name for name in items if items[name].ndim == 3 and name != "message"]
        return recorded(
            {name: items[name].vindex[tuple(places.T)] for name in {"run", *names}}, self.runs
        )

    def lacking(self, name: str) -> NDArray[np.bool_]:
        """The trials that were done before a variable was asked for, and have not gained it."""
        items, done = self.arrays.items, np.asarray(self.status == TrialStatus.DONE)
        if name not in items:
            return done
        if all(name in run["variables"] for run in self.runs):
            return np.zeros(done.shape, bool)
        for region in self._filled_regions():
            columns = {"run": items["run"][region], name: items[name][region]}
            done[region] &= np.ma.getmaskarray(recorded(columns, self.runs)[name])
        return done

    def _filled_regions(self) -> Iterator[Region]:
        return (r for r in regions(self.status.shape, self.chunks) if self.status[r].any())

    def commit(self) -> None:
        self.arrays.commit(
            {
                "wl1lab_format": FORMAT,
                "sweep": json.dumps(self.sweep),
                "runs": json.dumps(self.runs),
                "coordinates": " ".join(self.sweep["cells"]),
            }
        )

    def _create(self, sizes: dict[str, int]) -> None:
        create, chunks = self.arrays.create, chunk_shape(*sizes.values())
        self.arrays.begin()
        for name, (kind, fill) in BOOKKEEPING.items():
            create(
                name, DIMENSIONS, sizes, chunks, kind, fill, **(FLAGS if name == "status" else {})
            )
        create("planned", DIMENSIONS[:2], sizes, (16, 4096), "int64", 0)
        for name, kind in zip(DIMENSIONS, (str, "int64", "int64"), strict=True):
            create(name, (name,), sizes, (CHUNK_COORDINATES if name == "seed" else 4096,), kind)

    def _provide(self, name: str, steps: int | None = None) -> None:
        """Make room for a number, or a trace of ``steps``, in each trial. A commit shows it."""
        items, sizes = self.arrays.items, dict(zip(DIMENSIONS, self.status.shape, strict=True))
        chunks, start = self.chunks, items[name].shape[-1] if name in items else 0
        if name in items and (steps or 0) <= start:
            return
        if steps is not None:
            sizes, chunks = sizes | {f"{name}_step": max(steps, 1)}, (*chunks, CHUNK_STEPS)
        if name in items:
            self.arrays.grow(sizes)
        else:
            self.arrays.create(name, tuple(sizes), sizes, chunks, "float32", np.nan)
        for region in self._filled_regions():  # So that a missing chunk still means damage.
            items[name][(*region, *[slice(start, None)] * (steps is not None))] = np.nan

    def shape_for(
        self, definition: Definition, cells: list[Cell], seeds: NDArray[np.int64]
    ) -> list[int]:
        """The shape that holds ``seeds[algorithm, cell]`` trials too, if the store allows it."""
        old, places = self.status.shape, self.indices(definition, cells)
        shape = [
            old[0] + places[0].count(-1),
            old[1] + places[1].count(-1),
            max(old[2], int(seeds.max())),
        ]
        limits.at_most(
            limits.TRIALS, np.prod(shape, dtype=float), "trials in one store", "use another"
        )
        for name in cells[0].keys() & self.arrays.items.keys():
            values, kind = [cell[name] for cell in cells], self.arrays.items[name].dtype
            if not np.can_cast(_column(values), kind) and kind.kind != "T":
                raise StoreError(
                    f"{self.path} holds {name} as {kind}, not as {values[0]!r}; use another store"
                )
        return shape

    def adopt(self, definition: Definition, title: str = "") -> None:
        """Take on a sweep's criteria, measures and inputs, and keep those that it leaves out."""
        stored, before = definition.stored(), self.sweep
        merged = {
            key: list(
                {Score.of(entry).label: entry for entry in before[key] + stored[key]}.values()
            )
            for key in ("extra_criteria", "measures")
        }
        united = {key: before.get(key, {}) | stored[key] for key in ("inputs", "better")}
        kept = {"algorithms": before["algorithms"], "title": title or before.get("title", "")}
        self.sweep = before | stored | merged | united | kept
        for name in definition.variables():
            self._provide(name)

    def extend(
        self, definition: Definition, title: str, cells: list[Cell], seeds: NDArray[np.int64]
    ) -> None:
        """Make room for ``seeds[algorithm, cell]`` trials, and note that they are wanted."""
        old, shape = self.status.shape, self.shape_for(definition, cells, seeds)
        sizes = dict(zip(DIMENSIONS, shape, strict=True))
        if not self.exists:
            self._create(sizes)
        self.arrays.grow(sizes)
        padding = [(0, new - size) for new, size in zip(shape, old, strict=True)]
        if tuple(shape) != old:
            self.status = np.pad(self.status, padding)
            self.planned = np.pad(self.planned, padding[:2])
        for cell in cells:
            if self.places.setdefault(cell.identity(), len(self.cells)) == len(self.cells):
                self.cells.append(cell)
        for algorithm in definition.algorithms:
            if algorithm.label not in self.sweep["algorithms"]:
                self.sweep["algorithms"][algorithm.label] = definition.entry(algorithm)
        self.adopt(definition, title)
        self.sweep |= {"seeds": shape[2], "cells": pack_cells(self.cells, definition.problem.keys)}
        for name, (dimension, values) in coordinates(self.sweep).items():
            written = old[DIMENSIONS.index(dimension)] if name in self.arrays.items else 0
            if name not in self.arrays.items:
                self.arrays.create(name, ("cell",), sizes, (4096,), _column(values))
            self.arrays.write_tail(name, values[written:])
        block = np.ix_(*self.indices(definition, cells))
        self.planned[block] = np.maximum(self.planned[block], seeds)
        self.arrays.items["planned"][:] = self.planned
        self.commit()
        self.exists = True

    def open_run(self, definition: Definition) -> None:
        """Add to the log; the next commit saves it."""
        known = {"code": definition.inputs.provenance(), "variables": definition.variables()}
        self.runs.append({"started": now(), "ended": None, "workers": [], **known})

    def _update(self, name: str, region: Region, where: Any, values: Any) -> None:
        array = self.arrays.items[name]
        block = array[region] if name != "status" else self.status[region].copy()
        block[where] = values
        array[region] = block
        if name == "status":
            self.status[region] = block

    def _make_room(self, results: Results) -> None:
        """For whatever algorithms have reported, which is known only as they run."""
        items = self.arrays.items
        before = {name: array.shape for name, array in items.items()}
        clash = "{} is a number in some trials and a vector in others; report it as one of them"
        for name, column in results.columns.items():
            self._provide(name)
            if items[name].ndim != 3:
                results.condemn(np.flatnonzero(~np.isnan(column)).tolist(), clash.format(name))
        for name, traces in results.traces.items():
            if name in items and items[name].ndim != 4:
                results.condemn(list(traces), clash.format(name))
            elif traces:
                self._provide(name, max(map(len, traces.values())))
        if before != {name: array.shape for name, array in items.items()}:
            self.commit()

    def _values(self, results: Results, name: str, rows: NDArray[np.intp]) -> Any:
        if name == "message":
            return [results.messages.get(row, "") for row in rows.tolist()]
        if (array := self.arrays.items[name]).ndim == 3:
            return results.column(name)[rows]
        values, traces = (
            np.full((len(rows), array.shape[3]), np.nan, "f4"),
            results.traces.get(name, {}),
        )
        with np.errstate(over="ignore"):
            for padded, row in zip(values, rows.tolist(), strict=True):
                padded[: len(traces.get(row, ()))] = traces.get(row, ())
        return values

    def write(self, results: Results, names: Collection[str]) -> None:
        """Set some variables of some trials, chunk by chunk."""
        step = np.array(self.chunks)
        counts = -(-np.array(self.status.shape) // step)
        numbers = np.ravel_multi_index(tuple((results.places // step).T), counts)
        for number in np.unique(numbers):
            (rows,) = (numbers == number).nonzero()
            corner = np.array(np.unravel_index(number, counts)) * step
            region = region_at(corner.tolist(), self.chunks)
            where = tuple((results.places[rows] - corner).T)
            for name in filter(names.__contains__, self.variables()):
                if name != "message" or results.columns["status"][rows].max() > TrialStatus.DONE:
                    self._update(name, region, where, self._values(results, name, rows))

    def save(self, results: Results, only: Collection[str] = ()) -> None:
        """Write trials whole, or ``only`` some variables of trials that are done."""
        results.columns.pop(ANY_TIE, None)
        results.columns["run"] = np.full(len(results.places), len(self.runs) - 1)
        if not only:
            self._make_room(results)
        self.write(results, {*only, "run"} if only else self.variables())

    def reset(self, chosen: NDArray[np.bool_], names: Collection[str] = ()) -> None:
        """Forget the chosen trials: ``status`` first, so that none is ever done without data."""
        for region in regions(self.status.shape, self.chunks):
            if chosen[region].any():
                for name in names or reversed(self.variables()):
                    self._update(name, region, chosen[region], self.arrays.items[name].fill_value)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    _refuse_foreign(path)
    with sole_writer(path / LOCK, path):
        yield


@contextmanager
def looking(path: Path) -> Iterator[Store]:
    """Open a store, or the place for one, without the lock and the right to write."""
    _refuse_foreign(path)
    with naming_damage(path):
        yield Store(path)


@contextmanager
def writing(path: Path) -> Iterator[Store]:
    """Lock and open a store, which `Store.extend` creates if it is new."""
    with locked(path), naming_damage(path):
        yield Store(path)
