"""An instance of a problem, and the random streams from which instances are drawn."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

from wl1lab.solvers.internal import exact_kernel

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


def generator(key: bytes, seed: int, purpose: int = 0) -> Generator:
    return Generator(SFC64(np.frombuffer(key + struct.pack("<II", seed, purpose), "<u4")))


def random_signs(rng: Generator, size: int | tuple[int, int]) -> Floats:
    return 2.0 * rng.integers(2, size=size, dtype=bool) - 1.0


@exact_kernel
def _partitioned(order: NDArray[np.int64], x: Floats) -> NDArray[np.int64]:
    parted, count = np.empty(len(order), np.int64), 0
    for inside in True, False:
        for j in order:
            if (x[j] != 0) == inside:
                parted[count] = j
                count += 1
    return parted


def support_first(rng: Generator, x: Floats) -> NDArray[np.int64]:
    return _partitioned(rng.permutation(len(x)), x)
