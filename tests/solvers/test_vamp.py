"""`vamp` against plain NumPy, the Bayes-optimal thresholds and the oracle, on all its inputs."""

import awkward
import numpy as np
import pytest
import scipy.fft
import scipy.sparse
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from support import cli, small
from textbook import draw

import wl1lab
from wl1lab import solvers
from wl1lab.solvers import vamp
from wl1lab.solvers.methods.bayes.channels import Stored

SEEDS, SCALES = st.integers(0, 10**6), st.floats(-30, 30).map(lambda power: 10**power)


def is_exact(found, x):
    return np.array_equal(found != 0, x != 0) and norm(found - x) <= 1e-9 * norm(x)


def hinted(x, right, wrong):
    """Zero weights on so many true and false indices."""
    weights = np.ones(len(x))
    weights[np.r_[np.flatnonzero(x)[:right], np.flatnonzero(x == 0)[:wrong]]] = 0
    return weights


def recovered(seeds, *sizes, hint=(0, 0), signs=False, **options):
    problems = (draw(seed, *sizes, signs=signs) for seed in range(seeds))
    return sum(is_exact(vamp(A, y, hinted(x, *hint), **options).x, x) for A, y, x, _ in problems)


@pytest.mark.parametrize(("m", "noise_std"), [(61, 0), (75, 0.3)])
def test_its_first_run_agrees_with_plain_numpy(m, noise_std):
    for seed in range(3):
        A, y, x, _ = draw(seed, 131, 11, m, noise_std)
        A, groups = A / norm(A, axis=0), hinted(x, 7, 5).astype(int)
        assert_allclose(vamp(A, y, groups, restarts=0).x, textbook.vamp(A, y, groups), atol=1e-7)


@pytest.mark.parametrize(("k", "threshold"), [(100, 207.5), (200, 356), (400, 589.4)])
def test_it_recovers_a_little_above_the_bayes_optimal_threshold(k, threshold):
    assert recovered(6, 1000, k, round(1.12 * threshold), restarts=0) >= 5


def test_a_known_set_saves_a_fifth_of_the_best_weighted_l1s_202_measurements():
    assert recovered(40, 500, 100, 162, hint=(70, 30)) > 20


def test_a_useless_set_costs_next_to_nothing():
    assert recovered(30, 300, 30, 75, hint=(3, 27)) >= recovered(30, 300, 30, 73) - 2


def test_restarts_learn_that_amplitudes_are_equal():
    sizes = 30, 400, 40, 120
    assert recovered(*sizes, signs=True) >= 15 > recovered(*sizes, signs=True, restarts=0)


def test_with_noise_it_comes_near_the_oracle_and_beats_it_on_equal_amplitudes():
    for signs, most in (False, 1.5), (True, 0.6):
        ours = oracle = 0
        for seed in range(8):
            A, y, x, support = draw(seed, 300, 30, 150, 0.1, signs)
            ours += norm((found := vamp(A, y).x) - x)
            oracle += norm(solvers.oracle(A, y, support).x - x)
            assert not signs or np.array_equal(np.sign(found), x)
        assert ours < most * oracle


def test_without_a_cutoff_it_gives_the_posterior_mean_whose_error_is_less():
    problems = [draw(seed, 300, 30, 120, 2.0) for seed in range(8)]
    mean, cut = (
        sum(norm(vamp(A, y, cutoff=cutoff, restarts=0).x - x) for A, y, x, _ in problems)
        for cutoff in (0, 0.5)
    )
    assert mean < cut


@pytest.mark.parametrize("m", [128, 300])
def test_restarts_do_not_take_noise_for_signal_where_rows_abound(m):
    for seed in range(10):
        A, _, x, _ = draw(seed, 128, 10, m)
        A, noise = np.linalg.qr(A)[0], 0.1 * np.random.default_rng(seed + 10).standard_normal(m)
        first, last = (norm(vamp(A, A @ x + noise, restarts=most).x - x) for most in (0, 50))
        assert last < min(1.2 * first, norm(A.T @ noise))


@settings(max_examples=10)
@given(SEEDS, SCALES, SCALES)
def test_neither_y_nor_a_has_units(seed, a, b):
    A, y, _, _ = draw(seed, 60, 4, 35, 0.1)
    assert_allclose(vamp(a * A, b * y, restarts=0).x * a / b, vamp(A, y, restarts=0).x, atol=1e-6)


