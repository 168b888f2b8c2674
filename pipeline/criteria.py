"""What counts as recovery, and which support eta is measured against."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wl1lab import analysis
from wl1lab.solvers import Recovery

from .problems import Floats, Instance


class Attempt(NamedTuple):
    """An estimate, with the weights of its last solve (or the problem's) and its penalty."""

    instance: Instance
    x: Floats
    weights: Floats
    penalty: float | None


def relative_error(attempt: Attempt) -> float:
    truth = attempt.instance.x
    error, size = attempt.x - truth, truth.dot(truth)
    return float(error.dot(error) / size) ** 0.5 if size else np.nan


def _close(attempt: Attempt, tolerance: float) -> bool:
    error = relative_error(attempt)
    return error <= tolerance if error == error else not attempt.x.any()


def _signs(attempt: Attempt) -> bool:
    return not np.count_nonzero(np.sign(attempt.x) != np.sign(attempt.instance.x))


def _support(attempt: Attempt) -> bool:
    return not np.count_nonzero((attempt.x != 0) != (attempt.instance.x != 0))


def _partial_signs(attempt: Attempt) -> bool:
    judged = (attempt.weights != 0) | (attempt.instance.x != 0)
    return _signs(attempt._replace(x=attempt.x * judged))


def _thresholded(attempt: Attempt, threshold: float) -> bool:
    return _signs(attempt._replace(x=analysis.soft_threshold(attempt.x, threshold)))


def _lemma(attempt: Attempt) -> bool | float:
    (A, y, x), w = (getattr(attempt.instance, name) for name in "Ayx"), attempt.weights
    if attempt.penalty is None:
        return np.nan
    lemma = analysis.lemma3 if np.count_nonzero((w == 0) & (x == 0)) else analysis.lemma2
    return bool(lemma(A, y, x, w, penalty=attempt.penalty))


# Each criterion, and its options with their defaults (None where one must be given).
CRITERIA: dict[str, tuple[Callable[..., bool | float], dict[str, Any]]] = {
    "relative_error": (_close, {"tolerance": 1e-4}),
    "signs": (_signs, {}),
    "support": (_support, {}),
    "partial_signs": (_partial_signs, {}),
    "thresholded": (_thresholded, {"threshold": None}),
    "lemma": (_lemma, {}),
}

# Which solve's centre the true signal is compared with; a real signal's centre is zero.
ETA_SUPPORTS = {"signal": None, "first_residual": 0, "last_residual": -1}


def eta_support(name: str, truth: Floats, recovery: Recovery) -> Any:
    solve = ETA_SUPPORTS[name]
    centre = None if solve is None else recovery.iterations[solve].centre
    return truth != (0 if centre is None else centre)
