"""Basis pursuit with a dense solution: a simplex method started from a guessed basis.

The work is done with unit columns, ``||y|| = 1`` and a largest weight of 1. Bounds are steep
slopes, so any basis is a valid start. Only promising columns join the tableau; the others are
priced when it is optimal. A recovered sparse signal is a very degenerate vertex, so the pivots see
a slightly perturbed ``y``, and the final basis is then solved for the true one.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dgetrf, dgetrs

from ..arrays import Floats, Ints
from ..jit import kernel
from ..kernels.pivoting import pivot, violators
from ..kernels.queries import scaled_columns
from ..program import Answer, Program

# Each attempt's perturbation and the distance at which a value is put on its knot, both relative
# to ||y||, and the slope outside the bounds relative to the largest weight.
ATTEMPTS = ((1e-8, 1e-10, 1e3), (1e-11, 1e-12, 1e5), (1e-13, 1e-14, 1e8))
WELL_CONDITIONED = 1e-6  # the least pivot of an acceptable guessed basis of unit columns
RANK = 1e-11  # below this distance from the others' span, a unit column is dependent

Solve = Callable[[Floats], Floats]


class _Scaled:
    """The program in normalised variables, and the pivoting state."""

    def __init__(self, program: Program) -> None:
        self.program, matrix = program, program.matrix
        self.x = program.nearest_zero()
        self.size = float(np.sqrt(program.y @ program.y) + matrix.norms @ np.abs(self.x)) or 1.0
        self.y = program.y / self.size
        self.scale = 1 / matrix.lengths
        self.unit = self.scale * self.size
        self.knots = np.empty((len(self.x), 3))
        self.knots.T[:] = program.low, self.x, program.high
        self.knots /= self.unit[:, None]
        self.heaviest = program.steepest()
        self.weights = program.weights * self.scale / self.heaviest
        self.unbounded = program.costless()

    def columns(self, places: Ints) -> Floats:
        return scaled_columns(self.program[:], places, self.scale)

    def misfit(self, x: Floats) -> Floats:
        return self.y - self.program.matrix.A @ (x * self.scale)

    def factor(self, order: Ints) -> tuple[Ints, Ints, Solve, Solve]:
        """A basis from ``order``, the rest, and solvers for the basis and for its transpose."""
        m = len(self.y)
        if len(order) >= m:
            lu, swaps, _ = dgetrf(self.columns(order[:m]).T, overwrite_a=True)
            if np.abs(lu.diagonal()).min() > WELL_CONDITIONED:
                return (
                    order[:m],
                    order[m:],
                    lambda b: dgetrs(lu, swaps, b, overwrite_b=True)[0],
                    lambda b: dgetrs(lu, swaps, b, trans=1)[0],
                )
        Q, R, chosen = qr(self.columns(order).T, mode="economic", pivoting=True)
        rank = int(np.sum(np.abs(R.diagonal()) > RANK))
        Q, R = Q[:, :rank], R[:rank, :rank]
        return (
            order[chosen[:rank]],
            order[np.sort(chosen[rank:])],
            lambda b: solve_triangular(R, Q.T @ b, check_finite=False),
            lambda b: Q @ solve_triangular(R, b, trans="T", check_finite=False),
        )

    def attempt(
        self,
        order: Ints,
        guess: Floats,
        lean: Floats,
        perturbation: float,
        snap: float,
        wall: float,
    ) -> tuple[Floats, Floats, Ints, Ints]:
        """Pivot from the first columns of ``order``. Return x, the dual, the basis and the rest."""
        first, rest, solve, solve_transposed = self.factor(order)
        n, rank, knots, A = len(guess), len(first), self.knots, self.program.matrix.A
        slopes = self.weights[:, None] * (-1.0, -1.0, 1.0, 1.0) + (-wall, 0.0, 0.0, wall)
        x = _nearest_knots(guess, knots, np.inf)
        x[first] = 0.0
        x[first] = solve(self.misfit(x))
        ramp = np.sqrt(np.arange(rank + 1.0, 1.0, -1.0) / (rank + 1))
        x[first] += perturbation * np.copysign(ramp, lean[first])

        # A free coordinate without cost never leaves the basis, so its row need not be updated.
        idle = self.unbounded[first]
        basic, nonbasic = first[~idle], rest[: 16 + (3 * (rank - np.count_nonzero(idle))) // 4]
        tableau = np.ascontiguousarray(solve(self.columns(nonbasic).T).T[:, ~idle])
        nonbasic, slope, pull = nonbasic.copy(), np.empty(len(basic)), np.zeros(n)
        position = np.full(n, rank)
        position[first] = np.arange(rank)

        def in_basis(vectors: Floats) -> Floats:
            """Rows of coefficients on the first basis, rewritten on the current one."""
            padded = np.zeros((*vectors.shape[:-1], rank + 1))
            padded[..., :rank] = vectors
            (left,) = (position[nonbasic] < rank).nonzero()
            return (
                padded[..., position[basic]] + padded[..., position[nonbasic[left]]] @ tableau[left]
            )

        while True:
            solved = pivot(tableau, basic, nonbasic, x, knots, slopes, slope)
            pull[first] = 0.0
            pull[basic], pull[nonbasic] = slope, tableau @ slope
            dual = solve_transposed(pull[first])
            outside = np.ones(n, bool)
            outside[first] = outside[basic] = outside[nonbasic] = False
            added = violators((dual @ A) * self.scale, outside, x, knots, slopes, slope)
            if not solved or len(added) == 0:
                break
            tableau = np.concatenate((tableau, in_basis(solve(self.columns(added).T).T)))
            nonbasic = np.concatenate((nonbasic, added))

        for _ in range(3 if idle.any() else 2):  # Iterative refinement, towards the true y.
            change = solve(self.misfit(x))
            x[basic] += in_basis(change)
            x[first[idle]] += change[idle]
        x = _nearest_knots(x, knots, snap)
        final = np.concatenate((first[idle], basic))
        outside[:] = True
        outside[final] = False
        return x, dual * self.heaviest, final, order[outside[order]]


@kernel
def _nearest_knots(values: Floats, knots: Floats, within: float) -> Floats:
    """Move each value to its nearest knot if that is ``within`` reach, and into its bounds."""
    moved = np.empty(len(values))
    for j in range(len(values)):
        moved[j], reach = min(max(values[j], knots[j, 0]), knots[j, 2]), within
        for knot in (1, 0, 2):
            if abs(values[j] - knots[j, knot]) < reach:
                moved[j], reach = knots[j, knot], abs(values[j] - knots[j, knot])
    return moved


def vertices(program: Program, x: Floats, dual: Floats) -> Iterator[Answer]:
    """From a rough ``x`` and ``dual``, yield ever more careful ones until the caller is content."""
    scaled = _Scaled(program)
    guess = x / scaled.unit
    pull = (dual @ program.matrix.A) * scaled.scale / scaled.heaviest
    firmness = _firmness(guess, pull, scaled.weights, scaled.knots)
    order = np.argsort(-firmness)
    order = order[((program.low < program.high) & (program.matrix.norms > 0))[order]]
    for settings in ATTEMPTS:
        guess, dual, basis, rest = scaled.attempt(order, guess, pull, *settings)
        x, order = guess * scaled.unit, np.concatenate((basis, rest))
        for knot, exact in enumerate((program.low, scaled.x, program.high)):
            np.copyto(x, exact, where=guess == scaled.knots[:, knot])
        yield x, dual, basis


@kernel
def _firmness(x: Floats, pull: Floats, weights: Floats, knots: Floats) -> Floats:
    """Rank for the basis: costless coordinates, interior ones, then those nearest to moving."""
    firmness = np.empty(len(x))
    for j in range(len(x)):
        low, zero, high = knots[j, 0], knots[j, 1], knots[j, 2]
        depth = min(x[j] - low, high - x[j], abs(x[j] - zero) if weights[j] > 0 else np.inf)
        up = pull[j] - (weights[j] if x[j] >= 0 else -weights[j]) if x[j] < high else -np.inf
        down = (weights[j] if x[j] > 0 else -weights[j]) - pull[j] if x[j] > low else -np.inf
        firmness[j] = (
            depth if depth > 0 else -np.exp(-max(up, down) / (weights[j] + abs(pull[j]) + 1e-300))
        )
    return firmness
