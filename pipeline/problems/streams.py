"""The numbers of ``Generator(SFC64)``, bit for bit, several times sooner.

Drawing A costs more than solving a Lasso, and NumPy's loop pays for a call and a mispredicted
branch on every number. This one keeps the generator's state in registers. The method is Marsaglia
and Tsang's ziggurat, on NumPy's tables; the tests hold it to NumPy's own output.
Seeding costs more than a tiny solve, so it too is done here, as NumPy's ``SeedSequence`` does it.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

from wl1lab.solvers.internal import before_compiling, exact_kernel, exact_step

from .instances import Floats, Ints

INNER: Any = None  # These six come from Numba's tables, when it is loaded.
HEIGHT = EDGE = RECIPROCAL_EDGE = SIGNED_WIDTH = WEDGES = INNER
BURST = 6  # numbers that the loop draws between two looks at the end of the array
WORTHWHILE = 1000  # Fewer numbers do not repay moving the state in and out.
LOW = np.uint64(2**32 - 1)

Words = NDArray[np.uint64]
State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


@before_compiling
def _load_tables() -> None:
    from numba.np.random import _constants as tables

    global INNER, HEIGHT, EDGE, RECIPROCAL_EDGE, SIGNED_WIDTH, WEDGES
    INNER, HEIGHT, EDGE = tables.ki_double, tables.fi_double, tables.ziggurat_nor_r
    RECIPROCAL_EDGE = tables.ziggurat_nor_inv_r
    SIGNED_WIDTH = np.concatenate((tables.wi_double, -tables.wi_double))
    ends, rises = tables.wi_double * 2.0**52, np.r_[0, -np.diff(HEIGHT)]
    runs = ends - np.r_[0, 0, ends[1:-1]]
    sags = runs**2 / 8 + 1e-12  # The density's curvature is at most 1.
    WEDGES = np.stack((rises, ends, rises / runs, sags), 1)


@exact_step
def _next(state: State) -> tuple[np.uint64, State]:
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    mixed = b ^ (b >> np.uint64(11))
    return word, (mixed, c + (c << np.uint64(3)), rotated + word, counter + np.uint64(1))


@exact_step
def _uniform(state: State) -> tuple[float, State]:
    word, state = _next(state)
    return int(word >> np.uint64(11)) * 2.0**-53, state


@exact_step
def _burst(state: State, out: Floats, filled: np.uint64, most: int) -> tuple[Any, Any, State, bool]:
    """Draw until a number falls outside its layer's inner box, as one in 67 does, and say so."""
    for _ in range(most):
        word, state = _next(state)
        place = (word >> np.uint64(9)) & np.uint64(2**52 - 1)
        out[filled] = np.int64(place) * SIGNED_WIDTH[word & np.uint64(511)]
        filled += np.uint64(1)
        if place >= INNER[word & np.uint64(255)]:
            return word, filled, state, True
    return word, filled, state, False


@exact_step
def _is_above(value: float, layer: np.uint64, share: float) -> bool:
    """Whether a point in a layer's wedge is above the density. Its chord nearly always tells."""
    rise, end, slope, sag = WEDGES[layer, 0], WEDGES[layer, 1], WEDGES[layer, 2], WEDGES[layer, 3]
    gap = rise * share - slope * (end - abs(value))
    if abs(gap) > sag:
        return bool(gap > 0)
    return bool(rise * share + HEIGHT[layer] >= np.exp(-0.5 * value * value))


@exact_step
def _tail(state: State) -> tuple[float, State]:
    while True:
        first, state = _uniform(state)
        second, state = _uniform(state)
        beyond = -RECIPROCAL_EDGE * np.log1p(-first)
        if -2 * np.log1p(-second) > beyond * beyond:
            return EDGE + beyond, state


@exact_kernel
def _fill(words: Words, out: Floats) -> None:
    state = words[0], words[1], words[2], words[3]
    filled, size = np.uint64(0), np.uint64(len(out))
    while filled < size:
        word, outside = np.uint64(0), False
        while not outside and filled + np.uint64(BURST) < size:
            word, filled, state, outside = _burst(state, out, filled, BURST)
        if not outside:
            word, filled, state, outside = _burst(state, out, filled, 1)
        if not outside:
            continue
        last, layer = filled - np.uint64(1), word & np.uint64(255)
        if layer > 0:
            share, state = _uniform(state)
            filled -= np.uint64(_is_above(out[last], layer, share))
        else:
            value, state = _tail(state)
            out[last] = -value if word & np.uint64(256 << 9) else value
    words[0], words[1], words[2], words[3] = state


