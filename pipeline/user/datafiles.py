"""A user's arrays from NumPy, MATLAB, Matrix Market and text files. Nothing is unpickled."""

import gzip
import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from wl1lab.solvers import InputError
from wl1lab.solvers.internal import number_array, real_array

from .. import limits
from ..errors import SweepError
from .delimited import Numbers, parse_table
from .imaginary import as_fields

LARGEST_FILE = 8 * limits.MATRIX_ENTRIES + 2**20
# The names under which an archive may hold each array.
ROLES = {
    "matrix": ("a", "phi", "matrix"),
    "signals": ("x", "signals"),
    "measurements": ("y", "b", "measurements"),
    "weights": ("w", "weights"),
    "belief": ("beta", "belief"),
    "blocks": ("blocks", "groups", "labels"),
}
REAL_ROLES = ("weights", "belief", "blocks")
ZEROS = str.maketrans("123456789", "0" * 9)
UNREAD = (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".rds", ".rdata", ".h5", ".hdf5")


def _check_size(path: Path, shape: Iterable[int]) -> None:
    entries = math.prod(map(int, shape))
    limits.at_most(limits.MATRIX_ENTRIES, entries, f"entries in {path}", "use a smaller matrix")


def _is_wanted(name: str, member: str, role: str) -> bool:
    return name == member if member else name.lower() in ROLES[role]


def _choose(names: Collection[str], member: str, role: str, path: Path) -> str:
    """The array of that name or a usual one; else such a field of a struct; else the only one."""
    matches = [name for name in names if _is_wanted(name, member, role)]
    if not member:
        fields = [name for name in names if _is_wanted(name.rpartition(".")[2], "", role)]
        matches = matches or fields or list(names)
    if len(matches) == 1:
        return matches[0]
    held = ", ".join(names) or "no arrays of numbers"
    raise SweepError(f"{path} holds {held}; name the {role} as {path.name}:NAME")


def _npy_shape(file: IO[bytes]) -> tuple[int, ...]:
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    return read(file)[0]


def _numpy(path: Path, member: str, role: str) -> Any:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        _check_size(path, loaded.shape)
        return np.load(path, allow_pickle=False)
    with loaded as archive:
        sparse = {"format", "shape", "data"} <= set(archive) and not member
        for name in archive if sparse else [_choose(archive, member, role, path)]:
            with archive.zip.open(f"{name}.npy") as file:
                _check_size(path, _npy_shape(file))
        if not sparse:
            return archive[name]
        _check_size(path, archive["shape"])
    from scipy.sparse import load_npz  # Slow to import, as are SciPy's other readers.

    return load_npz(path)


def _matlab(path: Path, member: str, role: str) -> Any:
    from .matfiles import open_mat

    with open_mat(path, lambda name: _is_wanted(name, member, role)) as variables:
        variable = variables[_choose(variables, member, role, path)]
        _check_size(path, variable.shape)
        return variable.load()


def _is_remark(line: str) -> bool:
    return line.lstrip()[:1] in "%"


def _matrix_market(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    rows, columns, entries, layout, field, _ = mminfo(path)
    _check_size(path, [max(rows * columns, entries)])
    # SciPy stops at what it does not know, and would read 1,5 and 1.5D+02 as 1 and 1.5.
    number = (
        r"[+-]?\d+" if "integer" in field else r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf\w*)"
    )
    count = 2 * (layout == "coordinate") + {"pattern": 0, "complex": 2}.get(field, 1)
    entry = re.compile(rf"\s*(?:{number}(?:\s+|$)){{{count}}}", re.I)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", errors="replace") as file:
        done = next(n for n, line in enumerate(file, 1) if not _is_remark(line))  # The sizes.
        while text := file.read(2**20) + file.readline():
            forms = text.translate(ZEROS).split("\n")  # Few lines differ in more than digits.
            if wrong := {f for f in {*forms} if not (entry.fullmatch(f) or _is_remark(f))}:
                at = next(at for at, form in enumerate(forms) if form in wrong)
                line = text.split("\n")[at].strip()[:60]
                raise SweepError(
                    f"{path}, line {done + at + 1}: {line!r} is no {field} {layout} entry"
                )
            done += len(forms) - 1
    return mmread(path, spmatrix=False)


def _octave_text(path: Path, member: str, role: str) -> Numbers:
    """One full matrix is a table under comments; Octave's other types only look like one."""
    text = path.read_text(errors="replace")
    notes = re.findall(r"^# (name|type|ndims): (.*)", text, re.M)
    values = [value for _, value in notes]
    if len(values) != 2 or not re.fullmatch(r"(float )?(complex )?(matrix|scalar)", values[1]):
        held = ", ".join(f"{key} {value}" for key, value in notes)
        raise SweepError(f"{path} is Octave's text, but not one full matrix ({held}); use save -v7")
    _choose(values[:1], member, role, path)
    if "complex" in values[1]:
        return np.loadtxt(as_fields(text).split("\n"), complex, ndmin=2)
    return np.loadtxt(text.split("\n"), ndmin=2)


def _text(path: Path, role: str) -> Numbers:
    limits.at_most(LARGEST_FILE, path.stat().st_size, f"bytes in {path}", "save it as .npy")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise SweepError(f"{path} is not UTF-8 text; save it as CSV or .npy")
    try:
        return parse_table(text, vector=role not in ("matrix", "signals"))
    except ValueError as error:
        raise SweepError(f"{path}: {error}") from None


def _load(path: Path, member: str, role: str) -> Any:
    suffix = path.suffix.lower()
    if suffix in UNREAD:
        raise SweepError(f"{path}: {suffix} files are not read; save it as CSV or .npy")
    if suffix in (".npy", ".npz"):
        return _numpy(path, member, role)
    with path.open("rb") as file:
        start = file.read(128).lower()
    if suffix == ".mtx" or path.name.endswith(".mtx.gz") or b"%matrixmarket" in start:
        return _matrix_market(path)
    if start.startswith(b"# created by octave"):
        return _octave_text(path, member, role)
    if suffix == ".mat" and (member or b"\0" in start):  # Else it was saved with -ascii.
        return _matlab(path, member, role)
    return _text(path, role)


def split_member(reference: str) -> tuple[Path, str]:
    """``data.npz:A`` names one array of an archive, and ``data.mat:problem.A`` a struct's field."""
    file, _, member = reference.rpartition(":")
    return (
        (Path(file), member) if file.lower().endswith((".npz", ".mat")) else (Path(reference), "")
    )


def read_array(reference: str, role: str) -> Numbers:
    """The array in a file, for one of the `ROLES`."""
    path, member = split_member(reference)
    try:
        values = _load(path, member, role)
        if hasattr(values, "check_format"):  # A damaged index would be written out of bounds.
            values.check_format(full_check=True)
        return (real_array if role in REAL_ROLES else number_array)(str(path), values)
    except (SweepError, InputError):
        raise
    except OSError as error:
        raise SweepError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # The loaders raise many kinds for a damaged file.
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        reason = "it holds pickled objects or is no NumPy file" if pickled else error
        raise SweepError(f"cannot read {path} as an array of numbers: {reason}") from None
