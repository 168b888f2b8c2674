"""``Generator(SFC64).standard_normal``, bit for bit, several times sooner.

Drawing A costs more than solving a Lasso, and NumPy's loop pays for a call and a mispredicted
branch on every number. This one keeps the generator's state in registers. The method is Marsaglia
and Tsang's ziggurat, on NumPy's tables; the tests hold it to NumPy's own output.
"""

import numpy as np
from numba.np.random import _constants as tables
from numpy.typing import NDArray

from wl1lab.solvers.internal import exact_kernel

INNER, HEIGHT, EDGE = tables.ki_double, tables.fi_double, tables.ziggurat_nor_r
RECIPROCAL_EDGE = tables.ziggurat_nor_inv_r
SIGNED_WIDTH = np.concatenate((tables.wi_double, -tables.wi_double))
WORTHWHILE = 1000  # Fewer numbers do not repay moving the state in and out.

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


@exact_kernel
def _next(state: State) -> tuple[np.uint64, State]:
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    mixed = b ^ (b >> np.uint64(11))
    return word, (mixed, c + (c << np.uint64(3)), rotated + word, counter + np.uint64(1))


@exact_kernel
def _uniform(state: State) -> tuple[float, State]:
    word, state = _next(state)
    return int(word >> np.uint64(11)) * 2.0**-53, state


@exact_kernel
def _fill(words: NDArray[np.uint64], out: NDArray[np.float64]) -> None:
    state = words[0], words[1], words[2], words[3]
    filled, size, one = np.uint64(0), np.uint64(len(out)), np.uint64(1)
    while filled < size:
        while True:  # 99% of the numbers; a loop without calls keeps its registers.
            word, state = _next(state)
            layer, place = word & np.uint64(255), (word >> np.uint64(9)) & np.uint64(2**52 - 1)
            value = out[filled] = np.int64(place) * SIGNED_WIDTH[word & np.uint64(511)]
            filled += one
            if place >= INNER[layer] or filled == size:
                break
        if place < INNER[layer]:
            break
        if layer > 0:  # In a wedge: keep the number if it lies under the density.
            first, state = _uniform(state)
            height = (HEIGHT[layer - one] - HEIGHT[layer]) * first + HEIGHT[layer]
            filled -= np.uint64(height >= np.exp(-0.5 * value * value))
            continue
        while True:  # In the tail.
            first, state = _uniform(state)
            second, state = _uniform(state)
            beyond = -RECIPROCAL_EDGE * np.log1p(-first)
            if -2 * np.log1p(-second) > beyond * beyond:
                break
        out[filled - one] = -(EDGE + beyond) if place & np.uint64(256) else EDGE + beyond
    words[0], words[1], words[2], words[3] = state


def standard_normal(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float64]:
    """The same as ``rng.standard_normal((rows, columns))``, for an SFC64 generator."""
    if rows * columns < WORTHWHILE:
        return rng.standard_normal((rows, columns))
    out, state = np.empty((rows, columns)), rng.bit_generator.state
    _fill(state["state"]["state"], out.ravel())
    rng.bit_generator.state = state
    return out
