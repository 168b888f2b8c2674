"""Writing a figure to files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

DPI = 150
TYPESETTING_TABLES = ("GDEF", "GPOS", "GSUB", "MATH", "kern")


def settle(figure: Figure) -> None:
    """Lay out a finished figure of our own for good. With an engine, each save would draw twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    _drop_engine(figure)


def _drop_engine(figure: Figure) -> None:
    """``"none"`` leaves an idle one in its place, for whose sake ``savefig`` still draws twice."""
    with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)


@contextmanager
def _bare_fonts() -> Iterator[None]:
    """Embed fonts without the tables that place glyphs, since the file itself places each one.

    Cutting those down to the glyphs in use takes as long as drawing, and Matplotlib has no setting.
    """
    from fontTools import subset

    usual = subset.Options

    class Bare(subset.Options):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.drop_tables: list[str] = [*self.drop_tables, *TYPESETTING_TABLES]

    subset.Options = Bare
    try:
        yield
    finally:
        subset.Options = usual


def save_figure(figure: Figure | SubFigure | Axes, stem: str | PathLike[str]) -> list[Path]:
    """Write a figure, with the TrueType fonts that journals ask for. It is left as it was.

    Parameters
    ----------
    figure
        A Matplotlib figure, or any of its axes.
    stem
        A path such as ``"a.pdf"``, ``"a.png"`` or ``"a.svg"``. One that does not end in a format
        of Matplotlib's gets both ``.png`` and ``.pdf`` added. A missing folder is made.

    Returns
    -------
    list of pathlib.Path
        The files written.
    """
    whole, path = figure.figure.figure, Path(stem)
    if path.suffix[1:].lower() in whole.canvas.get_supported_filetypes():
        paths = [path]
    else:
        paths = [Path(f"{stem}.{suffix}") for suffix in ("png", "pdf")]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    engine = whole.get_layout_engine()
    with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        try:
            for each in paths:
                with _bare_fonts() if each.suffix.lower() == ".pdf" else nullcontext():
                    whole.savefig(each, dpi=DPI)
                _drop_engine(whole)  # Laying out costs as much as drawing; once is enough.
        finally:
            if engine:
                whole.set_layout_engine(engine)
    return paths
