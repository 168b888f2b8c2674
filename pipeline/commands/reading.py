"""The commands that answer a question without running a sweep."""

import sys
from cmath import isfinite
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from wl1lab import analysis
from wl1lab.analysis import internal

from ..errors import SweepError
from . import options


@contextmanager
def _naming_mistakes() -> Iterator[None]:
    """The analysis refuses an unknown algorithm, variable or coordinate with a KeyError."""
    try:
        yield
    except (KeyError, analysis.AnalysisError) as error:
        raise SweepError(error.args[0]) from None


@contextmanager
def _without_dask() -> Iterator[None]:
    """Wherever it finds Dask, xarray loads it. That is a quarter of these commands' time."""
    with ExitStack() as stack:
        if not {"dask", "xarray"} & sys.modules.keys():  # Nothing of a user's has a use for it.
            sys.modules["dask"] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, "dask")
        yield


def _show(tables: list[Any], remarks: list[str], as_csv: bool, latex: bool = False) -> None:
    texts = (table.latex() if latex else str(table) for table in tables)
    click.echo(tables[0].csv() if as_csv else "\n\n".join(texts))
    if remarks:
        apart = as_csv or latex
        click.echo("\n".join(remarks if apart else ["", *remarks]), err=apart)


@click.command()
@options.store
@options.csv
@click.option("--latex", is_flag=True, help="Print LaTeX tables, for the booktabs package.")
@click.option("--transitions", is_flag=True, help="Give each curve's 50% point.")
@click.option("--against", metavar="ALGORITHM", help="Compare the others with it, in pairs.")
@click.option(
    "--along",
    metavar="NAME",
    help="The key or swept option along a curve. Default: m, or rho or k on a plane of sizes.",
)
@click.option("--criterion", metavar="NAME", help="The label of one of the sweep's extra_criteria.")
@click.option("--measure", metavar="NAME", help="Show or compare it: error_db, or any measure.")
@click.option(
    "--level", type=float, help="Success is to reach this value of the measure, such as -20 (dB)."
)
@click.option(
    "--better",
    type=click.Choice(["smaller", "larger"]),
    help="Which values win with --against, if the measure does not say.",
)
@click.option("--theory/--no-theory", default=None, help="Default: if there are at most 24 curves.")
@_without_dask()
def summary(store: Path, as_csv: bool, latex: bool, criterion: str | None, **wishes: Any) -> None:
    """Print recovery probabilities and errors, with intervals. The sweep may still be running."""
    from ..store.reader import naming_damage, open_lazily
    from .summaries import Request

    if as_csv and latex:
        raise SweepError("give --csv or --latex, not both")
    data = open_lazily(store)
    verdict = f"recovered_{criterion}" if criterion else "recovered"
    if criterion and verdict not in data and criterion in data:  # A user's own, saved with xarray.
        verdict = criterion
    request = Request(verdict, as_csv, **wishes)
    with _naming_mistakes(), naming_damage(store):
        _show(*request.answer(data), as_csv, latex)


@click.command()
@options.store
@click.option("--out", type=options.FILE, required=True, help="The HTML file to write.")
@click.option("--against", metavar="ALGORITHM", help="The baseline. Default: the first algorithm.")
@_without_dask()
def report(store: Path, out: Path, against: str | None) -> None:
    """Write one self-contained page of a sweep's figures, tables and provenance."""
    from ..store.reader import open_store

    if out.suffix.lower() not in (".html", ".htm"):
        raise SweepError(f"--out {out} must end in .html")
    data = open_store(store)
    with _naming_mistakes():
        section = internal.store_section(store.name, data, against)
    out.parent.mkdir(parents=True, exist_ok=True)
    internal.write_report(out, analysis.definition(data)["title"] or store.name, [section])
    click.echo(out)


def _reasons(found: Any) -> list[str]:
    """Why predictions are missing, once for each algorithm and reason."""
    missing: dict[tuple[str, str], dict[str, None]] = {}
    for place, label in enumerate(internal.labels(found)):
        for name, what in (("reason", "probability"), ("error_reason", "error")):
            for reason in filter(None, found[name].values[place] if name in found else ()):
                missing.setdefault((label, reason), {})[what] = None
    return [
        f"No predicted {' or '.join(what)} for {label}: {reason}."
        for (label, reason), what in missing.items()
    ]


