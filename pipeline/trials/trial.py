"""One trial: draw an instance, run an algorithm on it, and measure the result."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import Generator

from wl1lab.analysis.meaning import TrialStatus
from wl1lab.solvers import InputError, Iteration, Recovery, Status, UncertifiedError
from wl1lab.solvers.internal import ROOM, Enquiry, Operator, Recipe

from ..errors import OctaveCrashError, OctaveError
from ..problems.cells import Cell
from ..problems.instances import Floats, Instance, generator
from ..problems.streams import streams
from .calls.drawn import Drawn
from .calls.facts import Facts
from .calls.forms import Form
from .calls.needs import Abilities
from .calls.warmth import kin_of, take_start
from .definition import Algorithm, Definition
from .methods import Attempt
from .scores.stacks import Ending, Finished, Stack
from .scoring import Judge

LONGEST_MESSAGE = 500
FAULTS = {
    MemoryError: TrialStatus.OUT_OF_MEMORY,
    UncertifiedError: TrialStatus.UNCERTIFIED,  # A penalty rule needs all its solves.
    OctaveCrashError: TrialStatus.CRASHED,
    BaseException: TrialStatus.ERROR,
}
# Python runs a step sooner when it has just run it. So built-in instances of at most TINY entries
# are drawn for the next LOOKAHEAD trials together.
TINY, LOOKAHEAD = 10_000, 48
UNSOLVED = None, np.nan, np.empty(0), False, False  # as `_of_solves` would say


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
        """The algorithm's estimate of ``x``."""
        return self.recovery.x

    @property
    def recovered(self) -> bool | None:
        """The verdict; None if a solver gave up."""
        return bool(self.record["recovered"]) if self.record["status"] == TrialStatus.DONE else None


