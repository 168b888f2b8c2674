"""Recovery probabilities and transitions. Dataset in, Dataset out.

An estimate is of the trials with a verdict. Its interval allows for either outcome of each trial
that ended without one, and those are tallied beside it, by cause.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from ..meaning.statuses import FAULTS, TrialStatus
from ..meaning.weighting import Floats
from ..reading.blocks import blocks, stripes
from ..reading.dataset import (
    RATIOS,
    SIZES,
    cells,
    curves,
    definition,
    ratios_in,
    usual_axis,
    with_dimensions,
)
from ..reading.options import WEIGHTING
from ..reading.refusals import AnalysisError
from ..reading.results import by_cell, by_curve
from ..reading.unfolding import SHARED, unfolded
from ..reading.variables import ERROR_DB, MARKS, Level, Outcome, marked, outcome_of, verdicts
from .binomial import exact_interval
from .crossings import Crossing, crossing
from .medians import errors
from .shapes import beside_plateau, between_medians, to_first_turn

UNFINISHED = ("not_run", *FAULTS)


def _count(rare: Any) -> Any:
    """By algorithm and cell. Seeing that there are none is far quicker than counting."""
    return np.count_nonzero(rare, axis=2) if rare.any() else np.zeros(rare.shape[:2], np.intp)


def recovery(data: xr.Dataset, variable: str = "recovered", *, level: float = 0.95) -> xr.Dataset:
    """Each algorithm's recovery probability in each cell, with its exact binomial interval.

    The variables are ``trials`` (those with a verdict), ``successes``, ``probability``, ``low`` and
    ``high``, then the counts ``not_run``, ``uncertified``, ``error``, ``timeout``, ``crashed`` and
    ``out_of_memory``. Except for those not run, ``low`` counts these as failures and ``high`` as
    successes. Last, ``diverged`` and ``tied`` count two kinds of failure among the ``trials``.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    level
        The confidence level of the intervals.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: those counts, the probability and its interval.
    """
    return counts_of(with_dimensions(data), variable, level)


def counts_of(data: xr.Dataset, variable: Outcome, level: float = 0.95) -> xr.Dataset:
    """`recovery`, also for a `Level`."""
    totals = np.zeros((2 + len(FAULTS) + len(MARKS), *data["status"].shape[:2]), np.intp)
    for span, part in blocks(data):
        status, outcomes = part["status"].values, verdicts(part, variable)
        tests = [
            outcomes == 1,
            outcomes == 0,
            *(status == int(TrialStatus[name.upper()]) for name in FAULTS),
        ]
        totals[..., span] += [
            _count(test) for test in (*tests, *(marked(part, mark) for mark in MARKS))
        ]
    successes, trials = totals[0], totals[0] + totals[1]
    faults, marks = dict(zip(FAULTS, totals[2:], strict=False)), totals[-len(MARKS) :]
    seeds, ends = data["seed"].values, definition(data)["first_seed"] + data["planned"].values
    planned = (seeds if np.all(seeds[1:] > seeds[:-1]) else np.sort(seeds)).searchsorted(ends)
    low, high = exact_interval(successes, trials, level, unknown=sum(faults.values()))
    return by_cell(
        data,
        trials=trials,
        successes=successes,
        probability=successes / np.where(trials > 0, trials, np.nan),
        low=low,
        high=high,
        not_run=np.maximum(planned - trials - sum(faults.values()), 0),
        **faults,
        **dict(zip(MARKS, marks, strict=True)),
    )


def unknown(counts: xr.Dataset) -> Any:
    """How many of the trials counted by `recovery` ended without a verdict."""
    return sum(counts[name].values for name in FAULTS)


def _listed(counts: xr.Dataset, names: tuple[str, ...]) -> str:
    totals = {name.replace("_", " "): int(counts[name].values.sum()) for name in names}
    return ", ".join(f"{total:,} {name}" for name, total in totals.items() if total)


def shortfall(data: xr.Dataset, *, intervals: bool = True) -> str:
    """In words, the trials that diverged, tied or have no verdict; "" if there are none.

    It says that ``intervals`` allow for the last, unless they do not.
    """
    counts = data if "not_run" in data else recovery(data)
    sentences = []
    if failures := _listed(counts, MARKS):
        sentences.append(f"Among the failures: {failures}.")
    if missing := _listed(counts, UNFINISHED):
        treatment = "left out"
        if intervals and unknown(counts).any():
            treatment += " of estimates (intervals allow for either outcome of those that ran)"
        sentences.append(f"Trials without a verdict, {treatment}: {missing}.")
    return " ".join(sentences)


def margins(
    data: xr.Dataset,
    variable: Outcome,
    counts: xr.Dataset,
    groups: list[list[int]],
    found: list[list[Crossing]],
    level: float,
    base: int = 0,
) -> Floats:
    """Student's half-widths, by algorithm and curve, from how far each seed moves a 50% point.

    First come those of the 50% points, then of their differences from the algorithm ``base``'s.
    """
    means = np.nan_to_num(counts["probability"].values)
    influence, curve = np.zeros(means.shape), np.zeros(means.shape[1], int)
    for c, group in enumerate(groups):
        curve[group] = c
        for a, row in enumerate(found):
            influence[a, group] = 0 if row[c].influence is None else row[c].influence
    squares, seeds = np.zeros((2, 2, len(means), len(groups)))
    for width, stripe in stripes(data):
        effects = np.zeros((len(means), len(groups), width))
        for span, part in stripe:
            residuals = verdicts(part, variable) - means[:, span, None]
            moves = influence[:, span, None] * np.where(np.isnan(residuals), 0, residuals)
            for c, move in zip(curve[span], moves.swapaxes(0, 1), strict=True):
                effects[:, c] += move
        for i, values in enumerate((effects, effects - effects[base])):
            squares[i] += np.vecdot(values, values)
            seeds[i] += np.count_nonzero(values, axis=2)
    seeds = np.maximum(seeds, 2)
    return np.asarray(stdtrit(seeds - 1, (1 + level) / 2) * np.sqrt(squares * seeds / (seeds - 1)))


def _share_instances(counts: xr.Dataset, along: str, groups: list[list[int]]) -> bool:
    """Whether some points of one curve meet the same instances, or the same signals."""
    rows = cells(counts)
    if along in WEIGHTING or SHARED in counts[along].attrs:
        return True
    rounded = along in (*ratios_in(rows), "k", "m") and any(
        len({tuple(rows[i][size] for size in SIZES) for i in group}) < len(group)
        for group in groups
    )
    return rounded or any(row.get("same_signal") for row in rows)


def _in_steps(counts: xr.Dataset, along: str, x: Any, group: list[int]) -> tuple[Any, float]:
    """A curve's points as whole numbers, if they are those of a size, and the length of a step.

    No cell lies between two consecutive sizes, so no shape of the curve can hide there.
    """
    size = RATIOS.get(along, along)
    if size in ("k", "m"):
        blocked = size == "k" and "block" in counts and counts["block"].dtype.kind == "i"
        steps = counts[size].values[group] / (
            counts["block"].values[group].clip(1) if blocked else 1
        )
        units = x[group] / np.where(steps > 0, steps, np.nan)
        if units[0] > 0 and not (steps % 1).any() and np.ptp(units) <= 1e-9 * units[0]:
            return steps.astype(int), float(units[0])
    return x[group], 1.0


def crossings(
    data: xr.Dataset, variable: Outcome, counts: xr.Dataset, along: str, level: float
) -> tuple[list[str], list[list[int]], list[list[Crossing]]]:
    """The curves' names and cells, and their crossings by algorithm and curve."""
    keys, groups = curves(counts, along)
    x, s, n = (counts[name].values for name in (along, "successes", "trials"))
    lost, medians = unknown(counts), None
    finite = np.isfinite(x)  # No noise, or a weight that forbids, lies off every scale.
    x = np.where(finite, x, 0)

    def of_curve(a: int, g: list[int]) -> Crossing:
        nonlocal medians
        used = finite[g] & (np.arange(len(g)) < to_first_turn(s[a, g], n[a, g], level))
        steps, unit = _in_steps(counts, along, x, g)
        item = crossing(
            steps, s[a, g] * used, n[a, g] * used, unknown=lost[a, g] * used, level=level
        ).scaled(unit)
        if not isinstance(variable, Level) or np.isnan(item.estimate):
            return item
        if item.influence is not None:
            return beside_plateau(item, x[g][used], s[a, g][used], n[a, g][used], level)
        if medians is None:
            medians = next(iter(errors(data, variable.measure).values())).values
        even = along.endswith("_db")
        return between_medians(item, x[g][used], medians[a, g][used], variable.value, even)

    found = [[of_curve(a, group) for group in groups] for a in range(len(s))]
    if _share_instances(counts, along, groups):  # Such points err together, which no fit can see.
        extra = margins(data, variable, counts, groups, found, level)[0]
        found = [
            [
                item if item.influence is None else item.widened(float(extra[a, c]))
                for c, item in enumerate(row)
            ]
            for a, row in enumerate(found)
        ]
    return keys, groups, found


