"""Complex numbers as programs print them, rewritten so that each is one field, such as 1+2j.

For speed, a pattern starts at its rarest character and looks behind, and never gives digits back.
"""

import re
from operator import itemgetter

DIGITS = r"(?:\d++(?:[.,]\d++|\.)?|\.\d++)(?:e[+-]?\d++)?"
POINTED = DIGITS.replace("[.,]", r"\.")
END = r"(?![\w.])"
FLAGS = re.I | re.A

# Fortran, C++ and Octave's own files write (1,2).
PAIR = re.compile(rf"\( *([+-]?{POINTED}),([+-]?)({POINTED}) *\)", FLAGS)
ANY = re.compile(rf"[ijIJ](?<=[\d.*+-].)m?{END}")
# Each other spelling of the unit: the character with which it starts, the rest, and what it means.
UNITS = [
    ("*", rf"(?<=[\d.].)(?i:im|[ij]){END}", "j"),
    *((letter, rf"(?<=[\d.].)[mM]?{END}", "j") for letter in "iI"),
    ("J", rf"(?<=[\d.].){END}", "j"),
    *((letter, rf"(?<=[+-].){END}", "1j") for letter in "ijIJ"),
]
SPACED = re.compile(rf" (?<=[\d.] ) *([+-]) +(?={DIGITS}j)", FLAGS)
BRACKETED = re.compile(r"\( *([^()\n]{1,99}j) *\)")
LOOSE = re.compile(r"\((?=[^()\n ]*+ ) *([^()\n]{1,99}j) *\)")  # the same, with a space
APART = re.compile(rf" [+-]{POINTED}j", FLAGS)
TORN = re.compile(rf"(?<![\w.+-])[+-]?{POINTED} *{APART.pattern}", FLAGS)


def is_complex(text: str) -> bool:
    """A quick look, which may also be misled by a title."""
    lettered = any(letter in text for letter in "ijIJ")
    return bool((lettered and ANY.search(text)) or ("(" in text and PAIR.search(text)))


def as_fields(text: str) -> str:
    """A ValueError names a line that could hold one complex number or two."""
    text = PAIR.sub(lambda pair: f"({pair[1]}{pair[2] or '+'}{pair[3]}j)", text)
    for start, rest, unit in UNITS:
        if start in text:
            text = re.sub(re.escape(start) + rest, unit, text, flags=re.A)
    text = SPACED.sub(itemgetter(1), text.replace("+-", "-"))
    if " " in text:
        text = LOOSE.sub(lambda found: f"({found[1].replace(' ', '')})", text)
    if APART.search(text) and (torn := TORN.search(text)):
        line = text.count("\n", 0, torn.start()) + 1
        raise ValueError(f"line {line}: {torn[0]!r} may be one number or two; write it as 1+2j")
    return BRACKETED.sub(itemgetter(1), text)
