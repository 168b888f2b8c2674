"""Whole sweeps through the command line, start-up and all, on two workers."""

import json
import shutil
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
from timing import COMMAND, cost, row, seconds

import wl1lab
from wl1lab.pipeline.problems.instances import generator
from wl1lab.pipeline.running.filling import fill
from wl1lab.pipeline.running.session import Session
from wl1lab.pipeline.studies import catalogue as studies

SPECTRUM = """algorithm = ["cbir", "bprl1", "irl1"]
[problem]
kind = "spectrum"
n = {}
m = {}
tau = {}"""
# Each sweep with its seeds. Only the first two spectrum sweeps' sizes were used in tuning.
SWEEPS = {
    "Lasso": (
        600,
        """algorithm = "lasso"
        [problem]
        n = [600, 1200, 2400]
        k = { rule = "power", scale = 0.4, exponent = 0.5 }
        m = { rule = "theta", values = { start = 0.4, stop = 2.2, step = 0.2 } }
        noise_std = 0.5""",
    ),
    "Basis pursuit": (
        200,
        """algorithm = "basis_pursuit"
        [problem]
        n = 400
        m = { rule = "ratio", values = [0.15, 0.3, 0.45, 0.6, 0.75, 0.9] }
        k = { rule = "band", count = 9 }""",
    ),
    "Spectrum": (2400, SPECTRUM.format(72, list(range(20, 51, 6)), [0.1, 0.2])),
    "Spectrum, n = 48": (4000, SPECTRUM.format(48, list(range(14, 35, 4)), [0.05, 0.15])),
    "Spectrum, n = 60": (3200, SPECTRUM.format(60, list(range(18, 44, 5)), [0.05, 0.15])),
    "Spectrum, n = 110": (1200, SPECTRUM.format(110, list(range(30, 76, 9)), [0.05, 0.15])),
    "Noise-constrained": (
        1000,
        """algorithm = [{ name = "basis_pursuit", radius = "noise" }]
        criterion = { name = "relative_error", tolerance = 0.1 }
        [problem]
        n = 500
        k = [15, 40]
        m = [60, 90, 120, 160, 200]
        amplitudes = "gaussian"
        snr_db = 30""",
    ),
    "Complex Fourier": (
        100,
        """algorithm = "basis_pursuit"
        [problem]
        matrix = "fourier"
        complex = true
        n = 2048
        m = 512
        k = [80, 110, 140, 160, 180, 200]""",
    ),
}


def through_wl1lab(text, seeds, workers=2):
    Path("sweep.toml").write_text(f"seeds = {seeds}\n{text}")
    shutil.rmtree("sweep.zarr", ignore_errors=True)
    return cost(*COMMAND, "run", "sweep.toml", "--store", "sweep.zarr", "--workers", workers)


