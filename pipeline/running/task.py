"""What a Dask task does: a batch of trials, drawing each instance once for all that share it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..problems.cells import Cell
from ..problems.kinds import KINDS
from ..store.provenance import environment
from ..trials.criteria import AUTO
from ..trials.definition import Algorithm, Definition, Score
from ..trials.methods import METHODS
from ..trials.results import ANY_TIE, Results
from ..trials.stacks import Finished
from ..trials.trial import Drawn, Setting, failure
from ..user.inputs import Inputs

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
        self.stacks: dict[tuple[Setting, bool, bool, int], dict[int, Finished]] = {}

    def add(self, setting: Setting, row: int, trial: Finished) -> None:
        self.stacks.setdefault((setting, len(trial.steps) > 0, trial.binary, trial.block), {})[
            row
        ] = trial
        self.size += trial.x.size * (1 + len(trial.steps) // 16)
        if self.size > LARGEST_BACKLOG:
            self.measure()

    def measure(self) -> None:
        for (setting, *_), stack in self.stacks.items():
            try:
                self.results.put(list(stack), setting.judge(list(stack.values())))
                for row, trial in stack.items():
                    if trial.values:
                        self.results.put(row, setting.judge.own_values(trial))
            except Exception as error:
                for row in stack:
                    self.results.put(row, failure(error, f"measuring {setting.algorithm.label}"))
        self.stacks, self.size = {}, 0


@dataclass(frozen=True)
class Trials:
    """The work of one run. ``algorithms`` is keyed by place in the store.

    With ``ties``, the results have the column `ANY_TIE`.
    """

    definition: Definition
    algorithms: dict[int, Algorithm]
    ties: bool = False

    @property
    def spotless(self) -> bool:
        """A user's code could change a library, or start a program, for whatever runs next."""
        return not self.definition.inputs.functions

    def prepare(self) -> dict[str, str]:
        """Load or compile the kernels on toy problems, so that no trial is timed doing that."""
        for function in self.definition.inputs.functions.values():
            with suppress(Exception):  # Its trials will meet the error again, and record it.
                function.prepare()
        about, backend_of = environment(), self.definition.backend_of
        for name, backend in {(item.name, backend_of(item)) for item in self.algorithms.values()}:
            if name in METHODS:
                self._warm_up(name, backend)
        return about

    def _warm_up(self, name: str, backend: str) -> None:
        method = METHODS[name]
        binary = bool(self.definition.problem.binary) or not method.real
        word, kind = next(item for item in KINDS.items() if item[1].binary == binary)
        values = {"kind": word, **{key: item.default for key, item in kind.keys.items()}}
        values |= TOY if binary or backend != "native" else SQUARE_TOY
        if method.parameters.get("penalty") is ...:
            values["noise_std"] = 0.1
        toy = Definition(word, (), Score(AUTO, AUTO), (), (), 0, backend, Inputs())
        Setting(toy, Algorithm(name, name, {}), Cell(values)).run(0)

    def __call__(self, batch: Batch, proceed: Callable[[int], bool]) -> Results:
        settings: dict[tuple[int, int], Setting] = {}
        stock: dict[int, Drawn] = {}
        results, done = Results.blank(batch.places), 0
        backlog = _Backlog(results)
        rows, key = (batch.places + np.array([0, 0, self.definition.first_seed])).tolist(), None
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
        return results.where(np.arange(len(rows)) < done)

    def _run(self, setting: Setting, drawn: Drawn, row: int, backlog: _Backlog) -> None:
        """A method of its own, so that nothing holds this instance when the next is drawn."""
        recovery, outcome = setting.recover(drawn)
        if self.ties:
            # With one row all columns are parallel, so a greedy choice is a tie too.
            tied = setting.cell.m == 1 or any(s.solution.tied for s in recovery.iterations)
            backlog.results.put(row, {ANY_TIE: tied})
        if isinstance(outcome, Finished):
            backlog.add(setting, row, outcome)
        else:
            backlog.results.put(row, outcome)
