"""The largest inputs that are accepted. Larger ones are refused before anything is allocated."""

from .errors import SweepError

CELLS = 200_000
ALGORITHMS = 1_000
TRIALS = 200_000_000  # algorithms x cells x seeds in one store
MATRIX_ENTRIES = 500_000_000  # 4 GB
MATLAB_FILES = 10_000  # that one function sees


def at_most(limit: int, count: float, what: str, remedy: str) -> None:
    if count > limit:
        raise SweepError(f"{count:,.0f} {what} exceed the limit of {limit:,}; {remedy}")
