"""One trial: draw an instance, run an algorithm on it, and measure the result."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import Generator

from wl1lab.analysis import meaning
from wl1lab.analysis.meaning import TrialStatus
from wl1lab.solvers import InputError, Iteration, Recovery, Status, UncertifiedError
from wl1lab.solvers.internal import (
    ROOM,
    Enquiry,
    Operator,
    Recipe,
    Unchanging,
    Warmth,
    checked_matrix,
    checked_operator,
)

from ..errors import OctaveCrashError, OctaveError
from ..problems.cells import Cell
from ..problems.instances import Floats, Implicit, Instance, generator, structure_of
from ..problems.streams import streams
from .definition import Algorithm, Definition
from .needs import Abilities
from .scoring import Judge
from .stacks import Ending, Finished, Stack
from .weights import Weigher, block_weights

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


@dataclass
class Drawn:
    """An instance, and what all algorithms that meet it can share.

    ``warmth`` is what the latest convex solve left, under the name of those that may start from it.
    """

    seed: int
    instance: Instance
    fingerprint: int
    warmth: tuple[Any, Warmth] | None = None

    @cached_property
    def tops(self) -> dict[Any, float]:
        """See `penalties.Situation`."""
        return {}

    @cached_property
    def matrix(self) -> Any:
        """Formed and checked."""
        A = self.instance.A
        return A if A.dtype.kind == "c" else Unchanging._make(checked_matrix(A))

    @cached_property
    def operator(self) -> Operator:
        """By its transform or from its entries, whichever is the quicker."""
        A = self.instance.matrix
        large = isinstance(A, Implicit) and A.is_large(False)
        return self.instance.products if large else checked_operator(self.instance.A)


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
        self.stream, self.key, options = (
            kind.stream_key(cell),
            kind.instance_key(cell),
            algorithm.options,
        )
        self.weigher, self.judge = Weigher(kind, method, algorithm, cell), Judge(definition, cell)
        fixed = {
            "k": cell.k,
            "density": cell.get("density", cell.k / cell.n),
            "bounds": options.get("bounds"),
            "backend": definition.backend_of(algorithm),
        }
        self.arguments = {name: fixed[name] for name in method.facts if name in fixed}
        self.arguments |= {name: cell[name] for name in algorithm.told if name in cell}
        self.abilities = Abilities.of(algorithm, method, definition.backend_of(algorithm), cell)
        self.takes_operator = not self.abilities.lacking("operators")
        for name in method.parameters.keys() & options.keys() - {*method.facts}:
            value = options[name]
            is_array = isinstance(value, Mapping)
            self.arguments[name] = self.inputs.options[value["hash"]].values if is_array else value
        self.arguments |= dict.fromkeys(algorithm.takers_of_k(method), cell.k)
        self.varying = [name for name in method.facts if name not in (*fixed, "penalty", "start")]
        if "blocks" in algorithm.told and "blocks" not in cell:  # A generator may have such a key.
            self.varying.append("blocks")
        self.by_block = "blocks" in self.varying and not self.abilities.ignores_blocks
        self.shares = algorithm.family in definition.warm_families
        self.kin = (
            (algorithm.family, fixed["bounds"]) if self._starts_warm(fixed["backend"]) else None
        )
        self.penalised = self.weigher.chosen is not None
        tiny = kind.generator is None and cell.n * cell.m * cell.get("vectors", 1) <= TINY
        self.lookahead = LOOKAHEAD if tiny else 1

    def _starts_warm(self, backend: Any) -> bool:
        """An exact fit gains nothing near its threshold. An infinite weight changes the bounds."""
        given = self.weigher.radius_given
        loose = meaning.is_noisy(self.cell) if isinstance(given, Mapping) else given
        able = self.shares and "start" in self.method.facts and backend == "native"
        return bool(
            able and (loose or "penalty" in self.method.facts) and self.weigher.ranked.max() < inf
        )

    @cached_property
    def recipe(self) -> Recipe | None:
        """What a `Series` needs in order to run its trials, if one can."""
        fitting = self.kind.binary and self.lookahead > 1 and not self.judge.each
        if not fitting or self.method.own or self.arguments.get("backend") != "native":
            return None
        offered = {"noise_std": self.cell.noise_std, "belief": (enquiry := Enquiry())}
        facts = {name: offered[name] for name in self.varying if name in offered}
        with suppress(InputError):  # Its trials will meet the error again, if it is one.
            self.method.attempt(enquiry, np.empty(0), self.arguments | facts, 0)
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

    def _fact(self, name: str, drawn: Drawn) -> Any:
        """One that differs from trial to trial; None if this trial has none."""
        instance = drawn.instance
        if name == "belief":
            return instance.belief
        if name == "noise_std":
            exact = self.weigher.radius_given == 0  # Asked to fit y exactly, whatever the noise.
            return 0.0 if exact else instance.noise_level(self.cell)
        if name == "radius":
            return self.weigher.radius(instance)
        if name == "weights":
            weights = self.weigher.weights(instance)
            return block_weights(weights, instance.block) if self.by_block else weights
        if name == "blocks":
            needed = instance.block > 1 or self.method.parameters[name] is not None
            return instance.block if self.by_block and needed else None
        return generator(self.stream, drawn.seed, 1) if name == "rng" else instance

    def _matrix(self, drawn: Drawn) -> Any:
        """A as the method takes it."""
        instance = drawn.instance
        if self.method.own:
            return instance.operator if self.takes_operator else instance.A
        if not (plain := instance.is_plain):
            if objection := self.abilities.objection(structure_of(instance.x, instance.block)):
                raise InputError(objection)
            plain = not self.by_block and not structure_of(instance.x, 1)
        if not self.takes_operator or (instance.belief is not None and "belief" in self.varying):
            return drawn.matrix
        A = instance.matrix
        small = plain and not (isinstance(A, Implicit) and A.is_large(True))
        return drawn.matrix if small else drawn.operator

    def recover(self, drawn: Drawn) -> tuple[Recovery, Finished | dict[str, Any]]:
        """Run the algorithm. Also give what the judge needs or, if a solver gave up, the record."""
        instance, arguments, fingerprint = drawn.instance, dict(self.arguments), drawn.fingerprint
        for name in self.varying:
            if (fact := self._fact(name, drawn)) is not None:
                arguments[name] = fact
        matrix, choosing = self._matrix(drawn), 0.0
        if self.penalised and "belief" not in arguments:
            tops = drawn.tops if self.shares and self.method.program else {}
            start = perf_counter()  # Cross-validation is part of the method's cost.
            arguments["penalty"] = self.weigher.penalty(instance, matrix, arguments, tops)
            choosing = perf_counter() - start
        if (
            self.kin
            and type(matrix) is Unchanging
            and instance.is_plain
            and instance.weights is None
        ):
            earlier, drawn.warmth = drawn.warmth, None
            arguments["start"] = earlier[1] if earlier and earlier[0] == self.kin else Warmth()
        # With one matrix, trials may differ only in their noise, which a fingerprint does not see.
        seed = fingerprint ^ drawn.seed if self.cell.get("same_matrix") else fingerprint
        if isinstance(matrix, Operator) and "backend" in arguments:
            from .proofs import attempt_until_refuted

            run = partial(self.method.attempt, matrix, instance.y, arguments, seed)
            attempt, refuted = attempt_until_refuted(run, instance, self.judge.criteria.values())
        else:
            attempt, refuted = self.method.attempt(matrix, instance.y, arguments, seed), False
        recovery, seconds, values = attempt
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
