"""The functions and arrays that a user's sweep brings, each under a name that holds no path."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from wl1lab.solvers import InputError, real_array

from ..errors import SweepError
from ..trials.kinds import Floats
from . import functions as plugins
from .datafiles import read_array, split_member


@dataclass(frozen=True)
class Rows:
    """A user's matrix or signals: one to a row."""

    values: Floats
    digest: str

    def provenance(self) -> dict[str, Any]:
        return {"hash": self.digest, "shape": self.values.shape}


def is_function(value: Any) -> bool:
    return callable(value) or (isinstance(value, str) and ".py" in value)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") or isinstance(value, Path) or "." in str(value)


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.items: dict[str, Any] = {}

    def _add(self, name: str, item: Any) -> str:
        if name in self.items and self.items[name].digest != item.digest:
            name = f"{name}#{item.digest[:6]}"
        self.items.setdefault(name, item)
        return name

    def add_function(self, reference: Any, data: int, place: str) -> plugins.Plugin:
        """A function, or ``"file.py:function"``, whose first ``data`` parameters are positional."""
        plugins.refuse_nesting()
        try:
            if callable(reference):
                plugin = plugins.from_function(reference)
            else:
                file, _, function = reference.strip().rpartition(":")
                if not file.endswith(".py"):
                    raise SweepError('name the function too, as in "mine.py:recover"')
                plugin = plugins.from_file(self.folder / Path(file).expanduser(), function)
            plugins.with_parameters(plugin, data)
        except (Exception, SystemExit) as error:  # Importing runs the user's code.
            cause = error if isinstance(error, SweepError) else f"{type(error).__name__}: {error}"
            name, call = (
                getattr(reference, "__name__", reference),
                ("(rng, ...)", "(A, y, ...)")[data - 1],
            )
            raise SweepError(f"{place}: cannot load {name} as a function {call}: {cause}") from None
        plugin.name = self._add(plugin.name, plugin)
        return plugin

    def add_array(self, reference: Any, role: str, place: str) -> str:
        """An array, or the file that holds it."""
        try:
            if isinstance(reference, str | Path):
                path, member = split_member(str(reference))
                name = f"{path.name}:{member}".removesuffix(":")
                values = read_array(str(self.folder / Path(reference).expanduser()), role)
            else:
                name, values = f"own {role}", real_array(role, reference)
        except (SweepError, InputError) as error:
            raise SweepError(f"{place}: {error}") from None
        if values.ndim != 2 or not np.isfinite(values).all():
            raise SweepError(f"{place}: {name} must be a table of finite numbers with n columns")
        values = np.array(values, order="C")
        return self._add(name, Rows(values, sha256(values.data).hexdigest()[:16]))
