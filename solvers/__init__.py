"""Optimisation problems, certificates and recovery algorithms: arrays in, arrays out."""

from .certificate import Certificate
from .convex import basis_pursuit, lasso_path, sqrt_lasso, weighted_lasso
from .methods.algorithms import bpdn, irl1, isd, reweighted, sdrl1
from .methods.bayes.vamp import vamp
from .methods.binary import box_l1, bprl1, cbir
from .methods.greedy import cosamp, htp, niht, omp, oracle, subspace_pursuit
from .methods.learning import irls, sbl
from .methods.messages import amp
from .methods.propagation import ep
from .methods.ranking import largest
from .methods.recovery import Iteration, Recovery
from .penalties import UncertifiedError, cross_validated_penalty, least_error_penalty, max_penalty
from .program import InputError
from .solution import Solution, Status

__all__ = [
    "Certificate",
    "InputError",
    "Iteration",
    "Recovery",
    "Solution",
    "Status",
    "UncertifiedError",
    "amp",
    "basis_pursuit",
    "box_l1",
    "bpdn",
    "bprl1",
    "cbir",
    "cosamp",
    "cross_validated_penalty",
    "ep",
    "htp",
    "irl1",
    "irls",
    "isd",
    "largest",
    "lasso_path",
    "least_error_penalty",
    "max_penalty",
    "niht",
    "omp",
    "oracle",
    "reweighted",
    "sbl",
    "sdrl1",
    "sqrt_lasso",
    "subspace_pursuit",
    "vamp",
    "weighted_lasso",
]
