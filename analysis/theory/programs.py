"""The theory of each convex program, as one record in `PROGRAMS`, and where it applies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ..meaning.factors import rule_penalty
from ..meaning.optimal import dimension
from ..meaning.settings import (
    DEFAULT_PENALTY,
    LASSO,
    PURSUIT,
    Values,
    criterion_of,
    is_nonnegative,
    penalty_of,
    weight_groups,
)
from ..meaning.weighting import Groups
from .bounds import sample_bound, scaling_law
from .finite import Magnitudes, NoPrediction, Prediction, lasso_chances, pursuit_chances

MOST_SHRINKAGE = 0.5  # of a nonzero, at the Lasso's threshold
EQUAL_AMPLITUDES = ("signs", "binary")
POSITIVE_AMPLITUDES = ("nonnegative", "binary")


class Setting(NamedTuple):
    """A cell, with an algorithm's options and its weights there."""

    cell: Values
    options: Values
    groups: Groups

    @classmethod
    def of(cls, cell: Values, algorithm: Values) -> "Setting":
        return cls(cell, algorithm["options"], weight_groups(cell, algorithm["options"]))


@dataclass(frozen=True)
class Program:
    """What theory knows of one program.

    Attributes
    ----------
    obstacle
        From a cell, the options and the criterion in force: why it does not apply, or "".
    threshold
        The asymptotic m for a Gaussian matrix.
    chances
        The finite-n prediction, from a setting, the criterion in force, m, samples and a seed.
    attains
        Whether the transition is expected at that threshold.
    bounds
        The papers' sufficient m, by name.
    weak
        Whether its threshold is a `weak_threshold`, a curve in the plane of k/n and m/n.
    """

    obstacle: Callable[[Values, Values, Values], str]
    threshold: Callable[[Setting], float]
    chances: Callable[[Setting, Values, Any, int, int], Prediction]
    attains: Callable[[Setting, float], bool] = lambda setting, threshold: True
    bounds: Callable[[Setting], dict[str, float]] = lambda setting: {}
    weak: bool = False


def _bounded(options: Values) -> bool:
    return list(options.get("bounds", (-inf, inf))) != [-inf, inf]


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


def _lasso_obstacle(cell: Values, options: Values, rule: Values) -> str:
    if _bounded(options):
        return "the Lasso has bounds"
    return "" if rule["name"] in ("signs", "partial_signs") else "success is not equal signs"


def _lasso_threshold(setting: Setting) -> float:
    return scaling_law(setting.groups) if setting.groups.off_support()[0].sum() > 1 else np.nan


def _lasso_chances(setting: Setting, rule: Values, m: Any, samples: int, seed: int) -> Prediction:
    cell, options, groups = setting
    penalties = np.array([penalty_of({**cell, "m": rows}, options, groups) for rows in m])
    on_support = np.repeat(groups.weights, groups.inside.astype(int))
    partial, noise = rule["name"] == "partial_signs", cell["noise_std"]
    return lasso_chances(
        groups, on_support, _magnitudes(cell), m, penalties, noise, partial, samples, seed
    )


def _phi(setting: Setting) -> float | None:
    """That of (19), in the papers' setting: that penalty, and nonzeros of one size."""
    rule = setting.options.get("penalty", DEFAULT_PENALTY)
    usual = isinstance(rule, Mapping) and setting.cell["amplitudes"] in EQUAL_AMPLITUDES
    return rule["phi"] if usual else None


def _lasso_attains(setting: Setting, threshold: float) -> bool:
    """(19) needs phi / (phi - 1) times as many rows, and nonzeros well clear of its shrinkage."""
    (cell, _, groups), phi = setting, _phi(setting)
    if phi is None or phi < DEFAULT_PENALTY["phi"] or not 0 < threshold < inf:
        return False
    penalty = rule_penalty(groups, threshold, cell["noise_std"], phi)
    shrinkage = penalty * groups.weights[groups.inside > 0].max() / threshold
    return bool(shrinkage <= MOST_SHRINKAGE * cell["amplitude"])


