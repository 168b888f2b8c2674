"""Finished trials as criteria and measures see them: in stacks, which is far quicker."""

from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wl1lab.solvers.internal import HALF

from ...problems.cells import Cell
from ...problems.instances import Floats, Instance, Ints, Numbers


class Ending(NamedTuple):
    """One trial as it ends, for whatever needs its matrix. ``penalty`` is NaN without a solve."""

    cell: Cell
    instance: Instance
    estimate: Floats
    weights: Floats
    penalty: float
    seed: int  # for the global generators


class Finished(NamedTuple):
    """A trial that has an estimate to judge. It holds no matrix, so many may wait."""

    truth: Floats
    head: Floats | None
    x: Floats
    weights: Floats  # of the last solve, or the problem's
    steps: Floats  # each solve's weights, centre and solution
    binary: bool
    penalty: float
    tied: bool
    seconds: float
    fingerprint: int
    values: Mapping[str, Any]  # by variable, what was worked out from its `Ending` or reported
    block: int = 1


@dataclass
class Stack:
    """Trials, a row each, that are alike in having solves and in being binary.

    ``head`` is the ``truth`` on its ``support``, which for a signal with a tail is its k largest.
    Several vectors make a third axis. ``support`` and ``found`` have the n entries of whole blocks.
    Of each trial's ``steps``, only the first and the last are read.
    """

    truth: Numbers
    x: Numbers
    weights: Floats
    steps: Floats | Sequence[Floats]
    solves: Ints
    penalty: Floats
    tied: NDArray[np.bool_]
    seconds: Floats
    fingerprint: Ints
    binary: bool
    sparse_parts: InitVar[Numbers | None] = None
    values: Sequence[Mapping[str, Any]] = ()
    block: int = 1

    def __post_init__(self, sparse_parts: Numbers | None) -> None:
        self.head = self.truth if sparse_parts is None else sparse_parts
        self.solved = bool(self.solves[0])
        self.plain = self.block == 1 and self.truth.ndim == 2 and self.truth.dtype.kind != "c"
        self.support, self.found = self.nonzero(self.head), self.nonzero(self.x)
        self.diverged = ~np.isfinite(self.x).reshape(len(self.x), -1).all(1)

    @classmethod
    def of(cls, trials: Sequence[Finished]) -> Self:
        columns: Any = dict(zip(Finished._fields, zip(*trials, strict=True), strict=True))
        first, truth = trials[0], np.array(columns["truth"])
        alike = ("weights", "penalty", "tied", "seconds", "fingerprint")
        arrays: dict[str, Any] = {name: np.array(columns[name]) for name in alike}
        return cls(
            truth=truth,
            x=np.array(columns["x"], truth.dtype),
            steps=columns["steps"],
            solves=np.array(list(map(len, columns["steps"]))),
            binary=first.binary,
            sparse_parts=None if first.head is None else np.array(columns["head"]),
            values=columns["values"],
            block=first.block,
            **arrays,
        )

    def blocks(self, signals: Numbers) -> Floats:
        """The real numbers that make up each trial's each block, along the last of three axes."""
        return signals.reshape(len(signals), signals.shape[1] // self.block, -1).view(float)

    def nonzero(self, signals: Numbers) -> NDArray[np.bool_]:
        if self.plain:
            return np.asarray(signals != 0)
        return np.repeat((self.blocks(signals) != 0).any(2), self.block, 1)

    @cached_property
    def relative_error(self) -> Floats:
        """Infinite if the estimate is not finite, and else NaN if the signal is zero."""
        truth, x = (item.reshape(len(item), -1).view(float) for item in (self.truth, self.x))
        size = (truth**2).sum(1)
        error = np.sqrt(((x - truth) ** 2).sum(1) / np.where(size > 0, size, np.nan))
        return np.where(self.diverged, np.inf, error)

    def count(self, entries: NDArray[np.bool_]) -> Floats:
        """How many entries each trial has; an estimate that is not finite has no support."""
        return np.where(self.diverged, np.nan, entries.sum(1))

    def kept(self, entries: NDArray[np.bool_]) -> Numbers:
        """The estimates on those entries, and zero elsewhere."""
        return np.asarray(self.x * (entries if self.x.ndim == 2 else entries[..., None]))

    def step(self, solve: int) -> Floats:
        """The weights, the centres and the solutions of each trial's first or last solve."""
        if isinstance(self.steps, np.ndarray):
            return self.steps[:, solve].swapaxes(0, 1)
        return np.array([solves[solve] for solves in self.steps]).swapaxes(0, 1)

    @cached_property
    def first_flips(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Where a binary signal's first guess is wrong, and where the first solve flips it."""
        _, centre, solved = self.step(0)
        return centre != self.truth, np.abs(solved - centre) >= HALF
