"""The tables and remarks that describe any sweep, for the terminal and for reports."""

import numpy as np
import xarray as xr

from ..reading.dataset import cells, curves, definition, labels
from ..reading.variables import MARKS, lost
from ..statistics.comparisons import compare, shifts
from ..statistics.fit import goodness_of_fit
from ..statistics.rates import UNFINISHED, recovery, shortfall, transitions
from ..theory.predictions import expected, requirements
from ..theory.programs import obstacle
from .tables import Table

QUICK_CURVES = 24  # Up to this many curves, a summary can afford their predictions unasked.


def predictable_curves(data: xr.Dataset) -> int:
    sweep, rows = definition(data), cells(data)
    return sum(
        not obstacle(rows[group[0]], sweep["algorithms"][label], sweep["criterion"], matrix=False)
        for group in curves(data, "m")[1]
        for label in labels(data)
    )


def _present(counts: xr.Dataset, names: tuple[str, ...], full: bool) -> list[str]:
    return [name for name in names if full or counts[name].any()]


def _attempted(counts: xr.Dataset) -> np.ndarray:
    return np.asarray(sum(counts[name].values for name in ("trials", *UNFINISHED))) > 0


def summary_table(
    data: xr.Dataset, variable: str = "recovered", *, theory: bool, full: bool
) -> Table:
    """Recovery by cell; with ``theory``, beside the prediction and the asymptotic threshold."""
    counts = recovery(data, variable)
    names = [
        "trials",
        "successes",
        "probability",
        "low",
        "high",
        *_present(counts, UNFINISHED, full),
    ]
    if theory:
        prediction = expected(data, variable)
        counts = counts.assign(
            predicted=prediction["probability"], gaussian_threshold=prediction["threshold"]
        )
        names += ["predicted", "gaussian_threshold"]
    names += _present(counts, MARKS, full)
    title = "Recovery probabilities, with exact 95% intervals"
    return Table.of(counts, names, full=full, keep=_attempted(counts), title=title)


def transition_table(
    data: xr.Dataset, variable: str = "recovered", *, along: str, theory: bool, full: bool
) -> Table:
    found = transitions(data, variable, along=along)
    names = [f"{along}50", "low", "high", "trials", *_present(found, UNFINISHED, full)]
    if theory and along == "m":
        needs = requirements(data, 0.5, variable, samples=10_000)
        found = found.assign(
            predicted_least_m=needs["least_m"], gaussian_threshold=needs["threshold"]
        )
        names += ["predicted_least_m", "gaussian_threshold"]
    names += _present(found, MARKS, full)
    title = "50% points, with 95% intervals (- where a curve does not cross)"
    return Table.of(found, names, full=full, keep=_attempted(found), title=title)


def comparison_tables(
    data: xr.Dataset,
    against: str,
    variable: str = "recovered",
    *,
    along: str = "m",
    full: bool = False,
) -> tuple[Table, Table]:
    """Paired wins and losses by cell, and the shift of each curve's 50% point."""
    pairs, moved = compare(data, against, variable), shifts(data, against, variable, along=along)
    names = (
        "pairs",
        "wins",
        "losses",
        "p_value",
        "p_adjusted",
        *_present(pairs, ("unresolved",), full),
    )
    method = "exact test, Holm's correction"
    if pairs["unresolved"].any():
        method += ", the least favourable outcome of the unresolved pairs"
    return (
        Table.of(
            pairs,
            names,
            full=full,
            keep=pairs["p_value"].notnull().values,
            title=f"Against {against}, on the same instances ({method})",
        ),
        Table.of(
            moved,
            ("shift", "low", "high"),
            full=full,
            title=f"Shift of the 50% point in {along} from {against}, with 95% intervals",
        ),
    )


def remarks(data: xr.Dataset, variable: str = "recovered", *, theory: bool) -> list[str]:
    """Progress, the trials without a verdict with their commonest messages, and the fit."""
    counts = recovery(data, variable)
    total = sum(int(counts[name].sum()) for name in ("trials", *UNFINISHED))
    lines = [
        f"{int(counts['trials'].sum()):,} of {total:,} trials have a verdict.",
        shortfall(counts),
    ]
    failed = lost(data)
    if failed.any() and "message" in data:
        messages, numbers = np.unique(data["message"].values[failed].tolist(), return_counts=True)
        lines += [f"{numbers[i]:,} x {messages[i]}" for i in np.argsort(-numbers)[:5]]
    if theory and (fit := goodness_of_fit(data, variable)):
        lines.append(f"Goodness of fit: {fit}.")
    return list(filter(None, lines))
