"""The cvxpy back end: a general-purpose solve, which Newton's method polishes to exact zeros."""

import warnings
from collections.abc import Iterator
from math import inf, sqrt
from typing import Any

import cvxpy
import numpy as np

from ..backends.reference import CLARABEL
from ..operators import real_view
from .ends import refuse_if_out_of_reach
from .problem import Answer, Problem
from .stages import polished

cp: Any = cvxpy  # cvxpy's atoms carry no usable annotations.


def _solved(p: Problem) -> Answer | None:
    """In real unknowns: a row of x or y holds its columns, with the parts of each side by side."""
    (allowed,) = (p.weights < inf).nonzero()
    rows, blocks = p.blocks.part(allowed)
    if not len(rows):
        return None
    A, y, z = p.A.columns(rows), real_view(p.y), cp.Variable((len(rows), p.width))
    misfit, rules, cost = y - A.real @ z, [], 0
    if p.A.is_complex:
        misfit -= A.imag @ z @ np.kron(np.eye(p.width // 2), [[0, 1], [-1, 0]])
    starts = blocks.counts.cumsum() - blocks.counts
    for size in np.unique(blocks.counts):
        alike = blocks.counts == size
        places = (starts[alike, None] + np.arange(size)).ravel()
        stacked = cp.reshape(z[places], (np.count_nonzero(alike), size * p.width), order="C")
        cost += p.weights[allowed][alike] @ cp.norm(stacked, 2, axis=1)
    if not p.interpolates:
        residual = cp.Variable(y.shape)
        misfit -= (sqrt(p.penalty) or 1.0) * residual
        if p.radius:
            rules.append(cp.norm(residual, "fro") <= p.radius)
        else:
            cost += cp.norm(residual, "fro") / p.ratio if p.ratio else cp.sum_squares(residual) / 2
    with warnings.catch_warnings(action="ignore"):  # The certificate judges accuracy.
        try:
            cp.Problem(cp.Minimize(cost), [fits := misfit == 0, *rules]).solve(**CLARABEL)
        except (cp.SolverError, ValueError):
            return None
    if z.value is None:
        return None
    x = p.zeros()
    x[rows] = np.ascontiguousarray(z.value).view(x.dtype).reshape(x[rows].shape)
    return x, np.ascontiguousarray(fits.dual_value).view(x.dtype).reshape(p.y.shape)


def answers(p: Problem) -> Iterator[Answer]:
    if (start := _solved(p)) is None and not (p.penalty or p.ratio):
        refuse_if_out_of_reach(p)
    yield from polished(p, start or (p.zeros(), 0 * p.y))
