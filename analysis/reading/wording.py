"""Values as text."""

from typing import Any

import numpy as np


def shown(value: Any) -> str:
    """A value as people read it."""
    if isinstance(value, float):
        return "-" if np.isnan(value) else f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    return str(value)
