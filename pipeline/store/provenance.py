"""What a store records of the software and the machine. It names no person, path or host."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

import wl1lab
from wl1lab import cluster

# Every worker loads the first ones, which tell their versions sooner than their metadata would.
LOADED, OTHERS = ("numpy", "scipy", "numba", "llvmlite"), ("cvxpy", "clarabel", "zarr")


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


@cache
def environment() -> dict[str, str]:
    import scipy.linalg  # noqa: F401  So that its BLAS is seen, though few solves load it.

    libraries = [item for item in threadpool_info() if item["user_api"] == "blas"]
    blas = {
        f"{b['internal_api']} {b['version']} {b.get('architecture', '')}".strip() for b in libraries
    }
    return {
        "python": platform.python_version(),
        "wl1lab": wl1lab.__version__,
        **{name: import_module(name).__version__ for name in LOADED},
        **{name: version(name) for name in OTHERS},
        "build": cluster.internal.build(),
        "blas": ", ".join(sorted(blas)),
        "cpu": _processor(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def differences(then: list[dict[str, str]], now: list[dict[str, str]]) -> list[str]:
    """How two sets of workers' environments differ."""
    lines = []
    for key in dict.fromkeys(key for worker in now for key in worker):
        old, new = (" and ".join(sorted({w.get(key, "?") for w in side})) for side in (then, now))
        if then and old != new:
            lines.append(f"{key}: {old} then, {new} now")
    return lines
