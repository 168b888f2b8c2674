"""An instance, with the work on it that its algorithms share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wl1lab.solvers.internal import Operator, Unchanging, Warmth, checked_matrix, checked_operator

from ...problems.instances import Implicit, Instance


@dataclass
class Drawn:
    """An instance, and what all algorithms that meet it can share.

    ``warmth`` is what the latest convex solve left, under the name of those that may start from it.
    """

    seed: int
    instance: Instance
    fingerprint: int
    warmth: tuple[Any, Warmth] | None = None

    @cached_property
    def tops(self) -> dict[Any, float]:
        """See `penalties.Situation`."""
        return {}

    @cached_property
    def matrix(self) -> Any:
        """Formed and checked."""
        A = self.instance.A
        return A if A.dtype.kind == "c" else Unchanging._make(checked_matrix(A))

    @cached_property
    def operator(self) -> Operator:
        """By its transform or from its entries, whichever is the quicker."""
        A = self.instance.matrix
        large = isinstance(A, Implicit) and A.is_large(False)
        return self.instance.products if large else checked_operator(self.instance.A)
