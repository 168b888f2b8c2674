"""A store's Zarr arrays. New arrays, shapes and chunks are unseen until they are committed."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.core.chunk_key_encodings import DefaultChunkKeyEncoding, V2ChunkKeyEncoding
from zarr.storage import StorePath

from ..errors import StoreError
from .chunks import Region, Shape, filled_regions, pieces, regions
from .coding import COMPRESSORS, read_chunk, write_chunk
from .durable import DurableStore, write_durably, written_together
from .layout import FAILURES, key, open_arrays

Chunk = tuple[str, Region, NDArray[Any]]  # an array's name, a chunk of it, and its values

GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {}}
RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.", re.IGNORECASE)
# Zarr's four ways to name chunks, each with the entries that it makes in an array's folder. A store
# takes the next whenever it is cut anew, and never one twice: whoever opened it earlier goes on
# reading the old chunks, and would take a missing one for NaN.
NAMINGS = {
    DefaultChunkKeyEncoding("/"): r"c",
    DefaultChunkKeyEncoding("."): r"c(\.\d+)+",
    V2ChunkKeyEncoding("."): r"\d+(\.\d+)+",
    V2ChunkKeyEncoding("/"): r"\d+",
}


def chunk_entries(folder: Path, *namings: Any) -> list[Path]:
    """The files and folders of chunks in an array's folder, under some namings or any."""
    pattern = re.compile("|".join(NAMINGS[naming] for naming in namings or NAMINGS))
    return [entry for entry in folder.glob("*") if pattern.fullmatch(entry.name)]


@cache
def _model(kind: Any, fill: Any) -> Any:
    """The metadata of some array of this type."""
    model = zarr.create_array({}, shape=1, dtype=kind, fill_value=fill, compressors=COMPRESSORS)
    return model.metadata


