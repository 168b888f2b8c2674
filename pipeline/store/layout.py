"""The arrays of a store, and how to grow them. See docs/store.md."""

import json
import shutil
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from wl1lab.analysis import TrialStatus

from ..trials.cells import unpack_cells
from .durable import DurableStore, write_durably

Region = tuple[slice, ...]

DIMENSIONS = ("algorithm", "cell", "seed")
FAILURES = "failures"
GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {}}
CHUNK_TRIALS = 25_000
CHUNK_COORDINATES = 100_000
CHUNK_STEPS = 64  # of a trace
BOOKKEEPING: dict[str, tuple[Any, Any]] = {  # each variable's type and fill value
    "status": ("int8", 0),
    "message": (str, ""),
    "fingerprint": ("uint32", 0),
    "run": ("int32", -1),
}
FLAGS = {
    "flag_values": [int(status) for status in TrialStatus],
    "flag_meanings": " ".join(status.name.lower() for status in TrialStatus),
}


def key(name: str) -> str:
    """Where an array lives. Among the numbers, text would break ``Dataset.where``."""
    return f"{FAILURES}/{name}" if name == "message" else name


def open_arrays(store: Any, mode: Literal["r", "r+"]) -> dict[str, Any]:
    """The arrays by name, as the root document describes them."""
    group = zarr.open_group(store, mode=mode, use_consolidated=True)
    return dict(group.arrays()) | {"message": group[key("message")]}


def chunk_shape(algorithms: int, cells: int, seeds: int) -> tuple[int, int, int]:
    """About `CHUNK_TRIALS` trials, with room for a small sweep to grow."""
    deep = min(algorithms, 16)
    long = min(max(seeds, 250), CHUNK_TRIALS // deep // min(max(cells, 4), 25))
    return deep, max(CHUNK_TRIALS // deep // long, 1), long


def regions(shape: tuple[int, ...], chunks: tuple[int, ...]) -> Iterator[Region]:
    """Each chunk of an array."""
    for corner in product(
        *(range(0, size, step) for size, step in zip(shape, chunks, strict=True))
    ):
        yield region_at(corner, chunks)


def region_at(corner: Iterable[int], chunks: tuple[int, ...]) -> Region:
    return tuple(slice(start, start + step) for start, step in zip(corner, chunks, strict=True))


def chunk_file(path: Path, name: str, region: Region, chunks: tuple[int, ...]) -> Path:
    """The file of a region of trials; for a trace, that of its first steps."""
    starts = (*(part.start for part in region), 0)
    return path.joinpath(
        key(name), "c", *(str(at // step) for at, step in zip(starts, chunks, strict=False))
    )


def coordinates(sweep: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """Each coordinate's dimension and values, which follow from the ``sweep`` attribute."""
    cells, first = unpack_cells(sweep["cells"]), sweep["first_seed"]
    return {
        "algorithm": ("algorithm", list(sweep["algorithms"])),
        "cell": ("cell", np.arange(len(cells))),
        "seed": ("seed", np.arange(first, first + sweep["seeds"])),
        **{name: ("cell", [cell[name] for cell in cells]) for name in cells[0]},
    }


class Arrays:
    """A store's arrays. Changes of shape stay invisible to readers until `commit`."""

    def __init__(self, path: Path, existing: bool) -> None:
        self.path = path
        self.items: dict[str, Any] = {}
        if existing:
            arrays = open_arrays(DurableStore(path), "r+")
            self.items = {name: self._configured(array) for name, array in arrays.items()}

    def begin(self) -> None:
        write_durably(self.path / FAILURES / "zarr.json", json.dumps(GROUP).encode())

    @staticmethod
    def _configured(array: Any) -> Any:
        # Write even a chunk of fill values, so that a missing chunk always means damage.
        return array.with_config({"write_empty_chunks": True})

    def create(
        self,
        name: str,
        dimensions: tuple[str, ...],
        sizes: dict[str, int],
        chunks: tuple[int, ...],
        kind: Any,
        fill: Any = None,
        **attributes: Any,
    ) -> None:
        folder = self.path / key(name)  # It may hold the remains of a run that was killed.
        (folder / "zarr.json").unlink(missing_ok=True)
        shutil.rmtree(folder / "c", ignore_errors=True)
        array = zarr.create_array(
            DurableStore(folder),
            shape=tuple(sizes[dimension] for dimension in dimensions),
            chunks=chunks,
            dtype=kind,
            fill_value=fill,
            compressors=[ZstdCodec(level=1), Crc32cCodec()],
            dimension_names=dimensions,
            attributes=attributes,
        )
        self.items[name] = self._configured(array)

    def grow(self, sizes: dict[str, int]) -> None:
        for array in self.items.values():
            named = zip(array.metadata.dimension_names, array.shape, strict=True)
            shape = tuple(sizes.get(name, size) for name, size in named)
            if shape != array.shape:
                array.resize(shape)

    def write_tail(self, name: str, values: NDArray[Any] | list[Any]) -> None:
        """Set the last entries of a coordinate."""
        if len(values):
            array = self.items[name]
            array[array.shape[0] - len(values) :] = np.array(values, array.dtype)

    def commit(self, attributes: dict[str, Any]) -> None:
        """Replace the root document, attributes and consolidated metadata at once."""
        keys = (FAILURES, *map(key, self.items))
        members = {k: json.loads((self.path / k / "zarr.json").read_bytes()) for k in keys}
        consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
        root = GROUP | {"attributes": attributes, "consolidated_metadata": consolidated}
        write_durably(self.path / "zarr.json", json.dumps(root).encode())
