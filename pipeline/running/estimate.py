"""What a run would cost, from a few of its trials timed on this machine."""

from pathlib import Path

import numpy as np

from wl1lab import analysis

from ..store.reader import open_lazily
from ..sweeps.prediction import representative_cells
from ..sweeps.sweep import Sweep
from ..trials.cells import identity, unpack_cells
from .batching import trial_costs
from .session import Session
from .task import Trials

SAMPLED_CELLS, LONGEST_SAMPLE = 6, 20.0


def _missing(sweep: Sweep, path: Path) -> int:
    """The sweep's trials that the store lacks."""
    if sweep.adaptive or not (path / "zarr.json").exists():
        return sweep.trials
    data, wanted = open_lazily(path), set(map(identity, sweep.cells))
    stored = analysis.definition(data)
    cells = [identity(cell) in wanted for cell in unpack_cells(stored["cells"])]
    labels = [label in sweep.labels for label in stored["algorithms"]]
    return sweep.trials - int(
        np.count_nonzero(data["status"].values[labels][:, cells, : sweep.seeds])
    )


def estimate(sweep: Sweep, path: Path) -> str:
    cells, missing = representative_cells(sweep), _missing(sweep, path)
    costs = trial_costs(cells)
    ranks = (np.arange(SAMPLED_CELLS) + 0.5) / SAMPLED_CELLS * len(cells)
    sampled = np.unique(np.argsort(costs)[ranks.astype(int)])
    work = Trials(sweep.definition, dict(enumerate(sweep.definition.algorithms)))
    failed = 0
    with Session(progress=False) as session:
        for seeds in (1, 8, 64, 512):
            chosen, session.busy_seconds = (
                np.zeros((len(sweep.labels), len(cells), seeds), bool),
                0.0,
            )
            chosen[:, sampled] = True
            for results, _ in session.execute(
                path, work, chosen, cells, chosen.shape, LONGEST_SAMPLE
            ):
                failed += sum(len(part.messages) for part in results)
            if session.busy_seconds > 0.25 or failed:
                break
    seconds = session.busy_seconds / chosen.sum() * costs.mean() / costs[sampled].mean() * missing
    time = (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )
    text = (
        f"{'At most ' * sweep.adaptive}{missing:,} trials to run, of {sweep.trials:,}; about "
        f"{time} of CPU time, judging by {chosen.sum():,} timed here."
    )
    return (
        text
        + f" Of those, {failed} failed or took over {LONGEST_SAMPLE:g} s, so the time is too low."
        * bool(failed)
    )
