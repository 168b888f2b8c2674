"""The second engine beside its peers: complex data, blocks and partial transforms.

As in `peers`, each takes a case and a tolerance, and returns a function that solves it.
"""

import logging
import signal
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator
from solves import ACCURACY, at_equal_accuracy, timed
from timing import cost, row

from wl1lab import solvers

# (field, n, m, k, block, fit)
PURSUITS = [
    ("complex", 320, 112, 26, 1, "exact"),
    ("complex", 640, 192, 40, 1, "exact"),
    ("complex", 640, 192, 66, 1, "exact"),
    ("complex", 640, 192, 100, 1, "exact"),
    ("complex", 640, 192, 28, 1, "radius"),
    ("real", 900, 270, 66, 6, "exact"),
    ("real", 900, 270, 108, 6, "exact"),
    ("real", 900, 270, 168, 6, "exact"),
    ("real", 900, 270, 54, 6, "radius"),
]
LASSOS = [
    ("real", 480, 140, 32, 8, 0.1),
    ("real", 1200, 360, 48, 2, 0.1),
    ("real", 1800, 450, 120, 4, 0.02),
    ("real", 7200, 900, 180, 12, 0.1),
    ("real", 720, 1600, 128, 8, 0.02),
]
PATHS = [  # 100 penalties, from the largest down to a share of it
    ("real", 480, 140, 32, 8, ("path", 0.01)),
    ("real", 1800, 450, 120, 4, ("path", 0.01)),
]
SHARES = {"dct": (0.12, 0.25), "fourier": (0.16, 0.32)}  # k / m; the thresholds are 0.267 and 0.34
PATIENCE = 3000  # iterations of a first-order peer
LIMIT = 12  # seconds for one of a peer's solves


@dataclass
class Case:
    A: Any
    y: np.ndarray
    block: int = 1
    radius: float = 0.0
    penalty: float = 0.0
    rows: np.ndarray | None = None
    path: np.ndarray | None = None

    @property
    def penalties(self):
        return np.array([self.penalty]) if self.path is None else self.path


def partial_transform(n, rows, real):
    forward, inverse = (fft.dct, fft.idct) if real else (fft.fft, fft.ifft)

    def adjoint(u):
        whole = np.zeros(n, float if real else complex)
        whole[rows] = u
        return inverse(whole, norm="ortho", overwrite_x=True)

    def product(x):
        return forward(x, norm="ortho")[rows]

    return LinearOperator((len(rows), n), product, adjoint, dtype=float if real else complex)


