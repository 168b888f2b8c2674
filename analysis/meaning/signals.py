"""A cell's signal, noise and units, as state evolution takes them."""

from collections.abc import Mapping
from math import inf, sqrt
from typing import Any

import numpy as np

from .evolution import Evolution, Population
from .refusal import NoPrediction
from .weighting import Floats, Groups

Values = Mapping[str, Any]

EQUAL_AMPLITUDES = ("signs", "binary")
NORMAL_AMPLITUDES = ("gaussian", "nonnegative")
POSITIVE_AMPLITUDES = ("nonnegative", "binary")
# Each scaling multiplies a matrix of unit variance by this power of m; the last does on average.
SCALINGS = {"unit_variance": 0.0, "sqrt_m": -0.5, "unit_columns": -0.5}
FOREIGN_SIGNAL = "the signal model is not a built-in sparse one"
JOINT_ENTRIES = "that theory is for single real entries, not blocks, complex ones or vectors"
FOREIGN_BOUNDS = "its bounds are not those of a non-negative signal"


def is_built_in(cell: Values) -> bool:
    return ":" not in cell["kind"] and not cell.get("signals", True)  # Other kinds lack that key.


def block_of(cell: Values) -> int:
    """The size of a built-in signal's blocks. A generator's key may mean anything."""
    return 1 if ":" in cell.get("kind", "") else int(cell.get("block", 1))


def solved_block(cell: Values, options: Values) -> int:
    """The size of the blocks that an algorithm with these options keeps together."""
    return 1 if options.get("ignore_blocks") else block_of(cell)


def real_block(cell: Values, options: Values) -> int:
    """How many real numbers share one norm in that algorithm's objective."""
    if ":" in cell.get("kind", ""):
        return 1
    return (
        solved_block(cell, options)
        * int(cell.get("vectors", 1))
        * (2 if cell.get("complex") else 1)
    )


def is_nonnegative(options: Values) -> bool:
    return list(options.get("bounds", ())) == [0, inf]


def is_bounded(options: Values) -> bool:
    return list(options.get("bounds", (-inf, inf))) != [-inf, inf]


def bounds_fit(cell: Values, options: Values) -> bool:
    positive = is_nonnegative(options) and cell["amplitudes"] in POSITIVE_AMPLITUDES
    positive &= real_block(cell, options) == 1
    return positive or not is_bounded(options)


def entry_size(cell: Values) -> float:
    """The root mean square of the entries of a built-in ensemble, once scaled."""
    return float(cell["m"] ** SCALINGS[cell.get("scaling", "unit_variance")])


def power_law(cell: Values, count: int) -> Floats:
    ranks = 1.0 + np.arange(count) // block_of(cell)
    return np.asarray(cell["amplitude"] * ranks ** -cell["decay"])


def _even(sizes: Floats) -> tuple[Floats, Floats]:
    return sizes, np.full(len(sizes), 1 / len(sizes))


def _on_support(cell: Values) -> tuple[Floats, Floats]:
    """The nonzeros' sizes and their shares."""
    if cell["amplitudes"] == "power_law":
        return _even(power_law(cell, cell["k"]))
    if cell["amplitudes"] in EQUAL_AMPLITUDES:
        return _even(np.array([cell["amplitude"]], float))
    if cell["amplitudes"] not in NORMAL_AMPLITUDES:
        raise NoPrediction("theory does not know these amplitudes")
    sizes = np.exp(np.arange(-9, 2, 0.2))  # The trapezoid rule in ln |x| is as good at any noise.
    shares = sizes * np.exp(-(sizes**2) / 2)
    return cell["amplitude"] * sizes, shares / shares.sum()


def population(cell: Values, groups: Groups) -> Population:
    """Each group holds a fair sample of the support, and of the rest."""
    rest = power_law(cell, cell["n"])[cell["k"] :] if cell.get("tail") else np.zeros(1)
    (large, on), (small, off) = _on_support(cell), _even(rest)
    counts = np.c_[np.outer(groups.inside, on), np.outer(groups.outside, off)]
    group, place = np.indices(counts.shape).reshape(2, -1)
    return Population.pooled(counts.ravel(), np.r_[large, small][place], group)


def unit_noise(cell: Values, groups: Groups) -> float:
    """The noise's standard deviation once A has unit variance; with ``snr_db``, a typical one."""
    if cell.get("snr_db", inf) < inf:
        return population(cell, groups).norm * sqrt(10 ** (-cell["snr_db"] / 10))
    return float(cell["noise_std"] / entry_size(cell))


def evolution_of(cell: Values, options: Values, groups: Groups) -> Evolution:
    """The path of an algorithm with these options and weights, once A has unit variance."""
    if not is_built_in(cell):
        raise NoPrediction(FOREIGN_SIGNAL)
    if real_block(cell, options) > 1:
        raise NoPrediction(JOINT_ENTRIES)
    if not bounds_fit(cell, options):
        raise NoPrediction(FOREIGN_BOUNDS)
    signal, noise = population(cell, groups), unit_noise(cell, groups)
    return Evolution(signal, groups.weights, cell["m"], noise, is_nonnegative(options))


def tuned_penalty(cell: Values, options: Values, groups: Groups) -> float:
    """The Lasso's penalty of least predicted error, in the cell's units."""
    return evolution_of(cell, options, groups).least_error().penalty * entry_size(cell) ** 2
