"""Applying a sweep's criteria and measures, built-in or the user's, to trials in one cell."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from wl1lab.analysis import meaning
from wl1lab.analysis.meaning import TrialStatus
from wl1lab.solvers import InputError

from ..problems.cells import Cell
from ..user.functions import UserFunction
from .definition import Definition, Score
from .scores.criteria import AUTO, CRITERIA, Criterion
from .scores.measures import MEASURES, RESERVED
from .scores.stacks import Ending, Finished, Stack

ARRAYS = ("estimate", "x", "A", "y")  # what a user's measure or criterion may name, beside keys
REPORTABLE = ("solves", "penalty")  # the built-in measures that a user's algorithm may know better
LONGEST_TRACE = 1000


def is_free_name(name: str, taken: Collection[str]) -> bool:
    """Whether a user's number can be stored under this name."""
    ours = name in taken or name.startswith(("recovered", "_")) or name.endswith("_step")
    return name.isidentifier() and not ours


def _own_value(function: UserFunction, score: Score, verdict: bool, ending: Ending) -> float:
    diverged, instance = not np.isfinite(ending.estimate).all(), ending.instance
    if verdict and diverged:
        return 0.0
    A = None
    if "A" in function.parameters:
        A = instance.operator if function.takes_operator else instance.A
    arrays = ending.estimate, instance.x, A, instance.y
    offered: dict[str, Any] = dict(zip(ARRAYS, arrays, strict=True))
    offered |= {key: ending.cell[key] for key in score.told} | score.options
    if "noise_std" in score.told:  # An SNR sets it by trial.
        offered["noise_std"] = instance.noise_level(ending.cell)
    arguments = {name: offered[name] for name in function.parameters if name in offered}
    try:
        with np.errstate(all="ignore"):  # An exact estimate has an infinite PSNR.
            value = np.asarray(function.call((), arguments, ending.seed)[0])
    except Exception as error:
        if diverged:  # Few functions expect NaN, and the trial must still count as failed.
            return np.nan
        vars(error)["culprit"] = function.name
        raise
    if value.size != 1 or value.dtype.kind not in ("b" if verdict else "biuf"):
        wanted = "True or False" if verdict else "one real number"
        raise InputError(f"{function.name} returned {value.tolist()!r:.60}, not {wanted}")
    return float(value.item())


def criterion_in(
    cell: Cell, score: Score, definition: Definition
) -> tuple[Criterion, dict[str, Any]]:
    """The record that a sweep's criterion stands for in a cell, and its options."""
    if function := definition.inputs.functions.get(score.name):
        return Criterion(each=partial(_own_value, function, score, True)), {}
    if score.name != AUTO:
        return CRITERIA[score.name], score.options
    options = dict(meaning.criterion_of(cell, {"name": AUTO}))
    return CRITERIA[options.pop("name")], options


class Judge:
    """`ending` takes one trial while its matrix is at hand; a call then takes many at once."""

    def __init__(self, definition: Definition, cell: Cell) -> None:
        self.criteria = {
            k: criterion_in(cell, v, definition) for k, v in definition.verdicts().items()
        }
        self.measures = {k: MEASURES[k] for k in definition.variables() if k in MEASURES}
        self.each: dict[str, Callable[[Ending], float]] = {
            variable: partial(criterion.each, **options)
            for variable, (criterion, options) in self.criteria.items()
            if criterion.each
        }
        for score in definition.measures:
            if function := definition.inputs.functions.get(score.name):
                self.each[score.label] = partial(_own_value, function, score, False)
        self.taken = {*RESERVED, *cell, *definition.variables()} - {*REPORTABLE}

    def reported(self, culprit: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """The further numbers and traces that an algorithm returned, checked and copied."""
        arrays = {name: np.array(value) for name, value in values.items()}
        for name, array in arrays.items():
            if not is_free_name(str(name), self.taken):
                raise InputError(f"{culprit} returned {name!r}, a name that a store cannot take")
            longest = 0 if name in REPORTABLE else 1
            if array.dtype.kind not in "biuf" or array.ndim > longest or array.size > LONGEST_TRACE:
                raise InputError(
                    f"{culprit} returned {name} as {array.dtype} of shape {array.shape}; give a "
                    f"real number, or a vector of at most {LONGEST_TRACE:,}"
                )
        return {name: array.astype(float)[()] for name, array in arrays.items()}

    def ending(self, ending: Ending) -> dict[str, float]:
        return {variable: float(score(ending)) for variable, score in self.each.items()}

    def __call__(self, stack: Stack) -> dict[str, Any]:
        """Each variable's values, apart from what the trials' own ``values`` add or replace."""
        values = {
            "status": np.full(len(stack.x), TrialStatus.DONE),
            "fingerprint": stack.fingerprint,
        }
        with np.errstate(all="ignore"):  # An estimate may be huge, or not finite.
            for name, measure in self.measures.items():
                if not measure.needs or getattr(stack, measure.needs):
                    values[name] = np.asarray(measure.stacked(stack))
            for name, (criterion, options) in self.criteria.items():
                if criterion.stacked:
                    met = criterion.stacked(stack, **options)
                else:
                    met = np.array([own[name] for own in stack.values], bool)
                values[name] = (
                    met if criterion.of_the_lasso else met & ~(stack.tied | stack.diverged)
                )
        return values

    def own_values(self, trial: Finished) -> dict[str, Any]:
        return {name: value for name, value in trial.values.items() if name not in self.criteria}
