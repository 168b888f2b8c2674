"""What a run would do, and what it would cost, from a few of its trials timed on this machine."""

import numpy as np

from wl1lab import cluster

from ..sweeps.prediction import representative_cells
from .agenda import Agenda
from .batching import trial_costs
from .rescoring import to_rerun
from .session import Session
from .task import Trials

SAMPLED_CELLS, LONGEST_SAMPLE = 6, 20.0


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _timed(agenda: Agenda) -> tuple[float, int, int]:
    """The seconds of an average trial, how many were timed, and how many of those failed."""
    sweep, cells = agenda.sweep, representative_cells(agenda.sweep)
    costs = trial_costs(cells)
    ranks = (np.arange(SAMPLED_CELLS) + 0.5) / SAMPLED_CELLS * len(cells)
    sampled = np.unique(np.argsort(costs)[ranks.astype(int)])
    work, failed = Trials(sweep.definition, dict(enumerate(sweep.definition.algorithms))), 0
    with Session(site=cluster.Local(), progress=False) as session:
        for seeds in (1, 8, 64, 512):
            chosen = np.zeros((len(sweep.labels), len(cells), seeds), bool)
            chosen[:, sampled], session.busy_seconds = True, 0.0
            events = session.execute(
                agenda.store.path, work, chosen, cells, chosen.shape, LONGEST_SAMPLE
            )
            failed += sum(len(part.messages) for results, _ in events for part in results)
            if session.busy_seconds > 0.25 or failed:
                break
    count = int(chosen.sum())
    return session.busy_seconds / count * costs.mean() / costs[sampled].mean(), count, failed


def estimate(agenda: Agenda) -> str:
    sweep, store, lines = agenda.sweep, agenda.store, []
    count = max(sweep.trials, agenda.count) if sweep.adaptive else agenda.count
    for place in sorted(agenda.review.replaced):
        erased = np.count_nonzero(agenda.erased[place])
        lines.append(f"It would erase and replace the {erased:,} trials of {store.labels[place]}.")
    if agenda.lacking:
        count += (
            again := int(to_rerun(store, sweep.definition, agenda.lacking, write=False).sum())
        )
        verb = "replace" if agenda.review.renewed else "add"
        lines.append(
            f"It would {verb} {', '.join(agenda.lacking)}, for which {again:,} trials run again."
        )
    if store.exists and (
        checked := (vetting := agenda.vetting()).witnesses.sum() + vetting.suspects.sum()
    ):
        lines.append(
            f"It would first check that {checked:,} stored trials still come out the same."
        )
    seconds, timed, failed = _timed(agenda)
    lines.append(
        f"{'At most ' if sweep.adaptive else ''}{count:,} trials to run; the sweep has "
        f"{sweep.trials:,}. About {_duration(seconds * count)} of CPU time, judging by {timed:,} "
        "timed here."
    )
    if failed:
        lines.append(
            f"Of those, {failed} failed or took over {LONGEST_SAMPLE:g} s, so the time is too low."
        )
    return "\n".join(lines)
