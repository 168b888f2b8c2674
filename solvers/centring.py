"""One choice among a binary problem's many minimisers, whichever solver found the first.

Where costless entries outnumber the rows, a solver's own choice can round to the signal by luck.
"""

import numpy as np

from .arrays import Floats
from .certificate import certify
from .convex import Solution
from .program import Program

STEPS, HALVINGS = 60, 40
ACCURACY = 1e-12  # of the norm of the columns


def _nearest_the_middle(A: Floats, target: Floats) -> Floats:
    """The z in [0, 1] nearest to 1/2 with ``A z = target``, by Newton's method on the dual.

    That z is ``1/2 + A.T @ multiplier``, clipped.
    """
    raw, size = np.full(A.shape[1], 0.5), np.linalg.norm(A)
    for _ in range(STEPS):
        z = raw.clip(0, 1)
        misfit = target - A @ z
        if (missed := np.linalg.norm(misfit)) <= ACCURACY * size:
            break
        inner = A[:, raw == z]
        damping = size * (1e-4 * missed + 1e-14 * size)
        step = np.linalg.solve(inner @ inner.T + damping * np.eye(len(A)), misfit)
        change, rise = step @ A, step @ misfit
        for _ in range(HALVINGS):  # until the dual has not passed its peak by much
            if change @ ((raw + change).clip(0, 1) - z) < 1.5 * rise:
                break
            change, rise = change / 2, rise / 2
        raw = raw + change
    return z


def centred(program: Program, solution: Solution) -> Solution:
    """Move such entries as near to 1/2 as they can go with the same ``A x``."""
    (costless,) = (program.linear == 0).nonzero()
    if len(costless) <= len(program.y) or not solution.certificate.crowded:
        return solution
    x, columns = solution.x.copy(), program.matrix.A[:, costless]
    x[costless] = _nearest_the_middle(columns, columns @ x[costless])
    certificate = certify(program, x, solution.certificate.dual)
    return Solution(x, solution.status, certificate) if certificate.optimal else solution
