"""Is a store sound, and do its trials come out the same again? Nothing here writes to a store."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab import analysis
from wl1lab.analysis import TrialStatus

from ..running.session import Session
from ..running.task import Trials
from ..store import provenance
from ..store.integrity import inspect
from ..store.reader import open_lazily, stored_sweep
from ..sweeps.roster import BACKENDS
from ..trials.cells import unpack_cells
from ..trials.results import Results
from ..validation import COUNT, checked, choice
from .answers import NAMED, Verification, changes, columns, listed
from .comparison import compare_stores
from .replay import Replay

SAMPLE = 200
TIME_LIMIT = 3600.0  # seconds for a trial, plus ten times the longest in the store


def _find_damage(path: Path, result: Verification) -> bool:
    damage = inspect(path)
    if damage.findings:
        sweep, places = stored_sweep(path), np.argwhere(damage.trials)
        result.damage += [f"{path}: {finding}" for finding in damage.findings]
        result.damage += listed(sweep, places, ["lost"] * NAMED)
        result.damage.append(f"to rerun just those trials: wl1lab repair {path}")
    return bool(damage.findings)


def _sample(eligible: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    """The same trials every time, spread over the whole store."""
    (places,) = eligible.ravel().nonzero()
    chosen = np.zeros(eligible.shape, bool)
    chosen.flat[np.random.default_rng(0).choice(places, min(size, len(places)), replace=False)] = (
        True
    )
    return chosen


def _compare(
    sweep: dict[str, Any],
    then: dict[str, Any],
    fresh: Results,
    other_code: bool,
    result: Verification,
) -> None:
    places, now = fresh.places, fresh.columns
    redrawn = (now["fingerprint"] != 0) & (now["fingerprint"] != then["fingerprint"])
    failed = (now["status"] != TrialStatus.DONE) & ~redrawn
    # Other code may return another of several minimisers; the verdict must still hold.
    tied = other_code & (now["ties"] > 0) & ~redrawn
    held = now["recovered"] == then["recovered"]

    def changed(rows: NDArray[np.bool_]) -> list[str]:
        old, new = ({name: values[rows] for name, values in side.items()} for side in (then, now))
        return changes(sweep, places[rows], old, new)

    messages = (f"now {fresh.messages[row]}" for row in np.flatnonzero(failed).tolist())
    result.compared = len(places)
    result.changed_stream = listed(sweep, places[redrawn], ["another instance is drawn"] * NAMED)
    result.changed_results = [
        *changed(~(redrawn | failed | tied)),
        *(f"a tie, with another verdict: {line}" for line in changed(tied & ~held & ~failed)),
        *listed(sweep, places[failed], messages),
    ]
    result.notes += [f"a tie, with the same verdict: {line}" for line in changed(tied & held)]


def _rerun(
    path: Path, result: Verification, replay: Replay, sample: int | None, session: Session
) -> None:
    data = open_lazily(path)
    sweep = analysis.definition(data)
    cells, done = unpack_cells(sweep["cells"]), data["status"].values == TrialStatus.DONE
    able = np.outer(
        [a in replay.algorithms for a in range(len(done))], list(map(replay.can_draw, cells))
    )
    if skipped := np.count_nonzero(done & ~able[..., None]):
        result.unchecked.append(
            f"not checked: {skipped:,} trials that need {', '.join(replay.lacking)}; "
            "name the files with --file"
        )
    chosen = done & able[..., None] if sample is None else _sample(done & able[..., None], sample)
    if not chosen.any():
        return
    parts, workers, limit = [], [], TIME_LIMIT + 10 * float(data["seconds"].max())
    work = Trials(replay.definition, replay.algorithms, ties=True)
    chunks = data["status"].encoding["chunks"]
    with session.progress_of(path):
        for results, environments in session.execute(path, work, chosen, cells, chunks, limit):
            parts += results
            workers += environments
    fresh = Results.joined(parts)
    then = columns(data, fresh.places)
    runs = analysis.runs(data)
    writers = [worker for run in np.unique(then["run"]) for worker in runs[run]["workers"]]
    differences = provenance.differences(writers, workers)
    _compare(sweep, then, fresh, bool(differences or replay.backend), result)
    result.notes += differences
    result.notes += [f"the code of {name} differs from the stored" for name in replay.altered]


def verify(
    store: str | PathLike[str],
    *,
    sample: int | None = SAMPLE,
    against: str | PathLike[str] | None = None,
    backend: str | None = None,
    files: Iterable[str | PathLike[str]] = (),
    client: Any = None,
    workers: int | None = None,
    cluster: Any = None,
    progress: bool = True,
) -> Verification:
    """Check a store's integrity, then rerun its trials or compare it ``against`` another store.

    ``sample`` trials are rerun, or all if it is None, on the stored back end or on ``backend``.
    ``files`` are the user's own functions and arrays; trials that need others are left unchecked.
    """
    path, result = Path(store), Verification()
    size = None if sample is None else checked(COUNT, sample, "sample")
    backend = backend and choice(backend, BACKENDS, "backend")
    stores = [path] if against is None else [path, Path(against)]
    if sum(_find_damage(each, result) for each in stores):
        return result
    if against is not None:
        compare_stores(Path(against), path, result)
        return result
    replay = Replay(stored_sweep(path), files, backend)
    with Session(client, workers, cluster, progress=progress) as session:
        _rerun(path, result, replay, size, session)
    return result
