"""How trials are cut into chunks, and when a store that has grown should be cut anew."""

from collections.abc import Iterable, Iterator
from itertools import product
from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Region = tuple[slice, ...]
Shape = tuple[int, ...]

CHUNK_TRIALS = 25_000
CHUNK_STEPS = 64  # of a trace
DEEPEST, NARROWEST, ROOMY = 16, 25, 250  # a chunk's algorithms, cells and seeds, if there is room
SHORT = 16  # seeds; with fewer in a chunk, workers spend their time in setting up cells
FEW = 4  # chunks, which are never worth cutting anew


def chunk_shape(algorithms: int, cells: int, seeds: int) -> Shape:
    """About `CHUNK_TRIALS` trials. Only a store with fewer has chunks that reach beyond it."""
    deep = ceil(algorithms / ceil(algorithms / DEEPEST))
    area = CHUNK_TRIALS // deep
    long = min(max(seeds, min(ROOMY, area // cells)), area // min(cells, NARROWEST))
    return deep, area // long, long


def chunk_count(planned: NDArray[np.int64], chunks: Shape) -> int:
    """How many chunks hold the first ``planned[algorithm, cell]`` seeds."""
    for axis in (0, 1):
        starts = np.arange(0, planned.shape[axis], chunks[axis])
        planned = np.maximum.reduceat(planned, starts, axis)
    return int(np.sum(-(-planned // chunks[2])))


def better_chunks(planned: NDArray[np.int64], chunks: Shape, *, last: bool) -> Shape | None:
    """A fresh store's chunks, if the present ones are far worse for the ``planned`` trials.

    The ``last`` change is kept for chunks that the store fills, as those suit any further growth.
    """
    shape = (*planned.shape, int(planned.max()))
    fresh, count = chunk_shape(*shape), chunk_count(planned, chunks)
    if count <= FEW or (last and prod(shape) < CHUNK_TRIALS):
        return None
    short = chunks[2] < SHORT and fresh[2] >= 8 * chunks[2]
    return fresh if short or count > 1.5 * chunk_count(planned, fresh) + FEW else None


def region_at(corner: Iterable[int], chunks: Shape) -> Region:
    return tuple(slice(start, start + step) for start, step in zip(corner, chunks, strict=True))


def regions(shape: Shape, chunks: Shape) -> Iterator[Region]:
    """Each chunk of an array."""
    starts = (range(0, size, step) for size, step in zip(shape, chunks, strict=True))
    return (region_at(corner, chunks) for corner in product(*starts))


def filled_regions(status: NDArray[Any], chunks: Shape) -> Iterator[Region]:
    """The chunks in which some trial has run."""
    return (region for region in regions(status.shape, chunks) if status[region].any())


def pieces(array: Any, region: Region) -> Iterator[Region]:
    """A region of trials as it is, or for a trace with each chunk of its steps in turn."""
    for steps in regions(array.shape[len(region) :], array.chunks[len(region) :]):
        yield (*region, *steps)


def by_chunk(
    places: NDArray[Any], shape: Shape, chunks: Shape
) -> Iterator[tuple[Region, NDArray[np.intp], tuple[NDArray[Any], ...]]]:
    """Each chunk that holds some of ``places``, which rows those are, and where they lie in it."""
    step = np.array(chunks)
    numbers = np.ravel_multi_index(tuple((places // step).T), -(-np.array(shape) // step))
    order = np.argsort(numbers, kind="stable")
    for rows in filter(len, np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)):
        corner = places[rows[0]] // step * step
        yield region_at(corner.tolist(), chunks), rows, tuple((places[rows] - corner).T)
