"""A MATLAB function in the place of a Python one: which input gets what, and what comes back."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.solvers import InputError

from ...errors import SweepError
from ..functions import Parameter, UserFunction
from . import process
from .files import Files
from .syntax import UNUSED, Function

SCORE, GENERATOR, ALGORITHM = range(3)  # the number of data arguments that a Python one takes
# The names that show which input is the matrix and which the measurements. The first counts in any
# place, and the others in the first two.
DATA_NAMES = (("A", "Phi", "phi"), ("y", "Y", "b"))
SPARSITY = "k"  # An option with this value gets the trial's k, as in K = "k".
NUMBERS = re.compile(r"double|single|logical|u?int\d+")


def _data_places(line: Function) -> list[int]:
    """Where an algorithm takes ``A`` and ``y``: by name, and otherwise in the first free places."""
    inputs, named = line.inputs, {}
    for role, (usual, *others) in enumerate(DATA_NAMES):
        places = [p for p, name in enumerate(inputs) if name == usual]
        places += [p for p, name in enumerate(inputs[:2]) if name in others]
        if places:
            named[role] = places[0]
    free = (place for place in range(len(inputs) + 2) if place not in named.values())
    places = [named[role] if role in named else next(free) for role in range(len(DATA_NAMES))]
    if max(places) >= len(inputs) and not line.takes_more:
        raise SweepError(f"it takes ({', '.join(inputs)}), but must take a matrix and measurements")
    return places


def _for_octave(value: Any) -> Any:
    """Numbers as doubles, in which MATLAB's arithmetic does not round; lists of text as cells."""
    if isinstance(value, str):
        if value == SPARSITY:  # MATLAB would compute with the letter's code, 107.
            raise InputError('"k" is the sparsity only for an algorithm in a sweep; give a number')
        return process.as_text(value)
    if isinstance(value, list) and any(isinstance(item, str) for item in value):
        return process.as_cell(list(map(_for_octave, value)))
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise InputError(f"Octave cannot be given a {type(value).__name__}")
    return array.astype({"b": bool, "c": complex}.get(array.dtype.kind, float), copy=False)


def _is_flat(array: NDArray[Any]) -> bool:
    return array.size in (0, max(array.shape))


@dataclass
class OctaveFunction(UserFunction):
    """``places`` are those of the data among the inputs of the function ``line``."""

    files: Files = field(kw_only=True)
    line: Function = field(kw_only=True)
    role: int = field(kw_only=True)
    places: list[int] = field(kw_only=True)
    version: str = field(kw_only=True)

    def prepare(self) -> None:
        process.start(self.files)

    def takers_of_k(self, options: Mapping[str, Any]) -> list[str]:
        return [name for name, value in options.items() if value == SPARSITY]

    def _padded(self, arguments: Collection[str]) -> list[str]:
        """The inputs that get ``[]``: MATLAB can leave out only the last ones."""
        inputs = self.line.inputs
        needed = (
            place
            for place, name in enumerate(inputs)
            if name in arguments or (name in self.parameters and not self.line.may_lack(name))
        )
        end = max([-1, *self.places, *needed])
        return [n for n in inputs[: end + 1] if n in self.parameters and n not in arguments]

    def lacking(self, arguments: Collection[str]) -> list[str]:
        return [name for name in self._padded(arguments) if not self.line.takes_empty(name)]

    def call(self, data: tuple[Any, ...], options: dict[str, Any], seed: int) -> tuple[Any, float]:
        empty = np.zeros((0, 0))
        filled = dict.fromkeys(self._padded(options), empty) | options
        given = {p: filled[name] for p, name in enumerate(self.line.inputs) if name in filled}
        given |= dict(zip(self.places, data, strict=False))
        inputs = [_for_octave(given.get(p, empty)) for p in range(max(given, default=-1) + 1)]
        names = list(self.line.outputs) or ["x"]
        if self.role == GENERATOR and not {"A", "y", "x"} <= {*names} and len(names) == 3:
            names = ["A", "y", "x"]
        count = 1 if self.role == SCORE else len(names)
        outputs, seconds = process.call(self.files, inputs, count, seed)
        values = self._named(outputs, names)
        if self.role == SCORE:
            return next(iter(values.values())) if len(values) == 1 else values, seconds
        return values, seconds

    def _named(self, outputs: list[process.Output], names: list[str]) -> dict[str, Any]:
        """Each output and each field of one. Unless one is called x, the first is the estimate."""
        keys = [output.field or names[output.place] for output in outputs]
        if self.role == ALGORITHM and "x" not in keys:
            if not outputs or outputs[0].field:
                raise InputError(
                    f"{self.name} returned a struct without the estimate, x; call it from a "
                    "function that returns the right field"
                )
            keys[0] = "x"
        values: dict[str, Any] = {}
        for key, (_, _, kind, array) in zip(keys, outputs, strict=True):
            if key in values:
                raise InputError(f"{self.name} returned two values called {key}; rename one")
            numbers = NUMBERS.fullmatch(kind)
            if self.role == ALGORITHM and key != "x" and not (numbers and _is_flat(array)):
                continue  # such as why it stopped, its settings, or all its iterates
            if not numbers:
                raise InputError(f"{self.name} returned {key} as a {kind}; only numbers are stored")
            value = array.astype(bool) if kind == "logical" else array
            if self.role == GENERATOR or key == "x":
                values[key] = value
            elif array.size > 1 or self.line.builds_vector(key):
                values[key] = value.ravel() if _is_flat(array) else value
            elif array.size:
                values[key] = value.ravel()[0]
        return values

    def returned(
        self, what: str, value: Any, shape: tuple[int, ...], real: bool = True
    ) -> NDArray[Any]:
        """A row is as good as a column."""
        is_row = len(shape) == 1 and np.shape(value) == (1, *shape)
        return super().returned(what, value[0] if is_row else value, shape, real)

    def provenance(self) -> dict[str, Any]:
        modules = {name: self.files.texts[name] for name in self.files.reached}
        return super().provenance() | {"modules": modules, "octave": self.version}


def from_matlab_file(path: Path, function: str, role: int) -> OctaveFunction:
    """The file's first function, which ``function`` may name. Raises unless Octave can run it."""
    files = Files.beside(path)
    line = Function.of(files.reached[files.main])
    if function not in ("", line.name, path.stem):
        raise SweepError(f"only a file's first function, {line.name}, can be called")
    if not line.outputs and not line.gives_more:
        raise SweepError(f"it returns nothing; give it an output: function x = {line.name}(...)")
    if "rng" in line.inputs:
        raise SweepError("it takes rng; remove that, since rand and randn are seeded by the trial")
    places = _data_places(line) if role == ALGORITHM else []

    def optional(name: str) -> bool:  # A generator's parameters are coordinates, which need values.
        return role != GENERATOR and (line.may_lack(name) or line.takes_empty(name))

    return OctaveFunction(
        f"{path.name}:{line.name}" if role == GENERATOR else path.name,  # ":" marks a user's kind.
        "",
        b"",
        {},
        code=files.code,
        values=files.values,
        parameters={
            name: Parameter(None if optional(name) else ..., False, False)
            for place, name in enumerate(line.inputs)
            if place not in places and name != UNUSED
        },
        files=files,
        line=line,
        role=role,
        places=places,
        version=process.version_reading(
            tuple(process.command()), files.main, files.texts[files.main]
        ),
    )
