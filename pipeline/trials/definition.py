"""All of a sweep that gives its trials their meaning, apart from the cells and the seeds."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from wl1lab import analysis

from .cells import Cell
from .methods import PARAMETERS

MEASURES = (
    "relative_error",
    "misses",
    "false_positives",
    "support_size",
    "eta",
    "solves",
    "seconds",
)
BINARY_MEASURES = ("initial_errors", "flips", "right_flips")


@dataclass(frozen=True)
class Algorithm:
    """A built-in name or a user's function, with its non-default options."""

    label: str
    name: str
    options: dict[str, Any]

    def groups(self, cell: Cell, inputs: dict[str, Any]) -> analysis.Groups:
        """The weights that it is handed. A function's own options never choose them."""
        own = inputs[self.name].parameters if self.name in inputs else {}
        if "weights" not in (own or PARAMETERS.get(self.name, ())):
            return analysis.Groups.known_set(cell["n"], cell["k"], 0, 0, 1.0)
        return analysis.weight_groups(cell, {k: v for k, v in self.options.items() if k not in own})


@dataclass(frozen=True)
class Definition:
    kind: str
    algorithms: tuple[Algorithm, ...]
    criterion: dict[str, Any]
    extra_criteria: tuple[dict[str, Any], ...]
    eta_supports: tuple[str, ...]
    first_seed: int
    backend: str
    inputs: dict[str, Any]  # the user's functions and arrays, by name

    def verdicts(self) -> dict[str, dict[str, Any]]:
        extra = {f"recovered_{criterion['name']}": criterion for criterion in self.extra_criteria}
        return {"recovered": self.criterion, **extra}

    def measures(self) -> list[str]:
        """The names of the floating-point values that each trial records."""
        etas = [f"eta_{name}{end}" for name in self.eta_supports for end in ("", "_trimmed")]
        return [*self.verdicts(), *MEASURES, *etas, *BINARY_MEASURES * (self.kind == "spectrum")]

    def _entry(self, algorithm: Algorithm) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": algorithm.name, "options": algorithm.options}
        if algorithm.name in self.inputs:
            entry["code"] = self.inputs[algorithm.name].digest
        else:
            entry["backend"] = algorithm.options.get("backend", self.backend)
        entry["hash"] = sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:16]
        return entry

    def stored(self) -> dict[str, Any]:
        """The form that a store's ``sweep`` attribute holds."""
        used = {algorithm.name for algorithm in self.algorithms}
        return {
            "kind": self.kind,
            "first_seed": self.first_seed,
            "criterion": self.criterion,
            "extra_criteria": list(self.extra_criteria),
            "eta_supports": list(self.eta_supports),
            "algorithms": {
                algorithm.label: self._entry(algorithm) for algorithm in self.algorithms
            },
            "inputs": {name: item.digest for name, item in self.inputs.items() if name not in used},
        }

    def sources(self) -> dict[str, Any]:
        """The hash and source of each of the user's functions and arrays, for the log of runs."""
        return {name: item.provenance() for name, item in self.inputs.items()}
