"""The predicted error of the convex programs, on arrays. docs/prediction.md has the method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..meaning.evolution import Evolution, Population, State
from ..meaning.signals import SCALINGS, entry_size
from ..meaning.weighting import Floats, checked_weights
from .finite import checked_rows


@dataclass(frozen=True)
class ErrorPrediction:
    """Medians over Gaussian matrices and noise, in the common shape of the arguments.

    Attributes
    ----------
    error_db
        ``20 log10(||estimate - x|| / ||x||)``; minus infinity if recovery is exact.
    penalty
        That at which `wl1lab.solvers.weighted_lasso` has this estimate.
    residual
        ``||y - A estimate||``, the radius at which `wl1lab.solvers.basis_pursuit` has it.
    """

    error_db: Any
    penalty: Any
    residual: Any


def _grouped(
    labels: NDArray[Any], x: ArrayLike, nonnegative: bool
) -> tuple[Population, NDArray[Any], NDArray[np.intp]]:
    """The signal's entries, the distinct labels, and each entry's place among those."""
    signal = np.asarray(x, float)
    if signal.ndim != 1 or signal.shape != labels.shape:
        raise ValueError(
            f"x has shape {signal.shape}, but its weights or groups {labels.shape}; give two "
            "vectors of n entries"
        )
    if not (np.isfinite(signal).all() and signal.any()):
        raise ValueError("x must be finite, and not all zero")
    if nonnegative and signal.min() < 0:
        raise ValueError("x has a negative entry; remove nonnegative=True")
    distinct, groups = np.unique(labels, return_inverse=True)
    return Population.pooled(np.ones(len(signal)), np.abs(signal), groups), distinct, groups


def _amounts(name: str, given: ArrayLike, *, positive: bool = False) -> Floats:
    values = np.asarray(given, float)
    if not np.all((values > 0 if positive else values >= 0) & (values < np.inf)):
        least = "positive" if positive else "not negative"
        raise ValueError(f"{name}={values} must be finite and {least}")
    return values


def _entry_size(scaling: str, m: float) -> float:
    if scaling not in SCALINGS:
        raise ValueError(f"scaling={scaling!r} must be one of {', '.join(SCALINGS)}")
    return entry_size({"scaling": scaling, "m": m})


def _predict(
    point: Callable[[Evolution, float, float], State],
    value: ArrayLike,
    weights: ArrayLike,
    x: ArrayLike,
    m: ArrayLike,
    noise_std: ArrayLike,
    scaling: str,
    nonnegative: bool,
) -> ErrorPrediction:
    """``point(path, value, size)`` picks the estimate; A's entries are of that ``size``."""
    signal, distinct, _ = _grouped(checked_weights(weights), x, nonnegative)

    def one(rows: int, noise: float, value: float) -> tuple[float, float, float]:
        size = _entry_size(scaling, rows)
        state = point(Evolution(signal, distinct, rows, noise / size, nonnegative), value, size)
        return state.error_db, state.penalty * size**2, state.residual * size

    each = np.vectorize(one, otypes=[float] * 3)
    found = each(checked_rows(m), _amounts("noise_std", noise_std), value)
    return ErrorPrediction(*(values[()] for values in found))


def lasso_error(
    weights: ArrayLike,
    x: ArrayLike,
    m: ArrayLike,
    *,
    noise_std: ArrayLike,
    penalty: ArrayLike,
    scaling: str = "unit_variance",
    nonnegative: bool = False,
) -> ErrorPrediction:
    """The error of minimising ``0.5 * ||y - A x||^2 + penalty * sum(weights * |x|)``.

    Parameters
    ----------
    weights
        One weight in [0, inf] for each of the n entries.
    x
        A typical signal, of shape (n,). Only the sizes of its entries at each weight matter.
    m
        The number of measurements, or an array of them.
    noise_std
        The standard deviation of the noise on each measurement, or an array of them.
    penalty
        A positive number, or an array of them.
    scaling
        Of the Gaussian matrix: ``"unit_variance"``, ``"sqrt_m"`` or ``"unit_columns"``.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.

    Returns
    -------
    ErrorPrediction
        The median error in dB, with the Lasso's penalty and the residual there.

    Raises
    ------
    NoPrediction
        If there are so many zero weights that the minimiser is not unique.

    Examples
    --------
    >>> x = np.arange(500) < 40
    >>> lasso_error(np.ones(500), x, 200, noise_std=1, penalty=[20, 40]).error_db.round(1)
    array([-11.3,  -8.2])
    """
    return _predict(
        lambda path, value, size: path.lasso(value / size**2),
        _amounts("penalty", penalty, positive=True),
        weights,
        x,
        m,
        noise_std,
        scaling,
        nonnegative,
    )


