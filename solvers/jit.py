"""The decorators for Numba kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.types import unliteral

from .cache import Cache
from .linking import KernelCompiler, StepCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Only the fast-math flags that respect infinity: weights and bounds may be infinite.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
    "forceinline": False,  # Otherwise a function takes it from its first caller.
    "pipeline_class": KernelCompiler,
}
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False, "pipeline_class": StepCompiler}


def kernel(function: F, **options: Any) -> F:
    """Compile a function that Python calls, and keep its machine code on disk."""
    compiled = numba.njit(**OPTIONS | options)(function)
    compiled._cache = Cache(function)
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


def allocating(function: F) -> F:
    """A step that makes arrays."""
    return step(function, _nrt=True)


def inlined(function: F) -> F:
    """A step that costs less than a call."""
    return step(function, forceinline=True)


def merged(function: F) -> F:
    """A step with one caller, of which it becomes part. It may allocate."""
    return step(function, forceinline=True, _nrt=True)


class _Twofold:
    """A function that is one thing to Python, and a step to Numba."""

    def __init__(self, plain: Callable[..., Any], compiled: Any) -> None:
        self._plain, self._compiled = plain, compiled

    def __call__(self, *arguments: Any) -> Any:
        return self._plain(*arguments)

    @property
    def _numba_type_(self) -> Any:
        return self._compiled._numba_type_


def portable(function: F) -> F:
    """A step that Python may also call, and then runs uncompiled."""
    return cast(F, _Twofold(function, step(function)))


def operation(function: F) -> F:
    """A step that, called from Python, is the method of that name of its first argument."""
    name = function.__name__
    return cast(F, _Twofold(lambda owner, *rest: getattr(owner, name)(*rest), inlined(function)))
