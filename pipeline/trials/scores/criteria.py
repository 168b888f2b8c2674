"""What counts as recovery. To add a criterion, list it in `CRITERIA`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wl1lab.analysis import meaning

from ...validation import POSITIVE, REQUIRED
from .stacks import Ending, Stack

STORED_PRECISION = 1e-6  # relative; a stored error this near a tolerance does not settle it


@dataclass(frozen=True)
class Criterion:
    """It has ``stacked`` or, if it needs the matrix, ``each``. Both also take its options.

    Attributes
    ----------
    options
        Each one's type and default.
    from_stored
        Works verdicts out from a store's variables, with NaN where they do not tell.
    of_the_lasso
        Whether it judges the instance of a Lasso and not the estimate. All others fail an estimate
        that diverged, or that is only one of its program's minimisers.
    fails_beyond
        From its options, the relative error above which basis pursuit is sure to fail it, if any.
    """

    stacked: Callable[..., Any] | None = None
    each: Callable[..., float] | None = None
    options: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    from_stored: Callable[..., Any] | None = None
    of_the_lasso: bool = False
    fails_beyond: Callable[..., float] | None = None


def _close(stack: Stack, tolerance: float) -> Any:
    error = stack.relative_error
    return np.where(np.isnan(error), ~stack.found.any(1), error <= tolerance)


def _stored_close(stored: Mapping[str, Any], tolerance: float) -> Any:
    error = stored["relative_error"]
    return np.where(np.abs(error / tolerance - 1) > STORED_PRECISION, error <= tolerance, np.nan)


def _stored_support(stored: Mapping[str, Any]) -> Any:
    return 1 - np.sign(stored["misses"] + stored["false_positives"])


def _stored_signs(stored: Mapping[str, Any]) -> Any:
    return np.where(_stored_support(stored) == 0, 0.0, np.nan)


def _same_signs(stack: Stack, x: Any) -> Any:
    """A complex entry or a block has the truth's sign if it is within a right angle of it."""
    if stack.plain:
        return (np.sign(x) == np.sign(stack.head)).all(1)
    ours, true = stack.blocks(x), stack.blocks(stack.head)
    return np.where(true.any(2), (ours * true).sum(2) > 0, ~ours.any(2)).all(1)


def _partial_signs(stack: Stack) -> Any:
    return _same_signs(stack, stack.kept((stack.weights != 0) | stack.support))


def _thresholded(stack: Stack, threshold: float) -> Any:
    """Shrinking a block's norm changes its sign only where it makes it zero."""
    sizes = np.abs(stack.x) if stack.plain else np.linalg.norm(stack.blocks(stack.x), axis=2)
    return _same_signs(stack, stack.kept(np.repeat(sizes > threshold, stack.block, 1)))


def _lemma(ending: Ending) -> bool:
    instance, x, weights = ending.instance, ending.instance.sparse_part, ending.weights
    with_t = not np.logical_or(weights, x).all()
    return all(meaning.lemma_conditions(instance.A, instance.y, x, weights, ending.penalty, with_t))


CRITERIA = {
    "relative_error": Criterion(
        _close,
        options={"tolerance": (POSITIVE, 1e-4)},
        from_stored=_stored_close,
        fails_beyond=lambda tolerance: tolerance,
    ),
    "signs": Criterion(
        lambda stack: _same_signs(stack, stack.x),
        from_stored=_stored_signs,
        fails_beyond=lambda: 0.0,
    ),
    "support": Criterion(
        lambda stack: (stack.found == stack.support).all(1),
        from_stored=_stored_support,
        fails_beyond=lambda: 0.0,
    ),
    "partial_signs": Criterion(_partial_signs),
    "thresholded": Criterion(_thresholded, options={"threshold": (POSITIVE, REQUIRED)}),
    "lemma": Criterion(each=_lemma, of_the_lasso=True),
}
AUTO = "auto"  # `meaning.criterion_of` says what it stands for in a cell.
