"""Optimisation problems, certificates and recovery algorithms: arrays in, arrays out."""

from .algorithms import box_l1, bpdn, bprl1, cbir, irl1, isd, sdrl1
from .certificate import Certificate
from .convex import Solution, Status, basis_pursuit, weighted_lasso
from .equality import HALF
from .greedy import htp, omp
from .jit import exact_kernel
from .program import (
    InputError,
    Matrix,
    Unchanging,
    checked_matrix,
    checked_measurements,
    real_array,
)
from .propagation import ep
from .ranking import largest
from .recovery import Iteration, Recovery

__all__ = [
    "HALF",
    "Certificate",
    "InputError",
    "Iteration",
    "Matrix",
    "Recovery",
    "Solution",
    "Status",
    "Unchanging",
    "basis_pursuit",
    "box_l1",
    "bpdn",
    "bprl1",
    "cbir",
    "checked_matrix",
    "checked_measurements",
    "ep",
    "exact_kernel",
    "htp",
    "irl1",
    "isd",
    "largest",
    "omp",
    "real_array",
    "sdrl1",
    "weighted_lasso",
]
