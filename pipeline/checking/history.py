"""One scheduled run: a dated folder, a comparison with a baseline, and a line of history."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wl1lab import cluster

from ..errors import StoreError, SweepError
from ..running.filling import fill
from ..running.session import Session
from ..store.durable import sole_writer, write_durably
from ..store.provenance import now
from ..sweeps.sweep import Sweep
from .verification import verify

RESULT = "result.json"  # A dated folder without it is unfinished.


def _dated(out: Path) -> list[Path]:
    return sorted(path for path in out.glob("[0-9]???-??-??T??????") if path.is_dir())


def _baseline(name: str, out: Path, given: Path | None) -> Path | None:
    """The store of that name in the given folder, or else in the first run that had it sound."""
    if given is not None:
        return given / f"{name}.zarr"
    for folder in _dated(out):
        if (folder / RESULT).exists():
            outcome = json.loads((folder / RESULT).read_text())["sweeps"].get(name, {})
            if outcome.get("ok") and (folder / f"{name}.zarr").exists():
                return folder / f"{name}.zarr"
    return None


def _one(sweep: Sweep, store: Path, baseline: Path | None, session: Session) -> dict[str, Any]:
    try:
        tally = fill(sweep, store, session)
        outcome = {"ok": not tally.failed, "verdict": "new baseline", "trials": str(tally)}
        if baseline is not None:
            found = verify(store, against=baseline)
            outcome |= {"ok": bool(found) and not tally.failed, "verdict": found.verdict}
            outcome |= {"baseline": baseline.parent.name, "details": str(found).split("\n  ")}
    except SweepError as error:
        return {"ok": False, "verdict": "error", "details": [str(error)]}
    return outcome | ({"verdict": "trials failed"} if tally.failed else {})


def _append(history: Path, entry: dict[str, Any]) -> None:
    """Rewritten whole, so that a kill cannot leave half a line."""
    earlier = history.read_bytes() if history.exists() else b""
    write_durably(history, earlier + json.dumps(entry).encode() + b"\n")


def rerun(
    sweeps: dict[str, Sweep], out: Path, baseline: Path | None, session: Session
) -> dict[str, Any]:
    """Start a run, or resume the latest if it is unfinished. Return its line of history."""
    for name in sweeps:
        if baseline is not None and not (baseline / f"{name}.zarr").exists():
            raise StoreError(f"the baseline {baseline} has no {name}.zarr")
    with sole_writer(out / ".lock", out):
        unfinished = [folder for folder in _dated(out)[-1:] if not (folder / RESULT).exists()]
        folder = unfinished[0] if unfinished else out / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S}"
        folder.mkdir(exist_ok=True)
        entry: dict[str, Any] = {
            "folder": folder.name,
            "started": now(),
            "build": cluster.internal.build(),
        }
        try:
            outcomes = {
                name: _one(sweep, folder / f"{name}.zarr", _baseline(name, out, baseline), session)
                for name, sweep in sweeps.items()
            }
        except cluster.ClusterError as error:  # The folder stays unfinished, for the next start.
            _append(
                out / "history.jsonl", entry | {"ended": now(), "ok": False, "error": str(error)}
            )
            raise
        entry |= {"ended": now(), "ok": all(o["ok"] for o in outcomes.values()), "sweeps": outcomes}
        _append(out / "history.jsonl", entry)
        write_durably(folder / RESULT, json.dumps(entry, indent=1).encode())
    return entry
