"""All the code and values that a user's function can reach, found by following what it reads."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .bytecode import DIALECT, Import, summarise
from .sources import is_local, local_spec

# What belongs to the process: its environment, and the generators that each trial seeds.
AMBIENT = os.environ, random.random.__self__, np.random.random.__self__  # type: ignore[attr-defined]
ATOMS = (type(None), bool, int, float, complex, str, bytes, np.generic)
BY_ANY_NAME = {"getattr", "globals", "vars", "eval"}


def _is_own(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a notebook, a script or a local module."""
    name = str(namespace.get("__name__"))
    if name == "__main__" or name not in sys.modules:
        return True
    return is_local(
        name, namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    )


def _is_own_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_own(vars(module))


def members(holder: Any) -> dict[str, Any]:
    """What a user can set on a function or a class, without Python's own bookkeeping."""
    named = {
        name: value
        for name, value in sorted(vars(holder).items())
        if name != "_abc_impl" and (not name.startswith("__") or hasattr(value, "__code__"))
    }
    if isinstance(holder, FunctionType):
        return named | {name: getattr(holder, name) for name in ("__defaults__", "__kwdefaults__")}
    return named


def cached_names(item: Any) -> set[str]:
    """The attributes in which an object's cached properties keep their values."""
    classes = map(vars, type(item).__mro__)
    return {k for names in classes for k, v in names.items() if isinstance(v, cached_property)}


class Reach:
    """A walk from ``root`` through the user's own code, which stops at installed libraries.

    Unless ``deep``, it does not follow global names and imports either.

    Attributes
    ----------
    code
        A digest of the instructions. It is blind to whatever the root never uses.
    values
        A digest of those and of all data: globals, defaults, closures and attributes.
    modules
        The names of the user's modules that are used.
    bindings
        Each module's name and attribute that may be read.
    holders
        Whatever could carry state from one call to the next.
    """

    def __init__(self, root: Any, *, deep: bool = True) -> None:
        self.modules: set[str] = set()
        self.bindings: set[tuple[str, str]] = set()
        self.holders: list[Any] = []
        self._deep, self._digest = deep, sha256()
        self._codes, self._words = set[bytes](), set[str]()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._opened: list[ModuleType] = []
        pending = [root]
        while pending:
            pending += self._visit(pending.pop())
            pending = pending or self._attributes()
        self.code = f"{DIALECT}:{sha256(b''.join(sorted(self._codes))).hexdigest()[:16]}"
        self.values = self._digest.hexdigest()[:16]

    def _note(self, *words: Any) -> None:
        self._digest.update(repr(words).encode(errors="replace"))

    def _read(self, namespace: dict[str, Any], names: list[str]) -> list[Any]:
        module = sys.modules.get(str(namespace.get("__name__")))
        if module is not None and vars(module) is namespace:
            self.bindings |= {(module.__name__, name) for name in names}
        return [(name, namespace[name]) for name in names if name in namespace and name[:2] != "__"]

    def _attributes(self) -> list[Any]:
        """The attributes of the modules met so far that the code met so far names."""
        found = []
        for module in self._opened:
            names = vars(module).keys() if self._words & BY_ANY_NAME else self._words
            new = [name for name in names if (module.__name__, name) not in self.bindings]
            self.bindings |= {(module.__name__, name) for name in new}
            found += self._read(vars(module), sorted(new))
        return found

    def _visit(self, item: Any) -> list[Any]:
        """Note one object, and return those that it holds."""
        if isinstance(item, ATOMS):
            self._note(item)
            return []
        if type(item) in (tuple, frozenset):
            self._note(type(item).__name__, len(item))
            return list(item) if type(item) is tuple else sorted(item, key=repr)
        if id(item) in self._seen:
            self._note("again", self._seen[id(item)][0])
            return []
        self._seen[id(item)] = len(self._seen), item
        self._note(type(item).__name__)
        if any(item is ambient for ambient in AMBIENT):
            return []
        if isinstance(item, ModuleType):
            return self._module(item)
        if isinstance(item, FunctionType):
            return self._function(item)
        if isinstance(item, type):
            return self._class(item)
        if isinstance(item, property | cached_property | staticmethod | classmethod):
            return [getattr(item, part, None) for part in ("fget", "fset", "func", "__func__")]
        return self._data(item)

    def _module(self, module: ModuleType) -> list[Any]:
        self._note(module.__name__)
        if self._deep and _is_own(vars(module)):
            self.modules.add(module.__name__)
            self._opened.append(module)
            self.holders.append(vars(module))
        return []

    def _class(self, kind: type) -> list[Any]:
        self._note(kind.__name__)
        if not _is_own_class(kind):
            return []
        self.modules.add(kind.__module__)
        self.holders.append(kind)
        return [*kind.__bases__, *members(kind).items()]

    def _function(self, function: FunctionType) -> list[Any]:
        held, namespace = [], function.__globals__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # An empty cell.
                held.append(cell.cell_contents)
                self.holders.append(cell)
        if not _is_own(namespace):  # But a library's decorator may hold the user's function.
            self._note(function.__qualname__)
            return [item for item in held if callable(item)]
        summary = summarise(function.__code__)
        self._note(summary.digest)
        self._codes.add(summary.digest)
        self._words |= summary.words
        self.modules.add(str(namespace.get("__name__")))
        self.holders += [namespace, vars(function)]
        held += members(function).items()
        if not self._deep:
            return held
        dynamic = {"globals", "eval"} & set(summary.globals)
        held += self._read(namespace, sorted(namespace) if dynamic else summary.globals)
        return held + [_imported(statement, namespace) for statement in summary.imports]

    def _data(self, item: Any) -> list[Any]:
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            self._note(item.dtype, item.shape)
            self._digest.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
            self.holders.append(item)
            return []
        attributes = getattr(item, "__dict__", {})
        plain = isinstance(item, partial) or _is_own_class(type(item))
        if "__wrapped__" in attributes and not plain:  # lru_cache or Numba, without its cache.
            return [attributes["__wrapped__"]]
        if type(item) in (list, dict, set):
            self._note(len(item))
            self.holders.append(item)
            return sorted(item, key=repr) if type(item) is set else _entries(item)
        try:
            recipe = item.__reduce_ex__(4)
        except Exception:  # A lock, an open file and the like.
            return []
        if isinstance(recipe, str):
            self._note(recipe)
            return []
        arguments, state, items, pairs = [*recipe, None, None, None][1:5]
        if state or items or isinstance(item, dict | Iterator) or _is_own_class(type(item)):
            self.holders.append(item)
        if isinstance(state, dict):
            cached = cached_names(item)
            state = tuple(entry for entry in state.items() if entry[0] not in cached) or None
        return [type(item), arguments, state, *(items or ()), *(pairs or ())]


def _entries(container: Any) -> list[Any]:
    return list(container.items() if isinstance(container, dict) else container)


def _imported(statement: Import, namespace: dict[str, Any]) -> ModuleType | None:
    """The local module that an import within a function gives."""
    with suppress(Exception):  # If it matters, the trials will meet the error and record it.
        if statement.level or local_spec(statement.name.partition(".")[0], []):
            return __import__(
                statement.name, namespace, None, statement.members or (), statement.level
            )
    return None
