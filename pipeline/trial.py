"""One trial: draw an instance, run an algorithm on it, and measure the result."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from wl1lab import analysis
from wl1lab.analysis import TrialStatus
from wl1lab.solvers import Matrix, Recovery, Status, checked_matrix

from .criteria import CRITERIA, Attempt, eta_support, relative_error
from .definition import Algorithm, Definition
from .fields import Cell
from .methods import BUILT_IN_FACTS, FACTS, METHODS, PARAMETERS
from .plugins import Plugin
from .problems import Floats, Instance, draw, generator, stream_key

LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class Trial:
    """Everything about one trial.

    Attributes
    ----------
    instance
        ``A``, ``y`` and the true ``x``.
    recovery
        The estimate, with each solve's weights and certificate.
    record
        The values that a store keeps for this trial, by variable name.
    """

    instance: Instance
    recovery: Recovery
    record: dict[str, Any]

    @property
    def estimate(self) -> Floats:
        return self.recovery.x

    @property
    def recovered(self) -> bool | None:
        """The verdict; None if a solver gave up."""
        return bool(self.record["recovered"]) if self.record["status"] == TrialStatus.DONE else None


@dataclass
class Drawn:
    """An instance, and what all algorithms that meet it can share."""

    key: bytes
    seed: int
    instance: Instance
    fingerprint: int = field(init=False)

    def __post_init__(self) -> None:
        self.fingerprint = self.instance.fingerprint()

    @cached_property
    def matrix(self) -> Matrix:
        return checked_matrix(self.instance.A)


class Setting:
    """An algorithm in a cell: all of a trial that does not depend on the seed."""

    def __init__(self, definition: Definition, algorithm: Algorithm, cell: Cell) -> None:
        self.definition, self.algorithm, self.cell = definition, algorithm, cell
        self.key, options = stream_key(cell), algorithm.options
        self.plugin: Plugin | None = definition.inputs.get(algorithm.name)
        names = PARAMETERS[algorithm.name] if self.plugin is None else self.plugin.parameters
        facts = BUILT_IN_FACTS if self.plugin is None else FACTS
        groups = algorithm.groups(cell, definition.inputs)
        counts = np.concatenate((groups.inside, groups.outside)).astype(int)
        self.ranked_weights = np.repeat(np.tile(groups.weights, 2), counts)
        self.penalty = None
        if self.plugin is None and "penalty" in names and cell["kind"] != "spectrum":
            self.penalty = analysis.penalty_of(cell, options, groups)
        known = {
            **{name: cell.get(name) for name in ("k", "noise_std")},
            "density": cell.get("density", cell["k"] / cell["n"]),
            "penalty": self.penalty,
            "bounds": options.get("bounds"),
            "backend": options.get("backend", definition.backend),
        }
        self.arguments = {name: options[name] for name in names if name in options}
        self.arguments |= {name: known[name] for name in names if name in known and name in facts}
        self.wanted = [name for name in names if name in facts and name not in known]
        self.verdicts: dict[str, Callable[[Attempt], bool | float]] = {}
        for variable, criterion in definition.verdicts().items():
            rule = dict(analysis.criterion_of(cell, criterion))
            self.verdicts[variable] = partial(CRITERIA[rule.pop("name")][0], **rule)

    def draw(self, seed: int) -> Drawn:
        instance = draw(self.cell, generator(self.key, seed), self.definition.inputs)
        return Drawn(self.key, seed, instance)

    def _recover(self, drawn: Drawn, weights: Floats) -> Recovery:
        instance, arguments = drawn.instance, dict(self.arguments)
        facts = {"weights": weights, "belief": instance.belief, "instance": instance}
        for name in self.wanted:
            fact = generator(self.key, drawn.seed, 1) if name == "rng" else facts[name]
            if fact is not None:
                arguments[name] = fact
        if self.plugin is None:
            if "belief" in arguments:
                arguments.pop("penalty", None)
            return METHODS[self.algorithm.name](drawn.matrix, instance.y, **arguments)
        return self.plugin.recover(instance.A, instance.y, arguments, drawn.fingerprint)

    def run(self, drawn: Drawn) -> Trial:
        instance = drawn.instance
        weights = instance.weights
        if weights is None:
            weights = np.empty(len(instance.x))
            weights[instance.order] = self.ranked_weights
        if self.plugin is None:
            _ = drawn.matrix  # Checked once for all algorithms, so timed for none.
        start = perf_counter()
        recovery = self._recover(drawn, weights)
        record: dict[str, Any] = {"seconds": perf_counter() - start}
        record["fingerprint"] = drawn.fingerprint
        if recovery.iterations:
            record["solves"], weights = len(recovery.iterations), recovery.iterations[-1].weights
        if recovery.status in (Status.OPTIMAL, None):
            attempt = Attempt(instance, recovery.x, weights, self.penalty)
            record |= {name: verdict(attempt) for name, verdict in self.verdicts.items()}
            record |= _measurements(attempt, recovery, self.definition)
            record["status"] = TrialStatus.DONE
        else:
            record["status"] = TrialStatus.UNCERTIFIED
            record["message"] = f"the solver's status is {recovery.status}"
        return Trial(instance, recovery, record)


def _measurements(
    attempt: Attempt, recovery: Recovery, definition: Definition
) -> Mapping[str, Any]:
    truth = attempt.instance.x
    support, found = truth.astype(bool), attempt.x.astype(bool)
    size, hits = np.count_nonzero(found), np.count_nonzero(found & support)
    values = {
        "relative_error": relative_error(attempt),
        "misses": np.count_nonzero(support) - hits,
        "false_positives": size - hits,
        "support_size": size,
    }
    if not recovery.iterations:
        return values
    weights, first = np.abs(attempt.weights), recovery.iterations[0]
    values["eta"] = analysis.weight_factors(weights, support)[1]
    for name in definition.eta_supports:
        _, values[f"eta_{name}"], values[f"eta_{name}_trimmed"] = analysis.weight_factors(
            weights, eta_support(name, truth, recovery)
        )
    if first.centre is not None:
        wrong, flipped = first.centre != truth, np.abs(first.solution.x - first.centre) >= 0.5
        values["initial_errors"], values["flips"] = map(np.count_nonzero, (wrong, flipped))
        values["right_flips"] = np.count_nonzero(wrong & flipped)
    return values


def failure(error: BaseException, culprit: str) -> dict[str, Any]:
    """The record of a trial that raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    status = TrialStatus.OUT_OF_MEMORY if isinstance(error, MemoryError) else TrialStatus.ERROR
    text = f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE]
    return {"status": status, "message": f"{culprit} raised {text} ({place})"}
