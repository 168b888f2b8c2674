"""The one sweep that several stores make together, if their trials may stand side by side."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from .. import limits
from ..checking.replay import Replay
from ..errors import StoreError
from ..problems.cells import Cell, Identity, pack_cells
from ..problems.kinds import KINDS, fixed_keys
from ..running.agenda import REPLACING
from ..running.compatibility import changed_parts
from ..store.attributes import FIRST_SEEDS, first_seeds
from ..trials.definition import Algorithm, stored_scores
from ..trials.methods import METHODS
from ..trials.revisions import changes_since, version_of
from ..trials.scores.measures import MEASURES
from ..user.bytecode import comparable
from ..user.inputs import plain_name
from .sources import Source

Entry = Mapping[str, Any]

KEEP_BOTH = "To keep both, first merge one of them alone with --rename; to keep one, with --drop"
CHECK_FIRST = "Run its sweep on {} again (a zip must be unzipped), which checks the stored trials"


def _text(source: Source, digest: str) -> Any:
    """A function's source, as the log of runs has it."""
    records = (item for run in source.store.runs for item in run["code"].values())
    texts = ((r.get("source"), r.get("modules")) for r in records if r["hash"] == digest)
    return next(texts, source.path)


def _same_code(pair: tuple[Source, Source], first: str, second: str) -> bool:
    """Digests from two versions of Python do not compare, but equal texts are equal code."""
    if comparable(first, second):
        return first == second
    return bool(_text(pair[0], first) == _text(pair[1], second))


def _unlike(pair: tuple[Source, Source], first: Entry, second: Entry) -> str:
    """In words, how two entries of an algorithm or a score differ."""
    changed = changed_parts(first, second)
    if not changed and not _same_code(pair, first.get("code", ""), second.get("code", "")):
        changed = ["code"]
    return " and ".join(changed)


def _revisions(source: Source, label: str, later: Entry) -> Iterator[str]:
    """How the version that wrote the ``later`` entry may judge this source's trials otherwise."""
    store, entry = source.store, source.entries()[label]
    if version_of(entry) >= version_of(later):
        return
    if entry["name"] not in METHODS or store.sweep["kind"] not in KINDS:
        if "version" not in entry:  # Revisions cannot be asked about code that is not at hand.
            yield "since 0.2.0, a user's function is called and scored otherwise"
        revised = METHODS[entry["name"]].revised if entry["name"] in METHODS else ()
        for item in revised:
            if version_of(entry) < version_of({"version": item.version}) <= version_of(later):
                yield f"since {item.version}, {item.change}"
        return
    definition, algorithm = Replay(store.sweep, (), None).definition, Algorithm.of(label, entry)
    place = next(place for place, name in source.labels.items() if name == label)
    for cell in np.flatnonzero((store.status[place] == TrialStatus.DONE).any(axis=1)).tolist():
        then, now = (
            changes_since(side, definition, algorithm, store.cells[cell]) for side in (entry, later)
        )
        yield from (change for change in then if change not in now)


def _refuse_other_problems(pair: tuple[Source, Source], both: str) -> None:
    first, second = (source.store.sweep for source in pair)
    if first["kind"] != second["kind"]:
        raise StoreError(
            f"{both} hold different kinds of problem, {first['kind']} and {second['kind']}; a "
            "store holds one kind"
        )
    for name in first["inputs"].keys() & second["inputs"].keys():
        ours, theirs = first["inputs"][name], second["inputs"][name]
        if not (_same_code(pair, ours, theirs) if name == first["kind"] else ours == theirs):
            raise StoreError(f"{both} drew their problems from different versions of {name}")
    for key in pair[0].store.cells[0].keys() ^ pair[1].store.cells[0].keys():
        raise StoreError(f"only one of {both} has the problem's key {key}; upgrade wl1lab")


def _refuse_other_variables(pair: tuple[Source, Source], both: str) -> None:
    scores = [stored_scores(source.store.sweep) for source in pair]
    arrays = [source.store.arrays.items for source in pair]
    for name in [name for name in arrays[0] if name in arrays[1] and name not in MEASURES]:
        what = "the criterion" if name == "recovered" else name
        if (name in scores[0]) != (name in scores[1]) or len({a[name].ndim for a in arrays}) > 1:
            raise StoreError(f"{both} hold different things under the name {name}")
        if name in scores[0] and (how := _unlike(pair, scores[0][name], scores[1][name])):
            names = " and ".join(dict.fromkeys(side[name]["name"] for side in scores))
            raise StoreError(f"{both} define {what} ({names}) with different {how}")


def _refuse_other_algorithms(pair: tuple[Source, Source], both: str) -> None:
    ours, theirs = (source.entries() for source in pair)
    for label in [label for label in ours if label in theirs]:
        first, second = ours[label], theirs[label]
        if how := _unlike(pair, first, second):
            raise StoreError(f"{both} hold {label!r} with different {how}. {KEEP_BOTH}")
        for source, other in zip(pair, (second, first), strict=True):
            for change in _revisions(source, label, other):
                raise StoreError(
                    f"{both} hold {label!r} from different versions of wl1lab, and {change}. "
                    f"{CHECK_FIRST.format(source.path)}. {KEEP_BOTH}"
                )
        reads = first.get("reads", {}), second.get("reads", {})
        if comparable(first.get("code", ""), second.get("code", "")):
            for role in [r for r in reads[0] if reads[1].get(r, reads[0][r]) != reads[0][r]]:
                raise StoreError(
                    f"{both} hold {label!r} with different values that the code of its {role} "
                    f"reads. {CHECK_FIRST.format('each')}. {KEEP_BOTH}"
                )


