"""Statistics of Zhang et al.'s weight factor eta over a sweep's trials."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from ..meaning.statuses import TrialStatus
from ..meaning.weighting import Floats
from ..reading.dataset import with_dimensions
from ..reading.results import by_cell
from ..reading.variables import when_done
from ..theory.bounds import theta
from .rates import recovery, unknown

# Eta spans many orders of magnitude, so its histograms have bins of a tenth of a decade.
# The first and last bins also take the values beyond them, zero included.
ETA_EDGES = 10 ** (np.arange(-60, 62) / 10 - 0.05)


def eta_histogram(values: Floats) -> Floats:
    """Counts in the bins between `ETA_EDGES`."""
    defined = np.clip(values[~np.isnan(values)], ETA_EDGES[0], ETA_EDGES[-1])
    return np.histogram(defined, ETA_EDGES)[0].astype(float)


def eta_mode(histograms: Floats) -> Any:
    """Along the last axis, the middle of the fullest bin after a light smoothing; NaN if empty."""
    padded = np.pad(histograms, [(0, 0)] * (histograms.ndim - 1) + [(2, 2)])
    peak = (sliding_window_view(padded, 5, axis=-1) @ [1.0, 4, 6, 4, 1]).argmax(-1)
    return np.where(histograms.any(-1), np.sqrt(ETA_EDGES[peak] * ETA_EDGES[peak + 1]), np.nan)[()]


def eta_values(data: xr.Dataset, variable: str) -> Floats:
    if variable not in data:
        raise KeyError(f"the store has no variable {variable!r}; list its support in eta_supports")
    return when_done(data, variable)


def eta_summary(data: xr.Dataset, variable: str = "eta") -> xr.Dataset:
    """For each algorithm and cell: eta's ``median`` and ``mode``, and the share ``undefined``.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        ``eta``, or one that the sweep's ``eta_supports`` added.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: ``trials``, ``median``, ``mode`` and ``undefined``.
    """
    data = with_dimensions(data)
    values, done = (
        eta_values(data, variable),
        np.sum(data["status"].values == TrialStatus.DONE, axis=2),
    )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All may be undefined.
        median, undefined = (
            np.nanmedian(values, axis=2),
            1 - np.sum(~np.isnan(values), axis=2) / done,
        )
    mode = eta_mode(np.apply_along_axis(eta_histogram, 2, values))
    return by_cell(data, trials=done, median=median, mode=mode, undefined=undefined)


def eta_ranking(
    data: xr.Dataset, variable: str = "eta", *, statistic: str = "median"
) -> xr.Dataset:
    """In each cell, how well a smaller eta picks the algorithm that recovers more often.

    Of the pairs of algorithms that differ in both, ``concordant`` are ranked rightly and
    ``discordant`` wrongly. ``agreement``, Goodman and Kruskal's gamma, runs from -1 to 1. A pair
    is left out if the outcomes of trials without a verdict could change which recovers more often.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        ``eta``, or one that the sweep's ``eta_supports`` added.
    statistic
        ``"median"`` or ``"mode"``.

    Returns
    -------
    xarray.Dataset
        Over ``cell``: ``concordant``, ``discordant`` and ``agreement``.
    """
    etas, counts = eta_summary(data, variable)[statistic], recovery(data)
    successes, lost = counts["successes"].values, unknown(counts)
    ran = counts["trials"].values + lost
    least, most = np.array([successes, successes + lost]) / np.where(ran > 0, ran, np.nan)
    better, eta = least[:, None] > most, etas.values
    right, wrong = (
        np.sum(better & order, axis=(0, 1)) for order in (eta[:, None] < eta, eta[:, None] > eta)
    )
    agreement = (right - wrong) / np.where(right + wrong > 0, right + wrong, np.nan)
    variables = {"concordant": right, "discordant": wrong, "agreement": agreement}
    return xr.Dataset(
        {k: ("cell", v) for k, v in variables.items()}, etas.isel(algorithm=0, drop=True).coords
    )


def collapse(data: xr.Dataset, variable: str = "recovered", *, eta: str = "eta") -> xr.Dataset:
    """`recovery` with ``rescaled_m``, ``m / (2 eta k ln(n - k))``, eta being the cell's median.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    eta
        ``eta``, or one that the sweep's ``eta_supports`` added.

    Returns
    -------
    xarray.Dataset
        Over ``(algorithm, cell)``: the variables of `recovery`, and ``rescaled_m``.
    """
    counts, median = recovery(data, variable), eta_summary(data, eta)["median"]
    rescaled = theta(counts["m"], counts["n"], counts["k"]) / median.where(
        (median > 0) & (median < np.inf)
    )
    return counts.assign(rescaled_m=rescaled.transpose("algorithm", "cell"))
