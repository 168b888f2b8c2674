"""One recovery from a user's own files."""

import io
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from wl1lab.solvers import Recovery
from wl1lab.solvers.internal import checked_matrix, checked_measurements

from ..errors import SweepError
from ..problems.instances import Floats
from ..store.durable import write_durably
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


def read_vector(reference: str, role: str, size: int) -> Floats:
    """A size that is out by one points to the top of a column, where text cannot tell."""
    values = read_array(reference, role)
    if values.shape == (size + 1, 1) and values[0, 0] == 0:
        cause = "if its first line, with the 0, is pandas' header, delete it"
    elif values.shape == (size - 1, 1):
        cause = "look for an empty line, or a first value that reads as a title"
    else:
        return values
    raise SweepError(f"{reference} has {len(values)} values, not {size}; {cause}")


def solve_files(
    matrix: str, measurements: str, algorithm: str | None, given: dict[str, Any]
) -> tuple[str, Recovery]:
    """``given`` holds the algorithm's arguments, with files for ``weights`` and ``belief``."""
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
    for key in given.keys() - defaults.keys():
        raise SweepError(f"{name} takes no {key}; it takes {', '.join(defaults) or 'no options'}")
    A = checked_matrix(read_array(matrix, "matrix"))
    m, n = A.A.shape
    y = read_vector(measurements, "measurements", m)
    if y.size == n != m:
        raise SweepError(
            f"{matrix} has {m} rows but {measurements} has {n} values; transpose the matrix"
        )
    y = checked_measurements(y, A)
    arrays = {key: read_vector(given[key], key, n) for key in ("weights", "belief") if key in given}
    usual_values = {
        "weights": np.ones(n),
        "bounds": None,
        "backend": "native",
        "rng": np.random.default_rng(0),
    }
    arguments = {k: v for k, v in usual_values.items() if defaults.get(k) is ...}
    arguments |= {name: size for name, size in (("m", m), ("n", n)) if name in defaults} | given
    arguments |= {
        key: values.ravel() if 1 in values.shape else values for key, values in arrays.items()
    }
    method.refuse_missing(name, arguments, "see wl1lab solve --help")
    try:
        return name, method.attempt(A.A if method.own else A, y, arguments, 0).recovery
    except Exception as error:  # The user's code may raise anything.
        if method.own is None:
            raise
        raise SweepError(failure(error, name)["message"]) from None


def describe_recovery(name: str, recovery: Recovery) -> str:
    if not np.isfinite(recovery.x).all():
        return f"algorithm: {name}\nstatus: diverged; the estimate is not finite"
    (support,) = recovery.x.nonzero()
    lines = [
        f"algorithm: {name}",
        f"status: {recovery.status or 'no convex solve, so no certificate'}",
    ]
    if recovery.iterations:
        proof = recovery.iterations[-1].solution.certificate
        lines.append(
            f"certificate: optimal {'yes' if proof.optimal else 'no'}, "
            f"unique {'yes' if proof.unique else 'no'} "
            f"(primal error {proof.primal_error:.1e}, dual error {proof.dual_error:.1e})"
        )
    indices = " ".join(map(str, support))
    lines.append(f"support, counting from 0 ({len(support)} of {len(recovery.x)}): {indices}")
    return "\n".join(lines + [f"x[{i}] = {recovery.x[i]:.9g}" for i in support])


def save_estimate(path: Path, x: Floats) -> None:
    buffer = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(buffer, x)
    else:
        np.savetxt(buffer, x, fmt="%.17g")
    write_durably(path, buffer.getvalue())
