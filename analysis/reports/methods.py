"""A paragraph that says how a store's numbers were made, as a paper's methods section would."""

# ruff: noqa: RUF001  The text is mathematics, for people.

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..meaning.settings import PURSUIT, ROOT_LASSO, criterion_of, is_noisy
from ..meaning.signals import real_block
from ..reading.dataset import cells, definition, labels, runs
from ..reading.variables import FLOOR_DB
from ..statistics.rates import recovery, unknown
from .overview import is_approximate
from .problems import Rows, joined, listed, number, problem_sentences

Entry = Mapping[str, Any]

ALGORITHMS = {
    "basis_pursuit": "basis pursuit, which minimises Σ wᵢ|xᵢ| subject to ‖Ax − y‖ ≤ radius",
    "lasso": "the Lasso, which minimises ½‖y − Ax‖² + penalty · Σ wᵢ|xᵢ|",
    "sqrt_lasso": "the square-root Lasso, which minimises ‖y − Ax‖ + penalty · Σ wᵢ|xᵢ|",
    "two_stage": "basis pursuit, repeated with zero weights on k entries",
    "omp": "orthogonal matching pursuit, told k",
    "htp": "hard thresholding pursuit, told k",
    "cosamp": "compressive sampling matching pursuit, told k",
    "subspace_pursuit": "subspace pursuit, told k",
    "niht": "normalised iterative hard thresholding, told k",
    "irls": "iteratively reweighted least squares, told the noise level",
    "sbl": "sparse Bayesian learning, told the noise level",
    "amp": "approximate message passing",
    "vamp": "vector approximate message passing, which learns the noise, the amplitudes and a "
    "density for each group of equal weights",
    "oracle": "least squares on the true support",
    "bpdn": "unweighted ℓ1 minimisation",
    "irl1": "iteratively reweighted ℓ1 minimisation",
    "sdrl1": "support-driven reweighted ℓ1 minimisation",
    "isd": "iterative support detection",
    "cbir": "CBIR, one solve weighted by the belief",
    "bprl1": "bPRL1, reweighted by an updated belief",
    "box_l1": "one solve within [0, 1], weighted by the density",
    "ep": "expectation propagation",
}
RULES = {
    "theory": "from Zhang et al.'s (19), with φ = {phi}",
    "root": "of √(2φ ln|V|) times the size of A's entries, over the least weight on V, with "
    "φ = {phi}",
    "max": "of {share} times the least that makes every penalised entry zero",
    "cv": "from {folds}-fold cross-validation",
    "least_error": "of least error on the whole path",
    "tuned": "of least error as state evolution predicts it",
    "noise": "of {factor} times the norm of the trial's noise",
}
GROUP_WEIGHTS = {
    "optimal": "those of least statistical dimension",
    "tuned": "those of least predicted error",
}
CRITERIA = {
    "relative_error": "‖x̂ − x‖ ≤ {tolerance} ‖x‖",
    "signs": "x̂ had the signs of x, zeros included",
    "support": "x̂ had the support of x",
    "partial_signs": "x̂ had the signs of x, apart from entries of zero weight off the support",
    "thresholded": "x̂ had the signs of x after soft thresholding at {threshold}",
    "lemma": "its instance met the conditions of Zhang et al.'s Lemma 2, or of Lemma 3 if a weight "
    "off the support was zero",
}
LIBRARIES = {"wl1lab": "wl1lab", "python": "Python", "numpy": "NumPy", "scipy": "SciPy"}
LIBRARIES |= {"numba": "Numba"}
CVXPY = {"cvxpy": "CVXPY", "clarabel": "Clarabel"}


def _options(entry: Entry, rows: Rows) -> dict[str, Any]:
    """With the defaults that a reader would have to look up."""
    options, settings, program = (
        dict(entry["options"]),
        entry.get("settings", {}),
        entry.get("program"),
    )
    noisy = "tau" not in rows[0] and any(map(is_noisy, rows))  # A belief sets its own penalty.
    if "code" not in entry and not options.keys() & {"penalty", "radius"}:
        if "phi" in settings and (noisy or program == ROOT_LASSO):
            options["penalty"] = {"rule": "theory", "phi": settings["phi"]}
        elif program == PURSUIT:
            options["radius"] = 0
    of_rules = ("penalty_rule", "radius_rule", "phi", "share", "folds", "factor")
    return {k: v for k, v in settings.items() if "code" in entry or k not in of_rules} | options


