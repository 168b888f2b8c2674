"""What a cell and an algorithm's definition mean: weights, penalty, and which theory applies.

Both are plain dictionaries, as a store holds them. The trials and the theory read them through the
same functions here, so they cannot disagree about what was run.
"""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from .bounds import rule_penalty, scaling_law
from .thresholds import dimension, optimal_weights
from .weighting import Groups, round_half_up

Values = Mapping[str, Any]

MOST_SHRINKAGE = 0.5  # of a nonzero, at the Lasso's threshold
DEFAULT_PENALTY: Values = {"rule": "theory", "phi": 9.0}
PROGRAMS = LASSO, PURSUIT = "lasso", "basis_pursuit"  # those that theory knows
EQUAL_AMPLITUDES = ("signs", "binary")
POSITIVE_AMPLITUDES = ("nonnegative", "binary")


def known_counts(k: int, given: Values) -> tuple[int, int]:
    """How many true and how many false indices the known set holds."""
    known = given["known"] if "known" in given else round_half_up(given["known_fraction"] * k)
    return known, k - known if given["hidden"] else given["wrong"]


def _overridden(cell: Values, options: Values) -> dict[str, Any]:
    merged = {**cell, **options}
    if "known_fraction" in options:
        del merged["known"]
    if "hidden" in options and "wrong" not in options and cell["hidden"]:
        merged["wrong"] = 0
    if "wrong" in options:
        merged["hidden"] = False
    return merged


def weight_groups(cell: Values, options: Values) -> Groups:
    """The weights of an algorithm with these options, in this cell."""
    n, k = cell["n"], cell["k"]
    if "known" not in cell:
        return Groups.known_set(n, k, 0, 0, 1.0)
    given = _overridden(cell, options)
    if cell["groups"]:
        sizes, inside = np.array([g.split(":") for g in cell["groups"].split()], float).T
        groups = Groups(inside, sizes - inside, np.ones(len(sizes)))
    else:
        known, wrong = known_counts(k, given)
        if known > k or wrong > n - k:
            raise ValueError(
                f"a known set of {known} true and {wrong} false indices does not fit k={k} and "
                f"n={n}; lower known, wrong or k"
            )
        groups = Groups.known_set(n, k, known, wrong, given["known_weight"])
    chosen, sizes = options.get("group_weights"), groups.inside + groups.outside
    if chosen is None:
        return groups
    if chosen == "optimal":
        chances = groups.inside / np.maximum(sizes, 1)
        chosen = optimal_weights(sizes, chances, nonnegative=is_nonnegative(options)).weights
    if len(chosen) != len(sizes):
        raise ValueError(f"group_weights has {len(chosen)} values for {len(sizes)} groups")
    return Groups(groups.inside, groups.outside, np.array(chosen, float))


def is_nonnegative(options: Values) -> bool:
    return list(options.get("bounds", ())) == [0, inf]


def penalty_of(cell: Values, options: Values, groups: Groups) -> float | None:
    """The penalty as a number: by default (19) with noise, and None (basis pursuit) without."""
    penalty = options.get("penalty", DEFAULT_PENALTY)
    if not isinstance(penalty, Mapping):
        return float(penalty)
    if cell["noise_std"] == 0:
        return None
    return rule_penalty(groups, cell["m"], cell["noise_std"], penalty["phi"])


def criterion_of(cell: Values, criterion: Values) -> Values:
    """The criterion in force: ``auto`` is a small error without noise, and equal signs with it."""
    if criterion["name"] != "auto":
        return criterion
    return {"name": "signs"} if cell["noise_std"] else {"name": "relative_error", "tolerance": 1e-4}


def program_of(algorithm: Values) -> str:
    """The convex program that a stored algorithm solves once, if it is one of `PROGRAMS`."""
    return str(algorithm.get("program", algorithm["name"]))


def obstacle(cell: Values, algorithm: Values, criterion: Values, *, matrix: bool = True) -> str:
    """Why no theory applies, or "" if one does. ``matrix=False`` overlooks the ensemble."""
    name, options, rule = program_of(algorithm), algorithm["options"], criterion_of(cell, criterion)
    if name not in PROGRAMS:
        return "its weights are not fixed in advance"
    if ":" in cell["kind"] or cell.get("signals", True):  # A user's function, or no such key.
        return "the signal model is not a built-in sparse one"
    if matrix and cell["matrix"] != "gaussian":
        return "the matrix is not Gaussian"
    bounded = list(options.get("bounds", (-inf, inf))) != [-inf, inf]
    if name == LASSO:
        if bounded:
            return "the Lasso has bounds"
        return "" if rule["name"] in ("signs", "partial_signs") else "success is not equal signs"
    if cell["noise_std"]:
        return "basis pursuit is given noisy measurements"
    if bounded and not (is_nonnegative(options) and cell["amplitudes"] in POSITIVE_AMPLITUDES):
        return "its bounds are not those of a non-negative signal"
    exact = rule["name"] in ("signs", "support") or (
        rule["name"] == "relative_error" and rule["tolerance"] <= 1e-3 and not cell["decay"]
    )
    return "" if exact else "success is not exact recovery"


def threshold_of(cell: Values, algorithm: Values) -> float:
    """The asymptotic m for a Gaussian matrix: the statistical dimension, or 2 eta k ln |V|."""
    groups = weight_groups(cell, algorithm["options"])
    if program_of(algorithm) != LASSO:
        return dimension(groups, is_nonnegative(algorithm["options"]))
    return scaling_law(groups) if groups.off_support()[0].sum() > 1 else np.nan


def asymptote(cell: Values, algorithm: Values, criterion: Values) -> float:
    """`threshold_of` where it applies, and else NaN.

    The Lasso's is Zhang's for the penalty (19), which needs phi / (phi - 1) times as many rows, and
    for nonzeros of one size that stand well clear of the shrinkage that this penalty causes.
    """
    if obstacle(cell, algorithm, criterion, matrix=False):
        return np.nan
    threshold, options = threshold_of(cell, algorithm), algorithm["options"]
    if program_of(algorithm) != LASSO:
        return threshold
    rule, groups = options.get("penalty", DEFAULT_PENALTY), weight_groups(cell, options)
    usual = isinstance(rule, Mapping) and rule["phi"] >= DEFAULT_PENALTY["phi"]
    if not (usual and cell["amplitudes"] in EQUAL_AMPLITUDES and 0 < threshold < inf):
        return np.nan
    penalty = rule_penalty(groups, threshold, cell["noise_std"], rule["phi"])
    shrinkage = penalty * groups.weights[groups.inside > 0].max() / threshold
    return threshold if shrinkage <= MOST_SHRINKAGE * cell["amplitude"] else np.nan
