"""A table of numbers from text. Only what is clearly a title, a header or a label is skipped."""

import csv
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .imaginary import DIGITS, as_fields, is_complex

Numbers = NDArray[Any]  # float64 or complex128

Lines = dict[int, str]  # by their numbers in the file

NUMBER = re.compile(rf"[+-]?({DIGITS}(([+-]{DIGITS})?j)?|inf(inity)?)", re.I | re.A)
MISSING = r"n/?a|nan|null|none|true|false|#[a-z/0]+[!?]|#n/?[adv]"
DATE = r"\d+([-/.])\d+\1\d|\d+:\d\d"
# A number, or what stands where one should: data to read or refuse, never text to skip.
VALUE = re.compile(rf"(?!{DATE})\W*\d|[+-]?(inf(inity)?|{MISSING}|(?![-=]{{3}})\W+)$", re.I)
SKIPPED = re.compile(rf'\s*(?!({MISSING})(\W|$)|#{{3,}}[,;\t])[#%]|[\s,;|"`\x1a]*$', re.I)
FIELD = {m: re.compile(rf' *("(?:[^"]|"")*"|[^{m}]*) *(?:[{m}]|$)') for m in ";\t| ,"}
THOUSANDS = re.compile(r" *[+-]?[1-9]\d{0,2}(,\d{3})+ *")
INDEX_NAMES = ("index", "id", "row", "i", "no", "unnamed: 0")
REMEDY = "delete them, or if they are data, write the first with a decimal point"


def _fields(line: str, mark: str) -> list[str]:
    rows = csv.reader([line.rstrip(mark + " ")], delimiter=mark, skipinitialspace=True)
    return list(map(str.strip, next(rows)))


def _counts_up(fields: list[str]) -> bool:
    return bool(fields) and all(field == str(i) for i, field in enumerate(fields))


def _distinct_whole(fields: list[str]) -> bool:
    return all(map(str.isdecimal, fields)) and len(set(fields)) == len(fields)


def _separator(lines: list[str], vector: bool) -> str:
    """The mark that parts the last lines into most numbers. A column's commas are decimal."""
    found = {m: [f for line in lines[-5:] for f in _fields(line[:999], m)] for m in FIELD}
    mark = max(found, key=lambda m: sum(bool(NUMBER.fullmatch(f)) for f in found[m]))
    parted = (re.search(r",\S|\d,", line) for line in lines if not NUMBER.fullmatch(line.strip()))
    column = vector and mark == "," and len(lines) > 1 and NUMBER.fullmatch(lines[-2].strip())
    return " " if column and not any(parted) else mark


def _split_header(lines: Lines, mark: str) -> tuple[str, Lines]:
    """The line above the data, and the data."""
    bottom, header, doubtful = lines[max(lines)], "", 0
    last = _fields(bottom, mark)
    labelled = not VALUE.match(next(filter(None, last), ""))
    for number, line in lines.items():
        fields = _fields(line, mark)
        start = next((i for i, field in enumerate(fields) if VALUE.match(field)), len(fields))
        words, values, spare = any(fields[:start]), fields[start:], len(last) - len(fields)
        # pandas' column numbers stand beside its labels, or over numbers of another form.
        beside = start and (mark != " " and not labelled if words else last[0])
        unlike = len(values) > 2 and not any(f.lstrip("-").isdecimal() for f in last[start:])
        first = len(_fields(header, mark)) != len(last)  # No names stand above them.
        indented = spare == 1 and line[0] == " " != bottom[0]
        if _counts_up(values) and (indented or (not spare and (beside or (unlike and first)))):
            header, doubtful = line if indented else mark * start + mark.join(values), 0
        elif words and (spare or not values):
            emptied = len(fields) == 1 and mark != " " and line.count(mark) >= spare > 0
            header, doubtful = line, number if labelled and (values or emptied) else 0
        else:
            return header, {n: text for n, text in lines.items() if n >= (doubtful or number)}
    raise ValueError(f"line {number}: no table of numbers ends here; save one as UTF-8 text")


