"""The functions and arrays that a user's sweep brings, each under a name that holds no path."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.solvers import InputError
from wl1lab.solvers.internal import number_array

from ..errors import SweepError
from .datafiles import read_array, split_member
from .functions import UserFunction, from_callable, from_file
from .sources import refuse_nesting

CALLS = ("(estimate, x, ...)", "(rng, ...)", "(A, y, ...)")  # by the number of data arguments
MATLAB = re.compile(r"(.+\.m)(?::(\w*))?")  # a file, and perhaps its function


@dataclass(frozen=True)
class UserArray:
    """``sides`` are those of each image, if the rows came as a stack of images.

    The ``values`` of rows may be of a narrow type, and are to be widened once they are drawn.
    """

    values: NDArray[Any]
    digest: str
    sides: tuple[int, ...] = ()

    def provenance(self) -> dict[str, Any]:
        return {"hash": self.digest, "shape": self.values.shape}


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """In a smaller type if that keeps every bit, as of images: each worker gets a copy."""
    if values.dtype.kind == "f":
        parts = np.array_split(values.ravel(), 1 + values.size // 2**16)
        for kind in np.uint8, np.int8, np.float32:
            with np.errstate(all="ignore"):
                if all(p.astype(kind).astype(float).tobytes() == p.tobytes() for p in parts):
                    return values.astype(kind)
    return values


def is_function(value: Any) -> bool:
    if isinstance(value, str):
        return ".py" in value or bool(MATLAB.fullmatch(value.strip()))
    return callable(value)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") or isinstance(value, Path) or "." in str(value)


def plain_name(name: str) -> str:
    """A function's or array's name without the mark that tells it from a namesake."""
    return name.partition("#")[0]


def short_name(name: str) -> str:
    """A function's name without its file."""
    return plain_name(name).rpartition(":")[2].removesuffix(".m")


@dataclass
class Inputs:
    """``rows`` are matrices and signals; ``options`` are the functions' arrays, by digest."""

    folder: Path = field(default=Path(), compare=False)
    functions: dict[str, UserFunction] = field(default_factory=dict)
    rows: dict[str, UserArray] = field(default_factory=dict)
    options: dict[str, UserArray] = field(default_factory=dict)

    def add_function(self, reference: Any, data: int, place: str) -> UserFunction:
        """A function, ``"file.py:function"`` or ``"file.m"``, with ``data`` positional inputs."""
        refuse_nesting()
        try:
            if callable(reference):
                function = from_callable(reference).inspected(data)
            elif matlab := MATLAB.fullmatch(reference.strip()):
                from .octave.function import from_matlab_file  # Few sweeps need it.

                path = self.folder / Path(matlab[1]).expanduser()
                function = from_matlab_file(path, matlab[2] or "", data)
            else:
                file, _, name = reference.strip().rpartition(":")
                if not file.endswith(".py"):
                    raise SweepError('name the function too, as in "mine.py:recover"')
                function = from_file(self.folder / Path(file).expanduser(), name).inspected(data)
        except (Exception, SystemExit) as error:  # Importing runs the user's code.
            cause = error if isinstance(error, SweepError) else f"{type(error).__name__}: {error}"
            name = getattr(reference, "__name__", reference)
            call = "" if MATLAB.fullmatch(str(name).strip()) else f" as a function {CALLS[data]}"
            raise SweepError(f"{place}: cannot load {name}{call}: {cause}") from None
        if self.functions.get(function.name, function).values != function.values:
            function.name += f"#{function.values[:6]}"
        return self.functions.setdefault(function.name, function)

    def _read(self, reference: Any, role: str, place: str) -> tuple[str, NDArray[Any]]:
        try:
            if not isinstance(reference, str | Path):
                return f"own {role}", number_array(role, reference)
            path, member = split_member(str(reference))
            values = read_array(str(self.folder / Path(reference).expanduser()), role)
            return f"{path.name}:{member}".removesuffix(":"), values
        except (SweepError, InputError) as error:
            raise SweepError(f"{place}: {error}") from None

    def add_rows(self, reference: Any, role: str, place: str) -> str:
        """A matrix or signals, from an array or the file that holds it."""
        name, values = self._read(reference, role, place)
        sides = values.shape[1:] if values.ndim > 2 else ()
        if role == "signals" and values.size:  # One signal, several, or a stack of images.
            values = values.reshape(len(values) if values.ndim > 1 else 1, -1)
        if values.ndim != 2 or not np.isfinite(values).all():
            raise SweepError(f"{place}: {name} must be a table of finite numbers with n columns")
        values = np.array(
            values, order="C", copy=None if isinstance(reference, str | Path) else True
        )
        array = UserArray(_narrowed(values), sha256(values.data).hexdigest()[:16], sides)
        if self.rows.get(name, array).digest != array.digest:
            name += f"#{array.digest[:6]}"
        self.rows.setdefault(name, array)
        return name

    def add_option(self, reference: Any, place: str) -> dict[str, str]:
        """An array for one of a function's parameters, and what stands for it among the options."""
        if isinstance(reference, np.ndarray):
            name, values = "", np.array(reference, order="C")
        else:
            name, values = self._read(reference, "option", place)
            values = np.array(values.ravel() if 1 in values.shape else values, order="C")
        if values.dtype.kind not in "biufc":
            raise SweepError(f"{place} must be an array of numbers, not of {values.dtype}")
        digest = sha256(f"{values.dtype}{values.shape}".encode() + values.tobytes()).hexdigest()[
            :16
        ]
        self.options[digest] = UserArray(values, digest)
        return {"array": name or f"#{digest[:6]}", "hash": digest}

    def provenance(self) -> dict[str, Any]:
        """The hash and source of each, for the log of runs."""
        return {
            name: item.provenance()
            for items in (self.functions, self.rows, self.options)
            for name, item in items.items()
        }
