"""When several vectors that share one matrix have the threshold of blocks."""

from .signals import Values, is_built_in, real_block

UNEVEN_VECTORS = "several vectors act as blocks only if they are independent, with mean zero"
NONZEROS_A_VECTOR = 5
UNCORRELATED_AMPLITUDES = ("signs", "gaussian", "power_law")


def acts_as_blocks(cell: Values) -> bool:
    """Whether the threshold is that of blocks of `real_block` entries.

    Several vectors meet one matrix, so they count only as far as they differ: equal ones are no
    better than one. In the limit they act as a block if their rows point evenly in all directions.
    """
    if cell.get("vectors", 1) == 1 or real_block(cell, {}) == 1:
        return True
    return is_built_in(cell) and cell["amplitudes"] in UNCORRELATED_AMPLITUDES


def fewest_nonzeros(cell: Values) -> int:
    """The least k at which several vectors are near their limit; they need a few rows more."""
    return NONZEROS_A_VECTOR * vectors if (vectors := cell.get("vectors", 1)) != 1 else 0
