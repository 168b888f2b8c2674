"""Legends. They go under the axes, where no change of scale or size can put them over the data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation

USUAL_MARGIN = 0.42  # inches that a figure leaves under its axes, for ticks and one line of text

_wanted = ContextVar("legends", default=True)


@contextmanager
def no_legends() -> Iterator[None]:
    """For panels that will share one. A legend costs as much to make as the curves above it."""
    token = _wanted.set(False)
    try:
        yield
    finally:
        _wanted.reset(token)


def _widest(make: Callable[[int], Legend], entries: int, width: float, most: int = 6) -> Legend:
    """The legend with the fewest rows that is at most ``width`` pixels wide."""
    for rows in sorted({-(-entries // columns) for columns in range(1, most + 1)}):
        legend = make(-(-entries // rows))
        if rows == entries or legend.get_window_extent().width <= width:
            break
        legend.remove()
    return legend


def legend_under(ax: Axes, title: str | None = None) -> None:
    """Under the horizontal axis's label, which must be there already."""
    handles, texts = ax.get_legend_handles_labels()
    if not (handles and _wanted.get()):
        return
    figure, box = ax.figure, ax.get_window_extent()
    depth = (box.y0 - (ax.xaxis.get_tightbbox() or box).y0) / figure.dpi
    under = ax.transAxes + ScaledTranslation(0, -depth, figure.dpi_scale_trans)
    look: dict[str, Any] = {"fontsize": 8 if len(texts) <= 16 else 6, "columnspacing": 1.2}
    look |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
    legend = _widest(
        lambda columns: ax.legend(ncols=columns, frameon=False, title=title, **look),
        len(texts),
        1.1 * box.width,
    )
    if figure.get_layout_engine() is None and (spec := ax.get_subplotspec()):
        # Nothing else will make room, so the axes give up some of their own.
        whole, now = spec.get_position(figure), ax.get_position()  # type: ignore[arg-type]
        needed = legend.get_window_extent().height + (depth - USUAL_MARGIN + 0.1) * figure.dpi
        bottom = whole.y0 + min(needed / figure.bbox.height, 0.6 * whole.height)
        ax.set_position((now.x0, bottom, now.width, now.y1 - bottom))
        ax.set_in_layout(True)


def shared_legend(figure: Any, columns: int = 6) -> None:
    """One legend under the figure, of at most so many columns, in place of each panel's."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        for handle, text in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(text, handle)
        if (legend := ax.get_legend()) is not None:
            legend.remove()
    if entries:
        look = {"loc": "outside lower center", "frameon": False, "fontsize": 8.5}
        _widest(
            lambda count: figure.legend(entries.values(), entries, ncols=count, **look),
            len(entries),
            figure.bbox.width,
            columns,
        )


def fit_legends(figure: Any) -> None:
    """Make a figure of our own taller by its legends, so that they cost the data no room."""
    rows: dict[float, float] = {}
    for ax in figure.axes:
        if legend := ax.get_legend():
            row = ax.get_position().y0
            rows[row] = max(rows.get(row, 0), legend.get_window_extent().height)
    shared = sum(legend.get_window_extent().height for legend in figure.legends)
    figure.set_figheight(figure.get_figheight() + (sum(rows.values()) + shared) / figure.dpi)
