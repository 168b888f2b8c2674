"""Reading the statuses of a store at the cost of the trials that have run."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOSTLY = 0.25  # With this share of its chunks written, an array is read sooner all at once.


def read_statuses(path: Path, array: Any) -> NDArray[np.int8]:
    """The whole array, without asking Zarr for each chunk that has no file."""
    folder, name = path / array.path, array.metadata.encode_chunk_key
    written = [at for at in np.ndindex(array.cdata_shape) if (folder / name(at)).exists()]
    if len(written) >= MOSTLY * array.nchunks:
        return np.asarray(array[...])
    status = np.zeros(array.shape, array.dtype)
    for at in written:
        piece = tuple(slice(i * n, (i + 1) * n) for i, n in zip(at, array.chunks, strict=True))
        status[piece] = array[piece]
    return status
