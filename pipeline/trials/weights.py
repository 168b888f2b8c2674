"""The weights and the penalty that a trial hands to its algorithm."""

from collections.abc import Mapping

import numpy as np

from wl1lab.analysis import meaning
from wl1lab.solvers.internal import Matrix

from .cells import WEIGHTING, Cell
from .definition import Algorithm
from .instances import Floats, Instance
from .kinds import Kind
from .methods import Method
from .options import WEIGHT_OPTIONS

TWINS = ({"known", "known_fraction"}, {"wrong", "hidden"})  # Each sets the other of its pair.


def unread_weighting(kind: Kind, cell: Cell) -> set[str]:
    """The keys that the cell sets for its weights, and that no generator of the user's reads."""
    read = set(kind.parameters).union(*(pair for pair in TWINS if pair & kind.parameters.keys()))
    return {
        name for name, key in WEIGHTING.items() if cell.get(name, key.default) != key.default
    } - read


def _stretched(weights: Floats, size: int, rest: float) -> Floats:
    return np.concatenate((weights[:size], np.full(max(size - len(weights), 0), rest)))


class Weigher:
    """The weights that the sweep names come first, then those of a user's generator, then ones."""

    def __init__(self, kind: Kind, method: Method, algorithm: Algorithm, cell: Cell) -> None:
        groups, self.cell = algorithm.groups(cell, method), cell
        self.inside, self.outside = (
            np.repeat(groups.weights, counts.astype(int))
            for counts in (groups.inside, groups.outside)
        )
        self.ranked, self.rest = np.concatenate((self.inside, self.outside)), groups.weights[-1]
        self.weighted = "weights" in method.facts
        chosen = WEIGHT_OPTIONS.keys() & algorithm.weighting(method) or unread_weighting(kind, cell)
        self.named = self.weighted and bool(chosen)
        self.has_k_nonzeros = kind.amplitudes(cell) is not None or not self.named
        self.unit_variance = kind.ensemble(cell) is not None
        self.rule = algorithm.options.get("penalty", meaning.DEFAULT_PENALTY)
        self.nominal = None
        if "penalty" in method.facts and not kind.binary:
            self.nominal = meaning.penalty_of(cell, algorithm.options, groups)

    def weights(self, instance: Instance) -> Floats:
        if instance.weights is not None and not self.named:
            return instance.weights
        weights, ranked = np.empty(len(instance.x)), self.ranked
        if not self.has_k_nonzeros and (k := int(np.count_nonzero(instance.x))) != len(self.inside):
            parts = (self.inside, k), (self.outside, len(weights) - k)
            ranked = np.concatenate([_stretched(part, size, self.rest) for part, size in parts])
        weights[instance.order] = ranked
        return weights

    def penalty(self, instance: Instance, matrix: Matrix) -> float | None:
        """A number as given. Zhang's (19) is for entries of unit variance, so it is rescaled."""
        penalty, cell = self.nominal, self.cell
        if penalty is None or self.unit_variance or not isinstance(self.rule, Mapping):
            return penalty
        if self.weighted and instance.weights is not None and not self.named:
            penalty = meaning.theory_penalty(
                instance.weights,
                instance.x != 0,
                cell.m,
                noise_std=cell.noise_std,
                phi=self.rule["phi"],
            )
        return penalty * float(np.linalg.norm(matrix.norms) / np.sqrt(cell.m * cell.n))
