"""How the parameters of a user's function get their values: from options, or from the problem."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..errors import SweepError
from ..problems.cells import RATIOS, SIZES
from ..user.functions import Parameter, UserFunction
from ..user.inputs import Inputs
from ..validation import REQUIRED, SCALAR, TEXT, checked, listed, peek, read, swept
from .grid import Grid


def told_keys(function: UserFunction, grid: Grid, filled: Collection[str]) -> tuple[str, ...]:
    """The parameters, apart from those ``filled`` otherwise, that take the problem's value.

    A key that the sweep leaves at its default does not displace a function's own default, and
    a ratio that the sweep does not use has no value to give.
    """
    given = {*SIZES, *grid.given, *(["noise_std"] if "snr_db" in grid.given else [])}
    return tuple(
        name
        for name, parameter in sorted(function.parameters.items())
        if name in grid.cells[0]
        and name not in filled
        and not parameter.bound
        and (name in given or (parameter.default is ... and name not in RATIOS))
    )


def asks_for_blocks(function: UserFunction, grid: Grid) -> bool:
    """Whether an algorithm's parameter ``blocks`` takes the size of the problem's, like a key."""
    parameter = function.parameters.get("blocks")
    if parameter is None or parameter.bound or "blocks" in grid.cells[0]:
        return False
    return parameter.default in (..., None) or "block" in grid.given


def _one(value: Any, inputs: Inputs, place: str) -> Any:
    if isinstance(value, Mapping):
        return inputs.add_option(read(value, {"file": (TEXT, REQUIRED)}, place)["file"], place)
    if isinstance(value, np.ndarray) and value.ndim:
        return inputs.add_option(value, place)
    if isinstance(value, list | tuple | range):
        return [checked(SCALAR, item, place) for item in value]
    return checked(SCALAR, value, place)


def option_values(
    parameter: Parameter, grid: Grid, inputs: Inputs, given: Any, place: str
) -> list[Any]:
    """The values to sweep. A vector is one value where the parameter, or its form, says so."""
    if hasattr(given, "__array__") and np.ndim(given):  # Also a pandas Series and the like.
        given = np.asarray(given)
    if isinstance(given, Mapping):
        return [_one(given, inputs, place)] if peek(given, "file") else swept(given, SCALAR, place)
    if not (
        given.ndim == 1
        if isinstance(given, np.ndarray)
        else isinstance(given, list | tuple | range)
    ):
        return [_one(given, inputs, place)]
    if any(isinstance(item, list | tuple | np.ndarray | Mapping) for item in given[:1]):
        return [_one(item, inputs, place) for item in listed(given, place)]
    scalar = parameter.default not in (None, ...)
    if parameter.takes_vector or (isinstance(given, np.ndarray | tuple) and not scalar):
        return [_one(given, inputs, place)]
    if len(given) in {cell.n for cell in grid.cells} and (
        isinstance(given, np.ndarray) or not scalar
    ):
        raise SweepError(
            f"{place} has n entries, so it may be one vector or values to sweep. For a vector, put "
            "it in a list of its own, [[...]]; for a sweep, give a list and the parameter a number "
            "as its default"
        )
    return swept(given, SCALAR, place)
