"""Starting a convex solve from the one before it on the same instance."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

from wl1lab.analysis import meaning
from wl1lab.solvers.internal import Unchanging, Warmth

from ...problems.cells import Cell
from ..definition import Algorithm, Definition
from .drawn import Drawn
from .facts import Facts


def may_start_warm(definition: Definition, algorithm: Algorithm, cells: Sequence[Cell]) -> bool:
    """Whether its ``seconds`` in these cells may leave out work that another trial did."""
    taken = definition.method(algorithm).facts
    if algorithm.family not in definition.warm_families or "start" not in taken:
        return False
    if "penalty" not in taken and not algorithm.options.get("radius"):
        return False
    instances = map(definition.problem.instance_key, cells)
    return len(definition.algorithms) > 1 or len(set(instances)) < len(cells)


def kin_of(algorithm: Algorithm, facts: Facts) -> tuple[Any, ...] | None:
    """What is equal for the solves that may start from each other; None if it starts afresh.

    An exact fit gains nothing near its threshold. An infinite weight changes the bounds.
    """
    taken, radius = facts.method.facts, facts.weigher.radius_given
    if "start" not in taken or facts.fixed["backend"] != "native":
        return None
    loose = meaning.is_noisy(facts.cell) if isinstance(radius, Mapping) else radius
    gains = (loose or "penalty" in taken) and facts.weigher.ranked.max() < inf
    return (algorithm.family, facts.fixed["bounds"]) if gains else None


def take_start(kin: tuple[Any, ...], drawn: Drawn, matrix: Any) -> Warmth | None:
    """What its kin left, or else a blank to fill. Only a certified solve puts it back."""
    instance = drawn.instance
    if type(matrix) is not Unchanging or not instance.is_plain or instance.weights is not None:
        return None
    earlier, drawn.warmth = drawn.warmth, None
    return earlier[1] if earlier and earlier[0] == kin else Warmth()
