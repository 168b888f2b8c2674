"""A user's function, packed so that any worker runs the very same code from the very same state."""

import inspect
import pickle
import re
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wl1lab.solvers import InputError
from wl1lab.solvers.internal import number_array, real_array

from .live import Address, apply_settings, is_importable, packed, settings_of
from .reach import Reach
from .sources import Importer, Source, collect, imports_relatively, is_local, read_source
from .state import Snapshot, generators_kept, seed_generators

SEQUENCE_HINT = re.compile(r"array|list|tuple|sequence", re.IGNORECASE)
_UNKEPT = nullcontext()


class Parameter(NamedTuple):
    """``default`` is a number, a boolean or text; else ``...`` for none, and None for any other.

    If a ``partial`` has ``bound`` it, only an option displaces that value.
    """

    default: Any
    takes_vector: bool
    bound: bool

    @classmethod
    def of(cls, parameter: inspect.Parameter, bound: bool) -> "Parameter":
        default = parameter.default
        default = default.item() if isinstance(default, np.generic) else default
        vector = isinstance(default, list | tuple | np.ndarray | range) or bool(
            SEQUENCE_HINT.search(str(parameter.annotation))
        )
        if default is parameter.empty:
            return cls(..., vector, bound)
        scalar = isinstance(default, bool | int | float | str)
        return cls(default if scalar else None, vector, bound)


class _Loaded(NamedTuple):
    function: Callable[..., Any]
    importer: Importer
    reach: Reach
    state: Snapshot


@dataclass
class UserFunction:
    """``target`` is a pickle of the function, or its module and name.

    ``code`` and ``values`` are the digests of its `Reach`, and ``parameters`` those after the data.
    It ``takes_operator`` if its parameter for the matrix is annotated as a ``LinearOperator``.
    """

    name: str
    text: str
    target: bytes | tuple[str, str]
    sources: dict[str, Source]
    settings: dict[Address, bytes] = field(default_factory=dict)
    code: str = ""
    values: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    takes_operator: bool = False
    _loaded: _Loaded | None = field(default=None, repr=False, compare=False)
    # The objects of the user's own session, by id. A copy may share some, as Numba's functions do.
    _users: dict[int, Any] = field(default_factory=dict, repr=False, compare=False)
    _in_worker: bool = field(default=False, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None, "_users": {}, "_in_worker": True}

    def load(self) -> _Loaded:
        if self._loaded is None:
            importer = Importer(self.sources)
            with importer, generators_kept():
                seed_generators(0)
                if isinstance(self.target, bytes):
                    function = pickle.loads(self.target)
                else:
                    function = getattr(import_module(self.target[0]), self.target[1])
                apply_settings(self.settings)
                reach = Reach(function)
            state = Snapshot(item for item in reach.holders if id(item) not in self._users)
            self._loaded = _Loaded(function, importer, reach, state)
        return self._loaded

    def prepare(self) -> None:
        """Load now what its first call would."""
        self.load()

    def lacking(self, arguments: Collection[str]) -> list[str]:
        """The parameters without which it cannot be called on these."""
        needed = (name for name, item in self.parameters.items() if item.default is ...)
        return [name for name in needed if name not in arguments]

    def takers_of_k(self, options: Mapping[str, Any]) -> list[str]:
        """The options that ask for the trial's k. A Python function names its parameter so."""
        return []

    def inspected(self, data: int) -> "UserFunction":
        """Load it, and note its digests and the parameters after the first ``data``."""
        function, _, reach, _ = self.load()
        signature = inspect.signature(function, follow_wrapped=not isinstance(function, partial))
        signature.bind_partial(*[None] * data)
        self.code, self.values = reach.code, reach.values
        given = list(signature.parameters.values())
        matrices = given[:1] if data == 2 else [item for item in given if item.name == "A"]
        self.takes_operator = any("LinearOperator" in str(item.annotation) for item in matrices)
        bound = function.keywords if isinstance(function, partial) else {}
        self.parameters = {
            item.name: Parameter.of(item, item.name in bound)
            for item in given[data:]
            if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)
        }
        return self

    def call(self, data: tuple[Any, ...], options: dict[str, Any], seed: int) -> tuple[Any, float]:
        """Its result on copies of the arguments, and the seconds that it alone took."""
        function, importer, _, state = self._loaded or self.load()
        if not state.restore():
            self._loaded = None
            function, importer, _, _ = self.load()
        copies, options = list(map(_copy, data)), {k: _copy(v) for k, v in options.items()}
        with importer, _UNKEPT if self._in_worker else generators_kept():
            seed_generators(seed)
            start = perf_counter()
            result = function(*copies, **options)
            return result, perf_counter() - start

    def returned(
        self, what: str, value: Any, shape: tuple[int, ...], real: bool = True
    ) -> NDArray[Any]:
        """A copy of an array that it returned; a column is as good as a vector."""
        if type(value) is np.ndarray and value.shape == shape and value.dtype == float:
            return value.copy(order="K")
        if value is None:
            raise InputError(f"{self.name} returned no {what}")
        array = (real_array if real else number_array)(f"the {what} from {self.name}", value)
        if array.shape not in (shape, (*shape, 1)):
            raise InputError(f"{self.name} returned {what} of shape {array.shape}, not {shape}")
        return array.reshape(shape).copy(order="K")

    def provenance(self) -> dict[str, Any]:
        modules = {name: source.text for name, source in self.sources.items()}
        return {"hash": self.code, "source": self.text, "modules": modules}


def _copy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy("K")
    return list(map(_copy, value)) if isinstance(value, list) else value


def from_file(path: Path, function: str) -> UserFunction:
    """The function as the files have it, whatever has been imported."""
    module, source, folder = path.stem, read_source(path), path.resolve().parent
    if not is_local(module, "") or "." in module:
        module = f"_{module.replace('.', '_')}_of_the_user"
    while (folder / "__init__.py").is_file() and imports_relatively(source):
        module, folder = f"{folder.name}.{module}".removesuffix(".__init__"), folder.parent
    sources = collect({module: source}, [module], [str(folder), *sys.path])
    return UserFunction(f"{path.name}:{function}", "", (module, function), sources)


def from_callable(function: Callable[..., Any]) -> UserFunction:
    """The function as calling it here would run it."""
    name, home = getattr(function, "__name__", type(function).__name__), "python"
    live = Reach(function)
    sources = collect({}, live.modules, [])
    if (
        is_importable(function)
        and function.__module__ in sources
        and "." not in function.__module__
    ):
        home = f"{function.__module__}.py"
    try:
        text = inspect.getsource(function)
    except (OSError, TypeError):  # Typed at a prompt, or not a plain function.
        text = ""
    packing = UserFunction(f"{home}:{name}", text, packed(function), sources)
    packing._users = {id(item): item for item in live.holders}
    while True:  # A setting can bring further ones within reach.
        _, importer, reach, _ = packing.load()
        found = settings_of(reach.bindings, importer.modules)
        if found.keys() <= packing.settings.keys():
            return packing
        packing.settings, packing._loaded = found | packing.settings, None
