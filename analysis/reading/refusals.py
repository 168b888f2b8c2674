"""How the analysis refuses a question that has no sensible answer."""


class AnalysisError(ValueError):
    """The message names the value, and what would do instead."""
