"""The one writer of a store. It may be killed at any moment without harm.

A store only grows, and a new shape appears all at once, when the root document is replaced.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from .. import limits
from ..errors import StoreError
from ..problems.cells import Cell, pack_cells
from ..trials.definition import Definition, Score
from .arrays import Chunk, chunk_entries
from .chunks import CHUNK_STEPS, Region, better_chunks, chunk_shape, filled_regions, pieces
from .contents import Contents
from .copies import is_zip, unzipped
from .durable import sole_writer
from .layout import BOOKKEEPING, DIMENSIONS, FLAGS, coordinates
from .provenance import now
from .reader import FORMAT, naming_damage, root_attributes

CHUNK_SEEDS, CHUNK_CELLS = 100_000, 4096  # of coordinates
LOCK = "status/writer.lock"  # Inside an array's folder, where Zarr does not remark on it.


def _refuse_foreign(path: Path) -> None:
    """Only a store, an empty folder or the remains of a killed first run may be written to."""
    unfinished = (path / LOCK).exists() and not chunk_entries(path / "status")
    empty = not path.exists() or (
        path.is_dir() and all(p == path / "status" for p in path.rglob("*"))
    )
    if (path / "zarr.json").exists() or not (unfinished or empty):
        root_attributes(path)


def _column(values: list[Any]) -> Any:
    return str if any(isinstance(value, str) for value in values) else np.array(values).dtype


def _cell_chunk(sizes: dict[str, int]) -> int:
    return max(CHUNK_CELLS, sizes["cell"] // 2 + 1)


class Store(Contents):
    """A store that can be changed. Opening one writes nothing, so it also serves those who look."""

    writable = True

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
        for name, (kind, fill) in BOOKKEEPING.items():
            create(
                name, DIMENSIONS, sizes, chunks, kind, fill, **(FLAGS if name == "status" else {})
            )
        create("planned", DIMENSIONS[:2], sizes, (16, _cell_chunk(sizes)), "int64", 0)
        for name, kind in zip(DIMENSIONS, (str, "int64", "int64"), strict=True):
            create(
                name, (name,), sizes, (CHUNK_SEEDS if name == "seed" else _cell_chunk(sizes),), kind
            )

    def provide(self, name: str, steps: int | None = None) -> None:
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
        for region in filled_regions(self.status, self.chunks):
            for piece in pieces(items[name], region):  # So that a missing chunk still means damage.
                if steps is None or piece[3].start >= start:
                    items[name][piece] = np.nan

    def _suit_chunks(self, planned: NDArray[np.int64]) -> None:
        """Cut the trials anew, if the store is about to outgrow its chunks."""
        left = self.arrays.recuts_left
        if left and (chunks := better_chunks(planned, self.chunks, last=left == 1)):
            for region in filled_regions(self.status, self.chunks):
                self.refuse_gaps(region)
            self.arrays.recut(chunks, self.status, self.status > TrialStatus.DONE)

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
            self.provide(name)

    def extend(
        self,
        definition: Definition,
        title: str,
        cells: list[Cell],
        seeds: NDArray[np.int64],
        skipped: int = 0,
    ) -> None:
        """Make room for ``seeds[algorithm, cell]`` trials after some ``skipped``, and plan them.

        A plan counts from the store's first seed, so it does not reach across a gap. A commit must
        follow, which writes most of it.
        """
        old, shape = self.status.shape, self.shape_for(definition, cells, seeds + skipped)
        sizes = dict(zip(DIMENSIONS, shape, strict=True))
        padding = [(0, new - size) for new, size in zip(shape, old, strict=True)]
        for cell, place in zip(cells, self.indices(definition, cells)[1], strict=True):
            if place < 0 and self.places.setdefault(cell.identity(), end := len(self.cells)) == end:
                self.cells.append(cell)
        for algorithm in definition.algorithms:
            if algorithm.label not in self.sweep["algorithms"]:
                self.sweep["algorithms"][algorithm.label] = definition.entry(algorithm)
        block = np.ix_(*self.indices(definition, cells))
        self.planned = np.pad(self.planned, padding[:2])
        ends = np.where(self.planned[block] >= skipped, seeds + skipped, 0)
        self.planned[block] = np.maximum(self.planned[block], ends)
        if self.exists:
            self._suit_chunks(self.planned)
        else:
            self._create(sizes)
        self.arrays.grow(sizes)
        if tuple(shape) != old:
            self.status, before = np.zeros(shape, np.int8), self.status
            self.status[tuple(map(slice, old))] = before
        self.adopt(definition, title)
        self.sweep |= {"seeds": shape[2], "cells": pack_cells(self.cells, definition.problem.keys)}
        self._lay_out(old)
        self.exists = True

    def begin(
        self,
        sweep: dict[str, Any],
        runs: list[dict[str, Any]],
        cells: list[Cell],
        planned: NDArray[np.int64],
    ) -> None:
        """Make a new store ready for trials that have run elsewhere. A commit shows it."""
        self.sweep, self.runs, self.cells, self.planned = sweep, runs, cells, planned
        self.status = np.zeros((*planned.shape, sweep["seeds"]), np.int8)
        self._create(dict(zip(DIMENSIONS, self.status.shape, strict=True)))
        self._lay_out((0, 0, 0))

    def _lay_out(self, old: tuple[int, ...]) -> None:
        """Leave the plan, and the coordinates beyond the ``old`` shape, for the next commit."""
        sizes, tails = dict(zip(DIMENSIONS, self.status.shape, strict=True)), self.arrays.tails
        for name, (dimension, values) in coordinates(self.sweep).items():
            start = old[DIMENSIONS.index(dimension)] if name in self.arrays.items else 0
            if name not in self.arrays.items:
                self.arrays.create(name, ("cell",), sizes, (_cell_chunk(sizes),), _column(values))
            tails[name] = start, values
        tails["planned"] = 0, self.planned

    def open_run(self, definition: Definition) -> None:
        """Add to the log; the next commit saves it."""
        known = {"code": definition.inputs.provenance(), "variables": definition.variables()}
        self.runs.append({"started": now(), "ended": None, "workers": [], **known})

    def update(
        self, region: Region, where: Any, names: Collection[str], new: Callable[[str, Region], Any]
    ) -> None:
        """Set some trials of a region in these variables together, to ``new(name, piece)``."""
        status = self.status[region]

        def chunks() -> Iterator[Chunk]:
            for name in names:
                for piece in pieces(self.arrays.items[name], region):
                    block = status.copy() if name == "status" else self.arrays.read(name, piece)
                    block[where] = new(name, piece)
                    yield name, piece, block

        self.arrays.write(chunks())
        if "status" in names:
            status[where] = new("status", region)

    def reset(self, chosen: NDArray[np.bool_], names: Collection[str] = ()) -> None:
        """Forget the chosen trials: ``status`` first, so that none is ever done without data."""
        items = self.arrays.items
        for region in filled_regions(chosen, self.chunks):
            self.refuse_gaps(region, but=chosen[region])
            for group in [names] if names else [["status"], self.variables()[:-1]]:
                self.update(region, chosen[region], group, lambda name, _: items[name].fill_value)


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


@contextmanager
def writing_if_allowed(path: Path) -> Iterator[Store]:
    """As `writing`. But a zip, or a store that we may only read, opens as not ``writable``."""
    files = (file for file in (path, path / "zarr.json", path / LOCK) if file.exists())
    locked_out = (path / "zarr.json").exists() and not all(os.access(f, os.W_OK) for f in files)
    writable = not (locked_out or is_zip(path))
    with unzipped(path) as folder, (writing if writable else looking)(folder) as store:
        store.writable = writable
        yield store
