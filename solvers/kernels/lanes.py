"""Vectors of eight numbers, and pointers to load them from, for use in kernels.

LLVM's automatic vectoriser pays for alias checks and scalar remainders on every loop, which is most
of the work at the lengths met here. These map straight to LLVM's vectors, on any processor.
A `Pointer` has no bounds and does not keep its array alive. `lanes.pyi` describes each operation.
Here they are only names, to which `instructions` gives their meaning once Numba is needed.
"""

from functools import cache
from typing import Any

from ..jit import before_compiling

WIDTH = 8


@cache
def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    if name.istitle():
        return type(name, (), {})

    def operation(*arguments: Any) -> None:
        raise TypeError(f"{name} works only inside a kernel")

    operation.__name__ = operation.__qualname__ = name
    return operation


@before_compiling
def _define() -> None:
    from . import instructions  # noqa: F401
