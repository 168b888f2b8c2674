"""What a trial costs inside a worker: CPU time in this process, without start-up and store."""

import pickle
from pathlib import Path
from time import process_time

import by_hand
import numpy as np
from sweeps import SWEEPS
from timing import row

import wl1lab
from wl1lab.pipeline.running.task import Batch, Trials


def greedy(A, y, k):
    """A researcher's own OMP, which takes about ten microseconds a step."""
    x, residual, chosen = np.zeros(A.shape[1]), y, []
    for _ in range(k):
        chosen.append(int(np.abs(residual @ A).argmax()))
        columns = A[:, chosen]
        fit = np.linalg.solve(columns.T @ columns, y @ columns)
        residual = y - columns @ fit
    x[chosen] = fit
    return x


def task(sweep):
    """A function that runs all the trials as a worker would, those of an instance together."""
    work = Trials(sweep.definition, dict(enumerate(sweep.definition.algorithms)))
    (work := pickle.loads(pickle.dumps(work))).prepare()
    shape = len(sweep.cells), sweep.seeds, len(sweep.labels)
    places = np.indices(shape, np.int32).reshape(3, -1).T[:, [2, 0, 1]]
    return lambda: work(Batch(places, dict(enumerate(sweep.cells))), lambda index: True)


def _least_times(*functions, rounds=5):
    times = np.empty((rounds, len(functions)))
    for place in np.ndindex(times.shape):
        start = process_time()
        functions[place[1]]()
        times[place] = process_time() - start
    return times.min(0)


def _own_function(n, k, m, seeds=2000):
    sweep = wl1lab.Sweep(seeds=seeds, problem={"n": n, "k": k, "m": m}, algorithm=greedy)
    drawn = [sweep.trial("greedy", 0, seed).instance for seed in range(50)] * (seeds // 50)

    def loop():
        rng = np.random.default_rng(0)
        for _ in range(seeds):
            A, x = rng.standard_normal((m, n)), np.zeros(n)
            x[rng.choice(n, k, replace=False)] = rng.choice([-1.0, 1.0], k)
            yield np.linalg.norm(greedy(A, A @ x, k) - x) <= 1e-4 * np.sqrt(k)

    def calls():
        return [greedy(instance.A, instance.y, k) for instance in drawn]

    return _least_times(calls, lambda: list(loop()), task(sweep)) / seeds * 1e6


def own_function():
    """The loop draws an instance, calls the function and compares, as a script would."""
    row(
        "(n, m, k)", "The call, us", "In a loop, us", "As a trial, us", "Over the loop", header=True
    )
    for n, k, m in (48, 10, 24), (64, 10, 32), (128, 9, 64):
        times = _own_function(n, k, m)
        row((n, m, k), *(f"{t:.0f}" for t in times), f"{times[2] / times[1] - 1:+.0%}")


def swept_values():
    """Naming seconds among the measures makes every solve start afresh."""
    row("Swept", "Each afresh, ms", "Shared, ms", "Ratio", header=True)
    clean = {"n": 600, "k": 55, "m": 200, "amplitudes": "gaussian", "known_fraction": 0.5}
    noisy = clean | {"snr_db": 30}
    shares, weights = np.geomspace(0.3, 0.003, 12).tolist(), [0, 0.2, 0.4, 0.6, 0.8, 1]
    penalties = {"name": "lasso", "penalty": {"rule": "max", "share": shares}}
    lasso = {"name": "lasso", "penalty": 5, "known_weight": weights}
    exact = {"name": "basis_pursuit", "known_weight": weights}
    radius, blocks = exact | {"radius": "noise"}, {"k": 64, "block": 4}
    cases = {
        "12 penalties": (noisy, penalties),
        "6 weights, Lasso": (noisy, lasso),
        "6 weights, radius": (noisy, radius),
        "6 weights, exact, k = 30": (clean | {"k": 30}, exact),
        "6 weights, exact, k = 80": (clean | {"k": 80}, exact),
        "12 penalties, blocks": (noisy | blocks, penalties),
        "6 weights, Lasso, blocks": (noisy | blocks, lasso),
        "6 weights, radius, complex": (noisy | {"complex": True}, radius),
        "6 weights, exact, complex": (clean | {"complex": True}, exact),
        "6 weights, exact, blocks, k = 152": (clean | blocks | {"k": 152}, exact),
        "6 weights, exact, Fourier": (clean | {"matrix": "fourier"}, exact),
    }
    for name, (problem, algorithm) in cases.items():
        sweeps = (
            wl1lab.Sweep(seeds=10, problem=problem, algorithm=algorithm, measures=measures)
            for measures in (["seconds"], [])
        )
        afresh, shared = _least_times(*map(task, sweeps), rounds=3) / 10 * 1e3
        row(name, f"{afresh:.2f}", f"{shared:.2f}", f"{afresh / shared:.1f}x")


def in_process():
    """The sweeps of the part `sweeps`, with a fiftieth of their seeds."""
    row(
        "Sweep", "wl1lab, us a trial", "By hand", "Ratio", "Recovered, ours and theirs", header=True
    )
    for name, (full, text) in SWEEPS.items():
        Path("sweep.toml").write_text(f"seeds = {max(full // 50, 1)}\n{text}")
        sweep = wl1lab.Sweep.from_file("sweep.toml")

        def theirs(sweep=sweep):
            return [by_hand.task(*place, range(sweep.seeds)) for place in enumerate(sweep.cells)]

        rates = (ours := task(sweep))().columns["recovered"].mean(), np.mean(theirs())
        times = _least_times(ours, theirs, rounds=2) / sweep.trials * 1e6
        ratio = f"{times[1] / times[0]:.1f}x"
        row(name, *(f"{t:.0f}" for t in times), ratio, "{:.3f}, {:.3f}".format(*rates))
