"""The baselines in plain NumPy: the tests' references, and the benchmark's rivals.

Each takes a matrix of unit columns, and has the stopping rule of its compiled twin.
"""

from functools import cache

import numpy as np
from numpy.linalg import norm
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

GREEDY = ("htp", "cosamp", "subspace_pursuit", "niht")
METHODS = (*GREEDY, "irls", "sbl", "amp", "oracle")


def draw(seed, n, k, m, noise_std=0.0, signs=False):
    """A Gaussian matrix, y, the signal and its support."""
    rng, x = np.random.default_rng(seed), np.zeros(n)
    A, support, values = rng.standard_normal((n, m)).T, rng.permutation(n)[:k], rng.normal(size=k)
    x[support] = np.sign(values) if signs else values
    return A, A @ x + noise_std * rng.standard_normal(m), x, support


def told(name, support, noise_std):
    """What a method knows, as its keyword arguments."""
    if name in GREEDY:
        return {"k": len(support)}
    return {"oracle": {"support": support}, "amp": {}, "vamp": {}}.get(
        name, {"noise_std": noise_std}
    )


def run(name, A, y, **options):
    lengths = norm(A, axis=0)
    return globals()[name](np.asfortranarray(A / lengths), y, **options) / lengths


def _top(values, count):
    return np.sort(np.argpartition(np.abs(values), -count)[-count:])


def oracle(A, y, support):
    x, B = np.zeros(A.shape[1]), A[:, support]
    tall = B.shape[1] < len(y)
    x[support] = np.linalg.solve(B.T @ B, y @ B) if tall else np.linalg.lstsq(B, y)[0]
    return x


def htp(A, y, k):
    x, residual, seen = np.zeros(A.shape[1]), y, set()
    for _ in range(100):
        support = _top(x + residual @ A, k)
        if support.tobytes() in seen:
            break
        seen.add(support.tobytes())
        x = oracle(A, y, support)
        residual = y - A[:, support] @ x[support]
    return x


def _pursuit(A, y, k, refit):
    support, residual, seen, least, waited = np.zeros(0, int), y, set(), np.inf, 0
    for _ in range(300):
        merged = np.union1d(support, _top(residual @ A, k if refit else 2 * k))
        wide = oracle(A, y, merged)
        support, x = _top(wide, k), np.zeros(A.shape[1])
        if refit and support.tobytes() in seen:
            break
        seen.add(support.tobytes())
        x[support] = (oracle(A, y, support) if refit and len(merged) > k else wide)[support]
        residual, waited = y - A[:, support] @ x[support], waited + 1
        if (left := norm(residual)) < 0.999 * least:
            best, least, waited = x, left, 0
        if waited == 30 or left <= 1e-12 * norm(y):
            break
    return best


def cosamp(A, y, k):
    return _pursuit(A, y, k, refit=False)


def subspace_pursuit(A, y, k):
    return _pursuit(A, y, k, refit=True)


def niht(A, y, k):
    x, residual, support, size = np.zeros(A.shape[1]), y, _top(y @ A, k), norm(y)
    for _ in range(3000):
        slope = residual @ A
        image = A[:, support] @ slope[support]
        reach = (slope[support] @ slope[support]) / (image @ image)
        while True:
            stepped, new = x + reach * slope, np.zeros(len(x))
            chosen = _top(stepped, k)
            new[chosen] = stepped[chosen]
            after = y - A[:, chosen] @ new[chosen]
            moved = norm(after - residual)
            if (chosen == support).all() or reach * moved**2 <= 0.99 * norm(new - x) ** 2:
                break
            reach /= 2 * 0.99
        x, residual, support, left = new, after, chosen, norm(after)
        if left <= 1e-10 * size or moved <= 1e-6 * left:
            break
    return x


@cache
def minimax(delta):
    """The threshold that maximises the sparsity which state evolution can recover."""

    def sparsity(t):
        risk = 2 * ((1 + t * t) * ndtr(-t) - t * np.exp(-t * t / 2) / np.sqrt(2 * np.pi))
        return (1 - risk / delta) / (1 + t * t - risk)

    options = {"xatol": 1e-9}
    return minimize_scalar(lambda t: -sparsity(t), bounds=(0, 6), options=options).x


def amp(A, y):
    m, x, z, least, waited = len(y), np.zeros(A.shape[1]), y, np.inf, 0
    left = size = norm(y)
    threshold = minimax(m / len(x))
    for _ in range(10_000):
        seen, cut, before = x + z @ A, threshold * left / np.sqrt(m), x
        x = seen - seen.clip(-cut, cut)
        z = y - A @ x + np.count_nonzero(x) / m * z
        left, waited = norm(z), waited + 1
        if left < 0.99 * least:
            least, waited = left, 0
        if norm(x - before) <= 1e-6 * left or waited == 100 or not 1e-10 < left / size < 1e6:
            break
    return x


