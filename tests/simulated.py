"""Simulated outcomes whose truth is known, to measure how often the 95% intervals hold it.

Each experiment draws one case, and returns its classes, the truth and the interval's ends.
"""

import json
from collections import defaultdict

import numpy as np
import xarray as xr
from grids import MIDDLES, SHAPES, random_grid
from scipy.special import ndtr

from wl1lab import analysis
from wl1lab.analysis import crossing, internal
from wl1lab.analysis.statistics import claims
from wl1lab.analysis.statistics.means import mean_interval
from wl1lab.pipeline.trials.scores.measures import MEASURES


def dataset(recovered, m, labels=("a", "b"), along="m", **others):
    """A store's Dataset. A verdict of NaN has not run, unless a ``status`` is given."""
    recovered, dims = np.asarray(recovered, float), ("algorithm", "cell", "seed")
    arrays = {"recovered": recovered, "status": 1 - np.isnan(recovered), **others}
    variables = {name: (dims, values) for name, values in arrays.items()}
    variables["planned"] = (dims[:2], np.full(recovered.shape[:2], recovered.shape[2]))
    fixed = {"n": 500, "k": 10, "m": 50, "noise_std": 0.0}
    cells = {name: ("cell", [value] * len(m)) for name, value in fixed.items()}
    coords = {"algorithm": list(labels), "seed": np.arange(recovered.shape[2])}
    attributes = {
        "sweep": json.dumps({"first_seed": 0, "better": {k: v.better for k, v in MEASURES.items()}})
    }
    return xr.Dataset(variables, coords | cells | {along: ("cell", m)}, attributes)


def losing(data, where):
    """The same store, had those trials timed out."""
    return data.assign(recovered=data.recovered.where(~where), status=data.status.where(~where, 4))


def search(chance, rng, lose=0.0, **options):
    """A finished adaptive search, in which the share ``lose`` of the failures get no verdict."""
    found = internal.Search(**{"precision": 0.02, "budget": 10**5, "low": 1, "high": 500} | options)
    counts = defaultdict(lambda: np.zeros(3, int))
    while not found.finished:
        for m, wanted in found.wanted.items():
            p = chance(m)
            counts[m] += rng.multinomial(
                wanted - counts[m].sum(), [p, (1 - p) * (1 - lose), (1 - p) * lose]
            )
        found.advance({m: (wins, wins + losses) for m, (wins, losses, _) in counts.items()})
    return found


def by_class(experiment, repeats, seed):
    """Whether each interval held the truth. A curve that does not cross gives no interval."""
    rng, hits = np.random.default_rng(seed), defaultdict(list)
    for _ in range(repeats):
        classes, truth, low, high = experiment(rng)
        for name in ("all", *classes) if not np.isnan([low, high]).all() else ():
            hits[name].append(low <= truth <= high)
    return hits


def crossings(rng):
    grid = random_grid(rng)
    found = crossing(grid.x, rng.binomial(grid.trials, grid.chances()), grid.trials)
    return grid.classes, grid.truth, found.low, found.high


def crossings_with_lost_trials(rng):
    grid, share = random_grid(rng), rng.choice([0.02, 0.2, 0.6])
    successes = rng.binomial(grid.trials, grid.chances())
    lose_successes = rng.random() < 0.5
    lost = rng.binomial(successes if lose_successes else grid.trials - successes, share)
    found = crossing(grid.x, successes - lost * lose_successes, grid.trials - lost, unknown=lost)
    classes = [f"{share:.0%} of the {'successes' if lose_successes else 'failures'} lost"]
    return classes, grid.truth, found.low, found.high


def crossings_on_shared_instances(rng):
    known, trials = np.arange(0, 21, rng.choice([1, 2, 4])), rng.choice([30, 300])
    recovered = known[:, None] > rng.normal(10.3, 4, trials)
    found = analysis.transitions(dataset([recovered], known, "a", "known"), along="known")
    return [f"trials: {trials}"], 10.3, found.low.item(), found.high.item()


def shifts(rng):
    grid, sharing = random_grid(rng), rng.choice([0, 0.9, 1])
    moved = grid.scale * rng.choice([0, 0.03, 0.3, 1]) * rng.choice([-1, 1])
    luck, other = rng.random((2, len(grid.x), grid.trials))
    other = np.where(rng.random(luck.shape) < sharing, luck, other)
    outcomes = other < grid.chances(moved)[:, None], luck < grid.chances()[:, None]
    found = analysis.shifts(dataset(outcomes, grid.x), "b")
    classes = *grid.classes, f"shared luck: {sharing:.0%}"
    return classes, moved, found.low.item(), found.high.item()


def ratios(rng):
    grids = random_grid(rng), random_grid(rng)
    curves = [(g.x, rng.binomial(g.trials, g.chances()), g.trials) for g in grids]
    top, bottom = (lambda level, c=c: crossing(*c, level=level) for c in curves)
    _, low, high = claims.ratio(top, bottom)(0.95)
    return grids[0].classes[1:4], grids[0].truth / grids[1].truth, low, high


