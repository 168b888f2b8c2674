"""An algorithm's option, and those that every method with a certain parameter has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from math import inf
from typing import Any

from wl1lab.analysis import meaning

from ..errors import SweepError
from ..problems.cells import KNOWN_SET
from ..validation import NOT_NEGATIVE, POSITIVE, WEIGHT, choice, number, peek, read, swept
from .penalties import PenaltyRule

BACKENDS = ("native", "cvxpy")
UNSET: Any = object()  # the default of an option that takes its value from elsewhere


@dataclass(frozen=True)
class Option:
    """``values(given, place)`` checks what a sweep gives, and lists the values to be swept."""

    values: Callable[[Any, str], list[Any]]
    default: Any = UNSET

    @classmethod
    def of(cls, kind: Any, default: Any = UNSET) -> "Option":
        """One value of a type, or a list or range of them."""
        return cls(lambda given, place: swept(given, kind, place), default)


def by_rule(kind: Any, rules: Mapping[str, Mapping[str, tuple[Any, Any]]], default: Any) -> Option:
    """Numbers of a type, or rules with their options' types and defaults. The first is usual."""

    def values(given: Any, place: str) -> list[Any]:
        if isinstance(given, list) and any(isinstance(item, Mapping | str) for item in given):
            return [value for item in given for value in values(item, place)]
        if isinstance(given, str) and given.strip()[:1].isalpha():
            given = {"rule": given}
        if not isinstance(given, Mapping) or peek(given, "start") is not None:
            return swept(given, kind, place)
        name = choice(peek(given, "rule", next(iter(rules))), rules, f"{place}.rule", "rule")
        fields = {key: (Any, usual) for key, (_, usual) in rules[name].items()}
        table = read(given, {"rule": (Any, name), **fields}, place)
        lists = [swept(table[key], rules[name][key][0], f"{place}.{key}") for key in fields]
        return [{"rule": name, **dict(zip(fields, row, strict=True))} for row in product(*lists)]

    return Option(values, default)


def usual_penalty(rules: Mapping[str, PenaltyRule]) -> dict[str, Any]:
    name, rule = next(iter(rules.items()))
    return {"rule": name, **{key: default for key, (_, default) in rule.options.items()}}


def penalty_option(rules: Mapping[str, PenaltyRule]) -> Option:
    return by_rule(
        POSITIVE, {name: rule.options for name, rule in rules.items()}, usual_penalty(rules)
    )


def _bounds(given: Any, place: str) -> list[Any]:
    bounds = swept(given, number(infinite=True, ge=-inf), place)
    if len(bounds) != 2 or not bounds[0] <= 0 <= bounds[1]:
        raise SweepError(f"{place} must be [low, high] around zero, such as [0, inf]")
    return [bounds]


def _group_weights(given: Any, place: str) -> list[Any]:
    return [
        choice(given, ["optimal", meaning.TUNED], place)
        if isinstance(given, str)
        else swept(given, WEIGHT, place)
    ]


WEIGHT_OPTIONS = {
    **{name: Option.of(key.type) for name, key in KNOWN_SET.items()},
    "group_weights": Option(_group_weights),
}
FOR_BUILT_IN = {"ignore_blocks": Option.of(bool, False)}
# By the parameter that they fill.
FOR_ANY_SIGNAL = {"backend": {"backend": Option.of(BACKENDS)}}
FOR_REAL_SIGNALS = {
    "weights": WEIGHT_OPTIONS,
    "radius": {"radius": by_rule(NOT_NEGATIVE, {"noise": {"factor": (POSITIVE, 1.0)}}, UNSET)},
    "bounds": {"bounds": Option(_bounds, [-inf, inf]), "nonnegative": Option.of(bool, False)},
}
