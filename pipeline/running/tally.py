"""What a run reports when it ends."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..store.writer import Store

SHOWN = 5  # algorithms whose first failure is quoted


@dataclass(frozen=True)
class Tally:
    """How many trials a run did, and the statuses of all that its sweep asks for."""

    ran: int
    statuses: Counter[TrialStatus]
    shortfalls: list[str]  # of adaptive searches
    messages: list[str]  # some of the failed trials'
    unscored: int = 0  # finished trials on which a new criterion or measure failed

    @property
    def failed(self) -> int:
        faults = (count for status, count in self.statuses.items() if status > TrialStatus.DONE)
        return self.unscored + sum(faults)

    def __str__(self) -> str:
        counts = [
            f"{n:,} {s.name.lower().replace('_', ' ')}" for s, n in self.statuses.items() if n
        ]
        if self.unscored:
            counts.append(f"{self.unscored:,} of them without a new measure or criterion")
        return f"{', '.join(counts)} ({self.ran:,} run now)"


def tallied(
    store: Store, ours: NDArray[np.bool_], ran: int, shortfalls: list[str], unscored: list[str]
) -> Tally:
    """``ours`` marks the sweep's trials, and is used up. ``unscored`` are messages."""
    statuses, failed = store.status[ours], ours
    failed &= store.status > TrialStatus.DONE
    counts = Counter({status: int(np.count_nonzero(statuses == status)) for status in TrialStatus})
    firsts = [
        (a, *np.unravel_index(row.argmax(), row.shape)) for a, row in enumerate(failed) if row.any()
    ]
    messages = [
        f"{store.labels[at[0]]}: {store.arrays.items['message'][at]}" for at in firsts[:SHOWN]
    ]
    return Tally(ran, counts, shortfalls, messages + unscored[:1], len(unscored))