def test_columns_may_have_any_lengths():
    A, y, x, _ = draw(0, 200, 20, 70)
    lengths = np.geomspace(1e-6, 1e6, 200)
    assert is_exact(vamp(A * lengths, y).x * lengths, x)


@pytest.mark.parametrize("m", [60, 99, 100, 101, 250])
def test_any_shape_with_dependent_rows_and_a_zero_column(m):
    A, _, x, _ = draw(0, 100, 6, m)
    A[:, np.flatnonzero(x == 0)[0]] = 0
    noise = 0.1 * np.random.default_rng(0).standard_normal(m)
    for B in A, A[:, :40] @ A[:40], A + 3:
        assert is_exact(vamp(B, B @ x).x, x)
        assert norm(vamp(B, B @ x + noise).x - x) < 0.1 * norm(x)
    assert not vamp(A, np.zeros(m)).x.any()


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 12), st.integers(1, 12), st.sampled_from(awkward.MATRICES))
def test_awkward_problems_end_with_a_finite_estimate(seed, m, n, kind):
    rng = np.random.default_rng(seed)
    A, weights = awkward.matrix(rng, kind, m, n), rng.choice([0, 1, np.inf], n)
    for y in rng.standard_normal(m), A[:, 0]:
        found = vamp(A, y, weights, restarts=6).x
        assert np.isfinite(found).all()
        assert not found[weights == np.inf].any()


def test_a_hopeless_run_stops_by_itself():
    A, y, _, _ = draw(0, 100, 40, 30)
    assert_array_equal(vamp(A, y, max_rounds=10**12).x, vamp(A, y).x)


def test_weights_only_name_groups_and_many_are_binned():
    A, y, x, _ = draw(0, 400, 60, 105)
    weights = hinted(x, 54, 6)
    assert not is_exact(vamp(A, y).x, x)
    for named in weights, 7 - weights, weights + np.random.default_rng(0).random(400):
        assert is_exact(vamp(A, y, named).x, x)
    assert is_exact(vamp(A, y, np.where(hinted(x, 60, 60), np.inf, 1)).x, x)


