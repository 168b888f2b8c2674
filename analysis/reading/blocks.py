"""Working through a large store a block at a time, passing over the trials that have not run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import xarray as xr

BLOCK_TRIALS = 1_000_000


class Block(NamedTuple):
    """Every algorithm's trials in a range of cells and of seeds."""

    cells: slice
    data: xr.Dataset


def _spans(ran: Any, step: int) -> Iterator[slice]:
    """Of each ``step`` places, those from the first that has run to the last."""
    for start in range(0, len(ran), step):
        if len(places := ran[start : start + step].nonzero()[0]):
            yield slice(start + int(places[0]), start + int(places[-1]) + 1)


def _multiple(unit: int, most: int) -> int:
    return unit * max(most // unit, 1)


def _across(data: xr.Dataset, seeds: slice, unit: int) -> Iterator[Block]:
    status = data["status"].values[..., seeds]
    step = _multiple(unit, BLOCK_TRIALS // status[:, 0].size)
    for cells in _spans(status.max(axis=(0, 2)), step):
        yield Block(cells, data.isel(cell=cells, seed=seeds))


def stripes(data: xr.Dataset) -> Iterator[tuple[int, Iterator[Block]]]:
    """Ranges of seeds: how many each has, and its blocks, which follow the store's chunks.

    There is always a block, so that a mistaken name is refused even if nothing has run.
    """
    status = data["status"].values
    if status.size <= BLOCK_TRIALS:
        yield status.shape[2], iter([Block(slice(None), data)])
        return
    _, cells, seeds = data["status"].encoding.get("chunks", (1, 1, min(status.shape[2], 1000)))
    step = _multiple(seeds, BLOCK_TRIALS // status[..., 0].size)
    for span in list(_spans(status.max(axis=(0, 1)), step)) or [slice(0, 1)]:
        if status[..., span].max():
            yield span.stop - span.start, _across(data, span, cells)
        else:
            yield 1, iter([Block(slice(0, 1), data.isel(cell=slice(0, 1), seed=span))])


def blocks(data: xr.Dataset) -> Iterator[Block]:
    """Blocks that hold each trial that has run, once."""
    for _, stripe in stripes(data):
        yield from stripe


def whole_cells(data: xr.Dataset) -> Iterator[Block]:
    """Blocks that each hold all the trials that their cells have run. There is always one."""
    status = data["status"].values
    if status.size <= BLOCK_TRIALS:
        yield Block(slice(None), data)
        return
    chunk = data["status"].encoding.get("chunks", (1, 1, 1))[1]
    ran = status.max(axis=(0, 2))
    for outer in list(_spans(ran, _multiple(chunk, BLOCK_TRIALS // status[:, 0].size))) or [
        slice(0, 1)
    ]:
        seeds = next(_spans(status[:, outer].max(axis=(0, 1)), status.shape[2]), slice(0, 1))
        step = max(BLOCK_TRIALS // status[:, 0, seeds].size, 1)
        for start in range(outer.start, outer.stop, step):
            cells = slice(start, min(start + step, outer.stop))
            yield Block(cells, data.isel(cell=cells, seed=seeds))
