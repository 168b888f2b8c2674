"""Kernels of a long-step simplex method for a separable piecewise-linear cost.

Variable ``v`` has three ``knots[v]`` (lower bound, zero, upper bound) that part four segments with
``slopes[v]``. Nonbasic variables rest on knots. A step takes the steepest edge and passes through
the basic variables' knots for as long as the cost falls (Barrodale and Roberts' idea).
"""

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..jit import inlined, kernel, step

PIVOT = 1e-10  # entries of the tableau, whose columns have unit norm, below this count as zero
DUAL_TOLERANCE = 2e-11  # of a variable's slope, plus 1% of a typical basic one
NEAR = 0.15  # of a variable's slope


@inlined
def _segment(knots: Floats, variable: int, value: float, upwards: bool) -> int:
    """The segment that a variable enters when it moves from ``value``."""
    passed = 0
    for knot in range(3):
        passed += knots[variable, knot] <= value if upwards else knots[variable, knot] < value
    return passed


@step
def _rounding(slope: Floats) -> float:
    squares = 0.0
    for i in range(len(slope)):
        squares += slope[i] * slope[i]
    return float(0.01 * np.sqrt(squares / max(len(slope), 1)))


@step
def _eliminate(
    tableau: Floats,
    column: Floats,
    row: int,
    entering: int,
    slope: Floats,
    pull: Floats,
    length: Floats,
) -> None:
    """Pivot on ``row``, if it is not -1; measure each edge's pull and squared length on the way."""
    for j in range(tableau.shape[0]):
        ratio = 0.0
        if row >= 0:
            if j == entering:
                tableau[j, :] = 0.0
                tableau[j, row] = 1.0
            ratio = tableau[j, row] / (column[row] + 1.0)
        total, squares = 0.0, 1.0
        for i in range(tableau.shape[1]):
            entry = tableau[j, i] - ratio * column[i]
            tableau[j, i] = entry
            total += entry * slope[i]
            squares += entry * entry
        pull[j], length[j] = total, squares


@kernel
def pivot(
    tableau: Floats,
    basic: Ints,
    nonbasic: Ints,
    x: Floats,
    knots: Floats,
    slopes: Floats,
    slope: Floats,
) -> bool:
    """Pivot to an optimal vertex, in place. Return whether one was reached.

    Raising ``nonbasic[j]`` by one lowers ``basic[i]`` by ``tableau[j, i]``. On return ``slope``
    holds the basic variables' slopes.
    """
    count, rows = tableau.shape
    pull, length = np.empty(count), np.empty(count)
    left, right = np.empty(count), np.empty(count)
    column, distance = np.zeros(rows), np.empty(rows + 1)
    segment, ahead = np.empty(rows + 1, np.int64), np.empty(rows + 1, np.int64)
    for i in range(rows):
        segment[i] = _segment(knots, basic[i], x[basic[i]], True)
        slope[i] = slopes[basic[i], segment[i]]
    row = entering = 0 * rows - 1  # Not a literal, for which Numba would compile the step twice.
    for iteration in range(100 + 20 * (count + rows)):
        for j in range(count) if iteration == 0 else range(entering, entering + 1):
            variable = nonbasic[j]
            left[j] = slopes[variable, _segment(knots, variable, x[variable], False)]
            right[j] = slopes[variable, _segment(knots, variable, x[variable], True)]
        _eliminate(tableau, column, row, entering, slope, pull, length)
        rounding = _rounding(slope)
        entering, best, descent = -1, 0.0, 0.0
        for j in range(count):
            rate = max(pull[j] - right[j], left[j] - pull[j])
            if rate * abs(rate) > best * length[j] and rate > DUAL_TOLERANCE * (
                abs(pull[j]) + rounding
            ):
                entering, best, descent = j, rate * rate / length[j], rate
        if entering < 0:
            return True
        upwards = pull[entering] > right[entering]
        sign = 1.0 if upwards else -1.0
        segment[rows] = _segment(knots, nonbasic[entering], x[nonbasic[entering]], upwards)
        for i in range(rows):
            column[i] = tableau[entering, i]

        # Line search. The entering variable is the extra row, number `rows`.
        moving = 0
        for i in range(rows + 1):
            variable = basic[i] if i < rows else nonbasic[entering]
            speed = -sign * column[i] if i < rows else sign
            knot = segment[i] - (speed < 0)
            ahead[moving] = i
            distance[moving] = (knots[variable, min(max(knot, 0), 2)] - x[variable]) / speed
            moving += (abs(speed) > PIVOT) & (knot >= 0) & (knot < 3) & (distance[moving] < np.inf)
        flat = 1e-12 * descent
        while True:
            nearest, travel = -1, np.inf
            for place in range(moving):
                if distance[place] < travel:
                    nearest, travel = place, distance[place]
            if nearest < 0:
                return False
            row = ahead[nearest]
            variable = basic[row] if row < rows else nonbasic[entering]
            speed = -sign * column[row] if row < rows else sign
            knot = segment[row] - (speed < 0)
            descent -= abs(speed) * (slopes[variable, knot + 1] - slopes[variable, knot])
            if descent <= flat:
                break
            segment[row] += 1 if speed > 0 else -1
            if row < rows:
                slope[row] = slopes[variable, segment[row]]
            knot = segment[row] - (speed < 0)
            inside = 0 <= knot < 3
            distance[nearest] = (knots[variable, knot] - x[variable]) / speed if inside else np.inf

        for i in range(rows):
            x[basic[i]] -= travel * sign * column[i]
        x[nonbasic[entering]] += travel * sign
        x[variable] = knots[variable, knot]
        if row == rows:
            row = -1
        else:
            basic[row], nonbasic[entering] = nonbasic[entering], basic[row]
            segment[row] = segment[rows]
            slope[row] = slopes[basic[row], segment[row]]
            column[row] -= 1.0
    return False


@kernel
def violators(
    pull: Floats, outside: Bools, x: Floats, knots: Floats, slopes: Floats, slope: Floats
) -> Ints:
    """The variables ``outside`` the tableau that should join it: none if all are optimal.

    Otherwise those that nearly violate their condition come too, which saves rounds.
    """
    near, found, wrong = np.empty(len(x), np.int64), 0, False
    rounding = _rounding(slope)
    for j in range(len(x)):
        if outside[j] and knots[j, 0] < knots[j, 2]:
            up = pull[j] - slopes[j, _segment(knots, j, x[j], True)]
            rate = max(up, slopes[j, _segment(knots, j, x[j], False)] - pull[j])
            wrong |= rate > DUAL_TOLERANCE * (abs(pull[j]) + rounding)
            near[found] = j
            found += rate > -NEAR * abs(pull[j])
    return near[: found if wrong else 0]