def searches(rng):
    shape, truth = str(rng.choice(list(SHAPES))), rng.uniform(20, 300)
    scale, precision = truth * rng.choice([0.02, 0.06, 0.2]), rng.choice([0.01, 0.03, 0.1])
    lose = rng.choice([0, 0, 0, 0.1])

    def chance(m):
        return SHAPES[shape]((m - truth) / scale + MIDDLES[shape])

    found = search(chance, rng, lose, precision=precision).found
    classes = f"shape: {shape}", f"precision: {precision}", f"failures lost: {lose:.0%}"
    return classes, truth, found.low, found.high


def of_errors(error_db, x, labels=("a", "b"), along="m", **others):
    """A store's Dataset with these errors in dB."""
    error = 10 ** (np.asarray(error_db) / 20)
    return dataset(error < 1e-4, x, labels, along, relative_error=error, **others)


SCATTERS = {  # in dB, each about a median of zero
    "normal": lambda rng, size: 2 * rng.normal(size=size),
    "skewed": lambda rng, size: 3 * (rng.exponential(size=size) - np.log(2)),
    "30% exact": lambda rng, size: np.where((u := rng.random(size)) < 0.3, -300, 8 * (u - 0.5)),
    "20% diverged": lambda rng, size: np.where(
        (u := rng.random(size)) > 0.8, np.inf, 8 * (u - 0.5)
    ),
}


def _some_lost(rng, data):
    """With none, or with a third of the worst errors, timed out."""
    lose = rng.choice([0, 0, 0.3])
    worst = data.relative_error > data.relative_error.median("seed")
    return f"worst lost: {lose:.0%}", losing(data, worst & (rng.random(worst.shape) < lose))


def medians(rng):
    name, size = str(rng.choice(list(SCATTERS))), rng.choice([6, 10, 30, 100, 1000])
    lost, data = _some_lost(rng, of_errors(SCATTERS[name](rng, (1, 1, size)) - 20, [50], "a"))
    found = analysis.errors(data)
    return [name, f"trials: {size}", lost], -20, found.low.item(), found.high.item()


def paired_differences(rng):
    name, size = str(rng.choice(list(SCATTERS))), rng.choice([10, 30, 100, 1000])
    baseline = rng.normal(-20, 5, (1, size))
    lost, data = _some_lost(
        rng, of_errors([baseline + 1 + SCATTERS[name](rng, (1, size)), baseline], [50])
    )
    found = analysis.compare(data, "b", "error_db")
    return [name, f"trials: {size}", lost], 1, found.low.item(), found.high.item()


def level_crossings(rng, name=None, step=None):
    """The error falls by 1 dB for each of SNR, towards a floor. Points may share their signals."""
    name, size = name or str(rng.choice(list(SCATTERS))), rng.choice([10, 50, 400])
    step, shared = step or rng.choice([1, 3, 10]), rng.random() < 0.5
    snr = np.arange(-5, 45, step) + rng.uniform(0, step)
    scatter = SCATTERS[name](rng, (1, 1 if shared else len(snr), size))
    middle = 10 * np.log10(10 ** (-snr / 10) + 0.002)
    data = of_errors(middle[:, None] + scatter, snr, "a", "snr_db")
    data = data.assign_coords(same_signal=("cell", [shared] * len(snr)))
    found = analysis.transitions(data, "error_db", at=-20, along="snr_db")
    classes = [name, f"trials: {size}", f"step: {step} dB", f"shared: {shared}"]
    return classes, -10 * np.log10(0.008), found.low.item(), found.high.item()


SAMPLES = {  # how to draw them, their mean and their limits
    "normal": (lambda rng, n: rng.normal(size=n), 0, None),
    "times, lognormal": (lambda rng, n: rng.lognormal(0, 0.5, n), np.exp(0.125), None),
    "solves, geometric": (lambda rng, n: rng.geometric(0.5, n), 2, None),
    "errors, 70% exact": (
        lambda rng, n: (rng.random(n) < 0.3) * rng.uniform(0.2, 1, n),
        0.18,
        None,
    ),
    "paired verdicts": (
        lambda rng, n: rng.choice([-1, 0, 1], n, p=[0.005, 0.975, 0.02]),
        0.015,
        (-1, 1),
    ),
}


def means(rng):
    name, size = str(rng.choice(list(SAMPLES))), rng.choice([10, 30, 100, 1000])
    draw, truth, limits = SAMPLES[name]
    return [f"{name}, {size:4}"], truth, *mean_interval(draw(rng, size), limits=limits)[1:]


def extra_width(step, trials, rng, repeats=100):
    """On a probit curve, the median width over that of a fit that knows the shape and slope."""
    shares = []
    for _ in range(repeats):
        z = step * (np.arange(-7, 8) + rng.random())
        found = crossing(200 + 8 * z, rng.binomial(trials, ndtr(z)), trials)
        information = trials * np.sum(np.exp(-z * z) / (2 * np.pi * ndtr(z) * ndtr(-z)))
        shares.append((found.high - found.low) / 8 * information**0.5 / (2 * 1.96))
    return np.median(shares)
