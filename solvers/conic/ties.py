"""Whether a minimiser is the only one, and which of several to return.

All minimisers share ``A x``, and in all of them a tight block of positive weight points along its
part of ``A^H u``. Only its length is open. So they are the minimisers of a real program, with one
non-negative unknown for each such block, which the first engine's test of ties can take.
"""

from functools import cached_property
from math import inf

import numpy as np

from ..arrays import Floats, Numbers
from ..certificate import NO_BASIS
from ..kernels.conditions import INDEPENDENT, TOLERANCE
from ..operators import Operator, random_entries, real_view
from ..program import Warmth, checked_program
from ..solving import best_answer
from .conditions import Measured
from .problem import FORMABLE, Problem, dot, length

LOST = 1e-5  # A random vector that shrinks to this, of one entry's size, had no null part.
NULL = 1e-10  # One whose image is this much shorter is a null vector.
PROBE_STEPS = 20_000
LIGHT = 1e-5  # With less weight, of the most that it could pull, a block's pull may point astray.


class Moves:
    """The ways in which the tight blocks may change."""

    def __init__(self, p: Problem, x: Numbers, dual: Numbers, measured: Measured) -> None:
        (tight,) = measured.tight.nonzero()
        self.problem, self.x, self.dual, self.tight = p, x, dual, tight
        self.rows, self.blocks = p.blocks.part(tight)
        self.norms, self.free = self.blocks.norms(x[self.rows]), p.weights[tight] == 0
        self.pull = measured.pull[self.rows]
        loose = int(self.blocks.counts @ self.free)
        self.unknowns = int(np.count_nonzero(~self.free)) + loose * p.width

    @cached_property
    def part(self) -> Operator:
        return self.problem.restricted(self.rows)

    def _directions(self) -> Numbers:
        """A unit vector in each block of positive weight, and zero in the others.

        It is the pull's, unless the block is `LIGHT`. Twin blocks have the same pull, while their
        parts of x may differ by enough to pass for independent.
        """
        p, along = self.problem, self.pull
        light = p.weights[self.tight] < LIGHT * length(self.dual) * p.lengths[self.tight]
        if light.any():
            light &= self.norms > 0
            along = self.blocks.times(along, ~light) + self.blocks.times(self.x[self.rows], light)
        return self.blocks.times(along, ~self.free / np.maximum(self.blocks.norms(along), 1e-300))

    def _real_columns(self, used: int) -> Floats:
        """The first rows of each real unknown's image: the lengths, then the free entries."""
        A, along = self.problem.A, self._directions()
        columns = A.columns(self.rows)[:used] if A.dense is None else A.dense[:used, self.rows]
        if self.problem.scalar:
            return columns
        images = self.blocks.images(columns, along).swapaxes(0, 1)
        if self.free.any():
            units = np.eye(self.problem.width).view(along.dtype)
            entries = columns.T[self.blocks.spread(self.free), None, :, None] * units[:, None]
            images = np.concatenate((images[~self.free], entries.reshape(-1, *images.shape[1:])))
        return real_view(images.reshape(len(images), -1)).T

    def _are_independent(self) -> bool:
        """Whether that is beyond doubt. What a few rows show, more rows cannot undo."""
        p, count = self.problem, self.unknowns
        few = (count + count // 8) // p.width + 8
        if count > p.width * len(p.y) or count * few * p.width > FORMABLE:
            return False
        columns = self._real_columns(few)
        least = INDEPENDENT * p.lengths[self.tight].max()
        try:
            np.linalg.cholesky(columns.T @ columns - least**2 * np.eye(count))
        except np.linalg.LinAlgError:
            return False
        return True

    @cached_property
    def probe(self) -> bool | None:
        """Whether every move changes ``A x``; None if conjugate gradients could not tell.

        They shrink a seeded random move to its part in the null space. In Craig's form, each step
        leaves it as short as any that the same products could.
        """
        p, blocks, along = self.problem, self.blocks, self._directions()
        factors, straight = 1 / p.lengths[self.tight], p.scalar or self.free.all()
        stretches = p.ratio * length(self.dual) >= 1 - TOLERANCE  # So may the residual's length.
        residual = self.dual / length(self.dual) if stretches else None

        def allowed(move: Numbers) -> Numbers:
            if not straight:
                radial = blocks.times(along, blocks.dots(along, move))
                move = radial + blocks.times(move, self.free)
            return move

        def forward(move: Numbers) -> Numbers:
            image = self.part.forward(blocks.times(move, factors))
            return image if residual is None else image - dot(residual, image) * residual

        def adjoint(image: Numbers) -> Numbers:
            return allowed(blocks.times(self.part.adjoint(image), factors))

        move = allowed(
            random_entries(np.random.default_rng(0), along.shape, np.iscomplexobj(along))
        )
        direction, earlier = 0 * move, inf
        for _ in range(min(20 + 4 * len(self.rows), PROBE_STEPS)):
            if (size := length(move)) <= LOST:
                return True
            image = forward(move)
            if (squares := dot(image, image)) <= (NULL * size) ** 2:
                return False
            direction *= squares / earlier
            direction += adjoint(image)
            move -= squares / dot(direction, direction) * direction
            earlier = squares
        return None

    def _are_two_sided(self) -> bool:
        """Whether each may also be made backwards."""
        p, x = self.problem, self.x[self.rows]
        if (
            p.bounds is not None
            and ((x == p.bounds[0][self.rows]) | (x == p.bounds[1][self.rows])).any()
        ):
            return False
        return bool((self.free | (self.norms > 0)).all())

    def _by_real_program(self) -> tuple[Numbers, bool | None]:
        """The minimiser of least norm, and whether it is the only one, by the real program."""
        p, blocks, x = self.problem, self.blocks, self.x.copy()
        values, x[self.rows] = x[self.rows], 0
        weights, y, bounds = p.weights[self.tight], p.residual(x), p.bounds
        if p.scalar:
            start = values
            limits = bounds and (bounds[0][self.rows], bounds[1][self.rows])
        else:
            along, loose = self._directions(), blocks.spread(self.free)
            turn = blocks.times(along, self.norms) - blocks.times(values, ~self.free)
            y = y + self.part.forward(turn)  # So the start fits as well as x does.
            start = np.concatenate((self.norms[~self.free], real_view(values[loose]).ravel()))
            weights = np.pad(weights[~self.free], (0, int(loose.sum()) * p.width))
            limits = np.where(weights > 0, 0.0, -inf), np.full(len(weights), inf)
        matrix, flat = self._real_columns(len(y)), real_view(y).ravel()
        program = checked_program(matrix, flat, weights, p.penalty, limits, None, p.radius, p.ratio)
        answer = start, real_view(self.dual).ravel(), NO_BASIS
        chosen, certificate = best_answer(program, iter([answer]), Warmth())
        if not certificate.optimal:
            return self.x, None
        if certificate.unique:
            return self.x, True
        if p.scalar:
            x[self.rows] = chosen
            return x, False
        sizes = np.zeros(len(self.tight))
        sizes[~self.free], entries = np.split(chosen, [np.count_nonzero(~self.free)])
        values = blocks.times(along, sizes)
        values[loose] = entries.view(x.dtype).reshape(values[loose].shape)
        x[self.rows] = values
        return x, False

    def are_plainly_none(self) -> bool:
        """Whether a quick test shows x to be the only minimiser."""
        p = self.problem
        if not len(self.tight):
            return True
        if p.radius and not self.dual.any():
            return False
        if p.stored and not p.ratio and self._are_independent():
            return True
        return self.probe is True

    def settled(self) -> tuple[Numbers, bool | None]:
        """The minimiser to return, and whether it is the only one; None if that cannot be told."""
        p, inside = self.problem, self.problem.radius and not self.dual.any()
        if max(self.unknowns, len(self.rows)) * len(p.y) * p.width <= FORMABLE:
            return self._by_real_program()
        if inside and length(p.residual(self.x)) < (1 - TOLERANCE) * p.radius:
            return self.x, False
        return self.x, False if self.probe is False and self._are_two_sided() else None
