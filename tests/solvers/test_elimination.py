"""Basis pursuit with many costless columns, which are eliminated first."""

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab.solvers import basis_pursuit
from wl1lab.solvers.backends import native, reduction
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.program import Warmth, checked_program


def known_set(seed, m, n, costless, others):
    """A signal on half the costless columns and some others, in units of all sizes."""
    rng = np.random.default_rng(seed)
    places, x, weights = rng.permutation(n), np.zeros(n), rng.uniform(0.5, 2, n)
    support = places[costless // 2 : costless + others]
    x[support], weights[places[:costless]] = rng.standard_normal(len(support)), 0
    units = 10 ** rng.uniform(-3, 3, n)
    A = rng.standard_normal((m, n))
    return A * units, A @ x, weights * units, x / units


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(2, 60), st.integers(0, 50), st.sampled_from("CF"))
def test_the_smaller_program_alone_gives_the_active_sets_answer(seed, m, spare, order):
    n, costless = m + spare, 1 + seed % (m - 1)
    A, y, weights, x = known_set(seed, m, n, costless, seed // 100 % (m - costless + 1))
    low = np.where(weights > 0, np.minimum(x, 0) if seed % 3 else -np.inf, -np.inf)
    program = checked_program(np.array(A, order=order), y, weights, 0.0, (low, None))
    (answer,) = reduction.candidates(program, 1, native.candidates)
    plain = basis_pursuit(A, y, weights, bounds=(low, None), start=np.zeros(n))
    assert certify(program, *answer).unique
    assert_array_equal(answer[0] == 0, plain.x == 0)
    assert_allclose(answer[0] * program.norms, plain.x * program.norms, atol=1e-7)


@pytest.mark.parametrize("others", [0, 5, 40])
def test_a_large_known_set_is_eliminated_and_reaches_the_least_objective(others):
    A, y, weights, x = known_set(1, 130, 170, 95, others)
    warmth = Warmth()
    next(native.candidates(checked_program(A, y, weights), warmth))
    assert warmth.memory is None  # The active set never saw the whole matrix.
    solution = basis_pursuit(A, y, weights)
    least = awkward.least_objective(A, y, weights, (-np.inf, np.inf), 0)
    assert weights @ np.abs(solution.x) == pytest.approx(least, 1e-6, 1e-9)
    assert np.array_equal(solution.x != 0, x != 0) == (others < 40)


@pytest.mark.parametrize("flaw", ["costless twins", "costly twins", "repeated row", "no fit"])
def test_ties_and_dependence_are_found_as_without_elimination(flaw):
    A, _, weights, x = known_set(2, 130, 170, 95, 5)
    if flaw.endswith("twins"):
        a, b = np.flatnonzero((x != 0) & ((weights == 0) == (flaw == "costless twins")))[:2]
        A[:, a], weights[a], x[a] = A[:, b], weights[b], x[b]
    else:
        A[0] = A[1]
    y = A @ x + (flaw == "no fit") * np.eye(130)[0]
    ours, plain = (basis_pursuit(A, y, weights, start=start) for start in (None, np.zeros(170)))
    assert ours.status == plain.status == ("infeasible" if flaw == "no fit" else "optimal")
    assert ours.tied == plain.tied == flaw.endswith("twins")
    # Twins share alike. With columns whose lengths span 1e6, a tie is settled to about 1e-6.
    expected, accuracy = (x, 1e-5) if ours.tied else (plain.x, 1e-7)
    assert_allclose(ours.x, expected, atol=accuracy * np.abs(expected).max())


def test_a_pursuit_with_no_cost_at_all_is_a_linear_system():
    A = np.random.default_rng(0).standard_normal((90, 70))
    solution = basis_pursuit(A, A.sum(1), 0)
    assert solution.certificate.unique
    assert np.allclose(solution.x, 1)
