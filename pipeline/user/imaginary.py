"""Complex numbers as programs print them, rewritten so that each is one field, such as 1+2j."""

import re

DIGITS = r"(?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:e[+-]?\d+)?"
POINTED = DIGITS.replace("[.,]", r"\.")
UNIT = r"(?:\*?(?:im|[ij]))(?![\w.])"
FLAGS = re.I | re.A

# Fortran, C++ and Octave's own files write (1,2).
PAIR = re.compile(rf"\( *([+-]?{POINTED}),([+-]?)({POINTED}) *\)", FLAGS)
IMAGINARY = re.compile(rf"(?<![\w.])({POINTED}){UNIT}|(?<=[+-])[ij](?![\w.])", FLAGS)
ANY = re.compile(r"[ijIJ](?<=[\d.*+-].)m?(?![\w.])")  # It starts at the rare letter, for speed.
BRACKETED = re.compile(r"\( *([^()\n]{1,99}j) *\)")
SPACED = re.compile(rf"(?<=[\d.]) +([+-]) +(?={DIGITS}j)", FLAGS)
TORN = re.compile(rf"(?<![\w.+-])[+-]?{POINTED} +[+-]{POINTED}j", FLAGS)


def is_complex(text: str) -> bool:
    """A quick look, which may also be misled by a title."""
    return bool(ANY.search(text) or PAIR.search(text))


def as_fields(text: str) -> str:
    """A ValueError names a line that could hold one complex number or two."""
    text = PAIR.sub(lambda pair: f"({pair[1]}{pair[2] or '+'}{pair[3]}j)", text)
    text = IMAGINARY.sub(lambda found: f"{found[1] or 1}j", text).replace("+-", "-")
    text = BRACKETED.sub(lambda found: f"({found[1].replace(' ', '')})", SPACED.sub(r"\1", text))
    if torn := TORN.search(text):
        line = text.count("\n", 0, torn.start()) + 1
        raise ValueError(f"line {line}: {torn[0]!r} may be one number or two; write it as 1+2j")
    return BRACKETED.sub(r"\1", text)
