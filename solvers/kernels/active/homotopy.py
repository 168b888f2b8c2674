"""The Lasso at many falling penalties, by Osborne, Presnell and Turlach's homotopy where it pays.

Between two *corners* the free set stays, and the solution, its residual and the residual's
correlations all are linear in the penalty. So one pass over a `Rough` copy of A serves a whole
piece of the path. It only says which column comes next: corners and certificates use exact ones.
The active set starts the homotopy off, and takes over where corners crowd, where an answer is in
doubt, and before rounding errors can add up.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...jit import inlined, kernel, merged, step
from ..algebra.dense import combine, copy, dots, four_dots, subtract
from ..algebra.factor import backward, forward
from ..lanes import (
    WIDTH,
    Places,
    Pointer,
    aligned,
    bits,
    greatest,
    keep,
    larger,
    load,
    lowest,
    padded,
    pointer,
    splat,
    store,
    tally,
    where,
)
from ..rough import TINY, Rough, fill, rough_dots, rough_in, rough_singles
from ..view import Fields, View, view_of
from .active_set import FIRM, attempt, is_firm
from .batch import Answers, batch_floats, judge_rows
from .free_set import Candidate, FreeSet, advance, commit, hold, release
from .shortlist import Shortlist, candidate_of, fetch_columns
from .workspace import lay_out

FEWEST = 4  # penalties that repay its set-up
REACH = 0.02  # The homotopy ends at this share of the penalty at which it began.
CACHED = 25_000  # entries of the free columns that a core's own cache holds with ease
BURST = 2  # The `_allowance` of so many penalties may be saved up.


class Piece(NamedTuple):
    """A straight piece of the path. Pulls are for unit columns, and rates for a rising penalty."""

    rough: Rough
    rate: Pointer  # of the residual
    pulls: Pointer  # column @ residual, roughly
    pull_rates: Pointer
    most: Pointer  # the pulls that keep a coordinate held, for a penalty of one;
    least: Pointer  # infinite if it is free
    spare: Pointer  # room for `batch.judge_rows`, and for `rough.fill`
    vouched: Places  # by coordinate, a bit for each row of the batch in which it is free


@inlined
def _allowance(p: View, size: int) -> int:
    """With more corners than this for each penalty, the active set is the quicker."""
    return 4 if size * p.m <= CACHED else 2


@inlined
def _set_limits(p: View, piece: Piece, j: int, value: float) -> None:
    weight, tilt, scale = p.weights[j], p.linear[j], 1 / p.norms[j]
    most = scale * (tilt + (weight if value >= 0 else -weight))
    least = scale * (tilt + (weight if value > 0 else -weight))
    piece.most[j] = most if value < p.high[j] and scale < inf else inf
    piece.least[j] = least if value > p.low[j] and scale < inf else -inf


@merged
def _next_arrival(p: View, piece: Piece, level: float) -> int:
    """The held coordinate that first reaches a limit as the penalty falls."""
    highest = starts = splat(0.0)
    for j in range(0, p.n, WIDTH):
        rate = load(piece.pull_rates + j)
        rest = load(piece.pulls + j) - level * rate  # the pull at a penalty of zero
        corner = rest / (where(rest > 0.0, load(piece.most + j), load(piece.least + j)) - rate)
        starts, highest = where(corner > highest, float(j), starts), larger(corner, highest)
    store(piece.spare, starts)
    lane = lowest(bits(highest == greatest(highest)))
    return int(piece.spare[lane]) + lane


@merged
def _arrival(
    p: View, free: FreeSet, short: Shortlist, piece: Piece, level: float, j: int
) -> tuple[float, Candidate]:
    """The exact penalty at which a coordinate reaches a limit, and how it would then move."""
    short.coordinates[0] = j
    fetch_columns(p, short, 1)
    column = short.columns + p.m * short.places[0]
    pull, rate, _, _ = four_dots(free.residual, piece.rate, column, column, column, p.m)
    rest = pull - level * rate
    limit = piece.most[j] if rest > 0 else piece.least[j]
    return rest / (limit * p.norms[j] - rate), candidate_of(p, j, free.x[j], rest, column)


@merged
def _admit(free: FreeSet, size: int, candidate: Candidate) -> bool:
    """Free a candidate if it is firmly independent, and keep ``R.T @ pending = slope``."""
    factor, shade = free.factor, free.direction
    dots(factor.columns, factor.pitch, factor.slots, size, candidate.column, factor.m, shade)
    forward(factor, size, shade)
    squared = whole = candidate.norm * candidate.norm
    slope = candidate.slope
    for i in range(size):
        store(factor.shadow + WIDTH * i, shade[i])
        squared -= shade[i] * shade[i]
        slope -= shade[i] * free.pending[i]
    if size == factor.m or not squared > FIRM * FIRM * whole:
        return False
    store(factor.shadow + WIDTH * size, 0.0)
    store(free.pulls, slope)
    release(free, size, 0, candidate, squared)
    return True


@merged
def _write(
    p: View, free: FreeSet, size: int, piece: Piece, level: float, out: Answers, row: int, lane: int
) -> None:
    """Fill a row whose penalty lies on the piece that ends at ``level``."""
    rise, unit = out.penalties[row] - level, 1 / out.penalties[row]
    x, dual = out.estimates + p.n * row, out.duals + p.m * row
    copy(free.x, p.n, x)
    for j in range(0 if lane else p.n):
        piece.vouched[j] = 0
    for i in range(size):
        j = free.coordinate[i]
        x[j] = free.value[i] - rise * free.direction[i]
        piece.vouched[j] |= 1 << lane
    for i in range(0, p.m, WIDTH):
        store(dual + i, unit * (load(free.residual + i) + rise * load(piece.rate + i)))


@merged
def _set_out(p: View, free: FreeSet, size: int, piece: Piece, level: float) -> None:
    """Begin at the active set's solution, whose dual vector was the last to be correlated."""
    for i in range(0, p.m, WIDTH):
        store(free.residual + i, level * load(p.known + i, p.m - i))
    for j in range(p.n):
        piece.pulls[j] = level * p.product[j] / max(p.norms[j], TINY)
        _set_limits(p, piece, j, free.x[j])
    for i in range(size):
        piece.most[free.coordinate[i]], piece.least[free.coordinate[i]] = inf, -inf
    copy(free.slope, size, free.pending)
    forward(free.factor, size, free.pending)