def counted_along(
    data: xr.Dataset, variable: str, at: float | None, along: str
) -> tuple[xr.Dataset, Outcome, xr.Dataset]:
    """The data with ``along`` among its cells' values, the verdict meant, and its counts."""
    if at is None and variable == ERROR_DB:
        raise AnalysisError(f"{variable} is a measure, not a verdict; give its level, as in at=-20")
    data, outcome = unfolded(with_dimensions(data), along, variable), outcome_of(variable, at)
    return data, outcome, counts_of(data, outcome)


def _summed(counts: xr.Dataset, name: str, groups: list[list[int]]) -> Any:
    return np.stack([counts[name].values[:, group].sum(axis=1) for group in groups], axis=1)


def transitions(
    data: xr.Dataset,
    variable: str = "recovered",
    *,
    at: float | None = None,
    along: str | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """The 50% point of each curve, or where the median of a measure crosses a level.

    A curve is the cells that differ only in ``along``. The variables are ``m50`` (or ``k50``, ...),
    ``low``, ``high`` and the counts of trials. A curve that never crosses gives NaN, and one that
    crosses back gives its first crossing.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        A verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1. With
        ``at``, a measure such as ``"error_db"``.
    at
        The value that the measure's median crosses, such as -20 for -20 dB.
    along
        The numeric problem key or swept option that runs along a curve. By default m; but on a
        plane of sizes whose curves run along ``rho``, ``delta`` or k, that key; and if m does not
        vary, the key that does.
    level
        The confidence level of the intervals.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, curve)``: the 50% point, its interval and the counts.
    """
    along = along or usual_axis(with_dimensions(data))
    return transitions_of(*counted_along(data, variable, at, along), along, level)


def transitions_of(
    data: xr.Dataset, variable: Outcome, counts: xr.Dataset, along: str, level: float = 0.95
) -> xr.Dataset:
    """`transitions`, given `recovery`'s counts."""
    keys, groups, found = crossings(data, variable, counts, along, level)
    parts = {f"{along}50": "estimate", "low": "low", "high": "high"}
    values = {
        name: np.array([[getattr(item, part) for item in row] for row in found])
        for name, part in parts.items()
    }
    totals = {name: _summed(counts, name, groups) for name in ("trials", *UNFINISHED, *MARKS)}
    return by_curve(counts, keys, groups, **values, **totals)
