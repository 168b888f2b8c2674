"""An instance of a problem, and the random streams from which instances are drawn."""

import json
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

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
    that a user's own generator supplied. ``noise_std`` is this instance's, if its kind knows it.
    If ``x`` has a tail, ``head`` is its k largest entries, which then count as its support.
    """

    A: Floats
    y: Floats
    x: Floats
    order: NDArray[np.int64]
    belief: Floats | None = None
    weights: Floats | None = None
    noise_std: float | None = None
    head: Floats | None = None

    @property
    def sparse_part(self) -> Floats:
        """``x`` on its support, and zero elsewhere."""
        return self.x if self.head is None else self.head

    def noise_level(self, cell: Mapping[str, Any]) -> float:
        """Its own ``noise_std`` or, if a user's generator made it, the cell's."""
        return float(cell["noise_std"] if self.noise_std is None else self.noise_std)

    def fingerprint(self) -> int:
        """A checksum of the last draws and the signal, blind to the last bits of libm and BLAS."""
        sample = np.concatenate((self.A[:, -1], self.x), dtype="<f4")
        return zlib.crc32(sample.data) or 1


def digest(values: Mapping[str, Any]) -> bytes:
    """The key of the random streams that these values name."""
    plain = {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in values.items()}
    return sha256(json.dumps(plain, sort_keys=True).encode()).digest()[:16]


def seed_of(rng: Generator) -> int:
    """The trial's seed, from a stream that `generator` made."""
    sequence: Any = rng.bit_generator.seed_seq
    return int(sequence.entropy[-2])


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