def _value(value: Any) -> Any:
    if isinstance(value, list):
        return f"[{', '.join(map(number, value))}]"
    return str(value.get("array", value)) if isinstance(value, Mapping) else value


def _option(name: str, key: str, values: list[Any], rows: Rows) -> str:
    rules, plain = defaultdict[str, Rows](list), []
    for value in values:
        if isinstance(value, Mapping) and value.get("rule") in RULES:
            root = name == ROOT_LASSO and value["rule"] == "theory"
            rules["root" if root else value["rule"]].append(dict(value))
        else:
            words = GROUP_WEIGHTS if key == "group_weights" else {}
            plain.append(words.get(str(value), _value(value)))
    ways = [f"{key} = {listed(plain)}"] if plain else []
    for rule, tables in rules.items():
        gaps = {field: listed(table[field] for table in tables) for field in tables[0]}
        ways.append(f"a {key} {RULES[rule].format(**gaps)}")
        if rule in ("theory", "root") and any(real_block(row, {}) > 1 for row in rows):
            ways[-1] += ", adapted to the norms of blocks, complex entries or vectors"
        if rule == "theory" and not all(map(is_noisy, rows)):
            ways[-1] += " (without noise, an exact fit of y in its place)"
    return ", or ".join(ways)


def _algorithms(entries: Mapping[str, Entry], rows: Rows) -> list[str]:
    """A sentence for the labels that share a stem, a method and the names of their options."""
    tables = defaultdict[Any, list[dict[str, Any]]](list)
    for label, entry in entries.items():
        options, stem = _options(entry, rows), label.partition("(")[0]
        tables[stem, entry["name"], bool(entry.get("knows_signal")), *options].append(options)
    found, seen = [], set()
    for (stem, name, knowing, *keys), members in tables.items():
        what = ALGORITHMS.get(name, f"the function {name}" if "." in name or ":" in name else name)
        what = what or "not defined in this sweep"
        told = "; ".join(_option(name, key, [row[key] for row in members], rows) for key in keys)
        lead = f"was {what}{', with ' if told else ''}"
        if (stem, name) in seen:
            lead = f"also ran with {'' if told else 'its defaults'}"
        seen.add((stem, name))
        bound = " That reads the true x, so it is a reference and not a method." if knowing else ""
        found.append(f"“{stem}” {lead}{told}.{bound}")
    return found


def _norms(entries: Mapping[str, Entry], rows: Rows) -> str:
    """What the formulas mean where an entry is not one real number."""
    built_in = [row for row in rows if ":" not in row["kind"]]
    meanings = {
        "the modulus of a complex entry": any(row.get("complex") for row in built_in),
        "the 2-norm of a block": any(row.get("block", 1) > 1 for row in built_in),
        "the 2-norm across the vectors": any(row.get("vectors", 1) > 1 for row in built_in),
    }
    if not any(meanings.values()):
        return ""
    ignoring = any(entry["options"].get("ignore_blocks") for entry in entries.values())
    return (
        f"Here |xᵢ| is {joined((words for words, used in meanings.items() if used), 'or')}"
        f"{'; with ignore_blocks, each entry of a block stood alone' if ignoring else ''}."
    )


