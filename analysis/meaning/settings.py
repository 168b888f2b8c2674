"""What a cell and an algorithm's definition mean: weights and criterion.

Both are plain dictionaries, as a store holds them. The trials and the theory read them through the
same functions here, so they cannot disagree about what was run.
"""

from math import inf
from typing import Any

import numpy as np

from .optimal import optimal_weights
from .signals import Values, block_of, evolution_of, is_nonnegative, real_block
from .vectors import UNEVEN_VECTORS, acts_as_blocks
from .weighting import Groups, round_half_up

LASSO, ROOT_LASSO, PURSUIT = "lasso", "sqrt_lasso", "basis_pursuit"  # as a store names them
TUNED = "tuned"  # the penalty rule, and the group weights, of least predicted error
DEFAULT_PENALTY: Values = {"rule": "theory", "phi": 9.0}


def known_counts(k: int, given: Values) -> tuple[int, int]:
    """How many true and how many false indices the known set holds."""
    if "known" in given:
        known = given["known"]
    else:
        block = block_of(given)
        known = block * round_half_up(given["known_fraction"] * k / block)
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
        if known % (block := block_of(cell)) or wrong % block:
            raise ValueError(f"known={known} and wrong={wrong} must be multiples of block={block}")
        groups = Groups.known_set(n, k, known, wrong, given["known_weight"])
    chosen, sizes = options.get("group_weights"), groups.inside + groups.outside
    if chosen is None:
        return groups
    if chosen == "optimal":
        if not acts_as_blocks(cell):
            raise ValueError(f'no weights are known to be "optimal" here: {UNEVEN_VECTORS}')
        chances = groups.inside / np.maximum(sizes, 1)
        positive, block = is_nonnegative(options), real_block(cell, options)
        chosen = optimal_weights(sizes, chances, nonnegative=positive, block=block).weights
    elif chosen == TUNED:
        chosen = evolution_of(cell, options, groups).best_weights()
    if len(chosen) != len(sizes):
        raise ValueError(f"group_weights has {len(chosen)} values for {len(sizes)} groups")
    return Groups(groups.inside, groups.outside, np.array(chosen, float))


def named_groups(cell: Values, options: Values) -> Groups:
    """For an algorithm whose weights only name groups: a cell's ``groups`` differ by default."""
    groups = weight_groups(cell, options)
    if cell.get("groups") and "group_weights" not in options:
        return Groups(groups.inside, groups.outside, np.arange(1.0, len(groups.weights) + 1))
    return groups


def is_noisy(cell: Values) -> bool:
    """A user's generator, whose name has a colon, says so only through ``noise_std``."""
    return bool(cell["noise_std"]) or (cell.get("snr_db", inf) < inf and ":" not in cell["kind"])


def criterion_of(cell: Values, criterion: Values) -> Values:
    """The criterion in force: ``auto`` is a small error without noise, and equal signs with it."""
    if criterion["name"] != "auto":
        return criterion
    return {"name": "signs"} if is_noisy(cell) else {"name": "relative_error", "tolerance": 1e-4}
