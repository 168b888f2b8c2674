"""A sweep's problems in plain prose: the sizes, matrices, signals, noise and prior.

What has no words here, such as a new ensemble, is given by its name.
"""

# ruff: noqa: RUF001  The text is mathematics, for people.

from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import Any

import numpy as np

Rows = list[dict[str, Any]]

MOST_LISTED = 6
MATRICES = {
    "gaussian": "independent standard Gaussian entries",
    "rademacher": "independent entries ±1",
    "sparse": "independent entries of unit variance and random sign, nonzero with probability "
    "{matrix_density}",
    "dct": "random rows of the DCT matrix, scaled so that its entries have unit mean square",
    "correlated": "standard Gaussian entries, columns i and j having correlation c^|i − j| with "
    "c = {correlation}",
    "fourier": "random rows of the discrete Fourier matrix, whose entries have modulus 1",
    "hadamard": "random rows of Sylvester's Hadamard matrix, whose entries are ±1",
    "expander": "{degree} equal positive entries in random rows of each column, scaled so that all "
    "its entries have unit mean square",
}
SCALINGS = {
    "unit_variance": "left as it was",
    "sqrt_m": "divided by √m",
    "unit_columns": "scaled to columns of unit norm",
}
AMPLITUDES = {
    "signs": "±1 with equal probability",
    "gaussian": "standard Gaussian",
    "nonnegative": "the absolute values of standard Gaussians",
    "binary": "all 1",
    "power_law": "±i^(−d) for i = 1, 2, ..., with random signs and d = {decay}",
}
COMPLEX_AMPLITUDES = AMPLITUDES | {
    "signs": "of modulus 1 and uniform phase",
    "gaussian": "circular Gaussian with unit variance",
    "power_law": "of modulus i^(−d) for i = 1, 2, ..., with uniform phases and d = {decay}",
}
TRANSFORMS = ("dct", "fourier", "hadamard", "expander")  # the ensembles that are drawn only once
SIZES = ("kind", "n", "k", "m", "delta", "rho")
PRIOR = ("known", "known_fraction", "wrong", "hidden", "known_weight", "groups")
SENSING = ("matrix", "matrix_density", "correlation", "scaling", "same_matrix", "same_signal")
SIGNAL = ("amplitudes", "amplitude", "decay", "signals", "tail", "basis", "shape")
SHARED = (*SIZES, *PRIOR, *SENSING, "degree", "noise_std", "snr_db")
BUILT_IN = (*SHARED, *SIGNAL, "complex", "block", "vectors", "density", "tau")


