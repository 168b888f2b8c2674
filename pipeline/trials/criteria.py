"""What counts as recovery. Each criterion judges many trials at once, a row each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wl1lab import analysis

from .kinds import Floats, Instance


class Attempts(NamedTuple):
    """Estimates, with the weights of their last solves (or the problem's)."""

    truth: Floats
    x: Floats
    weights: Floats
    lemma: Floats  # It needs the matrix, so `lemma` has judged each trial as it ended.


def relative_error(attempts: Attempts) -> Floats:
    error, size = attempts.x - attempts.truth, (attempts.truth**2).sum(1)
    return np.asarray(np.sqrt((error**2).sum(1) / np.where(size > 0, size, np.nan)))


def _close(attempts: Attempts, tolerance: float) -> Any:
    error = relative_error(attempts)
    return np.where(np.isnan(error), ~attempts.x.any(1), error <= tolerance)


def _signs(attempts: Attempts) -> Any:
    return (np.sign(attempts.x) == np.sign(attempts.truth)).all(1)


def _support(attempts: Attempts) -> Any:
    return ((attempts.x != 0) == (attempts.truth != 0)).all(1)


def _partial_signs(attempts: Attempts) -> Any:
    judged = (attempts.weights != 0) | (attempts.truth != 0)
    return _signs(attempts._replace(x=attempts.x * judged))


def _thresholded(attempts: Attempts, threshold: float) -> Any:
    return _signs(attempts._replace(x=analysis.soft_threshold(attempts.x, threshold)))


def lemma(instance: Instance, weights: Floats, penalty: float) -> bool:
    holds = analysis.lemma3 if ((weights == 0) & (instance.x == 0)).any() else analysis.lemma2
    return bool(holds(instance.A, instance.y, instance.x, weights, penalty=penalty))


# Each criterion, and its options with their defaults (None where one must be given).
CRITERIA: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "relative_error": (_close, {"tolerance": 1e-4}),
    "signs": (_signs, {}),
    "support": (_support, {}),
    "partial_signs": (_partial_signs, {}),
    "thresholded": (_thresholded, {"threshold": None}),
    "lemma": (lambda attempts: attempts.lemma, {}),
}

# Which solve's centre the true signal is compared with; a real signal's centre is zero.
ETA_SUPPORTS = {"signal": None, "first_residual": 0, "last_residual": -1}
