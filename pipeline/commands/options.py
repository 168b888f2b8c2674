"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

from ..paths import local_path


class _LocalPath(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(local_path(value), param, ctx)


PATH = _LocalPath(path_type=Path)
FOLDER = _LocalPath(path_type=Path, file_okay=False)
FILE = _LocalPath(path_type=Path, dir_okay=False)
COUNT = click.IntRange(min=1)

store = click.argument("store", type=PATH)
workers = click.option(
    "--workers",
    type=COUNT,
    metavar="N",
    help="Worker processes (default: one a core), or SLURM jobs.",
)
cluster = click.option(
    "--cluster",
    "site",
    type=FILE,
    help="A cluster file: local, SLURM, an allocation or a scheduler.",
)
backend = click.option(
    "--backend",
    type=click.Choice(["native", "cvxpy"], case_sensitive=False),
    help="The convex solver.",
)
quick = click.option("--quick", is_flag=True, help="Run a study with a tenth of its trials.")
retry = click.option(
    "--retry", is_flag=True, help="Run again the trials that ended without a verdict."
)
redo = click.option(
    "--redo",
    multiple=True,
    metavar="NAME",
    help="Replace the trials of a label or a function, or the values of a measure.",
)
detach = click.option(
    "--detach", is_flag=True, help="Submit this command as a SLURM job, and return."
)
csv = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with every coordinate.")
files = click.option(
    "--file",
    "files",
    type=FILE,
    multiple=True,
    help="The sweep file, or a function's or an array's file that it used.",
)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in options.items() if value is not None}
