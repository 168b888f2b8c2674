"""A program as the baselines view it: stored by column, and each column scaled to unit length.

Their x is in those terms until `restore`. All their vectors are padded with zeros.
"""

from typing import NamedTuple

from ..jit import inlined, step
from .blocks import WIDE
from .dense import combine, dots, four_rows, length
from .lanes import WIDTH, Places, Pointer, aligned, load, padded, splat, store, total
from .view import View, correlate

VECTORS = 8  # that a method may take with `vector`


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
def units_floats(p: View) -> int:
    return WIDTH + (2 + VECTORS) * padded(max(p.m, p.n, WIDE))


@step
def units_in(p: View, zeros: Pointer) -> Units:
    scales, pitch = aligned(zeros), padded(max(p.m, p.n, WIDE))
    for j in range(p.n):
        scales[j] = 1 / p.norms[j] if p.norms[j] > 0 else 0.0
    return Units(p.m, p.n, p.data, p.y, length(p.y, p.m), scales, scales + pitch, pitch)


@inlined
def vector(u: Units, number: int) -> Pointer:
    """Room for m or n numbers."""
    return u.shares + u.pitch * (1 + number)


@step
def zero(out: Pointer, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(out + i, 0.0)


@step
def inner(a: Pointer, b: Pointer, count: int) -> float:
    products = splat(0.0)
    for i in range(0, count, WIDTH):
        products += load(a + i) * load(b + i)
    return total(products)


@step
def redirect(steepest: Pointer, share: float, count: int, direction: Pointer) -> None:
    """The next direction of conjugate gradients."""
    for i in range(0, count, WIDTH):
        store(direction + i, load(steepest + i) + share * load(direction + i))


@step
def listed(marks: Places, n: int, out: Places) -> int:
    """List the marked places, and count them. ``out`` needs room for one more."""
    count = 0
    for j in range(n):
        out[count] = j
        count += marks[j]
    return count


@step
def gradient(p: View, u: Units, residual: Pointer, out: Pointer) -> None:
    """``A.T @ residual``."""
    product = correlate(p, residual)
    for j in range(0, u.n, WIDTH):
        store(out + j, load(product + j, u.n - j) * load(u.scales + j))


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


@step
def fill_panel(u: Units, places: Places, count: int, panel: Pointer) -> None:
    """With the first ``count`` columns at ``places``, as far as they go in, and zeros."""
    last, scales = count - 1, u.shares
    for k in range(WIDE):
        scales[k] = u.scales[places[k]] if k < count else 0.0
    for k in range(0, WIDE, 4):
        i, j, h, g = min(k, last), min(k + 1, last), min(k + 2, last), min(k + 3, last)
        a, b, c, d = four_rows(u.data, u.m, places, i, j, h, g)
        p, q, r, s = scales[k], scales[k + 1], scales[k + 2], scales[k + 3]
        for i in range(u.m):
            out = panel + (WIDE * i + k)
            out[0], out[1], out[2], out[3] = p * a[i], q * b[i], r * c[i], s * d[i]
    zero(panel + WIDE * u.m, WIDE * (padded(u.m) - u.m))


@step
def restore(u: Units, x: Pointer, negligible: float, out: Pointer) -> None:
    """x in the user's units, without the entries that are a ``negligible`` share of ``||y||``."""
    for j in range(u.n):
        out[j] = 0.0 if abs(x[j]) <= negligible * u.size else x[j] * u.scales[j]
