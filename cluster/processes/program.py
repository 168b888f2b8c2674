"""The command line of a child."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

CHILD, NURSERY = "child", "nursery"


class Files(NamedTuple):
    """What a child starts with. ``slot`` is an index, and ``log`` takes the trace of a crash."""

    channel: int
    board: int
    slot: int
    log: int


def command(role: str, numbers: Iterable[int], preload: Iterable[str], folder: str) -> list[str]:
    """With a ``folder``, the process enters it only while it works."""
    options = "-u", "-P", "-m", "wl1lab.cluster.child"
    return [sys.executable, *options, role, ",".join(map(str, numbers)), folder, *preload]
