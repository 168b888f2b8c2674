"""The second engine's path, against single solves and the conditions written out."""

import conic
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wl1lab.solvers import lasso_path, max_penalty
from wl1lab.solvers.conic import conditions, path
from wl1lab.solvers.conic.problem import checked_problem

LASSOS = st.integers(0, 10**6).map(lambda seed: conic.case(*conic.drawn(seed)[:-1], "penalty"))


def followed(case, shares):
    top = max_penalty(case.A, case.y, case.weights, blocks=case.labels) or 1.0
    return lasso_path(case.A, case.y, case.weights, penalties=top * shares, blocks=case.labels)


@settings(max_examples=40)
@given(LASSOS)
def test_each_point_is_that_of_a_single_solve_and_has_its_ties(case):
    solutions = followed(case, np.r_[2, 0.3, 0.3, np.geomspace(1, 0.01, 9)])
    assert all(each.status == "optimal" and case.violation(each) < 3e-9 for each in solutions)
    for each in solutions[2::3]:
        alone = case._replace(level=each.penalty).solve()
        assert each.tied == alone.tied
        assert_allclose(each.x, alone.x, atol=1e-6)


@pytest.mark.parametrize(
    ("field", "layout", "columns"),
    [("complex", "single", 1), ("real", "labels", 1), ("complex y", "pairs", 2)],
)
def test_it_reaches_tiny_penalties_without_solving_afresh(field, layout, columns, monkeypatch):
    case = conic.case(1, 20, 60, "gaussian", "ones", field, layout, columns, "penalty")
    y = np.random.default_rng(0).standard_normal((*case.y.shape, 2)) @ [1, 1j]
    case, solve, calls = case._replace(y=y.real if field == "real" else y), path.solve, []
    monkeypatch.setattr(path, "solve", lambda *given: calls.append(1) or solve(*given))
    solutions = followed(case, np.geomspace(1, 1e-8, 50))
    assert len(calls) == 1
    assert all(each.certificate.unique and case.violation(each) < 3e-9 for each in solutions)


@settings(max_examples=40)
@given(LASSOS)
def test_a_run_of_wrong_answers_is_measured_as_each_is_alone(case):
    p = checked_problem(case.A, case.y, case.weights, case.labels)
    rng, penalties, xs = np.random.default_rng(0), np.array([2.0, 0.1]), np.stack([p.zeros()] * 2)
    for x in xs:
        x += rng.standard_normal((*x.shape, 2)) @ [1, 1j if x.dtype == complex else 0]
        x[:] = p.blocks.times(x, (rng.random(p.blocks.count) < 0.5) & (p.weights < np.inf))
    duals, residuals = p.y + rng.random((2, *p.y.shape)), np.stack([p.residual(x) for x in xs])
    run = conditions.measure_run(p, penalties, xs, duals, residuals)
    for i, penalty in enumerate(penalties):
        alone = conditions.measure(p.as_lasso(penalty), xs[i], duals[i])
        assert_allclose(run.of(i)[:2], alone[:2], rtol=1e-9)
        assert_array_equal(run.tight[i], alone.tight)
