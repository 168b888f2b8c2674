"""Proof that an estimate is optimal, and whether it is unique, from the problem's data alone.

``x`` is optimal if and only if some dual vector ``u`` satisfies (Zhang et al., Lemma 1(a))

    y - A x = penalty * u        and        A.T u - linear  in  the subdifferential at x

of ``weights @ |x|`` and the bounds. Basis pursuit is the case ``penalty = 0``. A radius needs
``penalty = radius / ||u||`` or, if ``u`` is zero, only ``||y - A x|| <= radius``. The square-root
Lasso needs ``penalty = ratio * ||y - A x||`` and ``ratio * ||u|| <= 1``.

The conditions are measured as backward errors, so they do not depend on the scale of ``A``, ``y``
or the weights. For optimality the solvers' word is taken for nothing: only the linear algebra is
shared with them. For uniqueness they may name columns that they have factorised, which spares doing
so again.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from .arrays import Floats, Ints
from .ball import Ball
from .face import Face, StretchingFace
from .kernels.conditions import TOLERANCE, Verdict, examine, may_stretch, measure
from .program import Program

NO_BASIS: Ints = np.empty(0, np.int64)


@dataclass(frozen=True, slots=True)
class Certificate:
    """What the optimality conditions say about an estimate.

    Attributes
    ----------
    primal_error
        ``||y - A x - penalty * dual||``, relative to ``||y||``. A radius or the square-root
        Lasso fixes that ``penalty`` by its own condition.
    dual_error
        The worst coordinate's distance from its subdifferential, relative to its weight.
    dual
        The dual vector ``u``, with which anyone can repeat the check.
    unique
        Whether the estimate is optimal, and no other is.
    face
        All the minimisers, if there are several and none has been chosen.
    """

    primal_error: float
    dual_error: float
    dual: Floats = field(repr=False)
    unique: bool
    face: Face | StretchingFace | Ball | None = field(default=None, repr=False)

    @property
    def optimal(self) -> bool:
        """Whether both errors are within `TOLERANCE`."""
        return self.primal_error <= TOLERANCE and self.dual_error <= TOLERANCE


def _minimisers(program: Program, x: Floats, dual: Floats) -> Face | StretchingFace | Ball:
    tight, size = measure(program[:], x, dual)[2], sqrt(dual @ dual)
    if program.radius and size == 0:
        return Ball(program, x, tight)
    face = Face.around(program, x, dual, tight)
    return (
        StretchingFace.of(program, face, dual / size) if may_stretch(program.ratio, size) else face
    )


def certify(
    program: Program, x: Floats, dual: Floats, known: Ints | Verdict = NO_BASIS
) -> Certificate:
    """Check the optimality conditions of ``program`` at ``x``, with ``dual`` as the witness.

    What is ``known`` is a list of independent columns, or the verdict on these very arguments.
    """
    verdict = known if isinstance(known, tuple) else examine(program[:], x, dual, known)
    primal_error, dual_error, plain = verdict
    certificate = Certificate(primal_error, dual_error, dual, plain)
    if plain or not certificate.optimal:
        return certificate
    face = _minimisers(program, x, dual)
    unique = face.is_point()
    return Certificate(primal_error, dual_error, dual, unique, None if unique else face)


def recertify(program: Program, x: Floats, dual: Floats, *, unique: bool) -> Certificate:
    """The same for a program of which it is known whether it has one minimiser."""
    primal_error, dual_error, _ = measure(program[:], x, dual)
    return Certificate(primal_error, dual_error, dual, unique)
