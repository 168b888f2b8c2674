"""Which stored trials a later version of wl1lab may judge otherwise.

Whoever changes a result raises the version, and adds a record here or to the method's ``revised``.
Before such trials stand beside new ones, they are all run again and compared.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..problems.cells import WEIGHTING, Cell
from ..problems.kinds import Kind
from .definition import Algorithm, Definition
from .methods import Method

FIRST_VERSION = "0.1.0"  # Its stores do not name it in their algorithms' entries.


class Case(NamedTuple):
    kind: Kind
    method: Method
    algorithm: Algorithm
    cell: Cell
    criteria: set[str]


@dataclass(frozen=True)
class Revision:
    version: str
    change: str
    touches: Callable[[Case], bool]


def _may_tie(case: Case) -> bool:
    ensemble = case.kind.ensemble(case.cell)
    if ensemble is None or not ensemble.continuous or "instance" in case.method.facts:
        return True
    groups = case.algorithm.groups(case.cell, case.method)
    return bool((groups.inside + groups.outside)[groups.weights == 0].sum() >= case.cell.m)


def _may_solve(case: Case) -> bool:
    return case.method.own is not None or "backend" in case.method.facts


def _is_structured(case: Case) -> bool:
    """Or may be: a generator says so only in what it returns."""
    declared = case.kind.declared(case.cell)
    plain = not declared["complex"] and declared["block"] == declared["vectors"] == 1
    return case.kind.generator is not None or not plain


def _may_free_a_zero(case: Case) -> bool:
    """Whether a weight off the support may be zero. All but the programs choose their own."""
    return (
        not case.method.program or case.algorithm.groups(case.cell, case.method).wrong_zeros() > 0
    )


def _rescaled(case: Case) -> bool:
    noisy = "penalty" in case.method.facts and case.cell.noise_std > 0
    return noisy and case.kind.ensemble(case.cell) is None


def _weighted_by_generator(case: Case) -> bool:
    generated = case.kind.generator is not None
    return generated and (
        "weights" in case.method.facts or bool(WEIGHTING.keys() & case.kind.parameters.keys())
    )


REVISIONS = (
    Revision(
        "0.2.0", "ties are settled by rule, and only a sole minimiser is a recovery", _may_tie
    ),
    Revision("0.2.0", "the theory penalty follows the scale of the user's matrices", _rescaled),
    Revision("0.2.0", "weights that a sweep names replace a generator's", _weighted_by_generator),
    Revision(
        "0.2.0",
        "a user's function has its own eta and solves, fresh state and the problem's values",
        lambda case: case.method.own is not None,
    ),
    Revision(
        "0.4.0",
        "an equality fails the lemmas' conditions, whichever way it is rounded",
        lambda case: "lemma" in case.criteria and _may_tie(case),
    ),
    Revision(
        "0.4.0",
        "twin blocks or complex columns no longer pass for a sole minimiser",
        lambda case: _may_solve(case) and _is_structured(case) and _may_tie(case),
    ),
    Revision(
        "0.4.0",
        "rounding in a block of zero weight is no longer a false positive",
        lambda case: _may_solve(case) and _is_structured(case) and _may_free_a_zero(case),
    ),
)


def _order(version: str) -> list[int]:
    return list(map(int, version.split(".")))


def version_of(entry: Mapping[str, Any]) -> list[int]:
    """The last version known to give a stored algorithm's results, in a form that sorts."""
    return _order(entry.get("version", FIRST_VERSION))


def is_dated(entry: Mapping[str, Any], method: Method) -> bool:
    """Whether any revision is later than a stored algorithm's results."""
    stamp = version_of(entry)
    versions = [item.version for item in REVISIONS] + [item.version for item in method.revised]
    return any(_order(version) > stamp for version in versions)


def changes_since(
    entry: Mapping[str, Any], definition: Definition, algorithm: Algorithm, cell: Cell
) -> list[str]:
    """In words, the revisions that may touch a stored algorithm's trials in a cell."""
    criteria = {score.name for score in definition.verdicts().values()}
    case = Case(definition.problem, definition.method(algorithm), algorithm, cell, criteria)
    found = [(item.version, item.change) for item in REVISIONS if item.touches(case)]
    found += [
        (version, change)
        for version, change, touches in case.method.revised
        if any(
            touches(algorithm.options, side)
            for side in (True, False)
            if case.kind.binary in (side, None)
        )
    ]
    stamp = version_of(entry)
    return [f"since {version}, {change}" for version, change in found if _order(version) > stamp]
