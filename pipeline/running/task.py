"""What a Dask task does: a batch of trials, drawing each instance once for all that share it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..store.provenance import environment
from ..trials.cells import DEFAULTS, Cell
from ..trials.definition import Algorithm, Definition
from ..trials.measures import Finished
from ..trials.results import Results
from ..trials.trial import Drawn, Setting, failure
from ..user.functions import Plugin

TOY = {"n": 40, "k": 14, "m": 32}
SQUARE_TOY = {"n": 220, "k": 90, "m": 200}  # which the native back end hands to the simplex method
LARGEST_BACKLOG = 2**15  # entries of signals, so that a stack stays in the processor's cache


@dataclass(frozen=True)
class Batch:
    """``places`` has a row (algorithm, cell, seed) for each trial, in the store's numbering."""

    places: NDArray[np.int32]
    cells: dict[int, Cell]


class _Backlog:
    """Finished trials that wait to be measured with others like them."""

    def __init__(self, results: Results) -> None:
        self.results, self.size = results, 0
        self.stacks: dict[tuple[Setting, bool, bool], dict[int, Finished]] = {}

    def add(self, setting: Setting, row: int, trial: Finished) -> None:
        self.stacks.setdefault((setting, len(trial.steps) > 0, trial.binary), {})[row] = trial
        self.size += len(trial.x) * (1 + len(trial.steps) // 16)
        if self.size > LARGEST_BACKLOG:
            self.measure()

    def measure(self) -> None:
        for (setting, _, _), stack in self.stacks.items():
            try:
                self.results.put(list(stack), setting.judge(list(stack.values())))
            except Exception as error:
                for row in stack:
                    self.results.put(row, failure(error, f"measuring {setting.algorithm.label}"))
        self.stacks, self.size = {}, 0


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
        toy = {"kind": kind, **TOY, **DEFAULTS[kind]}
        plain = replace(self.definition, criterion={"name": "signs"}, extra_criteria=())
        for algorithm in {
            a.name + a.options.get("backend", ""): a for a in self._built_in()
        }.values():
            kept = {key: value for key, value in algorithm.options.items() if key == "backend"}
            cell = toy | {"noise_std": 0.1} if algorithm.name == "lasso" else toy
            if kind == "sparse" and kept.get("backend", self.definition.backend) == "native":
                cell = cell | SQUARE_TOY
            with suppress(TypeError):  # A binary method on a user's own kind of problem.
                setting = Setting(plain, replace(algorithm, options=kept), cell)
                setting.run(0)
        return about

    def _built_in(self) -> list[Algorithm]:
        return [a for a in self.algorithms.values() if a.name not in self.definition.inputs]

    def __call__(self, batch: Batch, proceed: Callable[[int], bool]) -> Results:
        settings: dict[tuple[int, int], Setting] = {}
        stock: dict[int, Drawn] = {}
        results, done = Results.blank(batch.places, self.measures()), 0
        backlog = _Backlog(results)
        rows, key = (batch.places + np.array([0, 0, self.definition.first_seed])).tolist(), b""
        for algorithm, cell, seed in rows:
            if not proceed(done):
                break
            culprit = self.algorithms[algorithm].label
            try:
                if (setting := settings.get((algorithm, cell))) is None:
                    setting = Setting(
                        self.definition, self.algorithms[algorithm], batch.cells[cell]
                    )
                    settings[algorithm, cell] = setting
                if seed not in stock or key != setting.key:
                    stock, key, culprit = {}, setting.key, f"drawing {self.definition.kind}"
                    coming = rows[done : done + setting.lookahead]
                    stock = setting.draw({s for _, c, s in coming if c == cell})
                    culprit = setting.algorithm.label
                self._run(setting, stock[seed], done, backlog)
            except (Exception, SystemExit) as error:  # Recorded with the trial; the others go on.
                results.put(done, failure(error, culprit))
            done += 1
        backlog.measure()
        return results.first(done)

    def _run(self, setting: Setting, drawn: Drawn, row: int, backlog: _Backlog) -> None:
        """A method of its own, so that nothing holds this instance when the next is drawn."""
        recovery, outcome = setting.recover(drawn)
        if self.ties:
            ties = sum(not solve.solution.certificate.unique for solve in recovery.iterations)
            backlog.results.put(row, {"ties": ties})
        if isinstance(outcome, Finished):
            backlog.add(setting, row, outcome)
        else:
            backlog.results.put(row, outcome)
