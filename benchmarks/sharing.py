"""The time and memory of merging and exporting large stores."""

from pathlib import Path

import numpy as np
from timing import COMMAND, cost, row

import wl1lab
from wl1lab.pipeline.store.writer import writing


def enlarged(path, first_seed, seeds):
    """A real store's first trials, repeated, with times and errors that do not compress."""
    problem = {"n": 60, "k": 6, "m": range(10, 60)}
    sweep = wl1lab.Sweep(seeds=1, first_seed=first_seed, problem=problem, algorithm=["omp", "htp"])
    wl1lab.run(sweep, path, workers=1, progress=False)
    with writing(Path(path)) as store:
        store.extend(sweep.definition, "", sweep.cells, np.full(store.planned.shape, seeds))
        store.commit()
        for name in [name for name in store.variables() if name != "message"]:
            array = store.arrays.items[name]
            values = np.repeat(array[..., :1], seeds, axis=2)
            if name in ("seconds", "relative_error"):
                values *= np.random.default_rng(0).uniform(1, 2, values.shape)
            array[...] = values


def sharing(seeds=10_000):
    enlarged("a.zarr", 0, seeds)
    enlarged("b.zarr", seeds, seeds)
    row("Command", "CPU, s", "Peak memory, MB", "Written, MB", header=True)
    commands = {"all.zarr": ["merge", "a.zarr", "b.zarr"]}
    commands |= {f"all.{ending}": ["export", "all.zarr"] for ending in ("zip", "nc", "mat", "csv")}
    for out, command in commands.items():
        spent = cost(*COMMAND, *command, "--out", out)
        size = sum(file.stat().st_size for file in [Path(out), *Path().glob(f"{out}/**/*")]) / 1e6
        row(
            f"`{command[0]}` to `{out}`",
            f"{spent.cpu:.1f}",
            f"{spent.megabytes:.0f}",
            f"{size:.0f}",
        )
