"""The theory of each convex program and of message passing, as one record in `PROGRAMS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ..meaning.evolution import Evolution, State
from ..meaning.factors import rule_penalty
from ..meaning.optimal import dimension
from ..meaning.refusal import NoPrediction
from ..meaning.settings import (
    DEFAULT_PENALTY,
    LASSO,
    PURSUIT,
    ROOT_LASSO,
    TUNED,
    criterion_of,
    is_noisy,
    named_groups,
    weight_groups,
)
from ..meaning.signals import (
    EQUAL_AMPLITUDES,
    FOREIGN_BOUNDS,
    FOREIGN_SIGNAL,
    JOINT_ENTRIES,
    NORMAL_AMPLITUDES,
    Values,
    bounds_fit,
    entry_size,
    evolution_of,
    is_bounded,
    is_built_in,
    is_nonnegative,
    power_law,
    real_block,
    solved_block,
    unit_noise,
)
from ..meaning.vectors import UNEVEN_VECTORS, acts_as_blocks, fewest_nonzeros
from ..meaning.weighting import Groups
from . import messages
from .bounds import sample_bound, scaling_law
from .finite import Magnitudes, Prediction, lasso_chances, pursuit_chances

MOST_SHRINKAGE = 0.5  # of a nonzero, at the Lasso's threshold
USUAL_ROOT_PENALTY: Values = {"rule": "theory", "phi": 1.0}
ENOUGH_ROUNDS, FEW_ROUNDS = 500, "max_rounds may stop it short of its fixed point"
FROM_THE_DATA = "its penalty depends on each trial's data"


class Setting(NamedTuple):
    """A cell, with an algorithm's options and its weights there."""

    cell: Values
    options: Values
    groups: Groups

    @classmethod
    def of(cls, cell: Values, algorithm: Values) -> "Setting":
        options = algorithm["options"]
        return cls(cell, options, program_of(algorithm).groups(cell, options))

    def at(self, m: float) -> "Setting":
        return self._replace(cell={**self.cell, "m": m})


@dataclass(frozen=True)
class Program:
    """What theory knows of one program.

    Attributes
    ----------
    error
        Its median error in dB.
    obstacle
        From a cell, the options and the criterion in force: why there is no theory of its
        success, or "". The rest are used only if there is one.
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
    groups
        From a cell and the options: the weights that it is handed.
    """

    error: Callable[[Setting], float]
    obstacle: Callable[[Values, Values, Values], str]
    threshold: Callable[[Setting], float] = lambda setting: np.nan
    chances: Callable[[Setting, Values, Any, int, int], Prediction] | None = None
    attains: Callable[[Setting, float], bool] = lambda setting, threshold: True
    bounds: Callable[[Setting], dict[str, float]] = lambda setting: {}
    weak: bool = False
    groups: Callable[[Values, Values], Groups] = weight_groups


def _magnitudes(cell: Values) -> Magnitudes:
    k, kind, scale = cell["k"], cell["amplitudes"], cell["amplitude"]
    if kind == "power_law":
        sizes = power_law(cell, k)
        return lambda rng, count: rng.permuted(np.tile(sizes[:, None], count), axis=0)
    if kind in NORMAL_AMPLITUDES:
        return lambda rng, count: scale * np.abs(rng.standard_normal((k, count)))
    if kind not in EQUAL_AMPLITUDES:
        raise NoPrediction("theory does not know these amplitudes")
    return lambda rng, count: np.full((k, 1), scale)


def _rule(options: Values) -> str:
    """The name of the Lasso's penalty rule, or "" for a number."""
    penalty = options.get("penalty", DEFAULT_PENALTY)
    return str(penalty["rule"]) if isinstance(penalty, Mapping) else ""


def _unit_penalty(setting: Setting) -> float:
    """The Lasso's penalty, a number or (19), once A has unit variance."""
    cell, options, groups = setting
    penalty = options.get("penalty", DEFAULT_PENALTY)
    if not _rule(options):
        return float(penalty / entry_size(cell) ** 2)
    if _rule(options) != "theory":
        raise NoPrediction(FROM_THE_DATA)
    return rule_penalty(groups, cell["m"], unit_noise(cell, groups), penalty["phi"])


def _on_path(point: Callable[[Setting, Evolution], State]) -> Callable[[Setting], float]:
    """The error of a program whose estimate lies at this point of the Lasso's path."""
    return lambda setting: point(setting, evolution_of(*setting)).error_db


def _lasso_point(setting: Setting, path: Evolution) -> State:
    if _rule(setting.options) in (TUNED, "least_error"):
        return path.least_error()
    return path.lasso(_unit_penalty(setting))


def _root_point(setting: Setting, path: Evolution) -> State:
    penalty = setting.options.get("penalty", USUAL_ROOT_PENALTY)
    if not isinstance(penalty, Mapping):
        return path.root_lasso(penalty / entry_size(setting.cell))
    if penalty["rule"] != "theory":
        raise NoPrediction(FROM_THE_DATA)
    return path.root_lasso(rule_penalty(setting.groups, 1, 1.0, penalty["phi"]))


