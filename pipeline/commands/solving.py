"""One recovery from a user's own files."""

import io
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from wl1lab.solvers import Recovery
from wl1lab.solvers.internal import checked_matrix, checked_operator

from ..errors import SweepError
from ..problems.instances import Numbers, block_norms, linear_operator, structure_of
from ..store.durable import write_durably
from ..trials.calls.needs import Abilities, limits_of
from ..trials.methods import METHODS, method_of
from ..trials.trial import failure
from ..user.datafiles import read_array
from ..user.inputs import Inputs, is_function
from ..validation import choice

FORMATS = (".npy", ".csv", ".txt")


def parse_option(text: str) -> tuple[str, Any]:
    """``name=value``, where the value is a number, true, false or text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SweepError(f"--option {text}: write it as name=value")
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name, value


def read_vector(reference: str, role: str, size: int) -> Numbers:
    """A size that is out by one points to the top of a column, where text cannot tell."""
    values = read_array(reference, role)
    if values.shape == (size + 1, 1) and values[0, 0] == 0:
        cause = "if its first line, with the 0, is pandas' header, delete it"
    elif values.shape == (size - 1, 1):
        cause = "look for an empty line, or a first value that reads as a title"
    else:
        return values.ravel() if values.shape in ((size, 1), (1, size)) else values
    raise SweepError(f"{reference} has {len(values)} values, not {size}; {cause}")


def _read_data(matrix: str, measurements: str) -> tuple[Numbers, Numbers]:
    """A and y. If either is complex, so is y."""
    A = read_array(matrix, "matrix")
    m, n = checked_operator(A).shape
    y = read_vector(measurements, "measurements", m)
    if y.size == n != m:
        raise SweepError(
            f"{matrix} has {m} rows but {measurements} has {n} values; transpose the matrix"
        )
    if y.shape[:1] != (m,) or y.ndim > 2:
        raise SweepError(
            f"{measurements} has shape {y.shape}, but A has {m} rows; give one value for "
            "each, in a column for each right-hand side"
        )
    if y.shape == (m, 2) and A.dtype.kind == "c" != y.dtype.kind:
        raise SweepError(
            f"the two real columns of {measurements} may be the parts of one complex vector; "
            "write its entries as 1+2j, or those of two right-hand sides as 1+0j"
        )
    if not np.isfinite(y).all():
        raise SweepError(f"{measurements} holds NaN or infinity; every entry must be finite")
    return A, y.astype(np.result_type(A, y))


def _read_blocks(given: Any, n: int) -> tuple[Any, int]:
    """A size, or the labels in a file; and how many blocks that makes."""
    if str(given).isdecimal():
        if int(given) < 1 or n % int(given):
            raise SweepError(f"--blocks {given} must divide the {n} columns of the matrix")
        return int(given), n // int(given)
    labels = read_vector(str(given), "blocks", n)
    if labels.shape != (n,) or not (np.isfinite(labels) & (labels == labels.round())).all():
        raise SweepError(f"{given} must hold a whole number for each of {n} columns: its block")
    return labels.astype(int), len(np.unique(labels))


def solve_files(
    matrix: str, measurements: str, algorithm: str | None, given: dict[str, Any]
) -> tuple[str, Recovery]:
    """``given`` holds the algorithm's arguments, with files for those that are arrays."""
    inputs = Inputs()
    if is_function(algorithm):
        name = inputs.add_function(algorithm, 2, "--algorithm").name
    else:
        blind = [word for word, method in METHODS.items() if "instance" not in method.facts]
        if algorithm in METHODS.keys() - blind:
            raise SweepError(f"{algorithm} needs the true signal, so it runs only in a sweep")
        usual = "lasso" if "penalty" in given else "basis_pursuit"
        name = choice(algorithm or usual, blind, "--algorithm", "algorithm")
    defaults = (method := method_of(name, inputs)).parameters
    A: Any
    A, y = _read_data(matrix, measurements)
    (m, n), structure = A.shape, structure_of(y, 2 if "blocks" in given else 1)
    if not method.own:
        limits = limits_of(method, given, given.get("backend", "native"), None)
        if objection := Abilities(name, {name: method.supports, **limits}).objection(structure):
            raise SweepError(objection.partition(", or add")[0])
    options = [key for key in defaults if method.own or key != "start"]
    for key in given.keys() - options:
        raise SweepError(f"{name} takes no {key}; it takes {', '.join(options) or 'no options'}")
    counts = {"weights": n, "belief": n}
    if "blocks" in given:
        blocks, counts["weights"] = _read_blocks(given["blocks"], n)
        given = given | {"blocks": blocks}
    arrays = {key: read_vector(given[key], key, counts[key]) for key in counts if key in given}
    usual_values = {
        "weights": np.ones(counts["weights"]),
        "blocks": 1,
        "bounds": None,
        "backend": "native",
        "rng": np.random.default_rng(0),
    }
    arguments = {k: v for k, v in usual_values.items() if defaults.get(k) is ...}
    arguments |= {name: size for name, size in (("m", m), ("n", n)) if name in defaults} | given
    arguments |= arrays
    method.refuse_missing(name, arguments, "see wl1lab solve --help")
    if method.own and method.own.takes_operator:
        A = linear_operator(checked_operator(A), y.dtype)
    elif not method.own and A.dtype.kind != "c":
        A = checked_matrix(A)
    try:
        return name, method.attempt(A, y, arguments, 0).recovery
    except Exception as error:  # The user's code may raise anything.
        if method.own is None:
            raise
        raise SweepError(failure(error, name)["message"]) from None


def describe_recovery(name: str, recovery: Recovery) -> str:
    if not np.isfinite(recovery.x).all():
        return f"algorithm: {name}\nstatus: diverged; the estimate is not finite"
    support = np.flatnonzero(block_norms(recovery.x, 1))
    lines = [
        f"algorithm: {name}",
        f"status: {recovery.status or 'no convex solve, so no certificate'}",
    ]
    if recovery.x.ndim > 1:
        lines.append(f"right-hand sides: {recovery.x.shape[1]}, which share their support")
    if recovery.iterations:
        proof = recovery.iterations[-1].solution.certificate
        lines.append(
            f"certificate: optimal {'yes' if proof.optimal else 'no'}, "
            f"unique {'yes' if proof.unique else 'no'} "
            f"(primal error {proof.primal_error:.1e}, dual error {proof.dual_error:.1e})"
        )
    indices = " ".join(map(str, support))
    lines.append(f"support, counting from 0 ({len(support)} of {len(recovery.x)}): {indices}")
    rows = (", ".join(f"{value:.9g}" for value in np.ravel(recovery.x[i])) for i in support)
    return "\n".join(lines + [f"x[{i}] = {row}" for i, row in zip(support, rows, strict=True)])


def save_estimate(path: Path, x: Numbers) -> None:
    buffer = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(buffer, x)
    else:
        table, mark = x.reshape(len(x), -1), "," if path.suffix.lower() == ".csv" else " "
        entry = "%.17g%+.17gj" if x.dtype.kind == "c" else "%.17g"
        np.savetxt(buffer, table, fmt=[entry] * table.shape[1], delimiter=mark)
    write_durably(path, buffer.getvalue())