@merged
def _to_corner(
    p: View, free: FreeSet, short: Shortlist, size: int, piece: Piece, level: float, end: float
) -> tuple[float, int, Candidate]:
    """Lower the penalty to the next corner, or to ``end``, and return it.

    Also give the position that must be held there or, if that is -1, the candidate to free.
    """
    factor, rate = free.factor, piece.rate
    backward(factor, size, free.pending, free.direction)
    for i in range(0, p.m, WIDTH):
        store(rate + i, 0.0)
    combine(factor.columns, factor.pitch, factor.slots, size, free.direction, 1.0, p.m, rate)
    rough_dots(piece.rough, rate, piece.pull_rates)
    corner, candidate = _arrival(p, free, short, piece, level, _next_arrival(p, piece, level))
    corner = min(corner, level) if corner > end else end
    fall, blocker = advance(free, size, level - corner)
    subtract(fall, rate, p.m, free.residual)
    subtract(fall, piece.pull_rates, p.n, piece.pulls)
    for i in range(0, size, WIDTH):
        store(free.moved + i, 0.0)
    return corner if blocker < 0 else max(level - fall, corner), blocker, candidate


@merged
def _slide(
    p: View, free: FreeSet, short: Shortlist, size: int, piece: Piece, out: Answers, row: int
) -> tuple[int, int]:
    """Go on from the solution in the row before ``row``. Return the next row, and the size.

    Rows are judged eight at a time, so the free set may be ahead of the row that is returned.
    """
    level, credit, count = out.penalties[row - 1], BURST * _allowance(p, size), 0
    end = max(out.penalties[out.rows - 1], REACH * level)
    _set_out(p, free, size, piece, level)
    while True:
        level, blocker, candidate = _to_corner(p, free, short, size, piece, level, end)
        while True:
            ready = row + count < out.rows and out.penalties[row + count] >= level
            if count == WIDTH or (not ready and (credit <= 0 or level == end)):
                sound = judge_rows(p, out, row, count, piece.vouched, piece.spare) if count else 0
                if sound < WIDTH:
                    return row + sound, size
                row, count = row + WIDTH, 0
            elif ready:
                _write(p, free, size, piece, level, out, row + count, count)
                count += 1
                credit = min(credit + _allowance(p, size), BURST * _allowance(p, size))
            else:
                break
        credit -= 1
        if blocker >= 0:
            j = free.coordinate[blocker]
            hold(free, size, blocker)
            _set_limits(p, piece, j, free.x[j])
            size -= 1
        elif _admit(free, size, candidate):
            piece.most[candidate.coordinate], piece.least[candidate.coordinate] = inf, -inf
            size += 1
        else:
            end = level


