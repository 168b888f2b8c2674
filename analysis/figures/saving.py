"""Writing a figure to files."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure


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
                whole.savefig(each, dpi=150)
                if engine:  # Laying out costs as much as drawing; once is enough.
                    whole.set_layout_engine("none")
        finally:
            if engine:
                whole.set_layout_engine(engine)
    return paths
