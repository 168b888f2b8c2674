"""The memory that one process needs to compile the solvers, which sets the least for a core."""

import os
import sys
from pathlib import Path

from timing import cost, row

PROGRAM = """
import gc, sys

gc.disable()  # as while a worker's child prepares
import numpy as np
import wl1lab
from wl1lab.pipeline import preload
from wl1lab.pipeline.running.task import Trials
from wl1lab.pipeline.trials.methods import METHODS

real = {"n": 40, "k": 6, "m": 20, "noise_std": 0.1}
binary = {"kind": "spectrum", "n": 72, "m": 30, "tau": 0.1}
for name in sys.argv[1:] or METHODS:
    sweep = wl1lab.Sweep(seeds=1, problem=real if METHODS[name].real else binary, algorithm=name)
    Trials(sweep.definition, dict(enumerate(sweep.definition.algorithms))).prepare()
    sweep.trial(name, 0, 0)
if not sys.argv[1:]:
    A = np.random.default_rng(0).normal(size=(20, 40))
    wl1lab.solvers.basis_pursuit(A, A[:, 0], blocks=2)
    wl1lab.solvers.weighted_lasso(A + 1j * A[::-1], A[:, 0], penalty=0.1)
"""


def compiling():
    row("Methods", "Peak when compiling, MB", "Peak from the cache, MB", header=True)
    for title, names in ("basis_pursuit", ["basis_pursuit"]), ("All", []):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(Path(title).absolute())}
        runs = (cost(sys.executable, "-P", "-c", PROGRAM, *names, env=variables) for _ in "12")
        row(title, *(f"{run.megabytes:.0f}" for run in runs))