class Arrays:
    """``items`` has them by name."""

    def __init__(self, path: Path, existing: bool) -> None:
        self.path, self.files = path, DurableStore(path)
        found = open_arrays(self.files, "r+") if existing else {}
        self.items = {name: self._array(name, array.metadata) for name, array in found.items()}
        self._described: dict[str, tuple[Any, Any]] = {}  # each array with its document
        self._saved: dict[str, Any] = {}  # the documents that are known to be on disk
        self._root = b""  # likewise
        # For the next commit to write: by name, an array's first new row, and all its values.
        self.tails: dict[str, tuple[int, Any]] = {}

    def _array(self, name: str, metadata: Any) -> Any:
        # Write even a chunk of fill values, so that a missing chunk always means damage.
        where = StorePath(self.files, key(name))
        return zarr.Array(zarr.AsyncArray(metadata, where, {"write_empty_chunks": True}))

    def _blank(self, name: str, metadata: Any) -> Any:
        """An array without chunks, whatever a run that was killed has left in its place."""
        folder = self.path / key(name)
        folder.mkdir(parents=True, exist_ok=True)  # The commit syncs all new folders at once.
        for entry in chunk_entries(folder, metadata.chunk_key_encoding):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        return self._array(name, metadata)

    def _refuse_unfit(self, name: str) -> None:
        """An array's name is its folder's, and not every file system takes or tells apart all."""
        folder, advice = self.path / key(name), "give it another name, or another label"
        if sys.platform == "win32" and RESERVED_ON_WINDOWS.fullmatch(name):
            raise StoreError(f"{self.path} cannot hold {name!r}, which Windows reserves; {advice}")
        for other in (*self.items.keys() - {name}, FAILURES):
            if other.casefold() == name.casefold() and folder.exists():
                twin = self.path / key(other)
                if twin.exists() and folder.samefile(twin):
                    raise StoreError(
                        f"{self.path} cannot hold {name!r} beside {other!r}, as its file system "
                        f"ignores letter case; {advice}"
                    )

    def _namings(self) -> list[Any]:
        """The one that trials' chunks have now, then those that are still unused."""
        namings = list(NAMINGS)
        if "status" not in self.items:
            return namings
        return namings[namings.index(self.items["status"].metadata.chunk_key_encoding) :]

    @property
    def recuts_left(self) -> int:
        return len(self._namings()) - 1

    def create(
        self,
        name: str,
        dimensions: tuple[str, ...],
        sizes: dict[str, int],
        chunks: Shape,
        kind: Any,
        fill: Any = None,
        **attributes: Any,
    ) -> None:
        self._refuse_unfit(name)
        naming = self._namings()[0] if len(chunks) >= 3 else next(iter(NAMINGS))
        model = _model(kind, fill)
        metadata = replace(
            model,
            shape=tuple(sizes[dimension] for dimension in dimensions),
            chunk_grid=replace(model.chunk_grid, chunk_shape=chunks),
            chunk_key_encoding=naming,
            dimension_names=dimensions,
            attributes=attributes,
        )
        self.items[name] = self._blank(name, metadata)

    def grow(self, sizes: dict[str, int]) -> None:
        for name, array in self.items.items():
            named = zip(array.metadata.dimension_names, array.shape, strict=True)
            shape = tuple(sizes.get(dimension, size) for dimension, size in named)
            if shape != array.shape:
                self.items[name] = self._array(name, array.metadata.update_shape(shape))

    def recut(self, chunks: Shape, status: NDArray[np.int8], failed: NDArray[np.bool_]) -> None:
        """Copy the trials into other ``chunks`` beside the old, and turn the root to the copies."""
        naming, copies = self._namings()[1], {}
        for name, old in self.items.items():
            if old.ndim < 3:
                continue
            grid = replace(old.metadata.chunk_grid, chunk_shape=(*chunks, *old.chunks[3:]))
            metadata = replace(old.metadata, chunk_grid=grid, chunk_key_encoding=naming)
            new = copies[name] = self._blank(name, metadata)
            for region in filled_regions(failed if name == "message" else status, chunks):
                for piece in pieces(new, region):
                    new[piece] = old[piece]
        attributes = json.loads((self.path / "zarr.json").read_bytes())["attributes"]
        self.items |= copies
        # The root first: until it names the copies they may yet be discarded, so nothing else may.
        members = self._members()
        self._write_root(attributes, members)
        self._write_members(members)

    def read(self, name: str, piece: Region) -> NDArray[Any]:
        return read_chunk(self.path, self.items[name], piece)

    def write(self, chunks: Iterable[Chunk]) -> None:
        """Write some chunks, each at most once. They appear at the end, in no promised order."""
        with written_together() as aside_of:
            for name, piece, values in chunks:
                write_chunk(self.path, self.items[name], piece, values, aside_of)

    def _tail_chunks(self) -> Iterator[Chunk]:
        for name, (start, values) in self.tails.items():
            array = self.items[name]
            for piece in regions(array.shape, array.chunks):
                if min(piece[0].stop, array.shape[0]) > start:
                    yield name, piece, np.asarray(values[piece[0]], array.dtype)[:, *piece[1:]]

    def write_tails(self) -> None:
        self.write(self._tail_chunks())
        self.tails.clear()

    def _members(self) -> dict[str, Any]:
        for name, array in self.items.items():
            if self._described.get(name, (None,))[0] is not array:
                self._described[name] = array, array.metadata.to_dict()
        return {FAILURES: GROUP} | {key(name): self._described[name][1] for name in self.items}

    def _write_members(self, members: dict[str, Any]) -> None:
        """With any tails that are left."""
        with written_together() as aside_of:
            for name, piece, values in self._tail_chunks():
                write_chunk(self.path, self.items[name], piece, values, aside_of)
            for name in (name for name in members if members[name] is not self._saved.get(name)):
                file, document = self.path / name / "zarr.json", json.dumps(members[name]).encode()
                if not file.exists() or file.read_bytes() != document:
                    aside_of(file).write_bytes(document)
        self._saved, self.tails = members, {}

    def _write_root(self, attributes: dict[str, Any], members: dict[str, Any]) -> None:
        consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
        root = GROUP | {"attributes": attributes, "consolidated_metadata": consolidated}
        if (document := json.dumps(root).encode()) != self._root:
            self._root = b""
            write_durably(self.path / "zarr.json", document)
            self._root = document

    def commit(self, attributes: dict[str, Any]) -> None:
        """Replace the root document, attributes and consolidated metadata at once."""
        if self.tails and (self.path / "zarr.json").exists():
            self.write_tails()  # Before their shapes, for a reader that ignores the root's copies.
        self._write_members(members := self._members())
        self._write_root(attributes, members)