def _pursuit_point(setting: Setting, path: Evolution) -> State:
    cell, options, groups = setting
    if isinstance(radius := options.get("radius", 0.0), Mapping):
        return path.within(radius["factor"] * unit_noise(cell, groups) * sqrt(cell["m"]))
    return path.within(radius / entry_size(cell))


def _lasso_obstacle(cell: Values, options: Values, rule: Values) -> str:
    if real_block(cell, options) > 1:
        return JOINT_ENTRIES
    if is_bounded(options):
        return "the Lasso has bounds"
    if _rule(options) not in ("", "theory"):
        return "its penalty is chosen for the error" if _rule(options) == TUNED else FROM_THE_DATA
    return "" if rule["name"] in ("signs", "partial_signs") else "success is not equal signs"


def _lasso_threshold(setting: Setting) -> float:
    applies = (
        real_block(setting.cell, setting.options) == 1 and setting.groups.off_support()[0].sum() > 1
    )
    return scaling_law(setting.groups) if applies else np.nan


def _lasso_chances(setting: Setting, rule: Values, m: Any, samples: int, seed: int) -> Prediction:
    cell, _, groups = setting
    penalties = np.array([_unit_penalty(setting.at(rows)) for rows in m])
    noise = np.array([unit_noise(setting.at(rows).cell, groups) for rows in m])
    on_support = np.repeat(groups.weights, groups.inside.astype(int))
    partial = rule["name"] == "partial_signs"
    return lasso_chances(
        groups, on_support, _magnitudes(cell), m, penalties, noise, partial, samples, seed
    )


def _phi(setting: Setting) -> float | None:
    """That of (19), in the papers' setting: that penalty, and nonzeros of one size."""
    usual = _rule(setting.options) == "theory" and setting.cell["amplitudes"] in EQUAL_AMPLITUDES
    return setting.options.get("penalty", DEFAULT_PENALTY)["phi"] if usual else None


def _lasso_attains(setting: Setting, threshold: float) -> bool:
    """(19) needs phi / (phi - 1) times as many rows, and nonzeros well clear of its shrinkage."""
    (cell, _, groups), phi = setting, _phi(setting)
    if phi is None or phi < DEFAULT_PENALTY["phi"] or not 0 < threshold < inf:
        return False
    penalty = _unit_penalty(setting.at(threshold))
    shrinkage = penalty * groups.weights[groups.inside > 0].max() / threshold
    return bool(shrinkage <= MOST_SHRINKAGE * cell["amplitude"])


def _lasso_bounds(setting: Setting) -> dict[str, float]:
    """Under (19) the noise cancels out of them."""
    groups, phi = setting.groups, _phi(setting)
    if phi is None:
        return {}
    equations = (12,) if groups.wrong_zeros() else (12, 20)
    return {f"bound_{e}": sample_bound(groups, e, 0.0, phi) for e in equations}


def _pursuit_obstacle(cell: Values, options: Values, rule: Values) -> str:
    if is_noisy(cell):
        return "basis pursuit is given noisy measurements"
    if not isinstance(radius := options.get("radius", 0), Mapping) and radius:
        return "a radius rules out exact recovery"
    if not bounds_fit(cell, options):
        return FOREIGN_BOUNDS
    if not acts_as_blocks(cell):
        return UNEVEN_VECTORS
    exact = rule["name"] in ("signs", "support") or (
        rule["name"] == "relative_error" and rule["tolerance"] <= 1e-3 and not cell["decay"]
    )
    return "" if exact else "success is not exact recovery"


def _pursuit_threshold(setting: Setting) -> float:
    cell, options, groups = setting
    if not acts_as_blocks(cell):
        return np.nan
    return dimension(groups, is_nonnegative(options), real_block(cell, options))


def _pursuit_chances(setting: Setting, rule: Values, m: Any, samples: int, seed: int) -> Prediction:
    groups, nonnegative = setting.groups, is_nonnegative(setting.options)
    tied = nonnegative and groups.support_squares() == 0
    if tied and m.min() < groups.k + groups.wrong_zeros():
        raise NoPrediction("with more zero weights than rows, the minimiser may not be unique")
    block, complex = solved_block(*setting[:2]), setting.cell.get("complex", False)
    blocks = Groups(groups.inside / block, groups.outside / block, groups.weights)
    return pursuit_chances(blocks, m, nonnegative, block, complex, samples, seed)


def _passing_obstacle(cell: Values, options: Values, rule: Values) -> str:
    if is_noisy(cell):
        return "noise rules out exact recovery"
    return FEW_ROUNDS if _is_cut_short(options) else _pursuit_obstacle(cell, options, rule)


def _amp_obstacle(cell: Values, options: Values, rule: Values) -> str:
    if real_block(cell, options) > 1:
        return JOINT_ENTRIES
    return _passing_obstacle(cell, options, rule)


def _vamp_obstacle(cell: Values, options: Values, rule: Values) -> str:
    try:
        messages.vamp_prior(cell, options, named_groups(cell, options))
    except NoPrediction as why:
        return str(why)
    return _passing_obstacle(cell, options, rule)


