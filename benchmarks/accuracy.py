"""The predicted error against the simulated median, in settings that are drawn at random."""

import numpy as np
from timing import row

import wl1lab
from wl1lab import analysis

SETTINGS, SEEDS, TARGET = 40, 500, 0.3


def _problem(rng):
    n = int(rng.choice([500, 500, 500, 800]))
    k = int(rng.choice([8, 15, 25, 40, 60]))
    known, wrong = (int(rng.integers(k * 9 // 10)) for _ in range(2))
    weight = float(rng.choice([0, 0.3, 0.6, 1]))
    amplitudes = str(rng.choice(["signs", "gaussian", "nonnegative", "power_law", "tail"]))
    weights = np.ones(n)
    weights[k - known : k + wrong] = weight
    positive = amplitudes == "nonnegative"
    threshold = analysis.statistical_dimension(weights, range(k), nonnegative=positive)
    share = float(rng.choice([0.7, 1.0, 1.3, 1.6, 2.2]))
    problem = {"n": n, "k": k, "m": round(share * threshold), "amplitudes": amplitudes}
    problem |= {"known": known, "wrong": wrong, "known_weight": weight if known + wrong else 1}
    problem["scaling"] = str(rng.choice(["unit_variance", "sqrt_m", "unit_columns"]))
    problem["snr_db"] = float(rng.choice([10, 20, 30, 40]))
    if amplitudes == "tail":
        problem |= {"amplitudes": "power_law", "tail": True, "decay": rng.choice([0.8, 1.1, 1.5])}
    return problem, share, positive


def _sweeps(rng):
    problem, share, positive = _problem(rng)
    size = 1.0 if problem["scaling"] == "unit_variance" else problem["m"] ** -0.5
    tables = {
        "Lasso, a number": {"penalty": float(problem["m"] * size**2 * 10 ** rng.uniform(-2, -1))},
        "Lasso, `tuned`": {"penalty": "tuned"},
        "Lasso, `least_error`": {"penalty": "least_error"},
        "Square-root Lasso": {"name": "sqrt_lasso", "penalty": size * rng.uniform(1.2, 2.2)},
        "Radius by the noise": {"name": "basis_pursuit", "radius": "noise"},
    }
    usual = {"name": "lasso", "nonnegative": positive}
    yield problem, share, [usual | {"label": label} | table for label, table in tables.items()]
    if share < 1 or "tail" in problem:
        exact = {key: value for key, value in problem.items() if key != "snr_db"}
        yield exact, share, [usual | {"label": "Basis pursuit, no noise", "name": "basis_pursuit"}]


def _misses(seed):
    """Each prediction's label, k, m over the threshold, and miss with its interval."""
    rng = np.random.default_rng(seed)
    for setting in range(SETTINGS):
        for part, (problem, share, algorithms) in enumerate(_sweeps(rng)):
            sweep = wl1lab.Sweep(seeds=SEEDS, problem=problem, algorithm=algorithms)
            data = wl1lab.run(sweep, store=f"{setting}-{part}.zarr", workers=1, progress=False)
            found, theory = analysis.errors(data), wl1lab.predict(sweep)["error_db"].values[:, 0]
            misses = (found[name].values[:, 0] - theory for name in ("error_db", "low", "high"))
            for label, *miss in zip(sweep.labels, *misses, strict=True):
                yield label, problem["k"], share, *miss


def prediction(seed=2027):
    label, k, share, miss, low, high = map(np.array, zip(*_misses(seed), strict=True))
    usual = (k >= 25) & (share != 1)
    classes = {name: usual & (label == name) for name in dict.fromkeys(label)} | {
        "All of these": usual,
        "m at the threshold, k from 25": (k >= 25) & (share == 1),
        "k = 15": k == 15,
        "k = 8": k == 8,
    }
    clear = np.maximum(low, -high) > TARGET
    names = "Cases", "Median miss", "Largest", f"Within {TARGET} dB", "Clearly outside"
    row("", *names, header=True)
    for name, chosen in classes.items():
        if len(sizes := np.abs(miss[chosen & ~np.isnan(miss)])):
            figures = f"{np.median(sizes):.2f}", f"{sizes.max():.2f}"
            row(name, len(sizes), *figures, np.sum(sizes <= TARGET), np.sum(clear[chosen]))
    print(f"\nNo prediction in {np.isnan(miss).sum()} of {len(miss)} cases.")
