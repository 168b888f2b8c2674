"""Optimisation problems, certificates and recovery algorithms: arrays in, arrays out."""

from .algorithms import box_l1, bpdn, bprl1, cbir, irl1, isd, reweighted, sdrl1
from .certificate import Certificate
from .convex import basis_pursuit, lasso_path, sqrt_lasso, weighted_lasso
from .greedy import htp, omp
from .penalties import UncertifiedError, cross_validated_penalty, least_error_penalty, max_penalty
from .program import InputError
from .propagation import ep
from .ranking import largest
from .recovery import Iteration, Recovery
from .solution import Solution, Status

__all__ = [
    "Certificate",
    "InputError",
    "Iteration",
    "Recovery",
    "Solution",
    "Status",
    "UncertifiedError",
    "basis_pursuit",
    "box_l1",
    "bpdn",
    "bprl1",
    "cbir",
    "cross_validated_penalty",
    "ep",
    "htp",
    "irl1",
    "isd",
    "largest",
    "lasso_path",
    "least_error_penalty",
    "max_penalty",
    "omp",
    "reweighted",
    "sdrl1",
    "sqrt_lasso",
    "weighted_lasso",
]
