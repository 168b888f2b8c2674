"""Drawing series into panels, with their legend, colour scale and horizontal axis."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator

from ..reading.refusals import AnalysisError
from .captions import axis_label, value_text
from .legends import fit_legends, legend_under, shared_legend
from .panels import MOST_PANELS, Panel, Scale, arranged, entry
from .series import Abscissa, Series
from .style import BESIDE_SHADES, GREY, finish, new_axes, series_style, shades, spread_axis

Style = dict[str, Any]


@dataclass(frozen=True)
class Painter:
    """One quantity, and how a series of it is drawn.

    Attributes
    ----------
    draw
        Draws a series in a style, and gives the legend's further entries with their dashes.
    close
        Adjusts a panel once its series are drawn, and gives the note that goes under it.
    """

    label: str
    draw: Callable[[Axes, Series, Style], dict[str, str]]
    close: Callable[[Axes, list[Series]], str]


def _style(series: Series, scale: Scale | None) -> Style:
    look = series.look or 0
    style = series_style(look) | {"label": entry(series, scale) or None}
    if scale and (rank := scale.rank(series)) is not None:
        style |= {"fillstyle": "none", "markersize": 4.5} if look % 2 else {}
        return style | {"color": shades(len(scale.values))[rank], "label": None}
    if scale and look < len(BESIDE_SHADES):
        style["color"] = BESIDE_SHADES[look - 1]
    return style


def legend_entry(ax: Axes, style: Style) -> None:
    """An entry that stands for no one series. As an error bar it keeps its place in the order."""
    ax.errorbar([np.nan], [np.nan], **style)


def _colour_bar(axes: Sequence[Axes], scale: Scale) -> None:
    """A band for each value, so that zero, infinity and uneven steps need no special care."""
    count = len(scale.values)
    bands = ScalarMappable(
        BoundaryNorm(np.arange(count + 1) - 0.5, count), ListedColormap(shades(count))
    )
    aspect = 25 * len({ax.get_position().y0 for ax in axes})
    bar = axes[0].figure.colorbar(
        bands, ax=axes, label=axis_label(scale.key.term), aspect=aspect, pad=0.02
    )
    ticks = range(0, count, -(-count // 11))
    bar.set_ticks(list(ticks), labels=[value_text(scale.values[i]) for i in ticks], fontsize=8)
    bar.minorticks_off()


def _set_abscissa(ax: Axes, abscissa: Abscissa, series: list[Series]) -> None:
    places = np.unique(np.concatenate([np.empty(0), *(s.x for s in series if s.x is not None)]))
    if (ticks := abscissa.ticks) is not None:
        slanted = sum(map(len, ticks)) > 36
        slant: Style = {"rotation": 30, "ha": "right", "rotation_mode": "anchor", "fontsize": 8}
        ax.set_xticks(range(len(ticks)), ticks, **(slant if slanted else {}))
        ax.set_xlim(-0.5, len(ticks) - 0.5)
    elif len(places) == 1:
        ax.set_xticks(places)
    elif not spread_axis(ax, places[np.isfinite(places)]) and (places % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _draw(
    ax: Axes, painter: Painter, panel: Panel, scale: Scale | None, abscissa: Abscissa | None
) -> None:
    keys: dict[str, Style] = {}
    lines: dict[str, str] = {}
    for place, series in enumerate(panel.series):
        style = _style(series, scale)
        series = replace(series, shaded=bool(scale and scale.rank(series) is not None))
        if abscissa and abscissa.ticks is not None and series.x is not None:
            aside = (place + 0.5) / len(panel.series) - 0.5
            series, style["linestyle"] = replace(series, x=series.x + 0.4 * aside), ""
        lines |= painter.draw(ax, series, style)
        if not style["label"] and (text := entry(series, scale)):
            flat: Style = {"marker": "", "linestyle": "--"} if series.x is None else {}
            keys[text] = style | {"color": GREY, "linestyle": ""} | flat
    keys |= {text: {"color": GREY, "linestyle": dashes} for text, dashes in lines.items()}
    for text, style in keys.items():
        legend_entry(ax, style | {"label": text, "linewidth": 1.1})


def draw_panels(
    painter: Painter, panels: Mapping[Axes, Panel], scale: Scale | None, abscissa: Abscissa | None
) -> None:
    """All but the legend and the colour scale. Without an ``abscissa`` the painter sets its own."""
    for ax, panel in panels.items():
        _draw(ax, painter, panel, scale, abscissa)
    for ax, panel in panels.items():  # Only now can the painter choose a scale that suits them all.
        if abscissa:
            _set_abscissa(ax, abscissa, panel.series)
        note = painter.close(ax, panel.series)
        label = abscissa.label if abscissa else ax.get_xlabel()
        finish(ax, label, painter.label, note, legend=False)
        if panel.title:
            set_title(ax, panel.title)


def set_title(ax: Axes, title: str) -> None:
    """A title with mathematics is the user's own, and is left on one line."""
    ax.set_title(title if "$" in title else fill(title, 44), fontsize=10)


def explain(axes: Sequence[Axes], scale: Scale | None) -> None:
    """Add the colour scale, and one legend for all the panels unless that would be a long one."""
    if scale:
        _colour_bar(axes, scale)
    texts = [ax.get_legend_handles_labels()[1] for ax in axes]
    if len(axes) > 1 and len({text for row in texts for text in row}) <= 12:
        shared_legend(axes[0].figure)
    else:
        for ax in axes:
            legend_under(ax)


def panel_axes(count: int, **sharing: Any) -> list[Axes]:
    if count > MOST_PANELS:
        raise AnalysisError(
            f"this would take {count} panels, and a figure holds {MOST_PANELS}; use select to "
            "keep fewer cells or algorithms, choose another x, or give one ax for them all"
        )
    return new_axes(count, **sharing)


def chart(
    painter: Painter, series: list[Series], abscissa: Abscissa | None, ax: Axes | None
) -> Axes:
    """Draw all the series on ``ax``, or else in as many panels as they need. Gives the first."""
    panels, scale = arranged(series, split=ax is None)
    axes = panel_axes(len(panels), sharey=True) if ax is None else [ax]
    draw_panels(painter, dict(zip(axes, panels, strict=True)), scale, abscissa)
    for each in axes[1:]:
        if (spec := each.get_subplotspec()) and not spec.is_first_col():
            each.set_ylabel("")
    explain(axes, scale)
    if ax is None:
        fit_legends(axes[0].figure)
    return axes[0]
