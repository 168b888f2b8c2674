"""On a fine grid a path is followed from corner to corner, and certified eight rows at a time."""

import copy
import dataclasses
import pickle

import awkward
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from test_kernels import fenced

from wl1lab.solvers import Certificate, Solution, lasso_path, max_penalty, weighted_lasso
from wl1lab.solvers.certificate import certify
from wl1lab.solvers.kernels.active.batch import Answers, batch_floats, judge_rows
from wl1lab.solvers.kernels.lanes import keep, pointer
from wl1lab.solvers.kernels.view import view_of
from wl1lab.solvers.program import checked_program


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.integers(1, 30),
    st.integers(1, 50),
    st.sampled_from(["gaussian"] * 12 + awkward.MATRICES[:3]),
    st.sampled_from(awkward.WEIGHTS[:3] + awkward.WEIGHTS[-1:]),
    st.sampled_from(awkward.BOUNDS),
    st.sampled_from("CF"),
)
def test_each_solution_and_certificate_is_that_of_a_single_solve(seed, m, n, kind, w, b, order):
    A, y, weights, bounds = awkward.problem(seed, m, n, kind, w, b)
    y = y + np.cos(np.arange(m))
    penalties = (max_penalty(A, y, weights, bounds=bounds) or 1) * np.geomspace(1, 0.01, 27)
    path = lasso_path(fenced(A, order), fenced(y), weights, penalties=penalties, bounds=bounds)
    for found, penalty in zip(path, penalties, strict=True):
        alone = weighted_lasso(A, y, weights, penalty=penalty, bounds=bounds)
        assert (found.status, found.tied, found.penalty) == ("optimal", alone.tied, penalty)
        assert_allclose(found.x, alone.x, atol=1e-7)
        assert_array_equal(found.x == 0, alone.x == 0)
        proof = found.certificate
        again = certify(checked_program(A, y, weights, penalty, bounds), found.x, proof.dual)
        assert again.unique == proof.unique
        assert again.primal_error == pytest.approx(proof.primal_error, abs=1e-14)
        assert again.dual_error == pytest.approx(proof.dual_error, abs=1e-13)


@njit(error_model="numpy")
def judged(fields, penalties, estimates, duals, errors, vouched):
    p = view_of(fields)
    spare, primal = np.empty(batch_floats(p.m, p.n)), pointer(errors)
    rows = Answers(8, pointer(penalties), pointer(estimates), pointer(duals), primal, primal + 8)
    count = judge_rows(p, rows, 0, 8, pointer(vouched), pointer(spare))
    keep(spare)
    return count


@pytest.mark.parametrize("fault", ["none", "x", "dual", "nan", "weight", "bound", "unvouched"])
def test_a_batch_ends_at_its_first_wrong_row(fault):
    rng, weights = np.random.default_rng(0), np.ones(29)
    A, y = rng.standard_normal((13, 29)), rng.standard_normal(13)
    penalties, low = max_penalty(A, y) * np.geomspace(0.9, 0.1, 8), np.full(29, -np.inf)
    path = lasso_path(A, y, penalties=penalties)
    x, duals = np.array([s.x for s in path]), np.array([s.certificate.dual for s in path])
    vouched, idle = np.r_[2 ** np.arange(8) @ (x != 0), [0] * 29], np.flatnonzero(~x.any(0))[-1]
    if fault in ("x", "nan"):
        x[5, idle] = 1e-6 if fault == "x" else np.nan
    elif fault == "dual":
        duals[5, -1] += 1e-6
    elif fault == "weight":
        weights[idle] = 0.999 * np.abs(duals @ A[:, idle]).max()
    elif fault == "bound":
        low[idle] = 1e-3
    elif fault == "unvouched":
        vouched[np.flatnonzero(x[5])[0]] ^= 2**5
    programs = [checked_program(A, y, weights, p, (low, None)) for p in penalties]
    proofs, errors = list(map(certify, programs, x, duals)), np.empty((2, 8))
    expected = 5 if fault == "unvouched" else [*(p.unique for p in proofs), False].index(False)
    assert (expected == 8) == (fault == "none")
    assert judged(programs[0][:], penalties, x, duals, errors, vouched) == expected
    if fault not in ("nan", "bound"):
        assert_allclose(errors.T, [(p.primal_error, p.dual_error) for p in proofs], atol=1e-13)


def test_a_paths_solutions_are_ordinary_frozen_ones():
    solution = lasso_path(np.eye(2), [3, 1], penalties=[2])[0]
    for same in solution, copy.deepcopy(solution), pickle.loads(pickle.dumps(solution)):
        assert (type(same), type(same.certificate)) == (Solution, Certificate)
        assert (same.x.tolist(), same.certificate.face, same.weights.sum()) == ([1, 0], None, 2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        solution.penalty = 1
