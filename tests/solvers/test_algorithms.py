import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import fisher_exact
from support import small

import wl1lab
from wl1lab import solvers
from wl1lab.analysis import recovery
from wl1lab.solvers import internal
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.program import checked_program

NOISE = 0.05**0.5
# An independent implementation's recoveries in 1,000 trials, at tau = 0.1 and 0.2, m = 24 and 30.
REFERENCE = {
    "bpdn": (172, 654, 44, 345),
    "cbir": (470, 863, 43, 366),
    "sdrl1": (223, 753, 63, 479),
    "irl1": (205, 720, 57, 447),
    "isd": (163, 648, 50, 411),
    "bprl1": (616, 934, 88, 533),
    "bprl1(variant=lagged)": (764, 958, 421, 825),
    "box_l1": (606, 937, 606, 937),
    "ep(trust=1)": (976, 997, 796, 956),
    "ep(trust=0)": (886, 979, 886, 979),
}


def spectrum(seed, m=24):
    return wl1lab.run_trial("bpdn", 60, None, m, seed, kind="spectrum", tau=0.15).instance


def test_the_counts_agree_with_an_independent_implementation(run):
    algorithms = [
        *(name for name in REFERENCE if "(" not in name),
        "ep",
        {"name": "bprl1", "variant": "lagged"},
        {"name": "ep", "trust": [1, 0]},
    ]
    problem = {"kind": "spectrum", "n": 60, "tau": [0.1, 0.2], "m": [24, 30]}
    counts = recovery(run(wl1lab.Sweep(seeds=400, problem=problem, algorithm=algorithms))).successes
    for label, expected in REFERENCE.items():
        for ours, theirs in zip(counts.sel(algorithm=label).values, expected, strict=True):
            assert fisher_exact([[ours, 400 - ours], [theirs, 1000 - theirs]]).pvalue > 0.01 / 40, (
                label
            )
    better = counts.sel(algorithm=["ep(trust=1)", "ep(trust=0)"]).max("algorithm")
    assert (counts.sel(algorithm="ep") >= better - 0.03 * 400).all()


@pytest.mark.parametrize("variant", ["printed", "lagged"])
@pytest.mark.parametrize("seed", range(3))
def test_bprl1_follows_algorithm_1_as_written(variant, seed):
    instance = spectrum(seed)
    A, y, belief = instance.A, instance.y, instance.belief
    result = solvers.bprl1(A, y, belief, noise_std=NOISE, variant=variant)
    guess = signer = 1.0 * (belief >= 0.5)
    for iteration in result.iterations:
        odds = np.log((1 - belief) / belief)
        weights = (1 - 2 * signer) * odds if variant == "lagged" else np.abs(odds)
        e = cp.Variable(60, bounds=[0, 1])
        loss = cp.sum_squares(y - A @ guess - (A * (1 - 2 * guess)) @ e) / 2
        cp.Problem(cp.Minimize(loss + 0.05 * weights @ e)).solve(
            solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12
        )
        assert_allclose(iteration.weights, weights, atol=1e-3)
        signer, guess, belief = guess, np.abs(guess - (e.value >= 0.5)), (belief + e.value) / 2
        assert_array_equal(iteration.estimate, guess)
    assert len(result.iterations) == 10 or np.array_equal(guess, signer)


@pytest.mark.parametrize("name", ["bpdn", "cbir", "irl1", "sdrl1", "isd", "bprl1"])
def test_the_back_ends_give_the_same_estimates(name):
    for instance in map(spectrum, range(3)):
        data = instance.A, instance.y, instance.belief
        ours, theirs = (
            getattr(solvers, name)(*data, noise_std=NOISE, backend=b) for b in ("native", "cvxpy")
        )
        assert ours.status == theirs.status == "optimal"
        assert_array_equal(ours.x, theirs.x)


