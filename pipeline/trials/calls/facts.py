"""The arguments that a method gets after A and y: its options, and the facts of a trial."""

from collections.abc import Mapping
from typing import Any

from ...problems.cells import Cell
from ...problems.instances import generator
from ..definition import Algorithm, Definition
from .drawn import Drawn
from .weights import Weigher, block_weights


class Facts:
    """``fixed`` are the arguments of all trials in a cell, and ``varying`` names the others.

    The penalty and a warm start are in neither, since they need the matrix.
    """

    def __init__(self, definition: Definition, algorithm: Algorithm, cell: Cell) -> None:
        kind, method, options = definition.problem, definition.method(algorithm), algorithm.options
        self.cell, self.method, self.stream = cell, method, kind.stream_key(cell)
        self.weigher = Weigher(kind, method, algorithm, cell)
        settled = {
            "k": cell.k,
            "density": cell.get("density", cell.k / cell.n),
            "bounds": options.get("bounds"),
            "backend": definition.backend_of(algorithm),
        }
        self.fixed = {name: settled[name] for name in method.facts if name in settled}
        self.fixed |= {name: cell[name] for name in algorithm.told if name in cell}
        for name in method.parameters.keys() & options.keys() - {*method.facts}:
            value, arrays = options[name], definition.inputs.options
            self.fixed[name] = arrays[value["hash"]].values if isinstance(value, Mapping) else value
        self.fixed |= dict.fromkeys(algorithm.takers_of_k(method), cell.k)
        self.varying = [name for name in method.facts if name not in (*settled, "penalty", "start")]
        if "blocks" in algorithm.told and "blocks" not in cell:  # A generator may have such a key.
            self.varying.append("blocks")
        ignores_blocks = algorithm.weighting(method).get("ignore_blocks")
        self.by_block = "blocks" in self.varying and not ignores_blocks

    def arguments(self, drawn: Drawn) -> dict[str, Any]:
        arguments = dict(self.fixed)
        for name in self.varying:
            if (fact := self._fact(name, drawn)) is not None:
                arguments[name] = fact
        return arguments

    def _fact(self, name: str, drawn: Drawn) -> Any:
        """One that differs from trial to trial; None if this trial has none."""
        instance = drawn.instance
        if name == "belief":
            return instance.belief
        if name == "noise_std":
            exact = self.weigher.radius_given == 0  # Asked to fit y exactly, whatever the noise.
            return 0.0 if exact else instance.noise_level(self.cell)
        if name == "radius":
            return self.weigher.radius(instance)
        if name == "weights":
            weights = self.weigher.weights(instance)
            return block_weights(weights, instance.block) if self.by_block else weights
        if name == "blocks":
            needed = instance.block > 1 or self.method.parameters[name] is not None
            return instance.block if self.by_block and needed else None
        return generator(self.stream, drawn.seed, 1) if name == "rng" else instance
