"""All the minimisers of a program: whether there are several, and which of them to return.

Minimisers share ``A x``, and any one optimal dual vector serves them all. So they agree wherever
its condition is strict, and each other, *tight*, coordinate stays on a segment on which its cost
is linear. Conversely every such point is a minimiser. They form the *optimal face*.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import inf, sqrt
from typing import NamedTuple, Self

import numpy as np

from .arrays import Floats, Ints
from .jit import kernel
from .program import Program

RANK = 1e-10  # Unit columns are dependent if a pivoted QR factorisation has a smaller pivot.
AT_END = 1e-10  # a move of A x that counts as none, of ||y||
TERM_SHARE = 1e-3  # how much of the longest term of A x counts towards that, as y may be zero
PLAIN_RANK = 1e-3  # Rows are clearly independent if no Cholesky pivot is less, of the longest row.
STEPS, HALVINGS = 200, 60
CAUTION = 1e-3  # the most damping of a Newton step, of the relative misfit; whole steps lower it
LEAST_DAMPING = 1e-15  # of a row's squared length
POINT_ACCURACY, RAY_ACCURACY = 1e-13, 1e-9  # the misfit at the end, of the point's norm
ROUNDING = 1e-15  # a misfit that cannot be mended, of the norm at the start


def _row_space(matrix: Floats) -> Floats:
    """Orthonormal rows with the null space of ``matrix``, whose columns are at most 1 long."""
    from scipy.linalg import qr  # Slow to import, and most sweeps never come here.

    Q, R, _ = qr(matrix.T, mode="economic", pivoting=True, check_finite=False)
    return np.asarray(Q.T[np.abs(R.diagonal()) > RANK])


def _towards_zero(
    rows: Floats, start: Floats, floor: Floats, ceiling: Floats, accuracy: float
) -> Iterator[Floats]:
    """Approach the z of least norm between floor and ceiling with ``rows @ z = rows @ start``.

    It is ``multiplier @ rows``, clipped, so Newton's method can work on the dual. The rows are
    about 1 long, and ``start`` is within the limits.
    """
    raw, target, size = np.zeros(len(start)), rows @ start, sqrt(start @ start)
    z, caution = np.minimum(np.maximum(raw, floor), ceiling), CAUTION
    for _ in range(STEPS + len(start)):
        yield z
        misfit = target - rows @ z
        if (missed := sqrt(misfit @ misfit)) <= accuracy * sqrt(z @ z) + ROUNDING * size:
            break
        inner = rows[:, raw == z]
        curvature = inner @ inner.T
        curvature.flat[:: len(rows) + 1] += caution * missed / size + LEAST_DAMPING
        step = np.linalg.solve(curvature, misfit)
        change, rise, before = step @ rows, step @ misfit, z
        for _ in range(HALVINGS):  # until the dual gains a tenth of what its slope promises
            z = np.minimum(np.maximum(raw + change, floor), ceiling)
            if (z - before) @ (raw + change - (z + before) / 2) < 0.9 * rise:
                break
            change, rise, caution = change / 2, rise / 2, min(4 * caution, CAUTION)
        raw, caution = raw + change, caution / 4


@kernel
def _segments(
    x: Floats, pull: Floats, weights: Floats, low: Floats, high: Floats, tight: Ints
) -> tuple[Floats, Floats]:
    """Each tight coordinate's floor and ceiling. From zero, it would go the way of its pull."""
    floor, ceiling = np.empty(len(tight)), np.empty(len(tight))
    for i, j in enumerate(tight):
        floor[i], ceiling[i] = low[j], high[j]
        rising = low[j] == 0 or (high[j] > 0 and pull[i] > 0)
        if weights[j] > 0 and (x[j] > 0 or (x[j] == 0 and rising)):
            floor[i] = max(low[j], 0.0)
        elif weights[j] > 0:
            ceiling[i] = min(high[j], 0.0)
    return floor, ceiling


@kernel
def _snapped(z: Floats, floor: Floats, ceiling: Floats, reach: Floats) -> Floats:
    for i in range(len(z)):
        for knot in 0.0, floor[i], ceiling[i]:
            if abs(z[i] - knot) <= reach[i]:
                z[i] = knot
        z[i] = min(max(z[i], floor[i]), ceiling[i])
    return z


def _reach(program: Program, x: Floats) -> float:
    size = sqrt(program.y @ program.y) + TERM_SHARE * (program.norms * np.abs(x)).max()
    return float(AT_END * size)


