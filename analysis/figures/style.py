"""The look of the figures, and text that stays text."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from textwrap import wrap
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..reading.wording import shown

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and two more.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#7F7F7F",
    "#6A3D9A",
)
MARKERS = "os^Dv<>PXh"


def series_style(index: int) -> dict[str, Any]:
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.1}


def literal(text: str) -> str:
    """Text that Matplotlib neither typesets as mathematics nor hides from a legend."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def named(values: Mapping[str, Any], keys: list[str]) -> str:
    return literal(", ".join(f"{key} = {shown(values[key])}" for key in keys))


def new_figure(
    rows: int = 1, columns: int = 1, *, height: float = 3.2, width: float = 4.2, **sharing: Any
) -> tuple[Figure, Any]:
    """A figure that pyplot does not know, and its grid of axes."""
    figure = Figure(figsize=(width * columns, height * rows + 0.3), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # So that a notebook shows it.

        _, ax = plt.subplots(figsize=(5.5, 3.8), layout="constrained")
    return ax


def finish(
    ax: Axes, x: str, y: str, note: str = "", *, legend: bool = True, **placing: Any
) -> Axes:
    """Label and tidy the axes. A ``note``, on trials without a verdict, goes under them."""
    ax.set_xlabel("\n".join(filter(None, [x, *wrap(note, 50)])))
    ax.set_ylabel(y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize=7.5, edgecolor="none", framealpha=0.85, **placing)
    return ax


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend under the figure, in place of each panel's."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        for handle, text in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(text, handle)
        if (legend := ax.get_legend()) is not None:
            legend.remove()
    figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=8.5,
    )


def save_figure(figure: Any, stem: str | PathLike[str]) -> list[Path]:
    """Write ``stem.png``, and ``stem.pdf`` with the TrueType fonts that journals ask for.

    Parameters
    ----------
    figure
        A Matplotlib figure, such as ``ax.figure``.
    stem
        The path, without a suffix.

    Returns
    -------
    list of pathlib.Path
        The PNG and the PDF.
    """
    paths = [Path(f"{stem}.{suffix}") for suffix in ("png", "pdf")]
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(paths[0], dpi=150)
        figure.set_layout_engine("none")  # Laying out costs as much as drawing; once is enough.
        figure.savefig(paths[1])
    return paths


def suits_log(values: Any) -> bool:
    """Whether none is negative, and the positive ones span two orders of magnitude."""
    positive = values[(values > 0) & (values < float("inf"))]
    return bool(len(positive) and not (values < 0).any() and positive.max() >= 100 * positive.min())
