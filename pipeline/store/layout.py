"""Which arrays a store has, and where they lie. See docs/store.md."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr

from wl1lab.analysis import TrialStatus

from .chunks import Region

DIMENSIONS = ("algorithm", "cell", "seed")
FAILURES = "failures"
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
    return arrays_in(zarr.open_group(store, mode=mode, zarr_format=3, use_consolidated=True))


def arrays_in(group: Any) -> dict[str, Any]:
    return dict(group.arrays()) | {"message": group[key("message")]}


def chunk_file(path: Path, array: Any, piece: Region) -> Path:
    """The file of one chunk of an array of the store at ``path``."""
    index = tuple(part.start // step for part, step in zip(piece, array.chunks, strict=True))
    return path.joinpath(array.path, array.metadata.encode_chunk_key(index))


def coordinates(sweep: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """Each coordinate's dimension and values, which follow from the ``sweep`` attribute."""
    count, first = len(sweep["cells"]["m"]), sweep["first_seed"]
    return {
        "algorithm": ("algorithm", list(sweep["algorithms"])),
        "cell": ("cell", np.arange(count)),
        "seed": ("seed", np.arange(first, first + sweep["seeds"])),
        **{
            name: ("cell", values if isinstance(values, list) else [values] * count)
            for name, values in sweep["cells"].items()
        },
    }