def _is_cut_short(options: Values) -> bool:
    return bool(options.get("max_rounds", inf) < ENOUGH_ROUNDS)


def _amp_error(setting: Setting) -> float:
    if _is_cut_short(setting.options):
        raise NoPrediction(FEW_ROUNDS)
    return messages.amp_error(*setting)


def _vamp_error(setting: Setting) -> float:
    if _is_cut_short(setting.options):
        raise NoPrediction(FEW_ROUNDS)
    if setting.cell.get("tail"):
        raise NoPrediction("the signal has a tail")
    return messages.vamp_error(*setting)


PROGRAMS = {
    "amp": Program(
        _amp_error,
        _amp_obstacle,
        lambda setting: messages.amp_threshold(*setting),
        weak=True,
        groups=messages.plain_groups,
    ),
    "vamp": Program(
        _vamp_error,
        _vamp_obstacle,
        lambda setting: messages.vamp_threshold(*setting),
        weak=True,
        groups=named_groups,
    ),
    LASSO: Program(
        _on_path(_lasso_point),
        _lasso_obstacle,
        _lasso_threshold,
        _lasso_chances,
        _lasso_attains,
        _lasso_bounds,
    ),
    ROOT_LASSO: Program(
        _on_path(_root_point), lambda *_: "only the square-root Lasso's error is known"
    ),
    PURSUIT: Program(
        _on_path(_pursuit_point), _pursuit_obstacle, _pursuit_threshold, _pursuit_chances, weak=True
    ),
}


def _name(algorithm: Values) -> str:
    return str(algorithm.get("program", algorithm["name"]))


def program_of(algorithm: Values) -> Program:
    """The program that a stored algorithm solves once. Plain l1 is the yardstick for others."""
    return PROGRAMS.get(_name(algorithm), PROGRAMS[PURSUIT])


def _foreign(cell: Values, algorithm: Values, matrix: bool) -> str:
    """Why there is no theory of either success or error, or ""."""
    if not algorithm["name"]:
        return "the sweep has no such label; wl1lab.merge renames and joins with the definitions"
    if _name(algorithm) not in PROGRAMS:
        return "its weights are not fixed in advance"
    if not is_built_in(cell):
        return FOREIGN_SIGNAL
    return "the matrix is not Gaussian" if matrix and cell["matrix"] != "gaussian" else ""


def _inexact(cell: Values) -> str:
    """Why a threshold holds only in the limit, with no exact probability beside it, or ""."""
    if cell.get("scaling") == "unit_columns":
        return "columns of unit length are not Gaussian"
    if cell.get("vectors", 1) > 1:
        return "several vectors share one matrix"
    if cell.get("same_matrix"):
        return "all trials share one matrix"
    return "the noise follows each trial's ||A x||" if cell.get("snr_db", inf) < inf else ""


def obstacle(cell: Values, algorithm: Values, criterion: Values, *, matrix: bool = True) -> str:
    """Why no theory of success applies, or "". ``matrix=False`` asks only for a threshold."""
    if reason := _foreign(cell, algorithm, matrix):
        return reason
    if cell.get("tail"):
        return "the signal has a tail"
    if algorithm["options"].get("group_weights") == TUNED:
        return "its weights change with m"
    own = program_of(algorithm).obstacle(cell, algorithm["options"], criterion_of(cell, criterion))
    return own or (_inexact(cell) if matrix else "")


def error_of(cell: Values, algorithm: Values) -> float:
    """The median error in dB; raises `NoPrediction` where state evolution does not apply."""
    if reason := _foreign(cell, algorithm, matrix=True):
        raise NoPrediction(reason)
    return program_of(algorithm).error(Setting.of(cell, algorithm))


def threshold_of(cell: Values, algorithm: Values) -> float:
    """The asymptotic m for a Gaussian matrix: the statistical dimension, or 2 eta k ln |V|."""
    return program_of(algorithm).threshold(Setting.of(cell, algorithm))


def asymptote(cell: Values, algorithm: Values, criterion: Values) -> float:
    """`threshold_of` where it applies, and else NaN."""
    if obstacle(cell, algorithm, criterion, matrix=False):
        return np.nan
    program, setting = program_of(algorithm), Setting.of(cell, algorithm)
    threshold = program.threshold(setting)
    near = cell["k"] >= fewest_nonzeros(cell) and program.attains(setting, threshold)
    return threshold if near else np.nan


def predictor(
    cell: Values, algorithm: Values, criterion: Values, samples: int, seed: int
) -> Callable[[Any], Prediction]:
    """The success probability as a function of m; raises `NoPrediction` where none applies."""
    chances = program_of(algorithm).chances
    if (reason := obstacle(cell, algorithm, criterion)) or chances is None:
        raise NoPrediction(reason or "only its threshold is known")
    setting, rule = Setting.of(cell, algorithm), criterion_of(cell, criterion)
    groups = setting.groups
    seed += crc32(np.r_[groups.inside, groups.outside, groups.weights.round(6)].tobytes())
    return lambda m: chances(setting, rule, m, samples, seed)
