"""The kinds of problem that a sweep can name. To add one, list it in `KINDS`.

An instance depends on the seed and on the values that shape it, so all algorithms and weightings
meet the same instances. Stores freeze the streams and the order of draws: never change either.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf, prod, sqrt
from typing import Any

import numpy as np
from numpy.random import Generator

from wl1lab.analysis import meaning

from ..errors import SweepError
from ..user.functions import Parameter, UserFunction
from ..user.inputs import Inputs
from ..validation import NOT_NEGATIVE, POSITIVE, REQUIRED, SCALAR, listed, number
from .amplitudes import AMPLITUDES, Amplitudes
from .bases import basis_name, shape_of
from .cells import RATIO_KEYS, SIZES, STRUCTURE, WEIGHTING, Cell, Identity, Key, dependent_keys
from .ensembles import ENSEMBLES, Ensemble
from .generated import generated
from .instances import Instance, Numbers, Pile, block_norms, digest, entries_of, support_first
from .sensing import MATRIX_KEYS, basis_of, measured, signal_stream
from .spectrum import spectrum, spectrum_pile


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
    n_from, k_from
        A key from which that size follows, and how. The first may replace n; the second replaces k.
    exclusive
        Pairs of keys of which a sweep may give only one.
    objection
        Says why a cell makes no sense, or gives "".
    generator
        The user's function, if the kind is theirs.
    pile
        Gives, from ``(key, seeds, cell)``, the binary instances of ``draw`` sooner; or None.
    """

    draw: Callable[[Generator, Cell, Inputs], Instance]
    keys: Mapping[str, Key]
    binary: bool | None = False
    k_from: tuple[str, Callable[[Mapping[str, Any]], int]] | None = None
    n_from: tuple[str, Callable[[Mapping[str, Any]], int]] | None = None
    exclusive: tuple[tuple[str, str], ...] = ()
    objection: Callable[[Cell], str] = lambda cell: ""
    generator: UserFunction | None = None
    pile: Callable[[bytes, list[int], Cell], Pile | None] | None = None

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        """The keys that the user's generator is handed."""
        return self.generator.parameters if self.generator else {}

    def ensemble(self, cell: Cell) -> Ensemble | None:
        """The cell's matrices, unless they are the user's."""
        return None if self.generator else ENSEMBLES.get(cell.get("matrix", ""))

    def amplitudes(self, cell: Cell) -> Amplitudes | None:
        """The cell's nonzeros, unless they are the user's or the kind's own."""
        own = self.generator or cell.get("signals")
        return None if own else AMPLITUDES.get(cell.get("amplitudes", ""))

    def declared(self, cell: Cell) -> dict[str, Any]:
        """The cell's `STRUCTURE`. A generator's own key of such a name is no part of it."""
        ours = {name for name in STRUCTURE if name in self.keys and self.keys[name].rare}
        return {name: cell[name] if name in ours else STRUCTURE[name].default for name in STRUCTURE}

    def stream_key(self, cell: Cell) -> bytes:
        """A generator's parameters always count, since their defaults are the user's to change."""
        return stream_key(cell, _keys_besides(self.parameters) if self.generator else self.keys)

    def instance_key(self, cell: Cell) -> Identity:
        """Equal for the cells that share their instances."""
        unread = {name for name, key in self.keys.items() if key.weighting} - {*self.parameters}
        return tuple(item for item in cell.identity() if item[0] not in unread)


def _given_signal(rng: Generator, cell: Cell, inputs: Inputs) -> Numbers:
    """One of the user's signals, or a column for each of several."""
    rows, basis = inputs.rows[cell["signals"]].values.reshape(-1, cell.n), basis_of(cell)
    if cell["vectors"] == 1:
        chosen = rows[rng.integers(len(rows))]
    else:
        chosen = rows[rng.choice(len(rows), cell["vectors"], replace=False)]
    chosen = basis.analyse(chosen) if basis else chosen
    return np.asarray(chosen.T, complex if cell["complex"] else float, order="C")


