"""`merge`: several stores' trials into a new store, a chunk at a time."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..errors import StoreError, SweepError
from ..paths import local_path
from ..store.chunks import Region, pieces, regions
from ..store.contents import Contents
from ..store.copies import unzipped
from ..store.differences import Differences, recorded
from ..store.durable import put_in_place, sole_writer
from ..store.integrity import refuse_damage
from ..store.layout import BOOKKEEPING
from ..store.writer import Store
from ..validation import TEXT, checked
from .sources import Part, Source
from .union import KEEP_BOTH, Union

Location = str | PathLike[str]


def _rank(status: NDArray[np.int8]) -> NDArray[np.int8]:
    """A verdict displaces a failure, as after ``--retry``, and either a trial not run."""
    return np.asarray(np.sign(status) + (status == TrialStatus.DONE), np.int8)


class _Chunk:
    """One chunk of the new store. Of trials that several parts have, the first is ``chosen``."""

    def __init__(self, store: Store, region: Region, parts: list[Part]) -> None:
        self.store, self.region, self.parts = store, region, parts
        self.status = store.status[region]
        self.chosen = np.full(self.status.shape, -1)
        self.statuses = [self._spread(part, part.status, 0) for part in parts]
        for number, status in enumerate(self.statuses):
            better = _rank(status) > _rank(self.status)
            self.chosen[better], self.status[better] = number, status[better]
        self.runs = [self._spread(part, part.read("run"), -1) for part in parts]
        for part, status, runs in zip(parts, self.statuses, self.runs, strict=True):
            runs[status == 0] = 0
            if runs.max() >= len(part.source.store.runs):
                raise StoreError(f"a run has begun in {part.source.path}; merge again")

    def _spread(self, part: Part, values: NDArray[Any], blank: Any) -> NDArray[Any]:
        spread = np.full((*self.status.shape, *values.shape[3:]), blank, values.dtype)
        spread[part.here] = values
        return spread

    def refuse(self, sources: Iterable[Source], at: Any, detail: str, remedy: str) -> None:
        place = np.array([at]) + [span.start for span in self.region]
        both = " and ".join(str(source.path) for source in sources)
        line = self.store.naming.listed(place, [detail])[0]
        raise StoreError(f"{both} hold trials that conflict. {line}. {remedy}")

    def bookkeeping(self, name: str) -> NDArray[Any]:
        kind, blank = BOOKKEEPING[name]
        merged = np.full(self.status.shape, blank, object if kind is str else kind)
        for number, part in enumerate(self.parts):
            if name == "run":
                values = self.runs[number] + part.source.run_shift
            else:
                values = self._spread(part, part.read(name), blank)
            merged[self.chosen == number] = values[self.chosen == number]
        return merged

    def refuse_other_instances(self, drawn: dict[int, NDArray[Any]], sources: list[Source]) -> None:
        """All algorithms must have met one instance. ``drawn`` has earlier chunks' fingerprints."""
        for part, status in zip(self.parts, self.statuses, strict=True):
            prints = self._spread(part, part.read("fingerprint"), 0) * (status != 0)
            for place, seen in drawn.items():
                unlike = (prints != seen) & (prints != 0) & (seen != 0)
                if sources[place] is not part.source and unlike.any():
                    self.refuse(
                        (sources[place], part.source),
                        np.argwhere(unlike)[0],
                        "each drew another instance",
                        "Their random streams differ; wl1lab verify says which one stands",
                    )
            place = next(i for i, source in enumerate(sources) if source is part.source)
            drawn[place] = np.maximum(drawn.get(place, 0), prints.max(axis=0))

    def numbers(self, name: str, steps: tuple[slice, ...]) -> NDArray[np.float32]:
        """A variable's values, or some steps of a trace, from whichever parts recorded them."""
        size = tuple(span.stop - span.start for span in steps)
        merged = np.full((*self.status.shape, *size), np.nan, "f4")
        owner = np.full(self.status.shape, -1)
        for number, part in enumerate(self.parts):
            array = part.source.store.arrays.items.get(name)
            if array is None or (steps and steps[0].start >= array.shape[3]):
                continue
            values, read = np.full_like(merged, np.nan), part.read(name, *steps)
            values[(*part.here, *map(slice, read.shape[3:]))] = read
            done = self.statuses[number] == TrialStatus.DONE
            known = done | (self.chosen == number)
            if not steps:
                columns = recorded({"run": self.runs[number], name: values}, part.source.store.runs)
                known &= ~np.ma.getmaskarray(columns[name])
            if (shared := known & (owner >= 0)).any():
                found = Differences({name: merged[shared].ravel()}, {name: values[shared].ravel()})
                if found.changed.any():
                    row = int(found.changed.argmax())
                    at = np.argwhere(shared)[row // int(np.prod(size))]
                    detail = f"{name} is {found.then[name][row]:g} and {found.now[name][row]:g}"
                    self.refuse((self.parts[owner[*at]].source, part.source), at, detail, KEEP_BOTH)
            new = known & (owner < 0)
            merged[new], owner[new] = values[new], number
        return merged

    def contents(self, names: Iterable[str]) -> Iterator[tuple[str, Region, NDArray[Any]]]:
        """What to write where, for these variables and the bookkeeping."""
        for name in names:
            array = self.store.arrays.items[name]
            for piece in pieces(array, self.region):
                steps = zip(piece[3:], array.shape[3:], strict=True)
                span = tuple(slice(part.start, min(part.stop, end)) for part, end in steps)
                yield name, piece, self.numbers(name, span)
        failed = self.status.max() > TrialStatus.DONE
        for name in ("fingerprint", "run", "message") if failed else ("fingerprint", "run"):
            yield name, self.region, self.bookkeeping(name)
        yield "status", self.region, self.status


def _steps(sources: list[Source]) -> dict[str, int | None]:
    """The variables, each with its most steps if it is a trace."""
    found: dict[str, int | None] = {}
    for source in sources:
        for name, array in source.store.arrays.items.items():
            if array.ndim >= 3 and name not in BOOKKEEPING:
                found[name] = max(found.get(name) or 0, array.shape[3]) if array.ndim > 3 else None
    return dict(sorted(found.items(), key=lambda item: item[0] != "recovered"))


def _has_values(source: Source, name: str) -> bool:
    """Whether a variable was asked for, or was reported by an algorithm that is kept."""
    store, kept = source.store, np.zeros(len(source.store.labels), bool)
    if name not in store.arrays.items:
        return False
    kept[list(source.labels)] = True
    if kept.all() or any(name in run["variables"] for run in store.runs):
        return True
    array = store.arrays.items[name]
    return any(
        not np.isnan(array[piece][kept[region[0]]]).all()
        for region in regions(store.status.shape, store.chunks)
        if store.status[region][kept[region[0]]].any()
        for piece in pieces(array, region)
    )


def _write(store: Store, union: Union) -> None:
    sources = union.sources
    store.begin(union.sweep, union.runs, union.cells, union.planned)
    names = {k: v for k, v in _steps(sources).items() if any(_has_values(s, k) for s in sources)}
    for name, steps in names.items():
        store.provide(name, steps)
    for area in regions(store.status.shape[1:], store.chunks[1:]):
        drawn: dict[int, NDArray[Any]] = {}
        for algorithms in regions(store.status.shape[:1], store.chunks[:1]):
            region = (*algorithms, *area)
            if not (parts := [part for source in sources if (part := source.part(region))]):
                continue
            chunk = _Chunk(store, region, parts)
            chunk.refuse_other_instances(drawn, sources)
            store.arrays.write(chunk.contents(names))
    store.commit()


def _relabel(sources: list[Source], drop: list[str], rename: Mapping[str, str]) -> None:
    labels = list(dict.fromkeys(label for source in sources for label in source.store.labels))
    for word in [*drop, *rename]:
        if not any(word in (label, label.partition("(")[0]) for label in labels):
            raise SweepError(f"no store has the label {word!r}; they have {', '.join(labels)}")
        if word in drop and word in rename:
            raise SweepError(f"{word!r} cannot be both dropped and renamed")
    rename = {old: checked(TEXT, new, f"the new label of {old}") for old, new in rename.items()}
    for source in sources:
        source.relabel(drop, rename)
        for label, count in Counter(source.labels.values()).items():
            if count > 1:
                raise SweepError(f"two algorithms of {source.path} would be labelled {label!r}")
    if not any(source.labels for source in sources):
        raise SweepError("every label is dropped, so nothing is left to merge")


def _refuse_place(out: Path, paths: list[Path]) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise StoreError(f"{out} exists; merge writes only a new store, so name another")
    if out.suffix.lower() == ".zip":
        raise StoreError(f"{out} would be a folder; merge into a .zarr, and export that as a zip")
    for path in paths:
        if out.resolve().is_relative_to(path.resolve()):
            raise StoreError(f"{out} lies inside {path}; put it beside that store")


def merge(
    stores: Location | Iterable[Location],
    out: Location,
    *,
    drop: str | Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
) -> Path:
    """Join stores with other seeds, cells or algorithms into a new one. They are never changed.

    A trial that several of them hold is kept once. Different code under one label, trials that
    conflict, and different problems or criteria raise a `StoreError`, and nothing is written.

    Parameters
    ----------
    stores
        One or more stores, each a folder or a zip.
    out
        The new store. It appears only once it is whole.
    drop
        Labels to leave out. A stem, such as ``"lasso"``, means all its swept labels.
    rename
        New labels or stems, by the old ones. Both this and ``drop`` apply to every store.

    Returns
    -------
    pathlib.Path
        The new store, which `open_store` opens.
    """
    paths = list(map(local_path, [stores] if isinstance(stores, str | PathLike) else stores))
    if not paths:
        raise SweepError("name at least one store to merge")
    _refuse_place(target := local_path(out), paths)
    with ExitStack() as stack:
        sources = []
        for path in paths:
            refuse_damage(folder := stack.enter_context(unzipped(path)))
            sources.append(Source(path, Contents(folder)))
        _relabel(sources, [drop] if isinstance(drop, str) else list(drop), rename or {})
        union = Union([source for source in sources if source.labels])
        whole = target.resolve()
        aside = whole.with_name(f".{whole.name}.partial")
        with sole_writer(aside / "merge.lock", target):
            stack.callback(shutil.rmtree, aside, ignore_errors=True)
            shutil.rmtree(aside / "store", ignore_errors=True)  # A merge that was killed left it.
            (aside / "store").mkdir()
            _write(Store(aside / "store"), union)
            if whole.is_dir():
                whole.rmdir()
            put_in_place(aside / "store", whole)
    return target