def _trials(data: xr.Dataset, counts: xr.Dataset) -> list[str]:
    ran = counts["trials"].values + unknown(counts)
    if not ran.any():
        return ["No trial has run yet."]
    least, most = ran[ran > 0].min(), ran.max()
    size = f"{most:,}" if least == most else f"from {least:,} to {most:,}"
    used = int(np.count_nonzero(ran.any(axis=0)))
    where = "one cell" if used == 1 else f"each of {used:,} cells"
    if not ran[:, ran.any(axis=0)].all():
        where = f"each cell that it tried, of {used:,} in all"
    first = definition(data)["first_seed"]
    found = [
        f"{'Each' if len(ran) > 1 else 'The'} algorithm ran {size} trial{'s' if most > 1 else ''} "
        f"in {where}, with seeds counted from {first}."
    ]
    if len(ran) > 1:
        found.append("For a given cell and seed, all algorithms met the same instance.")
    if missing := int(counts["not_run"].sum()):
        found.append(f"Another {missing:,} planned trials have not run.")
    if lost := int(unknown(counts).sum()):
        found.append(
            f"In all, {lost:,} ended without a verdict; estimates leave them out, and intervals "
            "allow for any outcome of each."
        )
    return found


def _criterion(criterion: Entry, rows: Rows) -> str:
    def meaning(entry: Entry) -> str:
        if entry["name"] not in CRITERIA:
            own = {k: v for k, v in entry.items() if k not in ("name", "label", "code", "told")}
            options = "".join(f", with {key} = {number(_value(v))}," for key, v in own.items())
            what = "function" if "code" in entry else "criterion"
            return f"the {what} {entry['name']}{options} said so"
        return CRITERIA[entry["name"]].format(**{k: number(v) for k, v in entry.items()})

    ways = {is_noisy(row): meaning(criterion_of(row, criterion)) for row in rows}
    text = ways[is_noisy(rows[0])]
    if len(set(ways.values())) > 1:
        text = f"{ways[False]} without noise, and with noise if {ways[True]}"
    failing = " An estimate that diverged, or was only one of several minimisers, failed."
    if "signs" in text and any(real_block(row, {}) > 1 for row in rows):
        text += " (blocks or complex entries agree in sign if they are within a right angle)"
    return f"A trial with the estimate x̂ counted as a recovery if {text}." + (
        "" if criterion["name"] == "lemma" else failing
    )


def _proven(data: xr.Dataset) -> str:
    count = int(data["certificate_error"].count()) if "certificate_error" in data else 0
    if not count:
        return ""
    return (
        f"In {count:,} of the trials, the solver stopped once a feasible point proved a failure; "
        "their errors are those of estimates that met the optimality conditions to 10⁻⁴."
    )


def _software(data: xr.Dataset, entries: Mapping[str, Entry]) -> str:
    workers = [worker for run in runs(data) for worker in run["workers"]]
    uses_cvxpy = any(entry.get("backend") == "cvxpy" for entry in entries.values())
    versions = [
        f"{name} {joined(sorted({worker[key] for worker in workers if key in worker}))}"
        for key, name in (LIBRARIES | CVXPY if uses_cvxpy else LIBRARIES).items()
        if any(key in worker for worker in workers)
    ]
    return f"The trials ran on {joined(versions)}." if versions else ""


def shows_error(data: xr.Dataset, counts: xr.Dataset) -> bool:
    """Whether verdicts alone can mislead, or say nothing because no trial recovered."""
    return is_approximate(data) or not counts["successes"].any()


def methods(data: xr.Dataset) -> str:
    """The problems, algorithms, trials, criterion, intervals and versions."""
    sweep, rows, counts = definition(data), cells(data), recovery(data)
    entries = {label: sweep["algorithms"][label] for label in labels(data)}
    errors = (
        f"The error is 20 log₁₀(‖x̂ − x‖/‖x‖) dB, counted as −{-FLOOR_DB:g} dB if it is less; its "
        "median has a distribution-free 95% interval between two order statistics."
    )
    fits = "A 50% point and its 95% interval come from a probit fit that allows the curve to bend."
    sentences = [
        *problem_sentences(rows),
        *_algorithms(entries, rows),
        _norms(entries, rows),
        *_trials(data, counts),
        _criterion(sweep["criterion"], rows),
        _proven(data),
        "Probabilities have Clopper and Pearson's exact 95% intervals.",
        fits if len(rows) > 1 else "",
        errors if shows_error(data, counts) else "",
        _software(data, entries),
    ]
    return " ".join(filter(None, sentences))