def _without_labels(header: str, body: Lines, mark: str) -> Lines:
    names, top = _fields(header.lower(), mark), body[min(body)]
    width = len(_fields(top, mark))
    if width < len(names) <= top.count(mark) + 1 and mark != " ":
        raise ValueError(f"line {min(body)}: a value is missing at its end")
    if header[:1] == " " != top[0] or all(re.fullmatch(r"[vx]\d*", name) for name in names):
        names = ["row"] * (0 < len(names) == width - 1) + names  # As R and pandas leave it out.
    for name in names[:-1] if len(names) == width else [None] * (width - 1):
        heads = {n: head for n, line in body.items() if (head := FIELD[mark].match(line))}
        column = [head[1].strip(' "\t') for head in heads.values()]
        quoted = all(head[1][:1] == '"' and head.string.count('"') == 2 for head in heads.values())
        words = not any(map(VALUE.match, column)) and (any(column) or not name)
        numbered = (quoted or name in INDEX_NAMES) and _distinct_whole(column)
        if not (words or numbered or name == ""):
            break
        body = {n: head.string[head.end() :] for n, head in heads.items()}
    return body


def _as_csv(body: Lines, mark: str) -> Lines:
    """The lines with commas between the numbers, decimal points and no quotes."""
    if mark == "," and not any('"' in line for line in body.values()):
        return {n: line.rstrip(", ") for n, line in body.items()}
    plain = mark.strip(" ") or None
    parts = (_fields(line, mark) if '"' in line else line.split(plain) for line in body.values())
    body = dict(zip(body, map(";".join, parts), strict=True))
    if first := next((n for n, line in body.items() if "," in line), None):
        fields = (field for line in body.values() for field in line.split(";") if "," in field)
        if any("." in line for line in body.values()) or all(map(THOUSANDS.fullmatch, fields)):
            raise ValueError(f"line {first}: its commas may mark decimals or thousands; use points")
        paired = mark == " " and all("," in line for line in body.values())
        if paired and _distinct_whole([re.sub(r",\d+$", "", s) for s in body.values()]):
            raise ValueError(f"line {first}: its comma may be decimal or end a label; use points")
    return {n: line.rstrip("; ").replace(",", ".").replace(";", ",") for n, line in body.items()}


def _numbers(body: Lines) -> Numbers:
    with suppress(ValueError):
        rows = [line or "nan" for line in body.values()]  # NumPy would skip an empty one.
        kind = complex if any("j" in row for row in rows) else float
        table = np.loadtxt(rows, kind, delimiter=",", comments=None, ndmin=2)
        if not np.isnan(table).any():
            return table
    width = max(body[n].count(",") + 1 for n in list(body)[:2])
    for n, line in body.items():
        for field in (f for f in map(str.strip, line.split(",")) if not NUMBER.fullmatch(f)):
            cause = f"{field[:40]!r} is no number" if field else "a value is missing"
            raise ValueError(f"line {n}: {cause}; mend the line, or begin it with # to skip it")
        if line.count(",") + 1 != width:
            break
    raise ValueError(f"line {n}: it has {line.count(',') + 1} values, but others have {width}")


def _refuse_numbering(body: Lines, table: Numbers, vector: bool) -> None:
    """Whole numbers along the top or the left that are unlike the rest may be labels."""
    top, bottom = (body[n].replace(" ", "").split(",") for n in (min(body), max(body)))
    unlike = not any(field.lstrip("-").isdecimal() for field in bottom)
    if _distinct_whole(top) and (unlike or (len(top) > 2 and _counts_up(top))):
        raise ValueError(f"line {min(body)}: its numbers may be a header; {REMEDY}")
    if len(table) > 2 and all(s.partition(",")[0].strip().isdecimal() for s in body.values()):
        levels = 1 + (len(top) > 2 and top[1].isdecimal() and bottom[1].isdecimal())
        keys, rest = table[:, :levels].real, table[:, levels:]
        counts = keys[0, 0] <= 1 and (np.diff(keys[:, 0]) == 1).all()
        larger = len(table) > 4 and keys.max() >= 2 * abs(rest).max()
        apart = larger or (rest != rest.round()).any()
        if vector or counts or (apart and np.ptp(keys, axis=0).max() > 1):
            raise ValueError(f"line {min(body)}: the rows may begin with labels; {REMEDY}")


def parse_table(text: str, *, vector: bool) -> Numbers:
    """The numbers between commas, semicolons, tabs or spaces. A ValueError names the bad line."""
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    if re.search(r"\dD[+-]\d+\s*$", text[-200:]):  # Fortran's exponents
        text = text.replace("D+", "E+").replace("D-", "E-")
    text = as_fields(text) if is_complex(text) else text
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if not SKIPPED.match(line)}
    if not lines:
        raise ValueError("it is empty")
    mark = _separator(list(lines.values()), vector)
    lines = {n: line.replace("\t", " ") for n, line in lines.items()} if mark == " " else lines
    body = _as_csv(_without_labels(*_split_header(lines, mark), mark), mark)
    table = _numbers(body)
    if 1 not in table.shape:
        _refuse_numbering(body, table, vector)
    return table