def joined(items: Iterable[str], word: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {word} {last}" if most else last


def number(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}".replace("inf", "∞") if isinstance(value, float) else str(value)


def listed(values: Iterable[Any]) -> str:
    """The distinct values: all of a few, or the range of many numbers."""
    distinct = list(dict.fromkeys(values))
    if all(isinstance(value, int | float) for value in distinct):
        distinct.sort()
        if len(distinct) > MOST_LISTED:
            span = f"{number(distinct[0])} to {number(distinct[-1])}"
            steps = np.diff(distinct)
            even = bool(np.isfinite(steps).all()) and np.allclose(steps, steps[0], atol=0)
            size = f"in steps of {number(steps[0].item())}" if even else f"({len(distinct)} values)"
            return f"{span} {size}"
    return joined(map(number, distinct), "or")


def of(rows: Rows, key: str) -> str:
    return listed(row[key] for row in rows)


def _choices(rows: Rows, key: str, texts: Mapping[str, str], other: str = "{}") -> str:
    """What each value of a key means, with the values that its own cells have for the gaps."""
    found = []
    for choice in dict.fromkeys(row[key] for row in rows):
        own = [row for row in rows if row[key] == choice]
        gaps = {name: of(own, name) for name in own[0]}
        found.append(texts[choice].format(**gaps) if choice in texts else other.format(choice))
    return "; or ".join(found)


def _where(rows: Rows, test: Callable[[dict[str, Any]], Any], say: Callable[[Rows], str]) -> str:
    """A sentence on the cells that pass the test, if any do. It says so if others do not."""
    if not (some := [row for row in rows if test(row)]):
        return ""
    text = say(some)
    if len(some) < len(rows):
        return f"In some cells, {text}"
    return text[0].upper() + text[1:]


def _sizes(rows: Rows, generated: bool) -> str:
    def size(key: str, ratio: str, formula: str) -> str:
        by_ratio = [] if generated else [row for row in rows if row.get(ratio)]
        direct = [row[key] for row in rows if generated or not row.get(ratio)]
        ways = [listed(direct)] if direct else []
        return f"{key} = " + ", or ".join(
            ways + ([formula + of(by_ratio, ratio)] if by_ratio else [])
        )

    sizes = [f"n = {of(rows, 'n')}", size("m", "delta", "⌈δn⌉ with δ = ")]
    if generated or "density" not in rows[0]:  # Else k is only the expected one.
        sizes.append(size("k", "rho", "⌈ρm⌉ with ρ = "))
    return (
        "Each trial estimated a signal x of n entries from m linear measurements y. "
        f"The sizes were {'; '.join(sizes)}."
    )


def _matrices(rows: Rows) -> list[str]:
    named = {row["matrix"] for row in rows}  # The user's own have a file's name, or "own ...".
    own = {
        name: f"rows taken without replacement from {name}"
        for name in named
        if not name.isidentifier()
    }
    texts = MATRICES | {
        name: text.replace("{", "{{").replace("}", "}}") for name, text in own.items()
    }
    scaled = [row | {"scaling": row.get("scaling", "unit_variance")} for row in rows]
    found = [f"The matrix A had {_choices(rows, 'matrix', texts, 'entries from the {} ensemble')}."]
    found.append(
        _where(
            rows,
            lambda r: r.get("complex") and r["matrix"] not in (*TRANSFORMS, *own),
            lambda some: f"the matrix was (B + iC)/√2, for two real {of(some, 'matrix')} draws.",
        )
    )
    if any(row["scaling"] != "unit_variance" for row in scaled):
        what = "Its product with the basis" if any(row.get("basis") for row in rows) else "It"
        found.append(f"{what} was then {_choices(scaled, 'scaling', SCALINGS)}.")
    return [
        *found,
        _where(rows, lambda r: not r.get("same_matrix"), lambda _: "each seed drew a new matrix."),
        _where(
            rows,
            lambda row: row.get("same_matrix"),
            lambda _: "one matrix served all the trials of each size and ensemble.",
        ),
    ]


def _basis(rows: Rows) -> str:
    names = _choices(rows, "basis", {"dct": "the DCT basis"}, "the periodic {} wavelet basis")
    shapes = [row for row in rows if "x" in row.get("shape", "")]
    images = f", of images of {of(shapes, 'shape').replace('x', ' by ')} pixels" if shapes else ""
    return (
        f"the vector x held the signal's coefficients in {names}{images}. The matrix measured the "
        "signal itself, so that A stands below for its product with the basis."
    )


def _structure(rows: Rows) -> list[str]:
    def blocks(some: Rows) -> str:
        ranked = any(row["signals"] or row["decay"] for row in some)
        by_rho = any(row.get("rho") for row in some)
        return (
            f"the support consisted of whole, aligned blocks of {of(some, 'block')} entries"
            f"{', and sizes and ranks were those of blocks' if ranked else ''}; n and k count "
            f"entries{', and k was rounded up to whole blocks' if by_rho else ''}."
        )

    def vectors(some: Rows) -> str:
        return (
            f"there were {of(some, 'vectors')} such vectors with one support, all measured by the "
            "same A; n, m and k are those of one, and norms are over all."
        )

    field = "the signal, the measurements and any noise were complex, and n, m and k count complex"
    return [
        _where(rows, lambda row: row.get("complex"), lambda _: f"{field} numbers."),
        _where(rows, lambda row: row.get("block", 1) > 1, blocks),
        _where(rows, lambda row: row.get("vectors", 1) > 1, vectors),
    ]


def _sparse_signals(rows: Rows) -> list[str]:
    def drawn(some: Rows, support: str) -> str:
        real, turned = (
            _choices([r for r in some if bool(r.get("complex")) == field], "amplitudes", words)
            for field, words in ((False, AMPLITUDES), (True, COMPLEX_AMPLITUDES))
        )
        values = f"{real}; or, if complex, {turned}" if real and turned else real or turned
        return f"the vector x had {support}, whose values were {values}."

    def own(some: Rows, kept: str) -> str:
        return f"the signal was drawn at random from a given set ({of(some, 'signals')}); {kept}."

    return [
        _where(
            rows,
            lambda row: not row["signals"] and not row.get("tail"),
            lambda some: drawn(some, "k nonzeros in random places"),
        ),
        _where(
            rows,
            lambda row: not row["signals"] and row.get("tail"),
            lambda some: drawn(some, "n nonzeros in random order"),
        ),
        _where(
            rows,
            lambda row: row["signals"] and not row.get("tail"),
            lambda some: own(some, "x kept its k largest entries"),
        ),
        _where(
            rows,
            lambda r: r["signals"] and r.get("tail"),
            lambda s: own(s, "x kept all its entries"),
        ),
        _where(rows, lambda r: r.get("tail"), lambda _: "its k largest entries were its support."),
        _where(
            rows,
            lambda row: row["amplitude"] != 1,
            lambda some: f"it was multiplied by {of(some, 'amplitude')}.",
        ),
        _where(rows, lambda row: row.get("basis"), _basis),
        *_structure(rows),
    ]


def _spectrum(rows: Rows) -> list[str]:
    return [
        "The entries of x were 0 or 1, as in Zhang et al.'s spectrum occupancy problem, with a "
        f"mean density of {of(rows, 'density')}. The belief about an entry was uniform on "
        "[0.4 − τ, 1 − τ] where it was 1 and on [τ, 0.6 + τ] where it was 0, with "
        f"τ = {of(rows, 'tau')}."
    ]


SIGNALS = {"sparse": _sparse_signals, "spectrum": _spectrum}


def _noise(rows: Rows) -> list[str]:
    def by_ratio(row: dict[str, Any]) -> bool:
        return bool(row.get("snr_db", inf) < inf)

    added = "y was Ax plus independent Gaussian noise"
    return [
        _where(
            rows, lambda r: not r["noise_std"] and not by_ratio(r), lambda _: "there was no noise."
        ),
        _where(
            rows,
            lambda row: row["noise_std"],
            lambda some: f"the vector {added} of standard deviation {of(some, 'noise_std')}.",
        ),
        _where(
            rows,
            by_ratio,
            lambda some: (
                f"the vector {added} at an SNR of {of(some, 'snr_db')} dB: its standard deviation "
                "was ‖Ax‖/√m · 10^(−SNR/20) in each trial."
            ),
        ),
    ]


def _known_set(rows: Rows) -> str:
    counts, shares = ({row[key] for row in rows} for key in ("known", "known_fraction"))
    true = f"{listed(counts)} true"
    if len(shares) < len(counts):
        true = f"a share {listed(shares)} of the true"
    false = f"{of(rows, 'wrong')} false ones"
    if all(row["hidden"] for row in rows):
        false = "enough false ones to make k"
    return (
        f"a known set held {true} indices and {false}, chosen at random. Its weight was "
        f"{of(rows, 'known_weight')} and all others were 1, in the algorithms that take weights "
        "and set none of their own."
    )


def _groups(rows: Rows) -> str:
    layouts = (
        joined(" of ".join(reversed(group.split(":"))) for group in layout.split())
        for layout in dict.fromkeys(row["groups"] for row in rows)
    )
    return f"the indices fell into groups in which {'; or '.join(layouts)} were in the support."


def problem_sentences(rows: Rows) -> list[str]:
    """A key that has no words of its own, such as a generator's parameter, is given by name."""
    kind = rows[0]["kind"]
    found = [_sizes(rows, generated := ":" in kind)]
    if generated:
        found.append(f"A, x and y came from the function {kind}.")
    else:
        found += _matrices(rows) if "matrix" in rows[0] else []
        found += SIGNALS[kind](rows) if kind in SIGNALS else [f"The signal was of the kind {kind}."]
        same = "each seed had one signal for all cells, as far as their sizes allowed."
        found += [_where(rows, lambda row: row.get("same_signal"), lambda _: same), *_noise(rows)]
    worded = (*SIZES[:4], *PRIOR) if generated else BUILT_IN if kind in SIGNALS else SHARED
    if others := [key for key in rows[0] if key not in worded]:
        found.append(f"Further values were {'; '.join(f'{k} = {of(rows, k)}' for k in others)}.")
    found.append(_where(rows, lambda row: row.get("known") or row.get("wrong"), _known_set))
    found.append(_where(rows, lambda row: row.get("groups"), _groups))
    return list(filter(None, found))
