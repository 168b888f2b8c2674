"""Recovery probabilities and transitions. Dataset in, Dataset out.

An estimate is of the trials with a verdict. Its interval allows for either outcome of each trial
that ended without one, and those are tallied beside it, by cause.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from ..meaning.statuses import FAULTS, TrialStatus
from ..meaning.weighting import Floats
from ..reading.dataset import curves, definition, with_dimensions
from ..reading.results import by_cell, by_curve
from ..reading.variables import MARKS, marked, verdicts
from .binomial import exact_interval

if TYPE_CHECKING:
    from .crossings import Crossing

UNFINISHED = ("not_run", *FAULTS)
SAME_INSTANCES = ("known", "known_fraction", "known_weight", "wrong", "hidden")  # along these


def _count(rare: Any) -> Any:
    """By algorithm and cell. Seeing that there are none is far quicker than counting."""
    return np.count_nonzero(rare, axis=2) if rare.any() else np.zeros(rare.shape[:2], np.intp)


def recovery(data: xr.Dataset, variable: str = "recovered", *, level: float = 0.95) -> xr.Dataset:
    """Each algorithm's recovery probability in each cell, with its exact binomial interval.

    The variables are ``trials`` (those with a verdict), ``successes``, ``probability``, ``low`` and
    ``high``, then the counts ``not_run``, ``uncertified``, ``error``, ``timeout``, ``crashed`` and
    ``out_of_memory``. Except for those not run, ``low`` counts these as failures and ``high`` as
    successes. Last, ``diverged`` and ``tied`` count two kinds of failure among the ``trials``.
    """
    data = with_dimensions(data)
    status, outcomes = data["status"].values, verdicts(data, variable)
    successes = np.count_nonzero(outcomes == 1, axis=2)
    trials = successes + np.count_nonzero(outcomes == 0, axis=2)
    ends = definition(data)["first_seed"] + data["planned"].values
    planned = np.sort(data["seed"].values).searchsorted(ends)
    faults = {name: _count(status == TrialStatus[name.upper()]) for name in FAULTS}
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
        **{mark: _count(marked(data, mark)) for mark in MARKS},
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


def seed_effects(influence: Floats, outcomes: Floats) -> Floats:
    """How far each trial of a curve, by cell and seed, has moved its 50% point."""
    trials = np.maximum(np.count_nonzero(outcomes >= 0, axis=1, keepdims=True), 1)
    residuals = outcomes - np.nansum(outcomes, axis=1, keepdims=True) / trials
    return np.asarray(influence[:, None] * np.nan_to_num(residuals))


def margin(effects: Floats, level: float) -> float:
    """The half-width of Student's interval for a sum of independent, centred effects."""
    count = max(int(np.count_nonzero(effects)), 2)
    spread = np.sqrt(np.sum(effects**2) * count / (count - 1))
    return float(stdtrit(count - 1, (1 + level) / 2) * spread)


def crossings(
    counts: xr.Dataset, outcomes: Callable[[], Floats], along: str, level: float
) -> tuple[list[str], list[list[int]], list[list["Crossing"]]]:
    """The curves' names and cells, and their crossings by algorithm and curve."""
    from .crossings import crossing  # Imports scipy.optimize, which a plain summary can do without.

    keys, groups = curves(counts, along)
    x, s, n = (counts[name].values for name in (along, "successes", "trials"))
    lost = unknown(counts)

    def one(a: int, group: list[int]) -> "Crossing":
        found = crossing(x[group], s[a, group], n[a, group], unknown=lost[a, group], level=level)
        if along not in SAME_INSTANCES or found.influence is None:
            return found
        # The points of such a curve err together, which the fit cannot see.
        effects = seed_effects(found.influence, outcomes()[a, group])
        return found.widened(margin(effects.sum(axis=0), level))

    return keys, groups, [[one(a, group) for group in groups] for a in range(len(s))]


def _summed(counts: xr.Dataset, name: str, groups: list[list[int]]) -> Any:
    return np.stack([counts[name].values[:, group].sum(axis=1) for group in groups], axis=1)


def transitions(
    data: xr.Dataset, variable: str = "recovered", *, along: str = "m", level: float = 0.95
) -> xr.Dataset:
    """The 50% point of each curve, over ``(algorithm, curve)``.

    A curve is the cells that differ only in ``along``. The variables are ``m50`` (or ``k50``, ...),
    ``low``, ``high`` and the counts of trials. A curve that never crosses one half gives NaN.
    """
    counts, outcomes = (
        recovery(data, variable),
        cache(lambda: verdicts(with_dimensions(data), variable)),
    )
    keys, groups, found = crossings(counts, outcomes, along, level)
    parts = {f"{along}50": "estimate", "low": "low", "high": "high"}
    values = {
        name: np.array([[getattr(item, part) for item in row] for row in found])
        for name, part in parts.items()
    }
    totals = {name: _summed(counts, name, groups) for name in ("trials", *UNFINISHED, *MARKS)}
    return by_curve(counts, keys, groups, **values, **totals)
