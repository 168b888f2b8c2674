"""From a sweep's ``[problem]`` tables to explicit cells."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

from wl1lab import analysis

from .. import limits
from ..errors import SweepError
from ..trials.cells import CONDITIONAL, DEFAULTS, OWN_DEFAULTS, SIZES, Cell, identity
from ..trials.definition import MEASURES
from ..trials.kinds import AMPLITUDES, MATRICES
from ..user.inputs import Inputs, is_array, is_function
from ..validation import (
    COUNT,
    FRACTION,
    NATURAL,
    NOT_NEGATIVE,
    POSITIVE,
    REQUIRED,
    WEIGHT,
    checked,
    choice,
    keyed,
    listed,
    number,
    peek,
    read,
)
from .grid_rules import Adaptive, Axis, axis

KNOWN_SET = {
    "known_fraction": FRACTION,
    "known": NATURAL,
    "wrong": NATURAL,
    "hidden": bool,
    "known_weight": WEIGHT,
}
TYPES = {
    **dict.fromkeys(SIZES, COUNT),
    **KNOWN_SET,
    "noise_std": NOT_NEGATIVE,
    "matrix_density": number(gt=0, le=1),
    "correlation": number(gt=-1, lt=1),
    "amplitudes": tuple(AMPLITUDES),
    "amplitude": POSITIVE,
    "decay": number(ge=0, le=10),
    "density": number(gt=0, lt=1),
    "tau": number(ge=0, le=0.4),
}
SCALAR = bool | number(int, gt=-(2**63), lt=2**63) | number() | str
RESERVED = (  # names that a store or a summary uses
    *("algorithm", "cell", "cells", "seed", "kind", "groups", "curve", "planned", "failures"),
    *("status", "message", "run", "fingerprint", "recovered", *MEASURES),
    *("trials", "successes", "probability", "low", "high", "threshold", "error", "shift"),
)


def refuse_conflicts(given: Mapping[str, Any], place: str) -> None:
    if "known" in given and "known_fraction" in given:
        raise SweepError(f"{place}: give known or known_fraction, not both")
    if given.get("wrong") and given.get("hidden"):
        raise SweepError(f"{place}: hidden = true sets the number of wrong indices; remove wrong")


def _groups(value: Any, place: str) -> str:
    fields = {"size": (COUNT, REQUIRED), "chance": (FRACTION, REQUIRED)}
    groups = [read(group, fields, place) for group in listed(value, place)]
    return " ".join(
        f"{g['size']}:{analysis.round_half_up(g['size'] * g['chance'])}" for g in groups
    )


def _type(key: str, kind: str) -> Any:
    """A user's generator gives its parameters their own meanings, whatever they are called."""
    return TYPES[key] if kind in DEFAULTS or key in (*SIZES, *OWN_DEFAULTS) else SCALAR


def _axis(key: str, value: Any, kind: str, inputs: Inputs, place: str) -> Axis:
    if key == "groups":
        values = [_groups(value, place)]
    elif key in ("matrix", "signals") and kind in DEFAULTS:
        values = [
            inputs.add_array(item, key, place)
            if key == "signals" or is_array(item)
            else choice(item, MATRICES, place, "matrix")
            for item in listed(value, place)
        ]
    else:
        return axis(key, value, _type(key, kind), place)
    return Axis(lambda cell: values, len(values))


def _derived_k(kind: str, given: Mapping[str, Any], place: str) -> Axis | None:
    if kind != "spectrum" and "groups" not in given:
        return None
    if "k" in given:
        source = "density" if kind == "spectrum" else "groups"
        raise SweepError(f"{place}: k follows from {source}; remove k")

    def count(cell: Cell) -> list[int]:
        if kind == "spectrum":
            density = cell.get("density", DEFAULTS[kind]["density"])
            return [analysis.round_half_up(density * cell["n"])]
        sizes, inside = zip(*(map(int, g.split(":")) for g in cell["groups"].split()), strict=True)
        if sum(sizes) != cell["n"]:
            raise SweepError(f"{place}.groups: the sizes add up to {sum(sizes)}, not n={cell['n']}")
        return [sum(inside)]

    return Axis(count, 1, ("n",))


def _expand(axes: list[tuple[str, Axis]], cell: Cell, place: str) -> Iterator[Cell]:
    if "k" in cell and not (cell["kind"] == "spectrum" or 1 <= cell["k"] < cell["n"]):
        raise SweepError(
            f"{place}: k={cell['k']} must be at least 1 and below n={cell['n']}; change k or n"
        )
    if not axes:
        yield cell
        return
    (key, first), *rest = axes
    for value in first.values(cell):
        yield from _expand(rest, cell | {key: value}, place)


