"""From a sweep's ``[[algorithm]]`` tables to labelled, checked algorithms."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import inf, prod
from typing import Any

from wl1lab import analysis

from .. import limits
from ..errors import SweepError
from ..trials.cells import Cell, describe
from ..trials.definition import Algorithm
from ..trials.methods import BINARY_ONLY, BUILT_IN_FACTS, FACTS, METHODS, PARAMETERS
from ..user.inputs import Inputs, is_function
from ..validation import (
    COUNT,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    TEXT,
    WEIGHT,
    checked,
    choice,
    keyed,
    listed,
    number,
    peek,
    read,
)
from .grid import KNOWN_SET, SCALAR, refuse_conflicts
from .grid_rules import numbers

BACKENDS = ("native", "cvxpy")
TYPES = {
    **KNOWN_SET,
    "backend": BACKENDS,
    "nonnegative": bool,
    "p": FRACTION,
    "rho": POSITIVE,
    "max_solves": COUNT,
    "max_rounds": COUNT,
    "variant": ("printed", "lagged"),
    "hint": ("largest", "random"),
    "trust": NOT_NEGATIVE,
}
UNSET: Any = object()


def _penalties(value: Any, place: str) -> list[Any]:
    if not isinstance(value, Mapping) or peek(value, "start") is not None:
        return numbers(value, POSITIVE, place)
    rule = read(value, {"rule": (("theory",), "theory"), "phi": (Any, 9.0)}, place)
    return [
        {"rule": "theory", "phi": phi} for phi in numbers(rule["phi"], POSITIVE, f"{place}.phi")
    ]


def _built_in_values(key: str, value: Any, place: str) -> list[Any]:
    """The values that an option takes. Two options are lists by nature, and are not swept."""
    if key == "penalty":
        return _penalties(value, place)
    if key == "bounds":
        bounds = numbers(value, number(infinite=True, ge=-inf), place)
        if len(bounds) != 2 or not bounds[0] <= 0 <= bounds[1]:
            raise SweepError(f"{place} must be [low, high] around zero, such as [0, inf]")
        return [bounds]
    if key == "group_weights":
        if isinstance(value, str):
            return [choice(value, ["optimal"], place)]
        return [numbers(value, WEIGHT, place)]
    return numbers(value, TYPES[key], place)


def _options(name: str, kind: str, inputs: Inputs) -> tuple[dict[str, Any], set[str]]:
    """An algorithm's options with their defaults, and which of them are the user's own."""
    own: dict[str, Any] = {}
    if name in METHODS:
        takes = PARAMETERS[name].keys()
        options = {k: p.default for k, p in PARAMETERS[name].items() if k not in BUILT_IN_FACTS}
        options |= {"backend": UNSET} if "backend" in takes else {}
        if kind != "spectrum":
            options |= {"penalty": analysis.DEFAULT_PENALTY} if "penalty" in takes else {}
            options |= {"bounds": [-inf, inf], "nonnegative": False} if "bounds" in takes else {}
    else:
        takes = inputs.items[name].parameters.keys()
        options = own = {k: v for k, v in inputs.items[name].parameters.items() if k not in FACTS}
    if "weights" in takes and kind != "spectrum":
        options = dict.fromkeys((*KNOWN_SET, "group_weights"), UNSET) | options
    return options, set(own)


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"theory(phi={_shown(value['phi'])})"
    if isinstance(value, list):
        return f"[{' '.join(map(_shown, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _label(stem: str, options: Mapping[str, Any]) -> str:
    shown = ", ".join(f"{key}={_shown(value)}" for key, value in sorted(options.items()))
    return f"{stem}({shown})" if shown else stem


def _name(table: Any, kind: str, inputs: Inputs, place: str) -> str:
    given = peek(table, "name")
    if given is None:
        raise SweepError(f'{place}: name is missing; add one, such as name = "basis_pursuit"')
    if is_function(given):
        plugin = inputs.add_function(given, 2, f"{place}.name")
        if kind == "sparse" and plugin.parameters.get("belief") is ...:
            raise SweepError(f'{place}: {plugin.name} needs a belief; use kind = "spectrum"')
        return plugin.name
    name = choice(given, METHODS, f"{place}.name", "algorithm")
    if name in BINARY_ONLY and kind == "sparse":
        raise SweepError(f'{place}: {name} recovers binary signals; use kind = "spectrum"')
    if name in ("lasso", "basis_pursuit", "two_stage") and kind == "spectrum":
        raise SweepError(f"{place}: {name} recovers real signals; use bpdn or box_l1 here")
    return name


def expand_algorithm(table: Any, kind: str, inputs: Inputs, place: str) -> Iterator[Algorithm]:
    """One algorithm for each combination of the options that are lists."""
    table = table if isinstance(table, Mapping) else {"name": table}
    name = _name(table, kind, inputs, place)
    defaults, own = _options(name, kind, inputs)
    given = keyed(table, ("name", "label", *defaults), place)
    del given["name"]
    stem = checked(TEXT, given.pop("label"), f"{place}.label") if "label" in given else None
    for key in own - given.keys():
        if defaults[key] is ...:
            raise SweepError(f"{place}: {name} needs {key}; give it as an option or a default")
    values = {
        key: numbers(value, SCALAR, f"{place}.{key}")
        if key in own
        else _built_in_values(key, value, f"{place}.{key}")
        for key, value in given.items()
    }
    count = prod(map(len, values.values()))
    limits.at_most(limits.ALGORITHMS, count, "algorithms", "sweep fewer options")
    for combination in product(*values.values()):
        chosen = dict(zip(values, combination, strict=True))
        options = {key: value for key, value in chosen.items() if _differs(value, defaults[key])}
        swept = {key: value for key, value in chosen.items() if len(values[key]) > 1}
        label = _label(name.rpartition(":")[2] if callable(peek(table, "name")) else name, options)
        if name in METHODS and options.pop("nonnegative", False):
            if "bounds" in options:
                raise SweepError(f"{place}: give nonnegative or bounds, not both")
            options["bounds"] = [0.0, inf]
        refuse_conflicts({key: options[key] for key in options.keys() - own}, place)
        yield Algorithm(label if stem is None else _label(stem, swept), name, options)


def _differs(value: Any, default: Any) -> bool:
    comparable = isinstance(default, bool | int | float | str | list | dict)
    return not comparable or value != default


def _check_cells(algorithm: Algorithm, cells: list[Cell], inputs: Inputs) -> None:
    """Refuse now what would otherwise fail in every trial of some cell."""
    name, options = algorithm.name, algorithm.options
    penalised = name in METHODS and "penalty" in PARAMETERS[name] and cells[0]["kind"] != "spectrum"
    shapes = {
        tuple(cell.get(key) for key in ("n", "k", "noise_std", *KNOWN_SET)): cell for cell in cells
    }
    for cell in shapes.values():
        try:
            if cell.get("groups") and options.keys() & KNOWN_SET:
                raise ValueError("groups replace the known set; use group_weights")
            groups = algorithm.groups(cell, inputs.items)
            penalty = analysis.penalty_of(cell | {"m": 1}, options, groups) if penalised else 1.0
            if name == "lasso" and penalty is None:
                raise ValueError(
                    "the theory rule gives no penalty without noise; give penalty a number, set "
                    "noise_std, or use basis_pursuit"
                )
        except ValueError as error:
            raise SweepError(f"algorithm {algorithm.label} at {describe(cell)}: {error}") from None


def resolve_algorithms(tables: Any, cells: list[Cell], inputs: Inputs) -> tuple[Algorithm, ...]:
    algorithms: dict[str, Algorithm] = {}
    for position, table in enumerate(listed(tables, "algorithm"), 1):
        place = f"algorithm[{position}]"
        for algorithm in expand_algorithm(table, cells[0]["kind"], inputs, place):
            if algorithms.setdefault(algorithm.label, algorithm) is not algorithm:
                raise SweepError(
                    f"{place}: two algorithms are labelled {algorithm.label!r}; remove one or "
                    "give it a label of its own"
                )
            limits.at_most(limits.ALGORITHMS, len(algorithms), "algorithms", "split the sweep")
            _check_cells(algorithm, cells, inputs)
    return tuple(algorithms.values())
