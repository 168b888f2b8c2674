"""What each of a store's variables means: a verdict, or a measure and which way is better."""

from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..meaning.statuses import TrialStatus
from ..meaning.weighting import Floats
from .blocks import blocks
from .dataset import DIMENSIONS, STEP, definition
from .refusals import AnalysisError

Better = Literal["smaller", "larger"]

MARKS = ("diverged", "tied")  # kinds of failed recovery, each 1 or 0 by trial
ERROR_DB = "error_db"  # no store holds it: it is worked out from relative_error
ERRORS = (ERROR_DB, "relative_error", "misses", "false_positives")
BOOKKEEPING = ("status", "run", "fingerprint")
ROUNDING = 1e-5  # relative to the values: measures are stored with seven digits
EXACT = 1e-6  # relative to the signal: errors that differ by less are equal
FLOOR_DB = -120.0  # `EXACT` in dB, the error of every exact recovery


class Level(NamedTuple):
    """The verdict that a measure is at or below a value; or at or above it, if larger is better.

    The measure's median reaches that value just where half of the trials do.
    """

    measure: str
    value: float

    def __str__(self) -> str:
        return f"{self.measure} reaches {self.value:g}"


Outcome = str | Level  # a verdict


def traces(data: xr.Dataset) -> list[str]:
    """The names of the vectors that users' algorithms have returned."""
    return [str(k) for k in data if any(str(d).endswith(STEP) for d in data.variables[k].dims)]


def trace_values(data: xr.Dataset, name: str) -> Floats:
    """By algorithm, cell, seed and step; NaN past a trace's end, and if its trial is not done."""
    if name not in traces(data):
        raise KeyError(
            f"the trials have no trace {name!r}; they have {', '.join(traces(data)) or 'none'}"
        )
    return np.where(data["status"].values[..., None] == TrialStatus.DONE, data[name].values, np.nan)


def own_measures(data: xr.Dataset) -> list[str]:
    """The names of the user's measures, which are functions of the estimate and the instance."""
    own = [item for item in definition(data).get("measures", ()) if "code" in item]
    return [item.get("label", item["name"]) for item in own]


def own_numbers(data: xr.Dataset) -> list[str]:
    """The names of the user's measures, and of the numbers that their algorithms have returned."""
    ours = {*directions(data), *BOOKKEEPING, "message"} - set(own_measures(data))
    names = [str(name) for name in data if data.variables[name].dims == DIMENSIONS]
    return [name for name in names if name not in ours and not is_criterion(name)]


def is_criterion(variable: str) -> bool:
    """Whether it is named as the verdicts of a sweep's criteria are."""
    return variable.partition("_")[0] == "recovered"


def when_done(data: xr.Dataset, variable: str) -> Floats:
    """A variable's values, and NaN for each trial that is not done."""
    if variable == ERROR_DB and variable not in data:
        error = when_done(data, "relative_error").astype(float)
        return np.where(error <= EXACT, FLOOR_DB, 20 * np.log10(np.maximum(error, EXACT)))
    if variable in traces(data):
        raise AnalysisError(f"{variable} is a trace, not one number a trial; use plot_trace")
    if variable not in data or data[variable].dims != data["status"].dims:
        known = [str(k) for k in data if data[k].dims == data["status"].dims and k != "message"]
        raise KeyError(
            f"the trials have no variable {variable!r}; they have {', '.join([ERROR_DB, *known])}"
        )
    if data[variable].dtype.kind not in "biuf":
        raise AnalysisError(f"{variable} is not a number")
    return np.where(data["status"].values == TrialStatus.DONE, data[variable].values, np.nan)


def lost(data: xr.Dataset) -> NDArray[np.bool_]:
    """The trials that ran and have no verdict. Unlike those not run, they are no random sample."""
    return np.asarray(data["status"].values > TrialStatus.DONE)


def marked(data: xr.Dataset, mark: str) -> NDArray[np.bool_]:
    """The trials that have one of `MARKS`; none, in a store that does not record it."""
    if mark not in data:
        return np.zeros(data["status"].shape, bool)
    return np.asarray((data[mark].values == 1) & (data["status"].values == TrialStatus.DONE))


def exact(data: xr.Dataset) -> NDArray[np.bool_]:
    """The trials whose estimate is the signal, but for rounding."""
    if "relative_error" not in data:
        return np.zeros(data["status"].shape, bool)
    return when_done(data, "relative_error") <= EXACT


def directions(data: xr.Dataset) -> dict[str, str]:
    """The store's measures, each with its `Better` or with "" for neither."""
    return {ERROR_DB: "smaller", **definition(data).get("better", {})}


def is_verdict(data: xr.Dataset, variable: str) -> bool:
    """Whether it is one of the store's verdicts, or a variable of the user's that is 1 or 0."""
    if variable in data and is_criterion(variable):
        return True
    if variable in (*directions(data), *BOOKKEEPING):
        return False
    parts = (when_done(block.data, variable) for block in blocks(data))
    return all(np.all((part == 0) | (part == 1) | np.isnan(part)) for part in parts)


