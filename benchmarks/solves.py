"""One solve through the public function, beside each peer that suits the problem."""

import tracemalloc
from time import perf_counter

import numpy as np
import peers
from peers import Case
from timing import row

import wl1lab
from wl1lab.analysis import theory_penalty

ACCURACY = 1e-6  # ||x - ours|| / ||ours|| for a peer's answer to count
LADDER, SLOW_LADDER = [10.0**-power for power in range(3, 14)], [1e-10]
SECONDS = 1.5  # for each solver on each workload, or one instance

# (kind, n, m, k, weighted). The first nine sizes were used in tuning.
TUNED = [
    *(
        ("lasso", *size, False)
        for size in ((512, 124, 10), (2048, 115, 19), (2048, 289, 19), (2048, 578, 19))
    ),
    ("box", 60, 30, None, True),
    *(
        ("pursuit", *size, False)
        for size in ((200, 90, 33), (1000, 200, 49), (500, 250, 96), (500, 450, 305))
    ),
]
FRESH = [
    ("lasso", 300, 140, 14, True),
    ("lasso", 5000, 700, 40, True),
    ("box", 150, 70, None, True),
    ("pursuit", 120, 70, 30, False),
    ("pursuit", 350, 120, 25, True),
    ("pursuit", 800, 560, 270, True),
    ("pursuit", 3000, 400, 85, False),
]
EDGES = [  # tiny, and with more rows than columns
    ("lasso", 30, 15, 2, False),
    ("pursuit", 20, 10, 3, False),
    ("box", 20, 10, None, True),
    ("lasso", 1000, 1500, 200, False),
    ("lasso", 200, 3000, 100, False),
]
GREEDY = [("omp", *size, False) for size in ((150, 60, 12), (700, 250, 50), (3000, 800, 150))]
PROGRAMS = [
    *(
        ("radius", *size)
        for size in ((200, 60, 10, False), (500, 160, 40, True), (2000, 500, 60, False))
    ),
    *(("root", *size) for size in ((200, 60, 6, False), (2000, 500, 40, True))),
    *(
        ("path", *size)
        for size in ((200, 60, 10, False), (500, 160, 40, True), (2000, 500, 60, False))
    ),
    *(("cv", *size) for size in ((200, 60, 10, False), (500, 160, 20, True))),
]
LARGE = [("lasso", 10_000, 2000, 100, False), ("pursuit", 10_000, 2000, 350, False)]


def noisy_case(kind, n, m, k, weighted, seed):
    """Gaussian amplitudes at about 26 dB."""
    problem = {"amplitudes": "gaussian", "noise_std": 0.05 * k**0.5}
    instance = wl1lab.run_trial("omp", n, k, m, seed, **problem).instance
    A, y = instance.A, instance.y
    weights = np.random.default_rng(seed).uniform(0.7, 1.4, n) if weighted else np.ones(n)
    if kind == "radius":
        return Case(A, y, weights, 0.0, radius=np.linalg.norm(y - A @ instance.x))
    if kind == "root":
        return Case(A, y, weights, np.sqrt(np.log(n / k)), root=True)
    penalties = wl1lab.solvers.max_penalty(A, y, weights) * np.geomspace(1, 1e-3, 100)
    return Case(A, y, weights, 0.0, penalties=penalties, folds=5 if kind == "cv" else 0)


def case(kind, n, m, k, weighted, seed):
    if kind in ("radius", "root", "path", "cv"):
        return noisy_case(kind, n, m, k, weighted, seed)
    if kind == "box":  # Zhang et al.'s (25), as CBIR poses it.
        trial = wl1lab.run_trial("cbir", n, None, m, seed, kind="spectrum", tau=0.15)
        instance, solve = trial.instance, trial.recovery.iterations[0]
        flipped, rest = instance.A * (1 - 2 * solve.centre), instance.y - instance.A @ solve.centre
        return Case(flipped, rest, solve.weights, 0.05, box=True)
    problem = {"noise_std": 0.5} if kind == "lasso" else {"amplitudes": "gaussian"}
    instance = wl1lab.run_trial("omp", n, k, m, seed, **problem).instance
    if kind == "omp":  # The peers need unit columns.
        return Case(instance.A / np.linalg.norm(instance.A, axis=0), instance.y, np.ones(n), 0, k=k)
    weights = np.random.default_rng(seed).uniform(0.7, 1.4, n) if weighted else np.ones(n)
    penalty = theory_penalty(weights, instance.x != 0, m, noise_std=0.5) if kind == "lasso" else 0.0
    return Case(instance.A, instance.y, weights, penalty)


