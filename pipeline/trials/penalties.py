"""The rules that choose a trial's penalty. To add one, list it in a table at the end."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wl1lab import solvers
from wl1lab.analysis import meaning
from wl1lab.solvers.internal import checked_operator

from ..problems.instances import Floats, Numbers
from ..validation import POSITIVE, REQUIRED, number

# What a method or a rule may support, beyond one real vector and a formed matrix.
EVERYTHING = frozenset({"complex", "blocks", "vectors", "operators"})
FORMED = EVERYTHING - {"operators"}


class Situation(NamedTuple):
    """``how`` holds the solves' bounds, back end and blocks.

    ``unit_penalty(phi)`` is Zhang's (19) for this matrix and these weights, at a noise of 1.
    ``tuned()`` is the penalty of least predicted error in this cell.
    ``tops`` holds the largest penalties that trials on this instance have found, to share.
    """

    A: Any
    y: Numbers
    x: Numbers
    weights: Floats | None
    noise_std: float
    how: dict[str, Any]
    unit_penalty: Callable[[float], float]
    tuned: Callable[[], float]
    tops: dict[Any, float]


@dataclass(frozen=True)
class PenaltyRule:
    """``value(situation, **options)`` is the penalty.

    Attributes
    ----------
    options
        Each one's type and default. A list of values is swept.
    from_noise
        Whether it is proportional to the noise, and so stands for basis pursuit without any.
    for_one_size
        Whether it suits only nonzeros of one size, and is the default for no others.
    knows_signal
        Whether it reads the true x, which is then said wherever its results are shown.
    supports
        As for a `Method`.
    """

    value: Callable[..., float]
    options: Mapping[str, tuple[Any, Any]]
    from_noise: bool = False
    for_one_size: bool = False
    knows_signal: bool = False
    supports: Set[str] = frozenset()


def _largest(at: Situation) -> float:
    """It is zero if the free columns leave nothing to explain, and then any penalty will do."""
    key = at.weights is not None and at.weights.tobytes(), repr(at.how)
    if key not in at.tops:
        blocks, bounds = at.how.get("blocks"), at.how["bounds"]
        at.tops[key] = solvers.max_penalty(at.A, at.y, at.weights, blocks=blocks, bounds=bounds)
    return at.tops[key] or 1.0


def _largest_for_root(at: Situation) -> float:
    """The square-root Lasso has the Lasso's solution if its penalty is that over the residual."""
    penalty = _largest(at)
    x = solvers.weighted_lasso(at.A, at.y, at.weights, penalty=penalty, **at.how).x
    return penalty / (float(np.linalg.norm(at.y - checked_operator(at.A) @ x)) or 1.0)


def _cross_validated(at: Situation, folds: int) -> float:
    return solvers.cross_validated_penalty(at.A, at.y, at.weights, folds=folds, **at.how)


def _least_error(at: Situation) -> float:
    return solvers.least_error_penalty(at.A, at.y, at.x, at.weights, **at.how)


SHARE = {"share": (number(gt=0, le=1), REQUIRED)}
# In each table, the first is the default.
LASSO_RULES = {
    "theory": PenaltyRule(
        lambda at, phi: at.noise_std * at.unit_penalty(phi),
        {"phi": (POSITIVE, 9.0)},
        from_noise=True,
        for_one_size=True,
        supports=EVERYTHING,
    ),
    "max": PenaltyRule(lambda at, share: share * _largest(at), SHARE, supports=EVERYTHING),
    "cv": PenaltyRule(
        _cross_validated, {"folds": (number(int, ge=2, le=1000), 5)}, supports=FORMED
    ),
    "least_error": PenaltyRule(_least_error, {}, knows_signal=True, supports=FORMED),
    meaning.TUNED: PenaltyRule(lambda at: at.tuned(), {}),
}
ROOT_LASSO_RULES = {
    "theory": PenaltyRule(
        lambda at, phi: at.unit_penalty(phi) / len(at.y) ** 0.5,
        {"phi": (POSITIVE, 1.0)},
        supports=EVERYTHING,
    ),
    "max": PenaltyRule(lambda at, share: share * _largest_for_root(at), SHARE, supports=EVERYTHING),
}
