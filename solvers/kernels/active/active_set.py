"""A greedy active-set method for the bounded, weighted Lasso with a linear term.

It minimises ``0.5 * ||y - A x||^2 + penalty * (weights @ |x| + linear @ x)`` within bounds.
Each pass over ``A`` finds the violators; `shortlist` chooses among them, and `free_set` moves them.
A small penalty is approached from above, a little in each pass, so that few steps are undone.
A radius or the square-root Lasso implies a penalty, which `tuning` finds for each free set.

The residual is updated, never recomputed from ``y``. Its rounding errors then amount to a tiny
change of ``y``, and its correlations stay accurate even when the cost is 1e-10 of ``||y||``.
"""

from math import inf

from ...arrays import Floats, Ints
from ...jit import inlined, lean_kernel, merged, step
from ..algebra.dense import copy, length
from ..algebra.factor import backward, clear, offer, remainder
from ..conditions import Basis, Verdict, judge, stretches
from ..lanes import (
    WIDTH,
    Lanes,
    Mask,
    Places,
    Pointer,
    bits,
    greatest,
    larger,
    load,
    lowest,
    pointer,
    splat,
    store,
    where,
)
from ..view import Fields, View, correlate, steepest, subtract_image, view_of
from .free_set import FreeSet, aim, commit, release, settle
from .shortlist import (
    TINY,
    Shortlist,
    candidate_of,
    count_above,
    enlist,
    fetch_columns,
    list_length,
    work_through,
)
from .tuning import tuned_penalty
from .workspace import FREE_ROWS, lay_out

COST_TOLERANCE = 1e-11  # of a coordinate's cost
ROUNDING = 1e-13  # of ||column|| * ||residual||
SNAP = 1e-12  # of ||y||
VANISHING = 1e-9  # the penalty that stands in for zero, of the one at which x = 0
FALL = 0.4  # The penalty falls to this share in each pass,
ARRIVALS = 6  # further if fewer coordinates than this became nonzero,
CROWD = 0.7  # and less far if the violators exceed this share of a shortlist.
FIRM = 1e-4  # A smaller pivot, of its column's norm, may be the rounding of a zero.
STALLED = 1e-6  # A pass has gained nothing if the worst violation changed by a smaller share.
STILL = 1e-6  # If a fall moves the dual less, the free columns span y: no need to go slowly.
LEAST_SHARE = 1e-6  # A radius that implies a penalty below this share of its own size is given up,
LEAST_RADIUS = 1e-9  # and that size is at least this, of ||y||.
MET = 1e-13  # how near the residual must come to the length asked for, of that length
RISE = 1.25  # The penalty rises by this factor while no penalty suits the free set.


@step
def _score(p: View, x: Pointer, unit: float, level: float, missed: float, out: Pointer) -> float:
    """Each coordinate's violation beyond its tolerance, for a unit column. Return the worst."""
    worst = splat(-inf)
    for j in range(0, p.n, WIDTH):
        rest = p.n - j
        value, norm = load(x + j, rest), load(p.norms + j, rest)
        cost, tilt = level * load(p.weights + j, rest), level * load(p.linear + j, rest)
        pull = unit * load(p.product + j, rest) - tilt
        up = where(value < load(p.high + j, rest), pull - where(value >= 0.0, cost, -cost), -inf)
        down = where(value > load(p.low + j, rest), where(value > 0.0, cost, -cost) - pull, -inf)
        allowed = COST_TOLERANCE * (cost + abs(tilt)) + ROUNDING * missed * norm
        score = (larger(up, down) - allowed) / larger(norm, TINY)
        store(out + j, score)
        worst = larger(score, worst)
    return greatest(worst)


@merged
def _free_interior(p: View, free: FreeSet, short: Shortlist) -> int:
    """Free a warm start's interior coordinates, apart from nearly dependent ones. Count them."""
    size = count = 0
    store(free.pulls, 0.0)
    for j in range(p.n):
        if free.x[j] != 0 and p.low[j] < free.x[j] < p.high[j]:
            short.coordinates[count] = j
            count += 1
        if count == WIDTH or (count > 0 and j == p.n - 1):
            fetch_columns(p, short, count)
            offer(free.factor, size, short.columns, p.m, short.places, count)
            for lane in range(count):
                k, squared = short.coordinates[lane], remainder(free.factor, size, lane)
                if squared > 1e-8 * p.norms[k] * p.norms[k] and size < p.m:
                    column = short.columns + p.m * short.places[lane]
                    release(free, size, lane, candidate_of(p, k, free.x[k], 0.0, column), squared)
                    size += 1
            count = 0
    return size


