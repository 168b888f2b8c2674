"""Choosing values of m, round by round, to pin down a curve's 50% point with few trials."""

from collections import Counter
from collections.abc import Mapping
from math import ceil, isnan

import numpy as np

from .crossings import Crossing, crossing

SCOUTS = 6  # trials at each point while the transition is being located
DOUBTS = 32  # trials at an end of the range before the crossing is taken to lie outside
FLANKS = 0.15  # of a round's trials go to each side, one probit out, to measure the slope
SLOPE_KNOWN = 400  # Past this many trials the slope is known well enough, and that share falls.
GROWTH = (0.1, 1.0)  # the least and the most that a round adds, as a share of the trials so far


class Search:
    """``wanted`` maps each m to its number of trials; `advance` takes their counts and plans on.

    It ends when the 95% interval's half-width is at most ``precision`` times the estimate. If it
    ends otherwise, ``shortfall`` says why. It uses no randomness and no clock.
    """

    def __init__(self, precision: float, budget: int, low: int, high: int) -> None:
        self.precision, self.budget, self.low, self.high = precision, budget, low, high
        self.wanted = Counter({round(m): SCOUTS for m in np.geomspace(low, high, 5).tolist()})
        self.finished, self.shortfall, self.found = False, "", Crossing()

    def _bracket(self, counts: Mapping[int, tuple[int, int]]) -> Counter[int]:
        """Without a slope yet, look on both sides of the rough crossing."""
        found, sizes = self.found, sorted(counts)
        below = max(m for m in sizes if m < found.estimate or m == sizes[0])
        above = min(m for m in sizes if m > found.estimate or m == sizes[-1])
        inner = set(np.linspace(below, above, 4)[1:-1].round().astype(int).tolist()) - set(sizes)
        if inner:
            return Counter(dict.fromkeys(inner, SCOUTS))
        around = [m for m in sizes if found.low <= m <= found.high]
        return Counter({m: max(SCOUTS, self.wanted[m] // 2) for m in around})

    def _refine(self, width: float, excess: float) -> Counter[int]:
        total, centre = self.wanted.total(), self.found.estimate
        extra = total * min(max(0.7 * (excess**2 - 1), GROWTH[0]), GROWTH[1])
        flank, more = FLANKS * min(SLOPE_KNOWN / total, 1), Counter[int]()
        for offset, share in ((0, 1 - 2 * flank), (-1, flank), (1, flank)):
            m = min(max(round(centre + offset * max(width, 1)), self.low), self.high)
            more[m] += ceil(share * extra)
        return more

    def advance(self, counts: Mapping[int, tuple[int, int]]) -> None:
        """``counts`` has the successes and the verdicts among the wanted trials at each m."""
        sizes = sorted(counts)
        found = self.found = crossing(sizes, *zip(*(counts[m] for m in sizes), strict=True))
        excess = (found.high - found.low) / 2 / (self.precision * found.estimate)
        more: Counter[int] = Counter()
        if isnan(found.estimate):
            more = Counter({m: DOUBTS - self.wanted[m] for m in (self.low, self.high)})
            self.shortfall = f"it does not cross 50% between m={self.low} and {self.high}"
        elif excess <= 1:
            self.shortfall = ""
        elif found.width is not None:
            more = self._refine(found.width, excess)
        elif found.high - found.low <= 1:
            self.shortfall = f"it jumps between m={found.low:g} and {found.high:g}"
        else:
            more = self._bracket(counts)
        room = self.budget - self.wanted.total()
        if more.total() > room:
            more = Counter({m: count * room // more.total() for m, count in more.items()})
            self.shortfall = f"its budget of {self.budget:,} trials has run out"
        self.finished = not +more
        self.wanted += more
