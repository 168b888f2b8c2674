"""The values that make up a cell, for each kind of problem."""

from math import sqrt
from typing import Any

Cell = dict[str, Any]

SIZES = ("n", "k", "m")
# These choose weights for an instance, and never change it.
WEIGHTING: Cell = {
    "known_fraction": 0.0,
    "known": 0,
    "wrong": 0,
    "hidden": False,
    "known_weight": 0.0,
    "groups": "",
}
MATRIX: Cell = {"matrix": "gaussian", "matrix_density": 1.0, "correlation": 0.0}
DEFAULTS: dict[str, Cell] = {
    "sparse": {
        "noise_std": 0.0,
        **MATRIX,
        **{"amplitudes": "signs", "amplitude": 1.0, "decay": 0.0, "signals": ""},
        **WEIGHTING,
    },
    "spectrum": {"noise_std": sqrt(0.05), **MATRIX, "density": 0.2, "tau": 0.1},
}
OWN_DEFAULTS: Cell = {"noise_std": 0.0, **WEIGHTING}
# A value that only one choice reads: (the key that chooses, the choice, its default under it).
CONDITIONAL = {
    "matrix_density": ("matrix", "sparse", 0.1),
    "correlation": ("matrix", "correlated", 0.5),
    "decay": ("amplitudes", "power_law", 1.0),
}


def shaping_values(cell: Cell) -> Cell:
    """What seeds the random stream. Without the defaults, a new option changes no old stream."""
    defaults = DEFAULTS.get(cell["kind"], OWN_DEFAULTS)
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in cell.items()
        if key not in WEIGHTING and (key not in defaults or value != defaults[key])
    }


def identity(cell: Cell, without: str = "") -> tuple[Any, ...]:
    """A hashable stand-in for the cell, or for its curve if ``without="m"``."""
    return tuple(sorted(item for item in cell.items() if item[0] != without))


def describe(cell: Cell) -> str:
    defaults = {"kind": cell["kind"], **DEFAULTS.get(cell["kind"], OWN_DEFAULTS)}
    return ", ".join(f"{key}={value}" for key, value in cell.items() if value != defaults.get(key))


def pack_cells(cells: list[Cell]) -> dict[str, Any]:
    """By key: a list with a value for each cell, or the one value that all share."""
    columns = {key: [cell[key] for cell in cells] for key in cells[0]}
    return {k: v if k == "m" or len(set(v)) > 1 else v[0] for k, v in columns.items()}


def unpack_cells(columns: dict[str, Any]) -> list[Cell]:
    return [
        {key: value[place] if isinstance(value, list) else value for key, value in columns.items()}
        for place in range(len(columns["m"]))
    ]
