"""Is a store sound, and do its trials come out the same again? Nothing here writes to a store."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..errors import SweepError
from ..paths import local_path
from ..running.compatibility import drawable
from ..running.gathering import Gatherer
from ..running.session import Session
from ..running.task import Trials
from ..running.vetting import revisions_touching
from ..store import provenance
from ..store.attributes import cells_in
from ..store.copies import unzipped
from ..store.differences import NAMED, Naming, Rerun
from ..store.integrity import inspect
from ..store.reader import stored_sweep
from ..store.writer import Store
from ..trials.definition import stored_scores
from ..trials.options import BACKENDS
from ..validation import COUNT, checked, choice
from .answers import Verification
from .comparison import compare_stores
from .replay import Origin, Replay

SAMPLE = 200
TIME_LIMIT = 3600.0  # seconds for a trial, plus ten times the longest in the store


def _find_damage(path: Path, result: Verification) -> bool:
    with unzipped(path) as folder:
        damage = inspect(folder)
    if damage.findings:
        sweep = stored_sweep(folder)
        naming = Naming(list(sweep["algorithms"]), cells_in(sweep), sweep["first_seed"])
        result.damage += [f"{path}: {finding}" for finding in damage.findings]
        result.damage += naming.listed(np.argwhere(damage.trials), ["lost"] * NAMED)
        result.damage.append(f"to rerun just those trials: wl1lab repair {path}")
    return bool(damage.findings)


def _sample(eligible: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    """The same trials every time, spread over the whole store."""
    (places,), chosen = eligible.ravel().nonzero(), np.zeros(eligible.shape, bool)
    chosen.flat[np.random.default_rng(0).choice(places, min(size, len(places)), replace=False)] = 1
    return chosen


def _rerun(
    store: Store, result: Verification, replay: Replay, sample: int | None, session: Session
) -> None:
    definition, done = replay.definition, store.status == TrialStatus.DONE
    able = np.outer([a in replay.algorithms for a in range(len(done))], drawable(store, definition))
    if replay.lacking:
        skipped = np.count_nonzero(done & ~able[..., None])
        result.unchecked.append(
            f"not checked: {f'{skipped:,} trials' if skipped else 'the values'} that need "
            f"{', '.join(sorted(replay.lacking))}; name the files with --file"
        )
    if not (eligible := done & able[..., None]).any():
        return
    reasons = {
        a: revisions_touching(store, definition, item) for a, item in replay.algorithms.items()
    }
    revised = np.zeros(able.shape, bool)
    revised[list(reasons)] = [list(map(bool, row)) for row in reasons.values()]
    doubted, chosen = eligible & revised[..., None], eligible
    if sample is not None:  # Look hardest where a later version is known to differ.
        chosen = _sample(doubted, sample // 2)
        chosen |= _sample(eligible & ~chosen, sample - int(chosen.sum()))
    if left := np.count_nonzero(doubted & ~chosen):
        result.unchecked.append(
            f"not checked: {left:,} more trials that this version may judge otherwise; use --all"
        )
    longest = float(store.values_at(np.argwhere(chosen), ["seconds"])["seconds"].max())
    gatherer = Gatherer(store, session, TIME_LIMIT + 10 * longest)
    with session.progress_of(store.path):
        fresh = gatherer.collect(Trials(definition, replay.algorithms, ties=True), chosen)
    places, then = fresh.places, store.values_at(fresh.places)
    found = Rerun(then, fresh, stored_scores(store.sweep).keys() - {*definition.variables()})
    result.compared = len(places)
    result.changed_stream = found.lines(store.naming, places, found.redrawn)
    result.changed_results = found.lines(store.naming, places, found.changed)
    if ties := np.count_nonzero(found.excused):
        result.notes.append(f"{ties:,} tied trials keep their verdict, with another minimiser")
    if rough := np.count_nonzero(found.rough):
        result.notes.append(f"{rough:,} trials keep their verdict, by an early proof of failure")
    causes = (reason for a, c, _ in places[found.changed].tolist() for reason in reasons[a][c])
    writers = [worker for run in np.unique(then["run"]) for worker in store.runs[run]["workers"]]
    result.notes += [*dict.fromkeys(causes), *provenance.differences(writers, gatherer.workers)]
    result.notes += [
        f"the code of {name} differs from the stored" for name in sorted(replay.altered)
    ]


def verify(
    store: str | PathLike[str],
    *,
    sample: int | None = SAMPLE,
    against: str | PathLike[str] | None = None,
    backend: str | None = None,
    files: Origin | Iterable[Origin] = (),
    client: Any = None,
    workers: int | None = None,
    cluster: Any = None,
    progress: bool = True,
) -> Verification:
    """Check a store's integrity, then rerun its trials or compare it ``against`` another store.

    Parameters
    ----------
    store
        The store or a zip of it, which is never changed.
    sample
        How many trials to rerun; None for all.
    against
        Another store to compare with, in place of rerunning.
    backend
        ``"native"`` or ``"cvxpy"``, in place of the stored back end.
    files
        Those of your own functions and arrays; or the `Sweep` or sweep file that holds them.
        Trials that need others are left unchecked.
    client, workers, cluster, progress
        As in `run`.

    Returns
    -------
    Verification
        True if all that was checked is the same. Print it for the findings.
    """
    path, result = local_path(store), Verification()
    size = None if sample is None else checked(COUNT, sample, "sample")
    backend = backend and choice(backend, BACKENDS, "backend")
    stores = [path] if against is None else [path, local_path(against)]
    if against is not None and (backend or files or size != SAMPLE):
        raise SweepError(
            "comparing two stores reruns nothing; leave out the sample, backend and files"
        )
    if sum(_find_damage(each, result) for each in stores):
        return result
    if against is not None:
        compare_stores(stores[1], path, result)
        return result
    with unzipped(path) as folder, Session(client, workers, cluster, progress=progress) as session:
        _rerun(Store(folder), result, Replay(stored_sweep(folder), files, backend), size, session)
    return result
