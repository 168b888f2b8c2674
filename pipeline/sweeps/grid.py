"""From a sweep's ``[problem]`` tables to explicit cells."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil, prod
from typing import Any

import numpy as np

from wl1lab.analysis import meaning

from .. import limits
from ..errors import SweepError
from ..problems.cells import KNOWN_SET, RATIOS, SIZES, Cell, Key, recounted
from ..problems.ensembles import ENSEMBLES
from ..problems.kinds import DEFAULT_KIND, KINDS, Kind, kind_of
from ..trials.calls.weights import TWINS
from ..trials.scores.measures import RESERVED
from ..user.inputs import Inputs, is_array, is_function
from ..validation import COUNT, FRACTION, REQUIRED, choice, keyed, listed, peek, read, typed
from .grid_rules import Adaptive, Axis, Draft, axis
from .lines import Line


@dataclass
class Grid:
    """Distinct cells, the keys that were ``given``, and how many cells were impossible.

    An adaptive grid has a search for each cell, which then stands at the top of its range.
    """

    cells: list[Cell] = field(default_factory=list)
    searches: list[Line] = field(default_factory=list)
    given: set[str] = field(default_factory=set)
    left_out: int = 0


def refuse_conflicts(given: Mapping[str, Any], place: str) -> None:
    if "known" in given and "known_fraction" in given:
        raise SweepError(f"{place}: give known or known_fraction, not both")
    if given.get("wrong") and given.get("hidden"):
        raise SweepError(f"{place}: hidden = true sets the number of wrong indices; remove wrong")


def _groups(value: Any, place: str) -> str:
    fields = {"size": (COUNT, REQUIRED), "chance": (FRACTION, REQUIRED)}
    groups = [read(group, fields, place) for group in listed(value, place)]
    return " ".join(f"{g['size']}:{meaning.round_half_up(g['size'] * g['chance'])}" for g in groups)


def _share(ratio: str, whole: str, draft: Draft) -> list[Any]:
    """Rounded up as the decimal numbers were meant: 0.07 of 100 is 7."""
    if isinstance(draft[ratio], Adaptive):
        return [draft[ratio]]
    return [ceil(round(draft[ratio] * draft[whole], 9))]


def _in_whole_blocks(raw: Axis, rounded: Callable[[float], int]) -> Axis:
    """The values of k that a rule gives."""

    def values(draft: Draft) -> list[Any]:
        block = draft["block"]
        return [
            k if isinstance(k, Adaptive) else block * max(rounded(k / block), min(k, 1))
            for k in raw.values(draft)
        ]

    return replace(raw, values=values)


def _expand(axes: list[tuple[str, Axis]], draft: Draft) -> Iterator[Draft]:
    if not axes:
        yield draft
        return
    (key, first), *rest = axes
    for value in first.values(draft):
        yield from _expand(rest, draft | {key: value})


class _Table:
    """One problem table."""

    def __init__(self, table: Any, inputs: Inputs, place: str) -> None:
        self.inputs, self.place = inputs, place
        self.name = self._kind(peek(table, "kind", DEFAULT_KIND))
        self.kind: Kind = kind_of(self.name, inputs)
        self.keys: dict[str, Key] = {**SIZES, **self.kind.keys}
        self.defaults = {name: key.default for name, key in self.kind.keys.items()}
        self.dependent = {name: key.only_with for name, key in self.keys.items() if key.only_with}
        self.ratios = {k: v for k, v in RATIOS.items() if k in self.keys and self.keys[k].rare}
        self.left_out: list[str] = []
        for name in self.defaults.keys() & self.kind.parameters.keys():
            if self.defaults[name] is not REQUIRED:
                self.defaults[name] = typed(
                    self.keys[name].type, self.defaults[name], f"{place}.{name}"
                )

    def _kind(self, given: Any) -> str:
        place = f"{self.place}.kind"
        if not is_function(given):
            return choice(given, KINDS, place, "kind")
        function = self.inputs.add_function(given, 1, place)
        if clash := function.parameters.keys() & RESERVED:
            raise SweepError(f"{place}: {function.name} may not call a parameter {clash.pop()!r}")
        return function.name

    def _axis(self, name: str, value: Any) -> Axis:
        key, place = self.keys[name], f"{self.place}.{name}"
        if name == "groups":
            values = [_groups(value, place)]
        elif key.read:
            values = key.read(value, place)
        elif key.rows:
            numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
            values = [
                self.inputs.add_rows(item, name, place)
                if is_array(item) or not key.type
                else choice(item, key.type, place, name)
                for item in ([value] if numbers else listed(value, place))
            ]
        else:
            return axis(name, value, key.type, place)
        return Axis(lambda draft: values, len(values))

    def _k_axis(self, given: Mapping[str, Any], axes: Mapping[str, Axis]) -> Axis:
        """The values of k, given or derived, each checked before a rule for m can meet it."""

        def in_groups(draft: Mapping[str, Any]) -> int:
            sizes, inside = np.array([g.split(":") for g in draft["groups"].split()], int).sum(0)
            if sizes != draft["n"]:
                raise SweepError(
                    f"{self.place}.groups: the sizes add up to {sizes}, not n={draft['n']}"
                )
            return int(inside)

        source = ("groups", in_groups) if "groups" in given else self.kind.k_from
        if source and "k" in axes:
            named = "k" if "k" in given else "rho"
            raise SweepError(f"{self.place}: k follows from {source[0]}; remove {named}")
        if source is None and "k" not in axes:
            raise SweepError(f"{self.place}: k is missing; add it")
        raw = (
            Axis(lambda draft: [source[1](self.defaults | draft)], 1, ("n",))
            if source
            else axes["k"]
        )

        ruled = "k" not in given or peek(given["k"], "rule", "range") != "range"
        if "block" in given and self.keys["block"].rare and ruled and not source:
            raw = _in_whole_blocks(raw, meaning.round_half_up if "k" in given else ceil)

        def checked(draft: Draft) -> list[Any]:
            return [
                k
                for k in raw.values(draft)
                if isinstance(k, Adaptive)
                or self._possible(
                    1 <= k < draft["n"],
                    draft,
                    f"k={k} must be at least 1 and below n={draft['n']}; change k or n",
                )
            ]

        return raw if self.kind.k_from else replace(raw, values=checked)

    def _possible(self, holds: bool, draft: Draft, otherwise: str) -> bool:
        """The impossible corners of a grid of ratios are left out. Elsewhere they are errors."""
        if not holds:
            if not self.ratios.keys() & draft.keys():
                raise SweepError(f"{self.place}: {otherwise}")
            self.left_out.append(otherwise)
        return holds

    def _size_axes(self, given: Mapping[str, Any], axes: dict[str, Axis]) -> None:
        """Add the sizes that follow from other keys."""
        for name in RATIOS.keys() & given.keys() - self.ratios.keys():
            if axes[name].needs:
                raise SweepError(f"{self.place}.{name} is {self.name}'s own key; search k or m")
        for name in self.ratios.keys() & given.keys():
            size, whole = self.ratios[name]
            if size in given:
                raise SweepError(f"{self.place}: {name} sets {size}; give only one of them")
            axes[size] = Axis(partial(_share, name, whole), 1, (whole, *axes[name].needs))
        if (source := self.kind.n_from) and source[0] in given and "n" not in given:
            axes["n"] = Axis(lambda draft: [source[1](draft)], 1)
        for name, key in self.keys.items():
            if key.default is REQUIRED and name not in (*axes, "k"):
                raise SweepError(f"{self.place}: {name} is missing; add it")
        axes["k"] = self._k_axis(given, axes)
        if "m" in axes["k"].needs and "k" in axes["m"].needs:
            named = "k" if "k" in given else "k, through rho,"
            raise SweepError(
                f"{self.place}: {named} and m each depend on the other; list the values of one. "
                'To search the plane, list delta or m, and set rho = { rule = "adaptive" }'
            )

    def _known_set(self, given: Draft, values: Draft) -> tuple[Draft, bool]:
        """The counts of the known set, and whether its true indices are given by their number.

        A generator's defaults yield to whatever is given.
        """
        unset = {
            name: KNOWN_SET[name].default for pair in TWINS if pair & given.keys() for name in pair
        }
        merged = values | unset | given
        merged |= {"kind": DEFAULT_KIND, **self.kind.declared(Cell(merged))}  # Round to its blocks.
        counted = bool("known" in given or merged["known"])
        return recounted(merged, counted), counted

    def _most_rows(self, cell: Cell) -> int:
        ensemble = self.kind.ensemble(cell)
        most = cell.n if ensemble and ensemble.at_most_square else limits.MATRIX_ENTRIES
        for name, key in self.keys.items() if self.inputs.rows else ():
            if key.rows and cell[name] in self.inputs.rows:
                array, has = self.inputs.rows[cell[name]], f"{self.place}.{name}: {cell[name]} has"
                rows, columns = array.values.shape
                most = rows if name == "matrix" else most
                shape, sides = cell.get("shape"), "x".join(map(str, array.sides))
                one_signal = (rows, columns) == (cell.n, 1) or shape == f"{rows}x{columns}"
                if columns != cell.n and not (name == "signals" and one_signal):
                    raise SweepError(f"{has} {columns} columns, but n={cell.n}")
                if shape and sides and sides != shape:
                    raise SweepError(f"{has} images of {sides}, but shape is {shape}")
        return most

    def _is_complex(self, name: str, value: Any) -> bool:
        """Whether that value of ``matrix`` or ``signals`` has no real form."""
        if name not in self.keys or not self.keys[name].rows:
            return False
        if value in self.inputs.rows:
            return self.inputs.rows[value].values.dtype.kind == "c"
        return value in ENSEMBLES and ENSEMBLES[value].complex

    def _unstructured(self, cell: Cell) -> str:
        """Why the cell's values do not go with its field, blocks and vectors, or ""."""
        declared = self.kind.declared(cell)
        for name in ("matrix", "signals"):
            if not declared["complex"] and self._is_complex(name, cell.get(name)):
                remedy = "set complex = true" if "complex" in self.keys else "this kind is real"
                return f"the {name} {cell[name]} is complex; {remedy}"
        if (block := declared["block"]) > 1:
            counts = [(name, cell[name]) for name in ("n", "k", "known", "wrong")]
            parts = cell["groups"].replace(":", " ").split()
            counts += [("each group's size, and size x chance,", int(part)) for part in parts]
            for name, count in counts:
                if count % block:
                    return f"{name} must be a multiple of block={block}, and {count} is not"
        rows = self.inputs.rows.get(cell.get("signals", ""))
        if rows and (held := rows.values.size // cell.n) < declared["vectors"]:
            return f"vectors={declared['vectors']} needs as many signals, not {held}"
        return ""

    def _completed(self, given: Draft) -> tuple[Cell, Line | None] | None:
        """The cell with every value resolved, in a fixed order, and its search if it has one."""
        refuse_conflicts(given, self.place)
        rule = next((given[size] for size in "km" if isinstance(given[size], Adaptive)), None)
        if rule:  # Any value will do, until the line has its ends.
            given = given | {rule.key: 1.0, rule.size: 1}
        values = {
            "kind": self.name,
            **{name: given[name] for name in SIZES},
            **self.defaults,
            **given,
        }
        for name, (chooser, chosen, default) in self.dependent.items():
            values[name] = (
                given.get(name, default) if values[chooser] == chosen else self.defaults[name]
            )
        known_set, counted = self._known_set(given, values) if "known" in values else ({}, False)
        cell = Cell(values | known_set)
        ensemble, most, search = self.kind.ensemble(cell), self._most_rows(cell), None
        least = ensemble.fewest_rows(cell) if ensemble else 1
        if rule:
            block = self.kind.declared(cell)["block"]
            search = Line.through(cell, rule, counted, block, least, most)
            low, high = (f"{end * search.unit:g}" for end in (search.low, search.high))
            short = f"the search for {rule.key} at {search} needs low={low} below high={high}"
            if not self._possible(search.low < search.high, given, short):
                return None
            cell = search.at(search.high)
        objection = self.kind.objection(cell) or (ensemble and ensemble.objection(cell))
        if objection := objection or self._unstructured(cell):
            raise SweepError(f"{self.place}: {objection}")
        if not least <= cell.m <= most:
            matrix = cell.get("matrix", "a matrix")
            fewest = f"at least {least}" + (f", the degree of {matrix}" if least > 1 else "")
            reason = fewest if cell.m < least else f"at most the {most} rows of {matrix}"
            self._possible(
                False, given, f"m={cell.m} (at n={cell.n}, k={cell.k}) must be {reason}; change m"
            )
            return None
        known, wrong = cell.get("known", 0), cell.get("wrong", 0)
        if known > cell.k or wrong > cell.n - cell.k:
            self._possible(
                False,
                given,
                f"a known set of {known} true and {wrong} false indices does not fit k={cell.k} "
                f"and n={cell.n}; lower known, wrong or k",
            )
            return None
        return cell, search

    def _refuse_unread(self, given: Mapping[str, Any], cells: list[Cell]) -> None:
        for name, (chooser, chosen, _) in self.dependent.items():
            if name in given and all(cell[chooser] != chosen for cell in cells):
                raise SweepError(
                    f'{self.place}.{name} has no effect without {chooser} = "{chosen}"; add that'
                )
        if self.kind.generator is None:
            return
        if "noise_std" not in self.kind.parameters and any(cell.noise_std for cell in cells):
            raise SweepError(
                f"{self.place}.noise_std would add no noise; give {self.name} a parameter "
                "of that name"
            )
        for name in given.keys() & self.kind.parameters.keys() - {*SIZES}:
            if isinstance(given[name], np.ndarray) and len(given[name]) in {
                cell.n for cell in cells
            }:
                raise SweepError(
                    f"{self.place}.{name} has n entries, but a problem's key takes one value in "
                    "each cell. To sweep them give a list; for a vector use functools.partial"
                )

    def cells(self, given: Mapping[str, Any]) -> list[tuple[Cell, Line | None]]:
        place, axes = self.place, {name: self._axis(name, value) for name, value in given.items()}
        for first, second in (*self.kind.exclusive, *(("groups", name) for name in KNOWN_SET)):
            if first in given and second in given:
                raise SweepError(f"{place}: give {first} or {second}, not both")
        for name in ("matrix", "signals") if "complex" in self.keys.keys() - given.keys() else ():
            rows = name in axes and self.keys[name].rows
            if rows and all(self._is_complex(name, value) for value in axes[name].values({})):
                axes["complex"] = Axis(lambda draft: [True], 1)
        self._size_axes(given, axes)
        sizes = (
            ("n", "m", "k")
            if "m" in axes["k"].needs or "delta" in self.ratios.keys() & given.keys()
            else SIZES
        )
        limits.at_most(
            limits.CELLS, prod(a.count for a in axes.values()), "cells", "split the sweep"
        )
        ordered = [(name, axes[name]) for name in (*(k for k in axes if k not in SIZES), *sizes)]
        found = list(filter(None, map(self._completed, _expand(ordered, {"kind": self.name}))))
        if not found:
            raise SweepError(f"{place}: no cell is possible. For one, {self.left_out[-1]}")
        self._refuse_unread(given, [cell for cell, _ in found])
        return found


def resolve_grid(problem: Any, inputs: Inputs) -> Grid:
    """The cells of one problem table or of several."""
    tables, grid = listed(problem, "problem"), Grid()
    found: dict[Any, tuple[Cell, Line | None]] = {}
    for position, raw in enumerate(tables, 1):
        place = "problem" if len(tables) == 1 else f"problem[{position}]"
        table = _Table(raw, inputs, place)
        for name in sorted(table.kind.parameters.keys() - table.keys.keys()):
            if peek(raw, name) is not None:
                raise SweepError(
                    f"{place}.{name} cannot be set, as its default in {table.name} could not stand "
                    "in a store; make that a number, a boolean or text, or give it none"
                )
        shared = keyed(raw, ("kind", *table.keys, "cells"), place)
        shared.pop("kind", None)
        for extra in listed(shared.pop("cells", {}), f"{place}.cells"):
            given = shared | keyed(extra, table.keys, f"{place}.cells")
            found |= {
                (cell.identity(), search and search.rule): (cell, search)
                for cell, search in table.cells(given)
            }
            limits.at_most(limits.CELLS, len(found), "cells", "split the sweep")
            grid.given |= {*given, *table.kind.parameters}
        grid.left_out += len(table.left_out)
    if len({(cell.kind, search is None) for cell, search in found.values()}) > 1:
        raise SweepError("problem: all tables must be of one kind, and all adaptive or none")
    grid.cells = [cell for cell, _ in found.values()]
    if any(cell.get("complex") for cell in grid.cells):
        grid.given.add("complex")  # The matrix or the signals may have set it.
    grid.searches = [search for _, search in found.values() if search]
    return grid
