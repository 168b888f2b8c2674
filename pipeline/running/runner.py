"""`run`: a sweep into a store, from Python."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection
from os import PathLike
from typing import TYPE_CHECKING, Any

from ..paths import local_path
from ..store.reader import open_store
from ..sweeps.sweep import Sweep
from .filling import fill
from .session import Session

if TYPE_CHECKING:
    import xarray as xr


def run(
    sweep: Sweep | str | PathLike[str],
    store: str | PathLike[str],
    client: Any = None,
    *,
    workers: int | None = None,
    cluster: Any = None,
    trials_per_task: int | None = None,
    retry: bool = False,
    redo: str | Callable[..., Any] | Collection[Any] = (),
    progress: bool = True,
) -> xr.Dataset:
    """Run the trials that the store lacks, and return it as a Dataset.

    Parameters
    ----------
    sweep
        A `Sweep`, or the path of a sweep file.
    store
        The Zarr store to create, resume or extend.
    client
        A Dask client to run on. By default a private local cluster starts and ends with the call.
    workers
        The number of local worker processes (by default one a core), or of SLURM jobs.
    cluster
        The path of a cluster file, or a `cluster.Local`, `cluster.Slurm`, `cluster.Allocation` or
        `cluster.Scheduler`.
    trials_per_task
        By default a task holds about a second's work. The results are the same either way.
    retry
        Whether to run again the trials that ended without a verdict.
    redo
        What to replace: a label; a function or its name, for all its swept labels; a measure or a
        further criterion; or a list of these. All its stored trials run again, also those that
        this sweep leaves out.
    progress
        Whether to show a progress bar on standard error.

    Returns
    -------
    xarray.Dataset
        The whole store, as from `open_store`.
    """
    resolved = sweep if isinstance(sweep, Sweep) else Sweep.from_file(sweep)
    path, again = local_path(store), [redo] if isinstance(redo, str) or callable(redo) else redo
    with Session(client, workers, cluster, trials_per_task, progress) as session:
        session.tell(resolved.omission)
        tally = fill(resolved, path, session, retry=retry, redo=again)
    if tally.failed:
        lines = f"some trials have no verdict: {tally}; retry=True runs them again", *tally.messages
        warnings.warn("\n".join(lines), stacklevel=2)
    for shortfall in tally.shortfalls:
        warnings.warn(f"the search fell short for {shortfall}", stacklevel=2)
    return open_store(path)
