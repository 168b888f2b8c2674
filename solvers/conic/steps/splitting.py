"""The method for any problem, by one product with A and one with its adjoint in each step.

It is Chambolle and Pock's primal-dual method, which for orthogonal rows is Douglas and Rachford's.
Steps are reflected and drawn towards an anchor (Halpern's iteration). The anchor moves whenever the
steps have shrunk enough, and the primal and dual step sizes are then balanced anew.
With blocks or complex entries the step is smooth near its end, where extrapolation takes over.
"""

import itertools
from collections.abc import Generator, Iterator
from dataclasses import replace
from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np

from ...arrays import Numbers
from ...operators import Operator, random_entries, real_view
from ..problem import Problem, dot, length
from .following import following

LANCZOS, SAFETY = 24, 1.05  # steps towards ||A||^2, and the factor on what they find
SUFFICIENT, NECESSARY, LONGEST = (
    0.2,
    0.8,
    0.36,
)  # Restart at these shares of a move, or of all steps.
SHORTEST = 8  # steps between restarts
EARLIEST, SETTLED = 40, 1e-2  # Extrapolation starts after so many steps, and below this error.
DEPTH, RIDGE = 10, 1e-10  # the steps that it combines, and the guard on their Gram matrix
BALANCE = 0.33  # its steps' balance, of ||x|| / ||u||
WINDOW, PROGRESS = 100, 0.5  # It goes on while so many steps lower the error to this share,
OVERTIME = 0.05  # or, once the steps are used up, to this one.
WILD = 1e4  # It ends if a change grows by this factor.
MIXABLE = 2**20  # real numbers in x and u; its history then takes 168 MB


class Iterate(NamedTuple):
    """``error`` is about that of a certificate, after so many ``steps``."""

    x: Numbers
    dual: Numbers
    error: float
    steps: int


def squared_norm(A: Operator) -> float:
    """``||A||^2`` for orthogonal rows, and else a little more, by Lanczos's method."""
    if A.tight:
        return A.tight
    vector = random_entries(np.random.default_rng(0), A.shape[:1], A.is_complex)
    vector, earlier, size = vector / length(vector), 0 * vector, 0.0
    matrix = np.zeros((LANCZOS + 1, LANCZOS + 1))
    for k in range(LANCZOS):
        image = A.forward(A.adjoint(vector))
        matrix[k, k] = dot(vector, image)
        image -= matrix[k, k] * vector + size * earlier
        if (size := length(image)) <= 1e-10 * matrix[0, 0]:
            break
        matrix[k + 1, k], earlier, vector = size, vector, image / size
    return SAFETY * float(np.linalg.eigvalsh(matrix[:-1, :-1])[-1]) or 1.0


def _dual_step(p: Problem, trial: Numbers, step: float) -> Numbers:
    """The proximal map of the conjugate of the misfit's cost."""
    if p.radius:
        return trial * max(1 - step * p.radius / (length(trial) or 1.0), 0.0)
    if p.ratio:
        return trial / max(p.ratio * length(trial), 1.0)
    return trial / (1 + step * p.penalty) if p.penalty else trial


class _Map:
    """One step on a ``state``: the trial points of x and u in a real vector, each in its unit."""

    def __init__(self, p: Problem, bound: float, balance: float, start: Iterate) -> None:
        self.problem, self.unit = p, balance
        self.primal, self.dual = balance / sqrt(bound), 1 / (balance * sqrt(bound))
        self.cuts, x, dual, n = self.primal * p.weights, start.x, start.dual, p.blocks.n
        parts = x + self.primal * p.A.adjoint(dual), balance * (dual + self.dual * p.A.forward(x))
        state = np.ascontiguousarray(np.concatenate(parts))
        change = np.empty_like(state)
        self.state, self.change = real_view(state).ravel(), real_view(change).ravel()
        self._parts = state[:n], state[n:], change[:n], change[n:]

    def step(self) -> tuple[Numbers, Numbers, float, float]:
        """Write the state's ``change``. Return x, u, their error, and the length of the change."""
        p, (ahead, behind, forth, back) = self.problem, self._parts
        x = p.shrunk(ahead, self.cuts)
        image = p.A.forward(x)
        dual = _dual_step(p, behind / self.unit + self.dual * (p.y - 2 * image), self.dual)
        np.subtract(x, ahead, out=forth)
        forth += p.A.adjoint(self.primal * dual)
        np.subtract(self.unit * (dual + self.dual * image), behind, out=back)
        first, second = length(forth), length(back)
        error = max(first / (self.primal * sqrt(len(dual))), second / (self.dual * self.unit))
        return x, dual, error, hypot(first, second)


