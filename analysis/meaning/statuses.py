"""How a trial can end."""

from enum import IntEnum


class TrialStatus(IntEnum):
    """Only a trial that is done has a verdict."""

    NOT_RUN = 0
    DONE = 1
    UNCERTIFIED = 2
    ERROR = 3
    TIMEOUT = 4
    CRASHED = 5
    OUT_OF_MEMORY = 6


FAULTS = tuple(status.name.lower() for status in TrialStatus if status > TrialStatus.DONE)
