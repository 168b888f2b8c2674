"""A user's function, packed with its local modules so that any worker runs the very same code."""

import inspect
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from wl1lab.solvers import InputError, Recovery, Solution, real_array

from ..errors import SweepError
from ..trials.kinds import Floats
from .sources import Source, essence, gather, is_local, read_source, walk

_swapping = threading.RLock()


@dataclass
class Plugin:
    """``target`` is a pickle of the function, or its module and name.

    ``parameters`` are those after the data, with their defaults; ``...`` means none.
    """

    name: str
    digest: str
    text: str
    target: bytes | tuple[str, str]
    sources: dict[str, Source]
    parameters: dict[str, Any] = field(default_factory=dict)
    _modules: dict[str, ModuleType] = field(default_factory=dict, repr=False)
    _function: Callable[..., Any] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_modules": {}, "_function": None}

    # As an import finder and loader, it serves the packed sources and not the files, which the
    # user may edit while a sweep runs.
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        file = Path(self.sources[name].file)
        spec = ModuleSpec(name, self, origin=str(file))  # type: ignore[arg-type]
        spec.has_location = True
        spec.submodule_search_locations = [str(file.parent)] if file.stem == "__init__" else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source.text, source.file, "exec"), vars(module))

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        def remove() -> dict[str, ModuleType]:
            return {name: sys.modules.pop(name) for name in self.sources if name in sys.modules}

        with _swapping:
            others = remove()
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._modules = remove()
                sys.modules.update(others)

    def load(self) -> Callable[..., Any]:
        if self._function is None:
            with self._own_modules():
                if isinstance(self.target, bytes):
                    self._function = pickle.loads(self.target)
                else:
                    self._function = getattr(import_module(self.target[0]), self.target[1])
        assert self._function is not None
        return self._function

    def call(self, *data: Any, **options: Any) -> Any:
        function = self.load()
        with self._own_modules():
            return function(*data, **options)

    def checked(self, what: str, value: Any, shape: tuple[int, ...]) -> Floats:
        """An array that the function returned; a column is as good as a vector."""
        if value is None:
            raise InputError(f"{self.name} returned no {what}")
        array = real_array(f"the {what} from {self.name}", value)
        if array.shape not in (shape, (*shape, 1)):
            raise InputError(f"{self.name} returned {what} of shape {array.shape}, not {shape}")
        if np.isnan(array).any() or (what != "weights" and np.isinf(array).any()):
            raise InputError(f"{self.name} returned NaN or infinity in its {what}")
        # A vector is measured later, when the function may have reused its memory.
        return array.reshape(shape) if len(shape) > 1 else array.flatten()

    def recover(self, A: Floats, y: Floats, arguments: dict[str, Any], seed: int) -> Recovery:
        """Call it as an algorithm, on copies, with NumPy's global generator seeded."""
        copies = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
        with _swapping:
            state = np.random.get_state()
            np.random.seed(seed)
            try:
                result = self.call(A.copy(order="K"), y.copy(), **copies)
            finally:
                np.random.set_state(state)
        if isinstance(result, Solution):
            result = Recovery.of(result, arguments.get("weights", np.ones(len(result.x))))
        if isinstance(result, Recovery):
            return Recovery(self.checked("estimate", result.x, A.shape[1:]), result.iterations)
        return Recovery(self.checked("estimate", result, A.shape[1:]))

    def provenance(self) -> dict[str, Any]:
        modules = {name: source.text for name, source in self.sources.items()}
        return {"hash": self.digest, "source": self.text, "modules": modules}


def refuse_nesting() -> None:
    """A script that holds both a function and the call to `run` would start a sweep per import."""
    if any(isinstance(finder, Plugin) for finder in sys.meta_path):
        raise SweepError(
            'it starts a sweep when imported; put that under if __name__ == "__main__":'
        )


def _digest(main: bytes, helpers: dict[str, Source]) -> str:
    code = "".join(f"\0{name}\0{essence(helpers[name])}" for name in sorted(helpers))
    return sha256(main + code.encode()).hexdigest()[:16]


def from_file(path: Path, function: str) -> Plugin:
    module, source = path.stem, read_source(path)
    if not is_local(module, "") or "." in module:
        module = f"_{module.replace('.', '_')}_of_the_user"
    sources = gather({module: source}, [], [str(path.resolve().parent), *sys.path])
    helpers = {name: item for name, item in sources.items() if name != module}
    digest = _digest(essence(source, function).encode(), helpers)
    return Plugin(f"{path.name}:{function}", digest, "", (module, function), sources)


def from_function(function: Callable[..., Any]) -> Plugin:
    name = getattr(function, "__name__", type(function).__name__)
    module = sys.modules.get(getattr(function, "__module__", ""))
    file = getattr(module, "__file__", None) or ""
    top_level = getattr(module, name, None) is function
    if (
        top_level
        and is_local(function.__module__, file)
        and file.endswith(f"/{function.__module__}.py")
    ):
        return from_file(Path(file), name)
    payload = cloudpickle.dumps(function)
    digest, modules = walk(function)
    sources = gather({}, list(set(modules)), sys.path)
    try:
        text = inspect.getsource(function)
    except (OSError, TypeError):  # Typed at a prompt, or not a plain function.
        text = ""
    return Plugin(f"python:{name}", _digest(digest, sources), text, payload, sources)


def with_parameters(plugin: Plugin, data: int) -> Plugin:
    """Load it, and note the parameters after the first ``data``."""
    signature = inspect.signature(plugin.load())
    signature.bind_partial(*[None] * data)
    for parameter in list(signature.parameters.values())[data:]:
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            default = parameter.default
            simple = default if isinstance(default, bool | int | float | str) else None
            plugin.parameters[parameter.name] = ... if default is parameter.empty else simple
    return plugin
