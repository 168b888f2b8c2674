"""`awkward` problems with blocks, complex entries and several columns, and plain references."""

from typing import NamedTuple

import awkward
import cvxpy as cp
import numpy as np

from wl1lab.solvers import basis_pursuit, sqrt_lasso, weighted_lasso

FIELDS = ["real", "complex", "complex y", "real in complex"]
LAYOUTS = ["single", "pairs", "labels"]
FITS = ["exact", "penalty", "radius", "ratio"]


class Case(NamedTuple):
    A: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    fit: str
    level: float

    def solve(self, form=np.asarray, **options):
        given, options = (form(self.A), self.y, self.weights), options | {"blocks": self.labels}
        if self.fit in ("exact", "radius"):
            return basis_pursuit(*given, radius=self.level, **options)
        function = weighted_lasso if self.fit == "penalty" else sqrt_lasso
        return function(*given, penalty=self.level, **options)

    def parts(self, x):
        return [x[np.flatnonzero(self.labels == label)] for label in range(len(self.weights))]

    def objective(self, x, norm=np.linalg.norm):
        costs = zip(self.weights, self.parts(x), strict=True)
        cost = sum(weight * norm(part) for weight, part in costs if weight < np.inf)
        if self.fit == "penalty":
            return norm(self.y - self.A @ x) ** 2 / 2 + self.level * cost
        return norm(self.y - self.A @ x) + self.level * cost if self.fit == "ratio" else cost

    def least_objective(self):
        """By cvxpy, straight from the definition."""
        x = cp.Variable((len(self.labels), *self.y.shape[1:]), complex=np.iscomplexobj(self.y))
        rules = [x[row] == 0 for row in np.flatnonzero(np.isinf(self.weights[self.labels]))]

        def norm(values):
            return cp.norm2(cp.vec(values, order="C"))

        if self.fit in ("exact", "radius"):
            misfit = self.y - self.A @ x
            rules.append(norm(misfit) <= self.level if self.level else misfit == 0)
        goal = cp.Minimize(self.objective(x, norm) + 0 * norm(x))
        return cp.Problem(goal, rules).solve(solver="CLARABEL")

    def violation(self, solution):
        """Of the optimality conditions, written out block by block."""
        x, u, norm = solution.x, solution.certificate.dual, np.linalg.norm
        residual = self.y - self.A @ x
        if self.fit == "radius" and not u.any():
            worst = norm(residual) - self.level
        else:
            penalty = solution.penalty * (norm(residual) if self.fit == "ratio" else 1)
            worst = norm(residual - penalty * u)
        worst /= norm(self.y) or 1
        pulls, reach = self.parts(self.A.conj().T @ u), norm(self.A, axis=0).max() * norm(u) / 100
        for weight, part, pull in zip(self.weights, self.parts(x), pulls, strict=True):
            if weight == np.inf:
                assert not part.any()
                continue
            gap = norm(pull - weight * part / norm(part)) if part.any() else norm(pull) - weight
            worst = max(worst, gap / (weight + reach or 1))
        return worst


def case(seed, m, n, matrix, weights, field, layout, columns, fit):
    """A problem whose ``y`` some x fits exactly."""
    rng = np.random.default_rng(seed)
    A = awkward.matrix(rng, matrix, m, n)
    if field == "complex" and matrix in ("gaussian", "integer", "signs", "sparse"):
        A = A + 1j * awkward.matrix(rng, matrix, m, n)
    elif field == "complex":
        A = np.exp(6j * rng.random((m, 1))) * A * np.exp(6j * rng.random(n))
    labels = {"single": np.arange(n), "pairs": np.arange(n) // 2}.get(layout)
    if labels is None:
        labels = np.unique(rng.integers(0, 1 + n // 2, n), return_inverse=True)[1]
    w, shape = awkward.weights(rng, weights, labels.max() + 1), (n, columns, 2)
    x = rng.integers(-2, 3, shape) if seed % 2 else rng.standard_normal(shape)
    x = x @ {"real": [1.0, 0], "real in complex": [1, 0j]}.get(field, [1, 1j])
    x *= ((rng.random(len(w)) < rng.random()) & (w < np.inf))[labels, None]
    y = A @ (x if columns > 1 else x[:, 0])
    size, share = np.linalg.norm(y) or 1.0, 10 ** rng.uniform(-2.5, 0.1)
    top = np.abs(A.conj().T @ y).max() or 1.0
    levels = {"exact": 0.0, "penalty": top, "radius": size, "ratio": 2 * top / size}
    return Case(A, y, w, labels, fit, share * levels[fit])


def drawn(seed, largest=14):
    """Any such case."""
    rng = np.random.default_rng([seed, 1])
    m = int(rng.integers(1, largest))
    kinds = awkward.MATRICES, awkward.WEIGHTS, FIELDS, LAYOUTS, [1, 1, 3], FITS
    choices = [kind[rng.integers(len(kind))] for kind in kinds]
    return (seed, m, int(rng.integers(2, 2 * largest)), *choices)
