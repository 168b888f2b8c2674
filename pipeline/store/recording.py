"""Putting results into a store: data before ``status``, so that a done trial has its data."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..trials.results import ANY_TIE, Results
from .chunks import Region, by_chunk
from .writer import Store

CLASH = "{} is a number in some trials and a vector in others; report it as one of them"


def _make_room(store: Store, results: Results) -> None:
    """For whatever algorithms have reported, which is known only as they run."""
    items = store.arrays.items
    before = {name: array.shape for name, array in items.items()}
    for name, column in results.columns.items():
        store.provide(name)
        if items[name].ndim != 3:
            results.condemn(np.flatnonzero(~np.isnan(column)).tolist(), CLASH.format(name))
    for name, traces in results.traces.items():
        if name in items and items[name].ndim != 4:
            results.condemn(list(traces), CLASH.format(name))
        elif traces:
            store.provide(name, max(map(len, traces.values())))
    if before != {name: array.shape for name, array in items.items()}:
        store.commit()


def _values(
    store: Store, results: Results, rows: NDArray[np.intp], name: str, piece: Region
) -> Any:
    array = store.arrays.items[name]
    if name == "message":
        return [results.messages.get(row, "") for row in rows.tolist()]
    if array.ndim == 3:
        return results.columns[name][rows] if name in results.columns else np.nan
    steps, traces = piece[3], results.traces.get(name, {})
    values = np.full((len(rows), min(steps.stop, array.shape[3]) - steps.start), np.nan, "f4")
    with np.errstate(over="ignore"):
        for padded, row in zip(values, rows.tolist(), strict=True):
            part = traces.get(row, ())[steps]
            padded[: len(part)] = part
    return values


def write(store: Store, results: Results, names: Collection[str]) -> None:
    """Set some variables of some trials, chunk by chunk. The last one vouches for the others."""
    wanted = [name for name in store.variables() if name in names]
    last = wanted.pop()
    for region, rows, where in by_chunk(results.places, store.status.shape, store.chunks):
        store.refuse_gaps(region)
        data = list(wanted)
        if "message" in data and results.columns["status"][rows].max() <= TrialStatus.DONE:
            data.remove("message")
        for group in data, [last]:
            store.update(region, where, group, partial(_values, store, results, rows))


def save(store: Store, results: Results, only: Collection[str] = ()) -> None:
    """Write trials whole, or ``only`` some variables of trials that are done."""
    results.columns.pop(ANY_TIE, None)
    results.columns["run"] = np.full(len(results.places), len(store.runs) - 1)
    if not only:
        _make_room(store, results)
    write(store, results, {*only, "run"} if only else store.variables())
