"""Comparing two stores: trial by trial where they drew the same instance, else statistically."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wl1lab import analysis
from wl1lab.analysis import TrialStatus, internal

from ..errors import SweepError
from ..problems.kinds import describe
from ..running.compatibility import changed_parts
from ..store import provenance
from ..store.attributes import cells_in, runs_in
from ..store.differences import Differences, Naming, recorded
from ..store.reader import open_lazily
from ..trials.definition import stored_scores
from .answers import Verification


def _columns(data: xr.Dataset, chosen: Any) -> dict[str, Any]:
    names = [str(name) for name in data if data[name].ndim == 3 and name != "message"]
    columns = {name: data[name].variable.to_numpy()[chosen] for name in names}
    return recorded(columns, runs_in(data.attrs, names))


def _compare_trials(then: xr.Dataset, now: xr.Dataset, naming: Naming, result: Verification) -> Any:
    """Compare the trials on equal instances, and return where they are among the shared seeds."""
    old, new = xr.align(then, now, join="inner", exclude={*then.dims, *now.dims} - {"seed"})
    naming = replace(naming, first_seed=int(new["seed"].values[:1].sum()))
    before, after = (data["status"].values for data in (old, new))
    done = (before == TrialStatus.DONE) & (after == TrialStatus.DONE)
    equal = done & (old["fingerprint"].values == new["fingerprint"].values)
    places, broken = np.argwhere(equal), (before == TrialStatus.DONE) & (after > TrialStatus.DONE)
    result.compared += len(places)
    found = Differences(_columns(old, equal), _columns(new, equal))
    result.changed_results += found.lines(naming, places, found.changed)
    if broken.any():
        messages = (f"now {text}" for text in new["message"].values[broken])
        result.changed_results += naming.listed(np.argwhere(broken), messages)
    if redrawn := np.count_nonzero(done & ~equal):
        result.notes.append(f"the random stream differs in {redrawn:,} trials of the same seeds")
    return xr.DataArray(equal, {"seed": new["seed"].values}, new["status"].dims)


def _compare_rates(
    then: xr.Dataset, now: xr.Dataset, equal: Any, naming: Naming, result: Verification
) -> None:
    sides, lost = [], []
    for data in (then, now):
        left = ~equal.reindex(seed=data["seed"].values, fill_value=False).values
        sides.append(data.assign(status=data["status"].where(left, TrialStatus.NOT_RUN)))
        lost.append(internal.lost(data))
    counts = [np.sum(internal.verdicts(side) >= 0, axis=2) for side in sides]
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
    cells = naming.cells
    for what, found in internal.store_differences(*sides):
        where = "over all cells" if found.cell is None else f"at {describe(cells[found.cell])}"
        result.changed_results.append(
            f"{naming.labels[found.algorithm]} {where}: {what} {found.first:.3f} then, "
            f"{found.second:.3f} now (adjusted p = {found.p_adjusted:.1e})"
        )


def compare_stores(baseline: Path, path: Path, result: Verification) -> None:
    stores = open_lazily(baseline), open_lazily(path)
    old, new = sweeps = [analysis.definition(data) for data in stores]
    before, after = map(stored_scores, sweeps)
    unlike = [name for name in before if changed_parts(before[name], after.get(name, before[name]))]
    if "recovered" in unlike:
        raise SweepError(f"{path} and {baseline} judge recovery by different criteria")
    result.unchecked += [f"not compared: {name}, which they define differently" for name in unlike]
    labels = [label for label in new["algorithms"] if label in old["algorithms"]]
    places = [{c.identity(): i for i, c in enumerate(cells_in(s))} for s in sweeps]
    cells = [cell for cell in cells_in(new) if cell.identity() in places[0]]
    if not labels or not cells:
        raise SweepError(f"{path} and {baseline} have no algorithm and cell in common")
    parts = []
    for store, data, place in zip((baseline, path), stores, places, strict=True):
        parts.append(
            data.drop_vars(unlike)
            .sel(algorithm=labels)
            .isel(cell=[place[cell.identity()] for cell in cells])
        )
        if extra := data["planned"].size - len(labels) * len(cells):
            result.unchecked.append(
                f"not compared: {extra:,} pairs of algorithm and cell that only {store} has"
            )
    shared = Naming(labels, cells, 0)
    then, now = parts
    _compare_rates(then, now, _compare_trials(then, now, shared, result), shared, result)
    logs = ([w for run in analysis.runs(data) for w in run["workers"]] for data in stores)
    result.notes += provenance.differences(*logs)
    for label in labels:
        if changed_parts(old["algorithms"][label], new["algorithms"][label]):
            result.notes.append(f"the definition of {label} differs")
