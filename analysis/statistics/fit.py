"""Whether a simulation agrees with the finite-n prediction."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import bdtr, bdtrc, stdtr

from ..reading.dataset import curves, with_dimensions
from ..reading.variables import lost, verdicts
from ..theory.predictions import expected, samples_for
from .rates import recovery, unknown


@dataclass(frozen=True)
class Fit:
    """How a simulation agrees with the prediction, over the ``cells`` that have one.

    ``excess`` is the mean of success minus predicted probability over the trials of the cells
    predicted between 2% and 98%. Trials without a verdict could move it by up to ``allowance``.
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
        return (
            f"simulation minus prediction is {self.excess:+.4f} (standard error "
            f"{self.standard_error:.4f}); over {self.cells} cells, p = {self.p_value:.2g}{caveat}"
        )


def goodness_of_fit(data: xr.Dataset, variable: str = "recovered") -> Fit | None:
    """Test the simulation against the finite-n prediction; None if no cell has both.

    Two tests share the level: a t test of the excess, which finds a small shift common to all
    cells, and exact binomial tests of each cell, which find one that is far off. The t test pools
    within seeds, so it holds although algorithms share instances. Both allow for the prediction's
    own sampling error, and for either outcome of a trial without a verdict.
    """
    data = with_dimensions(data)
    theory, counts = expected(data, variable), recovery(data, variable)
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
    residuals = verdicts(data, variable)[middle] - p[middle, None]
    unjudged = lost(data)[middle]
    judged = np.sum(~np.isnan(residuals), axis=0)
    sizes = judged + unjudged.sum(axis=0)
    excess, spread, allowance = np.nan, np.inf, 0.0
    if (seeds := np.count_nonzero(sizes)) > 1 and judged.any():
        by_seed = np.nansum(residuals, axis=0)
        excess = by_seed.sum() / judged.sum()
        # Each seed's total if its trials without a verdict all fail, and if they all succeed.
        least = by_seed - np.sum(
            np.broadcast_to(p[middle, None], unjudged.shape), 0, where=unjudged
        )
        most = least + sizes - judged
        low, high = least.sum() / sizes.sum(), most.sum() / sizes.sum()
        totals, nearest = (least, low) if abs(low) < abs(high) else (most, high)
        scatter = np.sum((totals - nearest * sizes) ** 2) * seeds / (seeds - 1)
        independent = np.sum((trials * p * (1 - p))[middle])
        # The errors of the predictions along one curve move together.
        drift = np.where(middle, trials * error, 0)
        shared = sum(np.sum(drift[:, group].sum(axis=1) ** 2) for group in curves(data, "m")[1])
        spread, allowance = np.sqrt(max(scatter, independent) + shared) / sizes.sum(), high - low
        p_values.append(2 * stdtr(seeds - 1, -max(low, -high, 0) / spread))
    p_value = min(2 * min(p_values), 1.0)
    return Fit(int(tested.sum()), float(excess), float(spread), float(p_value), float(allowance))
