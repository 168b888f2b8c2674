"""A cell: the resolved values of one problem. And a key: what one of those values may be."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ..validation import COUNT, FRACTION, NATURAL, REQUIRED, WEIGHT

Identity = tuple[tuple[str, Any], ...]


class Cell(dict[str, Any]):
    """Its kind and sizes, and a value for every other key of that kind. It is never changed."""

    __slots__ = ()

    @property
    def kind(self) -> str:
        return str(self["kind"])

    @property
    def n(self) -> int:
        return int(self["n"])

    @property
    def k(self) -> int:
        return int(self["k"])

    @property
    def m(self) -> int:
        return int(self["m"])

    @property
    def noise_std(self) -> float:
        return float(self["noise_std"])

    def at(self, m: int) -> "Cell":
        """The cell of the same curve with ``m`` measurements."""
        return Cell(self, m=m)

    def identity(self) -> Identity:
        return tuple(sorted(self.items()))

    def curve(self) -> Identity:
        """Equal for the cells that differ only in m."""
        return tuple(sorted(item for item in self.items() if item[0] != "m"))


@dataclass(frozen=True)
class Key:
    """One key of a problem.

    Attributes
    ----------
    type
        A type for `validation.checked`, or a tuple of words.
    default
        Its value if none is given. At this value it is no part of the random stream, so a new key
        changes no old instance, and an old store takes it for all its cells.
    weighting
        Whether it only chooses weights. Cells that differ in such keys share their instances.
    rows
        Whether the user's own rows may be given.
    only_with
        The key and the choice that alone read it, and its default under that choice.
    """

    type: Any
    default: Any = REQUIRED
    weighting: bool = False
    rows: bool = False
    only_with: tuple[str, str, Any] | None = None


class Choice(Protocol):
    @property
    def keys(self) -> Mapping[str, tuple[Key, Any]]:
        """The keys that only this choice reads, each with its value under all other choices."""


def dependent_keys(chooser: str, table: Mapping[str, Choice]) -> dict[str, Key]:
    """The keys that the records of a ``table`` own, when the key ``chooser`` picks one of them."""
    return {
        name: replace(key, default=idle, only_with=(chooser, chosen, key.default))
        for chosen, record in table.items()
        for name, (key, idle) in record.keys.items()
    }


SIZES = dict.fromkeys(("n", "k", "m"), Key(COUNT))
KNOWN_SET = {
    "known_fraction": Key(FRACTION, 0.0, weighting=True),
    "known": Key(NATURAL, 0, weighting=True),
    "wrong": Key(NATURAL, 0, weighting=True),
    "hidden": Key(bool, False, weighting=True),
    "known_weight": Key(WEIGHT, 0.0, weighting=True),
}
WEIGHTING = {**KNOWN_SET, "groups": Key(str, "", weighting=True)}


def pack_cells(cells: list[Cell]) -> dict[str, Any]:
    """By key: a list with a value for each cell, or the one value that all share."""
    columns = {key: [cell[key] for cell in cells] for key in cells[0]}
    return {k: v if k == "m" or len(set(v)) > 1 else v[0] for k, v in columns.items()}


def unpack_cells(columns: Mapping[str, Any]) -> list[Cell]:
    count = len(columns["m"])
    lists = (value if isinstance(value, list) else [value] * count for value in columns.values())
    return [Cell(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