@step
def _changes(before: Pointer, after: Pointer, n: int) -> int:
    """How many coordinates have left zero or come to it."""
    count = 0
    for j in range(0, n, WIDTH):
        was, now = load(before + j, n - j) == 0.0, load(after + j, n - j) == 0.0
        count += tally((was & ~now) | (now & ~was))
    return count


@kernel
def follow(
    fields: Fields,
    penalties: Floats,
    x: Floats,
    floats: Floats,
    integers: Ints,
    estimates: Floats,
    duals: Floats,
    errors: Floats,
) -> int:
    """Solve from ``x`` for as long as the answers are beyond doubt, and count them.

    The last three arrays get a row for each, as in `Answers`.
    """
    p, row = view_of(fields), 0
    rows = pointer(estimates), pointer(duals), pointer(errors), pointer(errors) + errors.shape[1]
    out = Answers(len(penalties), pointer(penalties), *rows)
    free, short = lay_out(p, pointer(x), pointer(floats), pointer(integers))
    span, dual = padded(p.n), np.empty(p.m)
    room = np.empty(4 * span + padded(p.m) + batch_floats(p.m, p.n) + WIDTH)
    singles = np.empty(rough_singles(p.m, p.n), np.float32)
    lists: Ints = np.empty(2 * p.n, np.int64)
    rough, copied = rough_in(pointer(singles), p.m, p.n, True), False
    start = aligned(pointer(room))
    vectors = start + padded(p.m)
    for j in range(4 * span):
        vectors[j] = 0.0
    by_coordinate = vectors, vectors + span, vectors + 2 * span, vectors + 3 * span
    piece = Piece(rough, start, *by_coordinate, vectors + 4 * span, pointer(lists))
    while row < out.rows:
        copy(free.x, p.n, piece.pulls)
        posed = (*fields[:-3], penalties[row], 0.0, 0.0)
        converged, verdict = attempt(posed, x, dual, floats, integers, p.n)
        errors[0, row], errors[1, row], plain = verdict
        if not plain:
            break
        copy(free.x, p.n, out.estimates + p.n * row)
        copy(pointer(dual), p.m, out.duals + p.m * row)
        row += 1
        calm = converged and _changes(piece.pulls, free.x, p.n) <= _allowance(p, integers[0])
        if out.rows - row >= FEWEST and calm and is_firm(p, free, integers[0]):
            if not copied:
                for j in range(p.n):
                    lists[j] = j
                fill(rough, p, pointer(lists), 0, p.n, piece.spare)
                copied = True
            row, integers[0] = _slide(p, free, short, integers[0], piece, out, row)
            commit(free, integers[0])
    keep((room, singles, lists, dual))
    return row
