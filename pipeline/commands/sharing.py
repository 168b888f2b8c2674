"""The commands that join stores and pass them on."""

from pathlib import Path

import click

from ..errors import SweepError
from . import options


def _old_and_new(text: str) -> tuple[str, str]:
    """Split at the ``=`` outside brackets, since ``lasso(penalty=2)`` is a label."""
    for place, mark in enumerate(text):
        if mark == "=" and text.count("(", 0, place) == text.count(")", 0, place):
            return text[:place].strip(), text[place + 1 :].strip()
    raise SweepError(f"--rename {text}: write it as OLD=NEW")


@click.command()
@click.argument("stores", metavar="STORE...", nargs=-1, required=True, type=options.PATH)
@click.option("--out", type=options.PATH, required=True, help="The new store.")
@click.option("--drop", multiple=True, metavar="LABEL", help="Leave out an algorithm.")
@click.option("--rename", multiple=True, metavar="OLD=NEW", help="Give an algorithm another label.")
def merge(
    stores: tuple[Path, ...], out: Path, drop: tuple[str, ...], rename: tuple[str, ...]
) -> None:
    """Join stores with other seeds, cells or algorithms into a new one. They are never changed."""
    from ..sharing import merging

    labels: dict[str, str] = {}
    for old, new in map(_old_and_new, rename):
        if labels.setdefault(old, new) != new:
            raise SweepError(f"--rename gives {old!r} two new labels")
    click.echo(merging.merge(stores, out, drop=drop, rename=labels))


@click.command()
@options.store
@click.option("--out", type=options.FILE, required=True, help="A .csv, .nc, .mat or .zip file.")
def export(store: Path, out: Path) -> None:
    """Write a store's trials as tidy CSV, NetCDF, a MATLAB file, or a zip that opens as a store."""
    from ..sharing import exporting

    click.echo(exporting.export(store, out))


COMMANDS = (merge, export)