@pytest.mark.parametrize("backend", ["native", "cvxpy"])
@pytest.mark.parametrize("seed", range(4))
def test_more_costless_entries_than_rows_go_nearest_to_one_half(backend, seed):
    instance = spectrum(seed, m=12)
    A, y = instance.A, instance.y
    last = solvers.isd(A, y, instance.belief, noise_std=NOISE, backend=backend).iterations[-1]
    costless, x = last.weights == 0, cp.Variable(60, bounds=[0, 1])
    assert costless.sum() > 12
    rules = [A @ x == A @ last.solution.x, x[~costless] == last.solution.x[~costless]]
    cp.Problem(cp.Minimize(cp.sum_squares(x - 0.5)), rules).solve(solver="CLARABEL")
    assert last.solution.certificate.optimal
    assert_allclose(last.solution.x, x.value, atol=1e-3)


def test_irl1_uses_the_weights_of_equation_36():
    instance = wl1lab.run_trial("omp", 50, 14, 25, 0, amplitudes="gaussian").instance
    first, second = solvers.irl1(instance.A, instance.y, p=0.5, rho=0.2, max_solves=2).iterations
    weights = (np.abs(first.estimate) + 0.2) ** -0.5
    assert_allclose(second.weights, weights / weights.max())


def irl1_weights(sizes, m, noise_std):
    first = 1 if noise_std else sizes[0].max()  # Here only the binary signals are told the noise.
    offset = max(first * 2.0 ** (1 - len(sizes)), noise_std, first * 2.0**-8)
    return (sizes[-1].min() + offset) / (sizes[-1] + offset), False


def isd_weights(sizes, m, noise_std):
    ordered = np.sort(sizes[-1])
    jumps = np.diff(ordered) > 7 * ordered[-1] / (m * min(len(sizes), 6))
    weights = 1.0 * (sizes[-1] <= ordered[jumps.argmax()])
    return weights, len(sizes) > 1 and (isd_weights(sizes[:-1], m, noise_std)[0] == 0).sum() > m


def sdrl1_weights(sizes, m, noise_std):
    def strongest(e):
        order = np.argsort(-e, kind="stable")
        short = np.sqrt(np.cumsum(np.r_[0, e[order][:-1] ** 2])) < 0.99 * np.linalg.norm(e)
        return np.isin(np.arange(len(e)), order[short])

    now, before = strongest(sizes[-1]), len(sizes) > 1 and strongest(sizes[-2])
    moved = len(sizes) == 1 or np.linalg.norm(sizes[-1] - sizes[-2]) > 1e-3 * np.linalg.norm(
        sizes[-2]
    )
    return 1 - 0.5 * now - 0.5 * (now & before), not moved


@pytest.mark.parametrize("rule", [irl1_weights, isd_weights, sdrl1_weights])
@pytest.mark.parametrize("kind", ["binary", "lasso", "pursuit"])
@pytest.mark.parametrize("max_solves", [3, 16, 17, 40])
def test_each_solve_has_the_documented_weights_and_is_optimal_for_them(rule, kind, max_solves):
    for instance in map(spectrum, range(4)):
        A, y, sizes, weights, ended = instance.A, instance.y, [], np.ones(60), False
        options = {
            "binary": {"belief": instance.belief, "noise_std": NOISE},
            "lasso": {"penalty": 0.3},
            "pursuit": {},
        }[kind]
        algorithm = getattr(solvers, rule.__name__.removesuffix("_weights"))
        for solve in algorithm(A, y, max_solves=max_solves, **options).iterations:
            assert not ended
            assert_allclose(solve.weights, weights)
            x, dual = solve.solution.x, solve.solution.certificate.dual
            if kind == "binary":
                program = checked_program(
                    A, y, 0, NOISE**2, (0, 1), weights * (1 - 2 * solve.centre)
                )
            else:
                program = checked_program(A, y, weights, options.get("penalty", 0.0))
            assert certify(program, x, dual).optimal
            assert solve.solution.certificate.optimal
            sizes.append(np.abs(x - (solve.centre if kind == "binary" else 0)))
            weights, ended = rule(sizes, len(y), options.get("noise_std", 0))
        assert ended or len(sizes) == max_solves


