"""What an algorithm, with its options, can take of a problem: its structure, and its matrix."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

from ...problems.cells import Cell
from ...problems.kinds import KINDS
from ..definition import Algorithm
from ..methods import METHODS, Method

WORDS = {"complex": "complex data", "blocks": "blocks", "vectors": "several vectors"}


@dataclass(frozen=True)
class Abilities:
    """By each part of an algorithm that has a limit, what that part supports."""

    label: str
    parts: Mapping[str, Set[str]]
    ignores_blocks: bool = False

    @classmethod
    def of(cls, algorithm: Algorithm, method: Method, backend: str, cell: Cell) -> "Abilities":
        options = algorithm.weighting(method)
        parts: dict[str, Set[str]] = {algorithm.name: method.supports}
        if not method.own:
            parts |= limits_of(method, options, backend, method.penalty_in(cell, options))
            if "belief" in method.facts and cell.kind in KINDS and KINDS[cell.kind].binary:
                parts[f"{algorithm.name} on a binary signal"] = set()
        return cls(algorithm.label, parts, bool(options.get("ignore_blocks")))

    def lacking(self, ability: str) -> str:
        """The first part that does not support it, or ""."""
        return next((name for name, able in self.parts.items() if ability not in able), "")

    def objection(self, structure: Set[str]) -> str:
        """Why it cannot recover a signal of that structure, or ""."""
        for ability in sorted({*structure} - {"blocks"} if self.ignores_blocks else structure):
            if part := self.lacking(ability):
                able = [name for name, method in METHODS.items() if ability in method.supports]
                remedy = "remove it" if " " in part else f"use one of {', '.join(able)}"
                if ability == "blocks":
                    remedy += ", or add ignore_blocks = true to treat each entry alone"
                return f"{part} does not support {WORDS[ability]}; {remedy}"
        return ""


def limits_of(
    method: Method, options: Mapping[str, Any], backend: str, penalty: Any
) -> dict[str, Set[str]]:
    """The options that support less than a built-in method may."""
    parts: dict[str, Set[str]] = {}
    if "bounds" in options:
        parts["the option bounds, or nonnegative,"] = {"operators"}
    if backend != "native" and "backend" in method.facts:
        parts[f"the back end {backend}"] = WORDS.keys()
    if isinstance(penalty, Mapping):
        rule = penalty["rule"]
        parts[f"the penalty rule {rule}"] = method.penalty_rules[rule].supports
    return parts
