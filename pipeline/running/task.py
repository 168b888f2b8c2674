"""What a Dask task does: a batch of trials, drawing each instance once for all that share it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wl1lab.solvers.internal import checked_matrix

from ..problems.cells import Cell
from ..store.provenance import environment
from ..trials.calls.drawn import Drawn
from ..trials.definition import Algorithm, Definition
from ..trials.results import ANY_TIE, Results
from ..trials.scores.stacks import Finished, Stack
from ..trials.series import LONGEST_SERIES, run_series
from ..trials.toys import WarmUp
from ..trials.trial import Setting, failure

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
        kin = setting, len(trial.steps) > 0, trial.binary, trial.block
        self.stacks.setdefault(kin, {})[row] = trial
        self.size += trial.x.size * (1 + len(trial.steps) // 16)
        if self.size > LARGEST_BACKLOG:
            self.measure()

    def measure(self) -> None:
        for (setting, *_), stack in self.stacks.items():
            try:
                self.results.put(
                    np.array(list(stack)), setting.judge(Stack.of(list(stack.values())))
                )
                for row, trial in stack.items():
                    if trial.values and (values := setting.judge.own_values(trial)):
                        self.results.put(row, values)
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

    @property
    def rehearsal(self) -> WarmUp:
        return WarmUp.of(self.definition, self.algorithms.values())

    def prepare(self) -> dict[str, str]:
        """Load or compile the kernels on toy problems, so that no trial is timed doing that."""
        for function in self.definition.inputs.functions.values():
            with suppress(Exception):  # Its trials will meet the error again, and record it.
                function.prepare()
        about = environment()
        checked_matrix([[1.0]])  # Numba loads with the first kernel, even if no method is built in.
        self.rehearsal.prepare()
        return about

    def __call__(self, batch: Batch, proceed: Callable[[int], bool]) -> Results:
        @cache
        def setting_of(algorithm: int, cell: int) -> Setting:
            return Setting(self.definition, self.algorithms[algorithm], batch.cells[cell])

        stock: dict[int, Drawn] = {}
        results, done, tried = Results.blank(batch.places), 0, 0
        backlog = _Backlog(results)
        places = batch.places + np.array([0, 0, self.definition.first_seed])
        rows, key, settled = places.tolist(), None, bytearray(len(places) + 1)
        while done < len(rows) and proceed(done):
            algorithm, cell, seed = rows[done]
            culprit = self.algorithms[algorithm].label
            try:
                setting = setting_of(algorithm, cell)
                if setting.recipe and done >= tried and not self.ties:
                    tried = self._run_series(setting_of, places, done, results, settled)
                if not settled[done]:
                    if seed not in stock or key != setting.key:
                        stock, key, culprit = {}, setting.key, f"drawing {self.definition.kind}"
                        coming = range(done, min(done + setting.lookahead, len(rows)))
                        waiting = (rows[row] for row in coming if not settled[row])
                        stock = setting.draw({s for _, c, s in waiting if c == cell})
                        culprit = setting.algorithm.label
                    self._run(setting, stock[seed], done, backlog)
            except (Exception, SystemExit) as error:  # Recorded with the trial; the others go on.
                results.put(done, failure(error, culprit))
            done = settled.index(0, done + 1)
        backlog.measure()
        return results.where(np.arange(len(rows)) < done)

    def _run_series(
        self,
        setting_of: Callable[[int, int], Setting],
        places: NDArray[np.int64],
        first: int,
        results: Results,
        settled: bytearray,
    ) -> int:
        """Run the next trials of one cell together, and mark those that it ``settled``.

        Return the first row that it did not consider.
        """
        algorithms, cells, seeds = places[first : first + LONGEST_SERIES * len(self.algorithms)].T
        instances = np.cumsum(np.diff(seeds, prepend=-1) != 0)
        alike = (cells == cells[0]) & (instances <= LONGEST_SERIES)
        count = int(np.logical_and.accumulate(alike).sum())
        settings = {a: setting_of(a, int(cells[0])) for a in {*algorithms[:count].tolist()}}
        able = {number: setting for number, setting in settings.items() if setting.recipe}
        for positions, values in run_series(able, algorithms[:count], seeds[:count]):
            results.put(first + positions, values)
            np.frombuffer(settled, bool)[first + positions] = True
        return first + count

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
