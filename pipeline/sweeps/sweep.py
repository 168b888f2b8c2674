"""A sweep: which trials to run, checked and resolved before any worker starts."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any, Self

from .. import limits
from ..errors import SweepError
from ..problems.kinds import KINDS
from ..trials.definition import Definition
from ..trials.options import BACKENDS
from ..trials.scores.criteria import AUTO
from ..trials.toys import unusual_toys
from ..trials.trial import Setting, Trial
from ..user.inputs import Inputs
from ..validation import (
    COUNT,
    NATURAL,
    POSITIVE,
    REQUIRED,
    TEXT,
    canonical,
    checked,
    choice,
    keyed,
    load,
    read,
)
from .feasibility import refuse_infeasible, refuse_unsupported
from .grid import resolve_grid
from .roster import Roster
from .scores import refuse_inapplicable, resolve_criterion, resolve_extra_criteria, resolve_measures

KEYS = {
    "title": (TEXT, ""),
    "seeds": (COUNT, None),
    "first_seed": (NATURAL, 0),
    "problem": (Any, REQUIRED),
    "algorithm": (Any, REQUIRED),
    "criterion": (Any, AUTO),
    "extra_criteria": (Any, []),
    "measures": (Any, []),
    "eta_supports": (Any, []),
    "backend": (BACKENDS, "native"),
    "time_limit": (POSITIVE, 3600.0),
}


class Sweep:
    """The trials of every algorithm, in every cell, for every seed.

    The keywords are those of a sweep file. From Python, an algorithm, a problem's kind, a criterion
    or a measure may also be a function, and a matrix or the signals an array.

    Parameters
    ----------
    problem : dict or list of dict
        The problem's keys, of which ``n``, ``k`` and ``m`` are required. Each may be a list or a
        rule, and every combination is a cell. Others are ``kind``, ``noise_std``, ``matrix``,
        ``amplitudes``, ``amplitude``, ``signals``, ``known``, ``known_fraction``, ``wrong``,
        ``hidden``, ``known_weight``, ``groups``, ``cells``, ``scaling``, ``snr_db``, ``delta``,
        ``rho``, ``tail``, ``basis``, ``shape``, ``same_matrix``, ``same_signal``, ``complex``,
        ``block`` and ``vectors``.
    algorithm : str, function, dict or list of these
        A dictionary has the ``name``, perhaps a ``label``, and options. A list of values is swept.
    seeds : int
        The trials in each cell. An adaptive sweep needs none.
    first_seed : int, default 0
        For an independent repeat.
    criterion : str, function or dict, default "auto"
        What ``recovered`` means.
    extra_criteria : list, optional
        Further verdicts, stored as ``recovered_<name>``.
    measures : list, optional
        Further numbers to store, each under its function's name.
    eta_supports : list of str, optional
        Further meanings of eta: ``"signal"``, ``"first_residual"`` or ``"last_residual"``.
    backend : {"native", "cvxpy"}, default "native"
        The convex solver.
    time_limit : float, default 3600
        Seconds for one trial.
    title : str, optional
        For reports.
    folder : path, default "."
        Where files are looked for.

    Attributes
    ----------
    cells : list of dict
        Each cell's resolved values.
    left_out : int
        How many cells of a ``delta`` or ``rho`` grid were impossible.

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
        grid = resolve_grid(given["problem"], inputs)
        self.cells, self.searches, self.adaptive = grid.cells, grid.searches, bool(grid.searches)
        self.left_out = grid.left_out
        if given["seeds"] is None and not self.adaptive:
            raise SweepError("sweep: seeds is missing; add seeds = 200 above the first table")
        self.seeds: int = given["seeds"] or 0
        criterion = resolve_criterion(given["criterion"], grid, inputs)
        roster = Roster(given["algorithm"], grid, inputs)
        self.definition = Definition(
            self.cells[0].kind,
            tuple(roster.algorithms.values()),
            criterion,
            resolve_extra_criteria(given["extra_criteria"], grid, inputs),
            resolve_measures(given["measures"], given["eta_supports"], grid, inputs),
            given["first_seed"],
            given["backend"],
            inputs,
            unusual_toys(roster.kind, self.cells),
        )
        refuse_inapplicable(self.definition, roster)
        refuse_unsupported(self.definition, roster.curves)
        limits.at_most(limits.TRIALS, self.trials, "trials", "split the sweep")

    @classmethod
    def from_file(cls, path: str | PathLike[str], **overrides: Any) -> Self:
        """Read a sweep file.

        Parameters
        ----------
        path
            The TOML file. Other files that it names are looked for beside it.
        **overrides
            Replacements for its top-level keys, such as ``seeds``.

        Returns
        -------
        Sweep
            Checked and resolved.
        """
        file = Path(path)
        table = load(file)
        try:
            return cls(folder=file.parent, **keyed(table, KEYS, "sweep") | overrides)
        except SweepError as error:
            raise SweepError(f"{file}: {error}") from None

    @property
    def labels(self) -> list[str]:
        """The algorithms' names in the store."""
        return [algorithm.label for algorithm in self.definition.algorithms]

    @property
    def trials(self) -> int:
        """How many trials it has; for an adaptive sweep, the most it may have."""
        budget = sum(search.rule.budget for search in self.searches)
        return len(self.labels) * (budget or self.seeds * len(self.cells))

    @property
    def omission(self) -> str:
        """In words, the cells that were left out; "" if none was."""
        cells = "1 impossible cell" if self.left_out == 1 else f"{self.left_out:,} impossible cells"
        return f"{cells} left out" if self.left_out else ""

    def refuse_oversize(self) -> None:
        """Call before drawing any matrix. A prediction draws none, so it has no such limit."""
        refuse_infeasible(self.definition, self.cells)

    def trial(self, algorithm: str, cell: int, seed: int) -> Trial:
        """Run one trial here and now.

        Parameters
        ----------
        algorithm
            One of the `labels`.
        cell
            An index into `cells`.
        seed
            The trial's seed.

        Returns
        -------
        Trial
            The instance, the estimate, and what a store would keep.
        """
        if self.adaptive:
            raise SweepError(
                "an adaptive sweep has no fixed cells; use run_trial with values of m and k"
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
        sizes = f"{len(self.labels)} algorithms x {len(self.cells)} cells x {seeds} seeds"
        return f"<Sweep: {sizes}{f'; {self.omission}' if self.left_out else ''}>"


def run_trial(
    algorithm: Any,
    n: int | None,
    k: int | None,
    m: int | None,
    seed: int,
    *,
    criterion: Any = AUTO,
    **problem: Any,
) -> Trial:
    """Run one trial, on the instance that a sweep draws for the same values.

    It can be submitted to Dask.

    Parameters
    ----------
    algorithm
        A name, a function, or a dictionary with the name and options.
    n
        The number of unknowns, or None where ``shape`` gives it.
    k
        The number of nonzeros, or None where the problem implies it.
    m
        The number of measurements, or None where ``delta`` gives it.
    seed
        The trial's seed.
    criterion
        What recovery means, as in `Sweep`.
    **problem
        Any other problem keys.

    Returns
    -------
    Trial
        The instance, the estimate, and what a store would keep.

    Examples
    --------
    >>> trial = run_trial("lasso", 512, 10, 250, seed=0, noise_std=0.5)
    >>> trial.recovered, int((trial.estimate != 0).sum())
    (True, 10)
    """
    kind = KINDS.get(canonical(str(problem.get("kind"))))
    given = {"n": n, "k": None if kind and kind.k_from else k, "m": m}
    sizes = {name: size for name, size in given.items() if size is not None}
    sweep = Sweep(seeds=1, problem=problem | sizes, algorithm=algorithm, criterion=criterion)
    if sweep.trials != 1:
        raise SweepError("run_trial takes single values; for lists, use a Sweep")
    if k not in (None, sweep.cells[0].k):
        raise SweepError(f"k={k}, but this problem implies {sweep.cells[0].k}; give k=None")
    return sweep.trial(sweep.labels[0], 0, seed)
