"""What can be read from the text of a MATLAB file: its code, and its function's line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...errors import SweepError

NAME = r"[A-Za-z_]\w*"
UNUSED = "~"
_BLOCK_MARK = re.compile(r"[%#]([{}])")
_TOKEN = re.compile(
    r"""(?P<comment>[%#].*)
    |(?P<continuation>\.\.\..*)
    |(?P<space>\s+)
    |(?<![\w)\]}.'"])'(?:[^']|'')*'  # Straight after a value, a quote is a transpose.
    |"(?:[^"\\]|\\.)*"
    |\w+|[<>=~!]=|.""",
    re.VERBOSE,
)
_FUNCTION_LINE = re.compile(
    rf"function (?:(?P<outputs>\[[^]]*\]|{NAME}) = )?(?P<name>{NAME})"
    r"(?: \((?P<inputs>(?:[^()]|\([^()]*\))*)\))?"
)


def _lines(text: str) -> Iterator[str]:
    """Those outside block comments, which may nest."""
    depth = 0
    for line in text.split("\n"):
        mark = _BLOCK_MARK.fullmatch(line.strip())
        if mark and mark[1] == "{":
            depth += 1
        elif mark and depth:
            depth -= 1
        elif not depth:
            yield line


def tokens(text: str) -> list[str]:
    """The code without comments or layout. Blanks count only in brackets, as in ``[a -b]``."""
    found: list[str] = []
    opened: list[str] = []

    def separate(mark: str) -> None:
        if found and found[-1] == " ":
            found.pop()
        if found and found[-1] != "\n":
            found.append(mark)

    for line in _lines(text):
        continued = False
        for token in _TOKEN.finditer(line):
            continued = token.lastgroup == "continuation"
            if token.lastgroup is None:
                found.append(token[0])
                if token[0] in ("(", "[", "{"):
                    opened.append(token[0])
                elif token[0] in (")", "]", "}") and opened:
                    opened.pop()
            elif token.lastgroup != "comment" and opened and opened[-1] != "(":
                separate(" ")
        if not continued and opened[-1:] != ["("] and not line.lstrip().startswith(("%", "#")):
            separate("\n")
    return found


def words(code: list[str]) -> set[str]:
    """The names by which code could call a file, also those in its strings."""
    return set(re.findall(NAME, " ".join(code)))


@dataclass(frozen=True)
class Function:
    """A file's first function. ``body`` is its tokens, joined by blanks.

    ``inputs`` and ``outputs`` leave out ``varargin`` and ``varargout``. Octave lets a function line
    give defaults, and those inputs are ``preset``.
    """

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    takes_more: bool
    gives_more: bool
    preset: frozenset[str]
    body: str

    @classmethod
    def of(cls, code: list[str]) -> "Function":
        text = " ".join(token for token in code if token != " ")
        if (line := _FUNCTION_LINE.match(text)) is None:
            if code[:1] == ["function"]:
                raise SweepError("its function line cannot be read")
            raise SweepError(
                f"it is a {'class' if code[:1] == ['classdef'] else 'script'}, not a function; "
                "begin it with a line such as: function x = mine(A, y)"
            )
        listing = re.sub(r"\(.*?\)|\[.*?\]|\{.*?\}|'.*?'|\".*?\"", "", line["inputs"] or "")
        items = [item.split() for item in listing.split(",") if item.strip()]
        inputs, outputs = [item[0] for item in items], re.findall(NAME, line["outputs"] or "")
        return cls(
            line["name"],
            tuple(name for name in inputs if name != "varargin"),
            tuple(name for name in outputs if name != "varargout"),
            "varargin" in inputs,
            "varargout" in outputs,
            frozenset(item[0] for item in items if "=" in item),
            text[line.end() :],
        )

    def _says(self, pattern: str) -> bool:
        return re.search(pattern, self.body) is not None

    @cached_property
    def _fewest(self) -> int:
        """How many inputs it needs, by its tests of ``nargin``."""
        first = self.body.partition("\n function ")[0]
        tests = re.findall(r"\bnargin (<=|>=|[=~!]=|<|>) (\d+)\b", first)
        if len(tests) < len(re.findall(r"\bnargin\b", first)):  # As in "switch nargin".
            return 0
        counts = (int(count) - (test in ("<", ">=", "==", "~=", "!=")) for test, count in tests)
        return min(counts, default=len(self.inputs))

    def takes_empty(self, name: str) -> bool:
        """Whether ``[]`` may stand for this input."""
        unread = name == UNUSED or not self._says(rf"\b{name}\b")
        return unread or self._says(rf"\bisempty \( {name} \)")

    def may_lack(self, name: str) -> bool:
        """Whether a call may end before this input."""
        tested = self._says(rf"\bexist \( ['\"]{name}['\"]")
        return tested or name in self.preset or self.inputs.index(name) >= self._fewest

    def builds_vector(self, name: str) -> bool:
        """Whether an output or a field is made as a vector, which may come to have one entry."""
        grown = rf"\b{name} \( [^=;\n]*\) = |\b{name} = \[ (?!\])"
        return self._says(rf"{grown}|\b{name} = (?:zeros|ones|nan|NaN|find|{name}) \(")
