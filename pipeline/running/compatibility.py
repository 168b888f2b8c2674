"""What can be told without running a trial: whether a store is this sweep's, and what must go."""

import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..errors import StoreError, SweepError
from ..problems.cells import Cell
from ..problems.instances import generator
from ..problems.kinds import describe
from ..store.attributes import first_seeds
from ..store.writer import Store
from ..trials.definition import Algorithm, Definition, stored_scores
from ..trials.methods import METHODS
from ..trials.scores.measures import MEASURES
from ..user.bytecode import comparable, other_code
from ..user.inputs import plain_name, short_name

STREAM_CHECKS = 3
# The parts of an entry that may differ while its trials stay the same. `vetting` finds out.
UNDEFINING = (
    "hash",
    "version",
    "program",
    "reads",
    "told",
    "facts",
    "better",
    "settings",
    "knows_signal",
    "warm",
)


def redo_advice(*names: str) -> str:
    flags = " ".join(f"--redo {name!r}" for name in names)
    return f"add {flags} (in Python, redo={list(names)})"


def changed_parts(before: Mapping[str, Any], entry: Mapping[str, Any]) -> list[str]:
    """How an algorithm's or a score's entry differs from the stored one, beyond doubt."""
    parts = sorted((before.keys() | entry.keys()) - {"name", "code", *UNDEFINING})
    changed = [part for part in parts if before.get(part) != entry.get(part)]
    if plain_name(before["name"]) != plain_name(entry["name"]):
        return ["name"]
    recoded = other_code(before.get("code", ""), entry.get("code", ""))
    return ["code", *changed] if recoded else changed


def reads_otherwise(before: Mapping[str, Any], entry: Mapping[str, Any]) -> bool:
    """Whether the values that an algorithm's functions read may have changed."""
    old, new = before.get("reads", {}), entry.get("reads", {})
    roles = new.keys() & {*old, "algorithm", "kind"}
    unknown = not comparable(before.get("code", ""), entry.get("code", ""))
    return unknown or any(old.get(role) != new[role] for role in roles)


def drawable(store: Store, definition: Definition) -> NDArray[np.bool_]:
    """The store's cells whose own matrices and signals are at hand."""
    absent = store.sweep["inputs"].keys() - {*definition.inputs.rows, definition.kind}
    return np.array([not absent or absent.isdisjoint(cell.values()) for cell in store.cells])


