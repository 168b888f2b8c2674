"""Whole chunks, straight through the codecs.

Zarr's own way to them, through an event loop and a pool of threads, costs three times as much for
chunks of our size, and a small run has some seventy of them to write and read.
"""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numcodecs import CRC32C, VLenUTF8, Zstd
from numpy.typing import NDArray
from zarr.codecs import BytesCodec, Crc32cCodec, VLenUTF8Codec, ZstdCodec

from .chunks import Region, regions
from .durable import patiently
from .layout import chunk_file

COMPRESSORS: Any = ZstdCodec(level=1), Crc32cCodec()
SERIALISERS = BytesCodec(endian="little"), BytesCodec(endian=None), VLenUTF8Codec()
_zstd, _checksum, _text = Zstd(level=1), CRC32C(location="end"), VLenUTF8()


def _is_ours(array: Any) -> bool:
    """Another program may have recoded a store. Zarr then reads and writes it."""
    first, *rest = array.metadata.codecs
    return first in SERIALISERS and tuple(rest) == COMPRESSORS


def _plain_type(array: Any) -> np.dtype[Any]:
    return np.dtype(object) if array.dtype.kind == "T" else array.dtype.newbyteorder("<")


def _extent(array: Any, piece: Region) -> list[int]:
    """The shape of the part of a chunk that lies within the array."""
    return [len(range(size)[part]) for size, part in zip(array.shape, piece, strict=True)]


def _stored(path: Path, array: Any, piece: Region) -> NDArray[Any] | None:
    if not _is_ours(array):
        return np.asarray(array[piece])
    try:
        content = patiently(chunk_file(path, array, piece).read_bytes)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    content, kind = _zstd.decode(_checksum.decode(content)), _plain_type(array)
    values: NDArray[Any] = _text.decode(content) if kind.hasobject else np.frombuffer(content, kind)
    return values.reshape(array.chunks)[tuple(map(slice, _extent(array, piece)))]


def read_chunk(path: Path, array: Any, piece: Region) -> NDArray[Any]:
    """The same as ``array[piece]``, for one chunk of an array of the store at ``path``."""
    if (values := _stored(path, array, piece)) is None:
        return np.full(_extent(array, piece), array.fill_value, array.dtype)
    return values.astype(array.dtype)


def read_whole(path: Path, array: Any) -> NDArray[Any]:
    """The same as ``array[...]``, at the cost of the chunks that exist."""
    whole = np.zeros(array.shape, array.dtype)  # Zeros take no memory until they are set.
    if array.fill_value:
        whole[...] = array.fill_value
    for piece in regions(array.shape, array.chunks):
        if (values := _stored(path, array, piece)) is not None:
            whole[piece] = values
    return whole


def _spans(indices: NDArray[np.intp], step: int) -> Iterator[tuple[slice, Any, Any]]:
    """Each chunk's span that holds some ``indices``, which those are, and where they lie in it."""
    for number in set((indices // step).tolist()):
        which = np.flatnonzero(indices // step == number)
        yield slice(number * step, (number + 1) * step), which, indices[which] % step


def read_part(path: Path, array: Any, selection: tuple[Any, ...]) -> NDArray[Any]:
    """The same as ``array.oindex[selection]``, with a slice or indices for each dimension."""
    indices = [
        np.arange(*part.indices(size)) if isinstance(part, slice) else part
        for size, part in zip(array.shape, selection, strict=True)
    ]
    found = np.empty(list(map(len, indices)), array.dtype)
    for spans in product(*map(_spans, indices, array.chunks)):
        piece, here, there = zip(*spans, strict=True)
        values = read_chunk(path, array, piece)
        for axis, wanted in enumerate(there):
            values = values[*[slice(None)] * axis, wanted]
        found[np.ix_(*here)] = values
    return found


def write_chunk(
    path: Path, array: Any, piece: Region, values: NDArray[Any], aside_of: Callable[[Path], Path]
) -> None:
    """The same as ``array[piece] = values``, but within `durable.written_together`."""
    if not _is_ours(array):
        array[piece] = values
        return
    chunk = np.full(array.chunks, array.fill_value, kind := _plain_type(array))
    chunk[tuple(map(slice, values.shape))] = values
    content = _zstd.encode(_text.encode(chunk.ravel()) if kind.hasobject else chunk.ravel())
    aside_of(chunk_file(path, array, piece)).write_bytes(_checksum.encode(content))
