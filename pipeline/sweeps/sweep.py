"""A sweep: which trials to run, checked and resolved before any worker starts."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from .. import limits
from ..errors import SweepError
from ..trials.cells import Cell
from ..trials.criteria import CRITERIA, ETA_SUPPORTS
from ..trials.definition import Definition
from ..trials.trial import Setting, Trial
from ..user.inputs import Inputs
from ..validation import (
    COUNT,
    NATURAL,
    POSITIVE,
    REQUIRED,
    TEXT,
    checked,
    choice,
    keyed,
    listed,
    load,
    peek,
    read,
)
from .grid import resolve_cells
from .grid_rules import Adaptive
from .roster import BACKENDS, resolve_algorithms

KEYS = {
    "title": (TEXT, ""),
    "seeds": (COUNT, None),
    "first_seed": (NATURAL, 0),
    "problem": (Any, REQUIRED),
    "algorithm": (Any, REQUIRED),
    "criterion": (Any, "auto"),
    "extra_criteria": (Any, []),
    "eta_supports": (Any, []),
    "backend": (BACKENDS, "native"),
    "time_limit": (POSITIVE, 3600.0),
}


def _criterion(value: Any, names: tuple[str, ...], place: str) -> dict[str, Any]:
    table = value if isinstance(value, Mapping) else {"name": value}
    name = choice(peek(table, "name"), names, place, "criterion")
    defaults = CRITERIA[name][1] if name in CRITERIA else {}
    fields = {key: (POSITIVE, default or REQUIRED) for key, default in defaults.items()}
    return read(table, {"name": (names, REQUIRED), **fields}, place)


class Sweep:
    """The trials of every algorithm, in every cell, for every seed.

    The keywords are those of a sweep file. From Python, an algorithm or a problem's kind may also
    be a function, and a matrix or the signals an array. Files are looked for in ``folder``.

    Examples
    --------
    >>> sweep = Sweep(seeds=50, problem={"n": 100, "k": 10, "m": [30, 40]}, algorithm="omp")
    >>> sweep
    <Sweep: 1 algorithms x 2 cells x 50 seeds>
    >>> sweep.trial("omp", cell=1, seed=7).instance.A.shape
    (40, 100)
    """

    def __init__(self, *, folder: str | PathLike[str] = ".", **keys: Any) -> None:
        given, inputs = read(keys, KEYS, "sweep"), Inputs(Path(folder))
        self.title: str = given["title"]
        self.time_limit: float = given["time_limit"]
        self.cells: list[Cell] = resolve_cells(given["problem"], inputs)
        self.adaptive = isinstance(self.cells[0]["m"], Adaptive)
        if given["seeds"] is None and not self.adaptive:
            raise SweepError("sweep: seeds is missing; add seeds = 200 above the first table")
        self.seeds: int = given["seeds"] or 0
        extra = [
            _criterion(item, tuple(CRITERIA), "extra_criteria")
            for item in (
                listed(given["extra_criteria"], "extra_criteria") if given["extra_criteria"] else ()
            )
        ]
        if len({criterion["name"] for criterion in extra}) < len(extra):
            raise SweepError("extra_criteria: each criterion may be named once")
        supports = listed(given["eta_supports"], "eta_supports") if given["eta_supports"] else []
        self.definition = Definition(
            self.cells[0]["kind"],
            resolve_algorithms(given["algorithm"], self.cells, inputs),
            _criterion(given["criterion"], ("auto", *CRITERIA), "criterion"),
            tuple(sorted(extra, key=lambda criterion: criterion["name"])),
            tuple(sorted({choice(name, ETA_SUPPORTS, "eta_supports") for name in supports})),
            given["first_seed"],
            given["backend"],
            inputs.items,
        )
        limits.at_most(limits.TRIALS, self.trials, "trials", "split the sweep")

    @classmethod
    def from_file(cls, path: str | PathLike[str], **overrides: Any) -> Self:
        """Read a TOML file. ``overrides`` replace its top-level keys, such as ``seeds``."""
        file = Path(path)
        table = load(file)
        try:
            return cls(folder=file.parent, **keyed(table, KEYS, "sweep") | overrides)
        except SweepError as error:
            raise SweepError(f"{file}: {error}") from None

    @property
    def labels(self) -> list[str]:
        return [algorithm.label for algorithm in self.definition.algorithms]

    @property
    def trials(self) -> int:
        """How many trials it has; for an adaptive sweep, the most it may have."""
        each = (cell["m"].budget if self.adaptive else self.seeds for cell in self.cells)
        return len(self.labels) * sum(each)

    def refuse_oversize(self) -> None:
        """Call before drawing any matrix. A prediction draws none, so it has no such limit."""
        shapes = [(c["m"].high if self.adaptive else c["m"], c["n"]) for c in self.cells]
        m, n = max(shapes, key=lambda shape: shape[0] * shape[1])
        what = f"entries of a {m} x {n} matrix"
        limits.at_most(limits.MATRIX_ENTRIES, m * n, what, "lower problem.n or problem.m")

    def trial(self, algorithm: str, cell: int, seed: int) -> Trial:
        """Run one trial here and now. ``cell`` indexes `cells`."""
        if self.adaptive:
            raise SweepError(
                "an adaptive sweep has no fixed cells; use run_trial with a value of m"
            )
        label = (
            algorithm if algorithm in self.labels else choice(algorithm, self.labels, "algorithm")
        )
        self.refuse_oversize()
        chosen = self.definition.algorithms[self.labels.index(label)]
        setting = Setting(self.definition, chosen, self.cells[cell])
        return setting.run(checked(NATURAL, seed, "seed"))

    def __repr__(self) -> str:
        seeds = "adaptive" if self.adaptive else self.seeds
        return f"<Sweep: {len(self.labels)} algorithms x {len(self.cells)} cells x {seeds} seeds>"


def run_trial(
    algorithm: Any,
    n: int,
    k: int | None,
    m: int,
    seed: int,
    *,
    criterion: Any = "auto",
    **problem: Any,
) -> Trial:
    """Run one trial, and return its instance, estimate and record. It can be submitted to Dask.

    ``algorithm`` is a name, a function or a table with options; ``problem`` holds any other problem
    keys. The instance is the one that a sweep draws for the same values. ``k`` is None where the
    problem implies it.

    Examples
    --------
    >>> trial = run_trial("lasso", 512, 10, 250, seed=0, noise_std=0.5)
    >>> trial.recovered, int((trial.estimate != 0).sum())
    (True, 10)
    """
    sizes = {"n": n, "m": m} | ({} if k is None or problem.get("kind") == "spectrum" else {"k": k})
    sweep = Sweep(seeds=1, problem=problem | sizes, algorithm=algorithm, criterion=criterion)
    if sweep.trials != 1:
        raise SweepError("run_trial takes single values; for lists, use a Sweep")
    return sweep.trial(sweep.labels[0], 0, seed)
