"""Theory for blocks, complex entries and several vectors."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import wl1lab
from wl1lab import Sweep, SweepError, analysis

# m/n by an independent implementation, for blocks of 1, 2, 4 and 8.
TABLE = {
    0.1: (0.328794, 0.278614, 0.244816, 0.222982),
    0.2: (0.511130, 0.456430, 0.418378, 0.393674),
    0.3: (0.645572, 0.595868, 0.560766, 0.538216),
}


def own(A, y):
    raise NotImplementedError


def predicted(algorithm="basis_pursuit", **problem):
    problem = {"n": 200, "k": 40, "m": 90} | problem
    return wl1lab.predict(Sweep(seeds=1, problem=problem, algorithm=algorithm)).squeeze()


def certified(rng, n, k, m, block, field, trials=6000):
    """The share of instances with a dual certificate, by Lawson's method; n and k count blocks."""

    def normal(*shape):
        parts = rng.standard_normal((2, trials, *shape))
        return parts[0] + 1j * parts[1] if field is complex else parts[0]

    A = normal(m, n * block).conj().swapaxes(1, 2)
    on, off = A[:, : k * block], A[:, k * block :]
    fixed = off @ np.linalg.pinv(on) @ np.full((k * block, 1), block**-0.5)
    free = off @ np.linalg.svd(on)[2][:, k * block :].conj().swapaxes(1, 2)
    weights, wins = np.ones((trials, n - k)), 0
    for _ in range(200):
        left = (free.conj() * weights.repeat(block, 1)[..., None]).swapaxes(1, 2)
        step = np.linalg.solve(left @ free + 1e-12 * np.eye(m - k * block), left @ fixed)
        norms = np.linalg.norm((fixed - free @ step).reshape(-1, n - k, block), axis=2)
        won, lost = norms.max(1) < 1, (weights * norms**2).sum(1) > (weights * norms).sum(1)
        wins, rest = wins + won.sum(), ~(won | lost)
        fixed, free, weights = fixed[rest], free[rest], (weights * norms)[rest]
        weights /= weights.sum(1, keepdims=True)
    assert len(weights) < 0.005 * trials
    return wins / trials


@pytest.mark.parametrize("beta", TABLE)
def test_thresholds_match_the_table(beta):
    found = [analysis.weak_threshold(beta, block=block) for block in (1, 2, 4, 8)]
    assert found == pytest.approx(TABLE[beta], abs=1e-6)


@pytest.mark.parametrize(("block", "hidden"), [(2, False), (3, True), (50, True)])
def test_known_and_hidden_sets_match_quadrature(block, hidden):
    beta, unknown, chi = 0.2, 0.2 * 0.25, stats.chi(block)
    wrong = unknown * hidden

    def needed(t):
        excess = integrate.quad(lambda r: (r - t) ** 2 * chi.pdf(r), t, 20)[0]
        return beta + wrong + (unknown * t**2 + (1 - beta - wrong) * excess) / block

    least = optimize.minimize_scalar(needed, bounds=(0, 10), options={"xatol": 1e-3}).fun
    found = analysis.weak_threshold(beta, known_fraction=0.75, hidden=hidden, block=block)
    assert found == pytest.approx(least, abs=1e-6)


def test_no_weight_beats_the_optimal_one():
    best = analysis.optimal_weights([80, 320], [0.75, 0.0625], block=4)
    support = np.r_[0:15, 20:25]

    def needed(weight):
        return analysis.statistical_dimension(np.repeat([weight, 1], [20, 80]), support, block=4)

    searched = optimize.minimize_scalar(needed, bounds=(0, 1))
    assert (best.weights[0], best.measurements) == pytest.approx((searched.x, searched.fun), 1e-3)
    rule = {"name": "basis_pursuit", "group_weights": "optimal"}
    for structure in {"block": 4}, {"block": 2, "complex": True}, {"vectors": 4}:
        found = predicted(rule, n=400, k=80, known=60, hidden=True, **structure)
        assert found.threshold == pytest.approx(searched.fun)


@pytest.mark.parametrize(
    ("n", "k", "m", "block", "field"),
    [(2, 1, 3, 2, float), (10, 2, 17, 4, float), (20, 3, 7, 1, complex), (8, 2, 8, 2, complex)],
)
def test_the_finite_prediction_matches_dual_certificates(n, k, m, block, field):
    found = analysis.basis_pursuit_probability(
        np.ones(n), range(k), m, block=block, complex=field is complex
    )
    share = certified(np.random.default_rng(0), n, k, m, block, field)
    assert 0.2 < share < 0.9
    assert found.probability == pytest.approx(share, abs=0.035 if field is complex else 0.02)


def test_a_sweep_is_predicted_for_the_norms_that_its_algorithm_uses():
    for structure, column in ({"complex": True}, 1), ({"block": 4}, 2), ({"vectors": 8}, 3):
        found = predicted(**structure)
        assert found.threshold == pytest.approx(200 * TABLE[0.2][column], abs=1e-3)
        assert np.isnan(found.error_db)
        assert np.isnan(found.probability) == ("vectors" in structure)
    assert 0.8 < predicted(block=4).probability < 0.95
    ignoring = predicted({"name": "basis_pursuit", "ignore_blocks": True}, block=4)
    assert ignoring.drop_vars(["block", "algorithm"]).equals(predicted().drop_vars("algorithm"))


@pytest.mark.parametrize(
    "problem",
    [
        {"vectors": 9},
        {"vectors": 4, "amplitudes": "binary"},
        {"vectors": 4, "amplitudes": "nonnegative"},
        {"complex": True, "noise_std": 0.1, "algorithm": "lasso"},
        {"block": 2, "noise_std": 0.1, "algorithm": "lasso"},
    ],
)
def test_there_is_no_number_where_no_theory_holds(problem):
    found = predicted(**problem)
    assert np.isnan([found.threshold, found.probability, found.error_db]).all()
    assert found.reason.item()
    assert found.error_reason.item()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"group_weights": "optimal"}, {"vectors": 2, "amplitudes": "binary"}),
        ({"group_weights": "optimal"}, {"block": 2, "kind": lambda rng, n, m, k: None}),
        ({"group_weights": "tuned"}, {"complex": True}),
        ({"name": "lasso", "penalty": "tuned"}, {"block": 2, "noise_std": 0.1}),
    ],
)
def test_a_rule_whose_theory_does_not_hold_is_refused(options, problem):
    with pytest.raises(SweepError, match=r'"optimal"|single real entries|does not support'):
        predicted({"name": "basis_pursuit"} | options, known=10, wrong=10, **problem)


def test_a_band_follows_the_blocks():
    def cells(**problem):
        return Sweep(seeds=1, problem={"n": 2000} | problem, algorithm=own).cells

    band = {"rule": "band", "count": 5}
    assert cells(k=400, m=band, complex=True)[2].m == round(2000 * TABLE[0.2][1])
    ks = [cell.k for cell in cells(k=band, m=837, block=4, known_fraction=0, hidden=False)]
    assert len(set(ks)) == 5
    assert ks[2] == pytest.approx(400, abs=4)
    for sizes in {"k": 400, "m": band}, {"k": band, "m": 800}:
        for unknown in {"block": 4, "noise_std": 0.1}, {"vectors": 2, "amplitudes": "binary"}:
            with pytest.raises(SweepError, match="theory gives no threshold"):
                cells(**sizes, **unknown)


@pytest.mark.parametrize("wrong", [{"block": 0}, {"block": 1.5}, {"block": 2, "nonnegative": True}])
def test_a_block_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValueError, match=r"whole number|non-negative"):
        analysis.weak_threshold(0.1, **wrong)
