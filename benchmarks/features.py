"""Every other feature, through the command line and through Python, at two sizes."""

import os
import tempfile
from pathlib import Path

import numpy as np
from timing import COMMAND, cost, row, seconds

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import internal
from wl1lab.pipeline.commands.solving import solve_files
from wl1lab.pipeline.trials.methods import METHODS

SWEEP = """seeds = {seeds}
algorithm = ["basis_pursuit", "omp"]
[problem]
n = {n}
k = {k}
m = {{ rule = "band", count = 20 }}
"""


def _prepare(scale):
    """A store of ten times the trials, a prediction at ten times n, and ten times the matrix."""
    Path(f"{scale}.toml").write_text(SWEEP.format(seeds=100 * scale, n=120, k=15))
    Path(f"p{scale}.toml").write_text(SWEEP.format(seeds=1, n=500 * scale, k=50))
    wl1lab.run(f"{scale}.toml", f"{scale}.zarr", progress=False)
    instance = wl1lab.run_trial("omp", 500 * scale, 20, 200, 0).instance
    np.savetxt(f"A{scale}.csv", instance.A, delimiter=",")
    np.savetxt(f"y{scale}.csv", instance.y)


def _report(s):
    section = internal.store_section("store", wl1lab.open_store(f"{s}.zarr"))
    internal.write_report(Path("report.html"), "Report", [section])


FEATURES = {
    "run {s}.toml --store {s}.zarr": lambda s: wl1lab.run(f"{s}.toml", f"{s}.zarr"),
    "summary {s}.zarr": lambda s: analysis.recovery(wl1lab.open_store(f"{s}.zarr")),
    "summary {s}.zarr --against omp": lambda s: analysis.shifts(
        wl1lab.open_store(f"{s}.zarr"), "omp"
    ),
    "report {s}.zarr --out report.html": _report,
    "predict p{s}.toml": lambda s: wl1lab.predict(f"p{s}.toml", seed=int.from_bytes(os.urandom(2))),
    "verify {s}.zarr": lambda s: wl1lab.verify(f"{s}.zarr", progress=False),
    "verify {s}.zarr --against {s}.zarr": lambda s: wl1lab.verify(f"{s}.zarr", against=f"{s}.zarr"),
    "solve A{s}.csv y{s}.csv": lambda s: solve_files(f"A{s}.csv", f"y{s}.csv", None, {}),
}


def _algorithm(name, scale):
    problem = {"kind": "spectrum"} if not METHODS[name].real else {"amplitudes": "gaussian"}
    n, k, m = (60, None, 30) if not METHODS[name].real else (200, 30, 90)
    noise = {"noise_std": 0.05} if name == "lasso" else {}
    name = {"name": name, "penalty": {"rule": "theory"}} if noise else name
    sizes = n * scale, k and k * scale, m * scale
    trials = [
        wl1lab.run_trial(name, *sizes, seed, **problem, **noise) for seed in range(1 + 30 // scale)
    ]
    return f"{1e3 * np.mean([trial.record['seconds'] for trial in trials[1:]]):.3g}"


def features():
    for scale in (1, 10):
        _prepare(scale)
    print(f"--help: {min(cost(*COMMAND, '--help').wall for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        cold = cost(
            *COMMAND, "solve", "A1.csv", "y1.csv", env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
    print(f"solve on the first run, which compiles: {cold.wall:.1f} s\n")
    row("Seconds", "Command", "Command, 10x", "Python", "Python, 10x", header=True)
    for command, function in FEATURES.items():
        function(1)
        shell = [cost(*COMMAND, *command.format(s=s).split()).wall for s in (1, 10)]
        words = [word for word in command.split() if word.isalpha() or word == "--against"]
        row(
            " ".join(words).removesuffix(" omp"),
            *(f"{t:.2f}" for t in (*shell, *(seconds(function, s) for s in (1, 10)))),
        )
    print()
    row("Algorithm", "ms", "ms at 10x n, m and k", header=True)
    for name in METHODS:
        row(name, _algorithm(name, 1), _algorithm(name, 10))
    print()
    for n, k in ((2048, 19), (1000, 49), (10**6, 100)):
        data, m = (np.ones(n), range(k)), np.linspace(k, 4 * k * np.log(n), 20).round()
        times = (
            seconds(analysis.lasso_probability, *data, m, noise_std=0.5),
            seconds(analysis.basis_pursuit_probability, *data, m),
        )
        print(
            "20 points at n = {:,}, k = {}: Lasso {:.2f} s, basis pursuit {:.2f} s".format(
                n, k, *times
            )
        )
