"""A MATLAB function's files as text, so that every worker runs the very same code."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path, PurePosixPath

from ... import limits
from .syntax import NAME, tokens, words

DIALECT = "m1"  # Only digests of one dialect compare; see `bytecode.comparable`.
PARENTS = 2  # folders above its own that a function can reach by a relative path
BY_TEXT = {"feval", "str2func", "eval", "evalc", "evalin", "run", "source"}  # may compute a name


def _read(path: Path) -> str:
    """MATLAB saves in the system's code page. Any will do for comments, so Latin-1 stands in."""
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    return re.sub("\r\n?", "\n", text)


def _listed(folder: Path, added: set[str], everything: bool = False) -> Iterator[Path]:
    """Its files, and those of the subfolders that Octave looks in or that the code may add."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.suffix == ".m" and entry.is_file():
            yield entry
            continue
        own = entry.name == "private" or entry.name.startswith(("+", "@"))
        named = not added.isdisjoint(re.findall(NAME, entry.name))
        walked = (everything or "genpath" in added) and not entry.is_symlink()
        if (own or named or walked) and entry.is_dir() and not (entry / "zarr.json").exists():
            with suppress(PermissionError):
                yield from _listed(entry, added if named else set(), walked)


def _callers_say(file: str) -> set[str]:
    """The words by which code reaches a file: its own name, or its class's."""
    path = PurePosixPath(file)
    return {path.stem, *(part[1:] for part in path.parent.parts if part.startswith("@"))}


def _digest(codes: Iterable[object]) -> str:
    return sha256(json.dumps(list(codes)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Files:
    """``texts`` are by their path from ``folder``, and ``main`` is the function's own."""

    folder: str
    main: str
    texts: dict[str, str]

    @classmethod
    def beside(cls, path: Path) -> "Files":
        folder, texts = path.parent.resolve(), {path.name: _read(path)}
        added: set[str] = set()
        while True:  # A folder that the code adds to the path can bring further ones.
            before = len(texts)
            for file in _listed(folder, added):
                if (name := file.relative_to(folder).as_posix()) not in texts:
                    limits.at_most(
                        limits.MATLAB_FILES, len(texts), ".m files", "give it a folder of its own"
                    )
                    with suppress(PermissionError):
                        texts[name] = _read(file)
            files = cls(str(folder), path.name, texts)
            if "addpath" not in files.words or (added and len(texts) == before):
                return files
            added = files.words

    @cached_property
    def reached(self) -> dict[str, list[str]]:
        """The code of the files that the function names, and that those name in turn."""
        found, said = {self.main: tokens(self.texts[self.main])}, set[str]()
        unreached = {file: _callers_say(file) for file in self.texts if file != self.main}
        pending = [self.main]
        while pending:
            said = said.union(*(words(found[file]) for file in pending))
            pending = [file for file, names in unreached.items() if not names.isdisjoint(said)]
            for file in pending:
                found[file] = tokens(self.texts[file])
                del unreached[file]
        return found

    @cached_property
    def words(self) -> set[str]:
        return set[str]().union(*map(words, self.reached.values()))

    @property
    def code(self) -> str:
        others = sorted(item for item in self.reached.items() if item[0] != self.main)
        return f"{DIALECT}:{_digest([self.reached[self.main], *others])}"

    @property
    def values(self) -> str:
        """A digest that also has the files which only a computed name could reach."""
        unsure = self.texts.keys() - self.reached.keys() if BY_TEXT & self.words else ()
        return _digest([self.code, *((file, tokens(self.texts[file])) for file in sorted(unsure))])

    @property
    def function(self) -> str:
        """What Octave calls it. A file such as ``my-method.m`` is copied under a valid name."""
        stem = self.main.removesuffix(".m")
        valid = re.fullmatch(NAME, stem, re.ASCII)
        return stem if valid else "own_" + re.sub(r"\W", "_", stem, flags=re.ASCII)

    @cached_property
    def copies(self) -> dict[str, str]:
        return self.texts | {f"{self.function}.m": self.texts[self.main]}

    @cached_property
    def stateful(self) -> list[str]:
        """The files that may keep something from one call to the next, without their ending."""
        return [file[:-2] for file, text in self.copies.items() if "persistent" in text]

    @cached_property
    def identity(self) -> str:
        return _digest([self.folder, sorted(self.copies.items())])

    @cached_property
    def home(self) -> Path:
        """Where the copy of its folder lies. Code that may look above it gets its parents too."""
        climbs = "fileparts" in self.words or any(
            ".." in token for code in self.reached.values() for token in code
        )
        return Path(self.identity, *Path(self.folder).parts[1:][-PARENTS:] if climbs else ())

    def copy_into(self, scratch: Path) -> None:
        """Write the texts, and link to whatever else lies beside and above them, such as data."""
        target, source = scratch / self.home, Path(self.folder)
        for name, text in self.copies.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_text(text, encoding="utf-8", newline="\n")
        inner = {parent for name in self.copies for parent in Path(name).parents}
        above = zip(source.parents, target.parents[: len(self.home.parts) - 1], strict=False)
        for original, copy in [*((source / part, target / part) for part in inner), *above]:
            with suppress(OSError):  # This machine may lack the folder, or symbolic links.
                for entry in original.iterdir():
                    added = entry.suffix == ".m" and copy.is_relative_to(target)  # after reading
                    if not (added or os.path.lexists(copy / entry.name)):
                        (copy / entry.name).symlink_to(entry)
