"""What a call of a MATLAB function costs, beyond the function's own time."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from timing import row

from wl1lab.pipeline.user.inputs import Inputs


def _cpu_seconds():
    octaves = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(octave.cpu_times()[:2]) for octave in octaves)


def _milliseconds(call, count):
    start = _cpu_seconds()
    for _ in range(count):
        call()
    return 1000 * (_cpu_seconds() - start) / count


def matlab():
    Path("idle.m").write_text("function x = idle(A, y)\nx = zeros(columns(A), 1);\n")
    function = Inputs().add_function("idle.m", 2, "name")
    print(f"Starting: {_milliseconds(function.prepare, 1):.0f} ms of CPU\n")
    from oct2py import octave

    row("m × n", "wl1lab, ms of CPU", "oct2py's `feval`, ms of CPU", header=True)  # noqa: RUF001
    for m, n, count in ((20, 50, 150), (200, 400, 100), (1000, 4000, 4)):
        A, y = np.random.default_rng(0).standard_normal((n, m)).T, np.ones(m)
        calls = partial(function.call, (A, y), {}, 0), partial(octave.feval, "idle", A, y)
        times = [[_milliseconds(call, count) for call in calls] for _ in range(3)]
        row(f"{m} × {n}", *(f"{best:.1f}" for best in np.min(times, axis=0)))  # noqa: RUF001
