"""Giving finished trials the criteria and measures that were asked for after they ran."""

import numpy as np
from numpy.typing import NDArray

from ..store import recording
from ..store.writer import Store
from ..trials.definition import Definition, Score
from ..trials.results import Results
from ..trials.scores.criteria import CRITERIA

AT_A_TIME = 1_000_000  # trials


def lacking_scores(
    store: Store, definition: Definition, ours: NDArray[np.bool_]
) -> dict[str, NDArray[np.bool_]]:
    """By variable, those of ``ours`` that are done without it."""
    masks = {name: ours & store.lacking(name) for name in list(definition.scores())[1:]}
    return {name: mask for name, mask in masks.items() if mask.any()}


def worked_out(store: Store, score: Score, places: NDArray[np.intp]) -> NDArray[np.float32]:
    """A criterion's verdicts from the trials' stored values, and NaN where those do not tell."""
    criterion, unknown = CRITERIA.get(score.name), np.full(len(places), np.nan, "f4")
    if criterion is None or criterion.from_stored is None:
        return unknown
    stored = {name: np.ma.getdata(values) for name, values in store.values_at(places).items()}
    tied, met = stored.get("tied", unknown), criterion.from_stored(stored, **score.options)
    sole = (tied == 0) | (stored["recovered"] == 1)  # A recovery was no tie.
    failed = (met == 0) | (tied == 1) | (stored.get("diverged", unknown) == 1)
    return np.where(failed, 0, np.where(sole, met, unknown)).astype("f4")


def to_rerun(
    store: Store, definition: Definition, lacking: dict[str, NDArray[np.bool_]], *, write: bool
) -> NDArray[np.bool_]:
    """The trials whose lacking values cannot be worked out. With ``write``, store the others'."""
    rerun = np.zeros(store.status.shape, bool)
    for name, mask in lacking.items():
        flat = np.flatnonzero(mask)
        for start in range(0, len(flat), AT_A_TIME):
            places = np.column_stack(np.unravel_index(flat[start : start + AT_A_TIME], mask.shape))
            values = worked_out(store, definition.scores()[name], places)
            rerun[tuple(places[np.isnan(values)].T)] = True
            if write:
                known = Results(places, {name: values}).where(~np.isnan(values))
                recording.write(store, known, [name])
    return rerun
