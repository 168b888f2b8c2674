"""The arrays of numbers in a MATLAB file, with a struct's fields named as ``problem.A``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
import scipy.sparse

NUMERIC = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class Variable(NamedTuple):
    shape: tuple[int, ...]
    load: Callable[[], Any]


Variables = Iterator[tuple[str, Variable]]


def _struct_fields(name: str, value: Any) -> Variables:
    dtype = getattr(value, "dtype", np.dtype(object))
    if dtype.names and value.size == 1:
        for field in dtype.names:
            yield from _struct_fields(f"{name}.{field}", value[field].item())
    elif dtype.kind in "biufc" and 0 not in value.shape:
        yield name, Variable(value.shape, lambda: value)


def _up_to_version_7(path: Path, wanted: Callable[[str], bool]) -> Variables:
    def load(name: str) -> Any:
        return scipy.io.loadmat(path, variable_names=[name], spmatrix=False)[name]

    listed = scipy.io.whosmat(path)
    plain = {name: shape for name, shape, kind in listed if kind in NUMERIC and 0 not in shape}
    for name, shape in plain.items():
        yield name, Variable(shape, partial(load, name))
    if not any(map(wanted, plain)):  # A struct must be read whole to list its fields.
        for name in (name for name, _, kind in listed if kind == "struct"):
            yield from _struct_fields(name, load(name))


def _values(dataset: Any) -> Any:
    values = dataset[()].T  # HDF5 lists MATLAB's axes in reverse.
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


def _sparse(group: Any, shape: tuple[int, int]) -> Any:
    if "data" not in group:  # All are zero.
        return scipy.sparse.csc_array(shape)
    return scipy.sparse.csc_array(tuple(_values(group[k]) for k in ("data", "ir", "jc")), shape)


def _version_7_3(group: Any, prefix: str) -> Variables:
    for key, item in group.items():
        name, kind = prefix + key, np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()
        if "MATLAB_empty" in item.attrs:
            continue
        if "MATLAB_sparse" in item.attrs:
            shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            yield name, Variable(shape, partial(_sparse, item, shape))
        elif kind == "struct":
            yield from _version_7_3(item, f"{name}.")
        elif kind in NUMERIC:
            yield name, Variable(item.shape[::-1], partial(_values, item))


@contextmanager
def open_mat(path: Path, wanted: Callable[[str], bool]) -> Iterator[dict[str, Variable]]:
    """The variables by name. Structs may be left out if a plain variable is ``wanted``."""
    if scipy.io.matlab.matfile_version(str(path))[0] == 2:
        import h5py  # Slow to import.

        with h5py.File(path, "r", locking=False) as file:
            yield dict(_version_7_3(file, ""))
    else:
        yield dict(_up_to_version_7(path, wanted))