def test_sdrl1_takes_the_first_of_equal_entries():
    _, second = solvers.sdrl1(np.eye(102), np.full(102, 2), penalty=1, max_solves=2).iterations
    assert second.weights.tolist() == [0.5] * 100 + [1] * 2


@pytest.mark.parametrize("check", [np.asarray, internal.checked_matrix])
def test_a_result_outlives_changes_to_the_arrays(check):
    instance = spectrum(0)
    belief = instance.belief.copy()
    result = solvers.bprl1(check(instance.A), instance.y, instance.belief, noise_std=NOISE)
    assert_array_equal(instance.belief, belief)
    instance.A[:], instance.y[:] = 0, 1
    assert all(solve.solution.certificate.unique for solve in result.iterations)


@pytest.mark.parametrize("noise_std", [0, 0.02])
def test_reweighting_beats_l1_on_signed_signals(run, noise_std):
    criterion = {"criterion": {"name": "relative_error", "tolerance": 0.03}}
    penalty = {"penalty": {"rule": "theory"}} if noise_std else {}
    sweep = small(
        60,
        [{"name": name, **penalty} for name in ("bpdn", "irl1", "sdrl1", "isd")],
        criterion,
        n=100,
        k=22,
        m=50,
        amplitudes="gaussian",
        noise_std=noise_std,
    )
    plain, *reweighted = run(sweep).recovered.mean(["cell", "seed"]).values
    assert min(reweighted) > plain + 0.15


@given(st.integers(0, 10**6), st.integers(4, 70), st.sampled_from([1, 1e-5]), st.sampled_from("CF"))
def test_omp_picks_what_least_squares_would(seed, m, gap, order):
    """Each column has a twin, which a small gap hides from a 16-bit comparison."""
    rng = np.random.default_rng(seed)
    A = np.tile(rng.standard_normal((m, 40)), 2) + gap * rng.standard_normal((m, 80))
    A, y = np.array(A * 10 ** rng.uniform(-2, 2, 80), order=order), rng.standard_normal(m)
    support, residual = [], y
    for _ in range(m // 2):
        support.append(np.argmax(np.abs(residual @ A) / np.linalg.norm(A, axis=0)))
        values = np.linalg.lstsq(A[:, support], y)[0]
        residual = y - A[:, support] @ values
    assert_allclose(solvers.omp(A, y, k=m // 2).x[support], values, rtol=1e-6)


@pytest.mark.parametrize("name", ["omp", "htp"])
def test_greedy_methods_recover_easy_signals_and_not_impossible_ones(name):
    assert all(wl1lab.run_trial(name, 200, 5, 100, seed).recovered for seed in range(10))
    assert not any(wl1lab.run_trial(name, 200, 20, 22, seed).recovered for seed in range(10))
    assert not getattr(solvers, name)(np.eye(3), np.zeros(3), k=2).x.any()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda A, y: solvers.cbir(A, y, [0.5, 2], noise_std=1), "probabilities"),
        (lambda A, y: solvers.bprl1(A, y, [0.5, 0.5], noise_std=0), "noise_std"),
        (lambda A, y: solvers.cbir(A, y, 0.5, noise_std=1e200), "moderate scale"),
        (lambda A, y: solvers.irl1(A, y, noise_std=0.1), "need a penalty"),
        (lambda A, y: solvers.irl1(A, y, p=2), "p=2"),
        (lambda A, y: solvers.isd(A, y, max_solves=0), "max_solves"),
        (lambda A, y: solvers.ep(A, y, density=1, noise_std=1), "density"),
        (lambda A, y: solvers.omp(A, y, k=3), "2 columns"),
        (lambda A, y: solvers.largest(y, 3), "count=3"),
    ],
)
def test_bad_options_are_named(call, words):
    with pytest.raises(solvers.InputError, match=words):
        call(np.eye(2), np.ones(2))
