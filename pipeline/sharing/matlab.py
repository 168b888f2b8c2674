"""A MAT-file of version 7, which MATLAB, Octave and SciPy read.

SciPy would write text as UTF-8, of which Octave reads only as many bytes as there are characters.
It would also hold each variable in memory. The format is MathWorks' "MAT-File Format", level 5.
"""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from wl1lab.analysis import TrialStatus

from .. import limits
from ..store.chunks import filled_regions
from ..store.layout import FLAGS

if TYPE_CHECKING:
    import xarray as xr

HEADER = b"MATLAB 5.0 MAT-file, written by wl1lab".ljust(116) + bytes(8) + b"\x00\x01IM"
INT8, INT32, UINT32, DOUBLE, MATRIX, COMPRESSED, UTF16 = 1, 5, 6, 9, 14, 15, 17  # types of data
CELL_CLASS, CHAR_CLASS, DOUBLE_CLASS = 1, 4, 6
LONGEST_NAME = 63
AT_A_TIME = 4_000_000  # numbers
KEYWORDS = {"break", "case", "continue", "end", "function", "global", "if", "return", "switch"}


def _element(kind: int, data: bytes) -> bytes:
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def _head(name: str, kind: int, shape: tuple[int, ...]) -> bytes:
    flags, sizes = struct.pack("<II", kind, 0), struct.pack(f"<{len(shape)}i", *shape)
    return _element(UINT32, flags) + _element(INT32, sizes) + _element(INT8, name.encode())


def _text(name: str, text: str) -> bytes:
    """A character that would take two units is spelt out, since SciPy could not read the file."""
    text = re.sub("[\U00010000-\U0010ffff]", lambda found: ascii(found[0])[1:-1], text)
    data = text.encode("utf-16-le", "replace")
    shape = (1, len(data) // 2) if data else (0, 0)
    return _element(MATRIX, _head(name, CHAR_CLASS, shape) + _element(UTF16, data))


def _cell(name: str, texts: list[Any]) -> bytes:
    items = b"".join(_text("", str(text)) for text in texts)
    return _element(MATRIX, _head(name, CELL_CLASS, (len(texts), 1)) + items)


def _slabs(values: Any) -> Iterator[bytes]:
    """Doubles in MATLAB's order, in which the last dimension changes slowest."""
    step = max(AT_A_TIME // max(prod(values.shape[:-1]), 1), 1)
    for start in range(0, values.shape[-1], step):
        yield np.asarray(values[..., start : start + step]).astype("<f8").tobytes("F")


def _numbers(name: str, values: Any) -> Iterator[bytes]:
    """As doubles, since MATLAB rounds what it computes from an integer. A vector is a column."""
    head, size = _head(name, DOUBLE_CLASS, (*values.shape, 1)[: max(values.ndim, 2)]), values.size
    head += struct.pack("<II", DOUBLE, 8 * size)
    return chain([struct.pack("<II", MATRIX, len(head) + 8 * size), head], _slabs(values))


def _write(file: BinaryIO, parts: Iterable[bytes]) -> None:
    """One variable, compressed. Its length stands before it, and is known only afterwards."""
    packer, start = zlib.compressobj(1), file.tell()
    file.write(bytes(8))
    size = sum(file.write(packer.compress(part)) for part in parts) + file.write(packer.flush())
    file.seek(start)
    file.write(struct.pack("<II", COMPRESSED, size))
    file.seek(start + 8 + size)


def _failures(data: xr.Dataset) -> dict[str, Any]:
    """A cell for every trial's message would be far larger than all the numbers."""
    failed, places, texts = data["status"].values > TrialStatus.DONE, [np.zeros((0, 3))], []
    for region in filled_regions(failed, (16, 250, 250)) if "message" in data else ():
        places.append(np.argwhere(failed[region]) + [span.start + 1 for span in region])
        texts += data.variables["message"][region].values[failed[region]].tolist()
    return {"message": np.array(texts, object), "message_index": np.concatenate(places)}


def _free_name(name: str, taken: set[str]) -> str:
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    stem = plain = (plain if plain[:1].isalpha() else f"x{plain}")[:LONGEST_NAME]
    count = 1
    while plain in taken:
        count += 1
        plain = f"{stem[: LONGEST_NAME - 4]}_{count}"
    taken.add(plain)
    return plain


def write_matlab(data: xr.Dataset, path: Path) -> None:
    largest = max(variable.size for variable in data.variables.values())
    limits.at_most(limits.MATLAB_NUMBERS, largest, "numbers in a variable", "export to .nc")
    variables = {str(k): v for k, v in data.variables.items() if k != "message"} | _failures(data)
    variables["status_meanings"] = np.array(str(FLAGS["flag_meanings"]).split())
    taken = set(KEYWORDS)
    with path.open("wb") as file:
        file.write(HEADER)
        for given, values in variables.items():
            name, values = _free_name(given, taken), values if values.ndim else np.ravel(values)
            if values.dtype.kind in "biuf":
                _write(file, _numbers(name, values))
            else:
                _write(file, [_cell(name, np.ravel(values).tolist())])
        for key in [key for key in ("sweep", "runs") if key in data.attrs]:
            _write(file, [_text(_free_name(key, taken), data.attrs[key])])
