"""Timing commands, and printing Markdown rows."""

import subprocess
import sys
from dataclasses import dataclass
from time import perf_counter, sleep

import psutil

COMMAND = [sys.executable, "-P", "-m", "wl1lab"]


def row(*cells, header=False):
    print(f"| {' | '.join(map(str, cells))} |" + f"\n{'|---' * len(cells)}|" * header, flush=True)


@dataclass
class Cost:
    """Seconds, and the CPU time and peak memory of the process itself, without its workers."""

    wall: float
    cpu: float
    megabytes: float


def cost(*command, **options):
    start = perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, cpu, memory = psutil.Popen(list(map(str, command)), **quiet, **options), 0.0, 0
    while process.poll() is None:
        cpu, memory = sum(process.cpu_times()[:2]), max(memory, process.memory_info().rss)
        sleep(min(0.002 + (perf_counter() - start) / 200, 0.1))
    assert process.returncode == 0, command
    return Cost(perf_counter() - start, cpu, memory / 1e6)


def seconds(function, *arguments, **options):
    start = perf_counter()
    function(*arguments, **options)
    return perf_counter() - start
