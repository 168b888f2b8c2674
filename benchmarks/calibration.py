"""Whether the statistics keep their promises, and what ep and the two back ends give."""

import sys
from pathlib import Path

import numpy as np
from scipy.special import ndtr
from timing import row

import wl1lab
from wl1lab import analysis
from wl1lab.analysis import internal
from wl1lab.pipeline.studies import catalogue as studies

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import simulated
from grids import TRIALS

REPEATS = 1000


def _truths():
    """Predicted curves over m = 1, 2, ..., with the range that an even grid might cover."""
    for n, k, eta in ((512, 10, 1), (512, 10, 0.25), (2048, 19, 1)):
        unit, weights = 2 * eta * k * np.log(n - k), np.where(np.arange(n) < k, eta**0.5, 1)
        m = np.unique(np.linspace(1, 4 * unit, 120).round())
        curve = analysis.lasso_probability(weights, range(k), m, noise_std=0.5).probability
        yield (
            f"Lasso, n = {n}, eta = {eta}",
            np.interp(np.arange(1, 4 * n + 1), m, curve),
            (0.3 * unit, 2.5 * unit),
        )
    for n, k in ((100, 20), (500, 50)):
        curve = analysis.basis_pursuit_probability(
            np.ones(n), range(k), np.arange(1, n + 1)
        ).probability
        yield f"Basis pursuit, n = {n}, k = {k}", curve, (k, n)


def _search(curve, rng):
    search = simulated.search(
        lambda m: curve[m - 1], rng, precision=0.01, budget=50_000, high=len(curve)
    )
    return search.found, search.wanted.total()


def _grid(curve, span, trials, rng):
    m = np.linspace(*span, 20).round().astype(int)
    return [
        analysis.crossing(m, rng.binomial(trials, curve[m - 1]), [trials] * 20)
        for _ in range(REPEATS)
    ]


def _width(found):
    return np.median([c.high - c.low for c in found])


def adaptive():
    """Outcomes are drawn from the predicted curves, whose 50% points are then known."""
    rng = np.random.default_rng(2027)
    names = "Adaptive trials", "Grid trials", "Ratio", "Adaptive coverage", "Grid coverage"
    row("Curve", *names, "Grid of 100 a point", header=True)
    for name, curve, span in _truths():
        truth = np.interp(0.5, np.maximum.accumulate(curve), np.arange(1, len(curve) + 1))
        found, spent = zip(*(_search(curve, rng) for _ in range(REPEATS)), strict=True)
        each, usual = 100, _grid(curve, span, 100, rng)
        grid = usual
        for _ in range(4):  # Find the grid whose interval is as wide.
            each = min(round(each * (_width(grid) / _width(found)) ** 2), 10**6)
            grid = _grid(curve, span, each, rng)
        matched = _width(grid) < 1.1 * _width(found)
        covered = (
            f"{np.mean([c.low <= truth <= c.high for c in cs]):.1%}" for cs in (found, grid, usual)
        )
        row(
            name,
            f"{np.mean(spent):,.0f}",
            f"{20 * each:,}" if matched else "too coarse",
            f"{20 * each / np.mean(spent):.1f}x" if matched else "-",
            *covered,
        )


def coverage():
    """How often each 95% interval holds the truth, in each class of simulated data."""
    for experiment, repeats in (
        (simulated.crossings, 40_000),
        (simulated.crossings_with_lost_trials, 4000),
        (simulated.crossings_on_shared_instances, 2000),
        (simulated.shifts, 6000),
        (simulated.ratios, 6000),
        (simulated.searches, 3000),
        (simulated.means, 40_000),
        (simulated.medians, 3000),
        (simulated.paired_differences, 2000),
        (simulated.level_crossings, 2000),
    ):
        row(experiment.__name__, "Intervals", "Coverage", header=True)
        for name, hits in sorted(simulated.by_class(experiment, repeats, seed=2029).items()):
            row(name, f"{len(hits):,}", f"{np.mean(hits):.1%}")
        print()
    rng = np.random.default_rng(2030)
    row("Width over the ideal, at a step of", *(f"{n:,} trials" for n in TRIALS), header=True)
    for step in (0.3, 0.6, 1.2, 2):
        row(f"{step} probits", *(f"{simulated.extra_width(step, n, rng):.1f}" for n in TRIALS))


def alarms():
    """Stores of 3 algorithms on shared instances, 20 cells across a transition and 200 seeds."""
    rng, places = np.random.default_rng(2028), np.linspace(-3, 3, 20)[:, None]

    def store(shift=0.0, cell_gain=0.0, worse=0.0):
        chances = np.stack([ndtr(places + offset) for offset in (shift, 0.3, 0.6)])
        chances[0, 9] += cell_gain
        errors = np.tile(rng.normal(-15, 2, (20, 200)), (3, 1, 1))
        errors[0] += worse
        exact = rng.random((20, 200)) < chances
        return simulated.of_errors(np.where(exact, -250, errors), range(20), "abc")

    def rate(repeats, **change):
        return np.mean(
            [bool(internal.store_differences(store(), store(**change))) for _ in range(repeats)]
        )

    print(f"False alarms in 2,000 comparisons: {rate(2000):.2%}")
    for worse in (0.5, 0.75, 1):
        print(
            f"The failures' errors, of spread 2 dB, raised by {worse}: {rate(100, worse=worse):.0%}"
        )
    for shift in (0.1, 0.15, 0.2, 0.25):
        caught = rate(100, shift=shift)
        print(f"A curve raised by {ndtr(shift) - 0.5:.2f} at its middle: {caught:.0%} caught")
    for gain in (0.2, 0.25, 0.3, 0.35):
        print(f"One cell's probability raised by {gain}: {rate(100, cell_gain=gain):.0%} caught")


def ep():
    algorithms = [
        "ep",
        {"name": "ep", "trust": [1, 0]},
        {"name": "bprl1", "variant": ["printed", "lagged"]},
    ]
    problem = {"kind": "spectrum", "n": 60, "tau": [0.1, 0.2], "m": [24, 30, 36]}
    data = wl1lab.run(
        wl1lab.Sweep(seeds=2000, problem=problem, algorithm=algorithms), "ep.zarr", progress=False
    )
    counts = analysis.recovery(data)
    row(
        "Per cent recovered",
        *(f"tau {c['tau']}, m {c['m']}" for c in analysis.cells(data)),
        "Failures",
        header=True,
    )
    for label, rates in counts.probability.to_pandas().iterrows():
        row(label, *(f"{100 * rate:.1f}" for rate in rates), round(2000 * (1 - rates).sum()))


def back_ends():
    for name in studies.NAMES[:8]:
        sweep = studies.study_sweep(name, quick=True, seeds=2)
        wl1lab.run(sweep, f"{name}-sample.zarr", progress=False)
        sample = 400 if sweep.definition.kind == "spectrum" else 40
        print(
            name,
            wl1lab.verify(f"{name}-sample.zarr", sample=sample, backend="cvxpy", progress=False),
            flush=True,
        )
