"""What the pipeline needs of the solvers, and users do not."""

from .equality import HALF
from .jit import exact_kernel
from .program import Matrix, Unchanging, checked_matrix, checked_measurements, real_array

__all__ = [
    "HALF",
    "Matrix",
    "Unchanging",
    "checked_matrix",
    "checked_measurements",
    "exact_kernel",
    "real_array",
]
