"""Starting a convex solve from the one before it on the same instance."""

from collections.abc import Sequence
from math import inf
from typing import Any

from wl1lab.solvers.internal import Warmth

from ...problems.cells import Cell
from ..definition import Algorithm, Definition
from .drawn import Drawn
from .facts import Facts


def may_start_warm(definition: Definition, algorithm: Algorithm, cells: Sequence[Cell]) -> bool:
    """Whether its ``seconds`` in these cells may leave out work that another trial did."""
    taken = definition.method(algorithm).facts
    if algorithm.family not in definition.warm_families or "start" not in taken:
        return False
    instances = map(definition.problem.instance_key, cells)
    return len(definition.algorithms) > 1 or len(set(instances)) < len(cells)


def kin_of(algorithm: Algorithm, facts: Facts) -> tuple[Any, ...] | None:
    """What is equal for the solves that may start from each other; None if it starts afresh.

    An infinite weight changes the bounds.
    """
    if "start" not in facts.method.facts or facts.fixed["backend"] != "native":
        return None
    kin = algorithm.family, facts.fixed["bounds"], facts.by_block
    return kin if facts.weigher.ranked.max() < inf else None


def take_start(kin: tuple[Any, ...], drawn: Drawn) -> Warmth | None:
    """What its kin left, or else a blank to fill. Only a solve with a verdict puts it back."""
    if drawn.instance.weights is not None:
        return None
    earlier, drawn.warmth = drawn.warmth, None
    return earlier[1] if earlier and earlier[0] == kin else Warmth()
