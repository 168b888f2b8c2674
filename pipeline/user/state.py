"""Starting every call of a user's function from the same state, whatever ran before it."""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CellType, MemberDescriptorType
from typing import Any

import numpy as np

from .reach import Reach, cached_names, members

LARGEST_COPY = 2**16  # entries; a larger array is watched at about SAMPLE of them
SAMPLE = 1021

Undo = Callable[[], Any]


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def generators_kept() -> Iterator[None]:
    """Give the caller's global generators their states back afterwards."""
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _refill(container: Any, saved: Any) -> None:
    container.clear()
    (container.extend if isinstance(saved, list) else container.update)(saved)


def _reassign(mapping: dict[Any, Any], saved: dict[Any, Any], spared: set[str]) -> None:
    mapping.update(saved)
    if len(mapping) > len(saved):
        for key in mapping.keys() - saved.keys() - spared:
            del mapping[key]


def _reset_class(kind: type, saved: dict[str, Any]) -> None:
    for name in members(kind).keys() - saved.keys():
        delattr(kind, name)
    for name, value in saved.items():
        if vars(kind).get(name) is not value:
            setattr(kind, name, value)


def _undoing(item: Any) -> Iterator[Undo]:
    """The steps that put one object back as it is now."""
    if isinstance(item, type):
        yield partial(_reset_class, item, members(item))
        return
    if isinstance(item, CellType):
        yield partial(setattr, item, "cell_contents", item.cell_contents)
    elif isinstance(item, np.ndarray):
        if item.flags.writeable:
            yield partial(np.copyto, item, item.copy())
    elif isinstance(item, dict):
        yield partial(_reassign, item, dict(item), {"__warningregistry__"})
    elif isinstance(item, list | deque | set):
        yield partial(_refill, item, set(item) if isinstance(item, set) else list(item))
    elif isinstance(item, random.Random):
        yield partial(item.setstate, item.getstate())
    elif isinstance(item, np.random.RandomState):
        yield partial(item.set_state, item.get_state(legacy=False))
    elif isinstance(item, np.random.BitGenerator):
        yield partial(setattr, item, "state", item.state)
    elif hasattr(item, "__dict__"):
        yield partial(_reassign, vars(item), dict(vars(item)), cached_names(item))
    for slot in (
        v for k in type(item).__mro__ for v in vars(k).values() if type(v) is MemberDescriptorType
    ):
        if "__slots__" in vars(slot.__objclass__) and hasattr(item, slot.__name__):
            yield partial(slot.__set__, item, slot.__get__(item))


def _glimpse(item: Any) -> bytes | str:
    """What shows a change in something that is too large to copy, or cannot be wound back."""
    if isinstance(item, np.ndarray):
        return item.flat[:: item.size // SAMPLE | 1].tobytes()
    return Reach(item, deep=False).values


class Snapshot:
    """The state of some `Reach.holders`. What ``functools`` caches is left to accumulate."""

    def __init__(self, holders: Iterable[Any]) -> None:
        self.steps: list[Undo] = []
        self.watched: list[tuple[Any, bytes | str]] = []
        for item in {id(item): item for item in holders}.values():
            large = isinstance(item, np.ndarray) and item.size > LARGEST_COPY
            if large or isinstance(item, Iterator):
                self.watched.append((item, _glimpse(item)))
            else:
                self.steps += _undoing(item)

    def restore(self) -> bool:
        """Put the state back, and say whether that was possible."""
        for step in self.steps:
            step()
        return not self.watched or all(_glimpse(item) == seen for item, seen in self.watched)
