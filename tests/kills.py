"""Kill a driver at random moments while it creates, fills and extends a store, then resume.

For a long run: python tests/kills.py 100
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr
from support import SWEEP, assert_same_results, finish, small, spawn

import wl1lab

FIRST = SWEEP.replace("seeds = 12", "seeds = 150")
SECOND = (
    SWEEP.replace("seeds = 12", "seeds = 400").replace("28]", "28, 34]")
    + '[[algorithm]]\nname = "omp"\n'
)


def assert_no_wrong_value(store, truth):
    """What a plain reader finds is right, and a trial marked done has its data."""
    if not (store / "zarr.json").exists():
        return
    data = xr.open_zarr(store, chunks=None)
    finished = data.status.values == 1
    part = truth.isel({name: slice(size) for name, size in data.sizes.items()})
    assert data.m.values.tolist() == part.m.values.tolist()
    for name in ("recovered", "relative_error", "support_size"):
        values = data[name].values
        assert np.all((values == part[name].values) | (np.isnan(values) & ~finished))


def newest(store):
    times = [0]
    for folder in (store / "status", store / "recovered", *store.glob("recovered/c/*/*")):
        times += [folder.stat().st_mtime_ns] if folder.exists() else []
    return max(times)


def kill_while_writing(sweep, store, rng):
    """Strike soon after the first, second or third write, so that most kills land in one."""
    seen, writes = newest(store), rng.choice([1, 1, 2, 3, 4])
    process = spawn("run", sweep, "--store", store, "--workers", 1)
    while writes and process.poll() is None:
        time.sleep(0.001)
        if (latest := newest(store)) != seen:
            seen, writes = latest, writes - 1
    time.sleep(rng.expovariate(1 / 0.03))
    hit = process.poll() is None
    process.kill()
    process.communicate()
    return hit


def survive(kills, folder, seed=0):
    rng, sweeps = random.Random(seed), [folder / "first.toml", folder / "second.toml"]
    for file, text in zip(sweeps, (FIRST, SECOND), strict=True):
        file.write_text(text)
    whole = small(400, ["basis_pursuit", "omp"], m=[12, 20, 28, 34])
    truth, hits, number = wl1lab.run(whole, folder / "truth.zarr", progress=False), 0, 0
    while hits < kills:
        store = folder / f"{(number := number + 1)}.zarr"
        for sweep in (sweeps[0], sweeps[0], sweeps[1], sweeps[1]):
            hits += kill_while_writing(sweep, store, rng)
            assert_no_wrong_value(store, truth)
        assert finish(spawn("run", sweeps[1], "--store", store))[0] == 0
        assert_same_results(wl1lab.open_store(store), truth)
    return hits, number


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        hits, stores = survive(int(sys.argv[1]), Path(scratch), seed=int(time.time()))
    print(f"{hits} kills over {stores} stores: every read was right, and every resumed store equal")