@merged
def _begin(p: View, free: FreeSet, short: Shortlist, size: int) -> int:
    """Bring ``x`` within its bounds and out of the residual, and the free set up to date."""
    x = free.x
    for j in range(p.n):
        x[j] = min(max(x[j], p.low[j]), p.high[j])
    copy(p.y, p.m, free.residual)
    support = subtract_image(p, x, short.coordinates, short.scores, free.residual)
    for i in range(size):
        j = free.coordinate[i]
        kept = candidate_of(p, j, x[j], -1.0 if p.high[j] == 0 else 1.0, x)
        free.value[i], free.slope[i] = x[j], kept.slope
        free.floor[i], free.ceiling[i] = kept.floor, kept.ceiling
    if size > 0:
        return size
    clear(free.factor, min(p.m, p.n))
    for i in range(0, FREE_ROWS * free.factor.stride, WIDTH):
        store(free.value + i, 0.0)
    return _free_interior(p, free, short) if support else 0


@step
def _first_level(p: View, penalty: float) -> float:
    """Where the penalty starts: somewhat below the one at which nothing would move."""
    levels = splat(0.0)
    for j in range(0, p.n, WIDTH):
        cost = load(p.weights + j, p.n - j) + abs(load(p.linear + j, p.n - j))
        levels = larger(where(cost > 0.0, abs(load(p.product + j, p.n - j)) / cost, 0.0), levels)
    level = FALL * greatest(levels)
    return level if 4 * penalty <= level < inf else penalty


@merged
def _least_penalty(p: View) -> float:
    """The Lasso's penalty, or the least that another program may imply."""
    size = length(p.y, p.m)
    move = (
        LEAST_SHARE * max(p.radius, LEAST_RADIUS * size) if p.radius else VANISHING * (size or 1.0)
    )
    return p.penalty or move / (steepest(p) or 1.0)


