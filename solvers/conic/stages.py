"""Which method runs when. Each stage yields answers, the cheapest first, for the caller to certify.

Problems here are `in_units`. Those that are stored have blocks or complex entries, and no bounds.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from ..arrays import Numbers
from ..kernels.conditions import TOLERANCE
from ..operators import Operator
from .conditions import measure
from .ends import OutOfReachError, refuse_if_out_of_reach, top_of_path
from .problem import FINE, Answer, Problem, length
from .search import search
from .steps import descent, newton
from .steps.fitting import FULL, sparse_fit
from .steps.passing import passed
from .steps.splitting import iterates
from .steps.witness import find_witness

ACCURACY = 1e-10  # what the methods aim at, a tenth of the certificate's tolerance
MOST_STEPS = 20_000  # of splitting, where nothing else is left to try
STEADY = 5  # Blocks on orthogonal rows converge steadily, and get so many times the patience.
WITNESS_STEPS = 5000
SUSPICIOUS = 500  # steps of splitting, after which y may be out of reach
OFFERED = 1e-3  # An answer with a smaller error may be of use; see `stopping`.
LINGERING = 2500  # steps before that, where blocks or complex entries may yet give a certificate
FIRST_LOOK, LOOKS = 16, 3  # steps before a sparse solution is sought again, and their growth


@dataclass
class Kept:
    """Work that serves further problems with the same A, blocks and infinite weights."""

    working: descent.WorkingSet = field(default_factory=descent.WorkingSet)
    white: tuple[Operator, Numbers] | None = None


def _has_newton(p: Problem) -> bool:
    return p.stored and len(p.y) <= newton.TALLEST


def _patience(p: Problem) -> int:
    """The steps of splitting that cost about as much as the exact method that could follow."""
    m, n = p.A.shape
    if _has_newton(p):
        return 60 + m // 2
    return min(200 + m**3 // (25 * n), MOST_STEPS) if p.formable and not p.stored else MOST_STEPS


def _shortcut(p: Problem, start: Answer) -> Generator[Answer, None, Answer | None]:
    """Seek a sparse solution and its proof. Return them as far as they go, if there is one."""
    if (x := sparse_fit(p, start[0], ACCURACY / 10)) is None:
        return None
    steps = _patience(p) * 2 if p.formable else WITNESS_STEPS
    witness = find_witness(p, x, start[1], ACCURACY, steps)
    if witness.proves:
        yield x, witness.dual
    return x, witness.dual


def _split(p: Problem, start: Answer, seeking: bool) -> Generator[Answer, None, Answer]:
    """Split, trying the shortcut now and then while ``seeking``. Return the last iterate."""
    look, doubting = FIRST_LOOK, not (p.penalty or p.ratio or p.stored)
    offering = (p.interpolates or 0 < p.radius < FINE) and not p.stored
    lingering = 0 if p.scalar else LINGERING
    steady = bool(p.A.tight) and not (p.stored or p.scalar)
    most = min(_patience(p) * (STEADY if steady else 1), MOST_STEPS)
    for x, dual, error, steps in iterates(p, *start, ACCURACY, most):
        start = x, dual
        if error <= ACCURACY or (offering and steps >= lingering and error < OFFERED):
            yield start
        if seeking and steps >= look:
            look = LOOKS * steps
            if found := (yield from _shortcut(p, start)):
                return (yield from _split(p, found, False))
        if doubting and steps >= SUSPICIOUS:
            doubting = False
            refuse_if_out_of_reach(p)
    if not _has_newton(p):
        yield start
    return start


def _exactly(p: Problem, start: Answer, seeking: bool) -> Iterator[Answer]:
    yield newton.polished(p, (yield from _split(p, start, seeking)), ACCURACY / 10)


def _pursuit(p: Problem, x: Numbers, kept: Kept) -> Iterator[Answer]:
    found = yield from _shortcut(p, (x, 0 * p.y))
    x, dual = found or (x, 0 * p.y)
    yield from _ends(p)
    if not _has_newton(p):
        yield from _split(p, (x, dual), not found)
        return
    rows, factor = kept.white = kept.white or newton.whitened(p)
    if not found and np.abs(factor.diagonal()).min() < 100 * sqrt(newton.RIDGE):
        refuse_if_out_of_reach(p)
    stage = _exactly(newton.on_rows(p, rows, factor), (x, factor.conj().T @ dual), not found)
    for x, turned in stage:
        yield x, (dual := newton.unwhitened(factor, turned))
    yield newton.polished(p, (x, dual))
    yield newton.polished(p, (x, 0 * dual))  # Dependent rows can leave a huge idle part in u.


def _ends(p: Problem) -> Iterator[Answer]:
    """Costless blocks that fit well enough need no dual vector; splitting would only near it."""
    if (p.weights == 0).any() or p.radius >= 1 or p.bounds is not None:
        _, fit = top_of_path(p)
        yield fit.x, fit.residual / p.penalty if p.penalty else 0 * p.y


def polished(p: Problem, start: Answer) -> Iterator[Answer]:
    """The answers of Newton's method alone."""

    def at(penalty: float) -> Answer:
        nonlocal start
        start = newton.polished(lasso := p.as_lasso(penalty), start)
        if penalty and measure(lasso, *start).error > TOLERANCE:
            start = newton.polished(lasso, start, unit=penalty)  # A tiny one moves x as little.
        return start

    if p.radius or p.ratio:
        guess = p.ratio * length(p.residual(start[0])) or p.stated_penalty(start[1])
        yield from search(p, at, guess)
    else:
        yield at(p.penalty)
        yield from _ends(p)


def quick_answers(p: Problem, x: Numbers, kept: Kept) -> Iterator[Answer]:
    """Only those that gain from a neighbour's minimiser ``x``, and cost little if they fail."""
    if not p.interpolates:
        if p.stored:
            yield from descent.answers(p, x, ACCURACY, kept.working)
    elif p.blocks.counts @ (p.blocks.norms(x) > 0) <= FULL * len(p.y):
        yield from _shortcut(p, (x, 0 * p.y))


def answers(p: Problem, x: Numbers, kept: Kept) -> Iterator[Answer]:
    """From the start ``x``."""
    if p.interpolates:
        yield from _pursuit(p, x, kept)
        return
    if p.stored and 0 < p.radius + p.penalty <= TOLERANCE:
        with suppress(OutOfReachError):  # Else an exact fit is as near as the certificate can tell.
            yield from _pursuit(p.as_lasso(0.0), x, kept)
    if 0 < p.radius < FINE and (fit := sparse_fit(p, x, max(2 * p.radius, FINE / 50))) is not None:
        yield fit, 0 * p.y  # It is no minimiser, but shows the large blocks; see `zoom`.
    if p.stored:
        start = yield from descent.answers(p, x, ACCURACY, kept.working)
    elif p.A.tight and not p.ratio and (found := (yield from passed(p, ACCURACY))):
        start = found
    else:
        start = x, p.residual(x) / p.penalty if p.penalty and x.any() else 0 * p.y
    yield from _ends(p)
    if not _has_newton(p):
        yield from _split(p, start, False)
        return
    for answer in polished(p, start):
        yield answer
    if measure(p, *answer).error > TOLERANCE:  # Descent may do better from so near than from afar.
        yield from descent.answers(p, answer[0], ACCURACY, descent.WorkingSet())
