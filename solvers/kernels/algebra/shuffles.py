"""Moving numbers across eight `Lanes`."""

from ...jit import inlined
from ..lanes import Lanes, evens, odds

Four = tuple[Lanes, Lanes, Lanes, Lanes]
Eight = tuple[Lanes, ...]


@inlined
def _pairs(a: Lanes, b: Lanes) -> Lanes:
    return evens(a, b) + odds(a, b)


@inlined
def totals(front: Four, back: Four) -> Lanes:
    """The sum of each row."""
    (a, b, c, d), (e, f, g, h) = front, back
    return _pairs(_pairs(_pairs(a, b), _pairs(c, d)), _pairs(_pairs(e, f), _pairs(g, h)))


@inlined
def _dealt(rows: Eight) -> Eight:
    a, b, c, d, e, f, g, h = rows
    p, q, r, s = evens(a, b), evens(c, d), evens(e, f), evens(g, h)
    return p, q, r, s, odds(a, b), odds(c, d), odds(e, f), odds(g, h)


@inlined
def transposed(rows: Eight) -> Eight:
    return _dealt(_dealt(_dealt(rows)))
