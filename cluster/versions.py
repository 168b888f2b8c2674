"""Telling whether two processes run the same code."""

import os
from functools import cache
from hashlib import sha256
from io import FileIO
from pathlib import Path

import wl1lab


@cache
def source_files() -> list[str]:
    """As text, since every run starts with this and paths take three times as long."""
    root, files = Path(__file__).parent.parent, list[str]()
    for package in ("analysis", "cluster", "pipeline", "solvers"):
        for folder, inner, names in os.walk(root / package):
            inner[:] = sorted({*inner} - {"__pycache__"})
            files += (f"{folder}/{name}" for name in sorted(names) if name.endswith(".py"))
    return files


@cache
def build() -> str:
    """The version of wl1lab, a hash of its source, and the NumPy that draws its random numbers."""
    import numpy as np  # It is slow to load, and children are started first.

    digest = sha256()
    for name in source_files():
        with FileIO(name) as file:
            digest.update(file.read().replace(b"\r\n", b"\n"))  # as Git on Windows writes them
    return f"wl1lab {wl1lab.__version__} (source {digest.hexdigest()[:8]}), NumPy {np.__version__}"


def require_build(wanted: str) -> None:
    if build() != wanted:
        raise RuntimeError(
            f"the worker has another version, {build()}, than the driver's {wanted}; "
            "install the same on both"
        )
