"""Recovery probabilities, transitions and paired comparisons. Dataset in, Dataset out.

Only trials with a verdict count. The others are tallied beside them, by cause.
"""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from .binomial import exact_interval, holm, sign_test
from .dataset import FAULTS, TrialStatus, curves, definition, labels, with_dimensions
from .weighting import Floats

CELLS, CURVES = ("algorithm", "cell"), ("algorithm", "curve")


def when_done(data: xr.Dataset, variable: str) -> Floats:
    """A variable's values, and NaN for each trial that is not done."""
    return np.where(data["status"].values == TrialStatus.DONE, data[variable].values, np.nan)


def verdicts(data: xr.Dataset, variable: str = "recovered") -> Floats:
    """1, 0, or NaN without a verdict, by algorithm, cell and seed."""
    if variable not in data:
        known = ", ".join(str(name) for name in data if str(name).startswith("recovered"))
        raise KeyError(f"the store has no variable {variable!r}; its verdicts are {known}")
    return when_done(data, variable)


def by_cell(data: xr.Dataset, **variables: Any) -> xr.Dataset:
    """A Dataset over the algorithms and cells of ``data``."""
    coordinates = {
        name: item
        for name, item in data.coords.items()
        if "seed" not in item.dims and name != "seed"
    }
    return xr.Dataset({k: (CELLS, v) for k, v in variables.items()}, coordinates, data.attrs)


def by_curve(
    data: xr.Dataset, keys: list[str], groups: list[list[int]], **variables: Any
) -> xr.Dataset:
    firsts = [group[0] for group in groups]
    coordinates: dict[str, Any] = {key: ("curve", data[key].values[firsts]) for key in keys}
    coordinates |= {"algorithm": data["algorithm"].values, "curve": np.arange(len(groups))}
    return xr.Dataset({k: (CURVES, v) for k, v in variables.items()}, coordinates, data.attrs)


def recovery(data: xr.Dataset, variable: str = "recovered", *, level: float = 0.95) -> xr.Dataset:
    """Each algorithm's recovery probability in each cell, with its exact binomial interval.

    The variables are ``trials`` (those with a verdict), ``successes``, ``probability``, ``low`` and
    ``high``, then the counts ``not_run``, ``uncertified``, ``error``, ``timeout``, ``crashed`` and
    ``out_of_memory``.
    """
    data = with_dimensions(data)
    status, outcomes = data["status"].values, verdicts(data, variable)
    successes = np.count_nonzero(outcomes == 1, axis=2)
    trials = successes + np.count_nonzero(outcomes == 0, axis=2)
    low, high = exact_interval(successes, trials, level)
    ends = definition(data)["first_seed"] + data["planned"].values
    planned = np.sort(data["seed"].values).searchsorted(ends)
    faults = {
        name: np.count_nonzero(status == TrialStatus[name.upper()], axis=2) for name in FAULTS
    }
    return by_cell(
        data,
        trials=trials,
        successes=successes,
        probability=successes / np.where(trials > 0, trials, np.nan),
        low=low,
        high=high,
        not_run=np.maximum(planned - trials - sum(faults.values()), 0),
        **faults,
    )


def shortfall(data: xr.Dataset) -> str:
    """In words, the trials without a verdict; "" if there are none."""
    counts = data if "not_run" in data else recovery(data)
    totals = {name.replace("_", " "): int(counts[name].sum()) for name in ("not_run", *FAULTS)}
    parts = ", ".join(f"{total:,} {name}" for name, total in totals.items() if total)
    return f"Trials without a verdict, left out: {parts}." if parts else ""


def crossings(
    counts: xr.Dataset, along: str, level: float
) -> tuple[list[str], list[list[int]], Any]:
    """The curves' names and cells, and an array of their crossings by algorithm."""
    from .crossings import crossing  # Imports scipy.optimize, which a plain summary can do without.

    keys, groups = curves(counts, along)
    x, successes, trials = (counts[name].values for name in (along, "successes", "trials"))
    found = [
        [crossing(x[group], s[group], n[group], level=level) for group in groups]
        for s, n in zip(successes, trials, strict=True)
    ]
    return keys, groups, np.array(found, object)


def _summed(counts: xr.Dataset, name: str, groups: list[list[int]]) -> Any:
    return np.stack([counts[name].values[:, group].sum(axis=1) for group in groups], axis=1)


