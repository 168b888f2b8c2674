"""The kinds of problem that a sweep can name. To add one, list it in `KINDS`.

An instance depends on the seed and on the values that shape it, so all algorithms and weightings
meet the same instances. Stores freeze the streams and the order of draws: never change either.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from math import sqrt
from typing import Any

import numpy as np
from numpy.random import Generator

from wl1lab.analysis import meaning
from wl1lab.solvers import InputError
from wl1lab.solvers.internal import exact_kernel

from ..user.functions import UserFunction
from ..user.inputs import Inputs
from ..validation import NOT_NEGATIVE, POSITIVE, REQUIRED, SCALAR, number
from .amplitudes import AMPLITUDES, Amplitudes
from .cells import SIZES, WEIGHTING, Cell, Key, dependent_keys
from .ensembles import ENSEMBLES, Ensemble
from .instances import Floats, Instance, support_first


@dataclass(frozen=True)
class Kind:
    """A family of random problems.

    Attributes
    ----------
    draw
        Gives one instance, from ``(rng, cell, inputs)``.
    keys
        Its keys other than the sizes. One of them is ``noise_std``.
    binary
        Whether its signals are binary and come with a belief. None if only an instance can tell.
    k_from
        The key from which k follows, and how, if k is not to be given.
    generator
        The user's function, if the kind is theirs.
    """

    draw: Callable[[Generator, Cell, Inputs], Instance]
    keys: Mapping[str, Key]
    binary: bool | None = False
    k_from: tuple[str, Callable[[Mapping[str, Any]], int]] | None = None
    generator: UserFunction | None = None

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The keys that the user's generator is handed."""
        return self.generator.parameters if self.generator else {}

    def ensemble(self, cell: Cell) -> Ensemble | None:
        """The cell's matrices, unless they are the user's."""
        return None if self.generator else ENSEMBLES.get(cell.get("matrix", ""))

    def amplitudes(self, cell: Cell) -> Amplitudes | None:
        """The cell's nonzeros, unless they are the user's or the kind's own."""
        own = self.generator or cell.get("signals")
        return None if own else AMPLITUDES.get(cell.get("amplitudes", ""))

    def instance_key(self, cell: Cell) -> bytes:
        """Equal for the cells that share their instances."""
        handed = [cell[key] for key in WEIGHTING if key in self.parameters]
        return stream_key(cell) + repr(handed).encode()


def _measured(rng: Generator, cell: Cell, inputs: Inputs, x: Floats) -> tuple[Floats, Floats]:
    n, m, matrix = cell["n"], cell["m"], cell["matrix"]
    if matrix in ENSEMBLES:
        A = ENSEMBLES[matrix].columns(rng, n, m, cell).T
    else:
        rows = inputs.rows[matrix].values
        A = np.asfortranarray(rows[rng.choice(len(rows), m, replace=False)])
    (support,) = x.nonzero()
    y = x.take(support).dot(A.T.take(support, 0))
    if cell["noise_std"]:
        y += cell["noise_std"] * rng.standard_normal(m)
    return A, y


def _sparse(rng: Generator, cell: Cell, inputs: Inputs) -> Instance:
    n, k = cell["n"], cell["k"]
    x, order = np.zeros(n), rng.permutation(n)
    if cell["signals"]:
        rows = inputs.rows[cell["signals"]].values
        signal = rows[rng.integers(len(rows))]
        largest = order[np.argsort(-np.abs(signal[order]), kind="stable")[:k]]
        x[largest] = cell["amplitude"] * signal[largest]
        order = support_first(rng, x)
    else:
        x[order[:k]] = cell["amplitude"] * AMPLITUDES[cell["amplitudes"]].draw(rng, k, cell)
    return Instance(*_measured(rng, cell, inputs, x), x, order)


@exact_kernel
def _occupy(uniforms: Floats, scale: float, tau: float) -> None:
    """Turn the rows (prior, luck, spread) into (prior, signal, belief)."""
    for j in range(uniforms.shape[1]):
        occupied = uniforms[1, j] < uniforms[0, j] * scale
        uniforms[1, j] = occupied
        uniforms[2, j] = (0.4 - tau if occupied else tau) + 0.6 * uniforms[2, j]


