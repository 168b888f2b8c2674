"""The one loop of all reweighted algorithms, and the weight rules that several models share.

A *model* says what one weighted solve means. A *rule* is a generator: it yields weights, is sent
the sizes of the entries that they produced, and returns when it has converged.
"""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import count
from typing import Protocol, Self

import numpy as np

from .arrays import Floats
from .convex import Solution, Status
from .program import checked_count

Rule = Generator[Floats, Floats, None]


@dataclass(frozen=True, slots=True)
class Iteration:
    """One weighted solve.

    Attributes
    ----------
    weights
        The weights that it used.
    solution
        The convex problem's own solution, in terms of the signal, with its certificate.
    centre
        For a binary signal, the guess whose errors the weights penalise.
    """

    weights: Floats
    solution: Solution
    centre: Floats | None = None

    @property
    def estimate(self) -> Floats:
        """The estimate of the signal after this solve, rounded if the signal is binary."""
        x, centre = self.solution.x, self.centre
        return x if centre is None else np.abs(centre - (np.abs(x - centre) >= 0.5))


@dataclass(frozen=True, slots=True)
class Recovery:
    """An algorithm's estimate ``x``, and the weighted solves that led to it, if any."""

    x: Floats
    iterations: tuple[Iteration, ...] = ()

    @classmethod
    def of(cls, solution: Solution, weights: Floats) -> Self:
        """The recovery that consists of one solve."""
        return cls(solution.x, (Iteration(weights, solution),))

    @property
    def status(self) -> Status | None:
        """The last solve's status, as only the last can have failed; None without a solve."""
        return self.iterations[-1].solution.status if self.iterations else None


class Model(Protocol):
    def solve(self, weights: Floats) -> tuple[Iteration, Floats]:
        """Solve with these weights; also give the sizes of the entries that they penalise."""


def reweight(model: Model, rule: Rule, max_solves: int) -> Recovery:
    """Alternate solves and weight updates, each solve starting from the one before."""
    limit, iterations = checked_count("max_solves", max_solves), []
    weights = next(rule)
    while True:
        iteration, sizes = model.solve(weights)
        iterations.append(iteration)
        if len(iterations) == limit or iteration.solution.status is not Status.OPTIMAL:
            break
        try:
            weights = rule.send(sizes)
        except StopIteration:
            break
    return Recovery(iteration.estimate, tuple(iterations))


def fixed_rule(weights: Floats) -> Rule:
    yield weights


def inverse_rule(n: int, p: float, rho: float | None, noise_std: float) -> Rule:
    """Zhang et al.'s (36), scaled to a largest weight of 1."""
    sizes = yield np.ones(n)
    for solves in count(1):
        offset = max(2.0 ** (1 - solves), noise_std, 2.0**-8) if rho is None else rho
        ratios = (sizes[sizes.argmin()] + offset) / (sizes + offset)
        sizes = yield ratios ** (1 - p) if p else ratios


def jump_rule(n: int, m: int) -> Rule:
    """Zero weight above the first significant jump in the sorted sizes."""
    sizes = yield np.ones(n)
    for solves in count(1):
        ordered = np.sort(sizes)
        jumps = ordered[1:] - ordered[:-1] > 7 * ordered[-1] / (m * min(solves, 6))
        undetected = sizes <= ordered[jumps.argmax() if n > 1 else 0]
        sizes = yield undetected.astype(np.float64)
        if n - np.count_nonzero(undetected) > m:
            return


def energy_rule(n: int) -> Rule:
    """Weight 1/2 on the entries that hold 0.99 of the norm, and 0 on those that did before too."""
    sizes = yield np.ones(n)
    earlier = np.zeros(n, bool)
    while True:
        order = (-sizes).argsort(kind="stable")
        energy = (sizes[order] ** 2).cumsum()
        support = np.zeros(n, bool)
        support[order[: energy.searchsorted(0.99**2 * energy[-1]) + (energy[-1] > 0)]] = True
        latest = yield 1 - 0.5 * support - 0.5 * (support & earlier)
        change = latest - sizes
        if change @ change <= 1e-3**2 * energy[-1]:
            return
        sizes, earlier = latest, support
