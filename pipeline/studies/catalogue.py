"""Running the built-in studies, and writing their figures, claims and report."""

from __future__ import annotations  # So that naming a lazy export does not import it.

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wl1lab import analysis
from wl1lab.analysis import internal

from ..store.reader import open_store
from ..sweeps.sweep import Sweep
from ..validation import choice, load

SWEEPS = Path(__file__).parent
NAMES = (
    *(f"zhang-fig{number}" for number in (1, 2, 4, 6, 7)),
    *("stojnic-fig3", "stojnic-fig5", "stojnic-section4"),
    *("universality", "candes-reweighted", "optimal-weights"),
    *("maps", "complex-and-blocks"),
    *("support-accuracy", "error-against-snr", "error-against-penalty", "tuning"),
    "worth-of-a-prior",
)
QUICK_SHARE = 10  # A quick run has a tenth of the seeds.


def study_names(given: Iterable[str]) -> list[str]:
    """The studies named, or all."""
    return list(dict.fromkeys(choice(name, NAMES, "study", "study") for name in given)) or list(
        NAMES
    )


def full_seeds(name: str) -> int:
    return int(load(SWEEPS / f"{name}.toml")["seeds"])


def study_sweep(name: str, *, quick: bool, **overrides: Any) -> Sweep:
    """A quick run has the first seeds of the full one, which can therefore extend its store."""
    seeds = full_seeds(name) // (QUICK_SHARE if quick else 1)
    return Sweep.from_file(SWEEPS / f"{name}.toml", **{"seeds": seeds} | overrides)


def draw(name: str, folder: Path) -> internal.Rendered:
    """Write the figures of a study whose store is in ``folder``, and judge its claims."""
    study, data = internal.STUDIES[name], open_store(folder / f"{name}.zarr")
    seeds, full = data.sizes["seed"], full_seeds(name)
    size = (
        f"{seeds} trials a cell" if seeds >= full else f"QUICK RUN: {seeds} of {full} trials a cell"
    )
    section = internal.tabulated(f"{name}.zarr", data)
    section.description = study.description
    section.findings = [claim.judge(data) for claim in study.claims]
    section.tables += study.tables(data)
    for stem, figure in study.figures(data).items():
        figure.suptitle(f"{analysis.definition(data)['title']} ({size})", fontsize=11)
        internal.settle(figure)
        png, _ = analysis.save_figure(figure, folder / (stem or name))
        section.images[stem or name] = png.read_bytes()
    return section.rendered()


def present(sections: dict[str, internal.Rendered], folder: Path) -> None:
    """Write ``claims.json`` and ``report.html``."""
    short = [name for name in sections if sections[name].seeds < full_seeds(name)]
    warning = f"This is a quick run, with fewer trials than the full size: {', '.join(short)}."
    title = "wl1lab: the studies and their claims"
    internal.write_report(
        folder / "report.html", title, list(sections.values()), warning * bool(short)
    )
    claims = [
        {"study": name, **asdict(finding), "quick": name in short}
        for name, section in sections.items()
        for finding in section.findings
    ]
    (folder / "claims.json").write_text(json.dumps(claims, indent=1) + "\n")
