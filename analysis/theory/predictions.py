"""A sweep's cells set against theory: thresholds and finite-n predictions."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from ..meaning.refusal import NoPrediction
from ..meaning.settings import weight_groups
from ..meaning.signals import Values, is_nonnegative
from ..reading.dataset import cells, curves, definition, labels, with_dimensions
from ..reading.results import by_cell, by_curve
from ..reading.variables import FLOOR_DB, is_verdict
from .finite import SAMPLES, least_measurements
from .programs import Setting, asymptote, error_of, predictor, program_of

SIZE_ONLY = ("m", "delta", "rho")  # Cells that differ only in these have one signal model.


def expected(data: xr.Dataset, variable: str = "recovered") -> xr.Dataset:
    """`predicted`'s success, from just enough samples to be far less noisy than the simulation."""
    return _success(with_dimensions(data), variable, samples_for(data), 0)


def expected_errors(data: xr.Dataset) -> xr.Dataset:
    """`predicted`'s ``error_db`` and ``error_reason``."""
    data = with_dimensions(data)
    rows, algorithms = cells(data), definition(data)["algorithms"]
    shape = data.sizes["algorithm"], len(rows)
    error, reason = np.full(shape, np.nan), np.full(shape, "", object)
    for a, label in enumerate(labels(data)):
        for c, cell in enumerate(rows):
            error[a, c], reason[a, c] = _error(json.dumps([cell, algorithms[label]]))
    return by_cell(data, error_db=np.maximum(error, FLOOR_DB), error_reason=reason)


@lru_cache(maxsize=16384)
def _error(key: str) -> tuple[float, str]:
    try:
        return error_of(*json.loads(key)), ""
    except NoPrediction as why:
        return np.nan, str(why)


def samples_for(data: xr.Dataset) -> int:
    return min(max(20 * data.sizes.get("seed", 1), 4000), SAMPLES)


def criterion_for(data: xr.Dataset, variable: str) -> Values:
    """The criterion whose verdicts a variable holds."""
    sweep = definition(data)
    extra = {
        f"recovered_{item.get('label', item['name'])}": item for item in sweep["extra_criteria"]
    }
    criteria = {"recovered": sweep["criterion"], **extra}
    if variable not in criteria and variable in data and is_verdict(data, variable):
        return {"name": ""}  # The user's own, of which no theory speaks.
    if variable not in criteria:
        raise KeyError(f"theory knows no verdict {variable!r}, only {', '.join(criteria)}")
    return dict(criteria[variable])


def _each_curve(
    data: xr.Dataset, groups: list[list[int]]
) -> Iterator[tuple[int, int, list[int], Values, Values]]:
    """The algorithm's place, the curve's, its cells' places, its first cell and the algorithm."""
    rows, algorithms = cells(data), definition(data)["algorithms"]
    for a, label in enumerate(labels(data)):
        for c, group in enumerate(groups):
            yield a, c, group, rows[group[0]], algorithms[label]


def predicted(
    data: xr.Dataset, variable: str = "recovered", *, samples: int = SAMPLES, seed: int = 0
) -> xr.Dataset:
    """Each cell's finite-n ``probability``, with its ``standard_error``, and median ``error_db``.

    Where no method applies they are NaN, and ``reason`` or ``error_reason`` says why. As in
    `errors`, an exact recovery counts as -120 dB. ``threshold`` is the asymptotic m, the
    statistical dimension or ``2 eta k ln |V|``; for a matrix that is not Gaussian it is given too,
    as the Gaussian reference.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        The verdict of one of the sweep's criteria.
    samples
        The size of the prediction's own Monte-Carlo sample.
    seed
        Of that sample.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: ``probability``, ``standard_error``, ``threshold``,
        ``reason``, ``error_db`` and ``error_reason``.
    """
    data = with_dimensions(data)
    return _success(data, variable, samples, seed).assign(expected_errors(data).data_vars)


def _success(data: xr.Dataset, variable: str, samples: int, seed: int) -> xr.Dataset:
    models: dict[tuple[Any, ...], list[int]] = {}
    for place, row in enumerate(cells(data)):
        model = tuple(value for key, value in row.items() if key not in SIZE_ONLY)
        models.setdefault(model, []).append(place)
    shape, criterion = (data.sizes["algorithm"], data.sizes["cell"]), criterion_for(data, variable)
    chance, error, threshold = np.full((3, *shape), np.nan)
    reason, sizes = np.full(shape, "", object), data["m"].values
    for a, _, group, cell, algorithm in _each_curve(data, list(models.values())):
        threshold[a, group] = asymptote(cell, algorithm, criterion)
        try:
            key = json.dumps([cell, algorithm, criterion, samples, seed])
            chance[a, group], error[a, group] = _curve(key, tuple(sizes[group]))
        except NoPrediction as why:
            reason[a, group] = str(why)
    return by_cell(
        data, probability=chance, standard_error=error, threshold=threshold, reason=reason
    )


@lru_cache(maxsize=4096)
def _curve(key: str, sizes: tuple[int, ...]) -> tuple[Any, Any]:
    """A report asks for each curve several times."""
    result = predictor(*json.loads(key))(np.array(sizes))
    return result.probability, result.standard_error


def requirements(
    data: xr.Dataset,
    probability: float = 0.5,
    variable: str = "recovered",
    *,
    samples: int = SAMPLES,
    seed: int = 0,
) -> xr.Dataset:
    """For each curve, the ``least_m`` that reaches ``probability``, beside the papers' figures.

    Those are the asymptotic ``threshold`` and, for a Lasso with the penalty (19), Zhang's
    ``bound_12`` and ``bound_20`` at epsilon = 0.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    probability
        The success probability to reach, between 0 and 1.
    variable
        The verdict of one of the sweep's criteria.
    samples
        The size of the prediction's own Monte-Carlo sample.
    seed
        Of that sample.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, curve)``: ``least_m``, ``threshold``, ``bound_12``, ``bound_20`` and
        ``reason``.
    """
    data, criterion = with_dimensions(data), criterion_for(data, variable)
    keys, groups = curves(data, "m", "k")
    names = ("least_m", "threshold", "bound_12", "bound_20")
    table = dict(
        zip(names, np.full((4, data.sizes["algorithm"], len(groups)), np.nan), strict=True)
    )
    reason = np.full(table["least_m"].shape, "", object)
    for a, c, _, cell, algorithm in _each_curve(data, groups):
        table["threshold"][a, c] = asymptote(cell, algorithm, criterion)
        try:
            predict, weights = (
                predictor(cell, algorithm, criterion, samples, seed),
                weight_groups(cell, algorithm["options"]),
            )
            start = (
                1
                if is_nonnegative(algorithm["options"]) and weights.support_squares()
                else int(weights.k + weights.wrong_zeros())
            )
            table["least_m"][a, c] = least_measurements(predict, probability, start=start)
        except NoPrediction as why:
            reason[a, c] = str(why)
            continue
        for name, bound in program_of(algorithm).bounds(Setting.of(cell, algorithm)).items():
            table[name][a, c] = bound
    return by_curve(data, keys, groups, **table, reason=reason)
