"""Putting results into a store: data before ``status``, so that a done trial has its data."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..trials.results import ANY_TIE, Results
from .chunks import Region, by_chunk, pieces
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


def _values(results: Results, name: str, rows: NDArray[np.intp], array: Any, piece: Region) -> Any:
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
    """Set some variables of some trials, chunk by chunk."""
    wanted = [name for name in store.variables() if name in names]
    last = [[name] for name in wanted if name in ("run", "status")]
    for region, rows, where in by_chunk(results.places, store.status.shape, store.chunks):
        store.refuse_gaps(region)
        data = [name for name in wanted if [name] not in last]
        if "message" in data and results.columns["status"][rows].max() <= TrialStatus.DONE:
            data.remove("message")
        for group in (data, *last):
            with store.arrays.files.together():
                for name, array in ((name, store.arrays.items[name]) for name in group):
                    for piece in pieces(array, region):
                        values = _values(results, name, rows, array, piece)
                        store.update(name, piece, where, values)


def save(store: Store, results: Results, only: Collection[str] = ()) -> None:
    """Write trials whole, or ``only`` some variables of trials that are done."""
    results.columns.pop(ANY_TIE, None)
    results.columns["run"] = np.full(len(results.places), len(store.runs) - 1)
    if not only:
        _make_room(store, results)
    write(store, results, {*only, "run"} if only else store.variables())
