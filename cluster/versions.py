"""Telling whether two processes run the same code."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import wl1lab


@cache
def build() -> str:
    """The version of wl1lab, a hash of its source, and the NumPy that draws its random numbers."""
    root, digest = Path(__file__).parent.parent, sha256()
    for folder in ("analysis", "cluster", "pipeline", "solvers"):
        for file in sorted((root / folder).rglob("*.py")):
            digest.update(file.read_bytes())
    return (
        f"wl1lab {wl1lab.__version__} (source {digest.hexdigest()[:8]}), NumPy {version('numpy')}"
    )


def require_build(wanted: str) -> None:
    if build() != wanted:
        raise RuntimeError(
            f"the worker has another version, {build()}, than the driver's {wanted}; "
            "install the same on both"
        )
