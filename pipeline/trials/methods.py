"""The algorithms that a sweep can name. To add one, list it in `METHODS`.

Like a user's function, each takes ``A``, ``y``, whichever `FACTS` of the trial its signature names,
and its own options.
"""

from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import dataclass, field
from inspect import signature
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np

from wl1lab import solvers
from wl1lab.analysis import meaning
from wl1lab.solvers import Recovery, Solution
from wl1lab.solvers.internal import is_plain

from ..errors import SweepError
from ..problems.cells import Cell
from ..problems.instances import Floats, Instance, Numbers, block_norms
from ..user.functions import UserFunction
from ..user.inputs import Inputs
from ..validation import COUNT, FRACTION, NATURAL, NOT_NEGATIVE, POSITIVE
from .options import (
    FOR_ANY_SIGNAL,
    FOR_BUILT_IN,
    FOR_REAL_SIGNALS,
    Option,
    penalty_option,
    usual_penalty,
)
from .penalties import EVERYTHING, FORMED, LASSO_RULES, ROOT_LASSO_RULES, PenaltyRule

# What a trial can tell an algorithm. Only the built-in ones may ask for the instance.
FACTS = ("k", "weights", "noise_std", "belief", "density", "rng")
BUILT_IN_FACTS = (*FACTS, "instance", "penalty", "radius", "bounds", "backend", "blocks", "start")
NOTHING: Mapping[str, Any] = {}
NO_SOLVES: tuple[Any, ...] = ()


class Attempt(NamedTuple):
    """``reported`` holds the further numbers and vectors that a user's function returned."""

    recovery: Recovery
    seconds: float
    reported: Mapping[str, Any]


@dataclass(frozen=True)
class Method:
    """A built-in algorithm or a user's.

    Attributes
    ----------
    parameters
        Those after ``A`` and ``y``, with their defaults; ``...`` means none.
    facts
        The parameters that a trial fills.
    own_options
        The others. Each is handed on under its name.
    real, binary
        The signals that it recovers.
    program
        The convex program that it solves once with fixed weights, if it is one. Theory may apply.
    penalty_rules
        The ways to choose its penalty, if it takes one.
    knows_signal
        Whether, with these options, it reads the true x.
    reads_groups
        Whether its weights only name groups, so that a problem's ``groups`` need none.
    revised
        By version, where that version changed its results, and how. See `revisions`.
    supports
        Some of `EVERYTHING`. A sweep is refused if it lacks ``"complex"``, ``"blocks"`` or
        ``"vectors"`` and needs it. With ``"operators"`` its A may be an `Operator`, and else is
        formed. If it has the parameter ``blocks``, it gets one weight for each block.
    """

    function: Callable[..., Recovery] | UserFunction
    parameters: Mapping[str, Any]
    facts: tuple[str, ...]
    own_options: Mapping[str, Option] = field(default_factory=dict)
    real: bool = True
    binary: bool = True
    program: str = ""
    penalty_rules: Mapping[str, PenaltyRule] = field(default_factory=lambda: LASSO_RULES)
    knows_signal: Callable[[Mapping[str, Any]], bool] = lambda options: False
    reads_groups: bool = False
    revised: tuple["Revised", ...] = ()
    supports: Set[str] = frozenset()

    @property
    def own(self) -> UserFunction | None:
        return self.function if isinstance(self.function, UserFunction) else None

    def shared_options(self, binary: bool) -> dict[str, Option]:
        """The options that choose what its facts are."""
        real = FOR_REAL_SIGNALS | {"penalty": {"penalty": penalty_option(self.penalty_rules)}}
        tables = FOR_ANY_SIGNAL | ({} if binary else real)
        return ({} if binary or self.own else FOR_BUILT_IN) | {
            name: option
            for fact in self.facts
            for name, option in tables.get(fact, {}).items()
            if name not in self.parameters or name in self.facts
        }

    def penalty_in(self, cell: Cell, options: Mapping[str, Any]) -> Any:
        """The penalty on a real signal: a number, a rule's table, or None if it solves no Lasso."""
        if "penalty" not in self.facts or "radius" in options:
            return None
        penalty = options.get("penalty", usual_penalty(self.penalty_rules))
        idle = isinstance(penalty, Mapping) and self.penalty_rules[penalty["rule"]].from_noise
        return None if idle and not meaning.is_noisy(cell) else penalty

    def reads_signal(self, options: Mapping[str, Any]) -> bool:
        rule = options.get("penalty") if "penalty" in self.facts else None
        by_rule = isinstance(rule, Mapping) and self.penalty_rules[rule["rule"]].knows_signal
        return by_rule or self.knows_signal(options)

    def refuse_missing(self, name: str, arguments: Collection[str], remedy: str) -> None:
        needed = (key for key, default in self.parameters.items() if default is ...)
        for key in self.own.lacking(arguments) if self.own else needed:
            if key not in arguments:
                raise SweepError(f"{name} needs {key}; {remedy}")

    def attempt(self, A: Any, y: Numbers, arguments: dict[str, Any], seed: int) -> Attempt:
        """Run it. Copying ``A``, or checking it beforehand, counts towards nobody's time."""
        if not isinstance(self.function, UserFunction):
            start = perf_counter()
            recovery = self.function(A, y, **arguments)
            return Attempt(recovery, perf_counter() - start, {})
        result, seconds = self.function.call((A, y), arguments, seed)
        reported, solves = NOTHING, NO_SOLVES
        if type(result) is not np.ndarray:
            result, solves, reported = _unpacked(result)
        shape, real = (A.shape[1], *y.shape[1:]), y.dtype.kind != "c"
        x = self.function.returned("estimate", result, shape, real)
        return Attempt(Recovery(x, solves), seconds, reported)


