"""What theory raises where it has no answer."""


class NoPrediction(ValueError):  # noqa: N818
    """No method applies, for the reason given."""
