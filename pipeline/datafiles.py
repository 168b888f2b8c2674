"""A user's arrays from .npy, .npz, .mat and text files. Nothing is unpickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wl1lab.solvers import InputError, real_array

from . import limits
from .delimited import read_delimited
from .errors import SweepError
from .problems import Floats

LARGEST_FILE = 8 * limits.MATRIX_ENTRIES + 2**20
# The names under which an archive may hold each array.
ROLES = {
    "matrix": ("a", "phi", "matrix"),
    "signals": ("x", "signals"),
    "measurements": ("y", "b", "measurements"),
    "weights": ("w", "weights"),
    "belief": ("beta", "belief"),
}


def _member(names: list[str], wanted: str, role: str, path: Path) -> str:
    matches = [n for n in names if (n == wanted if wanted else n.lower() in ROLES[role])]
    if len(matches) == 1 or (len(names) == 1 and not wanted):
        return (matches or names)[0]
    raise SweepError(
        f"{path} holds {', '.join(names) or 'no arrays'}; name the {role} as {path.name}:NAME"
    )


def _load(path: Path, member: str, role: str) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        loaded = np.load(path, allow_pickle=False)
        if not isinstance(loaded, Mapping):
            return loaded
        with loaded as archive:  # type: ignore[attr-defined]
            name = _member(list(archive), member, role, path)
            size = max(item.file_size for item in archive.zip.infolist())
            limits.at_most(LARGEST_FILE, size, f"bytes in {path}", "use a smaller matrix")
            return archive[name]
    if suffix == ".mat":
        from scipy.io import loadmat, whosmat  # Slow to import.

        shapes = {name: shape for name, shape, _ in whosmat(path)}
        name = _member(list(shapes), member, role, path)
        entries = np.prod(shapes[name], dtype=float)
        limits.at_most(limits.MATRIX_ENTRIES, entries, f"entries in {path}", "use a smaller matrix")
        return loadmat(path, variable_names=[name], spmatrix=False)[name]
    if suffix in (".xlsx", ".xls", ".ods", ".pkl", ".pickle"):
        raise SweepError(f"{path}: {suffix} files are not read; save it as CSV or .npy")
    return read_delimited(path, vector=role not in ("matrix", "signals"))


def split_member(reference: str) -> tuple[Path, str]:
    """``data.npz:A`` names one array of an archive."""
    file, _, member = reference.rpartition(":")
    return (
        (Path(file), member) if file.lower().endswith((".npz", ".mat")) else (Path(reference), "")
    )


def read_array(reference: str, role: str) -> Floats:
    """The array in a file, for one of the `ROLES`."""
    path, member = split_member(reference)
    try:
        limits.at_most(
            LARGEST_FILE, path.stat().st_size, f"bytes in {path}", "use a smaller matrix"
        )
        return real_array(str(path), _load(path, member, role))
    except (SweepError, InputError):
        raise
    except OSError as error:
        raise SweepError(f"cannot read {path}: {error.strerror or error}") from None
    except NotImplementedError:
        raise SweepError(f"{path} is a MATLAB 7.3 file; save it with the option -v7") from None
    except Exception as error:  # The loaders raise many kinds for a damaged file.
        reason = "it holds pickled objects or is no NumPy file" if "pickle" in str(error) else error
        raise SweepError(f"cannot read {path} as an array of numbers: {reason}") from None
