"""An algorithm's option, and those that every method with a certain parameter has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from wl1lab.analysis import meaning

from ..errors import SweepError
from ..validation import POSITIVE, WEIGHT, choice, number, peek, read, swept
from .cells import KNOWN_SET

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


def _penalties(given: Any, place: str) -> list[Any]:
    if not isinstance(given, Mapping) or peek(given, "start") is not None:
        return swept(given, POSITIVE, place)
    rule = read(given, {"rule": (("theory",), "theory"), "phi": (Any, 9.0)}, place)
    return [{"rule": "theory", "phi": phi} for phi in swept(rule["phi"], POSITIVE, f"{place}.phi")]


def _bounds(given: Any, place: str) -> list[Any]:
    bounds = swept(given, number(infinite=True, ge=-inf), place)
    if len(bounds) != 2 or not bounds[0] <= 0 <= bounds[1]:
        raise SweepError(f"{place} must be [low, high] around zero, such as [0, inf]")
    return [bounds]


def _group_weights(given: Any, place: str) -> list[Any]:
    return [
        choice(given, ["optimal"], place) if isinstance(given, str) else swept(given, WEIGHT, place)
    ]


WEIGHT_OPTIONS = {
    **{name: Option.of(key.type) for name, key in KNOWN_SET.items()},
    "group_weights": Option(_group_weights),
}
# By the parameter that they fill.
FOR_ANY_SIGNAL = {"backend": {"backend": Option.of(BACKENDS)}}
FOR_REAL_SIGNALS = {
    "weights": WEIGHT_OPTIONS,
    "penalty": {"penalty": Option(_penalties, meaning.DEFAULT_PENALTY)},
    "bounds": {"bounds": Option(_bounds, [-inf, inf]), "nonnegative": Option.of(bool, False)},
}
