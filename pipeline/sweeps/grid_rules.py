"""Grid rules: a closed set of ways to write a list of values. Nothing is evaluated as code."""

from bisect import bisect, bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, log, sqrt
from typing import Any

import numpy as np

from wl1lab.analysis import internal, meaning

from .. import limits
from ..errors import SweepError
from ..problems.cells import RATIO_KEYS, RATIOS
from ..validation import COUNT, POSITIVE, REQUIRED, TEXT, choice, number, peek, read, swept

Draft = dict[str, Any]  # the values of a cell that are settled so far
Values = Callable[[Draft], list[Any]]


@dataclass(frozen=True)
class Adaptive:
    """Search ``key``, between ``low`` and ``high``, for the 50% point.

    That is of the verdict ``measure`` or, with a ``level``, where the measure's median crosses it.
    """

    key: str
    precision: float
    budget: int
    low: float | None
    high: float | None
    measure: str
    level: float | None

    @property
    def size(self) -> str:
        """The size that moves: m or k."""
        return RATIOS[self.key][0] if self.key in RATIOS else self.key


@dataclass(frozen=True)
class Axis:
    """A key's values, given those of the keys that it ``needs``."""

    values: Values
    count: int
    needs: tuple[str, ...] = ()


def _power(table: Any, key: str, place: str) -> Axis:
    fields = {"scale": (POSITIVE, REQUIRED), "exponent": (number(ge=0, le=4), REQUIRED)}
    rule = read(table, fields, place)
    return Axis(lambda c: [ceil(round(rule["scale"] * c["n"] ** rule["exponent"], 9))], 1, ("n",))


def _multiples(
    values: Any, unit: Callable[[Draft], float], needs: tuple[str, ...], place: str
) -> Axis:
    factors = swept(values, number(gt=0, le=1e9), f"{place}.values")
    return Axis(
        lambda c: [meaning.round_half_up(f * unit(c)) for f in factors], len(factors), needs
    )


def _ratio(table: Any, key: str, place: str) -> Axis:
    others = tuple(name for name in ("n", "k", "m") if name != key)
    rule = read(table, {"values": (Any, REQUIRED), "of": (others, "n")}, place)
    return _multiples(rule["values"], lambda c: c[rule["of"]], (rule["of"],), place)


def _theta(table: Any, key: str, place: str) -> Axis:
    values = read(table, {"values": (Any, REQUIRED)}, place)["values"]
    return _multiples(values, lambda c: 2 * c["k"] * log(c["n"] - c["k"]), ("n", "k"), place)


def _spread(low: float, high: float, count: int, least: int, most: int) -> list[int]:
    """``count`` distinct whole numbers from ``low`` to ``high``, or around them, if they fit."""
    span = min(max(high - low, count - 1), most - least)
    start = min(max((low + high - span) / 2, least), most - span)
    return [meaning.round_half_up(value) for value in np.linspace(start, start + span, count)]


def _is_noisy(cell: Draft) -> bool:
    return meaning.is_noisy({"noise_std": 0.0, **cell})


def _band(table: Any, key: str, place: str) -> Axis:
    fields = {"count": (number(int, ge=2, le=1000), 11), "width": (number(gt=0, le=100), 3.0)}
    rule = read(table, {**fields, "nonnegative": (bool, False)}, place)
    options = {"bounds": [0, np.inf]} if rule["nonnegative"] else {}

    usual = {"known_weight": 0.0, "signals": "", "amplitudes": "signs"}

    def threshold(cell: Draft, k: int) -> float:
        given = {"known_fraction": 0.0, "wrong": 0, "hidden": False, "groups": "", **cell, "k": k}
        given["known"] = meaning.known_counts(k, given)[0]
        name = meaning.LASSO if _is_noisy(cell) else meaning.PURSUIT
        try:
            m = internal.threshold_of(usual | given, {"name": name, "options": options})
        except ValueError:  # The known set does not fit.
            return np.inf if given["known"] <= k else 0.0
        vectors = 1 if ":" in cell["kind"] else min(cell.get("vectors", 1), k)
        return m + (vectors - 1) / 2 if m == m else np.inf  # They need more than in the limit.

    def edges(cell: Draft, m: float) -> tuple[float, float]:
        share = min(m / cell["n"], 1.0)
        reach = rule["width"] * (m / 4 if _is_noisy(cell) else sqrt(m * (1 - share)))
        return m - reach, m + reach + reach * _is_noisy(cell)

    def around_m(cell: Draft) -> list[int]:
        m = threshold(cell, cell["k"])
        if m == np.inf:
            raise SweepError(
                f"{place}: theory gives no threshold at k={cell['k']}; list the values"
            )
        most = limits.MATRIX_ENTRIES if _is_noisy(cell) else cell["n"]
        return _spread(*edges(cell, m), rule["count"], 1, most)

    def around_k(cell: Draft) -> list[int]:
        block = meaning.block_of(cell)
        ks = range(block, cell["n"], block)
        low, high = (
            bisect(ks, m, key=lambda k: threshold(cell, k)) for m in edges(cell, cell["m"])
        )
        least = max(1, cell.get("known", 1) // block)
        most = bisect_left(ks, np.inf, key=lambda k: threshold(cell, k))
        if not most:
            raise SweepError(f"{place}: theory gives no threshold here; list the values")
        return [block * k for k in _spread(low, high, rule["count"], least, max(most, least))]

    if key == "m":
        return Axis(around_m, rule["count"], ("n", "k"))
    return Axis(around_k, rule["count"], ("n", "m"))


def _adaptive(table: Any, key: str, place: str) -> Axis:
    fields = {"precision": (number(gt=0, lt=1), 0.01), "budget": (number(int, ge=100), 50_000)}
    ends = dict.fromkeys(("low", "high"), (RATIO_KEYS[key].type if key in RATIOS else COUNT, None))
    sought = {"measure": (TEXT, ""), "level": (number(gt=-np.inf, lt=np.inf), None)}
    given = read(table, {**fields, **ends, **sought}, place)
    usual = "recovered" if given["level"] is None else internal.ERROR_DB
    given["measure"] = given["measure"] or usual
    rule = Adaptive(key, **given)
    return Axis(lambda cell: [rule], 1, ("k" if rule.size == "m" else "m",))


RULES: dict[str, tuple[Callable[[Any, str, str], Axis], tuple[str, ...]]] = {
    "power": (_power, ("k", "m")),
    "ratio": (_ratio, ("k", "m")),
    "theta": (_theta, ("m",)),
    "band": (_band, ("k", "m")),
    "adaptive": (_adaptive, ("k", "m", *RATIOS)),
}


def axis(key: str, value: Any, kind: Any, place: str) -> Axis:
    """The values of one problem key."""
    if (name := peek(value, "rule")) is not None:
        allowed = ["range", *(name for name, (_, keys) in RULES.items() if key in keys)]
        if (name := choice(name, allowed, f"{place}.rule", "rule")) != "range":
            rest = {word: item for word, item in value.items() if word.lower() != "rule"}
            return RULES[name][0](rest, key, place)
    values = swept(value, kind, place)
    return Axis(lambda cell: values, len(values))