class Review:
    """Raises unless the sweep's trials may stand beside the store's, given what is to be redone.

    Attributes
    ----------
    algorithms
        By place, the stored ones that the sweep's code can run: its own labels, and those that
        differ from them only in options. One family of labels is one version of the code.
    replaced
        The places of those whose trials go: on request, or unasked if none has a verdict.
    renewed
        The variables of further criteria and measures whose values go.
    """

    def __init__(
        self, store: Store, definition: Definition, cells: list[Cell], redo: Collection[Any]
    ) -> None:
        self.store, self.definition = store, definition
        self.algorithms: dict[int, Algorithm] = {}
        self.replaced: set[int] = set()
        self.renewed: set[str] = set()
        self.labels: set[str] = set()
        for item in redo:
            self._request(item)
        if store.exists:
            self.has_verdicts = (store.status == TrialStatus.DONE).any(axis=(1, 2))
            self._refuse_other_sweep(cells)
            for place, label in enumerate(store.labels):
                self._review_algorithm(place, label)
            self._review_scores()

    def _request(self, item: Any) -> None:
        """A label; or a function, a name or a stem, for all its swept labels; or a variable."""
        word = getattr(item, "__name__", type(item).__name__) if callable(item) else str(item)
        entries, ours = self.store.sweep["algorithms"], self.definition.algorithms
        known = [*ours, *(Algorithm.of(label, entry) for label, entry in entries.items())]
        kin = [a for a in known if self._as_now_defined(a)]
        labels = {a.label for a in kin if word in (a.label, a.family[1]) and not callable(item)}
        labels = labels or {a.label for a in kin if _goes_by(a.name, word)}
        variables = {
            variable
            for variable, score in list(self.definition.scores().items())[1:]
            if word in (variable, score.label) or _goes_by(score.name, word)
        }
        if not labels and not variables:
            names = ", ".join(algorithm.label for algorithm in ours)
            raise SweepError(f"cannot redo {word!r}; the sweep's labels are {names}")
        self.labels |= labels
        if not labels:
            self.renewed |= variables & self.store.arrays.items.keys() - MEASURES.keys()

    def _refuse_other_sweep(self, cells: list[Cell]) -> None:
        store, new = self.store, self.definition.stored()
        old, other = store.sweep, f"{store.path} holds another sweep"
        if old["kind"] != new["kind"]:
            raise StoreError(
                f"{other}: its kind is {old['kind']}, not {new['kind']}. Use a new store"
            )
        if old["first_seed"] != new["first_seed"]:
            raise StoreError(
                f"{other}: its first_seed is {' or '.join(map(str, first_seeds(old)))}, not "
                f"{new['first_seed']}. Use a new store, which wl1lab merge can then join to it"
            )
        for name in old["inputs"].keys() & new["inputs"].keys():
            before, after = old["inputs"][name], new["inputs"][name]
            if other_code(before, after) if name == new["kind"] else before != after:
                raise StoreError(
                    f"{other}: {name} has changed since it was written. Use a new store"
                )
        curves = {cell.curve() for cell in store.cells}
        if not any(cell.curve() in curves for cell in cells):
            old_cell, cell = store.cells[0], cells[0]
            key = min((key for key in cell if old_cell.get(key) != cell[key]), key="m".__eq__)
            raise StoreError(
                f"{other}: it shares no problem with this one. For instance, its {key} is "
                f"{old_cell.get(key)!r}, not {cell[key]!r}. Use a new store, or list the old "
                "values too to extend it"
            )

    def _as_now_defined(self, stored: Algorithm) -> Algorithm | None:
        """The sweep's algorithm of that label, or the stored options with the sweep's function."""
        definition = self.definition
        for algorithm in definition.algorithms:
            if algorithm.label == stored.label:
                return algorithm
        model = next((a for a in definition.algorithms if a.family == stored.family), None)
        if stored.name in METHODS:  # Any of them can bear witness to a function that all share.
            return stored if model or definition.shares_functions() else None
        if model is None:
            return None
        told = {*model.told, *(model.options.keys() & {*stored.told})} - stored.options.keys()
        return replace(stored, name=model.name, told=tuple(sorted(told)))

    def _unknown_options(self, algorithm: Algorithm) -> list[str]:
        method = self.definition.method(algorithm)
        return sorted(
            algorithm.options.keys() - method.parameters - {*method.shared_options(False)}
        )

    def _can_run(self, algorithm: Algorithm) -> bool:
        arrays = self.definition.inputs.options
        given = [
            v["hash"] for v in algorithm.options.values() if isinstance(v, dict) and "hash" in v
        ]
        return not self._unknown_options(algorithm) and all(digest in arrays for digest in given)

    def _review_algorithm(self, place: int, label: str) -> None:
        before, path = self.store.sweep["algorithms"][label], self.store.path
        if (algorithm := self._as_now_defined(Algorithm.of(label, before))) is None:
            return
        entry, able = self.definition.entry(algorithm), self._can_run(algorithm)
        changed = changed_parts(before, entry)
        if changed and self.has_verdicts[place] and label not in self.labels:
            stem = algorithm.family[1] if changed == ["code"] else label
            raise StoreError(
                f"{path} holds results of {label!r} with other {' and '.join(changed)}. To replace "
                f"them and keep the rest, {redo_advice(stem)}; to keep both, give it a new label"
            )
        if label in self.labels and self.has_verdicts[place]:
            unreachable = self.store.status[place, ~drawable(self.store, self.definition)]
            if gone := self._unknown_options(algorithm):
                raise StoreError(
                    f"cannot redo {label!r}, as {algorithm.name} no longer takes {gone[0]}; give "
                    "the new version a label of its own"
                )
            if not able or unreachable.any():
                raise StoreError(
                    f"cannot redo {label!r}: {path} has trials of it whose arrays, matrix or "
                    "signals this sweep lacks. List those too, or give it a new label"
                )
        if able:
            self.algorithms[place] = algorithm
            mended = not self.has_verdicts[place] and reads_otherwise(before, entry)
            if changed or mended or label in self.labels:
                self.replaced.add(place)

    def _review_scores(self) -> None:
        store, before = self.store, stored_scores(self.store.sweep)
        for variable, entry in stored_scores(self.definition.stored()).items():
            if (
                variable not in before
                and variable in store.arrays.items
                and variable not in MEASURES
            ):
                raise StoreError(f"{store.path} has another {variable}; give this one a label")
            changed = changed_parts(before.get(variable, entry), entry)
            if not changed or variable in self.renewed:
                continue
            valued = ((store.status == TrialStatus.DONE) & ~store.lacking(variable)).any(
                axis=(1, 2)
            )
            kept = set(np.flatnonzero(valued).tolist()) - self.replaced
            if variable == "recovered" and kept:
                shown = {key: value for key, value in before[variable].items() if key != "code"}
                raise StoreError(
                    f"{store.path} holds another sweep: its criterion is {shown}, with other "
                    f"{' and '.join(changed)}. Put this one in extra_criteria, or use a new store"
                )
            if kept:
                raise StoreError(
                    f"{store.path} holds {variable} with other {' and '.join(changed)}. To replace "
                    f"its values, {redo_advice(variable)}; to keep both, give the new one a label"
                )

    def refuse_loss(self, ours: NDArray[np.bool_]) -> None:
        """A variable is renewed only where ``ours``, so it must have no values elsewhere."""
        others = (self.store.status == TrialStatus.DONE) & ~ours
        others[list(self.replaced)] = False
        for variable in self.renewed:
            if count := np.count_nonzero(others & ~self.store.lacking(variable)):
                raise StoreError(
                    f"cannot redo {variable!r}: {self.store.path} has it for {count:,} trials that "
                    "this sweep leaves out. Include them, or give the new one a label"
                )


