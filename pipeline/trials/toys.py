"""Toy trials, which load or compile the kernels so that no real trial is timed doing that."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from wl1lab.solvers import InputError

from ..problems.cells import Cell
from ..problems.ensembles import ENSEMBLES
from ..problems.instances import LARGE, LARGE_PLAIN
from ..problems.kinds import KINDS, Kind
from ..user.inputs import Inputs
from .definition import Algorithm, Definition, Score
from .methods import METHODS
from .scores.criteria import AUTO
from .series import run_series
from .trial import Setting

TOY = {"n": 40, "k": 14, "m": 32}
SQUARE_TOY = {"n": 220, "k": 90, "m": 200}  # which the native back end hands to the simplex method
KNOWN_TOY = {"n": 90, "k": 74, "m": 80, "known": 70}  # whose known columns it eliminates


def unusual_toys(kind: Kind, cells: Iterable[Cell]) -> tuple[dict[str, Any], ...]:
    """The values of a toy for each way in which cells leave the formed, real problem."""
    toys: dict[Any, dict[str, Any]] = {}
    for cell in cells:
        declared, ensemble = kind.declared(cell), kind.ensemble(cell)
        toy = declared | {name: min(declared[name], 2) for name in ("block", "vectors")}
        plain, n = not toy["complex"] and toy["block"] == toy["vectors"] == 1, 64
        if plain and not kind.binary and (cell.get("known") or cell.get("groups")):
            toys["known"] = KNOWN_TOY
        if ensemble and ensemble.fast:
            toy |= {name: key.default for name, (key, _) in ENSEMBLES[cell["matrix"]].keys.items()}
            toy["matrix"], entries = cell["matrix"], LARGE_PLAIN if plain else LARGE
            n = 2 ** (entries.bit_length() // 2 + 1) if cell.m * cell.n >= entries else n
        elif plain:
            continue
        toys[n, *toy.values()] = toy | {"n": n, "k": 4, "m": n // 2}
    return tuple(toys.values())


def _run(name: str, backend: str, binary: bool, keys: dict[str, Any]) -> None:
    word, kind = next(item for item in KINDS.items() if item[1].binary == binary)
    values = {"kind": word, **{key: item.default for key, item in kind.keys.items()}, **keys}
    if METHODS[name].parameters.get("penalty") is ...:
        values["noise_std"] = 0.1
    toy = Definition(word, (), Score(AUTO, AUTO), (), (), 0, backend, Inputs())
    (setting := Setting(toy, Algorithm(name, name, {}), Cell(values))).run(0)
    if setting.recipe:
        list(run_series({0: setting}, *np.zeros((2, 1), np.int64)))


@dataclass(frozen=True)
class WarmUp:
    """For each built-in method: its name and back end, whether it is binary, and unusual toys."""

    methods: tuple[tuple[str, str, bool, tuple[dict[str, Any], ...]], ...]
    spotless = True  # It holds nothing of the user's.

    @classmethod
    def of(cls, definition: Definition, algorithms: Iterable[Algorithm]) -> "WarmUp":
        methods = []
        for name, backend in {(item.name, definition.backend_of(item)) for item in algorithms}:
            if method := METHODS.get(name):
                binary = bool(definition.problem.binary) or not method.real
                able = "operators" in method.supports and backend == "native"
                toys = (toy for toy in definition.toys if able or toy["n"] <= SQUARE_TOY["n"])
                methods.append((name, backend, binary, tuple(toys)))
        return cls(tuple(methods))

    def prepare(self) -> None:
        for name, backend, binary, toys in self.methods:
            _run(name, backend, binary, TOY if binary or backend != "native" else SQUARE_TOY)
            for keys in toys:
                with suppress(InputError):  # The toy lacks the algorithm's ignore_blocks.
                    _run(name, backend, binary, keys)
