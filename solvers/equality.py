"""When two sizes count as equal. See `ranking`."""

EQUAL = 1e-9  # Sizes are equal if they differ by less than this share of the largest.
HALF = 0.5 - EQUAL  # An error in [0, 1] of at least this flips its entry.