def _unpacked(result: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The estimate, the solves and the further values in what a user's algorithm returned."""
    reported = dict(result) if isinstance(result, Mapping) else {"x": result}
    result = reported.pop("x", None)
    if isinstance(result, Solution):  # It says nothing of the solves before it.
        result, reported = Recovery.of(result), {"solves": np.nan} | reported
    if isinstance(result, Recovery):
        return result.x, tuple(result.iterations), reported
    return result, (), reported


class Revised(NamedTuple):
    """``touches(options, binary)`` says whether a stored algorithm's results may differ."""

    version: str
    change: str
    touches: Callable[[Mapping[str, Any], bool], bool]


def _built_in(
    function: Callable[..., Recovery], types: Mapping[str, Any] = {}, **traits: Any
) -> Method:
    """``types`` has one for each parameter that is no fact."""
    parameters = {
        item.name: ... if item.default is item.empty else item.default
        for item in list(signature(function).parameters.values())[2:]
    }
    facts = tuple(name for name in parameters if name in BUILT_IN_FACTS)
    options = {k: Option.of(types[k], parameters[k]) for k in parameters if k not in facts}
    return Method(function, parameters, facts, options, **traits)


def _convex(solve: Callable[..., Solution], fit: str, default: Any, **traits: Any) -> Method:
    """The method that is one solve of a program, whose parameter ``fit`` says how y is met."""

    def once(A: Any, y: Numbers, weights: Floats, **how: Any) -> Recovery:
        return Recovery.of(solve(A, y, weights, **how))

    parameters = {"weights": ..., fit: default, "bounds": ..., "backend": ...}
    parameters |= {"blocks": None, "start": None}
    return Method(once, parameters, tuple(parameters), binary=False, supports=EVERYTHING, **traits)


def two_stage(
    A: Any,
    y: Numbers,
    k: int,
    instance: Instance,
    backend: Any,
    blocks: int | None = None,
    hint: Literal["largest", "random"] = "largest",
) -> Recovery:
    """Stojnic's Section 4: plain l1, then hidden partial l1 on the k largest entries.

    ``hint="random"`` is the control, and reads the true support: its hidden set is a random one
    with as many true indices as the largest entries hold.
    """
    block = blocks or 1
    count, k = len(instance.x) // block, k // block

    def hinted(estimate: Numbers) -> Floats:
        weights, hidden = np.ones(count), solvers.largest(block_norms(estimate, block), k)
        if hint == "random":
            order = instance.order[::block] // block
            overlap = instance.support[block * hidden].sum()
            hidden = np.concatenate((order[:overlap], order[k : 2 * k - overlap]))
        weights[hidden] = 0.0
        return weights

    if not is_plain(A, y, blocks):
        return solvers.reweighted(A, y, hinted, blocks=blocks, max_solves=2, backend=backend)
    first = Recovery.of(solvers.basis_pursuit(A, y, backend=backend))
    if first.status != "optimal":
        return first
    second = Recovery.of(solvers.basis_pursuit(A, y, hinted(first.x), backend=backend))
    return Recovery(second.x, (*first.iterations, *second.iterations))


def oracle(A: Any, y: Numbers, instance: Instance) -> Recovery:
    return solvers.oracle(A, y, instance.support)


SOLVES, ROUNDS = {"max_solves": COUNT}, {"max_rounds": COUNT}
METHODS = {
    "lasso": _convex(solvers.weighted_lasso, "penalty", ..., program=meaning.LASSO),
    "sqrt_lasso": _convex(
        solvers.sqrt_lasso,
        "penalty",
        ...,
        program=meaning.ROOT_LASSO,
        penalty_rules=ROOT_LASSO_RULES,
    ),
    "basis_pursuit": _convex(solvers.basis_pursuit, "radius", 0.0, program=meaning.PURSUIT),
    "two_stage": _built_in(
        two_stage,
        {"hint": ("largest", "random")},
        binary=False,
        knows_signal=lambda options: options.get("hint") == "random",
        supports=EVERYTHING,
    ),
    "omp": _built_in(solvers.omp, supports=EVERYTHING),
    "htp": _built_in(
        solvers.htp,
        ROUNDS,
        supports=EVERYTHING,
        revised=(
            Revised(
                "0.2.0",
                "htp fits nearly dependent columns by conjugate gradients",
                lambda options, binary: True,
            ),
        ),
    ),
    "cosamp": _built_in(solvers.cosamp, ROUNDS, binary=False, supports=EVERYTHING),
    "subspace_pursuit": _built_in(
        solvers.subspace_pursuit, ROUNDS, binary=False, supports=EVERYTHING
    ),
    "niht": _built_in(solvers.niht, ROUNDS, binary=False, supports=EVERYTHING),
    "irls": _built_in(solvers.irls, {"p": FRACTION, **ROUNDS}, binary=False),
    "sbl": _built_in(solvers.sbl, ROUNDS, binary=False),
    "amp": _built_in(
        solvers.amp,
        {"threshold": POSITIVE, **ROUNDS},
        binary=False,
        supports=EVERYTHING,
        revised=(
            Revised(
                "0.3.0",
                "amp rounds its products differently, which moves the estimate of a stalled run",
                lambda options, binary: True,
            ),
        ),
    ),
    "vamp": _built_in(
        solvers.vamp,
        {"cutoff": FRACTION, "restarts": NATURAL, **ROUNDS},
        binary=False,
        reads_groups=True,
        supports=EVERYTHING,
    ),
    "oracle": _built_in(
        oracle, binary=False, knows_signal=lambda options: True, supports=EVERYTHING
    ),
    "bpdn": _built_in(solvers.bpdn, supports=EVERYTHING),
    "irl1": _built_in(
        solvers.irl1,
        {"p": FRACTION, "rho": POSITIVE, **SOLVES},
        supports=EVERYTHING,
        revised=(
            Revised(
                "0.2.0",
                "irl1's default rho follows the size of a real signal",
                lambda options, binary: not binary and "rho" not in options,
            ),
        ),
    ),
    "sdrl1": _built_in(
        solvers.sdrl1,
        SOLVES,
        supports=EVERYTHING,
        revised=(
            Revised(
                "0.2.0",
                "sdrl1 chooses among equal entries by their place, not by rounding",
                lambda options, binary: not binary,
            ),
        ),
    ),
    "isd": _built_in(
        solvers.isd,
        SOLVES,
        supports=EVERYTHING,
        revised=(
            Revised(
                "0.2.0",
                "isd's last solve recovers nothing if it has several minimisers",
                lambda options, binary: binary,
            ),
        ),
    ),
    "cbir": _built_in(solvers.cbir, real=False),
    "bprl1": _built_in(solvers.bprl1, {"variant": ("printed", "lagged"), **SOLVES}, real=False),
    "box_l1": _built_in(solvers.box_l1, real=False),
    "ep": _built_in(solvers.ep, {"trust": NOT_NEGATIVE, "max_rounds": COUNT}, real=False),
}


def method_of(name: str, inputs: Inputs) -> Method:
    """A built-in method, or the one that a user's function makes. `roster` reads its options."""
    if name in METHODS:
        return METHODS[name]
    function = inputs.functions[name]
    parameters = {key: item.default for key, item in function.parameters.items()}
    facts = tuple(k for k, item in function.parameters.items() if k in FACTS and not item.bound)
    supports = EVERYTHING if function.takes_operator else FORMED
    real = parameters.get("belief") is not ...
    return Method(function, parameters, facts, real=real, supports=supports)
