"""Scaling A, x or y changes nothing but the units of the answer."""

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab import solvers

SEEDS, SCALES = st.integers(0, 10**6), st.floats(-9, 9).map(lambda power: 10**power)
MATRICES = st.sampled_from(["gaussian", "signs", "sparse", "dct"])
BACKENDS = st.sampled_from(["native"] * 5 + ["cvxpy"])


def instance(seed, matrix, noise_std):
    rng = np.random.default_rng(seed)
    A, x = awkward.matrix(rng, matrix, 12, 30), 1.0 * (rng.permutation(30) < 5)
    return A, A @ x + noise_std * rng.standard_normal(12), rng.uniform(0, 0.6, 30) + 0.3 * x


@pytest.mark.parametrize("name", ["bpdn", "irl1", "isd", "sdrl1"])
@settings(max_examples=20)
@given(SEEDS, MATRICES, st.sampled_from([0, 0.1]), SCALES, SCALES, BACKENDS)
def test_a_reweighting_of_a_real_signal_has_no_units(name, seed, matrix, noise, a, b, backend):
    A, y, _ = instance(seed, matrix, noise)

    def recover(a, b):
        noisy = {"noise_std": b * noise, "penalty": a * b * noise} if noise else {}
        return getattr(solvers, name)(a * A, b * y, backend=backend, **noisy)

    plain, scaled = recover(1, 1), recover(a, b)
    assert plain.status == scaled.status == "optimal"
    assert plain.tied == scaled.tied
    assert_allclose(scaled.steps[:, 0], plain.steps[:, 0], atol=1e-7)
    assert_allclose(scaled.x * a / b, plain.x, atol=1e-7)


@pytest.mark.parametrize("name", ["omp", "htp"])
@given(SEEDS, MATRICES, SCALES, SCALES)
def test_a_greedy_method_has_no_units(name, seed, matrix, a, b):
    (A, y, _), greedy = instance(seed, matrix, 0), getattr(solvers, name)
    assert_allclose(greedy(a * A, b * y, k=5).x * a / b, greedy(A, y, k=5).x, atol=1e-8)


@pytest.mark.parametrize("name", ["bpdn", "irl1", "isd", "sdrl1", "cbir", "bprl1", "box_l1", "ep"])
@settings(max_examples=15)
@given(SEEDS, MATRICES, SCALES, BACKENDS)
def test_a_binary_recovery_has_no_units(name, seed, matrix, a, backend):
    A, y, belief = instance(seed, matrix, 0.2)
    a = 2 ** np.rint(np.log2(a)) if name == "irl1" else a  # Its floor moves in powers of two.
    options = {"belief": belief, "backend": backend}
    if name in ("box_l1", "ep"):
        del options["belief" if name == "box_l1" else "backend"]
        options["density"] = 0.2
    plain, scaled = (
        getattr(solvers, name)(s * A, s * y, noise_std=s * 0.2, **options) for s in (1, a)
    )
    assert plain.status == scaled.status == (None if name == "ep" else "optimal")
    assert plain.tied == scaled.tied
    assert_allclose(scaled.steps, plain.steps, atol=1e-7)
    assert_array_equal(scaled.x, plain.x)


def test_irl1s_floor_is_the_noise_in_the_units_of_x():
    A, y, _ = instance(0, "signs", 0.1)
    *_, before, last = solvers.irl1(3 * A, y, noise_std=0.1, penalty=0.3).iterations
    assert_allclose(last.weights, 1 / (1 + np.abs(before.estimate) / (0.1 / 3)))


def test_irl1_gains_on_basis_pursuit_at_any_scale():
    rng, counts = np.random.default_rng(0), np.zeros(3)
    for _ in range(30):
        A, x = rng.standard_normal((100, 256)), np.r_[rng.standard_normal(36), np.zeros(220)]
        estimates = [solvers.irl1(A, A @ x * scale).x / scale for scale in (1e-4, 1e4)]
        counts += [np.allclose(z, x) for z in (solvers.basis_pursuit(A, A @ x).x, *estimates)]
    assert counts[1] == counts[2] > counts[0] + 10


@given(SEEDS, st.sampled_from(awkward.MATRICES), SCALES, st.sampled_from([None, -50, 1e6]))
def test_htp_and_ep_answer_where_their_models_break_down(seed, matrix, scale, trust):
    A, y, belief = instance(seed, matrix, 1)
    assert np.isfinite(solvers.htp(A, scale * y, k=12).x).all()
    result = solvers.ep(A, scale * y, belief, density=0.2, noise_std=1e-30, trust=trust)
    assert np.isin(result.x, (0, 1)).all()