def sqrt_lasso_error(
    weights: ArrayLike,
    x: ArrayLike,
    m: ArrayLike,
    *,
    noise_std: ArrayLike,
    penalty: ArrayLike,
    scaling: str = "unit_variance",
    nonnegative: bool = False,
) -> ErrorPrediction:
    """The error of minimising ``||y - A x|| + penalty * sum(weights * |x|)``.

    Parameters
    ----------
    weights, x, m, noise_std, scaling, nonnegative
        As in `lasso_error`.
    penalty
        A positive number, or an array of them.

    Returns
    -------
    ErrorPrediction
        The median error in dB, with the Lasso's penalty and the residual there.
    """
    return _predict(
        lambda path, value, size: path.root_lasso(value / size),
        _amounts("penalty", penalty, positive=True),
        weights,
        x,
        m,
        noise_std,
        scaling,
        nonnegative,
    )


def basis_pursuit_error(
    weights: ArrayLike,
    x: ArrayLike,
    m: ArrayLike,
    *,
    noise_std: ArrayLike = 0.0,
    radius: ArrayLike = 0.0,
    scaling: str = "unit_variance",
    nonnegative: bool = False,
) -> ErrorPrediction:
    """The error of minimising ``sum(weights * |x|)`` subject to ``||A x - y|| <= radius``.

    Parameters
    ----------
    weights, x, m, noise_std, scaling, nonnegative
        As in `lasso_error`.
    radius
        A number, or an array of them. The noise's own norm is about ``noise_std * sqrt(m)``.

    Returns
    -------
    ErrorPrediction
        The median error in dB, with the Lasso's penalty and the residual there.

    Raises
    ------
    NoPrediction
        If no estimate meets the radius, or the minimiser is not unique.

    Examples
    --------
    >>> basis_pursuit_error(np.ones(500), np.arange(500) < 40, [100, 160]).error_db.round(1)
    array([-0.9, -inf])
    """
    return _predict(
        lambda path, value, size: path.within(value / size),
        _amounts("radius", radius),
        weights,
        x,
        m,
        noise_std,
        scaling,
        nonnegative,
    )


def tuned_penalty(
    weights: ArrayLike,
    x: ArrayLike,
    m: ArrayLike,
    *,
    noise_std: ArrayLike,
    scaling: str = "unit_variance",
    nonnegative: bool = False,
) -> ErrorPrediction:
    """The Lasso's penalty of least predicted error.

    Parameters
    ----------
    weights, x, m, noise_std, scaling, nonnegative
        As in `lasso_error`.

    Returns
    -------
    ErrorPrediction
        That ``penalty``, its error, and as ``residual`` the best radius for basis pursuit.

    Examples
    --------
    >>> best = tuned_penalty(np.ones(500), np.arange(500) < 40, 200, noise_std=1)
    >>> round(float(best.penalty), 1), round(float(best.error_db), 1)
    (9.4, -12.2)
    """
    return _predict(
        lambda path, value, size: path.least_error(),
        0.0,
        weights,
        x,
        m,
        noise_std,
        scaling,
        nonnegative,
    )


def tuned_weights(
    groups: ArrayLike,
    x: ArrayLike,
    m: int,
    *,
    noise_std: float,
    scaling: str = "unit_variance",
    nonnegative: bool = False,
) -> Floats:
    """The weights, equal within each group, whose `tuned_penalty` has the least predicted error.

    As the noise vanishes they become the `optimal_weights`, if those recover the signal.

    Parameters
    ----------
    groups
        A label for each of the n entries, such as whether it is in a known set.
    x
        A typical signal, of shape (n,). Only the sizes of its entries in each group matter.
    m
        The number of measurements.
    noise_std
        The standard deviation of the noise on each measurement.
    scaling
        Of the Gaussian matrix: ``"unit_variance"``, ``"sqrt_m"`` or ``"unit_columns"``.
    nonnegative
        Whether the signal is non-negative, and the solver is told so.

    Returns
    -------
    numpy.ndarray
        A weight for each entry. The largest finite one is 1; a group of zeros gets infinity.

    Examples
    --------
    >>> x, known = np.arange(500) < 40, np.isin(np.arange(500), range(12, 52))
    >>> np.unique(tuned_weights(known, x, 150, noise_std=1)).round(2)
    array([0.15, 1.  ])
    """
    signal, distinct, places = _grouped(np.asarray(groups), x, nonnegative)
    rows = int(checked_rows(m))
    noise = float(_amounts("noise_std", noise_std)) / _entry_size(scaling, rows)
    path = Evolution(signal, np.ones(len(distinct)), rows, noise, nonnegative)
    return path.best_weights()[places]
