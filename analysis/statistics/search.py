"""Choosing values of a size, round by round, to pin down a curve's 50% point with few trials."""

from collections import Counter
from collections.abc import Mapping
from math import ceil, floor, isnan

import numpy as np

from ..meaning.weighting import Floats
from .crossings import Crossing, crossing

SCOUTS = 6  # trials at each point while the transition is being located
DOUBTS = 32  # trials at an end of the range before the crossing is taken to lie outside
FLANKS = 0.15  # of a round's trials go to each side, to measure the slope
REACH = 1.4  # in probits: how far out those sides are
SLOPE_KNOWN = 400  # Past this many trials the slope is known well enough, and that share falls.
CONFIRMING = 1.3  # A round that confirms an early end is planned as if this much too wide.
SAMPLING_SPENT = 0.05  # More trials are useless at a standard error of this share of the interval.
HOPELESS = 0.7  # A larger allowance for lost trials, as a share of the width wanted, ends a search.
ROUGH = 0.1  # It first goes on until sampling adds only half as much again, or half this precision.
GROWTH = (0.1, 1.0)  # the least and the most that a round adds, as a share of the trials so far


class Search:
    """``wanted`` maps each m to its number of trials; `advance` takes their counts and plans on.

    It ends when the 95% interval's half-width is at most ``precision`` times the estimate. If it
    ends otherwise, ``shortfall`` says why. It uses no randomness and no clock.

    The whole numbers m may stand for any size, and the curve may rise or fall. ``shortfall`` gives
    them as values of ``key``, each that ``unit`` times m.
    """

    def __init__(
        self, precision: float, budget: int, low: int, high: int, key: str = "m", unit: float = 1.0
    ) -> None:
        self.key, self.unit = key, unit
        self.precision, self.budget, self.low, self.high = precision, budget, low, high
        self.wanted = Counter({round(m): SCOUTS for m in np.geomspace(low, high, 5).tolist()})
        self.finished, self.shortfall, self.found = False, "", Crossing()
        self._narrow = False  # whether the last round's interval was narrow enough

    def _between(self, low: float, high: float) -> str:
        return f"between {self.key}={low * self.unit:.7g} and {high * self.unit:.7g}"

    def _bracket(self, counts: Mapping[int, tuple[int, int]]) -> Counter[int]:
        """Without a slope yet, look on both sides of the rough crossing."""
        found, sizes = self.found, sorted(counts)
        below = max(m for m in sizes if m < found.estimate or m == sizes[0])
        above = min(m for m in sizes if m > found.estimate or m == sizes[-1])
        inner = set(np.linspace(below, above, 4)[1:-1].round().astype(int).tolist()) - set(sizes)
        if inner:
            return Counter(dict.fromkeys(inner, SCOUTS))
        around = [m for m in sizes if found.judged_ends[0] <= m <= found.judged_ends[1]]
        return Counter({m: max(SCOUTS, self.wanted[m] // 2) for m in around})

    def _refine(self, width: float, excess: float) -> Counter[int]:
        total, centre = self.wanted.total(), self.found.estimate
        extra = total * min(max(0.7 * (excess**2 - 1), GROWTH[0]), GROWTH[1])
        flank, more = FLANKS * min(SLOPE_KNOWN / total, 1), Counter[int]()
        # The middle share is split, so that the crossing has a well-known point on each side.
        middle, past = 1 - 2 * flank, centre % 1
        shares = (floor(centre), middle * (1 - past)), (floor(centre) + 1, middle * past)
        sides = ((round(centre + side * max(REACH * width, 1)), flank) for side in (-1, 1))
        for m, share in (*shares, *sides):
            more[min(max(m, self.low), self.high)] += ceil(share * extra)
        return more

    def _hopeless(self, excess: float, allowance: float) -> bool:
        """Whether the trials without a verdict, and no longer the sampling, keep it wide."""
        settled = excess <= max(1, min(allowance, ROUGH / self.precision) / 2)
        return allowance > HOPELESS and settled and self.wanted.total() >= SLOPE_KNOWN

    def _exhausted(self, successes: Floats, trials: Floats) -> bool:
        """Whether the interval is all doubt about the curve between two consecutive m."""
        found = self.found
        if found.influence is None or sum(found.reach) > 1:
            return False
        variances = successes * (trials - successes) / np.maximum(trials, 1)
        return bool(np.sqrt(found.influence**2 @ variances) < SAMPLING_SPENT * sum(found.reach))

    def advance(self, counts: Mapping[int, tuple[int, int]]) -> None:
        """``counts`` has the successes and the verdicts among the wanted trials at each m.

        They have all run, so the rest ended without a verdict.
        """
        sizes = sorted(counts)
        successes, trials = zip(*(counts[m] for m in sizes), strict=True)
        lost = [self.wanted[m] - counts[m][1] for m in sizes]
        found = self.found = crossing(sizes, successes, trials, unknown=lost)
        # More trials shrink the reach, but not the allowance for those without a verdict.
        allowed = 2 * self.precision * found.estimate
        excess, allowance = sum(found.reach) / allowed, sum(found.allowance) / allowed
        more: Counter[int] = Counter()
        unjudged = f"{sum(lost):,} of its {self.wanted.total():,} trials ended without a verdict"
        self.shortfall = ""
        if isnan(found.estimate):
            more = Counter({m: DOUBTS - self.wanted[m] for m in (self.low, self.high)})
            self.shortfall = f"it does not cross 50% {self._between(self.low, self.high)}"
        elif excess + allowance <= 1:
            # Stopping at once would favour the rounds whose slope is too steep by chance.
            if found.width is not None and not self._narrow and self.wanted.total() < SLOPE_KNOWN:
                more = self._refine(found.width, CONFIRMING)
        elif self._hopeless(excess, allowance):
            self.shortfall = "its interval stays wide"
        elif self._exhausted(np.array(successes), np.array(trials)):
            self.shortfall = f"possible values of {self.key} lie too far apart for that precision"
        elif found.width is not None:
            more = self._refine(
                found.width, excess / (1 - allowance if allowance <= HOPELESS else 1)
            )
        elif sum(found.reach) <= 1 + 1e-9:
            self.shortfall = f"it jumps {self._between(*found.judged_ends)}"
        else:
            more = self._bracket(counts)
        self._narrow = excess + allowance <= 1
        room = self.budget - self.wanted.total()
        if more.total() > room:
            more = Counter({m: count * room // more.total() for m, count in more.items()})
            if not self._narrow:
                self.shortfall = f"its budget of {self.budget:,} trials has run out"
        self.finished = not +more
        if self.finished and not self.shortfall and not self._narrow:
            self.shortfall = "its interval stays wide"
        if self.shortfall and any(lost):
            self.shortfall += f"; {unjudged}"
        self.wanted += more
