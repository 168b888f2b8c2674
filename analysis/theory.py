"""A sweep's cells set against theory: thresholds, finite-n predictions and goodness of fit."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np
import xarray as xr
from scipy.special import bdtr, bdtrc, stdtr

from .bounds import sample_bound
from .dataset import cells, curves, definition, labels, with_dimensions
from .experiment import (
    DEFAULT_PENALTY,
    EQUAL_AMPLITUDES,
    LASSO,
    Values,
    asymptote,
    criterion_of,
    is_nonnegative,
    obstacle,
    penalty_of,
    program_of,
    weight_groups,
)
from .finite import (
    SAMPLES,
    Magnitudes,
    NoPrediction,
    Prediction,
    lasso_chances,
    least_measurements,
    pursuit_chances,
)
from .measures import lost, verdicts
from .statistics import by_cell, by_curve, recovery, unknown


def expected(data: xr.Dataset, variable: str = "recovered") -> xr.Dataset:
    """`predicted`, with just enough samples to be far less noisy than the simulation beside it."""
    return predicted(data, variable, samples=_samples_for(data))


def _samples_for(data: xr.Dataset) -> int:
    return min(max(20 * data.sizes.get("seed", 1), 4000), SAMPLES)


def _magnitudes(cell: Values) -> Magnitudes:
    k, kind, scale = cell["k"], cell["amplitudes"], cell["amplitude"]
    if kind == "power_law":
        sizes = scale * np.arange(1.0, k + 1) ** -cell["decay"]
        return lambda rng, count: rng.permuted(np.tile(sizes[:, None], count), axis=0)
    if kind in ("gaussian", "nonnegative"):
        return lambda rng, count: scale * np.abs(rng.standard_normal((k, count)))
    if kind not in EQUAL_AMPLITUDES:
        raise NoPrediction("theory does not know these amplitudes")
    return lambda rng, count: np.full((k, 1), scale)


def predictor(
    cell: Values, algorithm: Values, criterion: Values, samples: int, seed: int
) -> Callable[[Any], Prediction]:
    """The success probability as a function of m; raises `NoPrediction` where none applies."""
    if reason := obstacle(cell, algorithm, criterion):
        raise NoPrediction(reason)
    options = algorithm["options"]
    groups, nonnegative = weight_groups(cell, options), is_nonnegative(options)
    seed += crc32(np.r_[groups.inside, groups.outside, groups.weights.round(6)].tobytes())

    def pursuit(m: Any) -> Prediction:
        tied = nonnegative and groups.support_squares() == 0
        if tied and m.min() < groups.k + groups.wrong_zeros():
            raise NoPrediction("with more zero weights than rows, the minimiser may not be unique")
        return pursuit_chances(groups, m, nonnegative, samples, seed)

    def lasso(m: Any) -> Prediction:
        penalties = np.array([penalty_of({**cell, "m": rows}, options, groups) for rows in m])
        on_support = np.repeat(groups.weights, groups.inside.astype(int))
        partial = criterion_of(cell, criterion)["name"] == "partial_signs"
        return lasso_chances(
            groups,
            on_support,
            _magnitudes(cell),
            m,
            penalties,
            cell["noise_std"],
            partial,
            samples,
            seed,
        )

    return lasso if program_of(algorithm) == LASSO else pursuit


def _criterion(data: xr.Dataset, variable: str) -> Values:
    sweep = definition(data)
    extra = {
        f"recovered_{item.get('label', item['name'])}": item for item in sweep["extra_criteria"]
    }
    criteria = {"recovered": sweep["criterion"], **extra}
    if variable not in criteria:
        raise KeyError(f"theory knows no verdict {variable!r}, only {', '.join(criteria)}")
    return dict(criteria[variable])


def _each_curve(data: xr.Dataset) -> Iterator[tuple[int, int, list[int], Values, Values]]:
    """The algorithm's place, the curve's, its cells' places, its first cell and the algorithm."""
    rows, algorithms, groups = cells(data), definition(data)["algorithms"], curves(data, "m")[1]
    for a, label in enumerate(labels(data)):
        for c, group in enumerate(groups):
            yield a, c, group, rows[group[0]], algorithms[label]


def predicted(
    data: xr.Dataset, variable: str = "recovered", *, samples: int = SAMPLES, seed: int = 0
) -> xr.Dataset:
    """The finite-n ``probability`` in each cell, with its ``standard_error``.

    Where neither method applies they are NaN, and ``reason`` says why. ``threshold`` is the
    asymptotic m, the statistical dimension or ``2 eta k ln |V|``; for a matrix that is not Gaussian
    it is given too, as the Gaussian reference.
    """
    data = with_dimensions(data)
    shape, criterion = (data.sizes["algorithm"], data.sizes["cell"]), _criterion(data, variable)
    chance, error, threshold = np.full((3, *shape), np.nan)
    reason, sizes = np.full(shape, "", object), data["m"].values
    for a, _, group, cell, algorithm in _each_curve(data):
        threshold[a, group] = asymptote(cell, algorithm, criterion)
        try:
            key = json.dumps([cell, algorithm, criterion, samples, seed])
            chance[a, group], error[a, group] = _curve(key, tuple(sizes[group]))
        except NoPrediction as why:
            reason[a, group] = str(why)
    return by_cell(
        data, probability=chance, standard_error=error, threshold=threshold, reason=reason
    )


@lru_cache(maxsize=4096)
def _curve(key: str, sizes: tuple[int, ...]) -> tuple[Any, Any]:
    """A report asks for each curve several times."""
    result = predictor(*json.loads(key))(np.array(sizes))
    return result.probability, result.standard_error


def requirements(
    data: xr.Dataset,
    probability: float = 0.5,
    variable: str = "recovered",
    *,
    samples: int = SAMPLES,
    seed: int = 0,
) -> xr.Dataset:
    """For each curve, the ``least_m`` that reaches ``probability``, beside the papers' figures.

    Those are the asymptotic ``threshold`` and, for a Lasso with the penalty (19), Zhang's
    ``bound_12`` and ``bound_20`` at epsilon = 0.
    """
    data, criterion = with_dimensions(data), _criterion(data, variable)
    keys, groups = curves(data, "m")
    names = ("least_m", "threshold", "bound_12", "bound_20")
    table = dict(
        zip(names, np.full((4, data.sizes["algorithm"], len(groups)), np.nan), strict=True)
    )
    reason = np.full(table["least_m"].shape, "", object)
    for a, c, _, cell, algorithm in _each_curve(data):
        table["threshold"][a, c] = asymptote(cell, algorithm, criterion)
        try:
            predict, weights = (
                predictor(cell, algorithm, criterion, samples, seed),
                weight_groups(cell, algorithm["options"]),
            )
            start = (
                1
                if is_nonnegative(algorithm["options"]) and weights.support_squares()
                else int(weights.k + weights.wrong_zeros())
            )
            table["least_m"][a, c] = least_measurements(predict, probability, start=start)
        except NoPrediction as why:
            reason[a, c] = str(why)
            continue
        rule = algorithm["options"].get("penalty", DEFAULT_PENALTY)
        if (
            program_of(algorithm) == LASSO
            and isinstance(rule, dict)
            and cell["amplitudes"] in EQUAL_AMPLITUDES
        ):
            for equation in (12,) if weights.wrong_zeros() else (12, 20):
                table[f"bound_{equation}"][a, c] = sample_bound(
                    weights, equation, cell["noise_std"], rule["phi"]
                )
    return by_curve(data, keys, groups, **table, reason=reason)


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
    margin = 3 * error + 3 / _samples_for(data)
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