@click.command()
@click.argument("sweep_file", metavar="SWEEP.toml", type=options.FILE)
@options.csv
@click.option(
    "--probability",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Give instead the least m that reaches it, beside the papers' bounds.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Of the prediction's own sampling."
)
def predict(sweep_file: Path, as_csv: bool, probability: float | None, seed: int) -> None:
    """Predict a sweep's success probabilities and errors, without running a solver."""
    from ..sweeps.sweep import Sweep

    if probability != probability:
        raise SweepError("--probability must be a number between 0 and 1")
    _show_prediction(Sweep.from_file(sweep_file), as_csv, probability, seed)


@_without_dask()
def _show_prediction(sweep: Any, as_csv: bool, probability: float | None, seed: int) -> None:
    from ..sweeps.prediction import outline

    data = outline(sweep)
    if probability is None:
        found = analysis.predicted(data, seed=seed)
        title = "Predicted success probabilities and errors"
    else:
        found = analysis.requirements(data, probability, seed=seed)
        title = f"The least m for a probability of {probability:g}, and Zhang's bounds"
    found = found.rename(threshold="gaussian_threshold")
    names = [str(name) for name in found if as_csv or not str(name).endswith("reason")]
    _show([analysis.Table.of(found, names, full=as_csv, title=title)], _reasons(found), as_csv)


@click.command()
@click.argument("matrix", metavar="MATRIX_FILE")
@click.argument("measurements", metavar="MEASUREMENTS_FILE")
@click.option(
    "--algorithm", metavar="NAME", help="Default: lasso with a penalty, else basis_pursuit."
)
@click.option("--penalty", type=float, help="The Lasso's penalty.")
@click.option(
    "--radius", type=float, help="The most that ||A x - y|| may be, in place of a penalty."
)
@click.option("--weights", metavar="FILE", help="One weight for each column, or each block.")
@click.option(
    "--blocks", metavar="SIZE|FILE", help="Their size, or the label of each column's block."
)
@click.option("--bounds", type=(float, float), metavar="LOW HIGH", help="Such as 0 inf.")
@click.option("--k", type=options.COUNT, metavar="K", help="The sparsity, for the greedy methods.")
@click.option("--belief", metavar="FILE", help="Prior probabilities, for a binary signal.")
@click.option("--noise-std", type=float, help="For irls, sbl or a binary signal.")
@click.option("--density", type=float, help="For box_l1 and ep.")
@click.option("--option", "extra", multiple=True, metavar="NAME=VALUE", help="Such as rho=0.1.")
@options.backend
@click.option("--out", type=options.FILE, help="Save the estimate as .npy, .csv or .txt.")
def solve(
    matrix: str,
    measurements: str,
    algorithm: str | None,
    extra: tuple[str, ...],
    out: Path | None,
    **rest: Any,
) -> None:
    """Recover x from your own A and y: .npy, .npz, .mat, .mtx or delimited text.

    Both may be complex, and y may have a column for each of several signals with one support.
    Name one array of an archive as data.npz:A, and a struct's field as data.mat:problem.A.
    """
    from . import solving

    sources = filter(None, (matrix, measurements, rest["weights"], rest["belief"], rest["blocks"]))
    if out and (
        out.suffix.lower() not in solving.FORMATS
        or out.resolve() in (Path(s).resolve() for s in sources)
    ):
        raise SweepError(
            f"--out {out} must end in {', '.join(solving.FORMATS)} and not be an input"
        )
    arguments = options.given(**rest) | dict(map(solving.parse_option, extra))
    name, recovery = solving.solve_files(matrix, measurements, algorithm, arguments)
    click.echo(solving.describe_recovery(name, recovery))
    if recovery.status not in ("optimal", None) or not all(map(isfinite, recovery.x.flat)):
        sys.exit(1)
    if out:
        solving.save_estimate(out, recovery.x)


COMMANDS = (summary, report, predict, solve)