def _completed(given: Cell, defaults: Cell, inputs: Inputs, place: str) -> Cell:
    """The cell with every value resolved, in a fixed order."""
    refuse_conflicts(given, place)
    cell = {"kind": given["kind"], **{key: given[key] for key in SIZES}, **defaults, **given}
    n, k, m = (cell[key] for key in SIZES)
    for key, (chooser, chosen, default) in CONDITIONAL.items():
        if key in DEFAULTS.get(cell["kind"], ()):
            cell[key] = given.get(key, default) if cell[chooser] == chosen else defaults[key]
    if "known" in cell:
        if "known" in given:
            cell["known_fraction"] = given["known"] / k
        counted = {key: value for key, value in cell.items() if key != "known" or key in given}
        cell["known"], cell["wrong"] = analysis.known_counts(k, counted)
    if cell["kind"] == "spectrum" and cell["noise_std"] == 0:
        raise SweepError(f"{place}.noise_std must be above 0: its square is the methods' penalty")
    most_rows = n if cell.get("matrix") == "dct" else limits.MATRIX_ENTRIES
    for key in ("matrix", "signals"):
        if cell["kind"] in DEFAULTS and cell.get(key) in inputs.items:
            rows, columns = inputs.items[cell[key]].values.shape
            most_rows = rows if key == "matrix" else most_rows
            if columns != n:
                raise SweepError(f"{place}.{key}: {cell[key]} has {columns} columns, but n={n}")
    if isinstance(m, Adaptive):
        high = m.high or min(n if cell["noise_std"] == 0 else 4 * n, most_rows)
        if m.low >= high:
            raise SweepError(f"{place}.m: low={m.low} must be below high={high}")
        cell["m"], m = Adaptive(m.precision, m.budget, m.low, high), high
    if not 1 <= m <= most_rows:
        reason = (
            "at least 1"
            if m < 1
            else f"at most the {most_rows} rows of {cell.get('matrix', 'a matrix')}"
        )
        raise SweepError(f"{place}: m={m} (at n={n}, k={k}) must be {reason}; change m")
    return cell


def _block(
    given: dict[str, Any], kind: str, defaults: Cell, inputs: Inputs, place: str
) -> list[Cell]:
    axes = {key: _axis(key, value, kind, inputs, f"{place}.{key}") for key, value in given.items()}
    if derived := _derived_k(kind, given, place):
        axes["k"] = derived
    for key in (*SIZES, *(key for key, default in defaults.items() if default is REQUIRED)):
        if key not in axes:
            raise SweepError(f"{place}: {key} is missing; add it")
    if "groups" in given and (clash := given.keys() & KNOWN_SET):
        raise SweepError(
            f"{place}: groups replace the known set; remove {', '.join(sorted(clash))}"
        )
    if "signals" in given and "amplitudes" in given:
        raise SweepError(f"{place}: signals bring their own amplitudes; remove amplitudes")
    sizes = ("n", "m", "k") if "m" in axes["k"].needs else SIZES
    if "m" in axes["k"].needs and "k" in axes["m"].needs:
        raise SweepError(f"{place}: k and m each depend on the other; list the values of one")
    limits.at_most(limits.CELLS, prod(a.count for a in axes.values()), "cells", "split the sweep")
    ordered = [(key, axes[key]) for key in (*(key for key in axes if key not in SIZES), *sizes)]
    cells = [
        _completed(c, defaults, inputs, place) for c in _expand(ordered, {"kind": kind}, place)
    ]
    for key, (chooser, chosen, _) in CONDITIONAL.items():
        if kind in DEFAULTS and key in given and all(cell[chooser] != chosen for cell in cells):
            raise SweepError(
                f'{place}.{key} has no effect without {chooser} = "{chosen}"; add that'
            )
    return cells


def _kind(table: Any, inputs: Inputs, place: str) -> tuple[str, Cell]:
    """A problem's kind, and the defaults of its keys other than the sizes."""
    kind = peek(table, "kind", "sparse")
    if not is_function(kind):
        kind = choice(kind, DEFAULTS, f"{place}.kind", "kind")
        return kind, DEFAULTS[kind]
    plugin = inputs.add_function(kind, 1, f"{place}.kind")
    if clash := plugin.parameters.keys() & RESERVED:
        raise SweepError(f"{place}.kind: {plugin.name} may not call a parameter {clash.pop()!r}")
    own = {
        key: REQUIRED
        if default is ...
        else checked(_type(key, plugin.name), default, f"{place}.{key}")
        for key, default in plugin.parameters.items()
        if key not in SIZES
        and default is not None
        and (default is not ... or key not in OWN_DEFAULTS)
    }
    return plugin.name, OWN_DEFAULTS | own


def resolve_cells(problem: Any, inputs: Inputs) -> list[Cell]:
    """The distinct cells of one problem table or of several. An adaptive m stays a rule."""
    tables, cells = listed(problem, "problem"), dict[Any, Cell]()
    for number_, table in enumerate(tables, 1):
        place = "problem" if len(tables) == 1 else f"problem[{number_}]"
        kind, defaults = _kind(table, inputs, place)
        keys = (*SIZES, *defaults)
        shared = keyed(table, ("kind", *keys, "cells"), place)
        shared.pop("kind", None)
        for extra in listed(shared.pop("cells", {}), f"{place}.cells"):
            given = shared | keyed(extra, keys, f"{place}.cells")
            cells |= {identity(c): c for c in _block(given, kind, defaults, inputs, place)}
            limits.at_most(limits.CELLS, len(cells), "cells", "split the sweep")
    if len({(cell["kind"], isinstance(cell["m"], Adaptive)) for cell in cells.values()}) > 1:
        raise SweepError("problem: all tables must be of one kind, and all adaptive or none")
    return list(cells.values())
