"""What the pipeline needs of the solvers, and users do not."""

from .equality import HALF
from .jit import before_compiling, exact_kernel, exact_step
from .methods.reweighting import ROOM, Enquiry, Recipe
from .methods.series import Series
from .operators import Operator, checked_operator, is_plain
from .program import (
    Matrix,
    Unchanging,
    Warmth,
    checked_matrix,
    number_array,
    real_array,
)

__all__ = [
    "HALF",
    "ROOM",
    "Enquiry",
    "Matrix",
    "Operator",
    "Recipe",
    "Series",
    "Unchanging",
    "Warmth",
    "before_compiling",
    "can_keep_code",
    "checked_matrix",
    "checked_operator",
    "exact_kernel",
    "exact_step",
    "is_plain",
    "number_array",
    "real_array",
]


def can_keep_code() -> bool:
    """Whether the next run will find the kernels that this one compiles."""
    from . import cache  # It loads Numba.

    return cache.can_keep_code()
