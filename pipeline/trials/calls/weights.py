"""The weights, the penalty and the radius that a trial hands to its algorithm."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from wl1lab.analysis import meaning
from wl1lab.solvers.internal import Matrix, checked_operator

from ...problems.cells import WEIGHTING, Cell
from ...problems.instances import Floats, Instance
from ...problems.kinds import Kind
from ..definition import Algorithm
from ..methods import Method
from ..options import WEIGHT_OPTIONS
from ..penalties import Situation

TWINS = ({"known", "known_fraction"}, {"wrong", "hidden"})  # Each sets the other of its pair.


def unread_weighting(kind: Kind, cell: Cell) -> set[str]:
    """The keys that the cell sets for its weights, and that no generator of the user's reads."""
    read = set(kind.parameters).union(*(pair for pair in TWINS if pair & kind.parameters.keys()))
    return {
        name for name, key in WEIGHTING.items() if cell.get(name, key.default) != key.default
    } - read


def _stretched(weights: Floats, size: int, rest: float) -> Floats:
    return np.concatenate((weights[:size], np.full(max(size - len(weights), 0), rest)))


def block_weights(weights: Floats, block: int) -> Floats:
    """From a weight for each entry. A block is as little trusted as its least trusted entry."""
    return weights if block == 1 else weights.reshape(-1, block).max(1)


class Weigher:
    """The weights that the sweep names come first, then those of a user's generator, then ones."""

    def __init__(self, kind: Kind, method: Method, algorithm: Algorithm, cell: Cell) -> None:
        groups, self.cell = algorithm.groups(cell, method), cell
        self.inside, self.outside = (
            np.repeat(groups.weights, counts.astype(int))
            for counts in (groups.inside, groups.outside)
        )
        self.ranked, self.rest = np.concatenate((self.inside, self.outside)), groups.weights[-1]
        self.equal = bool((self.ranked == self.rest).all())
        self.weighted = "weights" in method.facts
        chosen = WEIGHT_OPTIONS.keys() & algorithm.weighting(method) or unread_weighting(kind, cell)
        self.named = self.weighted and bool(chosen)
        self.has_k_nonzeros = kind.amplitudes(cell) is not None or not self.named
        self.entry_size = meaning.entry_size(cell) if kind.ensemble(cell) else None
        self.groups, self.rules = groups, method.penalty_rules
        self.chosen = None if kind.binary else method.penalty_in(cell, algorithm.options)
        self.radius_given = algorithm.options.get("radius") if "radius" in method.facts else None
        self.unit_penalties: dict[tuple[Any, ...], float] = {}
        self.by_block = not algorithm.options.get("ignore_blocks")
        self.tuned = cache(partial(meaning.tuned_penalty, cell, algorithm.options, groups))

    def weights(self, instance: Instance) -> Floats:
        if instance.weights is not None and not self.named:
            return instance.weights
        if self.equal:
            return self.ranked
        weights, ranked = np.empty(len(instance.x)), self.ranked
        if not self.has_k_nonzeros and (k := int(instance.support.sum())) != len(self.inside):
            parts = (self.inside, k), (self.outside, len(weights) - k)
            ranked = np.concatenate([_stretched(part, size, self.rest) for part, size in parts])
        weights[instance.order] = ranked
        return weights

    def _unit_penalty(self, instance: Instance, matrix: Any, phi: float) -> float:
        """Zhang's (19) is for entries of unit variance, so it is rescaled."""
        m, size = self.cell.m, self.entry_size
        if size is None:
            norms = (matrix if isinstance(matrix, Matrix) else checked_operator(matrix)).norms
            size = float(np.linalg.norm(norms) / np.sqrt(m * self.cell.n))
        block = instance.block if self.by_block else 1
        terms = phi, block, instance.x[0].size, instance.x.dtype.kind == "c"
        if self.weighted and instance.weights is not None and not self.named:
            groups = meaning.Groups.of(instance.weights, instance.support)
            return size * meaning.rule_penalty(groups, m, 1.0, *terms)
        if terms not in self.unit_penalties:
            self.unit_penalties[terms] = meaning.rule_penalty(self.groups, m, 1.0, *terms)
        return size * self.unit_penalties[terms]

    def penalty(
        self, instance: Instance, matrix: Any, arguments: Mapping[str, Any], tops: dict[Any, float]
    ) -> float | None:
        """For an algorithm that is about to be called with these ``arguments``."""
        if not isinstance(self.chosen, Mapping):
            return None if self.chosen is None else float(self.chosen)
        situation = Situation(
            matrix,
            instance.y,
            instance.x,
            arguments["weights"] if self.weighted else None,
            instance.noise_level(self.cell),
            {
                name: arguments[name]
                for name in ("bounds", "backend", "blocks")
                if name in arguments
            },
            partial(self._unit_penalty, instance, matrix),
            self.tuned,
            tops,
        )
        options = dict(self.chosen)
        return self.rules[options.pop("rule")].value(situation, **options)

    def radius(self, instance: Instance) -> float | None:
        """A number as given, or a multiple of this trial's noise."""
        if not isinstance(self.radius_given, Mapping):
            return self.radius_given
        noise = (
            0.0
            if instance.noise_std == 0
            else np.linalg.norm(instance.y - instance.apply(instance.x))
        )
        return float(self.radius_given["factor"] * noise)
