"""A cell: the resolved values of one problem. And a key: what one of those values may be."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from wl1lab.analysis import meaning

from ..validation import COUNT, FRACTION, NATURAL, REQUIRED, WEIGHT, number

Identity = tuple[tuple[str, Any], ...]

WITH_K = ("k", "known", "known_fraction", "wrong")  # k, and the values that may follow from it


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

    def identity(self) -> Identity:
        return tuple(sorted(self.items()))

    def curve(self) -> Identity:
        """Equal for the cells that differ only in m, and in what follows from it."""
        moving = ("m", "delta", *(WITH_K if self.get("rho") else ()))
        return tuple(sorted(item for item in self.items() if item[0] not in moving))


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
    in_stream
        If not, cells that differ in it make their instances from the same random numbers.
    rare
        Whether a store leaves it out for as long as all its cells have the default.
    rows
        Whether the user's own rows may be given.
    read
        Gives its values from ``(given, place)``, if they are not simply of its type.
    only_with
        The key and the choice that alone read it, and its default under that choice.
    """

    type: Any
    default: Any = REQUIRED
    weighting: bool = False
    in_stream: bool = True
    rare: bool = False
    rows: bool = False
    read: Callable[[Any, str], list[Any]] | None = None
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
# In place of a size: its share of an earlier one, rounded up. The default 0 means "not used".
RATIOS = {"delta": ("m", "n"), "rho": ("k", "m")}
RATIO_KEYS = dict.fromkeys(RATIOS, Key(number(gt=0, le=1000), 0.0, in_stream=False, rare=True))
KNOWN_SET = {
    "known_fraction": Key(FRACTION, 0.0, weighting=True),
    "known": Key(NATURAL, 0, weighting=True),
    "wrong": Key(NATURAL, 0, weighting=True),
    "hidden": Key(bool, False, weighting=True),
    "known_weight": Key(WEIGHT, 0.0, weighting=True),
}
STRUCTURE = {
    "complex": Key(bool, False, rare=True),
    "block": Key(COUNT, 1, rare=True),
    "vectors": Key(COUNT, 1, rare=True),
}
WEIGHTING = {**KNOWN_SET, "groups": Key(str, "", weighting=True)}


def recounted(values: Mapping[str, Any], counted: bool) -> dict[str, Any]:
    """The known set at this k: from its number of true indices if ``counted``, else their share."""
    given = dict(values)
    if counted:
        given["known_fraction"] = given["known"] / given["k"]
    else:
        del given["known"]
    given["known"], given["wrong"] = meaning.known_counts(given["k"], given)
    return {name: given[name] for name in KNOWN_SET}


def pack_cells(cells: list[Cell], keys: Mapping[str, Key]) -> dict[str, Any]:
    """By key: a list with a value for each cell, or the one value that all share."""
    columns = {name: [cell[name] for cell in cells] for name in cells[0]}
    packed = {k: v if k == "m" or len(set(v)) > 1 else v[0] for k, v in columns.items()}
    unused = [name for name, key in keys.items() if key.rare and packed[name] == key.default]
    return {name: values for name, values in packed.items() if name not in unused}


def unpack_cells(columns: Mapping[str, Any]) -> list[Cell]:
    count = len(columns["m"])
    lists = (value if isinstance(value, list) else [value] * count for value in columns.values())
    return [Cell(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
