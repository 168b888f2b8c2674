"""Curves with known 50% points, on random grids as people type them, for measuring coverage."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr

SHAPES = {
    "probit": ndtr,
    "logistic": lambda u: expit(1.6 * u),
    "lopsided": lambda u: np.exp(-np.exp(-np.clip(1.15 * u, -30, 30))),
    "lopsided, mirrored": lambda u: -np.expm1(-np.exp(np.clip(1.15 * u, -30, 30))),
    "sudden start": lambda u: -np.expm1(-0.8 * np.maximum(u, 0)),
    "straight ramp": lambda u: np.clip(0.4 * u, 0, 1),
    "heavy tails": lambda u: 0.5 + u / np.sqrt(1.6 + u * u) / 2,
    "levels off at 0.8": lambda u: 0.8 * ndtr(1.3 * u),
}
MIDDLES = {name: brentq(lambda u, f=f: f(u) - 0.5, -5, 5) for name, f in SHAPES.items()}
TRIALS = (10, 30, 100, 1000, 10_000)


@dataclass(frozen=True)
class Grid:
    """``classes`` name what kind of grid it is; ``scale`` is about one probit, in units of x."""

    x: np.ndarray
    truth: float
    scale: float
    shape: str
    sign: int
    trials: int
    classes: tuple[str, ...]

    def chances(self, moved=0.0):
        u = self.sign * (self.x - self.truth - moved) / self.scale
        return SHAPES[self.shape](u + MIDDLES[self.shape])


def random_grid(rng):
    points, start = int(rng.choice([2, 3, 4, 5, 6, 8, 10, 15, 20])), rng.choice([0, 1, 2, 5, 20])
    spacing = str(rng.choice(["even", "uneven, unsorted", "geometric"]))
    if spacing == "geometric":
        x = np.geomspace(10, 10 * rng.choice([4, 10, 30]), points)
    else:
        steps = np.ones(points) if spacing == "even" else rng.choice([0.5, 1, 2, 4], points)
        x = 10 * (start + np.cumsum(steps) - steps[0])
    at_edge = rng.random() < 0.3
    gap = rng.choice([0, points - 2]) if at_edge else rng.integers(points - 1)
    step = x[gap + 1] - x[gap]
    share = rng.random() * (0.2 if at_edge else 1)
    truth = x[gap] + step * (1 - share if gap else share)
    steepness = np.exp(rng.uniform(np.log(0.1), np.log(10)))  # probits from point to point
    shape, sign = str(rng.choice(list(SHAPES))), int(rng.choice([1, -1]))
    trials = int(rng.choice(TRIALS))
    slope = "flat" if steepness < 0.5 else "moderate" if steepness < 2 else "steep"
    classes = (
        f"shape: {shape}",
        f"trials: {trials:,}",
        f"points: {'2 or 3' if points < 4 else '4 to 8' if points < 10 else '10 to 20'}",
        f"slope: {slope}",
        f"spacing: {spacing}",
        f"direction: {'rising' if sign > 0 else 'falling'}",
        *["crossing at an edge"] * at_edge,
        *["steep, with 10,000 trials"] * bool(slope == "steep" and trials == 10_000),
    )
    x = rng.permutation(x) if "unsorted" in spacing else x
    return Grid(x, truth, step / steepness, shape, sign, trials, classes)
