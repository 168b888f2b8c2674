"""All of a sweep that gives its trials their meaning, apart from the cells and the seeds."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import wl1lab
from wl1lab.analysis import meaning

from ..problems.cells import Cell
from ..problems.kinds import Kind, kind_of
from ..user.inputs import Inputs, plain_name
from .methods import FACTS, Method, method_of
from .options import usual_penalty
from .scores.measures import MEASURES

SWEPT = 3  # So many labels from one table are a sweep over its values.


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Algorithm:
    """A method by name, with its non-default options.

    ``told`` are the parameters of a user's function that take the problem's value of that name.
    """

    label: str
    name: str
    options: dict[str, Any]
    told: tuple[str, ...] = ()
    backend: str = ""  # if it is neither among its options nor the sweep's

    @classmethod
    def of(cls, label: str, entry: Mapping[str, Any]) -> Self:
        """From its entry in a store."""
        told = tuple(entry.get("told", ()))
        return cls(label, entry["name"], entry["options"], told, entry.get("backend", ""))

    @property
    def family(self) -> tuple[str, str]:
        """Equal for the labels that one table gives by sweeping its options."""
        return plain_name(self.name), self.label.partition("(")[0]

    def settings(self, method: Method) -> dict[str, Any]:
        """Its options as single values, defaults included. A rule's own options stand beside it."""
        own = method.parameters.keys() - {*method.facts, *self.told}
        found: dict[str, Any] = {}
        for key, value in (
            {key: method.parameters[key] for key in sorted(own)} | self.options
        ).items():
            if isinstance(value, Mapping) and "rule" in value:
                found |= {(f"{key}_rule" if k == "rule" else k): v for k, v in value.items()}
            elif isinstance(value, bool | int | float | str) and key != "backend":
                found[key] = value
        if "penalty" in method.facts and not {"penalty", "radius"} & self.options.keys():
            found |= {k: v for k, v in usual_penalty(method.penalty_rules).items() if k != "rule"}
        return found

    def takers_of_k(self, method: Method) -> list[str]:
        return method.own.takers_of_k(self.options) if method.own else []

    def weighting(self, method: Method) -> dict[str, Any]:
        """The options that choose its weights. A function's own options never do."""
        own = method.parameters if method.own else ()
        return {key: value for key, value in self.options.items() if key not in own}

    def groups(self, cell: Cell, method: Method) -> meaning.Groups:
        """The weights that it is handed."""
        if "weights" not in method.facts:
            return meaning.Groups.known_set(cell.n, cell.k, 0, 0, 1.0)
        choose = meaning.named_groups if method.reads_groups else meaning.weight_groups
        return choose(cell, self.weighting(method))


@dataclass(frozen=True)
class Score:
    """A criterion or a measure by name, as a sweep chose it. ``told`` is as in `Algorithm`."""

    label: str
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    told: tuple[str, ...] = ()
    better: str = ""

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Self:
        """From its entry in a store."""
        options = {key: value for key, value in entry.items() if key not in SCORE_FIELDS}
        label, told = entry.get("label", entry["name"]), tuple(entry.get("told", ()))
        return cls(label, entry["name"], options, told, entry.get("better", ""))

    def entry(self, inputs: Inputs) -> dict[str, Any]:
        function = inputs.functions.get(self.name)
        extras = {
            "label": self.label if self.label != self.name else "",
            "code": function.code if function else "",
            "told": list(self.told),
            "better": self.better,
        }
        return {"name": self.name, **self.options, **{k: v for k, v in extras.items() if v}}


SCORE_FIELDS = ("name", "label", "code", "told", "better")


