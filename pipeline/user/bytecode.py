"""What a piece of compiled code does, free of its docstring, its layout and its local names."""

import dis
import sys
from bisect import bisect_left
from collections.abc import Iterator
from hashlib import sha256
from types import CodeType
from typing import Any, NamedTuple

DIALECT = f"py{sys.version_info.major}.{sys.version_info.minor}"  # Only equal ones compare.
# How a method call is compiled depends on whether the same file or cell imports its object.
IDLE = ("PUSH_NULL", "NOP", "EXTENDED_ARG")
ALIASES = {"LOAD_METHOD": "LOAD_ATTR"}
GLOBAL_USES = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")


class Import(NamedTuple):
    name: str
    members: tuple[str, ...] | None
    level: int


class Summary(NamedTuple):
    """``words`` are the names and texts by which the code could reach a module's attribute."""

    digest: bytes
    globals: list[str]
    words: set[str]
    imports: list[Import]


def comparable(first: str, second: str) -> bool:
    """Whether two digests of code come from the same version of Python, and of this module."""
    return first.rpartition(":")[0] == second.rpartition(":")[0]


def other_code(first: str, second: str) -> bool:
    return comparable(first, second) and first != second


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _operand(step: dis.Instruction, offsets: list[int]) -> Any:
    if step.opcode in dis.hasjrel:
        return bisect_left(offsets, step.argval)
    if step.opcode in dis.haslocal:
        return step.arg
    if step.opname == "KW_NAMES" or isinstance(step.argval, CodeType):
        return None
    return sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval


def summarise(function_code: CodeType) -> Summary:
    digest, read, words, imports = sha256(), set[str](), set[str](), []
    for code in _nested(function_code):
        listing: Any = dis.Bytecode(code)
        steps = [step for step in listing if step.opname not in IDLE]
        offsets = [step.offset for step in steps]
        essence = [
            code.co_varnames[: code.co_argcount + code.co_kwonlyargcount],
            [(ALIASES.get(s.opname, s.opname), _operand(s, offsets)) for s in steps],
            [code.co_consts[s.arg] for s in steps if s.opname == "KW_NAMES"],
            [[bisect_left(offsets, at) for at in entry[:3]] for entry in listing.exception_entries],
        ]
        digest.update(repr(essence).encode(errors="replace"))
        read |= {step.argval for step in steps if step.opname in GLOBAL_USES}
        words |= {step.argval for step in steps if isinstance(step.argval, str)}
        imports += [
            Import(step.argval, steps[i - 1].argval, steps[i - 2].argval)
            for i, step in enumerate(steps)
            if step.opname == "IMPORT_NAME"
        ]
    return Summary(digest.digest(), sorted(read), words, imports)
