"""The commands that check and keep results."""

import sys
from pathlib import Path

import click

from ..errors import BusyError, SweepError
from . import options


@click.command()
@options.store
@click.option("--all", "everything", is_flag=True, help="Rerun every trial, not a sample.")
@click.option(
    "--sample", type=options.COUNT, default=200, metavar="N", help="Trials to rerun. Default: 200."
)
@click.option("--against", type=options.PATH, metavar="OTHER_STORE", help="Compare; rerun nothing.")
@options.backend
@options.files
@options.workers
@options.cluster
def verify(
    store: Path,
    everything: bool,
    sample: int,
    against: Path | None,
    backend: str | None,
    files: tuple[Path, ...],
    workers: int | None,
    site: Path | None,
) -> None:
    """Say whether a store is sound and its results come out the same. It is never changed."""
    from ..checking import verification

    result = verification.verify(
        store,
        sample=None if everything else sample,
        against=against,
        backend=backend,
        files=files,
        workers=workers,
        cluster=site,
    )
    click.echo(result)
    sys.exit(0 if result else 1)


@click.command()
@options.store
@options.files
@options.workers
@options.cluster
def repair(store: Path, files: tuple[Path, ...], workers: int | None, site: Path | None) -> None:
    """Mend a damaged or unfinished store by running just the trials that it lacks."""
    from ..checking.repair import repair as mend
    from ..running.session import Session

    with Session(None, workers, site) as session:
        click.echo(f"{store}: {mend(store, files, session):,} trials run again")


@click.command()
@click.argument("targets", metavar="[SWEEP.toml | STUDY]...", nargs=-1)
@click.option(
    "--out", type=options.FOLDER, required=True, help="Holds the dated folders and history.jsonl."
)
@click.option(
    "--baseline", type=options.FOLDER, help="A folder of stores. Default: the first sound run."
)
@options.quick
@options.workers
@options.cluster
def rerun(
    targets: tuple[str, ...],
    out: Path,
    baseline: Path | None,
    quick: bool,
    workers: int | None,
    site: Path | None,
) -> None:
    """For a schedule: run into a dated folder, compare with a baseline, and add to a history.

    It resumes an interrupted run, and does nothing while another is under way.
    """
    from ..checking import history
    from ..running.session import Session
    from ..studies import catalogue as studies
    from ..sweeps.sweep import Sweep

    sweeps = {}
    for target in targets or studies.NAMES:
        is_file = target.lower().endswith(".toml")
        name = Path(target).stem if is_file else studies.study_names([target])[0]
        if name in sweeps:
            raise SweepError(f"two sweeps are called {name}; rename one")
        sweeps[name] = (
            Sweep.from_file(target) if is_file else studies.study_sweep(name, quick=quick)
        )
    try:
        with Session(None, workers, site) as session:
            entry = history.rerun(sweeps, out, baseline, session)
    except BusyError as error:
        click.echo(f"Nothing to do: {error}", err=True)
        return
    for name, outcome in entry["sweeps"].items():
        click.echo(
            "\n  ".join(
                [f"{entry['folder']}/{name}: {outcome['verdict']}", *outcome.get("details", ())]
            )
        )
    sys.exit(0 if entry["ok"] else 1)


COMMANDS = (verify, repair, rerun)
