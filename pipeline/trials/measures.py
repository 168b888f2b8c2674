"""What a store keeps of a finished trial. Trials are measured in stacks, which is far quicker."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wl1lab import analysis
from wl1lab.analysis import TrialStatus

from .cells import Cell
from .criteria import CRITERIA, ETA_SUPPORTS, Attempts, relative_error
from .definition import Definition
from .kinds import Floats


class Finished(NamedTuple):
    """A trial that has an estimate to judge. It holds no matrix, so many may wait."""

    truth: Floats
    x: Floats
    weights: Floats  # of the last solve, or the problem's
    steps: Floats  # each solve's weights, centre and solution
    binary: bool
    seconds: float
    fingerprint: int
    lemma: float


class Judge:
    """The criteria and measures of a sweep, in one cell."""

    def __init__(self, definition: Definition, cell: Cell) -> None:
        self.supports, self.verdicts, self.needs_lemma = definition.eta_supports, {}, False
        for variable, criterion in definition.verdicts().items():
            rule = dict(analysis.criterion_of(cell, criterion))
            self.needs_lemma |= rule["name"] == "lemma"
            self.verdicts[variable] = partial(CRITERIA[rule.pop("name")][0], **rule)

    def __call__(self, trials: Sequence[Finished]) -> dict[str, Any]:
        """Each variable's values. The trials are alike in having solves, and in being binary."""
        truths, xs, weights, steps, binary, seconds, fingerprints, lemmas = zip(
            *trials, strict=True
        )
        attempts = Attempts(*(np.array(rows) for rows in (truths, xs, weights, lemmas)))
        support, found = attempts.truth != 0, attempts.x != 0
        values = {name: verdict(attempts) for name, verdict in self.verdicts.items()}
        values |= {
            "status": np.full(len(trials), TrialStatus.DONE),
            "seconds": np.array(seconds),
            "fingerprint": np.array(fingerprints),
            "relative_error": relative_error(attempts),
            "misses": (support & ~found).sum(1),
            "false_positives": (found & ~support).sum(1),
            "support_size": found.sum(1),
        }
        if len(steps[0]):
            values |= self._etas(attempts, steps)
        if binary[0]:
            _, centre, solved = np.array([solves[0] for solves in steps]).swapaxes(0, 1)
            wrong, flipped = centre != attempts.truth, np.abs(solved - centre) >= 0.5
            values["initial_errors"], values["flips"] = wrong.sum(1), flipped.sum(1)
            values["right_flips"] = (wrong & flipped).sum(1)
        return values

    def _etas(self, attempts: Attempts, steps: Sequence[Floats]) -> dict[str, Any]:
        weights = np.abs(attempts.weights)
        values = {"solves": np.array(list(map(len, steps)))}
        values["eta"] = analysis.weight_factors(weights, attempts.truth != 0)[1]
        for name in self.supports:
            solve = ETA_SUPPORTS[name]
            centre = 0 if solve is None else np.array([solves[solve, 1] for solves in steps])
            _, values[f"eta_{name}"], values[f"eta_{name}_trimmed"] = analysis.weight_factors(
                weights, attempts.truth != centre
            )
        return values
