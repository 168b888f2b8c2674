"""The decorators for Numba kernels."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.types import unliteral

F = TypeVar("F", bound=Callable[..., Any])

# Only the fast-math flags that respect infinity: weights and bounds may be infinite.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}
SOURCES = sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))))


class _Cache(FunctionCache):
    """Numba watches only a kernel's own file, but its steps may lie anywhere in the solvers."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), SOURCES.digest()  # type: ignore[no-untyped-call]


def kernel(function: F, **options: Any) -> F:
    """Compile a function that Python calls, and keep its machine code on disk."""
    compiled = numba.njit(**OPTIONS | options)(function)
    with suppress(RuntimeError):  # A read-only install and home: each process compiles anew.
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(F, compiled)


def exact_kernel(function: F) -> F:
    """A kernel that rounds as written, on every processor."""
    return kernel(function, fastmath=False)


def step(function: F, **options: Any) -> F:
    """Compile a function that only kernels call, and that allocates nothing.

    Without a Python wrapper and reference counts it compiles sooner and costs less to call.
    """
    compiled = numba.njit(**OPTIONS | INNER | options)(function)
    template = compiled.get_call_template  # It would compile once more for each literal argument.
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(F, compiled)


def inlined(function: F) -> F:
    """A step that costs less than a call."""
    return step(function, forceinline=True)


def merged(function: F) -> F:
    """A step with one caller. Compiled apart, it would have all that it calls optimised again."""
    return step(function, inline="always")
