"""Optimisation problems, certificates and recovery algorithms: arrays in, arrays out."""

from .algorithms import box_l1, bpdn, bprl1, cbir, irl1, isd, reweighted, sdrl1
from .certificate import Certificate
from .convex import Solution, Status, basis_pursuit, weighted_lasso
from .greedy import htp, omp
from .program import InputError
from .propagation import ep
from .ranking import largest
from .recovery import Iteration, Recovery

__all__ = [
    "Certificate",
    "InputError",
    "Iteration",
    "Recovery",
    "Solution",
    "Status",
    "basis_pursuit",
    "box_l1",
    "bpdn",
    "bprl1",
    "cbir",
    "ep",
    "htp",
    "irl1",
    "isd",
    "largest",
    "omp",
    "reweighted",
    "sdrl1",
    "weighted_lasso",
]
