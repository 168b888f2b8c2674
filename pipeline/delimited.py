"""A table of numbers from text, as people and spreadsheets save it."""

import csv
import re
from pathlib import Path

import numpy as np

from .errors import SweepError
from .problems import Floats

Row = tuple[int, list[str]]  # a line's number and its fields

# A missing value stands where a number would, so its line is data to refuse, not a title to skip.
MISSING = r"n/?a|null|#[a-z/0]+[!?]|#n/a"
NUMBER = re.compile(rf"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)|{MISSING}", re.I)
COMMENT = re.compile(rf"\s*(?!{MISSING})[#%]", re.I)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
INDEX_NAMES = ("", "index", "id", "row", "i", "no", "unnamed: 0")
TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " "})


def _fields(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [field.strip('"') for field in line.split()]
    quoted = '"' in line
    parts = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if quoted
        else line.split(separator)
    )
    fields = list(map(str.strip, parts))
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _numeric(fields: list[str]) -> int:
    return sum(NUMBER.fullmatch(field) is not None for field in fields)


def _separator(lines: list[str], vector: bool) -> str:
    """The separator of the lines that hold numbers. Commas come last: they may be decimal."""
    sample = lines[-20:]
    scores = {mark: sum(_numeric(_fields(line, mark)) for line in sample) for mark in ";\t| ,"}
    best = max(scores, key=scores.__getitem__)
    for mark in ";\t| ":
        several = [_fields(line, mark) for line in sample if mark in line.strip(" ")]
        if any(_numeric(f) >= max(len(f) - (mark != " "), 1) and f[0][-1:] != "," for f in several):
            return mark
    column = [line.strip() for line in sample if NUMBER.fullmatch(line.strip())]
    if vector and len(column) > 1 and all(v.count(",") <= 1 and "." not in v for v in column):
        return ";"  # One column, whose commas are decimal.
    return "," if scores[","] else best


def _counts_up(fields: list[str]) -> bool:
    return any(fields == [str(i + first) for i in range(len(fields))] for first in (0, 1))


def _body(rows: list[Row], path: Path) -> list[Row]:
    """The rows without titles, header, row labels and empty leading columns."""
    width = max(_numeric(fields) for _, fields in rows[-20:])
    if width == 0:
        raise SweepError(f"{path} holds no table of numbers at its end; save it as UTF-8 text")
    first = next(
        i for i, (_, f) in enumerate(rows) if 2 * _numeric(f) > max(width, len(f) - f.count("") - 1)
    )
    top, rest = rows[first][1], rows[first + 1 :]
    numbers = [field for field in top if field]
    if len(numbers) > 2 and rest and _counts_up(numbers):
        if top[0] and all(field.lstrip("-").isdigit() for _, f in rest for field in f):
            if numbers[0] == "0":
                raise SweepError(
                    f"{path}, line {rows[first][0]}: {' '.join(numbers[:3])} ... may be a header "
                    "or data; delete it, or write its numbers as 0.0, 1.0, ..."
                )
        elif numbers[0] == "0" or not top[0]:
            first += 1
    header, body = rows[first - 1][1] if first else None, rows[first:]
    if len(body) > 2 and body[0][1] == ["", "0"]:
        header, body = body[0][1], body[1:]
    while all(len(fields) > 1 for _, fields in body):
        column = [fields[0] for _, fields in body]
        named = header is not None and header[0].lower() in INDEX_NAMES
        if _numeric(column) and not (named and _counts_up(column)):
            break
        header, body = (header and header[1:]) or None, [(line, f[1:]) for line, f in body]
    return body


def _with_decimal_points(body: list[Row], path: Path) -> list[Row]:
    commas = [(line, field) for line, fields in body for field in fields if "," in field]
    points = any("." in field for _, fields in body for field in fields) if commas else False
    if points or (commas and all(THOUSANDS.fullmatch(field) for _, field in commas)):
        raise SweepError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]!r} may mark decimals or "
            "thousands; save the numbers with decimal points and no grouping"
        )
    return (
        [(line, [f.replace(",", ".") for f in fields]) for line, fields in body] if commas else body
    )


def read_delimited(path: Path, *, vector: bool) -> Floats:
    """The numbers in a file with commas, semicolons, tabs or spaces, as a matrix."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").translate(TYPOGRAPHY)
    lines = {
        number: line
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(' \t,;|"`\x1a') and not COMMENT.match(line)
    }
    if not lines:
        raise SweepError(f"{path} is empty")
    separator = _separator(list(lines.values()), vector)
    body = _body([(number, _fields(line, separator)) for number, line in lines.items()], path)
    if (
        vector
        and len(body) > 2
        and _counts_up([fields[0].partition(",")[0] for _, fields in body])
        and "," in body[0][1][0]
    ):
        raise SweepError(
            f"{path}: the commas may be decimal or follow row numbers; save one column"
        )
    body = _with_decimal_points(body, path)
    table = np.empty((len(body), len(body[0][1])))
    for row, (line, fields) in zip(table, body, strict=True):
        try:
            if len(fields) != len(row):
                raise ValueError(
                    f"it has {len(fields)} values, but line {body[0][0]} has {len(row)}"
                )
            row[:] = fields
        except ValueError as error:
            raise SweepError(f"{path}, line {line}: {error}; mend or delete that line") from None
    return table
