"""The lemmas' conditions against exact arithmetic, on instances that are full of equalities."""

from fractions import Fraction

import numpy as np
import pytest

import wl1lab
from wl1lab import analysis
from wl1lab.pipeline.trials.revisions import changes_since


def solved(gram, right):
    """Gauss-Jordan on fractions; None if the Gram matrix is singular."""
    rows = np.column_stack((gram, right))
    for j in range(len(rows)):
        if rows[j, j] == 0:
            return None
        pivot = rows[j] / rows[j, j]
        rows -= np.outer(rows[:, j], pivot)
        rows[j] = pivot
    return rows[:, -1]


def exactly(A, y, x, weights, with_t):
    used = (x != 0) | ((weights == 0) & with_t)
    A, y = A.astype(object) * Fraction(1), y.astype(object)
    columns, truth = A[:, used], x[used]
    estimate = solved(columns.T @ columns, y @ columns - (weights * np.sign(x))[used])
    if estimate is None:
        return False, False
    zeros = ((abs((y - columns @ estimate) @ A) < weights) | used).all()
    return zeros, (abs(estimate - truth) < 2 if with_t else estimate * truth > 0).all()


@pytest.mark.parametrize(("lemma", "with_t"), [(analysis.lemma2, False), (analysis.lemma3, True)])
def test_an_equality_fails_in_any_units(lemma, with_t):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(400):
        A, x = rng.choice([-1, 1], (5, 7)), rng.permutation([2, -2, 0, 0, 0, 0, 0])
        y, weights = A @ x + rng.integers(-1, 2, 5), rng.choice([0, 3, 3, 3, 6, 12], 7)
        a, b = 10 ** rng.uniform(-8, 8, 2)
        found = lemma(a * A, a * b * y, b * x, weights, penalty=a * a * b)
        assert (found.zeros, found.signs) == exactly(A, y, x, weights, with_t)
        outcomes.add((found.zeros, found.signs))
    assert len(outcomes) == 4


@pytest.mark.parametrize(
    ("matrix", "criteria", "touched"),
    [("rademacher", ["lemma"], True), ("gaussian", ["lemma"], False), ("rademacher", [], False)],
)
def test_older_verdicts_are_doubted_only_where_equalities_occur(matrix, criteria, touched):
    problem = {"n": 8, "k": 2, "m": 5, "noise_std": 0.1, "matrix": matrix}
    sweep = wl1lab.Sweep(seeds=1, problem=problem, algorithm="lasso", extra_criteria=criteria)
    stored = sweep.definition, sweep.definition.algorithms[0], sweep.cells[0]
    assert bool(changes_since({"version": "0.3.0"}, *stored)) == touched
