"""The numbers that a store keeps of a trial. To add a measure, list it in `MEASURES`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from wl1lab.analysis import meaning

from .stacks import Stack


@dataclass(frozen=True)
class Measure:
    """One number for each trial of a stack.

    Attributes
    ----------
    better
        The direction in which comparisons count a win, if there is one.
    needs
        The attribute of `Stack` that must hold; else the measure is NaN.
    usual
        Whether every store has it unasked. A binary one is usual only for a binary kind.
    """

    stacked: Callable[[Stack], Any]
    better: Literal["smaller", "larger", ""] = "smaller"
    needs: Literal["", "solved", "binary"] = ""
    usual: bool = True


def _eta(solve: int | None, trimmed: bool, stack: Stack) -> Any:
    """For the support of the signal, or of its difference from the centre of one solve."""
    support = stack.support
    if solve is not None and stack.binary:  # Else the centre is zero.
        support = stack.head != stack.step(solve)[1]
    return meaning.weight_factors(np.abs(stack.weights), support, trimmed * meaning.TRIM)[1]


ETA_SUPPORTS = {"signal": None, "first_residual": 0, "last_residual": -1}
MEASURES = {
    "relative_error": Measure(lambda s: s.relative_error),
    "misses": Measure(lambda s: s.count(s.support & ~s.found)),
    "false_positives": Measure(lambda s: s.count(s.found & ~s.support)),
    "support_size": Measure(lambda s: s.count(s.found), ""),
    "diverged": Measure(lambda s: s.diverged),
    "tied": Measure(lambda s: s.tied),
    "penalty": Measure(lambda s: s.penalty, ""),
    "eta": Measure(partial(_eta, None, False), "", "solved"),
    "solves": Measure(lambda s: s.solves, needs="solved"),
    "seconds": Measure(lambda s: s.seconds),
    "initial_errors": Measure(lambda s: s.first_flips[0].sum(1), needs="binary"),
    "flips": Measure(lambda s: s.first_flips[1].sum(1), "", "binary"),
    "right_flips": Measure(lambda s: np.logical_and(*s.first_flips).sum(1), "", "binary"),
    **{
        f"eta_{name}{ending}": Measure(partial(_eta, solve, bool(ending)), "", "solved", False)
        for name, solve in ETA_SUPPORTS.items()
        for ending in ("", "_trimmed")
    },
}
# Names that a store or a summary uses, which a user's keys and numbers must leave to it.
RESERVED = (
    *("algorithm", "cell", "cells", "seed", "kind", "groups", "curve", "planned", "failures"),
    *("status", "message", "run", "fingerprint", "recovered", *MEASURES),
    *("trials", "successes", "probability", "low", "high", "threshold", "error", "shift"),
    "error_db",
)
