"""Telling whether two processes run the same code."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import wl1lab


@cache
def source_files() -> list[Path]:
    root, folders = Path(__file__).parent.parent, ("analysis", "cluster", "pipeline", "solvers")
    return [file for folder in folders for file in sorted((root / folder).rglob("*.py"))]


@cache
def build() -> str:
    """The version of wl1lab, a hash of its source, and the NumPy that draws its random numbers."""
    from importlib.metadata import version  # It is slow to load, and children are started first.

    digest = sha256()
    for file in source_files():
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))  # as Git on Windows writes them
    return (
        f"wl1lab {wl1lab.__version__} (source {digest.hexdigest()[:8]}), NumPy {version('numpy')}"
    )


def require_build(wanted: str) -> None:
    if build() != wanted:
        raise RuntimeError(
            f"the worker has another version, {build()}, than the driver's {wanted}; "
            "install the same on both"
        )
