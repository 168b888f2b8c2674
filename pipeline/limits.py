"""The largest inputs that are accepted. Larger ones are refused before anything is allocated."""

from .errors import SweepError

CELLS = 200_000
ALGORITHMS = 1_000
TRIALS = 200_000_000  # algorithms x cells x seeds in one store
MATLAB_NUMBERS = 268_000_000  # in a variable of a MAT-file, which holds 2 GiB
MATLAB_FILES = 10_000  # that one function sees
MATRIX_ENTRIES = 500_000_000  # 4 GB, or twice that if they are complex
SIGNAL_ENTRIES = 2**24  # n or m, times the vectors, where the matrix is not formed


def at_most(limit: int, count: float, what: str, remedy: str) -> None:
    if count > limit:
        raise SweepError(f"{count:,.0f} {what} exceed the limit of {limit:,}; {remedy}")


def refuse_large_matrix(m: int, n: int, remedy: str) -> None:
    at_most(MATRIX_ENTRIES, m * n, f"entries of a {m} x {n} matrix", remedy)
