"""Reading a cluster file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from wl1lab import cluster

from ..errors import SweepError
from ..validation import REQUIRED, checked, choice, listed, load, number, peek, read, text

WORD, LINE = text(r"[A-Za-z0-9_][A-Za-z0-9_.,:@+-]*"), text()
SHARED = {"kind": (Any, None), "dashboard": (bool, False)}
NETWORK = {
    **dict.fromkeys(("interface", "host"), (WORD, None)),
    "port": (number(int, ge=1, le=65535), None),
    "worker_ports": (Any, None),
}
KINDS: dict[str, tuple[Any, dict[str, tuple[Any, Any]]]] = {
    "local": (
        cluster.Local,
        {**SHARED, "workers": (number(int, ge=1, le=1024), None), "memory": (Any, None)},
    ),
    "slurm": (
        cluster.Slurm,
        {
            **SHARED,
            **NETWORK,
            "one_job": (bool, False),
            "jobs": (number(int, ge=1, le=10_000), 1),
            "cores": (number(int, ge=1, le=1024), 1),
            **dict.fromkeys(("memory", "walltime"), (Any, REQUIRED)),
            "driver_walltime": (Any, None),
            **dict.fromkeys(("partition", "account"), (WORD, None)),
            **dict.fromkeys(("python", "shared_directory"), (LINE, None)),
            **dict.fromkeys(("prologue", "extra_directives", "skip_directives"), (Any, None)),
        },
    ),
    "allocation": (cluster.Allocation, {**SHARED, **NETWORK}),
    "scheduler": (
        cluster.Scheduler,
        {
            "kind": (Any, None),
            "address": (LINE, REQUIRED),
            **dict.fromkeys(("tls_ca_file", "tls_cert", "tls_key"), (LINE, None)),
        },
    ),
}
LEAST_MEMORY = 500e6  # bytes for each core; less is surely a slip


def _bytes(value: Any, place: str) -> int:
    parts = re.fullmatch(r"(\d+\.?\d*) ?([mgt])(i?)b?", str(value).strip().lower())
    if not parts:
        raise SweepError(f'{place} = {value!r}: give a size with its unit, such as "2GB"')
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** ("mgt".index(parts[2]) + 2))


def _seconds(value: Any, place: str) -> int:
    """SLURM's formats: minutes, m:s, h:m:s, d-h, d-h:m and d-h:m:s."""
    parts = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", str(value).strip())
    if not parts or not any(map(int, parts.groups("0"))):
        raise SweepError(f'{place} = {value!r}: give a time such as "02:30:00" or "1-12:00:00"')
    units = (86400, 3600, 60, 1) if parts[1] or parts[4] else (0, 60, 1, 0)
    total = sum(unit * int(part) for unit, part in zip(units, parts.groups("0"), strict=True))
    return max(total, 60)  # SLURM counts in whole minutes.


def _ports(value: Any, place: str) -> str:
    parts = re.fullmatch(r"([0-9]{1,5}) ?[:-] ?([0-9]{1,5})", str(value).strip())
    if not parts or not 0 < int(parts[1]) <= int(parts[2]) < 2**16:
        raise SweepError(f'{place} = {value!r}: give a range of ports such as "9000:9100"')
    return f"{parts[1]}:{parts[2]}"


def _resolved(key: str, value: Any, folder: Path, place: str) -> Any:
    if key == "memory":
        return _bytes(value, place)
    if key == "worker_ports":
        return _ports(value, place)
    if key.endswith("walltime"):
        return _seconds(value, place)
    if key == "prologue" or key.endswith("directives"):
        lines = listed(value, place) if value else []
        kind = str if key == "prologue" else LINE
        return [checked(kind, line, place).removeprefix("#SBATCH ") for line in lines]
    if key.startswith("tls_") or key == "shared_directory":
        path = (folder / Path(value).expanduser()).absolute()
        if key.startswith("tls_") and not path.is_file():
            raise SweepError(f"{place}: {path} does not exist")
        return str(path)
    return str(Path(value).expanduser()) if key == "python" else value


def read_cluster(path: Path) -> cluster.internal.Spec:
    table, place = load(path), f"{path}: cluster"
    guess = "scheduler" if peek(table, "address") else REQUIRED
    if (kind := peek(table, "kind", guess)) is REQUIRED:
        raise SweepError(
            f'{place}: kind is missing; add kind = "slurm", "allocation", "local" or "scheduler"'
        )
    build, fields = KINDS[choice(kind, KINDS, f"{place}.kind", "kind")]
    values = {
        key: _resolved(key, value, path.parent, f"{place}.{key}")
        for key, value in read(table, fields, place).items()
        if value is not None and key != "kind"
    }
    if "memory" in values and values["memory"] / values.get("cores", 1) < LEAST_MEMORY:
        raise SweepError(f"{place}.memory must be at least 500MB for each core")
    spec: cluster.internal.Spec = build(**values)
    return spec


def choose_cluster(given: Any, workers: int | None) -> cluster.internal.Spec:
    """From a cluster file, a specification or nothing. ``workers`` overrides its size."""
    spec = given or (cluster.internal.default_cluster() if workers is None else cluster.Local())
    if not isinstance(spec, cluster.internal.Spec):
        spec = read_cluster(Path(spec))
    if workers is None:
        return spec
    if isinstance(spec, cluster.Scheduler):
        raise SweepError("a running scheduler has its own workers; leave out the number of workers")
    if isinstance(spec, cluster.Allocation):
        raise SweepError("an allocation uses all of its job; leave out the number of workers")
    key = "workers" if isinstance(spec, cluster.Local) else "jobs"
    size = checked(KINDS[type(spec).__name__.lower()][1][key][0], workers, "workers")
    return replace(spec, **{key: size})
