"""The best pipeline that we could write by hand: NumPy's draws, the fastest peer, a process pool.

python by_hand.py CELLS.json SEEDS OUT.npy [--cold]
"""

import json
import sys
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import peers


def sparse(rng, cell):
    n, k, m, noise = cell["n"], cell["k"], cell["m"], cell["noise_std"]
    A, x = rng.standard_normal((n, m)).T, np.zeros(n)
    x[:k] = rng.choice([-1.0, 1.0], k)
    y = A[:, :k] @ x[:k] + noise * rng.standard_normal(m)
    case = peers.Case(A, y, np.ones(n), noise * np.sqrt(18 * m * np.log(n - k)))
    if not noise:
        return [np.linalg.norm(peers.spams(case, 1e-8)() - x) <= 1e-4 * np.sqrt(k)]
    peer = peers.scikit_learn if m > 280 else peers.spams  # whichever is the faster there
    return [np.array_equal(np.sign(peer(case, 1e-6)()).ravel(), x)]


def constrained(rng, cell):
    """Basis pursuit within the noise's norm, on SPAMS."""
    n, k, m = cell["n"], cell["k"], cell["m"]
    A, x = rng.standard_normal((n, m)).T, np.zeros(n)
    x[:k] = rng.standard_normal(k)
    clean = A[:, :k] @ x[:k]
    noise = np.sqrt(clean @ clean / m) * 10 ** (-cell["snr_db"] / 20) * rng.standard_normal(m)
    case = peers.Case(A, clean + noise, np.ones(n), 0.0, radius=np.linalg.norm(noise))
    return [np.linalg.norm(peers.spams(case, 1e-8)() - x) <= 0.1 * np.linalg.norm(x)]


def fourier(rng, cell):
    """Complex basis pursuit on spgl1, through the FFT.

    Near the threshold it misses recoveries, also at tolerances a hundred times tighter.
    """
    from scipy.sparse.linalg import LinearOperator
    from spgl1 import spg_bp

    n, k, m = cell["n"], cell["k"], cell["m"]
    rows, x = rng.choice(n, m, replace=False), np.zeros(n, complex)
    x[rng.choice(n, k, replace=False)] = np.exp(2j * np.pi * rng.random(k))

    def adjoint(u):
        full = np.zeros(n, complex)
        full[rows] = u
        return np.fft.ifft(full, norm="ortho")

    A = LinearOperator((m, n), lambda v: np.fft.fft(v, norm="ortho")[rows], adjoint, dtype=complex)
    estimate = spg_bp(A, A @ x, iscomplex=True, iter_lim=5000, opt_tol=1e-5, bp_tol=1e-6)[0]
    return [np.linalg.norm(estimate - x) <= 1e-4 * np.sqrt(k)]


def spectrum(rng, cell):
    """CBIR, bPRL1 and IRL1 on DAQP, with one factorisation an instance and warm starts.

    With --cold, each solve is a plain call of DAQP.
    """
    import daqp

    n, m, tau, noise = cell["n"], cell["m"], cell["tau"], cell["noise_std"]
    prior = rng.random(n)
    x = 1.0 * (rng.random(n) < prior * 0.2 * n / prior.sum())
    A, belief = rng.standard_normal((m, n)), np.where(x, 0.4 - tau, tau) + 0.6 * rng.random(n)
    fit, model = (A @ x + noise * rng.standard_normal(m)) @ A, daqp.Model()
    model.settings = settings = {"eps_prox": 1e-4, "eta_prox": 1e-7}
    H, box = A.T @ A, (np.zeros((0, n)), np.ones(n), np.zeros(n), np.zeros(n, np.intc))
    if warm := "--cold" not in sys.argv:
        model.setup(H, -fit, *box)

    def errors(weights, centre):
        f = noise**2 * weights * (1 - 2 * centre) - fit
        if warm:
            model.update(f=f)
        return np.abs((model.solve() if warm else daqp.solve(H, f, *box, **settings))[0] - centre)

    first = centre = 1.0 * (belief >= 0.5)
    estimates = []
    for _ in range(10):
        kept = belief.clip(1e-12, 1 - 1e-12)
        e = errors(np.abs(np.log((1 - kept) / kept)), centre)
        belief, centre = (belief + e) / 2, np.abs(centre - (e >= 0.5))
        estimates.append(centre)
        if e.max() < 0.5:
            break
    weights = np.ones(n)
    for solves in range(10):
        e = errors(weights, first)
        weights = 1 / (e + max(2.0**-solves, noise))
        weights /= weights.max()
    return [np.array_equal(v, x) for v in (estimates[0], centre, np.abs(first - (e >= 0.5)))]


def task(place, cell, seeds):
    rng = np.random.Generator(np.random.SFC64([place, seeds[0]]))
    if cell["kind"] == "spectrum":
        trial = spectrum
    else:
        trial = fourier if cell["complex"] else constrained if cell["snr_db"] < np.inf else sparse
    return [trial(rng, cell) for _ in seeds]


if __name__ == "__main__":
    cells, parts = (
        json.loads(Path(sys.argv[1]).read_text()),
        np.split(np.arange(int(sys.argv[2])), 4),
    )
    tasks = [(place, cell, seeds) for place, cell in enumerate(cells) for seeds in parts]
    with get_context("fork").Pool(2) as pool:
        np.save(sys.argv[3], pool.starmap(task, tasks, chunksize=1))
