"""A program as the baselines view it: stored by column, and each column scaled to unit length.

Their x is in those terms until `restore`. All their vectors are padded with zeros.
"""

from typing import NamedTuple

from ...jit import inlined, step
from ..algebra.blocks import WIDE
from ..algebra.dense import combine, dots, four_rows, length
from ..algebra.shuffles import transposed
from ..lanes import WIDTH, Places, Pointer, aligned, load, padded, splat, store, total
from ..view import View

VECTORS = 10  # that a method may take with `vector`


class Units(NamedTuple):
    m: int
    n: int
    data: Pointer
    y: Pointer
    size: float  # of y
    scales: Pointer  # 1 / length, and 0 for a zero column
    shares: Pointer
    pitch: int


@inlined
def units_floats(m: int, n: int) -> int:
    return WIDTH + (2 + VECTORS) * padded(max(m, n) + WIDE)


@inlined
def unscaled(data: Pointer, y: Pointer, m: int, n: int, floats: Pointer) -> Units:
    """The caller sets the scales, and clears the vectors."""
    scales, pitch = aligned(floats), padded(max(m, n) + WIDE)
    return Units(m, n, data, y, length(y, m), scales, scales + pitch, pitch)


@step
def units_in(p: View, zeros: Pointer) -> Units:
    u = unscaled(p.data, p.y, p.m, p.n, zeros)
    for j in range(p.n):
        u.scales[j] = 1 / p.norms[j] if p.norms[j] > 0 else 0.0
    return u


@inlined
def vector(u: Units, number: int) -> Pointer:
    """Room for m or n numbers."""
    return u.shares + u.pitch * (1 + number)


@step
def zero(out: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(out + i, 0.0)


@inlined
def inner(a: Pointer, b: Pointer, count: int) -> float:
    p = q = splat(0.0)
    for i in range(0, count & -WIDE, WIDE):
        p, q = p + load(a + i) * load(b + i), q + load(a + (i + WIDTH)) * load(b + (i + WIDTH))
    for i in range(count & -WIDE, count, WIDTH):
        p += load(a + i, count - i) * load(b + i, count - i)
    return total(p + q)


@step
def redirect(steepest: Pointer, share: float, count: int, direction: Pointer) -> None:
    """The next direction of conjugate gradients."""
    for i in range(0, count, WIDTH):
        store(direction + i, load(steepest + i) + share * load(direction + i))


@step
def overlaps(u: Units, places: Places, count: int, residual: Pointer, out: Pointer) -> None:
    """``A[:, places].T @ residual``."""
    dots(u.data, u.m, places, count, residual, u.m, out)
    for i in range(count):
        out[i] *= u.scales[places[i]]


@step
def add_image(
    u: Units, places: Places, count: int, values: Pointer, sign: float, out: Pointer
) -> None:
    """Add ``sign * A[:, places] @ values`` to ``out``."""
    for i in range(count):
        u.shares[i] = values[i] * u.scales[places[i]]
    combine(u.data, u.m, places, count, u.shares, sign, u.m, out)


@inlined
def eight_columns(u: Units, places: Places, count: int) -> tuple[Pointer, ...]:
    """Those at the first ``count`` places, as far as they go in. The last fills the rest."""
    last = count - 1
    front = four_rows(u.data, u.m, places, 0, min(1, last), min(2, last), min(3, last))
    i, j, k, h = min(4, last), min(5, last), min(6, last), min(7, last)
    return front + four_rows(u.data, u.m, places, i, j, k, h)


@step
def fill_panel(u: Units, places: Places, count: int, panel: Pointer) -> None:
    """With the first ``count`` unit columns at ``places``, as far as they go in.

    Zeros fill the last `Lanes` that is used. One that is not used stays as it was.
    """
    for k in range(0, min(count, WIDE), WIDTH):
        for lane in range(WIDTH):
            u.shares[lane] = u.scales[places[k + lane]] if k + lane < count else 0.0
        scales, (a, b, c, d, e, f, g, h) = load(u.shares), eight_columns(u, places + k, count - k)
        for i in range(0, u.m, WIDTH):
            rest = u.m - i
            front = load(a + i, rest), load(b + i, rest), load(c + i, rest), load(d + i, rest)
            back = load(e + i, rest), load(f + i, rest), load(g + i, rest), load(h + i, rest)
            rows = transposed(front + back)
            for row in range(WIDTH):
                store(panel + (WIDE * (i + row) + k), scales * rows[row])


@step
def restore(u: Units, x: Pointer, negligible: float, out: Pointer) -> None:
    """x in the user's units, without the entries that are a ``negligible`` share of ``||y||``."""
    for j in range(u.n):
        out[j] = 0.0 if abs(x[j]) <= negligible * u.size else x[j] * u.scales[j]
