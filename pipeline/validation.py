"""Reading TOML tables, with errors that name the place and the remedy."""

import tomllib
from collections.abc import Collection, Mapping
from decimal import Decimal
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from . import limits
from .errors import SweepError

REQUIRED: Any = object()


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


def number(kind: type = float, *, infinite: bool = False, **limits: float) -> Any:
    """A type for `checked`: ``200.0`` is a good integer; NaN and booleans are never numbers."""
    rules: dict[str, Any] = {**limits, "allow_inf_nan": infinite} if kind is float else limits
    return Annotated[kind, Field(**rules), BeforeValidator(_not_boolean)]


COUNT, NATURAL = number(int, ge=1, le=2**31), number(int, ge=0, le=2**31)
POSITIVE, NOT_NEGATIVE, REAL = number(gt=0), number(ge=0), number()
FRACTION, WEIGHT = number(ge=0, le=1), number(infinite=True, ge=0)
TEXT = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\p{Cc}]*$")]
SCALAR = bool | number(int, gt=-(2**63), lt=2**63) | number() | str
CLOSE = 0.75  # how alike two words must be for one to be suggested; "amp" is not "omp"

_adapter = cache(TypeAdapter)


def load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(
            path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        )
    except OSError as error:
        raise SweepError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SweepError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SweepError(f"{path} is not valid TOML: {error}") from None


def plain(value: Any) -> Any:
    """NumPy scalars, ranges, tuples and vectors as the numbers and lists that TOML would give."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim < 2):
        return value.tolist()
    return list(value) if isinstance(value, range | tuple) else value


def checked(kind: Any, value: Any, place: str) -> Any:
    """``value`` as the type ``kind``."""
    try:
        return _adapter(kind).validate_python(plain(value))
    except ValidationError as error:
        problem = error.errors()[0]
        advice = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if problem["type"] == "string_pattern_mismatch":
            advice = "it holds characters that are not allowed here"
        if kind is SCALAR:  # Else it would name only the first of the types.
            advice = "it should be a finite number, true, false or text"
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
