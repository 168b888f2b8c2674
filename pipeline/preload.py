"""Imported by a new worker, to load what every task needs before the first one arrives."""

from wl1lab.solvers.internal import checked_matrix

from .running import task  # noqa: F401
from .store.provenance import environment

environment()
checked_matrix([[1.0]])  # Numba sets itself up on the first call of any kernel.