def _lasso_bounds(setting: Setting) -> dict[str, float]:
    (cell, _, groups), phi = setting, _phi(setting)
    if phi is None:
        return {}
    equations = (12,) if groups.wrong_zeros() else (12, 20)
    return {f"bound_{e}": sample_bound(groups, e, cell["noise_std"], phi) for e in equations}


def _pursuit_obstacle(cell: Values, options: Values, rule: Values) -> str:
    if cell["noise_std"]:
        return "basis pursuit is given noisy measurements"
    positive = is_nonnegative(options) and cell["amplitudes"] in POSITIVE_AMPLITUDES
    if _bounded(options) and not positive:
        return "its bounds are not those of a non-negative signal"
    exact = rule["name"] in ("signs", "support") or (
        rule["name"] == "relative_error" and rule["tolerance"] <= 1e-3 and not cell["decay"]
    )
    return "" if exact else "success is not exact recovery"


def _pursuit_threshold(setting: Setting) -> float:
    return dimension(setting.groups, is_nonnegative(setting.options))


def _pursuit_chances(setting: Setting, rule: Values, m: Any, samples: int, seed: int) -> Prediction:
    groups, nonnegative = setting.groups, is_nonnegative(setting.options)
    tied = nonnegative and groups.support_squares() == 0
    if tied and m.min() < groups.k + groups.wrong_zeros():
        raise NoPrediction("with more zero weights than rows, the minimiser may not be unique")
    return pursuit_chances(groups, m, nonnegative, samples, seed)


PROGRAMS = {
    LASSO: Program(
        _lasso_obstacle, _lasso_threshold, _lasso_chances, _lasso_attains, _lasso_bounds
    ),
    PURSUIT: Program(_pursuit_obstacle, _pursuit_threshold, _pursuit_chances, weak=True),
}


def _name(algorithm: Values) -> str:
    return str(algorithm.get("program", algorithm["name"]))


def program_of(algorithm: Values) -> Program:
    """The program that a stored algorithm solves once. Plain l1 is the yardstick for others."""
    return PROGRAMS.get(_name(algorithm), PROGRAMS[PURSUIT])


def obstacle(cell: Values, algorithm: Values, criterion: Values, *, matrix: bool = True) -> str:
    """Why no theory applies, or "" if one does. ``matrix=False`` overlooks the ensemble."""
    if _name(algorithm) not in PROGRAMS:
        return "its weights are not fixed in advance"
    if ":" in cell["kind"] or cell.get("signals", True):  # A user's function, or no such key.
        return "the signal model is not a built-in sparse one"
    if matrix and cell["matrix"] != "gaussian":
        return "the matrix is not Gaussian"
    return program_of(algorithm).obstacle(cell, algorithm["options"], criterion_of(cell, criterion))


def threshold_of(cell: Values, algorithm: Values) -> float:
    """The asymptotic m for a Gaussian matrix: the statistical dimension, or 2 eta k ln |V|."""
    return program_of(algorithm).threshold(Setting.of(cell, algorithm))


def asymptote(cell: Values, algorithm: Values, criterion: Values) -> float:
    """`threshold_of` where it applies, and else NaN."""
    if obstacle(cell, algorithm, criterion, matrix=False):
        return np.nan
    program, setting = program_of(algorithm), Setting.of(cell, algorithm)
    threshold = program.threshold(setting)
    return threshold if program.attains(setting, threshold) else np.nan


def predictor(
    cell: Values, algorithm: Values, criterion: Values, samples: int, seed: int
) -> Callable[[Any], Prediction]:
    """The success probability as a function of m; raises `NoPrediction` where none applies."""
    if reason := obstacle(cell, algorithm, criterion):
        raise NoPrediction(reason)
    setting, rule = Setting.of(cell, algorithm), criterion_of(cell, criterion)
    groups = setting.groups
    seed += crc32(np.r_[groups.inside, groups.outside, groups.weights.round(6)].tobytes())
    return lambda m: program_of(algorithm).chances(setting, rule, m, samples, seed)
