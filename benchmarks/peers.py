"""Other solvers, each called in the fastest proper way that we know.

A peer takes a `Case` and a tolerance, and returns a function of no arguments that solves it. What a
careful user would prepare once, such as the memory layout, is done before that and is not timed.
"""

from dataclasses import dataclass

import numpy as np


@dataclass
class Case:
    """The Lasso; basis pursuit if ``penalty`` is 0; over [0, 1] if ``box``; OMP if given ``k``.

    With a ``radius`` basis pursuit may miss ``y``. If ``root``, the penalty is the square-root
    Lasso's. With ``penalties`` it is a path or, given ``folds``, their cross-validation.
    """

    A: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    penalty: float
    box: bool = False
    k: int = 0
    radius: float = 0.0
    root: bool = False
    penalties: np.ndarray | None = None
    folds: int = 0

    def unweighted(self):
        """Most peers take no weights, so they are given the columns already divided by them."""
        return self.A if (self.weights == 1).all() else np.asfortranarray(self.A / self.weights)


def wl1lab(case, tolerance):
    from wl1lab import solvers
    from wl1lab.solvers import basis_pursuit, omp, sqrt_lasso, weighted_lasso

    if case.k:
        return lambda: omp(case.A, case.y, k=case.k).x
    weights = None if (case.weights == 1).all() else case.weights

    def path():
        solutions = solvers.lasso_path(case.A, case.y, weights, penalties=case.penalties)
        assert all(solution.certificate.unique for solution in solutions)
        return np.array([solution.x for solution in solutions])

    def validate():
        penalty = solvers.cross_validated_penalty(case.A, case.y, weights, folds=case.folds)
        weighted_lasso(case.A, case.y, weights, penalty=penalty)  # The peers end with this fit.
        return penalty

    if case.penalties is not None:
        return validate if case.folds else path

    def solve():
        if case.root:
            solution = sqrt_lasso(case.A, case.y, weights, penalty=case.penalty)
        elif case.penalty:
            bounds = (0, 1) if case.box else None
            solution = weighted_lasso(case.A, case.y, weights, penalty=case.penalty, bounds=bounds)
        else:
            solution = basis_pursuit(case.A, case.y, weights, radius=case.radius)
        assert solution.certificate.unique  # So that the whole certificate is timed.
        return solution.x

    return solve


def spams(case, tolerance):
    import spams

    A, y = case.unweighted(), np.asfortranarray(case.y[:, None])
    penalty = case.penalty or tolerance * np.abs(case.y @ A).max()
    options = {"lambda1": penalty, "mode": 2, "numThreads": 1, "max_length_path": 100 * len(y)}
    if case.radius:
        options |= {"lambda1": case.radius**2, "mode": 1}
    return lambda: spams.lasso(y, D=A, **options).toarray()[:, 0] / case.weights


def _coordinate_descent(case, penalties, tolerance):
    from sklearn import config_context
    from sklearn.linear_model import enet_path

    A, alphas = case.unweighted(), np.array(penalties) / len(case.y)
    options = {"precompute": False, "copy_X": False, "check_input": False, "max_iter": 10**5}

    def solve():
        with config_context(skip_parameter_validation=True):
            path = enet_path(A, case.y, l1_ratio=1, alphas=alphas, tol=tolerance, **options)
        return path[1].T / case.weights

    return solve


def _working_sets(case, penalties, tolerance):
    from celer import celer_path

    options = {"alphas": np.array(penalties) / len(case.y), "weights": case.weights, "prune": 1}
    return lambda: celer_path(case.A, case.y, "lasso", tol=tolerance, **options)[1].T


def scikit_learn(case, tolerance):
    return _coordinate_descent(case, [case.penalty], tolerance)


def celer(case, tolerance):
    return _working_sets(case, [case.penalty], tolerance)


def skglm(case, tolerance):
    from skglm.datafits import Quadratic
    from skglm.penalties import WeightedL1
    from skglm.solvers import AndersonCD
    from skglm.utils.jit_compilation import compiled_clone

    fit = compiled_clone(Quadratic())
    cost = compiled_clone(WeightedL1(case.penalty / len(case.y), case.weights))
    solver = AndersonCD(tol=tolerance, fit_intercept=False)

    def solve():
        fit.initialize(case.A, case.y)
        return solver._solve(case.A, case.y, fit, cost)[0]

    return solve


def daqp(case, tolerance):
    import daqp

    n = len(case.weights)
    empty, upper, lower, sense = np.zeros((0, n)), np.ones(n), np.zeros(n), np.zeros(n, np.intc)

    def solve():
        H, f = case.A.T @ case.A, case.penalty * case.weights - case.y @ case.A
        return daqp.solve(H, f, empty, upper, lower, sense, eps_prox=1e-4, eta_prox=tolerance)[0]

    return solve


def piqp(case, tolerance):
    import piqp

    (m, n), A = case.A.shape, case.A

    def solve():
        solver = piqp.DenseSolver()
        solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = tolerance
        solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = tolerance
        if case.box:
            cost = case.penalty * case.weights - case.y @ A
            solver.setup(np.asfortranarray(A.T @ A), cost, x_l=np.zeros(n), x_u=np.ones(n))
            solver.solve()
            return solver.result.x
        # The dual of basis pursuit is the smaller problem.
        limits = {"G": np.asfortranarray(A.T), "h_l": -case.weights, "h_u": case.weights}
        solver.setup(np.zeros((m, m), order="F"), -case.y, **limits)
        solver.solve()
        return solver.result.z_u - solver.result.z_l

    return solve


