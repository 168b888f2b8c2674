"""The decorators for Numba kernels. Numba itself is loaded only when the first one is needed."""

import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# Only the fast-math flags that respect infinity: weights and bounds may be infinite.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
    "forceinline": False,  # Otherwise a function takes it from its first caller.
}
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}

_preparations: list[Callable[[], None]] = []
_making = threading.RLock()


def before_compiling(prepare: Callable[[], None]) -> None:
    """Have a function that needs Numba called before any kernel that is defined after it."""
    _preparations.append(prepare)


class _Deferred(partial[Any]):
    """Stands for what ``make`` returns. As a ``partial`` it passes calls on at the speed of C."""

    _make: Callable[[], Any]
    _made: Any = None

    @classmethod
    def of(cls, function: F, make: Callable[[], Any]) -> F:
        deferred: _Deferred = cls(lambda *given, **named: deferred._real()(*given, **named))
        deferred._make = make
        return cast(F, update_wrapper(deferred, function))

    def _real(self) -> Any:
        with _making:
            if self._made is None:
                while _preparations:
                    _preparations[0]()
                    del _preparations[0]
                self._made = self._make()
                cast(Any, self).__setstate__((self._made, (), {}, vars(self)))
        return self._made

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._real(), name)


def _kernel(function: Any, options: dict[str, Any]) -> Any:
    from numba import njit

    from .cache import Cache
    from .linking import KernelCompiler

    compiled = njit(pipeline_class=KernelCompiler, **OPTIONS | options)(function)
    compiled._cache = Cache(function)
    return compiled


def _step(function: Any, options: dict[str, Any]) -> Any:
    from numba import njit
    from numba.core.types import unliteral

    from .linking import StepCompiler

    compiled = njit(pipeline_class=StepCompiler, **OPTIONS | INNER | options)(function)
    template = compiled.get_call_template  # It would compile once more for each literal argument.
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return compiled


def kernel(function: F, **options: Any) -> F:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return _Deferred.of(function, partial(_kernel, function, options))


def entry_point(compiled: Any, *example: Any) -> Callable[..., Any]:
    """A kernel without its dispatch. Nothing checks that arguments have the example's types."""
    found: Callable[..., Any] = compiled.compile(tuple(map(compiled.typeof_pyval, example)))
    return found


def lean_kernel(function: F) -> F:
    """A kernel that neither makes nor returns arrays, and so counts no references to its own."""
    return kernel(function, _nrt=False)


def exact_kernel(function: F) -> F:
    """A kernel that rounds as written, on every processor."""
    return kernel(function, fastmath=False)


def step(function: F, **options: Any) -> F:
    """Compile a function that only kernels call, and that allocates nothing.

    Without a Python wrapper and reference counts it compiles sooner and costs less to call.
    """
    return _Deferred.of(function, partial(_step, function, options))


def allocating(function: F) -> F:
    """A step that makes arrays."""
    return step(function, _nrt=True)


def inlined(function: F) -> F:
    """A step that costs less than a call."""
    return step(function, forceinline=True)


def exact_step(function: F) -> F:
    """An inlined step of an `exact_kernel`."""
    return step(function, forceinline=True, fastmath=False)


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
