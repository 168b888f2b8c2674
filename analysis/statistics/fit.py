"""Whether a simulation agrees with the finite-n prediction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, stdtr

from ..meaning.weighting import Floats
from ..reading.blocks import stripes
from ..reading.dataset import curves, with_dimensions
from ..reading.variables import lost, verdicts
from ..theory.predictions import expected, samples_for
from .rates import recovery, unknown


@dataclass(frozen=True)
class Fit:
    """How a simulation agrees with the prediction, over the ``cells`` that have one.

    ``excess`` is the mean of success minus predicted probability over the trials of the cells
    predicted between 2% and 98%. Trials without a verdict could move it by up to ``allowance``.

    Attributes
    ----------
    cells
        How many were tested.
    excess
        Simulation minus prediction.
    standard_error
        Of the excess.
    p_value
        Of the hypothesis that the prediction is right.
    allowance
        How far trials without a verdict could move the excess.
    """

    cells: int
    excess: float
    standard_error: float
    p_value: float
    allowance: float = 0.0

    def __str__(self) -> str:
        caveat = (
            " with the best-fitting outcome of the trials without a verdict"
            if self.allowance
            else ""
        )
        overall = f"over {self.cells} cells, p = {self.p_value:.2g}{caveat}"
        if np.isnan(self.excess):  # No cell is predicted near the middle.
            return overall
        return (
            f"simulation minus prediction is {self.excess:+.4f} (standard error "
            f"{self.standard_error:.4f}); {overall}"
        )


def goodness_of_fit(data: xr.Dataset, variable: str = "recovered") -> Fit | None:
    """Test the simulation against the finite-n prediction; None if no cell has both.

    Two tests share the level: a t test of the excess, which finds a small shift common to all
    cells, and exact binomial tests of each cell, which find one that is far off. The t test pools
    within seeds, so it holds although algorithms share instances. Both allow for the prediction's
    own sampling error, and for either outcome of a trial without a verdict.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        The verdict of one of the sweep's criteria.

    Returns
    -------
    Fit or None
        The mean excess over the prediction, and the p-value.
    """
    return fit_of(with_dimensions(data), variable, recovery(data, variable))


def _by_seed(
    data: xr.Dataset, variable: str, p: Floats, middle: NDArray[np.bool_]
) -> tuple[int, Floats]:
    """How many seeds have trials in the ``middle`` cells, and the sums of products of their totals.

    A seed's totals are its excess if its trials without a verdict all fail, the same if they all
    succeed, and its number of trials.
    """
    seeds, products = 0, np.zeros((3, 3))
    for width, stripe in stripes(data) if middle.any() else ():
        totals = np.zeros((3, width))
        for cells, part in stripe:
            used = middle[:, cells]
            outcomes, unjudged = verdicts(part, variable)[used], lost(part)[used]
            ran = unjudged | ~np.isnan(outcomes)
            least = np.sum(outcomes == 1, axis=0) - p[:, cells][used] @ ran
            totals += least, least + unjudged.sum(axis=0), ran.sum(axis=0)
        seeds += int(np.count_nonzero(totals[2]))
        products += totals @ totals.T
    return seeds, products


def fit_of(data: xr.Dataset, variable: str, counts: xr.Dataset) -> Fit | None:
    """`goodness_of_fit`, given `recovery`'s counts."""
    theory = expected(data, variable)
    p, error = theory["probability"].values, theory["standard_error"].values
    successes, either = counts["successes"].values, unknown(counts)
    trials = counts["trials"].values + either
    tested = ~np.isnan(p) & (trials > 0)
    if not tested.any():
        return None
    margin = 3 * error + 3 / samples_for(data)
    below = bdtr(successes + either, trials, np.clip(p - margin, 0, 1))
    above = np.where(successes > 0, bdtrc(successes - 1, trials, np.clip(p + margin, 0, 1)), 1.0)
    p_values = [2 * tested.sum() * np.minimum(below, above)[tested].min()]

    middle = tested & (p > 0.02) & (p < 0.98)
    seeds, products = _by_seed(data, variable, p, middle)
    size, judged = trials[middle].sum(), (trials - either)[middle].sum()
    excess, spread, allowance = np.nan, np.inf, 0.0
    if seeds > 1 and judged:
        excess = np.sum((successes - (trials - either) * p)[middle]) / judged
        low = np.sum((successes - trials * p)[middle]) / size
        high = low + (size - judged) / size
        centred = np.array([1, 0, -low] if abs(low) < abs(high) else [0, 1, -high])
        scatter = centred @ products @ centred * seeds / (seeds - 1)
        independent = np.sum((trials * p * (1 - p))[middle])
        # The errors of the predictions along one curve move together.
        drift = np.where(middle, trials * error, 0)
        shared = sum(np.sum(drift[:, group].sum(axis=1) ** 2) for group in curves(data, "m")[1])
        spread, allowance = np.sqrt(max(scatter, independent) + shared) / size, high - low
        p_values.append(2 * stdtr(seeds - 1, -max(low, -high, 0) / spread))
    p_value = min(2 * min(p_values), 1.0)
    return Fit(int(tested.sum()), float(excess), float(spread), float(p_value), float(allowance))
