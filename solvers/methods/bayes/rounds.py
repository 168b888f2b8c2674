"""Runs of VAMP from several starts, and the choice among them. Here ``||y||`` is 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints, Numbers
from ...kernels.posterior import MEAN, VARIANCE, denoise
from .channels import FEW_ROWS, LEAST_RIDGE, Channel, squared

LEAST_KEPT, MOST_KEPT = 0.1, 0.5  # the share of the old message that a round keeps
PROGRESS = 0.97  # A run's patience is renewed when its misfit falls to this share of the least.
SETTLED = 1e-5  # A squared change of this share of the estimated error ends a run.
DIVERGED = 1e4  # So does this misfit.
GREATEST_RIDGE, TINY = 1e4, 1e-60  # They keep quotients finite once the estimate is sure.
FIRST_FIT, NEXT_FIT = 1e-3, 3e-2  # the misfit, and then its share, at which an exact fit is tried
EXACT = 1e-22  # the squared residual of an exact fit
UNRESOLVED = 1e-9  # An entry of an exact fit that is this small is zero.
MARGIN = 3.0  # See `_beats`.
DENSER = 2.5  # A run with this many times the nonzeros of `NORMAL` has taken noise for signal.
BREAKTHROUGH = 0.03  # Such a run, or a guess, counts only if it lowers the misfit to this share.
SPARE, LEAN = 0.25, 0.05  # See `_exact_fit`: for early fits up to `FEW_ROWS`, and among more.
NEARLY, LIKELY = 0.3, 0.4  # Guesses help below this misfit, or where nonzeros are this likely.
DOUBTFUL, RISK, SURE = (0.1, 0.9), 3.0, 0.999  # See `_guesses`.


class Start(NamedTuple):
    """A prior to learn from, whose ``slab`` has a mean square of 1. See `denoise`."""

    slab: tuple[tuple[float, ...], ...]
    load: float  # nonzeros for each measurement
    noise: float  # its share of ||y||^2
    pace: float
    patience: int  # rounds
    caution: float = 0.2  # how much more a round keeps after each rise of the misfit
    guessed: tuple[int, ...] = ()


NORMAL = Start(((1.0,), (0.0,), (1.0,)), 0.4, 0.15, 0.5, 20)
NOISELESS = NORMAL._replace(noise=0.0, patience=60)  # Learning that there is none costs rows.
TWO_POINTS = Start(((0.5, 0.5), (1.0, -1.0), (0.02, 0.02)), 0.33, 1e-4, 0.2, 20)
TWO_SIDES = Start(((0.5, 0.5), (0.8, -0.8), (0.36, 0.36)), 0.45, 1e-3, 1.0, 20)
THREE_SCALES = Start(((0.6, 0.3, 0.1), (0.0, 0.0, 0.0), (0.1, 0.8, 7.0)), 0.5, 1e-2, 1.0, 20)
QUIET = NORMAL._replace(noise=1e-3)


class Run(NamedTuple):
    """``misfit`` is ``||y - A message||^2``, and 0 for an exact fit.

    The message's error is all but independent of A, so the misfit is like that of fresh rows.
    """

    estimate: Floats
    chances: Floats
    misfit: float
    noise: float = 0.0


@dataclass(frozen=True)
class Task:
    """x has ``n`` rows, in equal blocks with these ``groups``, and ``y`` has ``m``."""

    channel: Channel
    y: Numbers
    n: int
    groups: Ints
    max_rounds: int

    @property
    def small(self) -> bool:
        """What is tried follows from the size and not the form of A, and so does the verdict."""
        return len(self.y) <= FEW_ROWS

    def signal(self, blocks: Floats) -> Numbers:
        """A view of real blocks as x."""
        return blocks.reshape(self.n, -1).view(self.y.dtype)

    def zeros(self) -> Floats:
        width = self.n // len(self.groups) * self.y.view(np.float64).shape[1]
        return np.zeros((len(self.groups), width))


def _exact_fit(task: Task, run: Run, spare: float) -> Run | None:
    """Least squares on the likeliest blocks, if it fits y with fewer nonzeros than A's rank.

    Beyond the expected nonzeros it takes a ``spare`` share of the columns that the rank allows.
    """
    blocks, rank = len(task.groups), task.channel.rank
    size, expected = task.n // blocks, run.chances.sum()
    most = blocks if rank == task.n < len(task.y) else (rank - 1) // size
    count = min(int(expected + 1 + spare * (most - expected)), most)
    if count < 1 or expected > 1.1 * most:
        return None
    chosen = np.argpartition(np.einsum("ij,ij->i", run.estimate, run.estimate), -count)[-count:]
    values, residual = task.channel.fit((size * chosen[:, None] + np.arange(size)).ravel())
    if not residual <= EXACT:
        return None
    estimate = task.zeros()
    estimate[chosen] = np.ascontiguousarray(values).view(np.float64).reshape(count, -1)
    return Run(estimate, 1.0 * (np.einsum("ij,ij->i", estimate, estimate) > UNRESOLVED**2), 0.0)


def _prior(task: Task, start: Start, variance: float) -> tuple[Ints, Floats, Floats]:
    """Groups, their densities and the slab, for x of this variance. The last group is guessed."""
    density, groups = min(start.load * len(task.y) / task.n, 0.9), task.groups.copy()
    densities, slab = np.full(groups.max() + 2, density), np.array(start.slab)
    groups[list(start.guessed)] = len(densities) - 1
    slab[MEAN] *= sqrt(variance / density)
    slab[VARIANCE] *= variance / density
    return groups, densities, slab


def _run(task: Task, start: Start) -> Run:
    """The last iterate if the run settles, and else that of least misfit.

    ``variance`` and ``noise`` are those of the message's error and of y's, for each real number.
    """
    channel, m, n = task.channel, len(task.y), task.n
    estimate, message, chances = task.zeros(), task.zeros(), np.zeros(len(task.groups))
    x, width = task.signal(message), message.size // n
    variance, noise = (1 - start.noise) / (n * width), start.noise / (m * width)
    groups, densities, slab = _prior(task, start, variance)
    best, latest, due = Run(task.zeros(), chances.copy(), inf), inf, FIRST_FIT
    waited, kept, spare = 0, 0.0, SPARE if task.small else LEAN
    for number in range(task.max_rounds + 1):
        variance = max(variance, noise / GREATEST_RIDGE, TINY)
        step, misfit, after, freedom = channel.regress(x, max(noise / variance, LEAST_RIDGE))
        if number:
            waited = 0 if misfit < PROGRESS * best.misfit else waited + 1
            kept = min(max(kept + start.caution * (misfit > latest), LEAST_KEPT), MOST_KEPT)
            if not waited:
                best = Run(estimate.copy(), chances.copy(), misfit + TINY, noise * m * width)
        if misfit < due:
            due = NEXT_FIT * misfit
            if exact := _exact_fit(task, Run(estimate, chances, misfit), spare):
                return exact
        if waited > start.patience or not EXACT < misfit < DIVERGED:
            break
        reach, latest, densities[-1] = n / freedom, misfit, SURE
        noise = after / (max(m - freedom, TINY) * width)
        spread = max((reach - 1) * variance, TINY)
        seen = (x + reach * step).view(np.float64).reshape(message.shape)
        fresh, error, change = denoise(
            seen, spread, groups, densities, slab, start.pace, kept, estimate, chances, message
        )
        variance = (kept * sqrt(variance) + (1 - kept) * sqrt(fresh)) ** 2
        if change < SETTLED * error:
            return Run(estimate, chances, misfit, noise * m * width)
    return best


def _guesses(runs: dict[Start, Run], m: int, count: int) -> Iterator[Start]:
    """Starts that take for nonzeros a few blocks that a stalled run left in doubt.

    By that run's posterior, all are right with a probability of ``exp(-RISK)``.
    """
    rng = np.random.default_rng(0)
    if runs[NOISELESS].misfit < NEARLY:
        start, chances = NOISELESS._replace(patience=20), runs[NOISELESS].chances
    elif (
        TWO_POINTS in runs and squared(chances := runs[TWO_POINTS].chances) > LIKELY * chances.sum()
    ):
        # The load sets the amplitude. Guesses matter near the threshold, whose load is about this.
        critical = 0.16 + 0.6 * m / len(chances)
        load = sqrt(critical * chances.sum() / m)
        start = TWO_POINTS._replace(load=load, pace=0.0, patience=12, caution=0.0)
    else:
        return
    (doubtful,) = ((chances > DOUBTFUL[0]) & (chances < DOUBTFUL[1])).nonzero()
    for _ in range(count if len(doubtful) else 0):
        order = rng.permutation(doubtful)
        guessed = tuple(order[np.cumsum(-np.log(chances[order])) <= RISK])
        load = start.load * rng.uniform(0.85, 1.15)
        yield start._replace(load=load, guessed=guessed)


def _beats(run: Run, best: Run, measurements: int) -> bool:
    """By more than chance, which grows with the part of the misfit that is no noise."""
    error = max(1 - best.noise / best.misfit, 0.0)
    return run.misfit < best.misfit * (1 - MARGIN * sqrt(error / measurements))


def infer(task: Task, restarts: int) -> Run:
    """The first exact fit, or else the best run of those that allow for noise."""
    others = (TWO_POINTS, TWO_SIDES) if task.zeros().shape[1] == 1 else ()
    starts, runs = (NOISELESS, NORMAL, *others, THREE_SCALES, QUIET), dict[Start, Run]()
    for start in starts[: 2 + restarts]:
        run = runs[start] = _run(task, start)
        if run.misfit and task.small:
            run = _exact_fit(task, run, 1.0) or run
        if not run.misfit:
            return run
    best, *rivals = list(runs.values())[1:]
    most = DENSER * (best.chances.sum() + 1)
    for run in rivals:
        trusted = run.chances.sum() <= most or run.misfit < BREAKTHROUGH * best.misfit
        if trusted and _beats(run, best, task.y.size):
            best = run
    if best.noise < best.misfit / 2 and task.small:
        for start in _guesses(runs, len(task.y), 2 + restarts - len(runs)):
            if (run := _run(task, start)).misfit < BREAKTHROUGH * best.misfit:
                return run
    return best
