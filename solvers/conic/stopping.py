"""When a solve on an operator may stop short of its certificate.

Past the threshold, real basis pursuit has as many nonzeros as rows, and products alone reach it
only slowly. Two callers need less. A reweighted algorithm needs only the next weights, and a trial
needs only a proof that the minimiser is not its signal. Such a solve is still ``uncertified``.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

import numpy as np

from ..arrays import Numbers
from ..kernels.conditions import TOLERANCE
from ..solution import Solution, Status
from .conditions import Measured, Subdifferential
from .ends import closest_fit
from .problem import Answer, Problem, dot, in_units, length

ROUGH = 1e-4  # the largest errors in the certificate of an answer that is put to any use
EXACT_RECOVERY = 1e-4  # A tolerance up to this stands for recovery without error.
QUICK = 2**20  # With no more entries in A, the exact answer costs little.
CROWDED = 0.9  # nonzeros, of m

Rule = Callable[[Problem, Answer, Measured], bool]

_rule: ContextVar[Rule | None] = ContextVar("rule", default=None)


@contextmanager
def under(rule: Rule) -> Iterator[None]:
    """Within it, basis pursuit ends at the first `ROUGH` answer that the ``rule`` accepts."""
    token = _rule.set(rule)
    try:
        yield
    finally:
        _rule.reset(token)


def may_stop(p: Problem, answer: Answer, measured: Measured) -> bool:
    rule, (m, n) = _rule.get(), p.A.shape
    if rule is None or p.stored or m * n <= QUICK or not p.interpolates:
        return False
    return measured.error <= ROUGH and rule(p, answer, measured)


def is_crowded(p: Problem, x: Numbers) -> bool:
    """Whether ``x`` shows a problem that products alone will not finish."""
    return p.scalar and not p.formable and int(np.count_nonzero(x)) >= CROWDED * len(p.y)


def for_weights(p: Problem, answer: Answer, measured: Measured) -> bool:
    """The rule for a solve that only sets the next one's weights."""
    return is_crowded(p, answer[0])


def can_set_weights(solution: Solution) -> bool:
    """Whether a reweighted algorithm may go on from a solve of the second engine."""
    errors = solution.certificate.primal_error, solution.certificate.dual_error
    rough = solution.status is Status.UNCERTIFIED and max(errors) <= ROUGH
    return rough or solution.status is Status.OPTIMAL


class Refutation:
    """The rule that accepts a proof that basis pursuit misses ``signal`` by every tolerance.

    Let z be feasible, u any dual vector, and d the distance of ``A^H u`` from the subdifferential
    at the signal s. By convexity, every minimiser is at least

        (cost(s) + <u, y - A s> - cost(z)) / d

    from s. For `EXACT_RECOVERY` it is enough that this is positive, and that the answer itself is
    well outside the tolerance. A tolerance of 0 asks for the signs of an s with ``A s = y``.
    ``x`` is the latest answer accepted.
    """

    def __init__(self, signal: Numbers, tolerances: Sequence[float]) -> None:
        self.signal, self.tolerance, self.signs = signal, max(tolerances), min(tolerances) == 0
        self.x: Numbers | None = None

    def __call__(self, p: Problem, answer: Answer, measured: Measured) -> bool:
        (x, dual), signal, size = answer, self.signal, length(self.signal)
        if length(x - signal) <= size * max(self.tolerance, 2 * EXACT_RECOVERY):
            return False
        if self.signs and length(p.residual(signal)) > TOLERANCE * length(p.y):
            return False
        allowed = p.within_bounds(p.blocks.times(signal, p.weights < inf))
        outside, unexplained = length(signal - allowed), p.residual(allowed)
        exact = self.tolerance <= EXACT_RECOVERY and length(unexplained) <= TOLERANCE * length(p.y)
        needed = 0.0 if exact else size * max(self.tolerance, EXACT_RECOVERY) + outside
        if outside <= size * max(self.tolerance, EXACT_RECOVERY):
            slope = length(Subdifferential(p, allowed).excess(measured.pull))
            bar = p.cost(allowed) + dot(dual, unexplained) - needed * slope
            bar -= TOLERANCE * (p.cost(allowed) + length(dual) * length(p.y))
            if p.cost(x) >= bar or _feasible_cost(p, x) >= bar:
                return False
        self.x = x
        return True


def _feasible_cost(p: Problem, x: Numbers) -> float:
    """The cost of a point near ``x`` that has ``A x = y``; infinite if none was found."""
    units = in_units(p)
    fit = closest_fit(units.problem, units.inward(x))
    return inf if fit.residual.any() else p.cost(p.blocks.times(fit.x, units.primal))
