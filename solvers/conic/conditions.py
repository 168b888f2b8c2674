"""The optimality conditions of `certificate`, for blocks, from the problem's data alone.

The subdifferential of ``w ||x||`` is the point ``w x / ||x||`` or, at zero, the ball of radius w.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Numbers
from ..kernels.block_path import measure_blocks
from ..kernels.conditions import LARGEST_DUAL, ROUNDING_SHARE, TOLERANCE
from ..operators import Product, real_view
from .blocks import TINY
from .problem import Problem, length


class Subdifferential:
    """That of the cost and the bounds at ``x``. With a ``margin``, its balls are that much less."""

    def __init__(self, problem: Problem, x: Numbers, margin: float = 0.0) -> None:
        self.blocks, self.scalar, weights = problem.blocks, problem.scalar, problem.weights
        norms = self.blocks.norms(x)
        (moved,) = norms.nonzero()
        self.radii = (1 - margin) * weights
        self.radii[moved] = 0.0
        slopes = np.zeros(len(norms))
        slopes[moved] = np.where(weights[moved] < inf, weights[moved], np.nan) / norms[moved]
        self.centre = self.blocks.times(x, slopes)
        if self.scalar:
            self.least, self.most = self.centre - self.radii, self.centre + self.radii
        if problem.bounds is not None:
            self.least[x == problem.bounds[0]] = -inf
            self.most[x == problem.bounds[1]] = inf

    def excess(self, pull: Numbers) -> Numbers:
        """``pull`` less its projection on the set."""
        if self.scalar:
            nearest = np.maximum(pull, self.least)
            return np.subtract(pull, np.minimum(nearest, self.most, out=nearest), out=nearest)
        return self.blocks.shrunk(pull - self.centre, self.radii)

    def outside(self, pull: Numbers) -> Floats:
        """Each block's distance from the set; negative within it."""
        if self.scalar:
            return np.asarray(np.maximum(self.least - pull, pull - self.most))
        return self.blocks.norms(pull - self.centre) - self.radii


class Measured(NamedTuple):
    """The errors of a `Certificate`, ``A^H u``, and the blocks whose condition is tight."""

    primal_error: float
    dual_error: float
    pull: Numbers
    tight: Bools

    @property
    def error(self) -> float:
        return max(self.primal_error, self.dual_error)


def _primal_error(p: Problem, x: Numbers, dual: Numbers) -> float:
    residual, scale, size = p.residual(x), length(p.y), length(dual)
    if p.bounds is not None:
        if (p.within_bounds(x) != x).any():
            return inf
        scale += length(p.lengths * x * ((x == p.bounds[0]) | (x == p.bounds[1])))
    penalty, spare = p.penalty, 0.0
    if p.ratio:
        penalty = p.ratio * length(residual)
    elif p.radius:
        penalty, spare = (p.radius / size, 0.0) if size else (0.0, p.radius)
    return max(length(residual - penalty * dual) - spare, 0.0) / (scale + penalty * size + TINY)


def measure(p: Problem, x: Numbers, dual: Numbers) -> Measured:
    """Check the conditions at ``x``, with ``dual`` as the witness."""
    pull, size = p.A.adjoint(dual), length(dual)
    counted = size if p.penalty or p.ratio else min(size, LARGEST_DUAL * p.steepest())
    scales = np.where(p.weights < inf, p.weights, 0.0) + ROUNDING_SHARE * counted * p.lengths
    outside = Subdifferential(p, x).outside(pull) / (scales + TINY)
    errors = _primal_error(p, x, dual), max(float(outside.max()), p.ratio * size - 1, 0.0)
    primal_error, dual_error = (error if error < inf else inf for error in errors)
    return Measured(primal_error, dual_error, pull, outside >= -TOLERANCE)


class MeasuredRun(NamedTuple):
    """As `Measured`, with a row for each answer; and each block's norm in x and in ``A^H u``."""

    primal_errors: Floats
    dual_errors: Floats
    pulls: Numbers
    tight: Bools
    norms: Floats
    sizes: Floats

    def of(self, i: int) -> Measured:
        errors = float(self.primal_errors[i]), float(self.dual_errors[i])
        return Measured(*errors, self.pulls[i], self.tight[i])


def each(product: Product, stack: Numbers) -> Numbers:
    """A product with every array of a stack, in one pass over the matrix."""
    images = product(stack.swapaxes(0, 1).reshape(stack.shape[1], -1))
    return np.ascontiguousarray(images.reshape(-1, len(stack), *stack.shape[2:]).swapaxes(0, 1))


def measure_run(
    p: Problem, penalties: Floats, xs: Numbers, duals: Numbers, residuals: Numbers
) -> MeasuredRun:
    """`measure` for stacks of answers to Lassos without bounds, given their ``y - A x``."""
    count, n, pulls = len(xs), p.blocks.n, each(p.A.adjoint, duals)
    x, pull = (real_view(stack).reshape(count, n, -1) for stack in (xs, pulls))
    norms, sizes = np.zeros((2, count, p.blocks.count))
    labels = p.blocks.spread(np.arange(p.blocks.count))
    outside = measure_blocks(labels, p.weights, x, pull, norms, sizes)
    flat = duals.reshape(count, -1)
    lengths = np.linalg.norm(flat, axis=1)
    finite = np.where(p.weights < inf, p.weights, 0.0)
    outside /= finite + TINY + ROUNDING_SHARE * lengths[:, None] * p.lengths
    misfits = np.linalg.norm(residuals.reshape(count, -1) - penalties[:, None] * flat, axis=1)
    errors = misfits / (length(p.y) + penalties * lengths + TINY), outside.max(1, initial=0.0)
    return MeasuredRun(*errors, pulls, outside >= -TOLERANCE, norms, sizes)
