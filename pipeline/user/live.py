"""Packing a function of the running program, with whatever was set on its modules since import."""

import io
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache, reduce
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..errors import SweepError
from .reach import AMBIENT, Reach, members

Address = tuple[str, ...]  # a module's name, then attributes
CACHED = type(lru_cache(len))


def _ambient(place: int) -> Any:
    return AMBIENT[place]


def _cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []

    def reducer_override(self, item: Any) -> Any:
        for place, ambient in enumerate(AMBIENT):
            if item is ambient:  # A copy would escape the seeding.
                return _ambient, (place,)
        if isinstance(item, CACHED) and not is_importable(item):
            return _cached_function, (item.__wrapped__, item.cache_parameters())
        if isinstance(item, cached_property):
            return cached_property, (item.func,), {"attrname": item.attrname}
        if isinstance(item, type):
            self.classes.append(item)
        return super().reducer_override(item)


def packed(value: Any) -> bytes:
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.dump(value)
    # Else unpickling here would overwrite the methods of the user's own class with copies.
    tracker = cloudpickle.cloudpickle
    for kind in pickler.classes:
        token = tracker._DYNAMIC_CLASS_TRACKER_BY_CLASS.pop(kind, None)
        tracker._DYNAMIC_CLASS_TRACKER_BY_ID.pop(token, None)
    return buffer.getvalue()


def is_importable(item: Any) -> bool:
    """Whether it stands under its own name in a module other than the main one."""
    home = getattr(item, "__module__", None)
    name = getattr(item, "__qualname__", "")
    return home != "__main__" and getattr(sys.modules.get(str(home)), name, None) is item


def apply_settings(settings: dict[Address, bytes]) -> None:
    for (module, *path, name), value in settings.items():
        setattr(reduce(getattr, path, import_module(module)), name, pickle.loads(value))


def _differ(first: Any, second: Any) -> bool:
    return Reach(first, deep=False).values != Reach(second, deep=False).values


def _changed(live: ModuleType, fresh: ModuleType, name: str) -> Iterator[tuple[Address, Any]]:
    """What a module's attribute has come to differ in from a fresh import's."""
    value, original = vars(live)[name], vars(fresh).get(name, ...)
    if not _differ(value, original):
        return
    if not (is_importable(value) and (value.__module__, value.__name__) == (live.__name__, name)):
        yield (live.__name__, name), value
        return
    rewritten = type(live.__loader__) is not SourceFileLoader  # as pytest rewrites its asserts
    if Reach(value, deep=False).code != Reach(original, deep=False).code and not rewritten:
        raise SweepError(
            f"{name} is not as {Path(str(live.__file__)).name} now defines it; reload that module, "
            "or name the function as 'file.py:function'"
        )
    if isinstance(value, FunctionType | type):
        before = members(original)
        for key, item in members(value).items():
            method = getattr(item, "__qualname__", "") == f"{name}.{key}"
            if not method and key != "__wrapped__" and _differ(item, before.get(key, ...)):
                yield (live.__name__, name, key), item


def settings_of(
    bindings: set[tuple[str, str]], fresh: dict[str, ModuleType]
) -> dict[Address, bytes]:
    """Those of the ``bindings`` that the imported modules hold otherwise than ``fresh`` ones."""
    settings = {}
    for module, name in sorted(bindings):
        live = sys.modules.get(module)
        if module in fresh and live is not None and name in vars(live) and name[:2] != "__":
            for address, value in _changed(live, fresh[module], name):
                try:
                    settings[address] = packed(value)
                except Exception as error:
                    raise SweepError(
                        f"{'.'.join(address)} has been changed to something that cannot be sent "
                        f"to the workers ({error})"
                    ) from None
    return settings
