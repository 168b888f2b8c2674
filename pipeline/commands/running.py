"""The commands that run sweeps."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from wl1lab import cluster

from .. import PRELOAD
from ..errors import SweepError
from . import options

DRAWING = ("wl1lab.pipeline.studies.preload",)
PAINTERS = 4


def _detached_arguments() -> list[str]:
    return ["-m", "wl1lab", *(w for w in sys.argv[1:] if w not in ("--detach", "--dry-run"))]


def _show_scripts(spec: "cluster.Slurm", name: str, detach: bool) -> None:
    if detach:
        click.echo(cluster.internal.detached_script(spec, name, _detached_arguments()))
    if not (detach and spec.one_job):
        click.echo(cluster.internal.job_script(spec, name))


def _detach(spec: Any, target: Path) -> None:
    from ..running.session import job_name

    if not isinstance(spec, cluster.Slurm):
        raise SweepError('--detach needs --cluster with a file of kind = "slurm"')
    log = target.absolute().with_name(f"{target.absolute().name}.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    job = cluster.internal.detach(spec, job_name(target), _detached_arguments(), log)
    click.echo(
        f"Submitted the driver as job {job}. Its log is {log}; wl1lab summary shows progress."
    )


def _refuse_detached(redo: tuple[str, ...]) -> None:
    if redo:
        raise SweepError(
            "a requeued driver would repeat --redo; start it here, stop it, then detach"
        )


@contextmanager
def _painting(spec: Any, studies: int) -> Iterator[Any]:
    """A ``submit`` for drawing. Under any cluster but a local one, this machine may be shared."""
    if studies == 1:  # No trials follow, so a process would only load the libraries once more.
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            yield thread.submit
    else:
        local = isinstance(spec, cluster.Local)
        cores = (spec.workers or cluster.internal.usable_cores()) if local else 1
        with cluster.internal.errands(min(cores, studies, PAINTERS), DRAWING) as submit:
            yield submit


def _announce(path: Path, tally: Any) -> None:
    click.echo(f"{path}: {tally}")
    for shortfall in tally.shortfalls:
        click.echo(f"The search fell short for {shortfall}.")
    for message in tally.messages:
        click.echo(f"  {message}", err=True)
    if tally.failed:
        click.echo(f"{tally.failed:,} trials have no verdict; --retry runs them again.", err=True)


@click.command()
@click.argument("sweep_file", metavar="SWEEP.toml", type=options.FILE)
@click.option("--store", type=options.PATH, required=True, help="The Zarr store.")
@options.workers
@options.cluster
@options.backend
@click.option(
    "--trials-per-task", type=options.COUNT, metavar="N", help="Default: a second's work."
)
@options.retry
@options.redo
@click.option(
    "--dry-run", is_flag=True, help="Print the job script, the trials and their CPU time."
)
@options.detach
def run(
    sweep_file: Path,
    store: Path,
    workers: int | None,
    site: Path | None,
    backend: str | None,
    trials_per_task: int | None,
    retry: bool,
    redo: tuple[str, ...],
    dry_run: bool,
    detach: bool,
) -> None:
    """Start, resume or extend a sweep, running only the trials that the store lacks."""
    if not (site or dry_run or detach):  # There will probably be work to do, here.
        cluster.internal.start_ahead(PRELOAD, workers)
    from ..running.agenda import Agenda
    from ..running.filling import fill
    from ..running.session import Session, job_name
    from ..store.writer import looking, writing
    from ..sweeps.sweep import Sweep

    gc.freeze()  # No collection need walk the libraries.
    sweep = Sweep.from_file(sweep_file, **options.given(backend=backend))
    sweep.refuse_oversize()
    session = Session(None, workers, site, trials_per_task)
    if sweep.omission:
        click.echo(f"{sweep_file}: {sweep.omission}")
    if dry_run:
        from ..running.estimate import estimate

        if isinstance(session.spec, cluster.Slurm):
            _show_scripts(session.spec, job_name(store), detach)
        with looking(store) as opened:
            click.echo(estimate(Agenda(sweep, opened, retry, redo)))
    elif detach:
        _refuse_detached(redo)
        with writing(store) as opened:  # Refuse now what the driver would refuse later.
            Agenda(sweep, opened, retry, ())
        _detach(session.spec, store)
    else:
        with session:
            tally = fill(sweep, store, session, retry=retry, redo=redo)
        _announce(store, tally)
        sys.exit(1 if tally.failed else 0)


@click.command()
@click.argument("names", metavar="[STUDY]...", nargs=-1)
@click.option("--out", type=options.FOLDER, required=True, help="The folder for all results.")
@options.quick
@click.option("--seeds", type=options.COUNT, metavar="N", help="Trials in each cell.")
@options.workers
@options.cluster
@options.backend
@options.retry
@options.redo
@options.detach
def reproduce(
    names: tuple[str, ...],
    out: Path,
    quick: bool,
    seeds: int | None,
    workers: int | None,
    site: Path | None,
    backend: str | None,
    retry: bool,
    redo: tuple[str, ...],
    detach: bool,
) -> None:
    """Rerun the papers' experiments, draw them, and judge their claims.

    \b
    The studies, all by default:
      zhang-fig1  zhang-fig2  zhang-fig4  zhang-fig6  zhang-fig7
      stojnic-fig3  stojnic-fig5  stojnic-section4
      universality  candes-reweighted  optimal-weights
    """
    if not (site or detach or out.exists()):
        cluster.internal.start_ahead(PRELOAD, workers)
    from ..running.filling import fill
    from ..running.session import Session
    from ..studies import catalogue as studies

    overrides = options.given(seeds=seeds, backend=backend)
    sweeps = {
        n: studies.study_sweep(n, quick=quick, **overrides) for n in studies.study_names(names)
    }
    session, failed = Session(None, workers, site), 0
    stems = {
        n: {a.family[1] for a in s.definition.algorithms} | {*s.labels} for n, s in sweeps.items()
    }
    for word in set(redo).difference(*stems.values()):
        raise SweepError(f"cannot redo {word!r}: none of these studies has that label")
    if detach:
        _refuse_detached(redo)
        _detach(session.spec, out)
        return
    if any(sweep.seeds < studies.full_seeds(name) for name, sweep in sweeps.items()):
        click.echo(
            "This is a quick run, with fewer trials than the papers'. A full one extends it."
        )
    with _painting(session.spec, len(sweeps)) as submit:
        drawings = {}
        with session:
            for name, sweep in sweeps.items():
                store = out / f"{name}.zarr"
                tally = fill(sweep, store, session, retry=retry, redo=stems[name] & {*redo})
                drawings[name] = submit(studies.draw, name, out)  # beside the next one's trials
                _announce(store, tally)
                failed += tally.failed
        sections = {name: drawing.result() for name, drawing in drawings.items()}
    studies.present(sections, out)
    for name, section in sections.items():
        click.echo(f"\n{name}")
        for finding in section.findings:
            failed += finding.contradicts_record
            alarm = f" (CONTRADICTS the record: {finding.recorded})" * finding.contradicts_record
            click.echo(f"  {finding.verdict:<15}{finding.name}{alarm}")
    click.echo(f"\nFigures, claims.json and report.html are in {out}.")
    sys.exit(1 if failed else 0)


COMMANDS = (run, reproduce)