def _anchored(steps: _Map, start: Iterate, goal: float, most: int) -> Iterate:
    """Halpern's iteration, until it is time to move the anchor."""
    state, change, anchor, first, last = steps.state, steps.change, steps.state.copy(), inf, inf
    for count in range(1, most - start.steps + 1):
        x, dual, error, move = steps.step()
        first = move if count == 1 else first
        stalled = last < move <= NECESSARY * first or count >= LONGEST * (start.steps + count)
        if error <= goal or (count >= SHORTEST and (move <= SUFFICIENT * first or stalled)):
            break
        last = move
        change *= 2
        state += change
        state -= anchor
        state *= count / (count + 1)
        state += anchor
    return Iterate(x, dual, error, start.steps + count)


def _mixed(steps: _Map, best: Iterate, goal: float, most: int) -> Generator[Iterate, None, Iterate]:
    """Anderson's extrapolation, while it gains. Yield and return the best iterate so far."""
    state, change, first, mark = steps.state, steps.change, best.steps, best.error
    changes, images = np.zeros((DEPTH, len(state))), np.zeros((DEPTH, len(state)))
    gram, ones, least = np.zeros((DEPTH, DEPTH)), np.ones(DEPTH), inf
    for count in itertools.count():
        x, dual, error, move = steps.step()
        best = Iterate(*((x, dual, error) if error < best.error else best[:3]), first + count + 1)
        if error <= goal or not 0 < move < WILD * (least := min(least, move)):
            break
        if count % WINDOW == WINDOW - 1:
            if best.error >= (PROGRESS if best.steps < most else OVERTIME) * mark:
                break
            mark = best.error
            yield best
        place, held = count % DEPTH, min(count + 1, DEPTH)
        changes[place] = change
        np.add(state, change, out=images[place])
        gram[place, :held] = gram[:held, place] = changes[:held] @ change
        gram[place, place] *= 1 + RIDGE
        shares = np.linalg.solve(gram[:held, :held], ones[:held])
        np.matmul(shares / shares.sum(), images[:held], out=state)
    yield best
    return best


def iterates(p: Problem, x: Numbers, dual: Numbers, goal: float, most: int) -> Iterator[Iterate]:
    """Yield an iterate at each restart, as soon as the error is below ``goal``, and at the end."""
    (m, n), bound = p.A.shape, squared_norm(p.A)
    p = replace(p, A=following(p.A))
    balance = 1 / (length(dual) or sqrt(m)) if not p.penalty else min(1 / sqrt(m) + p.penalty, 1.0)
    balance *= sqrt(m / n) if not dual.any() else 1.0
    now = Iterate(x, dual, inf, 0)
    mixing = inf if p.scalar or (m + n) * p.width > MIXABLE else EARLIEST
    while now.steps < most and now.error > 0:
        earlier, now = now, _anchored(_Map(p, bound, balance, now), now, goal, most)
        yield now
        goal = min(goal, now.error / 2)
        moved, turned = length(now.x - earlier.x), length(now.dual - earlier.dual)
        if moved > 0 and turned > 0:
            balance = sqrt(balance * min(max(moved / turned, balance / 100), balance * 100))
        if (
            mixing <= now.steps < most
            and 0 < now.error < SETTLED
            and now.x.any()
            and now.dual.any()
        ):
            steps = _Map(p, bound, BALANCE * length(now.x) / length(now.dual), now)
            now = yield from _mixed(steps, now, goal, most)
            goal, mixing = min(goal, now.error / 2), 2 * now.steps
