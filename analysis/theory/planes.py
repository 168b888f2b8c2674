"""Thresholds as lines on the plane of m/n and k/n."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..meaning.settings import known_counts
from ..meaning.signals import Values, block_of, real_block
from ..meaning.vectors import acts_as_blocks, fewest_nonzeros
from ..meaning.weighting import Floats
from ..reading.dataset import cells, definition, labels
from .programs import obstacle, program_of, threshold_of
from .thresholds import weak_threshold

SHARES = np.r_[np.geomspace(1e-5, 0.1, 75), np.linspace(0.11, 1, 90)]  # the values of k/n
FINE = 10**7  # A line is that of a problem so many times larger, so that no rounding shows.
PLAIN = {"complex": False, "block": 1, "vectors": 1}  # A generator may mean anything by them.
COUNTS = ("n", "known", "wrong")


class Line(NamedTuple):
    """m/n and k/n along a threshold."""

    alpha: Floats
    beta: Floats


def threshold_curve(**pattern: Any) -> Line:
    """A `weak_threshold`, to where the known set no longer fits."""
    beta = SHARES / (2 - pattern["known_fraction"] if pattern.get("hidden") else 1.0)
    return Line(weak_threshold(beta, **pattern), beta)


def _where_valid(line: Line, cell: Values) -> Line | None:
    valid = np.isfinite(line.alpha) & (line.beta * cell["n"] >= fewest_nonzeros(cell))
    return Line(line.alpha[valid], line.beta[valid]) if valid.any() else None


@lru_cache(maxsize=16)
def _plain_curve(block: int) -> Line:
    return threshold_curve(block=block)


def plain_line(cell: Values) -> Line | None:
    """That of unweighted l1 on the cell's entries or blocks, for a Gaussian matrix and no noise."""
    own = ":" in cell["kind"] and any(cell.get(key, usual) != usual for key, usual in PLAIN.items())
    if own or not acts_as_blocks(cell):
        return None
    return _where_valid(_plain_curve(real_block(cell, {})), cell)


def _enlarged(values: Values) -> dict[str, Any]:
    return {key: value * FINE if key in COUNTS else value for key, value in values.items()}


def critical_nonzeros(data: xr.Dataset, groups: list[list[int]]) -> Floats:
    """By algorithm and curve along k: the k at which the curve's m is the threshold, or NaN."""
    found = np.full((data.sizes["algorithm"], len(groups)), np.nan)
    bare, n, m = data.drop_vars(list(data)), data["n"].values, data["m"].values
    for a, c in np.ndindex(found.shape):
        first = groups[c][0]
        if line := own_line(bare.isel(algorithm=[a], cell=groups[c])):
            found[a, c] = n[first] * np.interp(m[first] / n[first], *line, np.nan, np.nan)
    return found


def own_line(data: xr.Dataset) -> Line | None:
    """The threshold of the first algorithm, with its weights, if one describes the whole plane."""
    sweep, rows = definition(data), cells(data)
    algorithm, first = sweep["algorithms"][labels(data)[0]], rows[0]
    if not program_of(algorithm).weak or obstacle(
        first, algorithm, sweep["criterion"], matrix=False
    ):
        return None
    options, counted = algorithm["options"], len({row["known_fraction"] for row in rows}) > 1
    numbers = counted or options.keys() & {*COUNTS} or (first["wrong"] and not first["hidden"])
    if first["groups"] or (numbers and len({row["n"] for row in rows}) > 1):
        return None
    moving = {"k", "m", "delta", "rho"} | (set() if counted else {"known"})
    given = {key: value for key, value in _enlarged(first).items() if key not in moving}
    given |= {"wrong": 0} if first["hidden"] else {}
    plane = json.dumps([given, algorithm | {"options": _enlarged(options)}], default=str)
    return _where_valid(Line(_alphas(plane), SHARES), first)


@lru_cache(maxsize=256)
def _alphas(plane: str) -> Floats:
    """m/n at the `SHARES`. The columns of a plane, and its figure, all ask for the same."""
    cell, algorithm = json.loads(plane)
    block = block_of(cell)

    def alpha(beta: float) -> float:
        k = block * round(beta * cell["n"] / block)
        known, wrong = known_counts(k, cell)
        try:
            m = threshold_of(cell | {"k": k, "known": known, "wrong": wrong}, algorithm)
        except ValueError:  # The known set does not fit.
            return np.nan
        return float(m / cell["n"])

    return np.array([alpha(beta) for beta in SHARES])
