"""A baseline's input: a real matrix stored by column for the kernels, or else a `Space`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..operators import is_plain
from ..program import DOUBLE, InputError, Program, checked_program

UNCHECKED = np.empty(0)


class Columns(NamedTuple):
    """Without norms, a kernel checks the arrays as it measures the columns."""

    data: Floats
    norms: Floats
    y: Floats

    def run(self, kernel: Callable[..., Floats], *options: Any) -> Floats:
        """One of `kernels.baselines.runs`."""
        if len(x := kernel(*self, *options)):
            return x
        return kernel(self.data, checked_program(self.data.T, self.y).norms, self.y, *options)


def columns_of(A: Any, y: ArrayLike, blocks: Any = None) -> Columns | None:
    """None if the problem has complex numbers, blocks, several signals or an operator."""
    if type(A) is type(y) is np.ndarray and A.dtype is y.dtype is DOUBLE and blocks is None:
        data = A.T
        if (
            data.shape[1:] == y.shape
            and y.ndim == 1
            and data.flags.carray
            and y.flags.carray
            and data.size
        ):
            return Columns(data, UNCHECKED, y)
    if not is_plain(A, y, blocks):
        return None
    program = checked_program(A, y).in_columns()
    return Columns(program.data, program.norms, program.y)


def space_of(A: Any, y: ArrayLike, blocks: Any = None) -> Any:
    """A `Space`, for any other problem."""
    from .spaces import Space  # Those who do not use it do not wait for it.

    return Space(A, y, blocks)


def stored_only(method: str, A: Any, y: ArrayLike) -> Program:
    """The program of a method that takes no other problem."""
    try:
        return checked_program(A, y).in_columns()
    except InputError:
        if is_plain(A, y):
            raise
    raise InputError(
        f"{method} needs a stored real matrix and one real vector y; for complex data, operators "
        "or several signals, use a greedy method, amp, vamp or a convex program"
    )
