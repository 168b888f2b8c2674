"""A table's headings and values as LaTeX, for the booktabs package."""

import re
from collections.abc import Sequence
from math import isinf, isnan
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
    "predicted_error_db": "predicted (dB)",
    "mean_difference": "mean",
    "mean_low": "low",
    "mean_high": "high",
    "gaussian_threshold": "threshold",
    "p_value": "$p$",
    "p_adjusted": "adjusted $p$",
}
MOST_ROWS = 40  # A float cannot break across pages, so a longer table is continued in another.
MOST_COLUMNS = 9  # A wider table is set smaller and tighter.


def escaped(text: str) -> str:
    """Text that prints as it reads, on one line."""
    plain = " ".join(text.split()).translate(str.maketrans(SPECIAL))
    return re.sub("-(?=-)", "-{}", plain)


def _entry(value: Any) -> str:
    if isinstance(value, str | bool):
        return escaped(str(value))
    if isnan(value):
        return "--"
    if isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    digits, _, power = shown(value).partition("e")
    return rf"${digits} \times 10^{{{int(power)}}}$" if power else f"${digits}$"


def _heading(name: str, columns: Sequence[str]) -> str:
    """A statistic that follows its measure's column does not repeat the measure's name."""
    measure, _, statistic = name.rpartition("_")
    if measure in columns and statistic in ("low", "high", "mean"):
        return statistic
    return HEADINGS.get(name) or escaped(name.replace("_", " "))


def booktabs(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], left: Sequence[bool]
) -> str:
    """``table`` environments, with the title as their caption."""
    headings = [_heading(name, columns) for name in columns]
    head, *body = (" & ".join(row) + r" \\" for row in (headings, *(map(_entry, r) for r in rows)))
    alignment = "".join("l" if flush else "r" for flush in left)
    size = r"\scriptsize\setlength{\tabcolsep}{2pt}" if len(columns) > MOST_COLUMNS else ""
    lines = []
    for start in range(0, max(len(body), 1), MOST_ROWS):
        lines += [
            r"\begin{table}",
            rf"\centering{size}",
            rf"\caption{{{'Continued' if start else escaped(title)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            head,
            r"\midrule",
            *body[start : start + MOST_ROWS],
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines)