def _spectrum(rng: Generator, cell: Cell, inputs: Inputs) -> Instance:
    uniforms = rng.random((3, cell["n"]))
    _occupy(uniforms, cell["density"] * cell["n"] / np.add.reduce(uniforms[0]), float(cell["tau"]))
    x, belief = uniforms[1], uniforms[2]
    order = support_first(rng, x)
    return Instance(*_measured(rng, cell, inputs, x), x, order, belief)


MATRIX = {
    "matrix": Key(tuple(ENSEMBLES), "gaussian", rows=True),
    **dependent_keys("matrix", ENSEMBLES),
}
NOISE = {"noise_std": Key(NOT_NEGATIVE, 0.0)}
KINDS = {
    "sparse": Kind(
        _sparse,
        {
            **NOISE,
            **MATRIX,
            "amplitudes": Key(tuple(AMPLITUDES), "signs"),
            "amplitude": Key(POSITIVE, 1.0),
            **dependent_keys("amplitudes", AMPLITUDES),
            "signals": Key((), "", rows=True),
            **WEIGHTING,
        },
    ),
    "spectrum": Kind(
        _spectrum,
        {
            "noise_std": Key(POSITIVE, sqrt(0.05)),  # Its square is the methods' penalty.
            **MATRIX,
            "density": Key(number(gt=0, lt=1), 0.2),
            "tau": Key(number(ge=0, le=0.4), 0.1),
        },
        binary=True,
        k_from=("density", lambda cell: meaning.round_half_up(cell["density"] * cell["n"])),
    ),
}
DEFAULT_KIND = "sparse"
OWN_KEYS = {**NOISE, **WEIGHTING}  # which every generator has, besides its parameters


def _generated(function: UserFunction, rng: Generator, cell: Cell, inputs: Inputs) -> Instance:
    m, n, seed = cell.m, cell.n, zlib.crc32(rng.bit_generator.state["state"]["state"].tobytes())
    made, _ = function.call((rng,), {k: cell[k] for k in function.parameters if k in cell}, seed)
    shapes = {"A": (m, n), "y": (m,), "x": (n,), "belief": (n,), "weights": (n,)}
    if isinstance(made, tuple) and len(made) == 3:
        made = dict(zip(shapes, made, strict=False))
    if not isinstance(made, Mapping) or not {"A", "y", "x"} <= made.keys() <= shapes.keys():
        raise InputError(
            f"{function.name} must return (A, y, x), or a dictionary with those keys and perhaps "
            "belief or weights"
        )
    arrays = {name: function.returned(name, made[name], shapes[name]) for name in made}
    for name, array in arrays.items():
        if not (np.isfinite(array) | (name == "weights") & (array == np.inf)).all():
            raise InputError(f"{function.name} returned NaN or infinity in its {name}")
    return Instance(order=support_first(rng, arrays["x"]), **arrays)


def kind_of(name: str, inputs: Inputs) -> Kind:
    """A built-in kind, or the one that a user's generator makes."""
    if name in KINDS:
        return KINDS[name]
    function, keys = inputs.functions[name], dict(OWN_KEYS)
    for key, (default, _) in function.parameters.items():
        if key in keys and default not in (None, ...):
            keys[key] = Key(keys[key].type, default, keys[key].weighting)
        elif key not in keys and key not in SIZES and default is not None:
            keys[key] = Key(SCALAR, REQUIRED if default is ... else default)
    return Kind(partial(_generated, function), keys, None, generator=function)


def fixed_keys(kind: str) -> Mapping[str, Key]:
    """The keys whose defaults do not depend on any user's code."""
    return KINDS[kind].keys if kind in KINDS else OWN_KEYS


def stream_key(cell: Cell) -> bytes:
    """What seeds the cell's random streams."""
    keys = fixed_keys(cell["kind"])
    shaping = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in cell.items()
        if name not in keys or not (keys[name].weighting or value == keys[name].default)
    }
    return sha256(json.dumps(shaping, sort_keys=True).encode()).digest()[:16]


def describe(cell: Cell) -> str:
    """The sizes, and the values that are not defaults."""
    usual = {"kind": cell.kind} | {name: key.default for name, key in fixed_keys(cell.kind).items()}
    return ", ".join(f"{key}={value}" for key, value in cell.items() if value != usual.get(key))