def _normal(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


@pytest.mark.parametrize(
    ("block", "vectors", "real_matrix"), [(1, 1, False), (1, 1, True), (4, 1, False), (1, 3, False)]
)
def test_complex_entries_blocks_and_vectors_share_their_support(block, vectors, real_matrix):
    """A real signal of this density needs 107 measurements, and complex l1 137."""
    rng, x = np.random.default_rng(0), np.zeros((300 // block, block * vectors), complex)
    x[rng.permutation(len(x))[: 60 // block]] = _normal(rng, 60 // block, block * vectors)
    A, x = _normal(rng, 102, 300), x.reshape(300, vectors).squeeze()
    A = A.real if real_matrix else A
    assert is_exact(vamp(A, A @ x, blocks=block).x, x)


def test_blocks_by_label_need_not_be_neighbours():
    rng, x = np.random.default_rng(0), np.zeros(200)
    labels = rng.permutation(200) // 5
    A, x[labels < 10] = rng.standard_normal((70, 200)), rng.standard_normal(50)
    assert is_exact(vamp(A, A @ x, blocks=labels).x, x)


def _partial_fourier(n, rows):
    def adjoint(u):
        whole = np.zeros(n, complex)
        whole[rows] = u
        return scipy.fft.ifft(whole, norm="forward")

    return LinearOperator((len(rows), n), lambda x: scipy.fft.fft(x)[rows], adjoint, dtype=complex)


@pytest.mark.parametrize("noise_std", [0, 0.1])
def test_an_operator_gives_its_matrixs_estimate(noise_std):
    rng, x = np.random.default_rng(0), np.zeros(128, complex)
    x[:12], fourier = _normal(rng, 12), _partial_fourier(128, rng.permutation(128)[:48])
    x = rng.permutation(x)
    for A in fourier, aslinearoperator(_normal(rng, 48, 128)):
        y, dense = A @ x + noise_std * _normal(rng, 48), np.array([A @ e for e in np.eye(128)]).T
        assert_allclose(vamp(A, y).x, vamp(dense, y).x, atol=1e-7)


def test_operators_too_large_to_form():
    rng, n, m = np.random.default_rng(0), 4096, 1200
    x = rng.standard_normal(n) * (rng.random(n) < 0.1)
    sparse = scipy.sparse.random_array((m, n), density=0.015, rng=rng, data_sampler=rng.normal)
    for A in _partial_fourier(n, rng.permutation(n)[:m]), sparse:
        assert is_exact(vamp(A, A @ x, np.where(x + np.roll(x, 1), 0.5, 1)).x, x)
    assert is_exact(vamp(sparse, sparse @ x, np.where(x + np.roll(x, 1), 1, np.inf)).x, x)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": [1, 2, 3]}, "y has shape"),
        ({"y": [1, np.nan]}, r"y\[1\] is nan"),
        ({"weights": [1, -1]}, r"weights\[1\]"),
        ({"weights": [1, 1, 1]}, "weights has shape"),
        ({"blocks": 3}, "blocks"),
        ({"A": np.eye(2, 3), "blocks": [0, 0, 1]}, "one size"),
        ({"cutoff": 2}, "cutoff=2"),
        ({"restarts": -1}, "restarts=-1"),
        ({"max_rounds": 0}, "max_rounds"),
    ],
)
def test_a_bad_argument_is_named(options, words):
    with pytest.raises(solvers.InputError, match=words):
        vamp(**{"A": np.eye(2), "y": np.ones(2), **options})


def test_a_sweep_hands_it_the_known_set_or_the_groups():
    def rate(algorithm="vamp", **keys):
        trials = (wl1lab.run_trial(algorithm, 300, 50, 80, seed, **keys) for seed in range(4))
        return sum(trial.recovered for trial in trials)

    keys = {"amplitudes": "gaussian", "known": 46, "wrong": 4}
    assert rate(**keys) == rate(**keys, known_weight=0.9) == 4
    assert rate(**keys, known_weight=1) == 0


@pytest.mark.parametrize("keys", [{"matrix": "dct"}, {"matrix": "correlated", "correlation": 0.9}])
def test_it_converges_on_structured_matrices_and_meets_every_criterion(run, keys):
    top = {"extra_criteria": ["signs", "support"]}
    data = run(small(10, ["vamp"], top, n=200, k=20, m=75, amplitudes="gaussian", **keys))
    assert (data.recovered * data.recovered_signs * data.recovered_support == 1).all()


def test_solve_reads_its_groups_from_a_file(here):
    A, y, x, support = draw(0, 200, 30, 45)
    for name, values in {"A": A, "y": y, "w": hinted(x, 29, 1)}.items():
        np.savetxt(f"{name}.csv", values, delimiter=",")
    result = cli("solve", "A.csv", "y.csv", "--algorithm", "vamp", "--weights", "w.csv")
    assert f"(30 of 200): {' '.join(map(str, sorted(support)))}" in result.output


def test_a_short_run_has_the_same_last_fit_on_an_operator():
    """Two rounds leave the verdict to that fit."""
    sweep = wl1lab.Sweep(
        seeds=1, problem={"n": 1024, "k": 28, "m": 128, "matrix": "fourier"}, algorithm="oracle"
    )
    instances = [sweep.trial("oracle", 0, seed).instance for seed in range(12)]
    formed, applied = (
        [is_exact(vamp(getattr(i, form), i.y, max_rounds=2, restarts=0).x, i.x) for i in instances]
        for form in ("A", "operator")
    )
    assert formed == applied
    assert 0 < sum(formed) < 12


def test_weights_that_name_groups_give_no_eta(run):
    groups = [{"size": 10, "chance": 0.5}, {"size": 50, "chance": 0.1}]
    data = run(
        wl1lab.Sweep(seeds=2, problem={"n": 60, "m": 30, "groups": groups}, algorithm="vamp")
    )
    assert data["recovered"].notnull().all()
    assert data["eta"].isnull().all()


@pytest.mark.parametrize("shape", [(1, 4), (2, 5), (21, 70), (30, 9)])
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_regression_is_the_ridge_fit_before_and_after_the_rows_are_reflected(shape, unit):
    rng, (m, n) = np.random.default_rng(0), shape
    A, y, x = (rng.normal(size=s) + unit * rng.normal(size=s) for s in (shape, (m, 2), (n, 2)))
    channel, B = Stored(A, 0.5, y), 0.5 * A
    z = y - B @ x
    step = np.linalg.solve(B.conj().T @ B + 0.1 * np.eye(n), B.conj().T @ z)
    for _ in range(m + 1):
        found = channel.regress(x, 0.1)
        assert_allclose(found.step, step, atol=1e-10)
        assert_allclose(found[1:3], np.linalg.norm([z, z - B @ step], axis=(1, 2)) ** 2)
    assert_allclose(channel.fit(np.arange(1))[0], np.linalg.lstsq(B[:, :1], y)[0])
