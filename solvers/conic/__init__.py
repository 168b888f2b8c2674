"""The second engine: complex data, blocks, several right-hand sides and operators."""

from .engine import Path, max_penalty, solve
from .problem import Problem, checked_problem
from .stopping import Refutation, can_set_weights, for_weights, stopping

__all__ = [
    "Path",
    "Problem",
    "Refutation",
    "can_set_weights",
    "checked_problem",
    "for_weights",
    "max_penalty",
    "solve",
    "stopping",
]
