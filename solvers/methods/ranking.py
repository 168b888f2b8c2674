"""Comparisons of sizes that rounding cannot sway.

Structured matrices and signals give sizes that are equal, or exactly 1/2, but for the last digits.
Those digits depend on the back end, the processor and the units.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..jit import kernel
from ..kernels.algebra.selection import mark_from
from ..program import InputError


@kernel
def mark_largest(sizes: Floats, count: int, cut: float, top: float) -> Bools:
    """Mark the ``count`` largest sizes, which run from ``cut`` to ``top``; the first of equals."""
    out = np.empty(len(sizes), np.bool_)
    mark_from(sizes, len(sizes), count, cut, top, out)
    return out


def largest(values: Floats, count: int) -> Ints:
    """The places, in order, of the ``count`` entries of largest magnitude; the first of equals.

    Parameters
    ----------
    values
        A vector.
    count
        How many entries to choose.

    Returns
    -------
    numpy.ndarray
        Their places, in increasing order.

    Examples
    --------
    >>> largest(np.array([0.3, -2.0, 0.1 + 0.2]), 2).tolist()
    [0, 1]
    """
    sizes = np.abs(values, dtype=np.float64)
    if sizes.ndim != 1 or not 0 <= count <= len(sizes):
        raise InputError(f"count={count} entries cannot be chosen from shape {sizes.shape}")
    ordered = np.partition(sizes, -count)
    return mark_largest(sizes, count, ordered[-count], sizes[sizes.argmax()]).nonzero()[0]
