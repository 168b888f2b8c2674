"""The two ends of the Lasso's path: the closest fit of all, and that by costless blocks alone."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from ..arrays import Numbers
from ..kernels.active.active_set import ROUNDING
from ..kernels.conditions import TOLERANCE
from ..solving import INFEASIBLE
from .conditions import Subdifferential, measure
from .problem import Problem, length
from .steps.fitting import STEPS, least_squares
from .steps.splitting import iterates

EXACT = 1e-12  # A fit that misses y by less, of ||y||, leaves no residual.


class OutOfReachError(Exception):
    """No x fits y as closely as asked. ``x`` is the closest fit, which is certified.

    Unless it misses ``clearly``, the problem is too near to feasible to be called infeasible.
    """

    def __init__(self, x: Numbers, clearly: bool) -> None:
        self.x, self.clearly = x, clearly


class Fit(NamedTuple):
    x: Numbers
    residual: Numbers
    certified: bool


def closest_fit(p: Problem, start: Numbers | None = None) -> Fit:
    """Least squares within the bounds, by the blocks of finite weight, from a ``start``."""
    start = p.zeros() if start is None else start
    fitting = replace(p.as_lasso(1.0), weights=np.where(p.weights < inf, 0.0, inf))
    if p.bounds is None:
        x, residual = least_squares(
            replace(p, y=p.residual(start)) if start.any() else p, p.weights < inf
        )
        x += start
        if not (p.weights < inf).any():
            return Fit(x, residual, True)
    else:
        for iterate in iterates(fitting, start, 0 * p.y, EXACT, STEPS):
            x, residual = iterate.x, iterate.dual
            if iterate.error <= EXACT * length(residual) or length(p.residual(x)) <= EXACT:
                break
    if length(p.residual(x)) <= 10 * EXACT:
        residual = 0 * residual
    return Fit(x, residual, measure(fitting, x, residual).error <= TOLERANCE)


def refuse_if_out_of_reach(p: Problem) -> None:
    fit = closest_fit(p)
    missed = length(fit.residual) - p.radius
    clearly = missed > (TOLERANCE if p.radius else INFEASIBLE)
    if fit.certified and (clearly or (missed > TOLERANCE and p.bounds is None)):
        raise OutOfReachError(fit.x, clearly)


def top_of_path(p: Problem) -> tuple[float, Fit]:
    """The least penalty at which only costless blocks move, and their fit."""
    rest, penalised = p.within_bounds(p.zeros()), p.weights > 0
    if p.bounds is None:
        fit = closest_fit(replace(p, weights=np.where(penalised, inf, 0.0)))
    else:
        low, high = (np.where(penalised, rest, side) for side in p.bounds)
        fit = closest_fit(replace(p, bounds=(low, high)))
    costless = replace(p, weights=np.zeros(p.blocks.count))
    pull = p.blocks.norms(Subdifferential(costless, rest).excess(p.A.adjoint(fit.residual)))
    moving = penalised & (pull > ROUNDING * length(fit.residual))
    return float((pull[moving] / p.weights[moving]).max(initial=0.0)), fit
