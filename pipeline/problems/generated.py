"""An instance from a user's generator: its call, and the checks of what it returns."""

import zlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from wl1lab.solvers import InputError
from wl1lab.solvers.internal import checked_operator

from ..user.functions import UserFunction
from ..user.inputs import Inputs
from .cells import STRUCTURE, Cell, Key
from .instances import Implicit, Instance, block_norms, entries_of, support_first

PARTS = ("A", "y", "x", "belief", "weights", "blocks")


def _matrix(function: UserFunction, given: Any, cell: Cell) -> Any:
    shape, sparse = (cell.m, cell.n), hasattr(given, "tocsc")
    as_array = partial(function.returned, "A", given, shape, real=False)
    if not (sparse or hasattr(given, "matvec")):
        return as_array()
    if tuple(given.shape) != shape:
        raise InputError(f"{function.name} returned A of shape {tuple(given.shape)}, not {shape}")
    A = checked_operator(given)
    if sparse:
        return Implicit(A, as_array, partial(A.columns, np.array([cell.n - 1])))
    # A column of a transform has zeros that are only rounding errors, and this has none.
    return Implicit(A, A.formed, lambda: A @ np.cos(np.arange(cell.n) ** 1.5))


def _block(function: UserFunction, given: Any, n: int) -> int:
    if not (isinstance(given, int | np.integer) and given >= 1 and n % given == 0):
        raise InputError(
            f"{function.name} has blocks of {given!r:.40}; give one size, which divides n={n}"
        )
    return int(given)


def returned_parts(
    function: UserFunction, keys: Mapping[str, Key], rng: Generator, cell: Cell
) -> dict[str, Any]:
    """All of an instance but its ``order``. If any of A, y and x is complex, so are y and x."""
    m, n, seed = cell.m, cell.n, zlib.crc32(rng.bit_generator.state["state"]["state"].tobytes())
    rare = {name for name, key in keys.items() if key.rare}
    unset = {name for name in rare if cell[name] == keys[name].default}
    arguments = {name: cell[name] for name in function.parameters.keys() & cell.keys() - unset}
    declared = {name: cell[name] for name in STRUCTURE.keys() & rare - unset}
    made, _ = function.call((rng,), arguments, seed)
    if isinstance(made, tuple) and len(made) == 3:
        made = dict(zip(PARTS, made, strict=False))
    if not isinstance(made, Mapping) or not {*PARTS[:3]} <= made.keys() <= {*PARTS}:
        raise InputError(
            f"{function.name} must return (A, y, x), or a dictionary with those keys and perhaps "
            "belief, weights or blocks"
        )
    A = _matrix(function, made["A"], cell)
    block = _block(function, made.get("blocks", declared.get("block", 1)), n)
    if declared.get("block", block) != block:
        raise InputError(
            f"{function.name} returned blocks of {block}, but the problem has "
            f"block={declared['block']}; give only one of them"
        )
    vectors = declared.get("vectors") or (np.shape(made["x"])[1] if np.ndim(made["x"]) == 2 else 1)
    columns = (vectors,) if vectors > 1 else ()
    by_block = np.size(made.get("weights", ())) == n // block
    shapes = {"y": (m, *columns), "x": (n, *columns), "belief": (n,)}
    shapes["weights"] = (n // block if by_block else n,)
    parts = {
        name: function.returned(name, made[name], shape, real=name not in ("y", "x"))
        for name, shape in shapes.items()
        if name in made
    }
    for name, array in (parts if isinstance(A, Implicit) else {"A": A, **parts}).items():
        if not np.isfinite(array[array != np.inf] if name == "weights" else array).all():
            raise InputError(f"{function.name} returned NaN or infinity in its {name}")
    types = (A.operator if isinstance(A, Implicit) else A).dtype, parts["y"], parts["x"]
    field = complex if declared.get("complex") else np.result_type(*types)
    parts |= {name: parts[name].astype(field, copy=False) for name in ("y", "x")}
    if "belief" in parts and (np.dtype(field).kind == "c" or columns or block > 1):
        raise InputError(f"{function.name} returned a belief, which is for one real, binary vector")
    if "weights" in parts and by_block:
        parts["weights"] = parts["weights"].repeat(block)
    return {"matrix": A, "block": block, **parts}


def generated(
    function: UserFunction, keys: Mapping[str, Key], rng: Generator, cell: Cell, inputs: Inputs
) -> Instance:
    parts = returned_parts(function, keys, rng, cell)
    order = support_first(rng, block_norms(parts["x"], parts["block"]))
    return Instance(order=entries_of(order, parts["block"]), **parts)
