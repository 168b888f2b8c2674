"""Seeded generators of the problems that trip solvers up, and a plain cvxpy reference."""

import cvxpy as cp
import numpy as np
from scipy.fft import dct
from scipy.optimize import linprog

MATRICES = ["gaussian", "integer", "signs", "sparse", "incidence", "dct"]
MATRICES += ["duplicates", "dependent rows", "low rank", "parallel"]
WEIGHTS = ["ones", "random", "some zero", "most zero", "all zero", "half infinite"]
BOUNDS = ["none", "nonnegative", "box", "mixed", "away from zero"]


def matrix(rng, kind, m, n):
    A = rng.standard_normal((m, n))
    if kind == "integer":
        A = rng.integers(-2, 3, (m, n)).astype(float)
    elif kind == "signs":
        A = np.sign(A)
    elif kind == "sparse":
        A = np.sign(A) * (rng.random((m, n)) < 2 / m)
    elif kind == "incidence":
        A = 1.0 * (np.argsort(A, axis=0) < 2)
    elif kind == "dct":
        A = dct(np.eye(max(m, n)), norm="ortho", axis=0)[rng.permutation(max(m, n))[:m], :n]
        A[np.abs(A) < 1e-14] = 0
    elif kind == "duplicates":
        A = A[:, rng.integers(0, max(1, n // 2), n)] * rng.choice([0, 1, 1, -1, 2], n)
    elif kind == "dependent rows":
        A = A[rng.integers(0, m, m)]
    elif kind == "low rank":
        A = rng.standard_normal((m, 1 + m // 3)) @ rng.standard_normal((1 + m // 3, n))
    elif kind == "parallel":
        A = A[:, rng.integers(0, max(1, n // 2), n)] + 1e-4 * rng.standard_normal((m, n))
    return A


def weights(rng, kind, n):
    u = rng.random(n)
    return {
        "ones": np.ones(n),
        "random": 3 * u,
        "some zero": 1.0 * (u > 0.2),
        "most zero": 1.0 * (u > 0.8),
        "all zero": np.zeros(n),
        "half infinite": np.where(u > 0.5, np.inf, 1.0),
    }[kind]


def bounds(rng, kind, n):
    if kind == "mixed":
        return rng.choice([-np.inf, -1.0, 0.0], n), rng.choice([0.0, 1.0, np.inf], n)
    low, high = {
        "none": (-np.inf, np.inf),
        "nonnegative": (0, np.inf),
        "box": (0, 1),
        "away from zero": (0.25, 2),
    }[kind]
    return np.full(n, float(low)), np.full(n, float(high))


def problem(seed, m, n, matrix_kind, weight_kind, bound_kind):
    """A, a feasible y, weights and bounds."""
    rng = np.random.default_rng(seed)
    A, w = matrix(rng, matrix_kind, m, n), weights(rng, weight_kind, n)
    low, high = bounds(rng, bound_kind, n)
    low[np.isinf(w)] = np.minimum(low[np.isinf(w)], 0)
    x = rng.integers(-2, 3, n) if seed % 2 else rng.standard_normal(n)
    x = np.clip(x * (rng.random(n) < rng.random()) * np.isfinite(w), low, high)
    return A, A @ x, w, (low, high)


def objective(A, y, w, penalty, x, linear=0):
    cost = np.where(x == 0, 0, w) @ np.abs(x) + np.sum(linear * x)
    return cost if penalty == 0 else 0.5 * np.sum((y - A @ x) ** 2) + penalty * cost


def modelled(w, limits):
    """For cvxpy, straight from the definition: x, its cost and its bounds."""
    low, high = (np.where(np.isinf(w), 0, b) for b in limits)
    x = cp.Variable(len(w))
    rules = [x[i] >= low[i] for i in np.flatnonzero(np.isfinite(low))]
    rules += [x[i] <= high[i] for i in np.flatnonzero(np.isfinite(high))]
    return x, cp.norm1(cp.multiply(np.where(np.isinf(w), 0, w), x)), rules


def least_objective(A, y, w, limits, penalty, linear=0):
    """The optimal value by cvxpy."""
    x, cost, rules = modelled(w, limits)
    cost += cp.sum(cp.multiply(linear, x))
    if penalty == 0:
        return cp.Problem(cp.Minimize(cost), [*rules, A @ x == y]).solve(solver="HIGHS")
    loss = cp.sum_squares(y - A @ x) / 2
    return cp.Problem(cp.Minimize(loss + penalty * cost), rules).solve(solver="CLARABEL")


def least_on_face(along, A, w, limits, x, linear=0):
    """By HiGHS, the least ``along @ z`` of the z within 1 of ``x`` that have its fit and cost."""
    low, high = (np.where(np.isinf(w), 0, b) for b in limits)
    low, high, w = np.maximum(low, x - 1), np.minimum(high, x + 1), np.where(np.isinf(w), 0, w)
    parts = np.c_[np.r_[low, -high].clip(0), np.r_[high, -low].clip(0)]  # positive, then negative
    cost = np.r_[w + linear, w - linear]
    rules = [cost], [cost @ np.r_[x, -x].clip(0)], np.c_[A, -A], A @ x, parts
    return linprog(np.r_[along, -along], *rules, options={"presolve": False}).fun


def face_width(A, w, limits, x, linear=0):
    """How far those z spread along a random direction."""
    along = np.random.default_rng(0).standard_normal(len(x))
    return -sum(least_on_face(sign * along, A, w, limits, x, linear) for sign in (1, -1))


def oversampled_dct(seed, oversampling, k, m=64, n=1024):
    """A and y, where neighbouring columns are nearly parallel."""
    rng, x = np.random.default_rng(seed), np.zeros(n)
    A = np.cos(2 * np.pi * np.outer(rng.random(m), np.arange(1, n + 1)) / oversampling) / m**0.5
    values = rng.standard_normal(k)
    x[rng.choice(n, k, replace=False)] = values
    return A, A @ x
