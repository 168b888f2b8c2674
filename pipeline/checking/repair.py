"""Mending a damaged store by rerunning just the trials that it has lost."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wl1lab.analysis import TrialStatus

from ..errors import SweepError
from ..running.compatibility import refuse_changed_stream
from ..running.gathering import Gatherer
from ..running.session import Session, deferred_signals
from ..running.task import Trials
from ..running.vetting import Vetting
from ..store.integrity import inspect
from ..store.layout import coordinates
from ..store.reader import stored_sweep
from ..store.writer import Store, locked
from .replay import Replay
from .verification import TIME_LIMIT


def repair(path: Path, files: Iterable[Path], session: Session) -> int:
    """Discard what is damaged, run every planned trial that is then missing, and count those."""
    sweep = stored_sweep(path)
    replay = Replay(sweep, files, None)
    if needed := sorted(replay.lacking | replay.altered):
        raise SweepError(
            f"the trials need {', '.join(needed)} as first run; name the files with --file"
        )
    with deferred_signals() as stop, locked(path), session.progress_of(path):
        damage = inspect(path)
        for file in damage.unreadable:
            file.unlink()
        store = Store(path)
        seeds = np.arange(store.status.shape[2])
        if damage.findings:
            for name, (_, values) in coordinates(sweep).items():
                store.arrays.tails[name] = 0, values
            store.arrays.write_tails()
            reached = np.max((store.status != 0) * (seeds + 1), axis=2)
            store.arrays.items["planned"][:] = store.planned = np.maximum(store.planned, reached)
            store.reset(damage.trials)
        missing = (seeds < store.planned[..., None]) & (store.status == TrialStatus.NOT_RUN)
        if missing.any():
            refuse_changed_stream(store, replay.definition, store.cells)
            gatherer, definition = Gatherer(store, session, TIME_LIMIT, stop), replay.definition
            needed_for = {a: item for a, item in replay.algorithms.items() if missing[a].any()}
            Vetting(store, definition, needed_for, (), True).run(gatherer)
            store.open_run(definition)
            store.adopt(definition)
            store.commit()
            gatherer.fill(Trials(definition, replay.algorithms), missing)
    return int(missing.sum())
