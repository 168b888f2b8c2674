"""The distributions of a signal's nonzeros. To add one, list it in `AMPLITUDES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from ..validation import number
from .cells import Cell, Key
from .instances import Floats, Numbers, random_signs


def _turned(rng: Generator, values: Floats) -> Numbers:
    return np.asarray(values * np.exp(2j * np.pi * rng.random(len(values))))


def _circular(rng: Generator, values: Floats) -> Numbers:
    return np.asarray((values + 1j * rng.standard_normal(len(values))) * np.sqrt(0.5))


def _unturned(rng: Generator, values: Floats) -> Numbers:
    return values.astype(complex)


@dataclass(frozen=True)
class Amplitudes:
    """``draw(rng, k, cell)`` gives k nonzeros. For ``keys``, see `cells.Choice`.

    Zhang's penalty (19) is made for nonzeros of ``one_size``, and is the default only for those.
    If they are ``compressible``, a signal can keep all n of them, as its tail.
    ``complexified(rng, nonzeros)`` makes them complex, by default with random phases.
    """

    draw: Callable[[Generator, int, Cell], Floats]
    keys: Mapping[str, tuple[Key, Any]] = field(default_factory=dict)
    one_size: bool = False
    compressible: bool = False
    complexified: Callable[[Generator, Floats], Numbers] = _turned

    def of(self, rng: Generator, count: int, cell: Cell) -> Numbers:
        """That many nonzeros, in the cell's field."""
        values = self.draw(rng, count, cell)
        return self.complexified(rng, values) if cell["complex"] else values


def _power_law(rng: Generator, k: int, cell: Cell) -> Floats:
    """The entries of one block, in all vectors, have one size."""
    signs, width = random_signs(rng, k), cell["block"] * cell["vectors"]
    return np.asarray(signs * (1.0 + rng.permutation(k // width)).repeat(width) ** -cell["decay"])


AMPLITUDES = {
    "signs": Amplitudes(lambda rng, k, cell: random_signs(rng, k), one_size=True),
    "gaussian": Amplitudes(lambda rng, k, cell: rng.standard_normal(k), complexified=_circular),
    "nonnegative": Amplitudes(
        lambda rng, k, cell: np.abs(rng.standard_normal(k)), complexified=_unturned
    ),
    "binary": Amplitudes(lambda rng, k, cell: np.ones(k), one_size=True, complexified=_unturned),
    "power_law": Amplitudes(
        _power_law, {"decay": (Key(number(ge=0, le=10), 1.0), 0.0)}, compressible=True
    ),
}
