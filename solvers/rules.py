"""How each reweighted algorithm turns one solve into the next one's weights.

A rule reads the *sizes* ``|x - centre|`` of the solves so far, writes the next solve's weights, and
says whether to go on.
"""

from math import log

import numpy as np

from .arrays import Floats
from .jit import kernel, step
from .recovery import CENTRE, SOLVED, WEIGHTS

# A rule is one of these kinds and three numbers, which are zero unless named here.
FIXED = 0  # the weight
INVERSE = 1  # p; the first rho, which halves with each solve; and the least rho
JUMP = 2
ENERGY = 3
BELIEF = 4  # 1 if lagged
CERTAIN = 1e-12  # how near a belief may come to 0 or 1

Rule = tuple[int, float, float, float]


@kernel
def log_odds(belief: float) -> float:
    """``ln((1 - belief) / belief)``: the cost of a one."""
    kept = min(max(belief, CERTAIN), 1 - CERTAIN)
    return log((1 - kept) / kept)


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
        if ordered[j + 1] - ordered[j] > share * ordered[-1]:
            cut = ordered[j]
            break
    for j in range(len(sizes)):
        weights[j] = sizes[j] <= cut


@step
def _energy(sizes: Floats, ordered: Floats, earlier: Floats, later: bool, weights: Floats) -> None:
    """Weight 1/2 on the fewest entries that hold 0.99 of the norm; 0 if they did before too."""
    whole = held = 0.0
    for j in range(len(sizes)):
        whole += ordered[j] * ordered[j]
    place, ties = len(sizes), 0
    while held < 0.99**2 * whole:
        place -= 1
        ties = ties + 1 if place + 1 < len(sizes) and ordered[place] == ordered[place + 1] else 1
        held += ordered[place] * ordered[place]
    cut = ordered[place] if ties else np.inf
    for j in range(len(sizes)):
        ties -= sizes[j] == cut
        if sizes[j] > cut or (sizes[j] == cut and ties >= 0):
            weights[j] = 0.0 if later and earlier[j] < 1 else 0.5
        else:
            weights[j] = 1.0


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
        flips |= sizes[j] >= 0.5
    for j in range(len(sizes) if flips else 0):
        belief[j] = (belief[j] + sizes[j]) / 2
        weights[j] = (
            (1 - 2 * centre[j]) * log_odds(belief[j]) if lagged else abs(log_odds(belief[j]))
        )
        centre[j] = abs(centre[j] - (sizes[j] >= 0.5))
    return flips


@kernel
def apply(rule: Rule, belief: Floats, m: int, steps: Floats, count: int) -> bool:
    """After ``count`` solves, set the next one's weights and centre. Say whether to make it."""
    kind, option, first_rho, least_rho = rule
    n, weights, centre = steps.shape[2], steps[count, WEIGHTS], steps[count, CENTRE]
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
        _inverse(sizes, option, max(first_rho * 2.0 ** (1.0 - count), least_rho), weights)
        return True
    ordered = np.sort(sizes)
    if kind == JUMP:
        _jump(sizes, ordered, 7 / (m * min(count, 6)), weights)
        return zeros <= m
    _energy(sizes, ordered, earlier, count > 1, weights)
    return count == 1 or not _has_settled(steps, count, sizes)
