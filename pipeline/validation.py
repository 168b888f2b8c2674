"""Reading TOML tables, with errors that name the place and the remedy."""

import operator
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from math import inf, isfinite, isnan
from pathlib import Path
from typing import Any

import numpy as np

from . import limits
from .errors import SweepError

REQUIRED: Any = object()
LIMITS = {
    "le": (operator.le, "less than or equal to"),
    "lt": (operator.lt, "less than"),
    "ge": (operator.ge, "greater than or equal to"),
    "gt": (operator.gt, "greater than"),
}
TRUTHS = {
    **dict.fromkeys((True, "1", "true", "t", "yes", "y", "on"), True),
    **dict.fromkeys((False, "0", "false", "f", "no", "n", "off"), False),
}

Check = Callable[[Any], Any]  # gives the value in its usual type, or a ValueError that advises


def _as_number(kind: type, value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    with suppress(ArithmeticError, TypeError, ValueError):
        if kind is float:
            return float(value)
        exact = Decimal(value) if isinstance(value, str) else value
        if -1e300 < exact < 1e300 and exact == int(exact):
            return int(exact)
    raise ValueError(f"it should be a {'number' if kind is float else 'whole number'}")


@dataclass(frozen=True)
class _Number:
    kind: type
    infinite: bool
    limits: tuple[tuple[str, float], ...]

    def __call__(self, given: Any) -> Any:
        value = _as_number(self.kind, given)
        if not (isfinite(value) or (self.infinite and not isnan(value))):
            raise ValueError(f"it should be a {'number' if self.infinite else 'finite number'}")
        for name, limit in self.limits:
            holds, words = LIMITS[name]
            if not holds(value, limit):
                raise ValueError(f"it should be {words} {limit:.15g}")
        return value


def number(kind: type = float, *, infinite: bool = False, **limits: float) -> Check:
    """A type for `checked`: ``200.0`` is a good integer; NaN and booleans are never numbers."""
    return _Number(kind, infinite, tuple(limits.items()))


def _boolean(value: Any) -> bool:
    with suppress(KeyError, TypeError):
        return TRUTHS[value.lower() if isinstance(value, str) else value]
    raise ValueError("it should be true or false")


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("it should be text")
    return str.__str__(value)


def _matching(pattern: str, longest: float, given: Any) -> str:
    if not 0 < len(value := _string(given)) <= longest:
        raise ValueError(f"it should have at most {longest} characters" if value else "it is empty")
    if not re.fullmatch(pattern, value):
        raise ValueError("it holds characters that are not allowed here")
    return value


def text(pattern: str = r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]+", longest: float = inf) -> Check:
    """A type for `checked`: by default any line."""
    return partial(_matching, pattern, longest)


def _scalar(value: Any) -> Any:
    if isinstance(value, bool | str):
        return value if isinstance(value, bool) else _string(value)
    if isinstance(value, int) and abs(value) < 2**63:
        return int(value)
    with suppress(ValueError):
        return REAL(value)
    raise ValueError("it should be a finite number, true, false or text")


COUNT, NATURAL = number(int, ge=1, le=2**31), number(int, ge=0, le=2**31)
POSITIVE, NOT_NEGATIVE, REAL = number(gt=0), number(ge=0), number()
FRACTION, WEIGHT = number(ge=0, le=1), number(infinite=True, ge=0)
TEXT, SCALAR = text(longest=200), _scalar
PLAIN: dict[Any, Check] = {
    bool: _boolean,
    str: _string,
    int: number(int),
    float: REAL,
    Any: lambda value: value,
}
BACKSLASHES = "Write a Windows path with /, or in single quotes, as in 'C:\\x\\mine.py:f'"
CLOSE = 0.75  # how alike two words must be for one to be suggested; "amp" is not "omp"


def load(path: Path) -> dict[str, Any]:
    try:
        source = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(source.replace("\N{NO-BREAK SPACE}", " "))
    except OSError as error:
        raise SweepError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SweepError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = f". {BACKSLASHES}" if re.search(r'"[^"\n]*\\', source) else ""
        raise SweepError(f"{path} is not valid TOML: {error}{advice}") from None


def plain(value: Any) -> Any:
    """NumPy scalars, ranges, tuples and vectors as the numbers and lists that TOML would give."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim < 2):
        return value.tolist()
    return list(value) if isinstance(value, range | tuple) else value


def checked(kind: Any, value: Any, place: str) -> Any:
    """``value`` as the type ``kind``."""
    try:
        return PLAIN.get(kind, kind)(plain(value))
    except ValueError as advice:
        raise SweepError(f"{place} = {value!r:.80}: {advice}") from None


def canonical(word: str) -> str:
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def choice(value: Any, known: Collection[str], place: str, what: str = "value") -> str:
    """One of the ``known`` words, in any letter case, with hyphens or spaces for underscores."""
    words = {canonical(word): word for word in known}
    word = canonical(str(value))
    if word not in words:
        close = get_close_matches(word, words, 1, CLOSE) or [
            other for other in words if word in other.split("_")
        ]
        guess = f"did you mean {words[close[0]]!r}? Choose" if close else "choose"
        raise SweepError(f"{place}: unknown {what} {value!r}; {guess} from {', '.join(known)}")
    return words[word]


def keyed(table: Any, known: Collection[str], place: str) -> dict[str, Any]:
    """A table whose keys are all ``known``, spelt as there."""
    if not isinstance(table, Mapping):
        raise SweepError(f"{place} must be a table of keys and values, not {table!r:.80}")
    result = {}
    for key, value in table.items():
        name = key if key in known else choice(key, known, place, "key")
        if name in result:
            raise SweepError(f"{place}: {name} is given twice; remove one")
        result[name] = value
    return result


def peek(table: Any, key: str, default: Any = None) -> Any:
    """One key's value, before the table's other keys can be known."""
    items = table.items() if isinstance(table, Mapping) else ()
    return next((value for name, value in items if canonical(str(name)) == key), default)


def read(table: Any, fields: Mapping[str, tuple[Any, Any]], place: str) -> dict[str, Any]:
    """A table with ``fields``, each a type (or a tuple of words) and a default."""
    given, result = keyed(table, fields, place), {}
    for key, (kind, default) in fields.items():
        if key in given:
            result[key] = typed(kind, given[key], f"{place}.{key}")
        elif default is REQUIRED:
            raise SweepError(f"{place}: {key} is missing; add it")
        else:
            result[key] = default
    return result


def typed(kind: Any, value: Any, place: str) -> Any:
    return choice(value, kind, place) if isinstance(kind, tuple) else checked(kind, value, place)


def listed(value: Any, place: str) -> list[Any]:
    """A list, from a list or from one value."""
    value = plain(value)
    if isinstance(value, list) and not value:
        raise SweepError(f"{place} is an empty list; give at least one value")
    return value if isinstance(value, list) else [value]


def _range(table: Any, place: str) -> list[float]:
    fields = {"start": (REAL, REQUIRED), "stop": (REAL, REQUIRED), "step": (POSITIVE, 1.0)}
    given = read(table, {"rule": (("range",), "range"), **fields}, place)
    start, stop, step = (Decimal(repr(given[key])) for key in fields)
    if stop < start:
        raise SweepError(f"{place}: stop={stop} is below start={start}; swap them")
    count = int((stop - start) / step) + 1
    limits.at_most(limits.CELLS, count, f"values of {place}", "take a larger step")
    kind = int if given["start"].is_integer() and given["step"].is_integer() else float
    return [kind(start + i * step) for i in range(count)]


def swept(value: Any, kind: Any, place: str) -> list[Any]:
    """One value, a list, or a range that includes its ends."""
    if isinstance(value, range):
        limits.at_most(limits.CELLS, len(value), f"values of {place}", "take a larger step")
    values = _range(value, place) if isinstance(value, Mapping) else listed(value, place)
    return [typed(kind, item, place) for item in values]
