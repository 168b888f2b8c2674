"""Finding what is damaged in a store, without changing it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wl1lab.analysis import TrialStatus

from ..errors import StoreError
from .chunks import Region, pieces, regions
from .coding import read_chunk
from .layout import chunk_file, coordinates, open_arrays
from .reader import damaged, root_attributes


@dataclass
class Damage:
    """``trials`` marks those that must run again; ``unreadable`` are the files to discard."""

    trials: NDArray[np.bool_]
    findings: list[str] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)


class _Inspector:
    def __init__(self, path: Path) -> None:
        self.path, attributes = path, root_attributes(path)
        try:
            self.sweep, runs = json.loads(attributes["sweep"]), json.loads(attributes["runs"])
            self.arrays = open_arrays(path, "r")
            self.damage = Damage(np.zeros(self.arrays["status"].shape, bool))
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(
                f"{path} is damaged beyond repair: its zarr.json is wrong ({error})"
            ) from None
        self.at_rest = all(run["ended"] for run in runs)

    def read(self, name: str, region: Region, needed: bool) -> Any:
        """A chunk's values, or None if it is corrupt, or missing although it is ``needed``."""
        file = chunk_file(self.path, self.arrays[name], region)
        fault = "is missing" if needed and not file.exists() else ""
        try:
            values = read_chunk(self.path, self.arrays[name], region)
        except Exception:  # Each codec has its own errors.
            fault = "fails its checksum"
            self.damage.unreadable.append(file)
        if fault:
            self.damage.findings.append(f"chunk {file.relative_to(self.path)} {fault}")
        return None if fault else values

    def coordinates(self) -> None:
        for name, (_, expected) in coordinates(self.sweep).items():
            for region in regions(self.arrays[name].shape, self.arrays[name].chunks):
                values = self.read(name, region, needed=True)
                if values is not None and values.tolist() != list(expected[region[0]]):
                    self.damage.findings.append(f"coordinate {name} differs from the stored sweep")
        for region in regions(self.arrays["planned"].shape, self.arrays["planned"].chunks):
            self.read("planned", region, needed=True)

    def trials(self, region: Region) -> None:
        marked = self.damage.trials[region]
        written = chunk_file(self.path, self.arrays["seconds"], region).exists()
        status = self.read("status", region, needed=written and self.at_rest)
        if status is None:
            status, marked[:] = np.zeros(marked.shape, "i1"), True
        done, failed = status == TrialStatus.DONE, status > TrialStatus.DONE
        wrong = (status < 0) | (status > max(TrialStatus))
        for name in (
            name for name, array in self.arrays.items() if array.ndim >= 3 and name != "status"
        ):
            concerned = failed if name == "message" else done | failed
            for piece in pieces(self.arrays[name], region):
                values = self.read(name, piece, needed=bool(concerned.any()))
                if values is None:
                    marked |= concerned
                elif name == "recovered":
                    stray = (failed | (self.at_rest & (status == 0) & ~marked)) & ~np.isnan(values)
                    wrong |= stray | (done & (values != 0) & (values != 1))
                elif name in ("seconds", "fingerprint"):
                    wrong |= done & ~(values > 0)
        if wrong.any():
            self.damage.findings.append(
                f"the status of {wrong.sum():,} trials contradicts their data"
            )
            marked |= wrong


def inspect(path: Path) -> Damage:
    """Check every checksum, that no chunk is missing, and each status against its data."""
    inspector = _Inspector(path)
    inspector.coordinates()
    for region in regions(inspector.damage.trials.shape, inspector.arrays["status"].chunks):
        inspector.trials(region)
    return inspector.damage


def refuse_damage(path: Path) -> None:
    if findings := inspect(path).findings:
        raise damaged(path, findings[0])