def standard_normal(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float64]:
    """The same as ``rng.standard_normal((rows, columns))``, for an SFC64 generator."""
    if rows * columns < WORTHWHILE:
        return rng.standard_normal((rows, columns))
    out, state = np.empty((rows, columns)), rng.bit_generator.state
    _fill(state["state"]["state"], out.ravel())
    rng.bit_generator.state = state
    return out


@exact_step
def _hashed(value: int, multiplier: int, factor: int) -> tuple[int, int]:
    """O'Neill's hash of 32 bits, and the next multiplier."""
    following = multiplier * factor & 0xFFFFFFFF
    value = (value ^ multiplier) * following & 0xFFFFFFFF
    return value ^ value >> 16, following


@exact_kernel
def _seed(key: Ints, seeds: Ints, states: Words) -> None:
    """Each seed's state, from the entropy of `instances.generator`."""
    pool, halves = np.empty(6, np.int64), np.empty(6, np.uint64)
    for t in range(len(seeds)):
        multiplier, pool[4], pool[5] = 0x43B0D7E5, seeds[t], 0
        for i in range(4):
            pool[i], multiplier = _hashed(key[i], multiplier, 0x931E8875)
        for source in range(6):
            for i in range(4):
                if i != source:
                    value, multiplier = _hashed(pool[source], multiplier, 0x931E8875)
                    value = 0xCA01F9DD * pool[i] - 0x4973F715 * value & 0xFFFFFFFF
                    pool[i] = value ^ value >> 16
        multiplier = 0x8B51F9DD
        for i in range(6):
            halves[i], multiplier = _hashed(pool[i % 4], multiplier, 0x58F38DED)
        for i in range(3):
            states[t, i] = halves[2 * i] | halves[2 * i + 1] << np.uint64(32)
        state = states[t, 0], states[t, 1], states[t, 2], np.uint64(1)
        for _ in range(12):
            state = _next(state)[1]
        states[t, 0], states[t, 1], states[t, 2], states[t, 3] = state


def _states(key: bytes, seeds: Collection[int]) -> Words:
    states = np.empty((len(seeds), 4), np.uint64)
    _seed(np.frombuffer(key, "<u4").astype(np.int64), np.fromiter(seeds, np.int64), states)
    return states


class Stream(Generator):
    """A generator that knows the ``seed`` of the trial that it is drawing."""

    seed: int


_idle: list[Stream] = []  # Making one costs more than setting its state.


def streams(key: bytes, seeds: Collection[int]) -> Iterator[Stream]:
    """`instances.generator` for each seed. Each lasts only until the next is asked for."""
    try:
        rng = _idle.pop()
    except IndexError:
        rng = Stream(SFC64(0))
    state: Any = {"bit_generator": "SFC64", "state": {}, "has_uint32": 0, "uinteger": 0}
    for rng.seed, state["state"]["state"] in zip(seeds, _states(key, seeds), strict=True):
        rng.bit_generator.state = state
        yield rng
    _idle.append(rng)


def seed_of(rng: Generator) -> int:
    """The trial's seed, from one of the `streams` or from what `instances.generator` made."""
    sequence: Any = rng.bit_generator.seed_seq
    return rng.seed if isinstance(rng, Stream) else int(sequence.entropy[-2])


@exact_step
def _past_permutation(state: State, n: int) -> State:
    """The state after ``permutation(n)``, which draws each place from half a word until it fits."""
    place, mask = np.uint64(n - 1), LOW
    while place:
        word, state = _next(state)
        for half in word, word >> np.uint64(32):
            while place and place <= mask >> np.uint64(1):
                mask >>= np.uint64(1)
            place -= np.uint64((half & mask <= place) & (place > 0))
    return state


@exact_kernel
def _fill_rows(states: Words, uniforms: Floats, n: int, columns: Floats, noise: Floats) -> None:
    for t in range(len(states)):
        state = states[t, 0], states[t, 1], states[t, 2], states[t, 3]
        for j in range(uniforms.shape[1]):
            uniforms[t, j], state = _uniform(state)
        states[t, 0], states[t, 1], states[t, 2], states[t, 3] = _past_permutation(state, n)
        _fill(states[t], columns[t])
        _fill(states[t], noise[t])


def spectrum_numbers(key: bytes, seeds: list[int], n: int, m: int) -> tuple[Floats, Floats, Floats]:
    """For each seed: ``random((3, n))``; then, past a permutation of n, normals (n, m) and (m,)."""
    uniforms, columns, noise = (np.empty((len(seeds), size)) for size in (3 * n, n * m, m))
    _fill_rows(_states(key, seeds), uniforms, n, columns, noise)
    return uniforms.reshape(-1, 3, n), columns.reshape(-1, n, m), noise
