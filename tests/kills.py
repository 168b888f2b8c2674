"""Kill a driver at random moments while it writes a store, then resume.

Each store is created, filled, extended and cut anew, given a measure and a criterion, and redone.

For a long run: python tests/kills.py 100
"""

import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr
from support import SWEEP, assert_same_results, finish, spawn

import wl1lab
from wl1lab.pipeline.store.integrity import inspect

FIRST = SWEEP.replace("seeds = 12", "seeds = 150")
SECOND = (
    SWEEP.replace("seeds = 12", "seeds = 760").replace("28]", "28, 34]")
    + '[[algorithm]]\nname = "omp"\n'
)
THIRD = (
    'eta_supports = "signal"\n'
    'extra_criteria = [{ name = "relative_error", tolerance = 0.5, label = "near" }]\n' + SECOND
)
ADDED = ("eta_signal", "recovered_near")


def assert_right(data, truth):
    """What a plain reader finds is right, and a trial marked done has its data."""
    finished = data.status.values == 1
    part = truth.isel({name: slice(size) for name, size in data.sizes.items()})
    assert data.m.values.tolist() == part.m.values.tolist()
    for name in {"recovered", "relative_error", "support_size", *ADDED} & {*data}:
        values, excused = data[name].values, ~finished | (name in ADDED)
        assert np.all((values == part[name].values) | (np.isnan(values) & excused))


def assert_no_wrong_value(store, truth):
    if (store / "zarr.json").exists():
        assert_right(xr.open_zarr(store, chunks=None), truth)


def newest(store):
    """When a file last came or went."""
    return max((Path(folder).stat().st_mtime_ns for folder, _, _ in os.walk(store)), default=0)


def kill_while_writing(store, rng, *arguments):
    """Strike after some number of writes, so that most kills land in one."""
    seen, writes = newest(store), int(60 ** rng.random())
    process = spawn("run", *arguments, "--store", store, "--workers", 1)
    while writes and process.poll() is None:
        time.sleep(0.001)
        if (latest := newest(store)) != seen:
            seen, writes = latest, writes - 1
    time.sleep(rng.expovariate(1 / 0.01))
    hit = process.poll() is None
    process.kill()
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode in (0, -signal.SIGKILL)
    return hit


def strike(store, truth, rng, *arguments):
    """One kill. The store stays sound, and right even for a reader that had opened it before."""
    earlier = xr.open_zarr(store, chunks=None) if (store / "zarr.json").exists() else None
    done = (
        [] if earlier is None else np.argwhere(xr.open_zarr(store, chunks=None).status.values == 1)
    )
    hit = kill_while_writing(store, rng, *arguments)
    if (store / "zarr.json").exists():
        assert_no_wrong_value(store, truth)
        assert not inspect(store).findings
    if earlier is not None:
        assert_right(earlier, truth)
        kept = done[done[:, 0] == 0] if "omp" in arguments else done
        assert (xr.open_zarr(store, chunks=None).status.values[tuple(kept.T)] == 1).all()
    return hit


def survive(kills, folder, seed=0):
    rng, hits, number = random.Random(seed), 0, 0
    first, second, third = sweeps = [folder / f"{place}.toml" for place in range(3)]
    for file, text in zip(sweeps, (FIRST, SECOND, THIRD), strict=True):
        file.write_text(text)
    truth = wl1lab.run(wl1lab.Sweep.from_file(third), folder / "truth.zarr", progress=False)
    while hits < kills:
        store = folder / f"{(number := number + 1)}.zarr"
        redo = third, "--redo", rng.choice(["omp", "omp", "near"])
        for stages in ([[first], [second], [second]], [[third], redo]):
            hits += sum(strike(store, truth, rng, *arguments) for arguments in stages)
            assert finish(spawn("run", stages[-1][0], "--store", store))[0] == 0
        assert_same_results(wl1lab.open_store(store), truth)
    return hits, number


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        hits, stores = survive(int(sys.argv[1]), Path(scratch), seed=int(time.time()))
    print(f"{hits} kills over {stores} stores: every read was right, and every resumed store equal")
