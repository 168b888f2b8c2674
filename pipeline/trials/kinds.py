"""Random instances. Stores freeze the streams and the order of draws: never change either.

A *cell* is a dictionary of resolved problem values. An instance depends on the seed and on the
values that shape it, so all algorithms and weightings meet the same instances.
"""

import json
import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

from wl1lab.solvers import exact_kernel

from .cells import Cell, shaping_values
from .normals import standard_normal

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Instance:
    """``y = A x + noise``.

    ``order`` lists the support and then the other indices, each in random order; a known set is
    the start of both parts. ``belief`` is the prior of a binary signal, and ``weights`` are those
    that a user's own generator supplied.
    """

    A: Floats
    y: Floats
    x: Floats
    order: NDArray[np.int64]
    belief: Floats | None = None
    weights: Floats | None = None

    def fingerprint(self) -> int:
        """A checksum of the last draws and the signal, blind to the last bits of libm and BLAS."""
        sample = np.concatenate((self.A[:, -1], self.x), dtype="<f4")
        return zlib.crc32(sample.data) or 1


def stream_key(cell: Cell) -> bytes:
    """Equal for the cells that share their instances."""
    return sha256(json.dumps(shaping_values(cell), sort_keys=True).encode()).digest()[:16]


def generator(key: bytes, seed: int, purpose: int = 0) -> Generator:
    return Generator(SFC64(np.frombuffer(key + struct.pack("<II", seed, purpose), "<u4")))


def _signs(rng: Generator, size: int | tuple[int, int]) -> Floats:
    return 2.0 * rng.integers(2, size=size, dtype=bool) - 1.0


def _sparse_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    u, density = rng.random((n, m)), cell["matrix_density"]
    columns: Floats = ((u < density / 2) * 2.0 - (u < density)) / np.sqrt(density)
    return columns


def _dct_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    frequencies = rng.permutation(n)[:m]
    wave = np.sqrt(2) * np.cos(np.arange(4 * n) * np.pi / (2 * n))
    wave[n :: 2 * n] = 0.0
    columns: Floats = wave[np.outer(2 * np.arange(n) + 1, frequencies) % (4 * n)]
    columns[:, frequencies == 0] = 1.0
    return columns


def _correlated_columns(rng: Generator, n: int, m: int, cell: Cell) -> Floats:
    columns, correlation = standard_normal(rng, n, m), cell["correlation"]
    columns[1:] *= np.sqrt(1 - correlation**2)
    for j in range(1, n):
        columns[j] += correlation * columns[j - 1]
    return columns


# Each gives the transpose of A, the layout that the solvers read, with entries of unit variance.
MATRICES: dict[str, Callable[[Generator, int, int, Cell], Floats]] = {
    "gaussian": lambda rng, n, m, cell: standard_normal(rng, n, m),
    "rademacher": lambda rng, n, m, cell: _signs(rng, (n, m)),
    "sparse": _sparse_columns,
    "dct": _dct_columns,
    "correlated": _correlated_columns,
}

AMPLITUDES: dict[str, Callable[[Generator, int, Cell], Floats]] = {
    "signs": lambda rng, k, cell: _signs(rng, k),
    "gaussian": lambda rng, k, cell: rng.standard_normal(k),
    "nonnegative": lambda rng, k, cell: np.abs(rng.standard_normal(k)),
    "binary": lambda rng, k, cell: np.ones(k),
    "power_law": lambda rng, k, cell: _signs(rng, k) * (1.0 + rng.permutation(k)) ** -cell["decay"],
}


@exact_kernel
def _partitioned(order: NDArray[np.int64], x: Floats) -> NDArray[np.int64]:
    parted, count = np.empty(len(order), np.int64), 0
    for inside in True, False:
        for j in order:
            if (x[j] != 0) == inside:
                parted[count] = j
                count += 1
    return parted


def _support_first(rng: Generator, x: Floats) -> NDArray[np.int64]:
    return _partitioned(rng.permutation(len(x)), x)


def _measure(
    rng: Generator, cell: Cell, inputs: Mapping[str, Any], x: Floats
) -> tuple[Floats, Floats]:
    n, m, matrix = cell["n"], cell["m"], cell["matrix"]
    if matrix in MATRICES:
        A = MATRICES[matrix](rng, n, m, cell).T
    else:
        rows = inputs[matrix].values
        A = np.asfortranarray(rows[rng.choice(len(rows), m, replace=False)])
    (support,) = x.nonzero()
    y = x.take(support).dot(A.T.take(support, 0))
    if cell["noise_std"]:
        y += cell["noise_std"] * rng.standard_normal(m)
    return A, y


def _sparse(rng: Generator, cell: Cell, inputs: Mapping[str, Any]) -> Instance:
    n, k = cell["n"], cell["k"]
    x, order = np.zeros(n), rng.permutation(n)
    if cell["signals"]:
        rows = inputs[cell["signals"]].values
        signal = rows[rng.integers(len(rows))]
        largest = order[np.argsort(-np.abs(signal[order]), kind="stable")[:k]]
        x[largest] = cell["amplitude"] * signal[largest]
        order = _support_first(rng, x)
    else:
        x[order[:k]] = cell["amplitude"] * AMPLITUDES[cell["amplitudes"]](rng, k, cell)
    return Instance(*_measure(rng, cell, inputs, x), x, order)


@exact_kernel
def _occupy(uniforms: Floats, scale: float, tau: float) -> None:
    """Turn the rows (prior, luck, spread) into (prior, signal, belief)."""
    for j in range(uniforms.shape[1]):
        occupied = uniforms[1, j] < uniforms[0, j] * scale
        uniforms[1, j] = occupied
        uniforms[2, j] = (0.4 - tau if occupied else tau) + 0.6 * uniforms[2, j]


def _spectrum(rng: Generator, cell: Cell, inputs: Mapping[str, Any]) -> Instance:
    uniforms = rng.random((3, cell["n"]))
    _occupy(uniforms, cell["density"] * cell["n"] / np.add.reduce(uniforms[0]), float(cell["tau"]))
    x, belief = uniforms[1], uniforms[2]
    order = _support_first(rng, x)
    return Instance(*_measure(rng, cell, inputs, x), x, order, belief)


def _own(rng: Generator, cell: Cell, inputs: Mapping[str, Any]) -> Instance:
    plugin, (m, n) = inputs[cell["kind"]], (cell["m"], cell["n"])
    made = plugin.call(rng, **{key: cell[key] for key in plugin.parameters if key in cell})
    if not isinstance(made, Mapping | tuple) or len(made) < 3:
        raise ValueError(f"{plugin.name} must return (A, y, x), or a dictionary with those keys")
    parts = made if isinstance(made, Mapping) else dict(zip(("A", "y", "x"), made, strict=False))
    arrays = {}
    for name, shape in {"A": (m, n), "y": (m,), "x": (n,), "belief": (n,), "weights": (n,)}.items():
        if name in parts or name in ("A", "y", "x"):
            arrays[name] = plugin.checked(name, parts.get(name), shape)
    return Instance(order=_support_first(rng, arrays["x"]), **arrays)


def draw(cell: Cell, rng: Generator, inputs: Mapping[str, Any]) -> Instance:
    """One instance of a cell. ``inputs`` holds the user's own arrays and generators, by name."""
    return {"sparse": _sparse, "spectrum": _spectrum}.get(cell["kind"], _own)(rng, cell, inputs)
