"""The tables and remarks that describe any sweep, for the terminal and for reports."""

from __future__ import annotations

from collections import Counter

import numpy as np
import xarray as xr

from ..meaning import is_noisy
from ..reading.blocks import blocks
from ..reading.dataset import (
    cells,
    curves,
    definition,
    labels,
    usual_axis,
    with_dimensions,
)
from ..reading.options import knows_signal, shown_labels
from ..reading.planes import plane_ratios
from ..reading.results import CURVES
from ..reading.variables import ERROR_DB, FLOOR_DB, MARKS, Better, Level, Outcome, is_verdict, lost
from ..statistics.comparisons import DIFFERENCES, compare, places_of, shifts_of
from ..statistics.fit import fit_of
from ..statistics.medians import errors
from ..statistics.rates import UNFINISHED, counted_along, shortfall, transitions_of, unknown
from ..theory.planes import critical_nonzeros
from ..theory.predictions import criterion_for, expected, expected_errors, requirements
from ..theory.programs import obstacle
from .tables import Table

QUICK_CURVES = 24  # Up to this many curves, a summary can afford their predictions unasked.
QUICK_ERRORS = 500  # The same for errors, in pairs of algorithm and cell.


def predictable_curves(data: xr.Dataset, variable: str = "recovered") -> int:
    sweep, rows, criterion = definition(data), cells(data), criterion_for(data, variable)
    return sum(
        not obstacle(rows[group[0]], sweep["algorithms"][label], criterion, matrix=False)
        for group in curves(data, "m", "k")[1]
        for label in labels(data)
    )


def is_approximate(data: xr.Dataset) -> bool:
    """Whether noise or a tail rules out exact recovery in some cell, so that the error matters."""
    rows = cells(data)
    return any(is_noisy(row) or (row.get("tail") and ":" not in row["kind"]) for row in rows)


def _present(counts: xr.Dataset, names: tuple[str, ...], full: bool) -> list[str]:
    return [name for name in names if full or counts[name].any()]


def _attempted(counts: xr.Dataset) -> np.ndarray:
    return np.asarray(sum(counts[name].values for name in ("trials", *UNFINISHED))) > 0


def _measure_columns(
    data: xr.Dataset, measure: str, *, theory: bool | None, full: bool
) -> dict[str, xr.Variable]:
    found = errors(data, measure)
    sources = {measure: str(next(iter(found)))} | {
        f"{measure}_{name}": name
        for name in ("low", "high", "mean", *(("mean_low", "mean_high") if full else ()))
    }
    columns = {name: found[source].variable for name, source in sources.items()}
    if measure != ERROR_DB:
        return columns
    if full or found["exact"].any():
        columns["exact"] = found["exact"].variable
    if theory or (theory is None and data["planned"].size <= QUICK_ERRORS):
        predicted = expected_errors(data)[ERROR_DB]
        if predicted.notnull().any():
            columns["predicted_error_db"] = predicted.variable
    return columns


def summary_table(
    data: xr.Dataset,
    variable: Outcome,
    counts: xr.Dataset,
    *,
    theory: bool,
    full: bool,
    measure: str | None = None,
    error_theory: bool | None = None,
) -> Table:
    """`recovery`'s counts; with ``theory``, beside the prediction and the asymptotic threshold.

    Then comes a ``measure``: unasked the error, if the table is ``full`` or `is_approximate`. Its
    prediction is added for ``error_theory``, or for None if that is quick.
    """
    names = ["trials", "successes", "probability", "low", "high"]
    names += _present(counts, UNFINISHED, full)
    if theory and isinstance(variable, str):
        prediction = expected(data, variable)
        counts = counts.assign(
            predicted=prediction["probability"], gaussian_threshold=prediction["threshold"]
        )
        names += [
            k for k in ("predicted", "gaussian_threshold") if full or counts[k].notnull().any()
        ]
    names += _present(counts, MARKS, full)
    title = "Recovery probabilities, with exact 95% intervals"
    if isinstance(variable, Level):
        title = f"Probabilities that {variable}, with exact 95% intervals"
    matters = measure is not None or is_approximate(data)
    if measure or ((matters or full) and "relative_error" in data):
        measure = measure or ERROR_DB
        columns = _measure_columns(
            data, measure, theory=error_theory if matters else False, full=full
        )
        # A measure may be called as a column or an option is.
        taken = {*names, *counts.coords}
        columns = {f"median_{k}" if k in taken else k: v for k, v in columns.items()}
        counts, names = counts.assign(columns), [*names, *columns]
        title += f"; then the median {measure}, its 95% interval and the mean"
        if "exact" in columns:
            title += f" (an exact recovery counts as {FLOOR_DB:g} dB)"
    return Table.of(counts, names, full=full, keep=_attempted(counts), title=title)