def transitions(
    data: xr.Dataset, variable: str = "recovered", *, along: str = "m", level: float = 0.95
) -> xr.Dataset:
    """The 50% point of each curve, over ``(algorithm, curve)``.

    A curve is the cells that differ only in ``along``. The variables are ``m50`` (or ``k50``, ...),
    ``low``, ``high`` and the counts of trials. A curve that never crosses one half gives NaN.
    """
    counts = recovery(data, variable)
    keys, groups, found = crossings(counts, along, level)
    parts = {f"{along}50": "estimate", "low": "low", "high": "high"}
    values = {
        name: np.array([[getattr(item, part) for item in row] for row in found])
        for name, part in parts.items()
    }
    totals = {name: _summed(counts, name, groups) for name in ("trials", "not_run", *FAULTS)}
    return by_curve(counts, keys, groups, **values, **totals)


def _baseline(data: xr.Dataset, against: str) -> int:
    names = labels(data)
    matches = [n for n in names if n == against] or [
        n for n in names if n.lower() == against.lower()
    ]
    if len(matches) != 1 or len(names) < 2:
        raise KeyError(f"cannot compare against {against!r}: the algorithms are {', '.join(names)}")
    return names.index(matches[0])


def compare(data: xr.Dataset, against: str, variable: str = "recovered") -> xr.Dataset:
    """Each other algorithm against one, cell by cell, on the same instances.

    Of the ``pairs`` of trials that both have a verdict on, ``wins`` are recovered by the algorithm
    alone and ``losses`` by the baseline alone. ``p_value`` is the exact McNemar test's, and
    ``p_adjusted`` has Holm's correction for all the cells and algorithms compared.
    """
    data = with_dimensions(data)
    base, outcomes = _baseline(data, against), verdicts(data, variable)
    others = [place for place in range(len(outcomes)) if place != base]
    difference = outcomes[others] - outcomes[base]
    pairs, wins, losses = (
        np.sum(test, axis=2) for test in (~np.isnan(difference), difference > 0, difference < 0)
    )
    p_value = np.where(pairs > 0, sign_test(wins, losses), np.nan)
    return by_cell(
        data.isel(algorithm=others),
        pairs=pairs,
        wins=wins,
        losses=losses,
        p_value=p_value,
        p_adjusted=holm(p_value),
    )


def _shift(
    ours: Any, theirs: Any, a: Floats, b: Floats, level: float
) -> tuple[float, float, float]:
    shift = ours.estimate - theirs.estimate
    if ours.influence is None or theirs.influence is None:
        return shift, ours.low - theirs.high, ours.high - theirs.low
    variance = 0.0
    for row in zip(a, b, ours.influence, theirs.influence, strict=True):
        terms = [
            gain * np.nan_to_num(values - np.nanmean(values)) if gain else np.zeros(len(values))
            for values, gain in zip(row[:2], row[2:], strict=True)
        ]
        pairs = max(int(np.count_nonzero(terms[0] - terms[1])), 2)
        variance += np.sum((terms[0] - terms[1]) ** 2) * pairs / (pairs - 1)
    half = ndtri((1 + level) / 2) * np.sqrt(variance)
    return shift, shift - half, shift + half


def shifts(
    data: xr.Dataset,
    against: str,
    variable: str = "recovered",
    *,
    along: str = "m",
    level: float = 0.95,
) -> xr.Dataset:
    """The ``shift`` of each other algorithm's 50% point, with ``low`` and ``high``.

    A negative shift along m means fewer measurements. The interval is by the delta method, and
    gains from the pairing of the trials.
    """
    data = with_dimensions(data)
    base, outcomes = _baseline(data, against), verdicts(data, variable)
    keys, groups, found = crossings(recovery(data, variable), along, level)
    others = [place for place in range(len(outcomes)) if place != base]
    values = np.array(
        [
            [
                _shift(
                    found[a, c], found[base, c], outcomes[a, group], outcomes[base, group], level
                )
                for c, group in enumerate(groups)
            ]
            for a in others
        ]
    )
    parts = dict(zip(("shift", "low", "high"), np.moveaxis(values, 2, 0), strict=True))
    return by_curve(data.isel(algorithm=others), keys, groups, **parts)
