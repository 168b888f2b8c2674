"""Which entries of x share a weight and a norm.

A block is some rows of x, with all their columns and both parts of each complex entry.
"""

from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints, Numbers
from ..operators import real_view
from ..program import InputError, checked_count

TINY = 1e-300

_ones = lru_cache(16)(np.ones)  # A product with them is the quickest sum of short rows.


class Blocks:
    """A partition of ``n`` rows: runs of one ``size``, or else by ``labels`` from 0."""

    def __init__(self, n: int, size: int = 1, labels: Ints | None = None) -> None:
        self.n, self.size, self.labels = n, size, labels
        self.count = n // size if labels is None else int(labels.max(initial=-1)) + 1
        self.single = labels is None and size == 1

    @cached_property
    def counts(self) -> Ints:
        """The number of rows in each."""
        return np.full(self.count, self.size) if self.labels is None else np.bincount(self.labels)

    @property
    def ends(self) -> Ints:
        """The number of rows in each and all before it."""
        if self.labels is None:
            return np.arange(self.size, self.n + 1, self.size)
        return self.counts.cumsum()

    def sums(self, values: Floats) -> Floats:
        """From a value for each row, the sum over each block."""
        if self.labels is not None:
            return np.asarray(np.bincount(self.labels, values, self.count), float)
        return values if self.single else values.reshape(-1, self.size) @ _ones(self.size)

    def spread(self, values: Numbers) -> Numbers:
        """From a value for each block, one for each row."""
        if self.labels is not None:
            return values[self.labels]
        return values if self.single else values.repeat(self.size)

    def dots(self, first: Numbers, second: Numbers) -> Floats:
        """Each block's real inner product."""
        if not self.count:
            return np.empty(0)
        if first.dtype.kind == "c":
            first, second = real_view(first), real_view(second)
        products = (first * second).reshape(self.count if self.labels is None else self.n, -1)
        width = products.shape[1]
        sums = products[:, 0] if width == 1 else products @ _ones(width)
        return sums if self.labels is None else self.sums(sums)

    def norms(self, x: Numbers) -> Floats:
        return np.abs(x) if self.single and x.ndim == 1 else np.sqrt(self.dots(x, x))

    def times(self, x: Numbers, factors: Numbers) -> Numbers:
        """``x`` with each block multiplied by its factor."""
        rows = self.spread(factors)
        return np.asarray(x * (rows if x.ndim == 1 else rows[:, None]))

    def shrunk(self, x: Numbers, cuts: Floats) -> Numbers:
        """``x`` with each block shorter by its cut, or zero."""
        norms = self.norms(x)
        return self.times(x, np.maximum(norms - cuts, 0.0) / (norms + TINY))

    def images(self, columns: Numbers, moves: Numbers) -> Numbers:
        """``columns @ moves``, block by block along a new second axis, for a `part`."""
        terms = columns.T[:, :, None] * moves.reshape(self.n, 1, -1)
        if self.labels is not None:
            terms = np.add.reduceat(terms, self.ends - self.counts)
        elif self.size > 1:
            terms = terms.reshape(self.count, self.size, *terms.shape[1:]).sum(1)
        return np.asarray(terms.swapaxes(0, 1))

    @cached_property
    def _grouped(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.spread(np.arange(self.count)), kind="stable")
        return order, self.ends - self.counts

    def part(self, chosen: Ints) -> tuple[Ints, Self]:
        """The rows of the ``chosen`` blocks, block after block, and their own partition."""
        if self.single:
            return chosen, type(self)(len(chosen))
        if self.labels is None:
            rows = (self.size * chosen[:, None] + np.arange(self.size)).ravel()
            return rows, type(self)(len(rows), self.size)
        (order, starts), counts = self._grouped, self.counts[chosen]
        labels = np.arange(len(chosen)).repeat(counts)
        offsets = starts[chosen] - (counts.cumsum() - counts)
        return order[offsets[labels] + np.arange(len(labels))], type(self)(len(labels), 1, labels)


def checked_blocks(blocks: Any, n: int) -> Blocks:
    """From nothing, a size, or a label for each row. Blocks are numbered as their labels sort."""
    if blocks is None or isinstance(blocks, Blocks):
        return blocks or Blocks(n)
    advice = f"give a block size, or a label for each of the {n} columns of A"
    try:
        labels = np.asarray(blocks)
    except ValueError:
        raise InputError(f"blocks is a list of uneven lists; {advice}") from None
    if labels.ndim == 0:
        size = checked_count("blocks", labels.item() if labels.dtype != bool else str(blocks))
        if n % size:
            raise InputError(f"blocks={size} does not divide the {n} columns of A; {advice}")
        return Blocks(n, size)
    if labels.shape not in ((n,), (n, 1), (1, n)):
        raise InputError(f"blocks has shape {labels.shape}; {advice}")
    kind = labels.dtype.kind
    if kind == "O" and all(isinstance(label, str) for label in labels.flat):
        labels = labels.astype(str)
    elif kind not in "biuUS" and (kind != "f" or not (np.rint(labels) == labels).all()):
        raise InputError("the labels in blocks must be whole numbers or strings")
    names, numbers = np.unique(labels.ravel(), return_inverse=True)
    size = n // len(names)
    if np.array_equal(numbers, np.arange(len(names)).repeat(size)):
        return Blocks(n, size)
    return Blocks(n, 1, numbers)