def _refuse_mixed_families(pair: tuple[Source, Source], both: str) -> None:
    """The labels that one function gives by its swept options are one version of its code."""
    ours, theirs = (
        {Algorithm.of(label, entry).family: entry.get("code", "") for label, entry in entries}
        for entries in (source.entries().items() for source in pair)
    )
    for family in ours.keys() & theirs.keys():
        if not _same_code(pair, ours[family], theirs[family]):
            raise StoreError(f"{both} hold {family[1]!r} with different code. {KEEP_BOTH}")


def _entries(sources: list[Source]) -> dict[str, Entry]:
    """Each label keeps its oldest entry, so that a later run checks all that it should."""
    found: dict[str, Entry] = {}
    for source in sources:
        for label, entry in source.entries().items():
            other = found.get(label, entry)
            reads = other.get("reads", {}) | entry.get("reads", {})
            oldest = dict(min(other, entry, key=version_of))
            if other.get("warm") or entry.get("warm"):
                oldest["warm"] = True
            found[label] = oldest | ({"reads": reads | oldest.get("reads", {})} if reads else {})
    return found


def _planned(sources: list[Source]) -> NDArray[np.int64]:
    """A plan counts seeds from the first. It ends at a gap, whose seeds nobody asked for."""
    unbroken = np.zeros(list(map(len, sources[0].places)), np.int64)
    for source in sorted(sources, key=lambda source: source.seed_shift):
        store, there = source.store, np.ix_(*source.places)
        planned = np.where((there[0] >= 0) & (there[1] >= 0), store.planned[there], 0)
        ends = np.where(planned, planned + source.seed_shift, 0)
        unbroken = np.maximum(unbroken, np.where(unbroken >= source.seed_shift, ends, 0))
    return unbroken


class Union:
    """The merged ``sweep``, ``runs``, ``cells`` and ``planned``. Each source learns its places."""

    def __init__(self, sources: list[Source]) -> None:
        for pair in combinations(sources, 2):
            both = f"{pair[0].path} and {pair[1].path}"
            _refuse_other_problems(pair, both)
            _refuse_other_variables(pair, both)
            _refuse_other_algorithms(pair, both)
            _refuse_mixed_families(pair, both)
        self.sources, sweeps = sources, [source.store.sweep for source in sources]
        cells: dict[Identity, Cell] = {}
        for source in sources:
            for cell in map(source.store.cells.__getitem__, source.used_cells()):
                cells.setdefault(cell.identity(), cell)
        self.cells, entries = list(cells.values()), _entries(sources)
        first = min(sweep["first_seed"] for sweep in sweeps)
        last = max(sweep["first_seed"] + sweep["seeds"] for sweep in sweeps) - 1
        limits.at_most(
            limits.TRIALS,
            len(entries) * len(cells) * (last + 1 - first),
            "trials in one store",
            f"it has a place for each algorithm, cell and seed from {first:,} to {last:,}",
        )
        self.sweep: dict[str, Any] = sweeps[0] | {
            "first_seed": first,
            FIRST_SEEDS: sorted({seed for sweep in sweeps for seed in first_seeds(sweep)}),
            "seeds": last + 1 - first,
            "algorithms": entries,
            "cells": pack_cells(self.cells, fixed_keys(sweeps[0]["kind"])),
            "title": next((sweep["title"] for sweep in sweeps if sweep.get("title")), ""),
            REPLACING: sorted(
                label
                for source in sources
                for place, label in source.labels.items()
                if source.store.labels[place] in source.store.sweep.get(REPLACING, ())
            ),
        }
        for key in ("extra_criteria", "measures"):
            scores = {e.get("label", e["name"]): e for sweep in sweeps[::-1] for e in sweep[key]}
            self.sweep[key] = [scores[label] for label in sorted(scores)]
        for key in ("inputs", "better"):
            self.sweep[key] = {k: v for sweep in sweeps[::-1] for k, v in sweep[key].items()}
        self.runs: list[dict[str, Any]] = []
        for source in sources:
            self._place(source)
        self.planned = _planned(sources)

    def _place(self, source: Source) -> None:
        store, labels = source.store, {label: place for place, label in source.labels.items()}
        source.places = (
            np.array([labels.get(label, -1) for label in self.sweep["algorithms"]]),
            np.array([store.places.get(cell.identity(), -1) for cell in self.cells]),
        )
        source.seed_shift = store.sweep["first_seed"] - self.sweep["first_seed"]
        source.run_shift = len(self.runs)
        # The log holds each function's source, which must not be passed on once it is dropped.
        kept = [*source.entries().values(), *stored_scores(store.sweep).values()]
        names = {plain_name(entry["name"]) for entry in kept} | {*store.sweep["inputs"]}
        for run in store.runs:
            code = {
                name: item
                for name, item in run["code"].items()
                if "source" not in item or {name, plain_name(name)} & names
            }
            self.runs.append(run | {"code": code})