@merged
def _passes(p: View, free: FreeSet, short: Shortlist, size: int, most: int, dual: Pointer) -> int:
    """Pass over ``A`` until no coordinate violates its condition. Return the size, or -1."""
    negligible = ROUNDING * max(length(p.y, p.m), length(free.residual, p.m))
    penalty = least = _least_penalty(p)
    cold, level, fall, before = size == 0, penalty, FALL, inf
    tuning, refined = p.radius > 0 or p.ratio > 0, False
    for turn in range(300 + 2 * min(p.m, p.n) + p.n // 4):
        rising, earlier = False, size
        if tuning:
            penalty = max(least, tuned_penalty(p, free, size))
            rising = penalty == inf
            if rising:
                if p.radius > 0:  # Costless coordinates may meet it alone.
                    break
                penalty = max(RISE * level, p.ratio * length(free.residual, p.m))
            cold |= turn == 0 and penalty == least and p.radius > 0
            level = max(level, penalty)
        aim(free, size, level)
        size = settle(free, size)
        commit(free, size)
        missed = length(free.residual, p.m)
        if tuning and level == penalty and penalty > least:
            wanted = p.radius or level / p.ratio
            refined = not refined and abs(missed - wanted) > MET * wanted
            if rising or refined or size < earlier:
                level = level if rising or size < earlier else least
                continue
        if missed < negligible and length(free.slope, size) == 0:  # An exact fit, but for rounding.
            missed = 0.0
            for i in range(0, p.m, WIDTH):
                store(free.residual + i, 0.0)
        unit = 1.0 if cold else level  # so that `correlate` meets y first and the dual last
        change = 0.0
        for i in range(p.m):
            dual[i] = free.residual[i] / unit
            change += abs(dual[i] - p.known[i])
        if level > penalty and change < STILL * missed / unit:
            level = least
            continue
        correlate(p, dual)
        if cold:
            level, cold = _first_level(p, penalty), False
            if size > 0:  # The free set must follow.
                continue
        worst = _score(p, free.x, unit, level, missed, short.scores)
        if worst <= 0 and unit == level == penalty:
            return -1 if p.radius > 0 and penalty == least else size
        if size > most:
            break
        drift = 0.0  # how far the free coordinates are from optimal
        for i in range(size):
            j = free.coordinate[i]
            drift, short.scores[j] = max(drift, short.scores[j]), -inf
        violated, arrivals = count_above(short.scores, p.n, 0.0), 1
        if violated:
            count = enlist(p, free.x, short, worst, unit, level)
            # Nearly parallel candidates, freed together, can all turn back. One alone cannot.
            width = 1 if abs(worst - before) < STALLED * worst else WIDTH
            rough, before = level > penalty, worst
            size = work_through(p, free, size, short, count, level, rough, drift == 0, width)
            if size < 0:
                break
            for k in range(count):
                arrivals += short.bars[k] == inf and free.x[short.coordinates[k]] != 0
        if tuning or level > least:
            fall = min(FALL, fall ** min(3.0, max(0.5, ARRIVALS / arrivals)))
            brake = min(1.0, CROWD * list_length(p.n) / violated)
            level = max(least, level * fall**brake)
    return -1


@merged
def _interpolate(free: FreeSet, size: int) -> None:
    """Least squares on the free columns, without their cost or their segments."""
    for _ in range(2):
        aim(free, size, 0.0)
        backward(free.factor, size, free.pending, free.moved)
        for i in range(size):
            free.value[i] += free.moved[i]
        commit(free, size)


@inlined
def is_apart(value: Lanes, low: Lanes, high: Lanes, norm: Lanes, reach: float) -> Mask:
    """Whether a value is zero, or else moves ``A x`` by more than ``reach`` from any knot."""
    inside = (norm * (value - low) > reach) & (norm * (high - value) > reach)
    return (value == 0.0) | (inside & (norm * abs(value) > reach))


@step
def snap(p: View, x: Pointer) -> None:
    """Put a coordinate on zero or on a bound if that hardly moves ``A x``."""
    reach = SNAP * length(p.y, p.m)
    for start in range(0, p.n, WIDTH):
        rest = p.n - start
        value, norm = load(x + start, rest), load(p.norms + start, rest)
        low, high = load(p.low + start, rest), load(p.high + start, rest)
        near = bits(~is_apart(value, low, high, norm, reach))
        while near:
            j, near = start + lowest(near), near & (near - 1)
            for knot in 0.0, p.low[j], p.high[j]:
                if p.norms[j] * abs(x[j] - knot) < reach and p.norms[j] > 0:
                    x[j] = knot
                    break
            x[j] = min(max(x[j], p.low[j]), p.high[j])


@inlined
def is_firm(p: View, free: FreeSet, size: int) -> bool:
    """Whether the factor shows that the free columns are independent."""
    firm = True
    for i in range(size):
        firm &= FIRM * free.factor.inverse[i] * p.norms[free.coordinate[i]] < 1
    return firm


@merged
def _descend(
    p: View, x: Pointer, dual: Pointer, floats: Pointer, integers: Places, most: int
) -> tuple[bool, Basis]:
    """Improve ``x`` in place, find its ``dual`` vector, and say whether they converged.

    Also list the free coordinates, if their factor shows that their columns are independent.
    An exact fit is found with a vanishing penalty, and ``x`` is then moved to its limit.
    """
    free, short = lay_out(p, x, floats, integers)
    size = _passes(p, free, short, _begin(p, free, short, integers[0]), most, dual)
    integers[0] = max(size, 0)
    if size > 0 and p.penalty == p.radius == 0 and not stretches(p.ratio, length(dual, p.m)):
        _interpolate(free, size)
    snap(p, free.x)
    return size >= 0, (free.coordinate, integers[0] if is_firm(p, free, size) else 0)


@lean_kernel
def attempt(
    fields: Fields, x: Floats, dual: Floats, floats: Floats, integers: Ints, most: int
) -> tuple[bool, Verdict]:
    """`_descend`, and have the result judged: whether it converged, and the verdict.

    The method stops once more than ``most`` coordinates are free. ``floats`` and ``integers`` come
    from `workspace.allocate`; given again with the same matrix, bounds and ``x``, they spare a
    factorisation. Only a Lasso's answer is worth judging if it did not converge.
    """
    p = view_of(fields)
    converged, basis = _descend(
        p, pointer(x), pointer(dual), pointer(floats), pointer(integers), most
    )
    if converged or p.penalty > 0:
        return converged, judge(p, pointer(x), pointer(dual), basis)
    return converged, (inf, inf, converged)
