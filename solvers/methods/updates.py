"""How each reweighted algorithm turns one solve into the next one's weights.

An update reads the *sizes* ``|x - centre|`` of the solves so far, writes the next solve's
weights, and says whether to go on.
"""

from math import log, log2, sqrt

import numpy as np

from ..arrays import Floats
from ..equality import EQUAL, HALF
from ..jit import kernel, merged, step
from .ranking import mark_largest
from .recovery import CENTRE, SOLVED, WEIGHTS

# An update is one of these kinds and three numbers, which are zero unless named here.
FIXED = 0  # the weight
INVERSE = 1  # p; rho, or 0 for the default; and noise_std
JUMP = 2
ENERGY = 3
BELIEF = 4  # 1 if lagged
GIVEN = 5  # The caller sets the weights.
CERTAIN = 1e-12  # how near a belief may come to 0 or 1
LEAST_RHO = 2.0**-8  # of the first

Update = tuple[int, float, float, float]
CALLERS: Update = GIVEN, 0.0, 0.0, 0.0


@kernel
def log_odds(belief: float) -> float:
    """``ln((1 - belief) / belief)``: the cost of a one."""
    kept = min(max(belief, CERTAIN), 1 - CERTAIN)
    return log((1 - kept) / kept)


@step
def _default_rho(
    steps: Floats, count: int, binary: bool, noise_std: float, norms: Floats, m: int
) -> float:
    """It halves from the size of the signal's entries, down to the noise in the units of x.

    For a binary signal those units are rounded to a power of two, so that on any matrix of unit
    variance the floor is ``noise_std`` itself, as in the paper.
    """
    squares = size = 0.0
    for j in range(len(norms)):
        squares += norms[j] * norms[j]
        size = max(size, abs(steps[0, SOLVED, j]))
    unit = sqrt(squares / (m * len(norms))) or 1.0
    if binary:
        size, unit = 1.0, 2.0 ** np.rint(log2(unit))
    return float(max((size or 1.0) * max(2.0 ** (1.0 - count), LEAST_RHO), noise_std / unit))


@step
def _inverse(sizes: Floats, p: float, offset: float, weights: Floats) -> None:
    """Zhang et al.'s (36), scaled to a largest weight of 1."""
    least = sizes[0]
    for j in range(len(sizes)):
        least = min(least, sizes[j])
    for j in range(len(sizes)):
        weights[j] = (least + offset) / (sizes[j] + offset)
    for j in range(len(sizes) if p else 0):
        weights[j] **= 1 - p


@step
def _jump(sizes: Floats, ordered: Floats, share: float, weights: Floats) -> None:
    """Zero weight above the first jump in the ordered sizes that exceeds a share of the largest."""
    cut = ordered[0]
    for j in range(len(sizes) - 1):
        if ordered[j + 1] - ordered[j] > (share + EQUAL) * ordered[-1]:
            cut = ordered[j]
            break
    for j in range(len(sizes)):
        weights[j] = sizes[j] <= cut + EQUAL * ordered[-1]


@merged
def _energy(sizes: Floats, ordered: Floats, earlier: Floats, later: bool, weights: Floats) -> None:
    """Weight 1/2 on the fewest entries that hold 0.99 of the norm; 0 if they did before too."""
    whole = held = 0.0
    for j in range(len(sizes)):
        whole += ordered[j] * ordered[j]
    count = 0
    while held < (0.99**2 - EQUAL) * whole:
        count += 1
        held += ordered[-count] * ordered[-count]
    strong = mark_largest(sizes, count, ordered[-count], ordered[-1])
    for j in range(len(sizes)):
        weights[j] = 1.0 if not strong[j] else 0.0 if later and earlier[j] < 1 else 0.5


@step
def _has_settled(steps: Floats, count: int, sizes: Floats) -> bool:
    """Whether the latest sizes are within 1e-3 of the ones before."""
    change = whole = 0.0
    for j in range(len(sizes)):
        earlier = abs(steps[count - 2, SOLVED, j] - steps[count - 2, CENTRE, j])
        change += (sizes[j] - earlier) * (sizes[j] - earlier)
        whole += earlier * earlier
    return change <= 1e-3**2 * whole


@step
def _flip(sizes: Floats, belief: Floats, lagged: bool, weights: Floats, centre: Floats) -> bool:
    """Algorithm 1: if any errors are large, flip them and move the belief towards the errors."""
    flips = False
    for j in range(len(sizes)):
        flips |= sizes[j] >= HALF
    for j in range(len(sizes) if flips else 0):
        moved = (belief[j] + sizes[j]) / 2
        belief[j] = 0.5 if abs(moved - 0.5) < EQUAL else moved
        weights[j] = (
            (1 - 2 * centre[j]) * log_odds(belief[j]) if lagged else abs(log_odds(belief[j]))
        )
        centre[j] = abs(centre[j] - (sizes[j] >= HALF))
    return flips


@kernel
def apply(update: Update, belief: Floats, norms: Floats, m: int, steps: Floats, count: int) -> bool:
    """After ``count`` solves, set the next one's weights and centre. Say whether to make it."""
    kind, option, rho, noise_std = update
    n, weights, centre = steps.shape[2], steps[count, WEIGHTS], steps[count, CENTRE]
    if kind == GIVEN:
        for j in range(n):
            centre[j] = 0.0
        return True
    if count == 0:
        for j in range(n):
            centre[j] = len(belief) > 0 and belief[j] >= 0.5
            weights[j] = (
                abs(log_odds(belief[j])) if kind == BELIEF else option if kind == FIXED else 1.0
            )
        return True
    sizes, earlier, zeros = np.empty(n), steps[count - 1, WEIGHTS], 0
    for j in range(n):
        centre[j] = steps[count - 1, CENTRE, j]
        sizes[j] = abs(steps[count - 1, SOLVED, j] - centre[j])
        zeros += earlier[j] == 0
    if kind == BELIEF:
        return _flip(sizes, belief, option > 0, weights, centre)
    if kind == INVERSE:
        rho = rho or _default_rho(steps, count, len(belief) > 0, noise_std, norms, m)
        _inverse(sizes, option, rho, weights)
        return True
    ordered = np.sort(sizes)
    if kind == JUMP:
        _jump(sizes, ordered, 7 / (m * min(count, 6)), weights)
        return zeros <= m
    _energy(sizes, ordered, earlier, count > 1, weights)
    return count == 1 or not _has_settled(steps, count, sizes)
