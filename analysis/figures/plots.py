"""Recovery, errors and other measures along an axis."""

from __future__ import annotations

from typing import Literal

import xarray as xr
from matplotlib.axes import Axes

from ..reading.dataset import with_dimensions
from ..reading.refusals import AnalysisError
from ..reading.variables import ERROR_DB
from .charts import chart
from .painters import measure_painter, recovery_painter
from .series import Names, series_along


def plot_recovery(
    data: xr.Dataset,
    variable: str = "recovered",
    *,
    x: str = "m",
    theory: bool = True,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Recovery curves with exact 95% intervals, one for each algorithm and curve.

    The rescaled axes are ``"m/n"``, ``"theta"``, ``"rescaled_m"`` and ``"noise_variance"``. Where
    ``theory`` applies, a line is the finite-n prediction and a dotted one the asymptotic threshold.
    ``names`` replace the legend's texts: one for each curve, or a mapping from an algorithm's label
    or a whole text to its new one.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        The verdict: ``recovered``, ``recovered_<label>``, or your own variable of 0 and 1.
    x
        A problem's key, a swept option, ``"algorithm"``, or a rescaled axis such as ``"m/n"``.
    theory
        Whether to draw the theory, where it applies.
    names
        The legend's texts: a list, or a mapping from old to new.
    ax
        Where to draw. By default, a new figure, with panels if there are many curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    data = with_dimensions(data)
    series, abscissa = series_along(data, x, names)
    return chart(recovery_painter(data, variable, theory), series, abscissa, ax)


def plot_error(
    data: xr.Dataset,
    variable: str = ERROR_DB,
    *,
    x: str = "m",
    average: Literal["median", "mean"] = "median",
    theory: bool = True,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """The median error in dB, or that of any measure, with the 95% intervals of `errors`.

    Along a swept option, an algorithm without that option is a level line. An infinite value
    is a triangle at the top, and an open end of an interval is an arrow.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        ``"error_db"``, a measure, or a number that an algorithm returned.
    x
        A problem's key, a swept option, ``"algorithm"``, or a rescaled axis such as ``"m/n"``.
    average
        ``"median"`` or ``"mean"``, over the trials.
    theory
        Whether to draw the error that state evolution predicts, where `predicted` has one.
    names
        The legend's texts, as in `plot_recovery`.
    ax
        Where to draw. By default, a new figure, with panels if there are many curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    if average not in ("median", "mean"):
        raise AnalysisError(f'average={average!r} must be "median" or "mean"')
    data = with_dimensions(data)
    series, abscissa = series_along(data, x, names)
    return chart(measure_painter(data, variable, average, theory), series, abscissa, ax)


def plot_mean(
    data: xr.Dataset, variable: str, *, x: str = "m", names: Names = None, ax: Axes | None = None
) -> Axes:
    """The mean of a measure such as ``seconds`` or ``solves``, with 95% intervals.

    It is over the trials that are done and have the measure. An infinite mean, as of the errors of
    an algorithm that diverged, is a triangle at the top. ``names`` is as in `plot_recovery`.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        A measure, or a number that an algorithm returned.
    x
        A problem's key, a swept option, ``"algorithm"``, or a rescaled axis such as ``"m/n"``.
    names
        The legend's texts: a list, or a mapping from old to new.
    ax
        Where to draw. By default, a new figure, with panels if there are many curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    return plot_error(data, variable, x=x, average="mean", theory=False, names=names, ax=ax)