def _weights_alone(recovery: Recovery, n: int) -> Floats:
    """In place of `Recovery.steps`: each solve's weight for each entry."""
    steps = np.zeros((len(recovery.iterations), 1, n))
    for rows, solve in zip(steps, recovery.iterations, strict=True):
        count = len(solve.weights)  # A user's own blocks may differ in size.
        rows[0] = np.nan if n % count else solve.weights.repeat(n // count)
    return steps


def _is_plain(solve: Iteration, n: int) -> bool:
    """A user's algorithm may choose blocks of its own."""
    return len(solve.weights) == n


def _of_solves(
    recovery: Recovery, instance: Instance
) -> tuple[Status | None, float, Floats, bool, bool]:
    solves, n = recovery.iterations, len(instance.x)
    plain = instance.is_plain and (
        type(solves) is not tuple or all(_is_plain(s, n) for s in solves)
    )
    steps = recovery.steps if plain else _weights_alone(recovery, n)
    return recovery.status, recovery.penalty, steps, recovery.binary, recovery.tied


class Setting:
    """An algorithm in a cell: all of a trial that does not depend on the seed."""

    def __init__(self, definition: Definition, algorithm: Algorithm, cell: Cell) -> None:
        self.algorithm, self.cell, self.inputs = algorithm, cell, definition.inputs
        self.kind, self.method = kind, method = definition.problem, definition.method(algorithm)
        self.stream, self.key = kind.stream_key(cell), kind.instance_key(cell)
        self.facts, self.judge = Facts(definition, algorithm, cell), Judge(definition, cell)
        self.weigher, backend = self.facts.weigher, definition.backend_of(algorithm)
        self.shares = algorithm.family in definition.warm_families
        self.kin = kin_of(algorithm, self.facts) if self.shares else None
        alone = self.kin is not None and len(definition.algorithms) == 1
        self.form = Form(Abilities.of(algorithm, method, backend, cell), self.facts, alone)
        self.penalised = self.weigher.chosen is not None
        tiny = kind.generator is None and cell.n * cell.m * cell.get("vectors", 1) <= TINY
        self.lookahead = LOOKAHEAD if tiny else 1

    @cached_property
    def recipe(self) -> Recipe | None:
        """What a `Series` needs in order to run its trials, if one can."""
        fitting = self.kind.binary and self.lookahead > 1 and not self.judge.each
        if not fitting or self.method.own or self.facts.fixed.get("backend") != "native":
            return None
        offered = {"noise_std": self.cell.noise_std, "belief": (enquiry := Enquiry())}
        facts = {name: offered[name] for name in self.facts.varying if name in offered}
        with suppress(InputError):  # Its trials will meet the error again, if it is one.
            self.method.attempt(enquiry, np.empty(0), self.facts.fixed | facts, 0)
        return enquiry[0] if enquiry and enquiry[0].max_solves <= ROOM else None

    def draw(self, seeds: Collection[int]) -> dict[int, Drawn]:
        if self.kind.generator:  # It may keep its rng, or spawn from it.
            rngs: Iterable[Generator] = (generator(self.stream, seed) for seed in seeds)
        else:
            rngs = streams(self.stream, seeds)
        instances = [self.kind.draw(rng, self.cell, self.inputs) for rng in rngs]
        return {
            seed: Drawn(seed, instance, instance.fingerprint())
            for seed, instance in zip(seeds, instances, strict=True)
        }

    def _choose_penalty(self, drawn: Drawn, matrix: Any, arguments: dict[str, Any]) -> float:
        """Add it to the arguments, and give the time: cross-validation is part of the cost."""
        tops = drawn.tops if self.shares and self.method.program else {}
        start = perf_counter()
        arguments["penalty"] = self.weigher.penalty(drawn.instance, matrix, arguments, tops)
        return perf_counter() - start

    def _attempt(
        self, instance: Instance, matrix: Any, arguments: dict[str, Any], seed: int
    ) -> tuple[Attempt, bool]:
        """Also say whether it stopped on a proof of failure."""
        if not isinstance(matrix, Operator) or "backend" not in arguments:
            return self.method.attempt(matrix, instance.y, arguments, seed), False
        from .calls.proofs import attempt_until_refuted  # It loads the second engine.

        run = partial(self.method.attempt, matrix, instance.y, arguments, seed)
        return attempt_until_refuted(run, instance, self.judge.criteria.values())

    def recover(self, drawn: Drawn) -> tuple[Recovery, Finished | dict[str, Any]]:
        """Run the algorithm. Also give what the judge needs or, if a solver gave up, the record."""
        instance, fingerprint = drawn.instance, drawn.fingerprint
        arguments, matrix, choosing = self.facts.arguments(drawn), self.form.matrix(drawn), 0.0
        if self.penalised and "belief" not in arguments:
            choosing = self._choose_penalty(drawn, matrix, arguments)
        if self.kin and (start := take_start(self.kin, drawn)) is not None:
            arguments["start"] = start
        # With one matrix, trials may differ only in their noise, which a fingerprint does not see.
        seed = fingerprint ^ drawn.seed if self.cell.get("same_matrix") else fingerprint
        (recovery, seconds, values), refuted = self._attempt(instance, matrix, arguments, seed)
        seconds += choosing
        status, penalty, steps, binary, tied = (
            _of_solves(recovery, instance) if recovery.iterations else UNSOLVED
        )
        if values:
            values = self.judge.reported(self.algorithm.label, values)
        if status is not Status.OPTIMAL and status is not None and not refuted:
            return recovery, {
                "status": TrialStatus.UNCERTIFIED,
                "message": f"the solver's status is {status}",
                "seconds": seconds,
                "fingerprint": fingerprint,
                "solves": values.get("solves", len(steps)),
                "penalty": penalty,
            }
        if self.kin and "start" in arguments:
            drawn.warmth = self.kin, arguments["start"]
        weights = steps[-1, 0] if len(steps) else self.weigher.weights(instance)
        if self.judge.each:
            ending = Ending(self.cell, instance, recovery.x, weights, penalty, seed)
            values = {**values, **self.judge.ending(ending)}
        return recovery, Finished(
            instance.x,
            instance.head,
            recovery.x,
            weights,
            steps,
            binary,
            penalty,
            tied,
            seconds,
            fingerprint,
            values,
            instance.block,
        )

    def run(self, seed: int) -> Trial:
        drawn = self.draw([seed])[seed]
        recovery, record = self.recover(drawn)
        if isinstance(record, Finished):
            values = {
                name: values.item() for name, values in self.judge(Stack.of([record])).items()
            }
            record = values | self.judge.own_values(record) | {"status": TrialStatus.DONE}
        return Trial(drawn.instance, Recovery(recovery.x, tuple(recovery.iterations)), record)


def failure(error: BaseException, culprit: str) -> dict[str, Any]:
    """The record of a trial that raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    place = error.place if isinstance(error, OctaveError) else place
    status = next(status for kind, status in FAULTS.items() if isinstance(error, kind))
    text = f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE]
    culprit = getattr(error, "culprit", culprit)  # A measure's error is not its algorithm's.
    return {"status": status, "message": f"{culprit} raised {text} ({place})"}
