"""Chunks that go straight through the codecs are Zarr's own, in both directions."""

import numpy as np
import pytest
import zarr
from zarr.codecs import GzipCodec

from wl1lab.pipeline.errors import StoreError
from wl1lab.pipeline.store.chunks import regions
from wl1lab.pipeline.store.coding import COMPRESSORS, read_chunk, read_part, read_whole, write_chunk
from wl1lab.pipeline.store.durable import written_together
from wl1lab.pipeline.store.reader import naming_damage

FILLS = {"int8": 0, "int32": -1, "uint32": 0, "float32": np.nan, "float64": 0, "bool": 0, str: ""}


def blank(path, kind, **options):
    layout = {"shape": (5, 7), "chunks": (2, 4), "compressors": COMPRESSORS} | options
    return zarr.create_array(path, name="a", dtype=kind, fill_value=FILLS[kind], **layout)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in FILLS),
        ("int8", {"chunk_key_encoding": {"name": "default", "separator": "."}}),
        ("int32", {"compressors": GzipCodec()}),
        ("int32", {"shards": (4, 8)}),
    ],
)
def test_each_reads_what_the_other_wrote(tmp_path, kind, options):
    array, rng = blank(tmp_path, kind, **options), np.random.default_rng(0)
    expected, pieces = array[...], list(regions(array.shape, array.chunks))
    values = rng.integers(100, size=array.shape).astype(array.dtype)
    values = values + " é" if kind is str else values
    for piece in pieces[0::3]:
        array[piece] = expected[piece] = values[piece]
    with written_together() as aside_of:
        for piece in pieces[2::3]:
            write_chunk(tmp_path, array, piece, values[piece], aside_of)
            expected[piece] = values[piece]
    for found in array[...], read_whole(tmp_path, array):
        np.testing.assert_array_equal(found, expected, strict=True)
    part = np.array([4, 0, 1]), slice(3, 99)
    np.testing.assert_array_equal(read_part(tmp_path, array, part), expected[part], strict=True)
    for piece in pieces:
        found = read_chunk(tmp_path, array, piece)
        np.testing.assert_array_equal(found, expected[piece], strict=True)


@pytest.mark.parametrize("spoil", [lambda b: b"", lambda b: b[:-1], lambda b: b"?" + b[1:]])
def test_a_spoilt_chunk_is_named_as_damage(tmp_path, spoil):
    (array := blank(tmp_path, "float32"))[...] = 1
    (file := tmp_path / "a/c/1/0").write_bytes(spoil(file.read_bytes()))
    with pytest.raises(StoreError, match="checksum fails"), naming_damage(tmp_path):
        read_whole(tmp_path, array)
