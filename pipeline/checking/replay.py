"""Rebuilding what a store's trials need in order to run again.

A user's function comes only from a file that the user names, never from the source in the store.
"""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import SweepError
from ..trials.cells import Cell, unpack_cells
from ..trials.definition import Algorithm, Definition
from ..trials.methods import METHODS
from ..user.inputs import Inputs


def _find(name: str, files: list[Path], sweep: dict[str, Any], inputs: Inputs) -> Any:
    """The function or array called ``name`` in the store, from the first of ``files`` that fits."""
    file, _, member = name.partition("#")[0].partition(":")
    ordered = sorted(files, key=lambda path: path.name != file)
    if file.endswith(".py") or file == "python":
        for path in ordered:
            if (
                path.suffix == ".py"
                and member.isidentifier()
                and member in path.read_text("utf-8-sig")
            ):
                return inputs.add_function(
                    f"{path}:{member}", 1 if name == sweep["kind"] else 2, "--file"
                )
        return None
    is_matrix = any(cell.get("matrix") == name for cell in unpack_cells(sweep["cells"]))
    for path in (path for path in ordered if path.suffix != ".py"):
        reference = f"{path}:{member}" if member and path.name == file else path
        added = inputs.add_array(reference, "matrix" if is_matrix else "signals", "--file")
        if inputs.items[added].digest == sweep["inputs"][name]:
            return inputs.items[added]
    return None


class Replay:
    """``definition`` has the algorithms that can run; ``lacking`` names what the others need."""

    def __init__(
        self, sweep: dict[str, Any], files: Iterable[str | PathLike[str]], backend: str | None
    ) -> None:
        paths, inputs = [Path(file) for file in files], Inputs(Path())
        for path in paths:
            if not path.is_file():
                raise SweepError(f"--file: {path} does not exist")
        digests = sweep["inputs"] | {
            e["name"]: e["code"] for e in sweep["algorithms"].values() if "code" in e
        }
        found = {name: item for name in digests if (item := _find(name, paths, sweep, inputs))}
        self.backend = backend
        self.lacking = sorted(digests.keys() - found.keys())
        self.altered = sorted(name for name, item in found.items() if item.digest != digests[name])
        self.algorithms: dict[int, Algorithm] = {}
        for place, (label, entry) in enumerate(sweep["algorithms"].items()):
            if entry["name"] in (found if "code" in entry else METHODS):
                chosen = {"backend": backend or entry["backend"]} if "backend" in entry else {}
                self.algorithms[place] = Algorithm(label, entry["name"], entry["options"] | chosen)
        self.definition = Definition(
            sweep["kind"],
            tuple(self.algorithms.values()),
            sweep["criterion"],
            tuple(sweep["extra_criteria"]),
            tuple(sweep["eta_supports"]),
            sweep["first_seed"],
            "native",
            found,
        )

    def can_draw(self, cell: Cell) -> bool:
        return not any(cell.get(key) in self.lacking for key in ("kind", "matrix", "signals"))
