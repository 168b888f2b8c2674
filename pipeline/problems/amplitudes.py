"""The distributions of a signal's nonzeros. To add one, list it in `AMPLITUDES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from ..validation import number
from .cells import Cell, Key
from .instances import Floats, random_signs


@dataclass(frozen=True)
class Amplitudes:
    """``draw(rng, k, cell)`` gives k nonzeros. For ``keys``, see `cells.Choice`.

    Zhang's penalty (19) is made for nonzeros of ``one_size``, and is the default only for those.
    If they are ``compressible``, a signal can keep all n of them, as its tail.
    """

    draw: Callable[[Generator, int, Cell], Floats]
    keys: Mapping[str, tuple[Key, Any]] = field(default_factory=dict)
    one_size: bool = False
    compressible: bool = False


def _power_law(rng: Generator, k: int, cell: Cell) -> Floats:
    return np.asarray(random_signs(rng, k) * (1.0 + rng.permutation(k)) ** -cell["decay"])


AMPLITUDES = {
    "signs": Amplitudes(lambda rng, k, cell: random_signs(rng, k), one_size=True),
    "gaussian": Amplitudes(lambda rng, k, cell: rng.standard_normal(k)),
    "nonnegative": Amplitudes(lambda rng, k, cell: np.abs(rng.standard_normal(k))),
    "binary": Amplitudes(lambda rng, k, cell: np.ones(k), one_size=True),
    "power_law": Amplitudes(
        _power_law, {"decay": (Key(number(ge=0, le=10), 1.0), 0.0)}, compressible=True
    ),
}