def timed(solve):
    """Its answer and time. A quick solve is timed on its second run, as in a loop of its own."""
    for _ in range(2):
        start = perf_counter()
        x = solve()
        if (seconds := perf_counter() - start) > 0.05:
            break
    return x, seconds


def at_equal_accuracy(peer, problem, exact, tolerances):
    """The time at the loosest tolerance that is accurate on this instance, and that tolerance."""
    for tolerance in tolerances:
        x, seconds = timed(peer(problem, tolerance))
        if np.linalg.norm(x - exact) <= ACCURACY * np.linalg.norm(exact):
            return seconds, tolerance
    return seconds, None


def race(workload, rivals):
    """Our mean time; each peer's, on the same instances, over ours; and its share of misses."""
    example = case(*workload, seed=7000)  # It warms each up, and shows which tolerances to try.
    exact, ladders = peers.wl1lab(example, None)(), {}
    for peer in rivals:
        ladder = SLOW_LADDER if peer in (peers.cvxpy, peers.highs) else LADDER
        enough = at_equal_accuracy(peer, example, exact, ladder)[1] or ladder[-1]
        ladders[peer] = [tolerance for tolerance in ladder if tolerance <= 11 * enough]
    ours, theirs = [], {peer: [] for peer in rivals}
    for seed in range(7001, 7201):
        running = [peer for peer in rivals if sum(time for time, _ in theirs[peer]) < SECONDS]
        if not running:
            break
        problem = case(*workload, seed=seed)
        exact, seconds = timed(peers.wl1lab(problem, None))
        ours.append(seconds)
        for peer in running:
            theirs[peer].append(at_equal_accuracy(peer, problem, exact, ladders[peer]))
    ratios = {
        p: sum(time for time, _ in runs) / sum(ours[: len(runs)]) for p, runs in theirs.items()
    }
    misses = {
        p: np.mean([tolerance is None for _, tolerance in runs]) for p, runs in theirs.items()
    }
    return np.mean(ours), ratios, misses


def table(workloads, without=()):
    row("Workload (n, m, k)", "wl1lab, ms", "Fastest peer", "Other peers", header=True)
    best = []
    for workload in workloads:
        kind, *size, weighted = workload
        ours, ratios, misses = race(workload, [p for p in peers.SUITED[kind] if p not in without])
        ranked = sorted(ratios, key=ratios.get)
        names = [
            f"{p.__name__} {ratios[p]:.{1 if ratios[p] < 30 else 0}f}x{'*' * int(misses[p] > 0.05)}"
            for p in ranked
        ]
        title = f"{'weighted ' * weighted}{kind} ({', '.join(map(str, filter(None, size)))})"
        row(title, f"{1e3 * ours:.3g}", names[0], ", ".join(names[1:]))
        best.append(ratios[ranked[0]])
    print(f"\nGeometric mean over the fastest peers: {np.exp(np.mean(np.log(best))):.1f}x\n")


def solves():
    print(f"Each peer's time over ours; * marks one that is often less accurate than {ACCURACY}.\n")
    table(TUNED)
    table(FRESH)
    table(GREEDY)
    table(EDGES, without=(peers.cvxpy,))


def programs():
    print(
        "A path has 100 penalties over three decades. Cross-validation must choose as ours does.\n"
    )
    table(PROGRAMS)


def large():
    table(LARGE, without=(peers.cvxpy, peers.highs, peers.piqp))
    for workload in LARGE:
        problem = case(*workload, seed=1)
        tracemalloc.start()  # It sees NumPy's and Numba's allocations.
        peers.wl1lab(problem, None)()
        peak = 1 + tracemalloc.get_traced_memory()[1] / problem.A.nbytes
        tracemalloc.stop()
        print(f"{workload[0]}: the peak memory, A included, is {peak:.2f} times A")
