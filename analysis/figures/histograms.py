"""The distribution of Zhang's eta."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..meaning.statuses import TrialStatus
from ..reading.dataset import coordinates, definition, labels, with_dimensions
from ..statistics.etas import ETA_EDGES, eta_histogram, eta_mode, eta_values
from ..statistics.rates import recovery, shortfall
from .charts import Painter, Style, chart
from .painters import part_of
from .series import Names, Series, grouped


def plot_eta(
    data: xr.Dataset, variable: str = "eta", *, names: Names = None, ax: Axes | None = None
) -> Axes:
    """Each algorithm's histogram of eta over all the cells given, with its mode marked.

    Parameters
    ----------
    data
        A store's Dataset, as from `wl1lab.open_store`, or a selection of it.
    variable
        ``eta``, or one that the sweep's ``eta_supports`` added.
    names
        The legend's texts, as in `plot_recovery`.
    ax
        Where to draw. By default, a new figure, with panels if there are many curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, or the first panel.
    """
    data = with_dimensions(data)
    order, counts = list(definition(data)["algorithms"]), recovery(data)
    done = np.maximum(np.sum(data["status"].values == TrialStatus.DONE, axis=(1, 2)), 1)
    shares = (
        np.array([eta_histogram(v.ravel()) for v in eta_values(data, variable)]) / done[:, None]
    )

    def draw(ax: Axes, series: Series, style: Style) -> dict[str, str]:
        own, colour = shares[series.at[0][0]], style["color"]
        ax.stairs(own, ETA_EDGES, color=colour, fill=True, alpha=0.2)
        ax.stairs(own, ETA_EDGES, color=colour, label=style["label"])
        ax.axvline(eta_mode(own), color=colour, linestyle=":", linewidth=1)
        return {}

    def close(ax: Axes, series: list[Series]) -> str:
        ax.set_xscale("log")
        if (used := shares.any(axis=0)).any():
            ax.set_xlim(ETA_EDGES[:-1][used][0] / 1.5, ETA_EDGES[1:][used][-1] * 1.5)
        ax.set_xlabel(variable.replace("_", " ").replace("eta", r"$\eta$,", 1).rstrip(","))
        return shortfall(part_of(counts, series), intervals=False)

    series = [
        replace(
            item,
            name=f"{item.text()}: {max(1 - own.sum(), 0):.0%} undefined",
            facts={},
            look=order.index(label),  # Its colour in a plot of the whole store.
        )
        for item, label, own in zip(
            grouped(data, names, coordinates(data)), labels(data), shares, strict=True
        )
    ]
    return chart(Painter("share of trials", draw, close), series, None, ax)
