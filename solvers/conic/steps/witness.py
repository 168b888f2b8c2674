"""The search for a dual vector that proves a given solution of ``A x = y`` the cheapest.

It needs a ``u`` with ``A^H u`` in the subdifferential at x, which depends on x's directions and not
on its sizes. Nonlinear conjugate gradients minimise the squared distance from that set, made
smaller by a margin so that the inequalities hold early. The equations are then solved alone.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from ...arrays import Numbers
from ...operators import Operator
from ..conditions import Subdifferential
from ..problem import Problem, dot, length
from .fitting import STEPS, fit

MARGIN, NARROWING, LEAST_MARGIN = 0.1, 0.2, 1e-6  # of the weights
STRAIGHT = 0.05  # A line search ends at this share of the first slope.
TRIES = 30
FEW, RIDGE = 200, 1e-12  # So many real columns, if stored, are sooner factorised; with this added.
LIGHT, LIGHTEST = 0.25, 1e-5  # Between these, a smaller weight has its equation solved more finely.


class Witness(NamedTuple):
    """A search's last dual vector, and whether it showed that x is, or is not, a minimiser."""

    dual: Numbers
    proves: bool
    refutes: bool


def line_minimum(slope_at: Callable[[float], float], slope: float, step: float) -> float:
    """Minimise a convex function roughly, from its negative ``slope`` at 0 and a first ``step``.

    The step returned is the last that was tried.
    """
    low, falling, high, rising = 0.0, slope, inf, 0.0
    for attempt in range(TRIES):
        if abs(found := slope_at(step)) <= -STRAIGHT * slope or attempt == TRIES - 1:
            break
        if found > 0:
            high, rising = step, found
        else:
            low, falling = step, found
        if high == inf:
            step *= slope / min(slope - found, 0.1 * slope)
        else:
            share = falling / (falling - rising)
            step = low + (high - low) * (share if attempt < 2 else min(max(share, 0.2), 0.8))
    return step


class _Descent:
    """Polak and Ribiere's method on ``||excess(A^H u)||^2 / 2``."""

    def __init__(self, p: Problem, x: Numbers, dual: Numbers, margin: float) -> None:
        self.A, self.set, self.dual = p.A, Subdifferential(p, x, margin), dual.copy()
        self.pull = p.A.adjoint(dual) if dual.any() else p.zeros()
        self.excess = self.set.excess(self.pull)
        self.gradient = p.A.forward(self.excess)
        self.direction, self.step = -self.gradient, 1.0

    def advance(self) -> None:
        start, change, earlier = self.pull, self.A.adjoint(self.direction), self.gradient

        def slope_at(step: float) -> float:
            self.pull = step * change
            self.pull += start
            self.excess = self.set.excess(self.pull)
            return dot(self.excess, change)

        self.step = line_minimum(slope_at, dot(earlier, self.direction), self.step)
        self.dual += self.step * self.direction
        self.gradient = gradient = self.A.forward(self.excess)
        memory = max(dot(gradient, gradient - earlier) / dot(earlier, earlier), 0.0)
        self.direction = memory * self.direction - gradient
        if dot(self.direction, gradient) >= 0:
            self.direction = -gradient


def _meet(part: Operator, dual: Numbers, missed: Numbers, goal: float) -> None:
    """Add to ``dual``, in place, what raises ``A^H u`` on these columns by ``missed``."""
    if part.dense is not None and 0 < len(missed) * (2 if part.is_complex else 1) <= FEW:
        gram = part.dense.conj().T @ part.dense + RIDGE * np.eye(len(missed))
        change = part.forward(np.linalg.solve(gram, missed))
        dual += change
        missed = missed - part.adjoint(change)
    fit(part.adjoint, part.forward, dual, missed, goal, STEPS)


def find_witness(p: Problem, x: Numbers, dual: Numbers, accuracy: float, steps: int) -> Witness:
    """Search from ``dual`` for so many steps. ``accuracy`` is that of the equations, each."""
    exact, margin = Subdifferential(p, x), MARGIN
    equal = exact.least == exact.most if p.scalar else exact.radii == 0
    rows, _ = p.blocks.part(equal.nonzero()[0])
    part, lightest = p.restricted(rows), p.weights.min(initial=1.0, where=~equal & (p.weights > 0))
    # The certificate measures each equation against its own weight, which reweighting makes small.
    least = max(p.weights.min(initial=LIGHT, where=equal & (p.weights > 0)), LIGHTEST)
    aim = accuracy * least / LIGHT * len(rows) ** 0.5 / 4
    search, caution = _Descent(p, x, dual, margin), 1.0
    for _ in range(steps):
        distance, slope = length(search.excess), length(search.gradient)
        near = max(caution * margin * lightest, accuracy)
        if distance**2 <= near**2 * len(p.y) and p.blocks.norms(search.excess).max() <= near:
            dual, missed = search.dual.copy(), -search.excess[rows]
            _meet(part, dual, missed, aim)
            if exact.outside(p.A.adjoint(dual)).max() <= 4 * accuracy:
                return Witness(dual, True, False)
            caution /= 3
        if slope <= margin * distance:  # Nearly a null vector of A: too wide a margin, or no proof.
            if margin <= LEAST_MARGIN or _descends(p, x, exact, search):
                return Witness(search.dual, False, True)
            margin *= NARROWING
            search = _Descent(p, x, search.dual, margin)
        else:
            search.advance()
    return Witness(search.dual, False, False)


def _descends(p: Problem, x: Numbers, exact: Subdifferential, search: _Descent) -> bool:
    """Whether the cost falls along the excess, by more than its misfit is likely to explain."""
    norms = p.blocks.norms(search.excess)
    rate = dot(exact.centre, search.excess) + float(exact.radii[norms > 0] @ norms[norms > 0])
    return rate < -length(search.gradient) * length(search.dual)
