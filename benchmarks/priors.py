"""The measurements that `vamp` needs, against l1 and against the Bayes-optimal limit."""

from itertools import count

from timing import row

import wl1lab
from wl1lab import analysis

VAMP, PLAIN = {"name": "vamp"}, {"name": "basis_pursuit"}
WEIGHTED = PLAIN | {"group_weights": "optimal"}
STORES = (f"{number}.zarr" for number in count())


def _needed(algorithm, problem, around, trials):
    """The 50% point and its interval, from five values of m about ``around``."""
    m = [round(around + 0.35 * around**0.5 * step) for step in range(-2, 3)]
    problem = {"amplitudes": "gaussian", "m": m} | problem
    sweep = wl1lab.Sweep(seeds=trials, problem=problem, algorithm=[algorithm])
    data = wl1lab.run(sweep, store=next(STORES), progress=False)
    assert not analysis.recovery(data)["diverged"].any()
    return [analysis.transitions(data)[name].item() for name in ("m50", "low", "high")]


def _limit(algorithm, problem):
    problem = {"amplitudes": "gaussian", "m": problem["n"]} | problem
    sweep = wl1lab.Sweep(seeds=1, problem=problem, algorithm=[algorithm])
    return wl1lab.predict(sweep)["threshold"].item()


def _compare(title, problem, rival, trials, above=1.03):
    """``rival`` is an algorithm and what its problem changes, or None for the Bayes limit."""
    limit = _limit(VAMP, problem)
    ours, low, high = _needed(VAMP, problem, above * limit, trials)
    theirs = limit
    if rival:
        other = problem | rival[1]
        theirs = _needed(
            rival[0], other, _limit(rival[0], other) * (above if rival[1] else 1), trials
        )[0]
    change = "{:+.1%} ({:+.1%} to {:+.1%})".format(*(m / theirs - 1 for m in (ours, low, high)))
    row(title, problem["n"], problem["k"], f"{ours:.1f}", f"{theirs:.1f}", change, f"{limit:.1f}")


def priors(scale=1.0):
    trials = round(100 * scale)
    row("Against", "n", "k", "`vamp`", "Rival", "Change", "Bayes limit", header=True)
    for known in 70, 80, 90:
        problem = {"n": 500, "k": 100, "known": known, "hidden": True}
        _compare(f"Optimal weights, set {known}% right", problem, (WEIGHTED, {}), trials // 2)
    for k in 200, 400, 800:
        _compare("The Bayes limit", {"n": 2000, "k": k}, None, trials * 60 // k, 1.01)
    signs = {"n": 400, "k": 40, "amplitudes": "signs"}
    _compare("ℓ1, amplitudes ±1", signs, (PLAIN, {}), 2 * trials, 1.0)  # noqa: RUF001
    useless = {"n": 500, "k": 100, "known": 20, "wrong": 80}
    _compare("No set, with a useless one", useless, (VAMP, {"known": 0, "wrong": 0}), trials // 2)
    for title, keys in {
        "DCT": {"matrix": "dct"},
        "correlation 0.5": {"matrix": "correlated"},
        "correlation 0.9": {"matrix": "correlated", "correlation": 0.9},
    }.items():
        above = 1.12 if "0.9" in title else 1.04
        _compare(f"ℓ1, {title}", {"n": 400, "k": 40} | keys, (PLAIN, {}), trials // 2, above)  # noqa: RUF001
