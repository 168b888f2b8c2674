"""What a researcher waits for: a small run again, a short sweep, the studies and the first solve.

With ``--against CHECKOUT``, each is also timed on that checkout, in turn with this one.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from sweeps import SWEEPS
from timing import COMMAND, cost, row

import wl1lab
from wl1lab.pipeline.studies import catalogue

ROUNDS = 5
AGAIN = """import sys, tempfile, time
import numpy as np
import wl1lab

def mine(A, y):
    return np.linalg.lstsq(A, y)[0]

for _ in range(6):
    problem = {"n": 40, "k": 6, "m": [12, 20, 28]}
    sweep = wl1lab.Sweep(seeds=12, problem=problem, algorithm=eval(sys.argv[1]))
    start = time.perf_counter()
    wl1lab.run(sweep, tempfile.mkdtemp(dir="."), workers=2, progress=False)
    print(time.perf_counter() - start)
"""


def _environments():
    """One for this checkout and one for any other. Either may have any name."""
    roots = [Path(wl1lab.__file__).parent, *filter(None, [os.environ.get("WL1LAB_AGAINST")])]
    for place, root in enumerate(roots):
        (folder := Path(f"checkout{place}").absolute()).mkdir()
        (folder / "wl1lab").symlink_to(root)
        yield os.environ | {"PYTHONPATH": str(folder)}


def _in_turn(measure, environments, rounds):
    """The median for each checkout, and how many times sooner this one is."""
    times = [[measure(environment) for environment in environments] for _ in range(rounds)]
    ours, *others = map(median, zip(*times, strict=True))
    return ours, [text for other in others for text in (f"{other:.2f}", f"{other / ours:.2f}x")]


def _header(environments, *names):
    row(*names, *["The other checkout, s", "Ratio"] * (len(environments) - 1), header=True)


def again():
    """The second to sixth `wl1lab.run` of 36 trials in one process, each into a new store."""
    environments = list(_environments())
    _header(environments, "Algorithm", "A further run, s")
    for name, algorithm in (("Built in", "'basis_pursuit'"), ("Your own", "mine")):

        def measure(environment, algorithm=algorithm):
            command = sys.executable, "-P", "-c", AGAIN, algorithm
            return median(map(float, subprocess.check_output(command, env=environment).split()[1:]))

        ours, others = _in_turn(measure, environments, 3)
        row(name, f"{ours:.2f}", *others)


def _run(environment):
    shutil.rmtree("sweep.zarr", ignore_errors=True)
    options = "--store", "sweep.zarr", "--workers", 2
    return cost(*COMMAND, "run", "sweep.toml", *options, env=environment).wall


def short():
    """A fiftieth of each long sweep that 0.1.0 can run, from the shell; the median of five."""
    environments = list(_environments())
    _header(environments, "Sweep", "Trials", "wl1lab, s", "By hand, s", "Ratio")
    for name, (full, text) in list(SWEEPS.items())[:6]:
        Path("sweep.toml").write_text(f"seeds = {full // 50}\n{text}")
        sweep = wl1lab.Sweep.from_file("sweep.toml")
        Path("cells.json").write_text(json.dumps(sweep.cells))
        script = sys.executable, Path(__file__).with_name("by_hand.py"), "cells.json", sweep.seeds
        ours, others = _in_turn(_run, environments, ROUNDS)
        theirs = median(cost(*script, "theirs.npy").wall for _ in range(3))
        times = f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x"
        row(name, f"{sweep.trials:,}", *times, *others)


def papers():
    """The seven studies of the two papers, with their figures and report; the median of three."""
    environments = list(_environments())
    _header(environments, "Studies", "wl1lab, s")

    def measure(environment, *options):
        shutil.rmtree("results", ignore_errors=True)
        command = *COMMAND, "reproduce", *catalogue.NAMES[:7], "--out", "results", "--workers", 2
        return cost(*command, *options, env=environment).wall

    for environment in environments:
        measure(environment, "--seeds", 2)  # Compile.
    ours, others = _in_turn(measure, environments, 3)
    row("The seven", f"{ours:.1f}", *others)


def first():
    """`wl1lab solve` with no compiled code, as after an install; the median of five."""
    environments = list(_environments())
    _header(environments, "Command", "wl1lab, s")
    np.savetxt("A.csv", A := np.random.default_rng(0).standard_normal((200, 500)), delimiter=",")
    np.savetxt("y.csv", A[:, :20].sum(1))

    def measure(environment):
        cold = environment | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=Path.cwd())}
        return cost(*COMMAND, "solve", "A.csv", "y.csv", env=cold).wall

    ours, others = _in_turn(measure, environments, ROUNDS)
    row("The first solve", f"{ours:.1f}", *others)
