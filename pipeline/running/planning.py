"""Which trials a sweep wants: a pure function of the sweep and of its finished rounds."""

from __future__ import annotations  # So that naming a lazy export does not import it.

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import internal

from ..errors import SweepError
from ..problems.cells import Cell
from ..store.layout import DIMENSIONS
from ..store.writer import Store
from ..sweeps.grid_rules import Adaptive
from ..sweeps.lines import Line
from ..sweeps.sweep import Sweep
from ..trials.definition import Definition


def _sought(rule: Adaptive, definition: Definition) -> internal.Outcome:
    """The verdict whose 50% point the rule seeks."""
    known, verdicts = [internal.ERROR_DB, *definition.variables()], definition.verdicts()
    place = f"problem.{rule.key}"
    # What a user's algorithm returns is known only once it has run.
    returns = any(definition.method(algorithm).own for algorithm in definition.algorithms)
    if rule.measure not in known and not returns:
        raise SweepError(f"{place}.measure: {rule.measure!r} is not one of {', '.join(known)}")
    if rule.level is None and rule.measure not in verdicts:
        raise SweepError(
            f"{place}: level is missing; add the value that the median {rule.measure} is to "
            "cross, as in level = -20"
        )
    try:
        return internal.outcome_of(rule.measure, rule.level)
    except ValueError as error:
        raise SweepError(f"{place}: {error}") from None


def _search(line: Line) -> internal.Search:
    rule = line.rule
    return internal.Search(rule.precision, rule.budget, line.low, line.high, rule.key, line.unit)


def _stored(store: Store, name: str) -> Any:
    """All NaN, if no trial has that variable yet."""
    arrays = store.arrays.items
    return arrays[name][:] if name in arrays else np.full(store.status.shape, np.nan)


def _verdicts(store: Store, outcome: internal.Outcome) -> Any:
    """1, 0 or NaN for each of the store's trials, as the analysis will read them."""
    if isinstance(outcome, str):
        return _stored(store, outcome)
    import xarray as xr  # Other runs do without it, and start sooner.

    stored = "relative_error" if outcome.measure == internal.ERROR_DB else outcome.measure
    values = {name: _stored(store, name) for name in (stored, "diverged")}
    variables = {k: (DIMENSIONS, v) for k, v in {"status": store.status, **values}.items()}
    return internal.verdicts(
        xr.Dataset(variables, attrs={"sweep": json.dumps(store.sweep)}), outcome
    )


class Planner:
    """A grid is one round. An adaptive sweep has one search for each algorithm and curve."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.searches = [
            (place, line, _sought(line.rule, sweep.definition), _search(line))
            for line in sweep.searches
            for place in range(len(sweep.labels))
        ]

    def _catch_up(
        self, store: Store, recovered: Any, label: str, line: Line, search: internal.Search
    ) -> None:
        """Replay the rounds that the store has finished, reading only the trials they asked for."""
        algorithm = store.labels.index(label)
        start = store.seeds_before(self.sweep.definition.first_seed)
        while not search.finished:
            outcomes = {}
            for point, count in search.wanted.items():
                place = store.places.get(line.at(point).identity())
                seeds = slice(start, start + count)
                if place is None or np.count_nonzero(store.status[algorithm, place, seeds]) < count:
                    return
                outcomes[point] = recovered[algorithm, place, seeds]
            search.advance(
                {x: (int(np.sum(v == 1)), int(np.sum(v >= 0))) for x, v in outcomes.items()}
            )

    def wanted(self, store: Store) -> tuple[list[Cell], NDArray[np.int64]]:
        """Cells, and the number of seeds for each algorithm in each."""
        labels = self.sweep.labels
        if not self.sweep.adaptive:
            return self.sweep.cells, np.full((len(labels), len(self.sweep.cells)), self.sweep.seeds)
        sought = {outcome for _, _, outcome, _ in self.searches} if store.exists else ()
        verdicts = {outcome: _verdicts(store, outcome) for outcome in sought}
        cells: dict[Any, tuple[Cell, list[int]]] = {}
        for place, line, outcome, search in self.searches:
            if outcome in verdicts and labels[place] in store.labels:
                self._catch_up(store, verdicts[outcome], labels[place], line, search)
            for point, count in search.wanted.items():
                cell = line.at(point)
                counts = cells.setdefault(cell.identity(), (cell, [0] * len(labels)))[1]
                counts[place] = max(counts[place], count)
        return [cell for cell, _ in cells.values()], np.array([n for _, n in cells.values()]).T

    def shortfalls(self) -> list[str]:
        """The searches that ended short of their precision, and why."""
        return [
            f"{self.sweep.labels[place]} at {line}"
            + ("" if outcome == "recovered" else f", for the chance that {outcome}")
            + f": {search.shortfall}"
            for place, line, outcome, search in self.searches
            if search.shortfall
        ]