def _goes_by(name: str, word: str) -> bool:
    return word in (plain_name(name), short_name(name))


def _fingerprints(definition: Definition, trials: list[tuple[Cell, int]]) -> list[int]:
    kind, inputs = definition.problem, definition.inputs
    return [
        kind.draw(generator(kind.stream_key(cell), seed), cell, inputs).fingerprint()
        for cell, seed in trials
    ]


def refuse_changed_stream(
    store: Store,
    definition: Definition,
    cells: list[Cell],
    call: Callable[..., Any] = operator.call,
) -> None:
    """Draw a few finished trials' instances again, and compare their fingerprints.

    Built-in ones are drawn through ``call``, so that this process need not load Numba.
    """
    curves = {cell.curve() for cell in cells}
    done = (store.status == TrialStatus.DONE).any(axis=(0, 2))
    places = [p for p in np.flatnonzero(done).tolist() if store.cells[p].curve() in curves]
    places.sort(key=lambda place: store.cells[place].n * store.cells[place].m)
    trials, stored = [], []
    for place in places[:STREAM_CHECKS]:
        algorithm, index = np.argwhere(store.status[:, place] == TrialStatus.DONE)[0].tolist()
        trials.append((store.cells[place], definition.first_seed + index))
        stored.append(store.arrays.items["fingerprint"][algorithm, place, index])
    call = call if trials and definition.problem.generator is None else operator.call
    drawn = call(_fingerprints, definition, trials)
    for (cell, seed), now, then in zip(trials, drawn, stored, strict=True):
        if now != then:
            raise StoreError(
                f"the random stream has changed: seed {seed} at {describe(cell)} no longer gives "
                f"the instance in {store.path}. Use a new store, or the versions that "
                "wl1lab verify names. A generator of your own must draw only from its rng"
            )
