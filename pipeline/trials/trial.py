"""One trial: draw an instance, run an algorithm on it, and measure the result."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from wl1lab import analysis
from wl1lab.analysis import TrialStatus
from wl1lab.solvers import Recovery, Status, Unchanging, checked_matrix

from ..user.functions import Plugin
from .cells import Cell
from .criteria import lemma
from .definition import Algorithm, Definition
from .kinds import Floats, Instance, draw, generator, stream_key
from .measures import Finished, Judge
from .methods import BUILT_IN_FACTS, FACTS, METHODS, PARAMETERS

LONGEST_MESSAGE = 500
# Python runs a step sooner when it has just run it. So built-in instances of at most TINY entries
# are drawn for the next LOOKAHEAD trials together.
TINY, LOOKAHEAD = 10_000, 48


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

    seed: int
    instance: Instance
    fingerprint: int

    @cached_property
    def matrix(self) -> Unchanging:
        return Unchanging._make(checked_matrix(self.instance.A))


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
        self.judge = Judge(definition, cell)
        tiny = cell["n"] * cell["m"] <= TINY and cell["kind"] not in definition.inputs
        self.lookahead = LOOKAHEAD if tiny else 1

    def draw(self, seeds: Iterable[int]) -> dict[int, Drawn]:
        streams = {seed: generator(self.key, seed) for seed in seeds}
        instances = [draw(self.cell, rng, self.definition.inputs) for rng in streams.values()]
        return {
            seed: Drawn(seed, instance, instance.fingerprint())
            for seed, instance in zip(streams, instances, strict=True)
        }

    def _weights(self, instance: Instance) -> Floats:
        if instance.weights is not None:
            return instance.weights
        weights = np.empty(len(instance.x))
        weights[instance.order] = self.ranked_weights
        return weights

    def _fact(self, name: str, drawn: Drawn) -> Any:
        if name == "rng":
            return generator(self.key, drawn.seed, 1)
        if name == "weights":
            return self._weights(drawn.instance)
        return drawn.instance.belief if name == "belief" else drawn.instance

    def recover(self, drawn: Drawn) -> tuple[Recovery, Finished | dict[str, Any]]:
        """Run the algorithm. Also give what the judge needs or, if a solver gave up, the record."""
        instance, arguments = drawn.instance, dict(self.arguments)
        for name in self.wanted:
            if (fact := self._fact(name, drawn)) is not None:
                arguments[name] = fact
        if self.plugin is None:
            if "belief" in arguments:
                arguments.pop("penalty", None)
            matrix, start = drawn.matrix, perf_counter()  # Checked for all, so timed for none.
            recovery = METHODS[self.algorithm.name](matrix, instance.y, **arguments)
        else:
            start = perf_counter()
            recovery = self.plugin.recover(instance.A, instance.y, arguments, drawn.fingerprint)
        seconds, steps, status = perf_counter() - start, recovery.steps, recovery.status
        if status is not Status.OPTIMAL and status is not None:
            return recovery, {
                "status": TrialStatus.UNCERTIFIED,
                "message": f"the solver's status is {status}",
                "seconds": seconds,
                "fingerprint": drawn.fingerprint,
                "solves": len(steps),
            }
        weights = steps[-1, 0] if len(steps) else self._weights(instance)
        verdict = np.nan
        if self.judge.needs_lemma and self.penalty is not None:
            verdict = lemma(instance, weights, self.penalty)
        return recovery, Finished(
            instance.x,
            recovery.x,
            weights,
            steps,
            recovery.binary,
            seconds,
            drawn.fingerprint,
            verdict,
        )

    def run(self, seed: int) -> Trial:
        drawn = self.draw([seed])[seed]
        recovery, record = self.recover(drawn)
        if isinstance(record, Finished):
            record = {name: values.item() for name, values in self.judge([record]).items()}
            record["status"] = TrialStatus.DONE
        return Trial(drawn.instance, Recovery(recovery.x, tuple(recovery.iterations)), record)


def failure(error: BaseException, culprit: str) -> dict[str, Any]:
    """The record of a trial that raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    status = TrialStatus.OUT_OF_MEMORY if isinstance(error, MemoryError) else TrialStatus.ERROR
    text = f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE]
    return {"status": status, "message": f"{culprit} raised {text} ({place})"}