@dataclass(frozen=True)
class Definition:
    """``measures`` are those asked for, beyond the usual ones. For ``toys``, see that module."""

    kind: str
    algorithms: tuple[Algorithm, ...]
    criterion: Score
    extra_criteria: tuple[Score, ...]
    measures: tuple[Score, ...]
    first_seed: int
    backend: str
    inputs: Inputs
    toys: tuple[dict[str, Any], ...] = ()

    @property
    def problem(self) -> Kind:
        return kind_of(self.kind, self.inputs)

    def method(self, algorithm: Algorithm) -> Method:
        return method_of(algorithm.name, self.inputs)

    def backend_of(self, algorithm: Algorithm) -> str:
        return algorithm.backend or str(algorithm.options.get("backend", self.backend))

    @cached_property
    def warm_families(self) -> set[tuple[str, str]]:
        """Those whose solves on one instance may each start from the one before.

        That shortens their ``seconds``, so it is for sweeps over values and not for comparisons.
        """
        sizes = Counter(algorithm.family for algorithm in self.algorithms)
        if any(score.name == "seconds" for score in self.measures):
            return set()
        return {name for name, size in sizes.items() if size >= SWEPT or len(self.algorithms) == 1}

    def shares_functions(self) -> bool:
        """Whether every algorithm's trials call a function of the user's."""
        names = (self.kind, *(score.name for score in self.scores().values()))
        return any(name in self.inputs.functions for name in names)

    def verdicts(self) -> dict[str, Score]:
        """The criteria, by variable."""
        extra = {f"recovered_{score.label}": score for score in self.extra_criteria}
        return {"recovered": self.criterion, **extra}

    def scores(self) -> dict[str, Score]:
        """All that was asked for, by variable."""
        return self.verdicts() | {score.label: score for score in self.measures}

    def variables(self) -> list[str]:
        """The names of the floating-point values that each trial records."""
        binary = self.problem.binary
        usual = [k for k, v in MEASURES.items() if v.usual and (binary or v.needs != "binary")]
        return list(dict.fromkeys([*self.verdicts(), *usual, *self.scores()]))

    def entry(self, algorithm: Algorithm) -> dict[str, Any]:
        """An algorithm as a store keeps it.

        ``reads`` has a digest of the values of each function of the user's that its trials call,
        and ``version`` is the last one known to give its results.
        """
        method, functions = self.method(algorithm), self.inputs.functions
        entry: dict[str, Any] = {"name": algorithm.name, "options": algorithm.options}
        if method.own:
            entry["code"] = method.own.code
        else:
            entry["backend"] = self.backend_of(algorithm)
        called = {
            "algorithm": (algorithm.name, algorithm.told),
            "kind": (self.kind, ()),
            **{variable: (score.name, score.told) for variable, score in self.scores().items()},
        }
        reads = {
            role: _digest([functions[name].values, told])
            for role, (name, told) in called.items()
            if name in functions
        }
        facts = dict.fromkeys([*method.facts, *("k" for _ in algorithm.takers_of_k(method))])
        extras = {
            "program": method.program,
            "told": list(algorithm.told),
            "facts": [name for name in facts if name in FACTS],
            "reads": reads,
            "settings": algorithm.settings(method),
            "knows_signal": method.reads_signal(algorithm.options),
        }
        stamps = {"hash": _digest(entry), "version": wl1lab.__version__}
        return entry | stamps | {key: value for key, value in extras.items() if value}

    def stored(self) -> dict[str, Any]:
        """The form that a store's ``sweep`` attribute holds."""
        inputs = {name: rows.digest for name, rows in self.inputs.rows.items()}
        if generator := self.problem.generator:
            inputs[self.kind] = generator.code
        return {
            "kind": self.kind,
            "first_seed": self.first_seed,
            "criterion": self.criterion.entry(self.inputs),
            "extra_criteria": [score.entry(self.inputs) for score in self.extra_criteria],
            "measures": [score.entry(self.inputs) for score in self.measures],
            "algorithms": {item.label: self.entry(item) for item in self.algorithms},
            "inputs": inputs,
            "better": {
                name: (MEASURES.get(name) or self.scores()[name]).better
                for name in self.variables()
                if name not in self.verdicts()
            },
        }


def stored_scores(sweep: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries of a store's criteria and of the measures asked for, by variable."""
    extra = {f"recovered_{Score.of(entry).label}": entry for entry in sweep["extra_criteria"]}
    measures = {Score.of(entry).label: entry for entry in sweep["measures"]}
    return {"recovered": sweep["criterion"], **extra, **measures}
