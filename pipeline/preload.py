"""Imported by a new worker, to load what every task needs before the first one arrives."""

from importlib import import_module
from types import ModuleType

import numpy as np

from wl1lab.solvers.internal import checked_matrix

from .problems.streams import standard_normal, streams
from .running import task  # noqa: F401
from .store.provenance import environment

UNNEEDED = ("f2py", "testing")  # SciPy imports all that NumPy lists, and these two take 30 ms.


def _on_demand(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module)["__getattr__"] = lambda attribute: getattr(import_module(name), attribute)
    return module


def _load_scipy() -> None:
    stand_ins = {name: _on_demand(f"numpy.{name}") for name in UNNEEDED if name not in vars(np)}
    vars(np).update(stand_ins)
    try:
        import_module("scipy.linalg")  # Numba would.
    finally:
        for name, stand_in in stand_ins.items():
            if vars(np)[name] is stand_in:
                delattr(np, name)


_load_scipy()
environment()
checked_matrix([[1.0]])  # Numba sets itself up on the first call of any kernel.
for rng in streams(bytes(16), [0]):
    standard_normal(rng, 40, 40)
