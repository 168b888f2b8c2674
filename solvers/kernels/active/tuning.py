"""The Lasso penalty at which the free coordinates meet a radius or the square-root condition.

While they stay free, the residual is ``r + penalty * d``, where ``r`` is what least squares on
their columns would leave, and ``d`` lies in their span. So its norm has a closed form.
"""

from math import inf, sqrt

from ...jit import inlined, kernel, step
from ..algebra.dense import copy, length
from ..algebra.factor import forward
from ..view import View
from .free_set import FreeSet, aim


@inlined
def _implied(radius: float, ratio: float, rest: float, rate: float) -> float:
    """Where ``hypot(rest, penalty * rate)`` is the radius, or else is ``penalty / ratio``.

    It is 0 if every penalty is too large, and infinite if every one is too small.
    """
    if radius > 0:
        return sqrt((radius - rest) * (radius + rest)) / rate if rest < radius else 0.0
    return ratio * rest / sqrt(1 - (ratio * rate) * (ratio * rate)) if ratio * rate < 1 else inf


@kernel
def implied_penalty(radius: float, ratio: float, rest: float, rate: float) -> float:
    return _implied(radius, ratio, rest, rate)


@step
def tuned_penalty(p: View, free: FreeSet, size: int) -> float:
    """`implied_penalty` for the free set, whose residual must be up to date."""
    aim(free, size, 0.0)
    copy(free.slope, size, free.direction)
    forward(free.factor, size, free.direction)
    whole, along = length(free.residual, p.m), length(free.pending, size)
    rest = sqrt(max(whole - along, 0.0) * (whole + along))
    return _implied(p.radius, p.ratio, rest, length(free.direction, size))
