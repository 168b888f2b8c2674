"""One self-contained HTML page, from sections that are rendered already."""

import base64
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from ..reading.wording import shown
from ..statistics.findings import Finding


@dataclass(frozen=True)
class Rendered:
    """A section without its data, so that a process with no large library can finish the page."""

    title: str
    seeds: int
    findings: list[Finding]
    html: str


@cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__, "")
    found = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    found.filters |= {"shown": shown, "base64": lambda data: base64.b64encode(data).decode()}
    return found


def write_report(path: Path, title: str, sections: list[Rendered], warning: str = "") -> None:
    """Everything from a store is escaped, and the page loads nothing from outside itself."""
    page = templates().get_template("page.html")
    path.write_text(page.render(title=title, warning=warning, sections=sections), encoding="utf-8")
