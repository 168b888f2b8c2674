"""The decorators for Numba kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Only the fast-math flags that respect infinity: weights and bounds may be infinite.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": True}


def kernel(function: F, **options: Any) -> F:
    """Compile a function that Python calls, and keep its machine code on disk."""
    compiled = numba.njit(**OPTIONS | options)(function)
    with suppress(RuntimeError):  # A read-only install and home: each process compiles anew.
        compiled.enable_caching()
    return cast(F, compiled)


def exact_kernel(function: F) -> F:
    """A kernel that rounds as written, on every processor."""
    return kernel(function, fastmath=False)


def step(function: F) -> F:
    """Compile a function that only kernels of its own file call, and that allocates nothing.

    Without a Python wrapper and reference counts it compiles sooner and costs less to call.
    """
    return cast(F, numba.njit(**OPTIONS | INNER)(function))
