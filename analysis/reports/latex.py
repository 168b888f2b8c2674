"""A table's headings and values as LaTeX, for the booktabs package."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import isfinite, isinf, isnan
from typing import Any

from ..reading.wording import shown

SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # A row may not begin with these: the line break before it would take them as its own.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
HEADINGS = {
    **{size: f"${size}$" for size in "nkm"},
    **{f"{size}50": f"${size}_{{50}}$" for size in "nkm"},
    **{ratio: f"$\\{ratio}$" for ratio in ("delta", "rho")},
    **{f"{ratio}50": f"$\\{ratio}_{{50}}$" for ratio in ("delta", "rho")},
    "noise_std": r"$\sigma$",
    "snr_db": "SNR (dB)",
    "error_db": "error (dB)",
    "predicted_error_db": "pred. (dB)",
    "mean_difference": "mean",
    "mean_low": "low",
    "mean_high": "high",
    "gaussian_threshold": "threshold",
    "successes": "succ.",
    "probability": "prob.",
    "predicted": "pred.",
    "p_value": "$p$",
    "p_adjusted": "adjusted $p$",
}
MOST_ROWS = 32  # A float cannot break across pages, so a longer table is continued in another.
MOST_COLUMNS = 8  # A wider table is set smaller, with each algorithm above its rows.


def escaped(text: str) -> str:
    """Text that prints as it reads, on one line."""
    plain = " ".join(text.split()).translate(str.maketrans(SPECIAL))
    return re.sub("-(?=-)", "-{}", plain)


def _entry(value: Any, form: str = "") -> str:
    """``form`` is a format for real numbers, which are otherwise as in the terminal."""
    if isinstance(value, str | bool):
        return escaped(str(value))
    if isnan(value):
        return "--"
    if isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    text = format(value, form) if form and isinstance(value, float) else shown(value)
    digits, _, power = text.partition("e")
    return rf"${digits} \cdot 10^{{{int(power)}}}$" if power else f"${digits}$"


def _form(name: str, values: Iterable[Any]) -> str:
    """A column of results has one number of decimals, so that its points line up."""
    if name.startswith("p_"):
        return ".2g"
    largest = max((abs(v) for v in values if isinstance(v, float) and isfinite(v)), default=0)
    return "" if largest < 0.1 else ".3f" if largest <= 1 else ".2f" if largest < 100 else ".1f"


def _heading(name: str, columns: Sequence[str]) -> str:
    """A statistic that follows its measure's column does not repeat the measure's name."""
    measure, _, statistic = name.rpartition("_")
    if measure in columns and statistic in ("low", "high", "mean"):
        return statistic
    return HEADINGS.get(name) or escaped(name.replace("_", " "))


def _line(entries: Iterable[str]) -> str:
    return " & ".join(entries) + r" \\"


def _headed(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The rows without their first column, each run of them under its value there."""
    for label, run in groupby(rows, lambda row: row[0]):
        yield _line([rf"\multicolumn{{{len(rows[0]) - 1}}}{{l}}{{\emph{{{label}}}}}"])
        yield from (_line(row[1:]) for row in run)


def booktabs(
    title: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    left: Sequence[bool],
    results: int,
) -> str:
    """``table`` environments, with the title as their caption.

    The columns from the place ``results`` on are rounded alike.
    """
    wide = len(columns) > MOST_COLUMNS
    first, size = (1, r"\scriptsize\setlength{\tabcolsep}{3pt}") if wide else (0, r"\small")
    alignment = "".join("l" if flush else "r" for flush in left[first:])
    forms = [
        _form(name, (row[i] for row in rows)) if i >= results else ""
        for i, name in enumerate(columns)
    ]
    lines = []
    for start in range(0, max(len(rows), 1), MOST_ROWS):
        part = [list(map(_entry, row, forms)) for row in rows[start : start + MOST_ROWS]]
        lines += [
            r"\begin{table}",
            rf"\centering{size}",
            rf"\caption{{{'Continued' if start else escaped(title)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _line(_heading(name, columns) for name in columns[first:]),
            r"\midrule",
            *(_headed(part) if wide else map(_line, part)),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines)
