"""From a sweep's ``[[algorithm]]`` tables to labelled, checked algorithms."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import product
from math import inf, prod
from typing import Any

from wl1lab.analysis import meaning

from .. import limits
from ..errors import SweepError
from ..problems.cells import KNOWN_SET, STRUCTURE, WITH_K, Cell
from ..problems.instances import generator
from ..problems.kinds import KINDS, describe, kind_of
from ..trials.calls.weights import unread_weighting
from ..trials.definition import Algorithm
from ..trials.methods import METHODS, Method, method_of
from ..trials.options import Option
from ..trials.penalties import LASSO_RULES
from ..trials.trial import failure
from ..user.inputs import Inputs, is_function
from ..validation import TEXT, checked, choice, keyed, listed, peek
from .arguments import asks_for_blocks, option_values, told_keys
from .grid import Grid, refuse_conflicts

IDLE_WEIGHT = "known_weight has no effect without a known set; add known, known_fraction or wrong"


def shown(value: Any) -> str:
    """An option's value as a label has it."""
    if isinstance(value, Mapping):
        options = {key: item for key, item in value.items() if key != "rule"}
        if "array" in value:
            return str(value["array"])
        knowing = value["rule"] in LASSO_RULES and LASSO_RULES[value["rule"]].knows_signal
        return _label(value["rule"], options) + (" knowing x" if knowing else "")
    if isinstance(value, list):
        return f"[{' '.join(map(shown, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _label(stem: str, options: Mapping[str, Any]) -> str:
    listing = ", ".join(f"{key}={shown(value)}" for key, value in sorted(options.items()))
    return f"{stem}({listing})" if listing else stem


def _differs(value: Any, default: Any) -> bool:
    comparable = isinstance(default, bool | int | float | str | list | dict)
    return not comparable or value != default


