"""A study is an ordinary sweep file, kept with the pipeline, plus these figures and claims."""

from collections.abc import Callable
from dataclasses import dataclass

import xarray as xr
from matplotlib.figure import Figure

from ..reports.tables import Table
from ..statistics.claims import Claim


@dataclass(frozen=True)
class Study:
    """``figures`` are keyed by their files' names; "" stands for the study's own."""

    description: str
    figures: Callable[[xr.Dataset], dict[str, Figure]]
    claims: list[Claim]
    tables: Callable[[xr.Dataset], list[Table]] = lambda data: []
