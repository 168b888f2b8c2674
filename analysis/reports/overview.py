"""The tables and remarks that describe any sweep, for the terminal and for reports."""

from __future__ import annotations

from collections import Counter

import numpy as np
import xarray as xr

from ..reading.blocks import blocks
from ..reading.dataset import cells, curves, definition, labels, with_dimensions
from ..reading.variables import MARKS, lost
from ..statistics.comparisons import compare, shifts_of
from ..statistics.fit import fit_of
from ..statistics.rates import UNFINISHED, recovery, shortfall, transitions_of, unknown
from ..theory.predictions import criterion_for, expected, requirements
from ..theory.programs import obstacle
from .tables import Table

QUICK_CURVES = 24  # Up to this many curves, a summary can afford their predictions unasked.


def predictable_curves(data: xr.Dataset, variable: str = "recovered") -> int:
    sweep, rows, criterion = definition(data), cells(data), criterion_for(data, variable)
    return sum(
        not obstacle(rows[group[0]], sweep["algorithms"][label], criterion, matrix=False)
        for group in curves(data, "m")[1]
        for label in labels(data)
    )


def _present(counts: xr.Dataset, names: tuple[str, ...], full: bool) -> list[str]:
    return [name for name in names if full or counts[name].any()]


def _attempted(counts: xr.Dataset) -> np.ndarray:
    return np.asarray(sum(counts[name].values for name in ("trials", *UNFINISHED))) > 0


def summary_table(
    data: xr.Dataset, variable: str, counts: xr.Dataset, *, theory: bool, full: bool
) -> Table:
    """`recovery`'s counts; with ``theory``, beside the prediction and the asymptotic threshold."""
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
    data: xr.Dataset, variable: str, counts: xr.Dataset, *, along: str, theory: bool, full: bool
) -> Table:
    found = transitions_of(data, variable, counts, along)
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
    """Paired wins and losses by cell, and the shift of each curve's 50% point.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    against
        The label of the baseline algorithm.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    along
        The numeric coordinate that runs along a curve.
    full
        Whether to keep the columns that are constant or all zero.

    Returns
    -------
    tuple of Table
        Those of `compare` and of `shifts`, ready to print.
    """
    return paired_tables(
        with_dimensions(data), against, variable, recovery(data, variable), along=along, full=full
    )


def paired_tables(
    data: xr.Dataset, against: str, variable: str, counts: xr.Dataset, *, along: str, full: bool
) -> tuple[Table, Table]:
    """`comparison_tables`, given `recovery`'s counts."""
    pairs, moved = (
        compare(data, against, variable),
        shifts_of(data, against, variable, counts, along),
    )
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


def remarks(data: xr.Dataset, variable: str, counts: xr.Dataset, *, theory: bool) -> list[str]:
    """Progress, the trials without a verdict with their commonest messages, and the fit."""
    total = sum(int(counts[name].sum()) for name in ("trials", *UNFINISHED))
    lines = [
        f"{int(counts['trials'].sum()):,} of {total:,} trials have a verdict.",
        shortfall(counts),
    ]
    messages = Counter[str]()
    for _, part in blocks(data) if unknown(counts).any() and "message" in data else ():
        if (failed := lost(part)).any():
            messages.update(part["message"].values[failed].tolist())
    lines += [f"{number:,} x {message}" for message, number in messages.most_common(5)]
    if theory and (fit := fit_of(data, variable, counts)):
        lines.append(f"Goodness of fit: {fit}.")
    return list(filter(None, lines))