def _sparse(rng: Generator, cell: Cell, inputs: Inputs) -> Instance:
    n, k, block, vectors = cell["n"], cell["k"], cell["block"], cell["vectors"]
    own, whole = signal_stream(rng, cell), None
    x = np.zeros(n if vectors == 1 else (n, vectors), complex if cell["complex"] else float)
    order, amplitudes = own.permutation(n // block), AMPLITUDES[cell["amplitudes"]]
    if cell["signals"]:
        whole = _given_signal(own, cell, inputs)
    elif cell["tail"]:
        whole = amplitudes.of(own, x.size, cell).reshape(x.shape)
    else:
        nonzeros = cell["amplitude"] * amplitudes.of(own, k * vectors, cell)
        x[entries_of(order[: k // block], block)] = nonzeros.reshape(k, *x.shape[1:])
    if whole is not None:
        ranking = np.argsort(-block_norms(whole, block)[order], kind="stable")
        largest = entries_of(order[ranking[: k // block]], block)
        x[largest] = cell["amplitude"] * whole[largest]
        order = support_first(own, block_norms(x, block))
    x, head = (cell["amplitude"] * whole, x) if cell["tail"] else (x, None)
    A, y, noise_std = measured(rng, cell, inputs, x)
    return Instance(A, y, x, entries_of(order, block), None, None, noise_std, head, block)


def _sparse_objection(cell: Cell) -> str:
    compressible = cell["signals"] or AMPLITUDES[cell["amplitudes"]].compressible
    if cell["tail"] and not compressible:
        return 'tail needs entries to keep; add amplitudes = "power_law", or your own signals'
    if cell["shape"] and not cell["basis"]:
        return "shape has no effect without a basis; add one, or give n in its place"
    if cell["shape"] and prod(shape_of(cell["shape"], "shape")) != cell.n:
        return f"shape {cell['shape']} does not have n={cell.n} entries; remove n"
    try:
        basis_of(cell)
    except SweepError as error:
        return str(error)
    return ""


def _basis_names(given: Any, place: str) -> list[str]:
    return [basis_name(item, place) for item in listed(given, place)]


def _shapes(given: Any, place: str) -> list[str]:
    """A list of sides is one shape, so it takes a list of lists to sweep."""
    items = listed(given, place)
    shapes = items if isinstance(items[0], list | tuple | str) else [items]
    return ["x".join(map(str, shape_of(shape, place))) for shape in shapes]


SAMENESS = {"same_signal": Key(bool, False, rare=True)}
NOISE = {"noise_std": Key(NOT_NEGATIVE, 0.0)}
KINDS = {
    "sparse": Kind(
        _sparse,
        {
            **NOISE,
            **MATRIX_KEYS,
            "amplitudes": Key(tuple(AMPLITUDES), "signs"),
            "amplitude": Key(POSITIVE, 1.0),
            **dependent_keys("amplitudes", AMPLITUDES),
            "signals": Key((), "", rows=True),
            **WEIGHTING,
            **RATIO_KEYS,
            **SAMENESS,
            **STRUCTURE,
            "snr_db": Key(number(infinite=True, ge=-300), inf, rare=True),
            "tail": Key(bool, False, rare=True),
            "basis": Key(str, "", in_stream=False, rare=True, read=_basis_names),
            "shape": Key(str, "", in_stream=False, rare=True, read=_shapes),
        },
        exclusive=(("noise_std", "snr_db"), ("amplitudes", "signals")),
        objection=_sparse_objection,
        n_from=("shape", lambda cell: prod(shape_of(cell["shape"], "shape"))),
    ),
    "spectrum": Kind(
        spectrum,
        {
            "noise_std": Key(POSITIVE, sqrt(0.05)),  # Its square is the methods' penalty.
            **MATRIX_KEYS,
            "density": Key(number(gt=0, lt=1), 0.2),
            "tau": Key(number(ge=0, le=0.4), 0.1),
            "delta": RATIO_KEYS["delta"],
            **SAMENESS,
        },
        binary=True,
        pile=spectrum_pile,
        k_from=("density", lambda cell: meaning.round_half_up(cell["density"] * cell["n"])),
    ),
}
DEFAULT_KIND = "sparse"
# Those that every generator has, besides its parameters.
OWN_KEYS = {
    **NOISE,
    **WEIGHTING,
    **RATIO_KEYS,
    **{name: replace(key, in_stream=False) for name, key in STRUCTURE.items()},
}


def _keys_besides(parameters: Mapping[str, Parameter]) -> dict[str, Key]:
    """A generator's own ``rho`` or ``block`` means what the generator makes of it."""
    own = {name for name, parameter in parameters.items() if parameter.default is not None}
    return {name: key for name, key in OWN_KEYS.items() if not (key.rare and name in own)}


def kind_of(name: str, inputs: Inputs) -> Kind:
    """A built-in kind, or the one that a user's generator makes."""
    if name in KINDS:
        return KINDS[name]
    function = inputs.functions[name]
    keys = _keys_besides(function.parameters)
    for key, (default, *_) in function.parameters.items():
        if key in keys and default not in (None, ...):
            keys[key] = Key(keys[key].type, default, keys[key].weighting)
        elif key not in keys and key not in SIZES and default is not None:
            keys[key] = Key(SCALAR, REQUIRED if default is ... else default)
    return Kind(partial(generated, function, keys), keys, None, generator=function)


def fixed_keys(kind: str) -> Mapping[str, Key]:
    """The keys whose defaults do not depend on any user's code."""
    return KINDS[kind].keys if kind in KINDS else OWN_KEYS


def stream_key(cell: Cell, keys: Mapping[str, Key]) -> bytes:
    """What seeds the cell's random streams."""
    idle = {
        name
        for name, key in keys.items()
        if key.weighting or not key.in_stream or cell[name] == key.default
    }
    return digest({name: value for name, value in cell.items() if name not in idle})


def describe(cell: Cell) -> str:
    """The sizes, and the values that are not defaults."""
    usual = {"kind": cell.kind} | {name: key.default for name, key in fixed_keys(cell.kind).items()}
    return ", ".join(f"{key}={value}" for key, value in cell.items() if value != usual.get(key))
