"""How the finite-n predictions keep their own sampling cheap."""

import numpy as np
from numpy.typing import NDArray

from ..meaning.refusal import NoPrediction
from ..meaning.weighting import Floats, Groups

BATCH = 200_000  # random numbers in hand at a time
MOST_NUMBERS = 2e9
WEIGHT_BIN = 0.002  # Off the support, weights within this ratio are pooled at their mean.


def pooled(groups: Groups) -> tuple[NDArray[np.int64], Floats]:
    counts, weights = groups.off_support()
    bins = np.unique(np.floor(np.log(weights) / WEIGHT_BIN), return_inverse=True)[1]
    totals = np.bincount(bins, counts)
    return totals.astype(np.int64), np.bincount(bins, counts * weights) / totals


def batches(samples: int, width: float) -> list[int]:
    if samples * width > MOST_NUMBERS:
        raise NoPrediction(
            f"it would take {samples * width:.1e} random numbers; at this size the asymptotic "
            "threshold is accurate, or ask for fewer samples"
        )
    size = max(int(BATCH / (width + 1)), 1)
    return [min(size, samples - start) for start in range(0, samples, size)]
