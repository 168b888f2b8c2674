"""The cores and memory that this process may use, and the memory that one core's trials need."""

from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePosixPath

CORE_MEMORY = 10**9  # bytes for each core: enough to compile, beside a worker's own needs
WORKER_MEMORY = 200 * 10**6  # what a Dask worker's own process takes, with a margin
CORE_TASKS = 8  # the processes and threads that serve one core, with a margin


def _groups(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups, and of all their parents.

    Dask reads only one level, but a login node limits the user's slice, above the session's group.
    """
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = PurePosixPath(name.lstrip("/"))
            for group in own, *own.parents:
                yield root / "sys/fs/cgroup" / controllers / group


def _numbers(group: Path, *files: str) -> list[int]:
    """The numbers in these files, or none if one is absent or sets no limit."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for file in files for word in (group / file).read_text().split()]
        if min(numbers) > 0:
            return numbers
    return []


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes."""
    from distributed.system import MEMORY_LIMIT

    files = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = [size for group in _groups(root) for file in files for size in _numbers(group, file)]
    return min([MEMORY_LIMIT, *limits])


def usable_cores(root: Path = Path("/")) -> int:
    """As many as the quotas of time and of tasks allow, and as the memory can serve."""
    from dask.system import CPU_COUNT

    limits = [CPU_COUNT, usable_memory(root) // CORE_MEMORY]
    for group in _groups(root):
        older = "cpu.cfs_quota_us", "cpu.cfs_period_us"
        if quota := _numbers(group, "cpu.max") or _numbers(group, *older):
            limits.append(ceil(quota[0] / quota[1]))
        limits += [tasks // CORE_TASKS for tasks in _numbers(group, "pids.max")]
    return max(min(limits), 1)


def trial_memory(total: float, cores: int) -> float:
    """What the trials of ``cores`` may take of ``total`` bytes; never too little to compile in."""
    return max(total, cores * (CORE_MEMORY - WORKER_MEMORY))
