"""Whether a store is this sweep's, so that old and new results may stand side by side."""

from collections.abc import Collection

import numpy as np

from wl1lab.analysis import TrialStatus

from ..errors import StoreError
from ..store.writer import Store
from ..sweeps.sweep import Sweep
from ..trials.cells import Cell, describe, identity
from ..trials.definition import Definition
from ..trials.kinds import draw, generator, stream_key

STREAM_CHECKS = 3


def refuse_other_sweep(store: Store, sweep: Sweep) -> None:
    if not store.exists:
        return
    old, new, other = store.sweep, sweep.definition.stored(), f"{store.path} holds another sweep"
    for key in ("kind", "first_seed", "criterion", "extra_criteria", "eta_supports"):
        if old[key] != new[key]:
            raise StoreError(f"{other}: its {key} is {old[key]}, not {new[key]}. Use a new store")
    for name in old["inputs"].keys() & new["inputs"].keys():
        if old["inputs"][name] != new["inputs"][name]:
            raise StoreError(f"{other}: {name} has changed since it was written. Use a new store")
    curves = {identity(cell, without="m") for cell in store.cells}
    if not any(identity(cell, without="m") in curves for cell in sweep.cells):
        raise StoreError(
            f"{other}: none of its problems, such as {describe(store.cells[0])}, is in this one. "
            "Use a new store, or list the old values too to extend it"
        )


def outdated(store: Store, sweep: Sweep, redo: Collection[str]) -> set[str]:
    """The labels whose stored trials must go. Results are only ever discarded on request."""
    labels = set(redo)
    for label, entry in sweep.definition.stored()["algorithms"].items():
        before = store.sweep["algorithms"].get(label, entry)
        if before["hash"] == entry["hash"] or label in redo:
            continue
        labels.add(label)
        if (store.status[store.labels.index(label)] == TrialStatus.DONE).any():
            changed = " and ".join(
                k for k in ("name", "code", "options", "backend") if before.get(k) != entry.get(k)
            )
            raise StoreError(
                f"{store.path} holds results of {label!r} with other {changed}. To replace them "
                f"and keep the rest, add --redo {label!r} (in Python, redo=[{label!r}]); to keep "
                "both, give it a new label"
            )
    return labels


def refuse_changed_stream(store: Store, definition: Definition, cells: list[Cell]) -> None:
    """Draw a few finished trials' instances again, and compare their fingerprints."""
    curves = {identity(cell, without="m") for cell in cells}
    done = (store.status == TrialStatus.DONE).any(axis=(0, 2))
    places = [p for p in np.flatnonzero(done).tolist() if identity(store.cells[p], "m") in curves]
    places.sort(key=lambda place: store.cells[place]["n"] * store.cells[place]["m"])
    for place in places[:STREAM_CHECKS]:
        cell = store.cells[place]
        algorithm, index = np.argwhere(store.status[:, place] == TrialStatus.DONE)[0].tolist()
        seed = definition.first_seed + index
        instance = draw(cell, generator(stream_key(cell), seed), definition.inputs)
        if instance.fingerprint() != store.arrays.items["fingerprint"][algorithm, place, index]:
            raise StoreError(
                f"the random stream has changed: seed {seed} at {describe(cell)} no longer gives "
                f"the instance in {store.path}. Use a new store, or the versions that "
                "wl1lab verify names. A generator of your own must draw only from its rng"
            )