def irls(A, y, noise_std=0.0, p=0.0):
    x, size = np.zeros(A.shape[1]), norm(y)
    ridge = max(noise_std / size, 3e-7) ** (2 - p) * np.eye(len(y))
    for smoothing in 0.1 ** np.arange(13):
        for _ in range(100):
            spread = (x * x + smoothing) ** (0.5 - p / 4)
            B, before = A * spread, x
            x = spread * (np.linalg.solve(B @ B.T + ridge, y / size) @ B)
            if norm(x - before) <= np.sqrt(smoothing) / 100 * norm(x):
                break
    return x * size


def sbl(A, y, noise_std=0.0):
    (m, n), size, cautious, dying = A.shape, norm(y), True, False
    x, active, variances = np.zeros(n), np.arange(n), np.full(n, 1 / n)
    ridge = max(noise_std / size, 3e-7) ** 2 * np.eye(m)
    for _ in range(1000):
        B, before, x = A[:, active] * np.sqrt(variances), x, np.zeros(n)
        solved = np.linalg.solve(B @ B.T + ridge, B)
        x[active] = mean = np.sqrt(variances) * (y / size @ solved)
        determined, change = np.einsum("ij,ij->j", B, solved), norm(x - before)
        if not (cautious or dying) and change <= 1e-6 * norm(x):
            break
        cautious = cautious and change > 1e-3 * norm(x)
        dying = (mean**2 < 0.999 * determined * variances).any()
        unsure = variances * (1 - determined).clip(0)
        variances = mean**2 + unsure if cautious else mean**2 / determined
        kept = determined > 1e-4 * min(m / n, 1)
        active, variances = active[kept], variances[kept]
    return x * size


def vamp(A, y, groups=None):
    """Without restarts, by the paper's SVD form: with no noise, and then learning the noise."""
    groups = np.zeros(A.shape[1], int) if groups is None else groups
    parts, size = np.linalg.svd(A, full_matrices=False), norm(y)
    x = _vamp_run(A, y / size, parts, groups, 0.0, 60)
    if norm(y / size - A @ x) > 1e-11:
        x = _vamp_run(A, y / size, parts, groups, 0.15, 20)
    return x * size


def _vamp_run(A, y, parts, groups, noise, patience):
    (m, n), (U, s, V), sizes = A.shape, parts, np.bincount(groups)
    variance, noise, densities = (1 - noise) / n, noise / m, np.full(len(sizes), 0.4 * m / n)
    slab, message, x, chances = variance / densities[0], np.zeros(n), np.zeros(n), np.zeros(n)
    turned, least, latest, due, waited, kept = y @ U, np.inf, np.inf, 1e-3, 0, 0.0
    for number in range(501):
        z, ridge = turned - s * (V @ message), max(noise / variance, 1e-9)
        misfit, filtered = z @ z, z / (s * s + ridge)
        if number:
            waited, kept = waited + 1, np.clip(kept + 0.2 * (misfit > latest), 0.1, 0.5)
            if misfit < 0.97 * least:
                best, least, waited = x * (chances >= 0.5), misfit, 0
        if misfit < due:
            due, count = 0.03 * misfit, int(0.75 * chances.sum() + 1 + 0.25 * (m - 1))
            if norm(y - A @ (fit := oracle(A, y, _top(x, count)))) <= 1e-11:
                return fit
        if waited > patience:
            break
        step, freedom, latest = (s * filtered) @ V, (s * s / (s * s + ridge)).sum(), misfit
        noise, reach = ridge**2 * (filtered @ filtered) / (m - freedom), n / freedom
        seen, spread = message + reach * step, (reach - 1) * variance
        gain, before = slab / (slab + spread), x
        odds = (1 / densities[groups] - 1) / np.sqrt(1 - gain)
        chances = 1 / (1 + odds * np.exp(-gain * seen**2 / (2 * spread)))
        x = chances * gain * seen
        error = np.mean(chances * gain * (spread + (1 - chances) * gain * seen**2))
        stretch = 1 / (1 - min(error / spread, 0.99))
        message = kept * message + (1 - kept) * stretch * (x - error / spread * seen)
        variance = (kept * np.sqrt(variance) + (1 - kept) * np.sqrt(error * stretch)) ** 2
        densities = (np.bincount(groups, chances) + (chances.sum() + 0.5) / (n + 1)) / (sizes + 1)
        slab = (slab + max(chances @ seen**2 / chances.sum() - spread, spread)) / 2
        if np.mean((x - before) ** 2) < 1e-5 * error:
            return x * (chances >= 0.5)
    return best
