"""A user's modules as text, so that every worker imports the very same code."""

import ast
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import SweepError

INSTALLED = {"site-packages", "dist-packages"}

_swapping = threading.RLock()


@dataclass(frozen=True)
class Source:
    text: str
    file: str


def is_local(name: str, file: str | None) -> bool:
    """Whether a module is the user's own, not part of Python or of an installed library."""
    top = name.partition(".")[0]
    ours = top in ("wl1lab", "__main__") or top in sys.stdlib_module_names
    return not ours and file is not None and not INSTALLED & set(Path(file).parts)


def read_source(path: Path) -> Source:
    return Source(decode_source(path.read_bytes()), str(path.resolve()))


def _imports(name: str, source: Source) -> Iterator[str]:
    package = name.split(".")[: None if source.file.endswith("__init__.py") else -1]
    for node in ast.walk(ast.parse(source.text, source.file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += filter(None, [node.module])
            yield from (".".join([*base, alias.name]) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            texts = (item.value for item in node.args[:1] if isinstance(item, ast.Constant))
            yield from (text for text in texts if isinstance(text, str) and text[:1].isalpha())


def imports_relatively(source: Source) -> bool:
    nodes = ast.walk(ast.parse(source.text, source.file))
    return any(isinstance(node, ast.ImportFrom) and node.level for node in nodes)


def local_spec(name: str, folders: list[str]) -> ModuleSpec | None:
    """One of the user's modules: in ``folders`` or, at the top level, wherever Python finds it."""
    spec = PathFinder.find_spec(name.rpartition(".")[2], folders)
    if spec is None and "." not in name:
        with suppress(ValueError):  # A module that was made by hand has no specification.
            spec = find_spec(name)
    if spec is None:
        return None
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), None)
    return spec if is_local(name, place) else None


def collect(
    sources: dict[str, Source], names: Iterable[str], folders: list[str]
) -> dict[str, Source]:
    """``sources``, the local modules among ``names``, and all local modules that these import."""
    found = dict(sources)
    pending = [*names, *(item for name in sources for item in _imports(name, sources[name]))]
    while pending:
        parts, search = pending.pop().split("."), folders
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            if (spec := local_spec(name, search)) is None:
                break
            search = list(spec.submodule_search_locations or ())
            if name not in found and spec.origin and spec.origin.endswith(".py"):
                found[name] = read_source(Path(spec.origin))
                pending += _imports(name, found[name])
            elif name not in found and not spec.origin:  # A folder without __init__.py.
                found[name] = Source("", str(Path(search[0], "__init__.py")))
    return found


class Importer:
    """Serves the collected sources and not the files, which may be edited while a sweep runs.

    Its modules are its own: they stand in ``sys.modules`` only inside its ``with``.
    """

    def __init__(self, sources: dict[str, Source]) -> None:
        self.sources = sources
        self.modules: dict[str, ModuleType] = {}
        self._displaced: list[dict[str, ModuleType]] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        file = Path(self.sources[name].file)
        spec = ModuleSpec(name, self, origin=str(file))  # type: ignore[arg-type]
        spec.has_location = True
        spec.submodule_search_locations = [str(file.parent)] if file.stem == "__init__" else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source.text, source.file, "exec", dont_inherit=True), vars(module))

    def _withdraw(self) -> dict[str, ModuleType]:
        modules = {}
        for name in self.sources:
            if name in sys.modules:
                modules[name] = sys.modules.pop(name)
        return modules

    def __enter__(self) -> None:
        _swapping.acquire()
        self._displaced.append(self._withdraw())
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)

    def __exit__(self, *error: object) -> None:
        try:
            sys.meta_path.remove(self)
            self.modules = self._withdraw()
            sys.modules.update(self._displaced.pop())
        finally:
            _swapping.release()


def refuse_nesting() -> None:
    """A script that holds both a function and the call to `run` would start a sweep per import."""
    with _swapping:  # Another thread may be in a function of its own.
        if any(isinstance(finder, Importer) for finder in sys.meta_path):
            raise SweepError(
                'it starts a sweep when imported; put that under if __name__ == "__main__":'
            )