class Face(NamedTuple):
    """The optimal face around one minimiser. The other arrays go by tight coordinate."""

    minimiser: Floats
    tight: Ints
    columns: Floats
    lengths: Floats
    x: Floats
    floor: Floats
    ceiling: Floats
    reach: Floats  # how far from the end of its segment a coordinate still is at that end

    @classmethod
    def around(cls, program: Program, x: Floats, dual: Floats, tight: Ints) -> Self:
        matrix = program.matrix
        columns, lengths = matrix.A[:, tight], matrix.lengths[tight]
        pull = dual @ columns - program.linear[tight]
        floor, ceiling = _segments(x, pull, program.weights, program.low, program.high, tight)
        return cls(
            x, tight, columns, lengths, x[tight], floor, ceiling, _reach(program, x) / lengths
        )

    def is_point(self) -> bool:
        """Whether no null direction of the columns keeps each coordinate on its segment.

        Those inside their segments may move either way, so they must be independent. The others,
        with that span taken out and their signs turned, must have no null vector d >= 0. The
        projection of the ones on the cone of such d is at least 1 long, unless the cone is {0}.
        No iterate is shorter than that projection, so the first short one decides.
        """
        below, above = self.x - self.floor, self.ceiling - self.x
        inside, (m, count) = np.minimum(below, above) > self.reach, self.columns.shape
        if count > m and np.count_nonzero(inside) >= m:
            return False
        unit = self.columns / self.lengths
        span = _row_space(unit[:, inside].T)
        if len(span) < np.count_nonzero(inside):
            return False
        ends = (unit * np.where(below <= above, 1.0, -1.0))[:, ~inside]
        rows, ones = _row_space(ends - span.T @ (span @ ends)), np.ones(ends.shape[1])
        rays = (ones + z for z in _towards_zero(rows, -ones, -ones, inf * ones, RAY_ACCURACY))
        return any(ray @ ray < 0.5 for ray in rays)

    def _equations(self) -> Floats:
        """Well-conditioned rows with the null space of the columns."""
        m, count = self.columns.shape
        if count > m:
            gram = self.columns @ self.columns.T
            longest = np.sqrt(gram.diagonal().max())
            with suppress(np.linalg.LinAlgError):
                if np.linalg.cholesky(gram).diagonal().min() > PLAIN_RANK * longest:
                    return np.asarray(self.columns / longest)
        return self.orthonormal_equations()

    def orthonormal_equations(self) -> Floats:
        rows = _row_space(self.columns / self.lengths) * self.lengths
        return np.asarray(np.linalg.qr(rows.T)[0].T)

    def nearest(self, middle: float, equations: Floats | None = None) -> Floats:
        """The point nearest to the one whose entries all are ``middle``, with exact ends."""
        limits = self.floor - middle, self.ceiling - middle
        rows = self._equations() if equations is None else equations
        *_, z = _towards_zero(rows, self.x - middle, *limits, POINT_ACCURACY)
        chosen = self.minimiser.copy()
        chosen[self.tight] = _snapped(middle + z, self.floor, self.ceiling, self.reach)
        return chosen


class StretchingFace(NamedTuple):
    """The square-root Lasso's minimisers, which share their residual's direction, not its length.

    That length is one more coordinate, from zero up, which does not count towards the norm.
    """

    face: Face
    direction: Floats
    length: float
    reach: float

    @classmethod
    def of(cls, program: Program, face: Face, direction: Floats) -> Self:
        length = (program.y - program.matrix.A @ face.minimiser) @ direction
        return cls(face, direction, max(float(length), 0.0), _reach(program, face.minimiser))

    def is_point(self) -> bool:
        face = self.face
        return face._replace(
            columns=np.column_stack((face.columns, self.direction)),
            lengths=np.append(face.lengths, 1.0),
            x=np.append(face.x, self.length),
            floor=np.append(face.floor, 0.0),
            ceiling=np.append(face.ceiling, inf),
            reach=np.append(face.reach, self.reach),
        ).is_point()

    def nearest(self, middle: float) -> Floats:
        """The nearest point at any length or, if that length is negative, at none."""
        face, along = self.face, self.direction @ self.face.columns
        across = face._replace(columns=face.columns - np.outer(self.direction, along))
        chosen = face.nearest(middle, across.orthonormal_equations())
        move = chosen[face.tight] - face.x
        if (used := along @ move) <= self.length + self.reach:
            return chosen
        return face._replace(x=face.x + move * (self.length / used)).nearest(middle)
