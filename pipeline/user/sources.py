"""A user's code: which of it a function depends on, and a hash that changes when that does."""

import ast
import dis
import io
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from importlib.machinery import PathFinder
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

INSTALLED = {"site-packages", "dist-packages"}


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


def gather(sources: dict[str, Source], names: list[str], folders: list[str]) -> dict[str, Source]:
    """``sources``, the local modules among ``names``, and all local modules that these import."""
    found = dict(sources)
    pending = names + [item for name, source in sources.items() for item in _imports(name, source)]
    while pending:
        parts, search = pending.pop().split("."), folders
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            spec = PathFinder.find_spec(parts[depth - 1], search)
            search = list(spec.submodule_search_locations or ()) if spec else []
            if spec is None or not is_local(name, spec.origin or search[0]):
                break
            if name not in found and spec.origin and spec.origin.endswith(".py"):
                found[name] = read_source(Path(spec.origin))
                pending += _imports(name, found[name])
            elif name not in found and not spec.origin:  # A folder without __init__.py.
                found[name] = Source("", str(Path(search[0], "__init__.py")))
    return found


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def essence(source: Source, function: str | None = None) -> str:
    """The code without comments, layout, its main block or what ``function`` never calls."""
    body = ast.parse(source.text, source.file).body
    body = [
        s
        for s in body
        if not (isinstance(s, ast.If) and ast.unparse(s.test) == "__name__ == '__main__'")
    ]
    if function is not None and not {"globals", "eval", "vars"} & _names(ast.Module(body, [])):
        optional = {s for s in body if isinstance(s, ast.FunctionDef) and not s.decorator_list}
        used = {function}.union(*(_names(s) for s in body if s not in optional))
        while reached := {s for s in optional if s.name in used}:
            optional -= reached
            used = used.union(*map(_names, reached))
        body = [s for s in body if s not in optional]
    return "\n".join(map(ast.unparse, body))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class _Walker(pickle.Pickler):
    """Pickles what a notebook's function computes with, free of file names and line numbers."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.fast = True  # No memo, whose numbering depends on which objects are shared.
        self.modules: list[str] = []
        self.seen: dict[int, Any] = {}

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, set | frozenset):
            return sorted(map(repr, item))
        if isinstance(item, ModuleType):
            self.modules += [
                item.__name__,
                *(n for n in sys.modules if n.startswith(f"{item.__name__}.")),
            ]
            return item.__name__
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names, item.co_varnames]
        if isinstance(item, property | staticmethod | classmethod):
            return [getattr(item, part, None) for part in ("fget", "__func__")]
        if not (callable(item) and hasattr(item, "__qualname__")) or hasattr(item, "__self__"):
            return None
        module, name = str(item.__module__), item.__qualname__
        self.modules.append(module)
        if id(item) in self.seen or (
            module not in ("__main__", "None") and module in sys.modules and "<" not in name
        ):
            return [module, name]
        self.seen[id(item)] = item
        if isinstance(item, type):
            skipped = ("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl")
            members = {
                k: v for k, v in vars(item).items() if k not in skipped and "dataclass" not in k
            }
            return [item.__bases__, members]
        if not isinstance(item, FunctionType):
            return [getattr(item, "__wrapped__", name)]
        codes = list(_codes(item.__code__))
        steps = [step for code in codes for step in dis.get_instructions(code)]
        self.modules += [step.argval for step in steps if step.opname == "IMPORT_NAME"]
        read = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        return [
            *(item.__code__, item.__defaults__, item.__kwdefaults__),
            [cell.cell_contents for cell in item.__closure__ or ()],
            [(key, item.__globals__[key]) for key in read if key in item.__globals__],
        ]


def walk(function: Any) -> tuple[bytes, list[str]]:
    """A digest of a live function with the values that it reads, and the modules that it uses."""
    buffer = io.BytesIO()
    walker = _Walker(buffer)
    walker.dump(function)
    return sha256(buffer.getbuffer()).digest(), walker.modules
