"""Compiling a step only as part of the kernels that call it.

Numba optimises each function together with all that it calls, and makes machine code of it. So an
inner loop would be compiled once more for each step above it, and only the last copy is ever run.
"""

import gc
import operator
from dis import get_instructions
from functools import cache
from typing import Any, cast

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.errors import TypingError
from numba.core.typed_passes import NopythonRewrites
from numba.core.types.functions import BaseFunction
from numba.core.untyped_passes import InlineClosureLikes

ARITHMETIC = {abs, bool, max, min, *(getattr(operator, name) for name in operator.__all__)}
SIZED = types.Sized, types.Array  # Their operations may be compiled anew for each caller's options.


class _Unloaded(JITCodeLibrary):
    """LLVM code that is linked into other libraries, and never optimised or loaded by itself."""

    loops = False

    def add_ir_module(self, module: Any) -> None:
        """A loop repays its call, and a copy of it in each caller takes long to compile."""
        for function in module.functions if self.loops else ():
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)  # type: ignore[no-untyped-call]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """With all that it calls. Only a loaded library asks for that."""
        if self._shared_module is None:
            reached: list[Any] = [self]
            for library in reached:
                if isinstance(library, _Unloaded):
                    reached += [
                        c for c in dict.fromkeys(library._linking_libraries) if c not in reached
                    ]
            module = self._shared_module = self._final_module.clone()
            # A loaded library gives only what has been asked for, so those come last.
            for library in sorted(reached[1:], key=lambda c: not isinstance(c, _Unloaded)):
                own = isinstance(library, _Unloaded)
                part = library._final_module if own else library._get_module_for_linking()
                module.link_in(part, preserve=True)
            for function in module.functions:
                if not function.is_declaration and function.linkage.name == "external":
                    function.linkage = "linkonce_odr"
        return self._shared_module

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Only loaded code has a place for its Python objects, and a step uses none."""


_signature = BaseFunction.get_call_type


@cache
def _known_signature(function: Any, context: Any, *args: Any) -> Any:
    try:
        return _signature(function, context, args, {})
    except TypingError as error:
        return str(error)


def _remembered(function: Any, context: Any, args: Any, kws: Any) -> Any:
    """Numba searches all its rules for each operator on each pass; this, once for each case."""
    if kws or function.typing_key not in ARITHMETIC or any(isinstance(a, SIZED) for a in args):
        return _signature(function, context, args, kws)
    if isinstance(found := _known_signature(function, context, *args), str):
        raise TypingError(found)
    return found


class KernelCompiler(Compiler):
    """Numba's own, without the garbage collector, which would search its many objects in vain.

    Numba's lock is held meanwhile, so no other code is compiled with `_remembered` signatures.
    """

    def compile_extra(self, function: Any) -> Any:
        collecting, usual = gc.isenabled(), BaseFunction.get_call_type
        gc.disable()
        cast(Any, BaseFunction).get_call_type = _remembered
        try:
            return super().compile_extra(function)  # type: ignore[no-untyped-call]
        finally:
            cast(Any, BaseFunction).get_call_type = usual
            if not gc.get_freeze_count():  # Age them, or the very next collection would do so.
                gc.freeze()
                gc.unfreeze()
            if collecting:
                gc.enable()


class StepCompiler(Compiler):
    """Into a library that stays unloaded, without the passes for closures and array expressions."""

    def define_pipelines(self) -> Any:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        idle = InlineClosureLikes, NopythonRewrites
        pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in idle]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        codegen, name = self.state.targetctx.codegen(), function.__qualname__
        self.state.library = _Unloaded(codegen, name)  # type: ignore[no-untyped-call]
        self.state.library.loops = any(i.opname == "FOR_ITER" for i in get_instructions(function))
        return super().compile_extra(function)  # type: ignore[no-untyped-call]