def transition_table(
    data: xr.Dataset, variable: Outcome, counts: xr.Dataset, *, along: str, theory: bool, full: bool
) -> Table:
    found = transitions_of(data, variable, counts, along)
    names = [f"{along}50", "low", "high", "trials", *_present(found, UNFINISHED, full)]
    if theory and along == "m" and isinstance(variable, str) and "k" in found.coords:
        needs = requirements(data, 0.5, variable, samples=10_000)
        found = found.assign(
            predicted_least_m=needs["least_m"].variable,
            gaussian_threshold=needs["threshold"].variable,
        )
        names += ["predicted_least_m", "gaussian_threshold"]
    upright = along == "k" or (along == "rho" and along in plane_ratios(counts))
    if theory and upright and variable == "recovered":
        most = critical_nonzeros(with_dimensions(data), curves(counts, along)[1])
        found["gaussian_threshold"] = CURVES, most / (found["m"].values if along == "rho" else 1)
        names += ["gaussian_threshold"] if full or np.isfinite(most).any() else []
    names += _present(found, MARKS, full)
    points = f"Where the median {variable}" if isinstance(variable, Level) else "50% points"
    title = f"{points}, with 95% intervals (- where a curve does not cross)"
    return Table.of(found, names, full=full, keep=_attempted(found), title=title)


def comparison_tables(
    data: xr.Dataset,
    against: str,
    variable: str = "recovered",
    *,
    at: float | None = None,
    along: str | None = None,
    full: bool = False,
) -> tuple[Table, ...]:
    """Paired wins and losses by cell, and the shift of each curve's 50% point.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    against
        The label of the baseline algorithm.
    variable
        A verdict, ``"error_db"`` or a measure.
    at
        The value that a measure's median crosses. Without it a measure has no table of shifts.
    along
        The numeric problem key or swept option that runs along a curve; see `transitions`.
    full
        Whether to keep the columns that are constant or all zero.

    Returns
    -------
    tuple of Table
        Those of `compare` and of `shifts`, ready to print.
    """
    data = with_dimensions(data)
    pairs = pair_table(data, against, variable, full=full)
    if at is None and not is_verdict(data, variable):
        return (pairs,)
    along = along or usual_axis(data)
    counted = counted_along(data, variable, at, along)
    return pairs, shift_table(*counted, against=against, along=along, full=full)


def _baseline(data: xr.Dataset, against: str) -> str:
    return shown_labels(data)[places_of(data, against)[1]]


def pair_table(
    data: xr.Dataset, against: str, variable: str, *, full: bool, better: Better | None = None
) -> Table:
    pairs = compare(data, against, variable, better=better)
    names = ["pairs", "wins", "losses", "p_value", "p_adjusted"]
    names += _present(pairs, ("unresolved",), full)
    method = "exact test, Holm's correction"
    if pairs["unresolved"].any():
        method += ", the least favourable outcome of the unresolved pairs"
    title = f"Against {_baseline(data, against)}, on the same instances ({method})"
    if "difference" in pairs:
        names += DIFFERENCES
        title += f", in {variable}: the median and the mean difference, with 95% intervals"
    return Table.of(pairs, names, full=full, keep=pairs["p_value"].notnull().values, title=title)


def shift_table(
    data: xr.Dataset, variable: Outcome, counts: xr.Dataset, *, against: str, along: str, full: bool
) -> Table:
    """`shifts`, given `recovery`'s counts."""
    moved = shifts_of(data, against, variable, counts, along)
    point = (
        f"the point where the median {variable}" if isinstance(variable, Level) else "the 50% point"
    )
    title = f"Shift of {point} in {along} from {_baseline(data, against)}, with 95% intervals"
    return Table.of(moved, ("shift", "low", "high"), full=full, title=title)


def _cautions(data: xr.Dataset) -> list[str]:
    lines = [
        f"{label} knows the signal, as no real method does: read it as a bound."
        for label, knowing in zip(labels(data), knows_signal(data), strict=True)
        if knowing
    ]
    if any(row.get("same_matrix") and ":" not in row["kind"] for row in cells(data)):
        lines.append(
            "With same_matrix, intervals are for each cell's one matrix, not the ensemble."
        )
    return lines


def remarks(data: xr.Dataset, variable: Outcome, counts: xr.Dataset, *, theory: bool) -> list[str]:
    """Progress, the trials without a verdict and their commonest messages, cautions, the fit."""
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
    lines += _cautions(data)
    if theory and isinstance(variable, str) and (fit := fit_of(data, variable, counts)):
        lines.append(f"Goodness of fit: {fit}.")
    return list(filter(None, lines))