def case(field, n, m, k, block, fit, seed):
    """Gaussian amplitudes. With a radius, or a penalty as a share of the largest, at 26 dB."""
    rng, real, rows = np.random.default_rng(seed), field in ("real", "dct"), None

    def normal(*shape):
        return rng.standard_normal(shape) + (0 if real else 1j * rng.standard_normal(shape))

    if field in SHARES:
        A = partial_transform(n, rows := np.sort(rng.permutation(n)[:m]), real)
    else:
        A = normal(n, m).T / np.sqrt(m)
    x = normal(n // block, block)
    x[rng.permutation(len(x))[k // block :]] = 0
    y, noise = A @ x.ravel(), normal(m)
    if fit == "exact":
        return Case(A, y, block, rows=rows)
    noise *= 0.05 * np.linalg.norm(y) / np.linalg.norm(noise)
    if fit == "radius":
        return Case(A, y + noise, block, radius=np.linalg.norm(noise), rows=rows)
    top = solvers.max_penalty(A, y + noise, blocks=block)
    if isinstance(fit, tuple):
        return Case(A, y + noise, block, path=np.geomspace(top, fit[1] * top, 100))
    return Case(A, y + noise, block, penalty=fit * top, rows=rows)


def wl1lab(case, tolerance):
    blocks = case.block if case.block > 1 else None

    def solve():
        if case.penalty:
            solution = solvers.weighted_lasso(case.A, case.y, penalty=case.penalty, blocks=blocks)
        else:
            solution = solvers.basis_pursuit(case.A, case.y, radius=case.radius, blocks=blocks)
        assert solution.certificate.unique  # So that the whole certificate is timed.
        return solution.x

    def follow():
        path = solvers.lasso_path(case.A, case.y, penalties=case.path, blocks=blocks)
        assert all(solution.certificate.unique for solution in path)
        return np.array([solution.x for solution in path])

    return solve if case.path is None else follow


def _spgl1_options(case, tolerance):
    from spgl1.spgl1 import oneprojector

    logging.getLogger("spgl1.spgl1").setLevel(logging.ERROR)
    options = dict.fromkeys(("opt_tol", "bp_tol", "ls_tol"), tolerance)
    options |= {"sigma": case.radius, "iter_lim": PATIENCE, "iscomplex": np.iscomplexobj(case.y)}
    if case.block == 1:
        return options

    def norms(x):
        blocks = x.reshape(-1, case.block)
        return np.sqrt(np.einsum("ij,ij->i", blocks, blocks))

    def project(x, weights, tau):
        sizes = norms(x)
        return x * (oneprojector(sizes, weights, tau) / (sizes + 1e-300)).repeat(case.block)

    return options | {
        "project": project,
        "primal_norm": lambda x, weights: norms(x).sum(),
        "dual_norm": lambda x, weights: norms(x).max(),
    }


def spgl1(case, tolerance):
    import spgl1

    options = _spgl1_options(case, tolerance)
    return lambda: spgl1.spgl1(case.A, case.y, **options)[0]


def pylops(case, tolerance):
    """Its own operators: under its wrapper of spgl1 or, for the Lasso, under its FISTA."""
    import pylops
    from pylops.optimization import sparsity

    logging.getLogger("pylops.optimization.cls_sparsity").setLevel(logging.ERROR)
    n, dtype = case.A.shape[1], case.A.dtype
    whole = pylops.signalprocessing.DCT(n)
    if dtype.kind == "c":
        whole = pylops.signalprocessing.FFT(n, engine="scipy")
    A = pylops.Restriction(n, case.rows, dtype=dtype) @ whole
    if case.penalty:
        options = {"eps": 2 * case.penalty, "alpha": 1.0, "tol": tolerance, "niter": PATIENCE}
        return lambda: sparsity.fista(A, case.y, **options)[0]
    options = _spgl1_options(case, tolerance)
    return lambda: sparsity.spgl1(A, case.y, **options)[0]


def cvxpy(case, tolerance):
    import cvxpy as cp

    def solve():
        x = cp.Variable(case.A.shape[1], complex=np.iscomplexobj(case.y))
        blocks = cp.reshape(x, (x.size // case.block, case.block), order="C")
        size = cp.norm1(x) if case.block == 1 else cp.sum(cp.norm(blocks, 2, axis=1))
        misfit = case.A @ x - case.y
        fits = cp.norm2(misfit) <= case.radius if case.radius else misfit == 0
        cp.Problem(cp.Minimize(size), [fits]).solve(solver="CLARABEL", max_threads=1)
        return x.value

    return solve


def adelie(case, tolerance):
    import adelie

    m, n = case.A.shape
    options = {
        "groups": np.arange(0, n, case.block),
        "penalty": np.ones(n // case.block),
        "lmda_path": case.penalties / m,
        "tol": tolerance**2,  # It is of the squared change.
    } | dict.fromkeys(("intercept", "early_exit", "progress_bar"), False)
    return lambda: adelie.grpnet(case.A, adelie.glm.gaussian(case.y), **options).betas.toarray()


def celer(case, tolerance):
    from celer import celer_path

    options = {"alphas": case.penalties / len(case.y), "groups": case.block, "prune": 1}
    return lambda: celer_path(case.A, case.y, "grouplasso", tol=tolerance, **options)[1].T


def skglm(case, tolerance):
    from skglm.datafits import QuadraticGroup
    from skglm.penalties import WeightedGroupL2
    from skglm.solvers import GroupBCD
    from skglm.utils.data import grp_converter
    from skglm.utils.jit_compilation import compiled_clone

    m, n = case.A.shape
    indices, starts = grp_converter(case.block, n)
    fit = compiled_clone(QuadraticGroup(starts, indices))
    norm = compiled_clone(WeightedGroupL2(1.0, np.ones(n // case.block), starts, indices))
    solver = GroupBCD(tol=tolerance, fit_intercept=False)

    def solve():
        x, image, path = np.zeros(n), np.zeros(m), []
        for norm.alpha in case.penalties / m:  # It has no path for blocks, but updates its start.
            path.append(solver._solve(case.A, case.y, fit, norm, x, image)[0].copy())
        return np.array(path)

    return solve


class OutOfTime(BaseException):
    """Not an Exception, which a peer might catch."""


def _limited(peer):
    """The same, but a solve that takes `LIMIT` seconds is stopped, and answers zero."""

    def stop(*_):
        raise OutOfTime

    def prepare(problem, tolerance):
        solve = peer(problem, tolerance)

        def limited():
            signal.alarm(LIMIT)
            try:
                return solve()
            except OutOfTime:
                return 0.0
            finally:
                signal.alarm(0)

        signal.signal(signal.SIGALRM, stop)
        return limited

    return prepare


def table(workloads, rivals, seeds, ladder):
    print(f"Each peer's time over ours; * marks one that was less accurate than {ACCURACY},")
    print(f"and > one that was stopped after {LIMIT} s.\n")
    row("Workload (n, m, k)", "wl1lab, ms", *(peer.__name__ for peer in rivals), header=True)
    for field, n, m, k, block, fit in workloads:
        problems = [case(field, n, m, k, block, fit, seed) for seed in range(7001, 7001 + seeds)]
        if n <= 2**15:
            wl1lab(problems[0], None)()  # It compiles.
        exact, ours = zip(*(timed(wl1lab(problem, None)) for problem in problems), strict=True)
        cells = []
        for peer in rivals:
            if peer is skglm:
                peer(problems[0], 1e-3)()
            tolerances, count = (ladder[:1], 1) if peer is cvxpy else (ladder, seeds)
            pairs = zip(problems[:count], exact, strict=False)
            timed_peer = _limited(peer) if field in SHARES else peer
            runs = [at_equal_accuracy(timed_peer, *pair, tolerances) for pair in pairs]
            ratio = sum(seconds for seconds, _ in runs) / sum(ours[:count])
            cell = f"{ratio:.1f}x" + ("" if all(met for _, met in runs) else "*")
            cells.append("> " * (field in SHARES and runs[0][0] >= LIMIT) + cell)
        kind = field if block == 1 else f"blocks of {block}"
        fitting = fit if isinstance(fit, str) else f"penalty {fit} of the largest"
        fitting = f"100 penalties down to {fit[1]}" if isinstance(fit, tuple) else fitting
        row(f"{kind}, {fitting} ({n}, {m}, {k})", f"{1e3 * np.mean(ours):.3g}", *cells)
    print()


def pursuits():
    table(PURSUITS, [spgl1, cvxpy], 3, [1e-5, 1e-6, 1e-7, 1e-8, 1e-10])


def block_lassos():
    ladder = [10.0**-power for power in range(4, 14)]
    table(LASSOS, [adelie, celer, skglm], 4, ladder)
    table(PATHS, [adelie, celer, skglm], 2, ladder)


def _transforms(*lengths):
    """Near the threshold the peers use up their iterations, so they get one tight tolerance."""
    for place, ladder in enumerate(([1e-5, 1e-6, 1e-7, 1e-8], [1e-8])):
        sizes = [
            (field, n, n // 4, int(shares[place] * n / 4), 1, "exact")
            for n in lengths
            for field, shares in SHARES.items()
        ]
        table(sizes, [spgl1, pylops], 1, ladder)


def transforms():
    _transforms(2**14, 2**16)
    n = 2**15
    noisy = [(field, n, n // 4, n // 32, 1) for field in SHARES]
    table([(*size, "radius") for size in noisy], [spgl1, pylops], 1, [1e-5, 1e-6, 1e-7, 1e-9])
    table([(*size, 0.02) for size in noisy], [pylops], 1, [1e-4, 1e-5, 1e-6, 1e-7])


def large_transforms():
    _transforms(2**18)
    for field in SHARES:
        solve = f"s.wl1lab(s.case({field!r}, 2**20, 2**18, 2**15, 1, 'exact', 1), None)()"
        used = cost(sys.executable, "-c", f"import structured as s; {solve}", cwd=sys.path[0])
        print(f"{field} at n = 2^20: {used.wall:.1f} s, {used.megabytes:.0f} MB in all")