class Roster:
    """The algorithms of one sweep, by label."""

    def __init__(self, tables: Any, grid: Grid, inputs: Inputs) -> None:
        self.grid, self.inputs, self.kind = grid, inputs, kind_of(grid.cells[0].kind, inputs)
        lowest = [line.at(line.low) for line in grid.searches if line.rule.size == "k"]
        self.curves = list(
            {(cell.curve(), *map(cell.get, WITH_K)): cell for cell in grid.cells + lowest}.values()
        )
        self.fewest_rows = min(cell.m for cell in grid.cells)
        self.noisy = any(map(meaning.is_noisy, self.curves))
        self.algorithms: dict[str, Algorithm] = {}
        for position, table in enumerate(listed(tables, "algorithm"), 1):
            place = f"algorithm[{position}]"
            for algorithm in self._expand(
                table if isinstance(table, Mapping) else {"name": table}, place
            ):
                if self.algorithms.setdefault(algorithm.label, algorithm) is not algorithm:
                    raise SweepError(
                        f"{place}: two algorithms are labelled {algorithm.label!r}; remove one or "
                        "give it a label of its own"
                    )
                limits.at_most(
                    limits.ALGORITHMS, len(self.algorithms), "algorithms", "split the sweep"
                )
        self._refuse_idle_weight()

    @cached_property
    def gives_belief(self) -> bool:
        """For a user's generator this takes an instance, so ask only where it matters."""
        if self.kind.binary is not None:
            return self.kind.binary
        cell = min(self.grid.cells, key=lambda cell: cell.n * cell.m)
        try:
            return (
                self.kind.draw(generator(self.kind.stream_key(cell), 0), cell, self.inputs).belief
                is not None
            )
        except Exception as error:  # The user's code may raise anything.
            raise SweepError(f"problem.kind: {failure(error, cell.kind)['message']}") from None

    def _name(self, given: Any, place: str) -> str:
        if given is None:
            raise SweepError(f'{place}: name is missing; add one, such as name = "basis_pursuit"')
        if is_function(given):
            name = self.inputs.add_function(given, 2, f"{place}.name").name
        else:
            name = choice(given, METHODS, f"{place}.name", "algorithm")
        method = method_of(name, self.inputs)
        if self.kind.binary is False and not method.real:
            binary = next(word for word, kind in KINDS.items() if kind.binary)
            need = "needs a belief" if method.own else "recovers binary signals"
            raise SweepError(f'{place}: {name} {need}; use kind = "{binary}"')
        if self.kind.binary and not method.binary:
            others = ", ".join(word for word, other in METHODS.items() if other.binary)
            raise SweepError(f"{place}: {name} recovers real signals; here use one of {others}")
        return name

    def _options(self, method: Method) -> dict[str, Option]:
        own = {
            name: Option(partial(option_values, item, self.grid, self.inputs), item.default)
            for name, item in (method.own.parameters if method.own else {}).items()
            if name not in method.facts
        }
        return {**method.shared_options(bool(self.kind.binary)), **method.own_options, **own}

    def _expand(self, table: Mapping[str, Any], place: str) -> Iterator[Algorithm]:
        """One algorithm for each combination of the options that are lists."""
        name = self._name(peek(table, "name"), place)
        method = method_of(name, self.inputs)
        options = self._options(method)
        given = keyed(table, ("name", "label", *options), place)
        usual = name.rpartition(":")[2] if callable(given.pop("name")) else name
        stem = checked(TEXT, given.pop("label"), f"{place}.label") if "label" in given else None
        told = told_keys(method.own, self.grid, method.facts) if method.own else ()
        if method.own and asks_for_blocks(method.own, self.grid):
            told = tuple(sorted((*told, "blocks")))
        method.refuse_missing(
            f"{place}: {name}", {*given, *told, *method.facts}, "give it as an option or a default"
        )
        values = {key: options[key].values(value, f"{place}.{key}") for key, value in given.items()}
        count = prod(map(len, values.values()))
        limits.at_most(limits.ALGORITHMS, count, "algorithms", "sweep fewer options")
        for combination in product(*values.values()):
            chosen = dict(zip(values, combination, strict=True))
            kept = {k: v for k, v in chosen.items() if k in told or _differs(v, options[k].default)}
            swept = {key: value for key, value in chosen.items() if len(values[key]) > 1}
            label = _label(usual, kept) if stem is None else _label(stem, swept)
            if not method.own and kept.pop("nonnegative", False):
                if "bounds" in kept:
                    raise SweepError(f"{place}: give nonnegative or bounds, not both")
                kept["bounds"] = [0.0, inf]
            algorithm = Algorithm(label, name, kept, tuple(key for key in told if key not in kept))
            self._check(algorithm, method, chosen, place)
            yield algorithm

    def _check(
        self, algorithm: Algorithm, method: Method, given: Mapping[str, Any], place: str
    ) -> None:
        """Refuse now what would have no effect, or would fail in every trial of some cell."""
        weighting = algorithm.weighting(method)
        refuse_conflicts(weighting, place)
        if "group_weights" in weighting and "known_weight" in weighting:
            raise SweepError(f"{place}: give group_weights or known_weight, not both")
        ignoring = weighting.get("ignore_blocks") and not self.kind.generator
        if ignoring and all(cell.get("block", 1) == 1 for cell in self.curves):
            raise SweepError(f"{place}: ignore_blocks has no effect without a block; remove it")
        penalised = "penalty" in method.facts
        for_real = sorted(given.keys() & {"penalty", "radius", "bounds", "nonnegative"})
        if {"penalty", "radius"} <= given.keys() & {*method.facts}:
            raise SweepError(f"{place}: give a penalty or a radius, not both")
        if (
            penalised
            and "belief" in method.facts
            and (self.noisy or for_real)
            and self.gives_belief
        ):
            if for_real:
                raise SweepError(f"{place}: a signal with a belief is binary; remove {for_real[0]}")
            return
        for cell in self.curves:
            try:
                if cell.get("groups") and weighting.keys() & KNOWN_SET:
                    raise ValueError("groups replace the known set; use group_weights")
                if weighting.get("group_weights") == "optimal" and self._has_own_structure(cell):
                    raise ValueError('"optimal" knows only built-in blocks; see optimal_weights')
                groups = algorithm.groups(cell, method)
                if penalised:
                    self._check_penalty(method, cell, given, groups)
                self._check_tuned(cell, weighting, groups)
            except ValueError as error:
                raise SweepError(
                    f"algorithm {algorithm.label} at {describe(cell)}: {error}"
                ) from None

    def _has_own_structure(self, cell: Cell) -> bool:
        """Whether a generator is said to make complex signals, blocks or several vectors."""
        usual = {name: key.default for name, key in STRUCTURE.items()}
        return bool(self.kind.generator) and self.kind.declared(cell) != usual

    def _check_tuned(self, cell: Cell, options: Mapping[str, Any], groups: meaning.Groups) -> None:
        penalty = options.get("penalty") == {"rule": meaning.TUNED}
        if penalty or options.get("group_weights") == meaning.TUNED:
            if not (self.kind.ensemble(cell) and self.kind.amplitudes(cell)):
                raise ValueError('"tuned" needs a built-in matrix and amplitudes; give numbers')
            meaning.tuned_penalty(cell, options, groups)  # Raises if it has no value.

    def _check_penalty(
        self,
        method: Method,
        cell: Cell,
        given: Mapping[str, Any],
        groups: meaning.Groups,
    ) -> None:
        penalty = method.penalty_in(cell, given)
        if penalty is None and (
            method.parameters["penalty"] is ... or ("penalty" in given and not self.noisy)
        ):
            raise ValueError(
                "the theory rule gives no penalty without noise; give penalty a number, set "
                "noise_std, or use basis_pursuit"
            )
        if not isinstance(penalty, Mapping):
            return
        one_size = (usual := self.kind.amplitudes(cell)) and usual.one_size
        if (
            "penalty" not in given
            and method.penalty_rules[penalty["rule"]].for_one_size
            and not one_size
        ):
            raise ValueError(
                "the default penalty, Zhang's (19), is made for nonzeros of one size, and erases "
                f"small ones. Give penalty a number, or a rule: {', '.join(method.penalty_rules)}"
            )
        if "phi" in penalty:
            meaning.rule_penalty(groups, cell.m, 1.0, penalty["phi"])  # Raises if it has no value.
        if penalty.get("folds", 0) > self.fewest_rows:
            raise ValueError(f"{penalty['folds']} folds need as many measurements; raise m")

    def _refuse_idle_weight(self) -> None:
        """A weight for a known set that is empty in every cell would silently change nothing."""
        in_use = False
        for algorithm in self.algorithms.values():
            method = method_of(algorithm.name, self.inputs)
            weighting = algorithm.weighting(method)
            groups = (algorithm.groups(cell, method) for cell in self.curves)
            has_set = any(group.inside[0] + group.outside[0] for group in groups)
            in_use |= has_set or "known_weight" in algorithm.told
            if weighting.get("known_weight", 1) != 1 and not has_set:
                raise SweepError(f"algorithm {algorithm.label}: {IDLE_WEIGHT}")
        weighted = (
            cell
            for cell in self.curves
            if "known_weight" in unread_weighting(self.kind, cell) and cell["known_weight"] != 1
        )
        sets = (cell.get("known") or cell.get("wrong") for cell in self.curves)
        if not in_use and any(weighted) and not any(sets):
            raise SweepError(f"problem: {IDLE_WEIGHT}")
