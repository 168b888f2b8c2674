"""Rebuilding what a store's trials need in order to run again.

A user's function comes only from a file or a sweep that the user names, never from the store.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import SweepError
from ..sweeps.sweep import Sweep
from ..trials.definition import Algorithm, Definition, Score, stored_scores
from ..trials.methods import METHODS
from ..trials.scores.criteria import AUTO
from ..user.bytecode import other_code
from ..user.inputs import Inputs, plain_name

Origin = str | PathLike[str] | Sweep
OPTION_TYPES = (int, bool, "f4")  # A file is read as floats, but an option keeps its type.


class Replay:
    """``algorithms``, by place, are those that can run; ``lacking`` names what the others need.

    ``altered`` are the functions whose code is not the stored.
    """

    def __init__(
        self, sweep: dict[str, Any], files: Origin | Iterable[Origin], backend: str | None
    ) -> None:
        self.files, self.offered, self.inputs = list[Path](), Inputs(), Inputs()
        self.lacking: set[str] = set()
        self.altered: set[str] = set()
        for origin in (
            [files] if isinstance(files, str) or not isinstance(files, Iterable) else files
        ):
            self._take(origin)
        kind, able = sweep["kind"], True
        for name, digest in sweep["inputs"].items():
            if name == kind:
                able = self._function(name, digest, 1)
            else:
                matrices = sweep["cells"]["matrix"]
                is_matrix = name in (matrices if isinstance(matrices, list) else [matrices])
                self._rows(name, digest, "matrix" if is_matrix else "signals")
        scores = {
            variable: Score.of(entry)
            for variable, entry in stored_scores(sweep).items()
            if "code" not in entry or self._function(entry["name"], entry["code"], 0)
        }
        self.algorithms: dict[int, Algorithm] = {}
        for place, (label, entry) in enumerate(sweep["algorithms"].items()):
            if self._can_run(entry) and able and "recovered" in scores:
                algorithm = Algorithm.of(label, entry)
                self.algorithms[place] = replace(algorithm, backend=backend or algorithm.backend)
        self.definition = Definition(
            kind,
            tuple(self.algorithms.values()),
            scores.pop("recovered", Score(AUTO, AUTO)),
            tuple(score for name, score in scores.items() if name != score.label),
            tuple(score for name, score in scores.items() if name == score.label),
            sweep["first_seed"],
            "native",
            self.inputs,
        )

    def _take(self, origin: Origin) -> None:
        if isinstance(origin, Sweep):
            self.offered.functions |= origin.definition.inputs.functions
            self.offered.rows |= origin.definition.inputs.rows
            self.inputs.options |= origin.definition.inputs.options
        elif not isinstance(origin, str | PathLike):
            raise SweepError(f"files: {origin!r:.60} is no path; give the Sweep that holds it")
        elif not (path := Path(origin)).is_file():
            raise SweepError(f"--file: {path} does not exist")
        elif path.suffix == ".toml":
            self._take(Sweep.from_file(path))
        else:
            self.files.append(path)

    def _candidates(self, name: str, code: bool) -> list[str]:
        """References to the named member of each file that may hold it, its namesake first."""
        file, _, member = plain_name(name).partition(":")
        paths = sorted(self.files, key=lambda path: path.name != file)
        if code and file.endswith(".m"):
            return [str(path) for path in paths if path.name == file]
        if code:
            texts = ((path, path.read_text("utf-8-sig")) for path in paths if path.suffix == ".py")
            defined = re.compile(rf"^(def {re.escape(member)}\b|{re.escape(member)} *[=:])", re.M)
            return [
                f"{path}:{member}"
                for path, text in texts
                if (member in text if path.name == file else defined.search(text))
            ]
        others = [path for path in paths if path.suffix not in (".py", ".m")]
        return [*(f"{path}:{member}" for path in others if member), *map(str, others)]

    def _function(self, name: str, code: str, data: int) -> bool:
        function = self.offered.functions.get(name)
        if function is None and (references := self._candidates(name, True)):
            function = Inputs().add_function(references[0], data, "--file")
        if function is None:
            self.lacking.add(name)
            return False
        self.inputs.functions[name] = function
        if other_code(code, function.code):
            self.altered.add(name)
        return True

    def _rows(self, name: str, digest: str, role: str) -> None:
        for rows in self.offered.rows.values():
            if rows.digest == digest:
                self.inputs.rows[name] = rows
                return
        for reference in self._candidates(name, False):
            with suppress(SweepError):  # It may be the file of another array.
                trial = Inputs()
                if (rows := trial.rows[trial.add_rows(reference, role, "--file")]).digest == digest:
                    self.inputs.rows[name] = rows
                    return
        self.lacking.add(name)

    def _array_option(self, option: dict[str, str]) -> bool:
        for reference in self._candidates(option["array"], False):
            with suppress(SweepError):
                values = self.inputs.options[self.inputs.add_option(reference, "--file")["hash"]]
                with np.errstate(all="ignore"):
                    for kind in OPTION_TYPES:
                        self.inputs.add_option(values.values.astype(kind), "--file")
        if option["hash"] not in self.inputs.options:
            self.lacking.add(f"the array {option['array']}")
        return option["hash"] in self.inputs.options

    def _can_run(self, entry: dict[str, Any]) -> bool:
        if "code" not in entry:
            return entry["name"] in METHODS
        arrays = [self._array_option(v) for v in entry["options"].values() if isinstance(v, dict)]
        return self._function(entry["name"], entry["code"], 2) and all(arrays)
