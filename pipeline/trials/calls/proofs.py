"""A trial on a large operator, whose failure may be proven before its solve is certified."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from wl1lab.solvers import Status
from wl1lab.solvers.conic import stopping

from ...problems.instances import Instance
from ..methods import Attempt
from ..results import ROUGH
from ..scores.criteria import Criterion


def attempt_until_refuted(
    run: Callable[[], Attempt],
    instance: Instance,
    criteria: Iterable[tuple[Criterion, dict[str, Any]]],
) -> tuple[Attempt, bool]:
    """Also say whether it stopped on a proof that every criterion fails.

    It then reports the larger error of its last certificate, which marks the trial in a store.
    """
    tolerances = []
    for criterion, options in criteria:
        if criterion.fails_beyond is None:
            return run(), False
        tolerances.append(criterion.fails_beyond(**options))
    if min(tolerances) == 0 and instance.head is not None:  # Its signs are not the signal's.
        return run(), False
    with stopping.under(rule := stopping.Refutation(instance.x, tolerances)):
        attempt = run()
    recovery = attempt.recovery
    if recovery.status is not Status.UNCERTIFIED or rule.x is None:
        return attempt, False
    if not np.array_equal(rule.x, recovery.x):
        return attempt, False
    certificate = recovery.iterations[-1].solution.certificate
    error = max(certificate.primal_error, certificate.dual_error)
    return attempt._replace(reported={ROUGH: error}), True
