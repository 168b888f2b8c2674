"""The greedy methods and amp on complex data, operators, blocks and several signals."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, stats
from scipy.optimize import minimize_scalar
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from support import small
from textbook import GREEDY, draw

from wl1lab import solvers
from wl1lab.solvers.methods import spaces
from wl1lab.solvers.methods.messages import _minimax_threshold

GENERAL = ("omp", *GREEDY, "amp", "oracle")


def estimate(name, A, y, support, **options):
    if name == "oracle":
        return solvers.oracle(A, y, support).x
    return getattr(solvers, name)(
        A, y, **options, **({} if name == "amp" else {"k": len(support)})
    ).x


def structured(seed, n, k, m, is_complex=True, block=1, vectors=(), noise_std=0.0):
    """A Gaussian matrix, y, the signal and its support."""
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)

    starts = block * rng.permutation(n // block)[: k // block]
    A, x, support = (
        normal(m, n),
        0 * normal(n, *vectors),
        (starts[:, None] + np.arange(block)).ravel(),
    )
    x[support] = normal(k, *vectors)
    return A, A @ x + noise_std * normal(m, *vectors), x, support


@pytest.mark.parametrize("name", GENERAL)
@pytest.mark.parametrize(("m", "noise_std"), [(61, 0), (75, 0.1), (36, 0)])
def test_an_operator_gives_what_its_matrix_gives(name, m, noise_std):
    A, y, x, support = draw(1, 131, 4 if name == "amp" else 11, m, noise_std)
    A = A * np.geomspace(1e-3, 1e3, 131)
    A[:, np.flatnonzero(x == 0)[0]] = 0
    stored, applied = (estimate(name, B, y, support) for B in (A, aslinearoperator(A)))
    assert_allclose(A @ applied, A @ stored, atol=1e-4)
    assert_array_equal(applied != 0, stored != 0)


@pytest.mark.parametrize("name", GENERAL)
@pytest.mark.parametrize("kind", [(True, 1, ()), (False, 3, ()), (False, 1, (2,)), (True, 3, (2,))])
def test_each_kind_of_signal_is_recovered_with_exact_zeros(name, kind):
    """At this size amp stalls on about one signal in a hundred, whatever its kind."""
    recovered = 0
    for seed in range(4):
        A, y, x, support = structured(seed, 150, 6, 120, *kind)
        found = estimate(name, A * 1e-20, y * 1e20, support, blocks=kind[1])
        recovered += np.allclose(found * 1e-40, x, rtol=1e-5, atol=0)
    assert recovered >= (3 if name == "amp" else 4)


@pytest.mark.parametrize("name", GENERAL)
def test_a_complex_entry_is_a_block_of_two_real_ones(name):
    A, y, _, support = structured(2, 60, 6, 40, noise_std=0.3)
    real = np.kron(A.real, np.eye(2)) + np.kron(A.imag, [[0, -1], [1, 0]])
    pairs = estimate(name, real, y.view(float), np.r_[2 * support, 2 * support + 1], blocks=2)
    assert_allclose(estimate(name, A, y, support), pairs.view(complex), atol=1e-5)


@pytest.mark.parametrize("room", [spaces.SPANNED, 0])
def test_complex_omp_follows_its_definition_with_or_without_room_for_a_factor(room, monkeypatch):
    A, y, _, _ = structured(0, 80, 14, 24, noise_std=0.1)
    chosen, residual, x = [], y, np.zeros(80, complex)
    for _ in range(14):
        chosen.append(np.argmax(np.abs(A.conj().T @ residual) / norm(A, axis=0)))
        x[chosen] = np.linalg.lstsq(A[:, chosen], y)[0]
        residual = y - A @ x
    monkeypatch.setattr(spaces, "SPANNED", room)
    assert_allclose(solvers.omp(aslinearoperator(A), y, k=14).x, x, atol=1e-9)


@pytest.mark.parametrize(
    ("d", "delta"), [(1, 0.328794), (2, 0.278614), (4, 0.244816), (8, 0.222982)]
)
def test_the_minimax_threshold_is_that_of_the_l1_transition(d, delta):
    """These are the transitions at k / n = 0.1."""

    def dimension(t):
        return 0.1 * (d + t * t) + 0.9 * stats.chi(d).expect(lambda c: (c - t) ** 2, lb=t)

    best = minimize_scalar(dimension, bounds=(0, 5), options={"xatol": 1e-4})
    assert best.fun / d == pytest.approx(delta, abs=1e-5)
    assert _minimax_threshold(delta, d) == pytest.approx(best.x, abs=1e-3)


def test_complex_amp_ends_at_the_lasso_solution_that_its_onsager_term_implies():
    A, y, _, _ = structured(0, 200, 10, 100, noise_std=0.5)
    A /= norm(A, axis=0)
    x = solvers.amp(A, y, threshold=1.3).x
    penalty = 1.3 * norm(y - A @ x) / np.sqrt(100)
    assert_allclose(x, solvers.weighted_lasso(A, y, penalty=penalty).x, atol=1e-4)


def test_complex_amp_recovers_below_the_real_transition():
    """At k / n = 0.1, real signals need m / n = 0.329 and complex ones 0.279."""
    problems = (structured(seed, 600, 60, 192) for seed in range(5))
    assert sum(np.allclose(solvers.amp(A, y).x, x) for A, y, x, _ in problems) >= 4


@pytest.mark.parametrize("name", GENERAL)
def test_a_fourier_operator_too_large_for_exact_norms_is_never_formed(name):
    rng, n, m, products = np.random.default_rng(0), 2**13, 2**11, []
    rows, support, x = rng.permutation(n)[:m], rng.permutation(n)[:40], np.zeros(n, complex)
    x[support] = rng.normal(size=80).view(complex)

    def adjoint(u):
        products.append(spread := np.zeros(n, complex))
        spread[rows] = u
        return fft.ifft(spread, norm="forward")

    A = LinearOperator((m, n), lambda v: fft.fft(v)[rows], adjoint, dtype=complex)
    assert_allclose(estimate(name, A, A @ x, support), x, rtol=1e-6)
    assert len(products) < m / 4


def test_omp_takes_a_block_whose_columns_repeat():
    A, _, _, support = structured(0, 60, 6, 30, block=3)
    A[:, support[1]] = A[:, support[0]]
    y = A[:, support].sum(1)
    assert_allclose(solvers.omp(A, y, k=9, blocks=3).x, np.isin(range(60), support), atol=1e-9)


def test_labels_name_the_same_blocks_as_a_size():
    A, y, _, _ = structured(0, 60, 9, 30, False, 3, noise_std=0.1)
    order = np.random.default_rng(0).permutation(60)
    shuffled = solvers.cosamp(A[:, order], y, k=9, blocks=order // 3).x
    assert_allclose(shuffled, solvers.cosamp(A, y, k=9, blocks=3).x[order], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "A", "options", "words"),
    [
        ("omp", np.eye(4), {"k": 3, "blocks": 2}, "multiple of the block size 2"),
        ("niht", np.eye(4), {"k": 1, "blocks": [0, 1, 1, 1]}, "of one size"),
        ("cosamp", 1j * np.eye(4), {"k": 5}, "4 columns"),
        ("oracle", 1j * np.eye(4), {"support": [4]}, "from 0 to 3"),
        ("oracle", np.eye(4).T, {"support": np.array([1, 1])}, "twice"),
        ("oracle", np.eye(4).T, {"support": np.array([-1])}, "from 0 to 3"),
        ("htp", np.diag([1, np.nan, 1, 1]).T, {"k": 1}, r"A\[1, 1\] is nan"),
        ("irls", 1j * np.eye(4), {}, "irls needs a stored real matrix"),
        ("sbl", aslinearoperator(np.eye(4)), {}, "sbl needs a stored real matrix"),
    ],
)
def test_what_a_method_cannot_take_is_named(name, A, options, words):
    with pytest.raises(solvers.InputError, match=words):
        getattr(solvers, name)(A, np.ones(4), **options)


@pytest.mark.parametrize(
    "keys", [{"matrix": "fourier"}, {"block": 2, "vectors": 3, "complex": True}]
)
def test_each_runs_in_a_sweep(run, keys):
    assert run(small(3, list(GENERAL), n=128, k=4, m=80, **keys)).recovered.all()
