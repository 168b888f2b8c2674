"""A store that has outgrown its chunks is cut anew, and nobody reads a wrong value meanwhile."""

import shutil
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, assert_same_results, cli, small

import wl1lab
from wl1lab import StoreError
from wl1lab.pipeline.store import arrays, chunks, durable
from wl1lab.pipeline.store.integrity import inspect
from wl1lab.pipeline.store.writer import Store, writing

TRACER = """import numpy as np
def recover(A, y):
    if y[0] > 1.5:
        raise ValueError("too large")
    return {"x": np.linalg.lstsq(A, y)[0], "path": y[0] + np.arange(50 * len(y))}
"""
SIZES = st.tuples(st.integers(1, 40), st.integers(1, 3000), st.integers(1, 10**5))


def cheap(seeds, cells=1, algorithm="omp"):
    return small(seeds, algorithm, n=12, k=1, m=3, noise_std=[c / 1e9 for c in range(cells)])


def plan(path, sweep):
    """Make room for a sweep, and run none of it."""
    seeds = np.full((len(sweep.labels), len(sweep.cells)), sweep.seeds)
    with writing(path) as store:
        store.extend(sweep.definition, "", sweep.cells, seeds)
        store.commit()
        return store.chunks


def assert_holds(data, old):
    old = old.drop_vars("planned")
    part = data[[name for name in old.data_vars if name in data]]
    part = part.isel({name: slice(size) for name, size in old.sizes.items()})
    for name, values in part.data_vars.items():
        np.testing.assert_array_equal(values.values, old[name].values, name)


@pytest.fixture
def traced(run, here):
    (here / "own.py").write_text(TRACER)
    with pytest.warns(UserWarning, match="1 error"):
        data = run(cheap(12, 2, "own.py:recover"))
    assert data.sizes["path_step"] == 150
    assert set(data.status.values.flat) == {1, 3}
    return data, here / "store.zarr"


@given(st.lists(SIZES, min_size=1, max_size=12))
def test_however_a_store_grows_it_has_about_the_chunks_of_a_fresh_one(history):
    cut, left = chunks.chunk_shape(*history[0]), len(arrays.NAMINGS) - 1
    for shape in np.maximum.accumulate(history).tolist():
        planned = np.full(shape[:2], shape[2])
        if left and (better := chunks.better_chunks(planned, cut, last=left == 1)):
            cut, left = better, left - 1
        files = np.prod(np.ceil(np.divide(shape, cut)))
        assert chunks.chunk_count(planned, cut) == files
        assert np.prod(cut) <= chunks.CHUNK_TRIALS
        assert files <= 8 * np.prod(shape, dtype=float) / chunks.CHUNK_TRIALS + 12


def test_a_grown_pilot_equals_a_fresh_store_in_results_and_chunks(run, verify, tmp_path):
    run(cheap(2))
    pilot = Store(tmp_path / "store.zarr").chunks
    assert_same_results(run(cheap(2, 700)), run(cheap(2, 700), "fresh.zarr"))
    assert pilot != Store(tmp_path / "store.zarr").chunks == Store(tmp_path / "fresh.zarr").chunks
    assert verify()


def test_readers_from_before_each_cut_go_on_reading_right(traced):
    (old, path), readers, cuts = traced, [], set()
    for seeds, cells in [(12, 2000), (300, 2000), (300, 2000)]:
        readers += [xr.open_zarr(path, group, chunks=None) for group in (None, "failures")]
        cuts.add(plan(path, cheap(seeds, cells, "own.py:recover")))
    assert len(cuts) == 2
    for data in (*readers[::2], xr.open_zarr(path, consolidated=False, chunks=None)):
        assert_holds(data, old)
    for data in (*readers[1::2], wl1lab.open_store(path)):
        assert data.message[:, :2, :12].values.tolist() == old.message.values.tolist()
    assert not inspect(path).findings


def test_a_cut_that_stops_at_any_write_loses_nothing(traced, monkeypatch):
    (old, pilot), write = traced, durable._replace
    for last in count(0, 9):
        path, writes = shutil.copytree(pilot, pilot.with_name(f"{last}.zarr")), count()

        def failing(aside, file, writes=writes, last=last):
            if next(writes) >= last:
                raise OSError("the disk is full")
            write(aside, file)

        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(durable, "_replace", failing)
            plan(path, cheap(4000, 2, "own.py:recover"))
            break
        assert_holds(xr.open_zarr(path, chunks=None), old)
        plan(path, cheap(13, 2, "own.py:recover"))  # Another sweep, which needs no cut.
        assert_holds(wl1lab.open_store(path), old)
        assert not inspect(path).findings
    assert last > 30


@pytest.mark.parametrize("seeds", [13, 4000])
def test_growing_does_not_hide_a_lost_chunk(run, tmp_path, seeds):
    run(cheap(12))
    (tmp_path / "store.zarr/misses/c/0/0/0").unlink()
    with pytest.raises(StoreError, match=r"misses/c/0/0/0 is missing.*wl1lab repair"):
        run(cheap(seeds))
    assert inspect(tmp_path / "store.zarr").trials.sum() == 12


def test_damage_is_found_after_a_cut_and_in_the_later_steps_of_a_trace(traced):
    old, path = traced
    with writing(path) as store:
        store.arrays.recut((1, 2, 8), store.status, store.status > 1)
    (path / "path/c.0.0.0.1").unlink()
    (path / "path/c.0.0.1.2").write_bytes(b"rot")
    assert inspect(path).findings == [
        "chunk path/c.0.0.0.1 is missing",
        "chunk path/c.0.0.1.2 fails its checksum",
    ]
    cli("repair", path, "--file", "own.py", "--workers", 1)
    assert not inspect(path).findings
    assert_same_results(wl1lab.open_store(path), old)


def test_a_store_of_the_first_release_is_cut_anew_and_gains_a_measure(run, verify, tmp_path):
    path, file = tmp_path / "store.zarr", ROOT / "tests/format1/spectrum.toml"
    shutil.unpack_archive(file.with_suffix(".zarr.zip"), path)
    old, before = wl1lab.open_store(path), Store(path).chunks
    assert plan(path, wl1lab.Sweep.from_file(file, seeds=20_000)) != before
    assert_holds(wl1lab.open_store(path), old)
    assert run(wl1lab.Sweep.from_file(file, eta_supports="signal")).eta_signal.count()
    assert str(verify(sample=None)).startswith("same")
