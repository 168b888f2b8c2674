"""What an algorithm is told of the signal, which a fair comparison must say beside its name."""

from typing import Any

import numpy as np
import xarray as xr

from ..reading.dataset import cells
from ..reading.options import labels_and_entries
from ..theory.programs import Setting
from .series import Series

# What the methods took from a trial, for the stores of 0.2.0 and before, which do not record it.
EARLY_FACTS = {
    **dict.fromkeys(("omp", "htp", "cosamp", "subspace_pursuit", "niht", "two_stage"), ("k",)),
    **dict.fromkeys(("basis_pursuit", "lasso", "sqrt_lasso"), ("weights",)),
}


def _favours_support(cell: dict[str, Any], entry: dict[str, Any]) -> bool:
    """Whether the weights that the sweep names single out some of the true indices."""
    own = entry.get("settings", ()) if "code" in entry else ()  # These choose no weights.
    options = {key: value for key, value in entry["options"].items() if key not in own}
    groups = Setting.of(cell, entry | {"options": options}).groups
    return bool(groups.inside[:-1].any() and len(np.unique(groups.weights)) > 1)


def advantage(data: xr.Dataset, series: Series) -> str:
    """Such as "told k"; "" if its algorithm is told nothing of the support in its cells."""
    labels, entries = labels_and_entries(data)
    entry, rows = entries[labels[series.at[0][0]]], cells(data)
    facts = entry.get("facts", EARLY_FACTS.get(entry["name"], ()))
    known = "weights" in facts and any(_favours_support(rows[c], entry) for c in series.at[1])
    told = [words for words, has in (("k", "k" in facts), ("part of the support", known)) if has]
    return f"told {' and '.join(told)}" if told else ""
