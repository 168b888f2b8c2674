"""What a recovery algorithm returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..certificate import recertify
from ..equality import HALF
from ..jit import kernel
from ..program import Program
from ..solution import Solution, Status

WEIGHTS, CENTRE, SOLVED = range(3)  # the rows of each of `Recovery.steps`


@kernel
def rounded(x: Floats, centre: Floats) -> Floats:
    ones = np.empty(len(x))
    for j in range(len(x)):
        ones[j] = abs(centre[j] - (abs(x[j] - centre[j]) >= HALF))
    return ones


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
        return self.solution.x if self.centre is None else rounded(self.solution.x, self.centre)


@dataclass(slots=True)
class Trail(Sequence[Iteration]):
    """Solves kept as arrays. A sweep reads only those, so an `Iteration` is built on demand.

    A solve is one of the ``solutions``, by number, or else was certified, as the only minimiser,
    with the dual vector at the start of its row of ``memos``. The program must not change.
    """

    program: Program
    binary: bool
    steps: Floats
    memos: Floats
    solutions: dict[int, Solution]

    def __len__(self) -> int:
        return len(self.steps)

    def posed(self, number: int) -> Program:
        """The program of a solve. See `reweighting` for the binary one."""
        weights, centre, _ = self.steps[number]
        if self.binary:
            return self.program._replace(linear=weights * (1 - 2 * centre))
        return self.program.weighted(weights)

    def __getitem__(self, index: Any) -> Any:
        numbers = range(len(self))[index]
        if isinstance(numbers, range):
            return tuple(map(self.__getitem__, numbers))
        weights, centre, x = self.steps[numbers]
        if (solution := self.solutions.get(numbers)) is None:
            program = self.posed(numbers)._replace(memo=self.memos[numbers])
            dual = program.memo[: len(program.y)].copy()
            certificate = recertify(program, x, dual, unique=True)
            penalty = program.stated_penalty(dual)
            solution = Solution(x, Status.OPTIMAL, certificate, weights, penalty)
        return Iteration(weights, solution, centre if self.binary else None)

    def estimate(self) -> Floats:
        x = self.steps[-1, SOLVED]
        return rounded(x, self.steps[-1, CENTRE]) if self.binary else x


@dataclass(frozen=True, slots=True)
class Recovery:
    """An algorithm's estimate ``x``, and the weighted solves that led to it, if any.

    Attributes
    ----------
    x
        The estimate.
    iterations
        An `Iteration` for each convex solve, in order.
    """

    x: Floats
    iterations: Sequence[Iteration] = ()

    @classmethod
    def of(cls, solution: Solution) -> Self:
        """The recovery that consists of one solve."""
        return cls(solution.x, (Iteration(solution.weights, solution),))

    @property
    def status(self) -> Status | None:
        """The last solve's status, as a failure ends the algorithm; None without a solve."""
        if self._ends_plainly():
            return Status.OPTIMAL
        return self.iterations[-1].solution.status if self.iterations else None

    @property
    def tied(self) -> bool:
        """Whether the last solve had more than one minimiser; False without a solve."""
        solves = self.iterations
        return not self._ends_plainly() and bool(solves) and solves[-1].solution.tied

    @property
    def penalty(self) -> float:
        """The last solve's `Solution.penalty`, and NaN without a solve."""
        solves = self.iterations
        if type(solves) is Trail and not solves.program.radius:
            return solves.program.penalty
        return solves[-1].solution.penalty if solves else np.nan

    def _ends_plainly(self) -> bool:
        """Whether the last solve is known, without building it, to have found the one minimiser."""
        solves = self.iterations
        return type(solves) is Trail and len(solves) - 1 not in solves.solutions

    @property
    def binary(self) -> bool:
        """Whether the solves had centres."""
        solves = self.iterations
        return (
            solves.binary
            if type(solves) is Trail
            else bool(solves) and solves[0].centre is not None
        )

    @property
    def steps(self) -> Floats:
        """Each solve's weights, centre (zero for a real signal) and solution, in one array.

        It is only for one real vector without blocks; `iterations` serves any.
        """
        if type(self.iterations) is Trail:
            return self.iterations.steps
        steps = np.zeros((len(self.iterations), 3, len(self.x)))
        for rows, solve in zip(steps, self.iterations, strict=True):
            rows[WEIGHTS], rows[SOLVED] = solve.weights, solve.solution.x
            if solve.centre is not None:
                rows[CENTRE] = solve.centre
        return steps
