"""Comparing two stores: trial by trial where they drew the same instance, else statistically."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wl1lab import analysis
from wl1lab.analysis import TrialStatus

from ..errors import SweepError
from ..store import provenance
from ..store.reader import open_lazily
from ..trials.cells import describe, identity, pack_cells, unpack_cells
from .answers import Verification, changes, columns, listed


def _compare_trials(
    then: xr.Dataset, now: xr.Dataset, sweep: dict[str, Any], result: Verification
) -> Any:
    """Compare the trials on equal instances, and return where they are among the shared seeds."""
    old, new = xr.align(then, now, join="inner", exclude=["algorithm", "cell"])
    sweep = sweep | {"first_seed": int(new["seed"].values[:1].sum())}
    before, after = (data["status"].values for data in (old, new))
    done = (before == TrialStatus.DONE) & (after == TrialStatus.DONE)
    equal = done & (old["fingerprint"].values == new["fingerprint"].values)
    places, broken = np.argwhere(equal), (before == TrialStatus.DONE) & (after > TrialStatus.DONE)
    result.compared += len(places)
    result.changed_results += changes(sweep, places, columns(old, places), columns(new, places))
    if broken.any():
        messages = (f"now {text}" for text in new["message"].values[broken])
        result.changed_results += listed(sweep, np.argwhere(broken), messages)
    if redrawn := np.count_nonzero(done & ~equal):
        result.notes.append(f"the random stream differs in {redrawn:,} trials of the same seeds")
    return xr.DataArray(equal, {"seed": new["seed"].values}, new["status"].dims)


def _compare_rates(
    then: xr.Dataset, now: xr.Dataset, equal: Any, sweep: dict[str, Any], result: Verification
) -> None:
    sides, lost = [], []
    for data in (then, now):
        left = ~equal.reindex(seed=data["seed"].values, fill_value=False).values
        sides.append(np.where(left, analysis.verdicts(data), np.nan))
        lost.append(analysis.lost(data))
    counts = [np.sum(side >= 0, axis=2) for side in sides]
    tested = (counts[0] > 0) & (counts[1] > 0)
    if alone := int(sum(count[~tested].sum() for count in counts)):
        result.unchecked.append(f"not compared: {alone:,} trials that only one store has")
    if not tested.any():
        return
    result.compared += int(counts[1][tested].sum())
    result.notes.append(
        f"{counts[1][tested].sum():,} trials met other instances, and were compared statistically"
    )
    if unknown := sum(np.count_nonzero(side[tested]) for side in lost):
        result.notes.append(f"the tests allow for either outcome of {unknown:,} without a verdict")
    cells = unpack_cells(sweep["cells"])
    for found in analysis.differences(*sides, lost=(lost[0], lost[1])):
        where = "over all cells" if found.cell is None else f"at {describe(cells[found.cell])}"
        result.changed_results.append(
            f"{sweep['algorithms'][found.algorithm]} {where}: recovery {found.first:.3f} then, "
            f"{found.second:.3f} now (adjusted p = {found.p_adjusted:.1e})"
        )


def compare_stores(baseline: Path, path: Path, result: Verification) -> None:
    stores = open_lazily(baseline), open_lazily(path)
    old, new = sweeps = [analysis.definition(data) for data in stores]
    if old["criterion"] != new["criterion"]:
        raise SweepError(f"{path} and {baseline} judge recovery by different criteria")
    labels = [label for label in new["algorithms"] if label in old["algorithms"]]
    places = [{identity(c): i for i, c in enumerate(unpack_cells(s["cells"]))} for s in sweeps]
    cells = [cell for cell in unpack_cells(new["cells"]) if identity(cell) in places[0]]
    if not labels or not cells:
        raise SweepError(f"{path} and {baseline} have no algorithm and cell in common")
    parts = []
    for store, data, place in zip((baseline, path), stores, places, strict=True):
        parts.append(
            data.sel(algorithm=labels).isel(cell=[place[identity(cell)] for cell in cells])
        )
        if extra := data["planned"].size - len(labels) * len(cells):
            result.unchecked.append(
                f"not compared: {extra:,} pairs of algorithm and cell that only {store} has"
            )
    shared = {"algorithms": labels, "cells": pack_cells(cells)}
    then, now = parts
    _compare_rates(then, now, _compare_trials(then, now, shared, result), shared, result)
    logs = ([w for run in analysis.runs(data) for w in run["workers"]] for data in stores)
    result.notes += provenance.differences(*logs)
    for label in labels:
        if old["algorithms"][label]["hash"] != new["algorithms"][label]["hash"]:
            result.notes.append(f"the definition of {label} differs")
