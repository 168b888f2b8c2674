"""What the pipeline raises for input that it cannot use."""


class SweepError(ValueError):
    """A sweep, a data file or an option is wrong. The message names the place and the remedy."""


class StoreError(SweepError):
    """A path is not a store, belongs to another sweep, is in use or is damaged."""


class BusyError(StoreError):
    """Another process is writing there."""


class Interrupted(KeyboardInterrupt):
    """A signal, whose number is the argument, stopped a run after its results were saved."""
