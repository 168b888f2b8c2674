"""What a figure calls a store's keys and variables. A user's own text stays text."""

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from ..reading.wording import shown


class Term(NamedTuple):
    """A key's words on an axis, its ``short`` form in a legend if it has one, and its unit."""

    words: str
    short: str = ""
    unit: str = ""


TERMS = {
    "n": Term("unknowns $n$", "n"),
    "k": Term("nonzeros $k$", "k"),
    "m": Term("measurements $m$", "m"),
    "m/n": Term("$m/n$"),
    "delta": Term(r"$\delta = m/n$", "δ"),
    "rho": Term(r"$\rho = k/m$", "ρ"),  # noqa: RUF001
    "theta": Term(r"$\theta = m\,/\,(2k\,\ln(n-k))$"),
    "rescaled_m": Term(r"$m\,/\,(2\eta k\,\ln(n-k))$"),
    "tau": Term(r"$\tau$", "τ"),
    "noise_std": Term(r"noise level $\sigma$", "σ"),  # noqa: RUF001
    "noise_variance": Term(r"noise variance $\sigma^2$"),
    "snr_db": Term("SNR", unit="dB"),
    "known": Term("true indices in the known set", "known"),
    "wrong": Term("false indices in the known set", "wrong"),
    "known_fraction": Term("known share of the support", "known fraction"),
    "known_weight": Term("weight on the known set", "known weight"),
    "matrix_density": Term("density of the matrix"),
    "correlation": Term("correlation of neighbouring columns", "correlation"),
    "decay": Term("decay exponent", "decay"),
    "block": Term("entries in a block", "block"),
    "vectors": Term("vectors that share a support", "vectors"),
    "degree": Term("nonzeros in a column", "degree"),
    "same_matrix": Term("same matrix"),
    "same_signal": Term("same signal"),
    "share": Term("penalty, as a share of the largest", "share"),
    "factor": Term("radius over the norm of the noise", "factor"),
    "phi": Term(r"$\phi$ in the penalty", "φ"),
    "max_solves": Term("most solves"),
    "max_rounds": Term("most rounds"),
    "error_db": Term("error", unit="dB"),
    "relative_error": Term("relative error"),
    "misses": Term("missed nonzeros"),
    "false_positives": Term("false nonzeros"),
    "support_size": Term("nonzeros in the estimate"),
    "seconds": Term("time", unit="s"),
    "solves": Term("number of solves"),
    "initial_errors": Term("errors of the first guess"),
    "right_flips": Term("right flips"),
    "eta": Term(r"$\eta$"),
}


def visible(text: str) -> str:
    """Matplotlib hides a legend's entry that starts with an underscore."""
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def literal(text: str) -> str:
    """Text that Matplotlib neither typesets as mathematics nor hides from a legend."""
    return visible(text.replace("$", r"\$"))


def term(key: str, *, own: bool = False) -> Term:
    """A key that is the user's ``own`` means what they make of it, whatever its name."""
    return TERMS[key] if key in TERMS and not own else Term(literal(key))


def axis_label(meant: Term, before: str = "") -> str:
    return " ".join(filter(None, [before, meant.words, f"({meant.unit})" if meant.unit else ""]))


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "∞" if value == inf else literal(shown(value)) or "none"


def equation(meant: Term, value: Any) -> str:
    return f"{meant.short or meant.words} = {value_text(value)} {meant.unit}".rstrip()


def named(values: Mapping[str, Any], keys: list[str]) -> str:
    return ", ".join(equation(term(key), values[key]) for key in keys)
