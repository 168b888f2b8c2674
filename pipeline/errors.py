"""What the pipeline raises for input that it cannot use."""


class SweepError(ValueError):
    """A sweep, a data file or an option is wrong. The message names the place and the remedy."""


class StoreError(SweepError):
    """A path is not a store, belongs to another sweep, is in use or is damaged."""


class BusyError(StoreError):
    """Another process is writing there."""


class Interrupted(KeyboardInterrupt):
    """A signal, whose number is the argument, stopped a run after its results were saved."""


class OctaveError(Exception):
    """An error in a user's MATLAB code. ``place`` is its file and line."""

    def __init__(self, message: str, place: str) -> None:
        super().__init__(message)
        self.place = place


class OctaveMemoryError(OctaveError, MemoryError):
    """Octave could not allocate, or was killed as happens when memory runs out."""


class OctaveCrashError(OctaveError):
    """Octave ended in the middle of a call."""
