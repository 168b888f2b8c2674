"""The ensembles whose products cost less than their entries. Each has entries of unit mean square.

Stores freeze the order of the draws, and the entries that ``columns`` gives: never change either.
"""

from functools import cached_property, lru_cache
from math import sqrt
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wl1lab.solvers.internal import Operator, exact_kernel

from .cells import Cell
from .instances import Floats, Ints, Numbers

ROUNDING = 1e-13  # a transform's error, of the size of its usual result


def _spread(u: Numbers, rows: Ints, n: int) -> Numbers:
    """``u`` in those of n rows, and zero in the others."""
    full = np.zeros((n, *u.shape[1:]), u.dtype)
    full[rows] = u
    return full


@exact_kernel
def _sample(wave: Numbers, times: Ints, frequencies: Ints, out: Numbers) -> None:
    for j in range(len(times)):
        for i in range(len(frequencies)):
            out[j, i] = wave[np.uint64(times[j] * frequencies[i]) % np.uint64(len(wave))]


def _sampled(wave: Numbers, times: Ints, frequencies: Ints) -> Numbers:
    """A periodic ``wave`` at each product of a time and a frequency."""
    out = np.empty((len(times), len(frequencies)), wave.dtype)
    _sample(wave, np.array(times, np.int64), frequencies, out)
    return out


@lru_cache(maxsize=2)
def _cosines(n: int) -> Floats:
    wave: Floats = np.sqrt(2) * np.cos(np.arange(4 * n) * np.pi / (2 * n))
    wave[n :: 2 * n] = 0.0
    return wave


class Cosines(Operator):
    """Some ``rows`` of the DCT matrix."""

    def __init__(self, n: int, rows: Ints) -> None:
        super().__init__((len(rows), n), self._dct, self._idct, columns=self._entries, tight=n)
        self.n, self.rows, self.exact_norms = n, rows, True

    def _dct(self, x: Numbers) -> Numbers:
        from scipy import fft  # Slow to import, and a small matrix is formed without it.

        return np.asarray(sqrt(self.n) * fft.dct(x, axis=0, norm="ortho")[self.rows])

    def _idct(self, u: Numbers) -> Numbers:
        from scipy import fft

        full = _spread(sqrt(self.n) * u, self.rows, self.n)
        return np.asarray(fft.idct(full, axis=0, norm="ortho", overwrite_x=True))

    def _entries(self, indices: Ints) -> Floats:
        entries: Floats = _sampled(_cosines(self.n), 2 * indices + 1, self.rows)
        entries[:, self.rows == 0] = 1.0
        return entries.T

    @cached_property
    def norms(self) -> Floats:
        """As ``2 cos^2 t = 1 + cos 2t``, one Fourier transform gives them all."""
        m, shifts = len(self.rows), np.exp(1j * np.pi * self.rows / self.n) * (self.rows > 0)
        squares = m + np.fft.ifft(_spread(shifts, self.rows, self.n), norm="forward").real
        return np.sqrt(np.where(squares > ROUNDING * m, squares, 0.0))


def dct(rng: Generator, n: int, m: int, cell: Cell) -> Operator:
    return Cosines(n, rng.permutation(n)[:m])


@lru_cache(maxsize=2)
def _roots_of_unity(n: int) -> Numbers:
    roots = np.exp(-2j * np.pi * np.arange(n) / n)
    parts = roots.view(float)
    parts[np.abs(parts) < ROUNDING] = 0.0  # A fingerprint would see what libm leaves of a zero.
    return roots


def fourier(rng: Generator, n: int, m: int, cell: Cell) -> Operator:
    rows = rng.permutation(n)[:m]

    def adjoint(u: Numbers) -> Numbers:
        full = _spread(u, rows, n)
        return np.fft.ifft(full, axis=0, norm="forward", out=full)

    return Operator(
        (m, n),
        lambda x: np.fft.fft(x, axis=0)[rows],
        adjoint,
        is_complex=True,
        columns=lambda indices: _sampled(_roots_of_unity(n), indices, rows).T,
        norms=sqrt(m),
        tight=n,
    )


@exact_kernel
def _butterflies(values: Floats, width: int) -> None:
    """The Walsh-Hadamard transform, in place, of a flattened matrix with ``width`` columns."""
    half = width
    while 4 * half <= len(values):  # Two levels in each pass over the memory.
        for start in range(0, len(values), 4 * half):
            for i in range(np.uint64(start), np.uint64(start + half)):
                j, k, last = i + np.uint64(half), i + np.uint64(2 * half), i + np.uint64(3 * half)
                a, b = values[i] + values[j], values[i] - values[j]
                c, d = values[k] + values[last], values[k] - values[last]
                values[i], values[j], values[k], values[last] = a + c, b + d, a - c, b - d
        half *= 4
    for i in range(len(values) - half):
        values[i], values[i + half] = values[i] + values[i + half], values[i] - values[i + half]


def _walsh(values: Floats) -> Floats:
    _butterflies(values.ravel(), values[0].size)
    return values


def hadamard(rng: Generator, n: int, m: int, cell: Cell) -> Operator:
    """In Sylvester's order, an entry is -1 if its row and column share an odd number of bits."""
    rows = rng.permutation(n)[:m]
    return Operator(
        (m, n),
        lambda x: _walsh(np.array(x, order="C"))[rows],
        lambda u: _walsh(_spread(u, rows, n)),
        columns=lambda indices: (1 - 2.0 * (np.bitwise_count(indices[:, None] & rows) & 1)).T,
        norms=sqrt(m),
        tight=n,
    )


@exact_kernel
def _make_distinct(picks: NDArray[np.int32], m: int) -> None:
    """Floyd's sampling: a pick that its column already has becomes the largest it could be."""
    n, degree = picks.shape
    taker = np.full(m, -1)
    for j in range(n):
        for i in range(degree):
            if taker[picks[j, i]] == j:
                picks[j, i] = m - degree + i
            taker[picks[j, i]] = j


@exact_kernel
def _scatter(rows: NDArray[np.int32], x: Floats, image: Floats) -> None:
    for j in range(len(rows)):
        if x[j] != 0:
            for i in range(rows.shape[1]):
                image[np.uint32(rows[j, i])] += x[j]


@exact_kernel
def _gather(rows: NDArray[np.int32], u: Floats, image: Floats) -> None:
    for j in range(len(rows)):
        total = 0.0
        for i in range(rows.shape[1]):
            total += u[np.uint32(rows[j, i])]
        image[j] = total


def expander(rng: Generator, n: int, m: int, cell: Cell) -> Operator:
    """Each column has ``degree`` equal entries, in distinct random rows."""
    degree = cell["degree"]
    rows = rng.integers(np.arange(m - degree, m) + 1, size=(n, degree), dtype=np.int32)
    _make_distinct(rows, m)
    entry = sqrt(m / degree)

    def product(add_up: Any, values: Floats, size: int) -> Floats:
        vectors = np.multiply(entry, values.reshape(len(values), -1).T, order="C")
        images = np.zeros((len(vectors), size))
        for vector, image in zip(vectors, images, strict=True):
            add_up(rows, vector, image)
        return images.T.reshape(size, *values.shape[1:])

    def columns(indices: Ints) -> Floats:
        entries = np.zeros((len(indices), m))
        np.put_along_axis(entries, rows[indices], entry, 1)
        return entries.T

    return Operator(
        (m, n),
        lambda x: product(_scatter, x, m),
        lambda u: product(_gather, u, n),
        columns=columns,
        norms=sqrt(m),
    )
