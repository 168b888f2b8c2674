"""Refusing, before any worker starts, a problem that an algorithm or the memory cannot take."""

from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import islice
from typing import Any

from .. import limits
from ..errors import SweepError
from ..problems.cells import SIZES, Cell
from ..problems.generated import returned_parts
from ..problems.instances import Implicit, generator, structure_of
from ..problems.kinds import Kind, describe
from ..problems.sensing import need_to_form
from ..trials.calls.needs import WORDS, Abilities
from ..trials.definition import Definition
from ..trials.scores.criteria import CRITERIA

LARGEST_PROBE = 2**22  # entries of the matrix that a generator is asked for, to see what it makes
PROBES = 8  # the most such calls, each with other values of its parameters


def _abilities(definition: Definition, cell: Cell) -> Iterator[Abilities]:
    """Those of each algorithm, and of each score that has a limit."""
    for algorithm in definition.algorithms:
        backend = definition.backend_of(algorithm)
        yield Abilities.of(algorithm, definition.method(algorithm), backend, cell)
    for score in definition.scores().values():
        function = definition.inputs.functions.get(score.name)
        if function and "A" in function.parameters and not function.takes_operator:
            yield Abilities(score.label, {score.name: WORDS.keys()})
        elif score.name in CRITERIA and CRITERIA[score.name].of_the_lasso:
            yield Abilities(score.label, {f"the criterion {score.name}": set()})


def _refuse_structure(definition: Definition, cell: Cell, structure: Set[str]) -> None:
    for abilities in _abilities(definition, cell) if structure else ():
        if objection := abilities.objection(structure):
            raise SweepError(f"{abilities.label} at {describe(cell)}: {objection}")


def refuse_unsupported(definition: Definition, cells: list[Cell]) -> None:
    """What the cells declare. Whether they are noisy decides if a penalty rule is used."""
    kind, distinct = definition.problem, {}
    for cell in cells:
        declared = kind.declared(cell)
        has = declared["complex"], declared["block"] > 1, declared["vectors"] > 1
        distinct[has, bool(cell.noise_std), cell.get("snr_db")] = cell
    for (has, *_), cell in distinct.items():
        structure = {name for name, present in zip(WORDS, has, strict=True) if present}
        _refuse_structure(definition, cell, structure)


def _probe(kind: Kind, cell: Cell) -> dict[str, Any]:
    """What a generator makes of a cell, halved until it is small. Trials will meet its errors."""
    sizes = {"n": cell.n, "m": cell.m, "k": cell.k}
    while sizes["n"] * sizes["m"] > LARGEST_PROBE:
        sizes = {name: max(size // 2, 1) for name, size in sizes.items()}
    with suppress(Exception, SystemExit):
        if kind.generator:
            rng = generator(kind.stream_key(cell), 0)
            return returned_parts(kind.generator, kind.keys, rng, Cell(cell, **sizes))
    return {}


def _refuse_oversize(definition: Definition, cell: Cell) -> None:
    kind = definition.problem
    longest = max(cell.n, cell.m) * kind.declared(cell)["vectors"]
    if cell.m * cell.n <= limits.MATRIX_ENTRIES and longest == max(cell.n, cell.m):
        return
    what = f"entries of x or y at {describe(cell)}"
    if cell.m * cell.n > limits.MATRIX_ENTRIES:
        reason = need_to_form(cell) if "matrix" in cell and not kind.generator else ""
        if kind.generator and not isinstance(_probe(kind, cell).get("matrix"), Implicit | None):
            reason = f"or let {cell.kind} return a LinearOperator"
        for abilities in () if reason else _abilities(definition, cell):
            if part := abilities.lacking("operators"):
                reason = f"{part} needs the formed matrix"
                if part in definition.inputs.functions:
                    reason += ", unless it annotates A as a LinearOperator"
        if reason:
            limits.refuse_large_matrix(cell.m, cell.n, f"lower problem.n or problem.m ({reason})")
    limits.at_most(limits.SIGNAL_ENTRIES, longest, what, "lower n, m or vectors")


def refuse_infeasible(definition: Definition, cells: list[Cell]) -> None:
    """What only a generator's instance can tell, or matters only if matrices are drawn."""
    kind = definition.problem
    by_size = sorted(cells, key=lambda cell: cell.m * cell.n)
    traits = ("n", "matrix", "basis", "scaling", "vectors", "snr_db", "noise_std")
    for cell in {tuple(map(cell.get, traits)): cell for cell in by_size}.values():
        _refuse_oversize(definition, cell)
    limited = (item.objection(WORDS.keys()) for item in _abilities(definition, by_size[0]))
    if kind.generator and any(limited):
        own = sorted(kind.parameters.keys() - {*SIZES})
        smallest = {tuple(map(cell.get, own)): cell for cell in reversed(by_size)}
        for cell in islice(smallest.values(), PROBES):
            if parts := _probe(kind, cell):
                _refuse_structure(definition, cell, structure_of(parts["x"], parts["block"]))
