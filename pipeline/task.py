"""What a Dask task does: a batch of trials, drawing each instance once for all that share it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .definition import Algorithm, Definition
from .fields import DEFAULTS, Cell
from .plugins import Plugin
from .provenance import environment
from .results import Results
from .trial import Drawn, Setting, failure


@dataclass(frozen=True)
class Batch:
    """``places`` has a row (algorithm, cell, seed) for each trial, in the store's numbering."""

    places: NDArray[np.int32]
    cells: dict[int, Cell]


@dataclass(frozen=True)
class Trials:
    """The work of one run. ``algorithms`` is keyed by place in the store.

    With ``ties``, a column of that name marks the trials with a minimiser not shown to be unique.
    """

    definition: Definition
    algorithms: dict[int, Algorithm]
    ties: bool = False

    def measures(self) -> list[str]:
        return self.definition.measures() + ["ties"] * self.ties

    def prepare(self) -> dict[str, str]:
        """Load or compile the kernels on toy problems, so that no trial is timed doing that."""
        for item in filter(lambda item: isinstance(item, Plugin), self.definition.inputs.values()):
            with suppress(Exception):  # Its trials will meet the error again, and record it.
                item.load()
        about = environment()
        kind = "spectrum" if self.definition.kind == "spectrum" else "sparse"
        toy = {"kind": kind, "n": 40, "k": 14, "m": 32, **DEFAULTS[kind]}
        plain = replace(self.definition, criterion={"name": "signs"}, extra_criteria=())
        for algorithm in {
            a.name + a.options.get("backend", ""): a for a in self._built_in()
        }.values():
            kept = {key: value for key, value in algorithm.options.items() if key == "backend"}
            cell = toy | {"noise_std": 0.1} if algorithm.name == "lasso" else toy
            with suppress(TypeError):  # A binary method on a user's own kind of problem.
                setting = Setting(plain, replace(algorithm, options=kept), cell)
                setting.run(setting.draw(0))
        return about

    def _built_in(self) -> list[Algorithm]:
        return [a for a in self.algorithms.values() if a.name not in self.definition.inputs]

    def __call__(self, batch: Batch, proceed: Callable[[int], bool]) -> Results:
        settings: dict[tuple[int, int], Setting] = {}
        records: list[dict[str, Any]] = []
        drawn: Drawn | None = None
        offset = np.array([0, 0, self.definition.first_seed])
        for index, (algorithm, cell, seed) in enumerate((batch.places + offset).tolist()):
            if not proceed(index):
                break
            culprit = self.algorithms[algorithm].label
            try:
                if (setting := settings.get((algorithm, cell))) is None:
                    setting = Setting(
                        self.definition, self.algorithms[algorithm], batch.cells[cell]
                    )
                    settings[algorithm, cell] = setting
                if drawn is None or drawn.seed != seed or drawn.key != setting.key:
                    drawn, culprit = None, f"drawing {self.definition.kind}"
                    drawn, culprit = setting.draw(seed), setting.algorithm.label
                trial = setting.run(drawn)
                if self.ties:
                    solves = trial.recovery.iterations
                    trial.record["ties"] = sum(not s.solution.certificate.unique for s in solves)
                records.append(trial.record)
                del trial  # So that two instances are never in memory at once.
            except (Exception, SystemExit) as error:  # Recorded with the trial; the others go on.
                records.append(failure(error, culprit))
        return Results.of(batch.places, records, self.measures())
