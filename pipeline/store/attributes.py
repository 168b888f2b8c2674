"""A store's attributes as this version reads them, whichever version wrote them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ..problems.cells import Cell, unpack_cells
from ..problems.kinds import fixed_keys
from ..trials.scores.measures import MEASURES

FIRST_SEEDS = "first_seeds"  # In a merged store's sweep: those of the stores that it joins.


def sweep_in(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The resolved sweep. The first release listed no measures, only meanings of eta."""
    sweep = dict(json.loads(attributes["sweep"]))
    etas = [
        f"eta_{name}{end}" for name in sweep.pop("eta_supports", ()) for end in ("", "_trimmed")
    ]
    better = {name: measure.better for name, measure in MEASURES.items()} | sweep.get("better", {})
    return {"measures": [{"name": name} for name in etas]} | sweep | {"better": better}


def first_seeds(sweep: Mapping[str, Any]) -> list[int]:
    """The seeds at which a sweep may start, if it is to extend the store."""
    return list(sweep.get(FIRST_SEEDS, [sweep["first_seed"]]))


def runs_in(attributes: Mapping[str, Any], variables: Iterable[str]) -> list[dict[str, Any]]:
    """The log of runs. One that does not list its ``variables`` wrote all that there were."""
    return [{"variables": list(variables)} | run for run in json.loads(attributes["runs"])]


def cells_in(sweep: Mapping[str, Any]) -> list[Cell]:
    """The cells, with the defaults of any keys that are newer than the store."""
    keys = fixed_keys(sweep["kind"])
    newer = {name: key.default for name, key in keys.items() if name not in sweep["cells"]}
    return unpack_cells(sweep["cells"] | newer)
