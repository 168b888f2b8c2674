"""The second engine: complex data, blocks, several right-hand sides and operators."""

from .engine import Path, max_penalty, solve
from .problem import Problem, checked_problem

__all__ = ["Path", "Problem", "checked_problem", "max_penalty", "solve"]