def highs(case, tolerance):
    from scipy.optimize import linprog

    n, split = len(case.weights), np.hstack((case.A, -case.A))

    def solve():
        options = {"method": "highs-ds", "options": {"presolve": False}}
        x = linprog(np.tile(case.weights, 2), A_eq=split, b_eq=case.y, **options).x
        return x[:n] - x[n:]

    return solve


def cvxpy(case, tolerance):
    import cvxpy as cp

    def solve():
        x = cp.Variable(len(case.weights), bounds=[0, 1] if case.box else None)
        cost, misfit = cp.norm1(cp.multiply(case.weights, x)), case.A @ x - case.y
        objective = cp.sum_squares(misfit) / 2 + case.penalty * cost if case.penalty else cost
        if case.root:
            objective = cp.norm2(misfit) + case.penalty * cost
        fit = cp.norm2(misfit) <= case.radius if case.radius else misfit == 0
        problem = cp.Problem(cp.Minimize(objective), [] if case.penalty else [fit])
        problem.solve(
            solver="CLARABEL", max_threads=1, tol_gap_rel=tolerance, tol_gap_abs=tolerance
        )
        return x.value

    return solve


def spgl1(case, tolerance):
    from spgl1 import spg_bpdn

    A, options = case.unweighted(), dict.fromkeys(("opt_tol", "bp_tol", "ls_tol"), tolerance)
    return lambda: spg_bpdn(A, case.y, case.radius, iter_lim=10**4, **options)[0] / case.weights


def skglm_root(case, tolerance):
    from skglm.experimental.sqrt_lasso import SqrtQuadratic
    from skglm.penalties import L1
    from skglm.solvers import ProxNewton
    from skglm.utils.jit_compilation import compiled_clone

    A, fit, cost = case.unweighted(), *map(compiled_clone, (SqrtQuadratic(), L1(case.penalty)))
    solver = ProxNewton(tol=tolerance, max_iter=100, fit_intercept=False)  # as in its SqrtLasso
    return lambda: solver._solve(A, case.y, fit, cost)[0] / case.weights


def scikit_learn_path(case, tolerance):
    return _coordinate_descent(case, case.penalties, tolerance)


def celer_path(case, tolerance):
    return _working_sets(case, case.penalties, tolerance)


def _interpolated(case, knots, solutions):
    """The path at the case's penalties, from its corners, which fall."""
    place = np.interp(-case.penalties, -knots, np.arange(len(knots)))
    before = np.minimum(place.astype(int), len(knots) - 2)
    share = (place - before)[:, None]
    return ((1 - share) * solutions[before] + share * solutions[before + 1]) / case.weights


def spams_path(case, tolerance):
    import spams

    A, y = case.unweighted(), np.asfortranarray(case.y[:, None])
    options = {"mode": 2, "numThreads": 1, "max_length_path": 2 * len(y), "return_reg_path": True}

    def solve():
        corners = spams.lasso(y, D=A, lambda1=case.penalties[-1], **options)[1].T
        corners = corners[: corners.any(1).nonzero()[0][-1] + 1]
        used = corners.any(0)  # It gives no penalties: each is the pull on the largest entry.
        columns, residuals = A[:, np.abs(corners).argmax(1)], case.y - corners[:, used] @ A.T[used]
        knots = np.abs(np.einsum("km,mk->k", residuals, columns))
        knots[0] = case.penalties[0]
        return _interpolated(case, knots, corners)

    return solve


def scikit_learn_cv(case, tolerance):
    """With our folds, which must be of one size, and our penalties in its scaling."""
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit

    A, m = case.unweighted(), len(case.y)
    unit, split = 1 / np.sqrt(m * (m - m // case.folds)), PredefinedSplit(np.arange(m) % case.folds)
    options = {"cv": split, "fit_intercept": False, "tol": tolerance, "max_iter": 10**5}
    return lambda: LassoCV(alphas=unit * case.penalties, **options).fit(A, case.y).alpha_ / unit


def celer_cv(case, tolerance):
    """By its paths, as its own LassoCV does not run with today's scikit-learn."""

    def error(seen):
        part = Case(np.asfortranarray(case.A[seen]), case.y[seen], case.weights, 0.0)
        path = _working_sets(part, case.penalties * np.sqrt(seen.mean()), tolerance)()
        return ((case.y[~seen] - path @ case.A[~seen].T) ** 2).sum(1)

    def solve():
        folds = np.arange(len(case.y)) % case.folds
        penalty = case.penalties[sum(error(folds != fold) for fold in range(case.folds)).argmin()]
        _working_sets(case, [penalty], tolerance)()
        return penalty

    return solve


def spams_omp(case, tolerance):
    import spams

    y = np.asfortranarray(case.y[:, None])
    return lambda: spams.omp(y, case.A, L=case.k, numThreads=1).toarray()[:, 0]


def scikit_learn_omp(case, tolerance):
    from sklearn.linear_model import orthogonal_mp

    return lambda: orthogonal_mp(case.A, case.y, n_nonzero_coefs=case.k)


SUITED = {
    "omp": (spams_omp, scikit_learn_omp),
    "lasso": (spams, scikit_learn, celer, skglm, cvxpy),
    "box": (daqp, piqp, cvxpy),
    "pursuit": (spams, piqp, highs, cvxpy),
    "radius": (spams, spgl1, cvxpy),
    "root": (skglm_root, cvxpy),
    "path": (spams_path, scikit_learn_path, celer_path),
    "cv": (scikit_learn_cv, celer_cv),
}