def sweeps():
    row(
        "Sweep",
        "Trials",
        "wl1lab, s",
        "By hand, s",
        "Ratio",
        "Recovered, ours and theirs",
        header=True,
    )
    for name, (full, text) in SWEEPS.items():
        through_wl1lab(text, 1)  # Compile.
        for seeds in (max(full // 50, 4), full):
            ours, sweep = through_wl1lab(text, seeds).wall, wl1lab.Sweep.from_file("sweep.toml")
            Path("cells.json").write_text(json.dumps(sweep.cells))
            script = sys.executable, Path(__file__).with_name("by_hand.py"), "cells.json", seeds
            for flags in [[], ["--cold"]] if name == "Spectrum" and seeds == full else [[]]:
                theirs = cost(*script, "theirs.npy", *flags).wall
                rates = (
                    wl1lab.open_store("sweep.zarr").recovered.mean(),
                    np.load("theirs.npy").mean(),
                )
                times = f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x"
                title = " ".join([name, *flags])
                row(title, f"{sweep.trials:,}", *times, "{:.3f}, {:.3f}".format(*rates))


def _bare_loop(sweep):
    kind, inputs = sweep.definition.problem, sweep.definition.inputs
    for cell in sweep.cells:
        key, penalty = (
            kind.stream_key(cell),
            0.5 * np.sqrt(18 * cell["m"] * np.log(cell["n"] - cell["k"])),
        )
        for seed in range(sweep.seeds):
            instance = kind.draw(generator(key, seed), cell, inputs)
            x = wl1lab.solvers.weighted_lasso(instance.A, instance.y, penalty=penalty).x
            np.array_equal(np.sign(x), instance.x)


def overhead():
    text, seeds = SWEEPS["Lasso"][1], 2400
    through_wl1lab(text, 1)
    _bare_loop(wl1lab.Sweep.from_file("sweep.toml"))
    one, two = (through_wl1lab(text, seeds, workers).wall for workers in (1, 2))
    bare = seconds(_bare_loop, wl1lab.Sweep.from_file("sweep.toml"))
    print(f"Bare loop {bare:.1f} s; one worker {one:.1f} s ({one / bare - 1:+.0%}); ", end="")
    print(f"two workers {two:.1f} s ({one / two:.2f}x one)")


def _with_cvxpy(sweep, label, cell, seed):
    """One trial as a plain cvxpy loop would do it, solve by solve, at default settings."""
    trial, spent = sweep.trial(label, cell, seed), 0.0
    A, y, values = trial.instance.A, trial.instance.y, sweep.cells[cell]
    for iteration in trial.recovery.iterations:
        weights, x = iteration.weights, cp.Variable(values["n"])
        if iteration.centre is not None:
            cost_, rules = 0.05 * (weights * (1 - 2 * iteration.centre)) @ x, [x >= 0, x <= 1]
        elif noise := values["noise_std"]:
            penalty = wl1lab.analysis.theory_penalty(
                weights, trial.instance.x != 0, len(y), noise_std=noise
            )
            cost_, rules = penalty * cp.norm1(cp.multiply(weights, x)), []
        else:
            cost_, rules = cp.norm1(cp.multiply(weights, x)), [A @ x == y]
        loss = cp.sum_squares(A @ x - y) / 2 if values["noise_std"] else 0
        spent += seconds(
            cp.Problem(cp.Minimize(loss + cost_), rules).solve, solver="CLARABEL", max_threads=1
        )
    return spent


def against_cvxpy():
    """cvxpy's side counts only its solves, on two cores; drawing and Dask's tasks are free."""
    rng, totals = np.random.default_rng(0), np.zeros(2)
    row("Study", "wl1lab, s", "cvxpy from 16 trials, s", "Ratio", header=True)
    with Session(workers=2, progress=False) as session:
        for name in studies.NAMES[:7]:
            sweep = studies.study_sweep(name, quick=False)
            ours = seconds(fill, sweep, Path(f"{name}.zarr"), session)
            places = (
                np.linspace(0, len(sweep.cells), 16, endpoint=False)
                + rng.random(16) * len(sweep.cells) / 16
            )
            sample = [
                _with_cvxpy(sweep, sweep.labels[i % len(sweep.labels)], int(c), i)
                for i, c in enumerate(places)
            ]
            totals += (times := np.array([ours, np.mean(sample) * sweep.trials / 2]))
            row(name, *(f"{t:,.0f}" for t in times), f"{times[1] / times[0]:.0f}x")
    row("All", *(f"{t:,.0f}" for t in totals), f"{totals[1] / totals[0]:.0f}x")


def scale():
    """The cheapest trials that there are, which are the hardest on the driver."""
    text = "".join(f'[[algorithm]]\nname = "omp"\nlabel = "{label}"\n' for label in "abcde")
    text += "[problem]\nn = 12\nk = 1\nm = [2, 3, 4, 5]"
    names = "Trials", "Wall, s", "Wall a trial, us", "Driver's CPU a trial, us", "Driver's peak, MB"
    row(*names, "summary, s", header=True)
    for trials in (10**6, 10**7):
        run = through_wl1lab(text, trials // 20)
        each = (f"{1e6 * value / trials:.1f}" for value in (run.wall, run.cpu))
        summary = cost(*COMMAND, "summary", "sweep.zarr").wall
        row(f"{trials:,}", f"{run.wall:.0f}", *each, f"{run.megabytes:.0f}", f"{summary:.1f}")
    spent = []
    for seeds in (5, 255):
        Path("sweep.toml").write_text(f"seeds = {seeds}\n{text}")
        options = "--store", f"{seeds}.zarr", "--trials-per-task", 1
        spent.append(cost(*COMMAND, "run", "sweep.toml", *options).cpu)
    print(f"\nThe driver's CPU a task, with the local worker's: {(spent[1] - spent[0]) / 5:.1f} ms")
