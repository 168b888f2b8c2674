"""How a trial can end."""

from __future__ import annotations

from enum import IntEnum


class TrialStatus(IntEnum):
    """Only a trial that is done has a verdict.

    Attributes
    ----------
    NOT_RUN
        It has not run yet.
    DONE
        It has a verdict.
    UNCERTIFIED
        The solver gave up.
    ERROR
        It raised an exception.
    TIMEOUT
        It passed the time limit.
    CRASHED
        Its process died.
    OUT_OF_MEMORY
        It ran out of memory.
    """

    NOT_RUN = 0
    DONE = 1
    UNCERTIFIED = 2
    ERROR = 3
    TIMEOUT = 4
    CRASHED = 5
    OUT_OF_MEMORY = 6


FAULTS = tuple(status.name.lower() for status in TrialStatus if status > TrialStatus.DONE)
