"""What a convex solve returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .arrays import Floats
from .certificate import Certificate


class Status(StrEnum):
    """How a solve ended. Each member equals its name in lower case.

    Attributes
    ----------
    OPTIMAL
        The certificate passed.
    INFEASIBLE
        No ``x`` within the bounds fits ``y`` as closely as asked; ``x`` is the closest fit.
    UNBOUNDED
        The linear term outweighs the weights along a null direction of ``A``.
    UNCERTIFIED
        The solver gave up; ``x`` is only its last try.
    """

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    UNCERTIFIED = "uncertified"


@dataclass(frozen=True, slots=True)
class Solution:
    """The outcome of one convex solve.

    Attributes
    ----------
    x
        The estimate, with exact zeros. Of several minimisers, it is the one of least norm.
    status, certificate
        How the solve ended, and the evidence for that.
    weights, penalty
        Those of the solve. The penalty of basis pursuit is 0; with a radius, it is that of the
        Lasso with the same solution.
    """

    x: Floats
    status: Status
    certificate: Certificate
    weights: Floats = field(repr=False)
    penalty: float

    @property
    def tied(self) -> bool:
        """Whether ``x`` is a minimiser, but not the only one."""
        return not self.certificate.unique and self.status is Status.OPTIMAL


OPTIMAL = Status.OPTIMAL  # An enum is slow to look up.


class _OpenCertificate:
    __slots__ = Certificate.__slots__


class _OpenSolution:
    __slots__ = Solution.__slots__


def proved(
    x: Floats, primal_error: float, dual_error: float, dual: Floats, weights: Floats, penalty: float
) -> Solution:
    """The solution for a minimiser that has been certified as the only one.

    Frozen classes are slow to fill, so open twins of theirs are filled, and then change class.
    """
    proof: Any = _OpenCertificate()
    proof.primal_error, proof.dual_error, proof.dual = primal_error, dual_error, dual
    proof.unique, proof.face = True, None
    proof.__class__ = Certificate
    made: Any = _OpenSolution()
    made.x, made.status, made.certificate = x, OPTIMAL, proof
    made.weights, made.penalty = weights, penalty
    made.__class__ = Solution
    return made  # type: ignore[no-any-return]