def outcome_of(variable: str, at: float | None) -> Outcome:
    """The verdict whose 50% point is meant: the variable itself, or that it reaches ``at``."""
    if at is None:
        return variable
    if is_criterion(variable):
        raise AnalysisError(
            f'{variable} is a verdict, and has no level; name a measure, "error_db"'
        )
    if not np.isfinite(at) or (variable == ERROR_DB and at < FLOOR_DB):
        raise AnalysisError(f"the level {at} must be finite, and for an error at least -120 dB")
    return Level(variable, at)


def verdicts(data: xr.Dataset, variable: Outcome = "recovered") -> Floats:
    """1, 0, or NaN without a verdict, by algorithm, cell and seed."""
    if isinstance(variable, Level):
        values = measured(data, variable.measure)
        sign = -1 if directions(data).get(variable.measure) == "larger" else 1
        return np.where(np.isnan(values), np.nan, sign * values <= sign * variable.value)
    known = ", ".join(str(name) for name in data if str(name).startswith("recovered"))
    if variable not in data and variable != ERROR_DB:
        advice = f"its verdicts are {known}" if known else "if you renamed it, give its new name"
        raise KeyError(f"the store has no variable {variable!r}; {advice}")
    if not is_verdict(data, variable):
        raise AnalysisError(
            f"{variable} is a measure, not a verdict; use {known}, or state a level for its "
            'median to cross, as in transitions(data, "error_db", at=-20), or make a verdict, '
            "as in data.assign(good=data.relative_error < 0.01)"
        )
    return when_done(data, variable)


def _unscored(data: xr.Dataset, variable: str, values: Floats) -> NDArray[np.bool_]:
    """The trials that diverged, and so have no value of one of the user's measures."""
    missing = marked(data, "diverged") & np.isnan(values)
    return np.asarray(missing & (missing.any() and variable in own_measures(data)))


def measured(data: xr.Dataset, variable: str) -> Floats:
    """`when_done`, with an estimate that diverged infinitely bad in its errors and own measures."""
    values = when_done(data, variable)
    if variable in ERRORS:
        return np.where(marked(data, "diverged"), np.inf, values)
    unscored = _unscored(data, variable, values)
    if unscored.any() and (better := directions(data).get(variable)):
        return np.where(unscored, np.inf if better == "smaller" else -np.inf, values)
    return values


def unknown_values(data: xr.Dataset, variable: str, values: Floats) -> NDArray[np.bool_]:
    """The trials that ran, and whose `measured` ``values`` could be anything."""
    return lost(data) | _unscored(data, variable, values)


def limits(data: xr.Dataset, variable: str) -> tuple[float, float]:
    if variable in ERRORS:
        return FLOOR_DB if variable == ERROR_DB else 0, np.inf
    return (0, 1) if variable in MARKS or is_verdict(data, variable) else (-np.inf, np.inf)


def bounded(
    values: Floats, unknown: NDArray[np.bool_], ends: tuple[float, float]
) -> tuple[Floats, Floats]:
    """With the ``unknown`` values at one end, and at the other; ``values`` itself if none are."""
    if not unknown.any():
        return values, values
    return np.where(unknown, ends[0], values), np.where(unknown, ends[1], values)


def extremes(
    data: xr.Dataset, variable: str, ends: tuple[float, float] | None = None
) -> tuple[Floats, Floats]:
    """The least and the most that each trial's value can be; NaN if it has not run.

    ``ends`` are the `limits` of the whole store, if ``data`` is a block of it.
    """
    values = measured(data, variable)
    return bounded(values, unknown_values(data, variable, values), ends or limits(data, variable))


def direction(data: xr.Dataset, variable: str, better: Better | None = None) -> Better:
    """Which values of a variable are the better ones, unless the caller has said."""
    if better not in (None, "smaller", "larger"):
        raise AnalysisError(f'better={better!r} must be "smaller" or "larger"')
    if better is not None:
        return better
    if is_verdict(data, variable):
        return "larger"
    if not (known := directions(data).get(variable)):
        raise AnalysisError(
            f'neither more nor less {variable} is known to be better; give better="smaller" or '
            '"larger" (--better, for summary)'
        )
    return "smaller" if known == "smaller" else "larger"


def rounding(variable: str) -> float:
    """The size below which a value is as good as zero."""
    return EXACT if variable == "relative_error" else 0.0


def exceeds(first: Floats, second: Floats, variable: str) -> NDArray[np.bool_]:
    """Where ``first`` is the larger by more than rounding. It is false where either is NaN."""
    larger = np.asarray(first > second)
    if not is_criterion(variable):
        pair = [np.broadcast_to(side, larger.shape)[larger] for side in (first, second)]
        if variable == ERROR_DB:
            pair, variable = [10 ** (side / 20) for side in pair], "relative_error"
        larger[larger] = ~np.isclose(pair[0], pair[1], ROUNDING, rounding(variable))
    return larger
