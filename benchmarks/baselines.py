"""The baselines against plain NumPy, and the measurements that they need."""

import sys
from pathlib import Path

import numpy as np
from timing import row, seconds

from wl1lab import solvers

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import textbook


def _speed(name, scale, problems):
    """Milliseconds, and how many times as long NumPy takes."""
    ours = plain = 0.0
    for seed in range(problems):
        A, y, _, support = textbook.draw(seed, 400 * scale, 40 * scale, 160 * scale)
        options = textbook.told(name, support, 0.0)
        ours += seconds(getattr(solvers, name), A, y, **options)
        plain += seconds(textbook.run, name, A, y, **options)
    return f"{float(f'{1e3 * ours / problems:.3g}'):,g}", f"{plain / ours:.1f}x"


def _half_point(name, signs, trials):
    """By a staircase, which steps m down after a recovery and up after a failure."""
    m, visited = 130, []
    for seed in range(trials + 20):
        A, y, x, support = textbook.draw(seed, 400, 40, m, signs=signs)
        found = getattr(solvers, name)(A, y, **textbook.told(name, support, 0.0)).x
        stride = 4 if seed < 20 else 2
        m += -stride if np.linalg.norm(found - x) <= 1e-4 * np.linalg.norm(x) else stride
        visited.append(m)
    return f"{np.mean(visited[20:]):.0f}"


def baselines():
    row("Method", "m, Gaussian", "m, ±1", "ms", "NumPy", "ms at 10x", "NumPy", header=True)
    for name in (*textbook.METHODS, "vamp"):
        slow = name in ("irls", "sbl", "vamp")
        _speed(name, 1, 1)
        points = [
            "" if name == "oracle" else _half_point(name, signs, 150 if slow else 400)
            for signs in (False, True)
        ]
        row(f"`{name}`", *points, *_speed(name, 1, 30), *_speed(name, 10, 1 if slow else 2))
