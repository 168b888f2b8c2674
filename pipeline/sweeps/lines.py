"""The cells among which an adaptive search chooses: a line on which only m, or only k, moves."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Self

from wl1lab.analysis import meaning

from ..problems.cells import RATIOS, WITH_K, Cell, Identity, recounted
from .grid_rules import Adaptive

NOISY_ROWS = 4  # With noise, m is searched up to this many times n.


@dataclass(frozen=True)
class Line:
    """The places ``low`` to ``high`` of one search. A place is a value of m, or k in blocks.

    Attributes
    ----------
    cell
        Any cell of the line.
    counted
        Whether the known set keeps its number of true indices as k moves, and not its share.
    step
        How far the size moves from one place to the next.
    """

    rule: Adaptive
    cell: Cell
    counted: bool
    step: int
    low: int = 1
    high: int = 1

    @classmethod
    def through(
        cls, cell: Cell, rule: Adaptive, counted: bool, block: int, fewest_rows: int, most_rows: int
    ) -> Self:
        """As long as the rule asks. Along k it ends where the known set no longer fits."""
        line = cls(rule, cell, counted, block if rule.size == "k" else 1)
        low = ceil(round(rule.low / line.unit, 9)) if rule.low else 1
        high = floor(round(rule.high / line.unit, 9)) if rule.high else None
        if rule.size == "m":
            usual = min(cell.n * (NOISY_ROWS if meaning.is_noisy(cell) else 1), most_rows)
            return replace(line, low=max(low, fewest_rows), high=usual if high is None else high)
        low = max(low, ceil(cell["known"] / line.step) if counted else 1)
        places = range(1, min(cell.m // line.step if high is None else high, cell.n) + 1)
        return replace(line, low=low, high=bisect_left(places, True, key=line._overfull))

    def _overfull(self, place: int) -> bool:
        cell = self.at(place)
        return bool(cell.k + max(cell.get("wrong", 0), 1) > cell.n)

    @property
    def unit(self) -> float:
        """How far the rule's own key moves."""
        key = self.rule.key
        return float(self.step / self.cell[RATIOS[key][1]] if key in RATIOS else self.step)

    def at(self, place: int) -> Cell:
        """A ratio that is searched is that of the sizes, so it rounds back to them."""
        key, size = self.rule.key, place * self.step
        cell = Cell(self.cell | {self.rule.size: size})
        if key in RATIOS:
            cell[key] = size / cell[RATIOS[key][1]]
        if self.rule.size == "k" and "known" in cell:
            cell.update(recounted(cell, self.counted))
        return cell

    def __str__(self) -> str:
        held = ("n", "k" if self.rule.size == "m" else "m")
        return ", ".join(f"{name}={self.cell[name]}" for name in held)


def _beside_sizes(cell: Cell) -> Identity:
    return tuple(item for item in cell.identity() if item[0] not in ("m", *RATIOS, *WITH_K))


def on_lines(lines: Iterable[Line], cells: Iterable[Cell]) -> Iterator[Cell]:
    """The cells that lie on one of the lines, also beyond its ends."""
    near: dict[tuple[str, int, Identity], list[Line]] = {}
    for line in lines:
        held = "k" if line.rule.size == "m" else "m"
        near.setdefault((held, line.cell[held], _beside_sizes(line.cell)), []).append(line)
    for cell in cells:
        rest = _beside_sizes(cell)
        candidates = (line for held in "km" for line in near.get((held, cell[held], rest), ()))
        if any(line.at(cell[line.rule.size] // line.step) == cell for line in candidates):
            yield cell
