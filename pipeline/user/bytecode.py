"""What a piece of compiled code does, free of its docstring, its layout and its local names."""

import dis
import sys
from bisect import bisect_left
from collections.abc import Iterator
from hashlib import sha256
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

DIALECT = f"py{sys.version_info.major}.{sys.version_info.minor}"  # Only equal ones compare.
# How a method call is compiled depends on whether the same file or cell imports its object.
IDLE = ("PUSH_NULL", "NOP", "EXTENDED_ARG")
CELL_PLUMBING = ("MAKE_CELL", "LOAD_CLOSURE")  # These come in the order of the names.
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


def _parameters(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _operand(step: dis.Instruction, offsets: list[int], places: dict[str, int | None]) -> Any:
    """``places`` numbers the locals that inner functions share, as they are first used."""
    if step.opcode in dis.hasfree and step.argval in places:
        if places[step.argval] is None:
            places[step.argval] = sum(place is not None for place in places.values())
        return places[step.argval]
    if step.opcode in dis.hasjrel:
        return bisect_left(offsets, step.argval)
    if step.opcode in dis.haslocal:
        return step.arg
    if step.opname == "KW_NAMES" or isinstance(step.argval, CodeType):
        return None
    return sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval


def summarise(function_code: CodeType) -> Summary:
    digest, read, words, imports = sha256(), set[str](), set[str](), []
    codes = list(_nested(function_code))
    named = {*function_code.co_freevars, *(name for code in codes for name in _parameters(code))}
    places = dict.fromkeys({name for code in codes for name in code.co_cellvars} - named)
    for code in codes:
        listing: Any = dis.Bytecode(code)
        steps = [step for step in listing if step.opname not in IDLE + CELL_PLUMBING]
        offsets = [step.offset for step in steps]
        essence = [
            _parameters(code),
            len(code.co_cellvars),
            [(ALIASES.get(s.opname, s.opname), _operand(s, offsets, places)) for s in steps],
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
        imports += [
            Import(name.argval, ("__name__",), 0)
            for call, name in pairwise(steps)
            if call.argval == "import_module" and name.opname == "LOAD_CONST"
        ]
    return Summary(digest.digest(), sorted(read), words, imports)
