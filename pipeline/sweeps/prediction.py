"""What theory expects of a sweep that has not run."""

from __future__ import annotations

import json
from os import PathLike

import numpy as np
import xarray as xr

from wl1lab import analysis

from ..problems.cells import Cell, pack_cells
from .sweep import Sweep

ADAPTIVE_POINTS = 20


def representative_cells(sweep: Sweep) -> list[Cell]:
    """The sweep's cells, with an even grid in place of each search."""
    if not sweep.adaptive:
        return sweep.cells
    return [
        line.at(int(place))
        for line in sweep.searches
        for place in np.unique(np.linspace(line.low, line.high, ADAPTIVE_POINTS).round())
    ]


def outline(sweep: Sweep) -> xr.Dataset:
    """A store's coordinates and attributes, without trials."""
    cells = representative_cells(sweep)
    coordinates = {
        name: ("cell", [cell[name] for cell in cells])
        for name in pack_cells(cells, sweep.definition.problem.keys)
    }
    return xr.Dataset(
        coords={"algorithm": sweep.labels, "cell": np.arange(len(cells)), **coordinates},
        attrs={"sweep": json.dumps(sweep.definition.stored())},
    )


def predict(sweep: Sweep | str | PathLike[str], *, seed: int = 0) -> xr.Dataset:
    """Each cell's success probability and median error in dB, without running a solver.

    Parameters
    ----------
    sweep
        A `Sweep`, or the path of a sweep file.
    seed
        Of the prediction's own sampling.

    Returns
    -------
    xarray.Dataset
        As from `analysis.predicted`.
    """
    resolved = sweep if isinstance(sweep, Sweep) else Sweep.from_file(sweep)
    return analysis.predicted(outline(resolved), seed=seed)
