"""The built-in algorithms that a sweep can name.

Like a user's function, each takes ``A``, ``y``, whichever facts of the trial its signature names,
and its own options. To add one, write such a function and list it in `METHODS`.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any, Literal

import numpy as np

from wl1lab import solvers
from wl1lab.solvers import Matrix, Recovery

from .kinds import Floats, Instance

# What a trial can tell an algorithm. Only the built-in ones may ask for the instance.
FACTS = ("k", "weights", "noise_std", "belief", "density", "rng")
BUILT_IN_FACTS = (*FACTS, "instance", "penalty", "bounds", "backend")


def lasso(
    A: Matrix, y: Floats, weights: Floats, penalty: float, bounds: Any, backend: Any
) -> Recovery:
    solution = solvers.weighted_lasso(
        A, y, weights, penalty=penalty, bounds=bounds, backend=backend
    )
    return Recovery.of(solution, weights)


def basis_pursuit(A: Matrix, y: Floats, weights: Floats, bounds: Any, backend: Any) -> Recovery:
    return Recovery.of(
        solvers.basis_pursuit(A, y, weights, bounds=bounds, backend=backend), weights
    )


def two_stage(
    A: Matrix,
    y: Floats,
    k: int,
    instance: Instance,
    backend: Any,
    hint: Literal["largest", "random"] = "largest",
) -> Recovery:
    """Stojnic's Section 4: plain l1, then hidden partial l1 on the k largest entries.

    ``hint="random"`` is the control, and reads the true support: its hidden set is a random one
    with as many true indices as the largest entries hold.
    """
    weights = np.ones(len(instance.x))
    first = basis_pursuit(A, y, weights, None, backend)
    if first.status != "optimal":
        return first
    hidden = np.argsort(-np.abs(first.x), kind="stable")[:k]
    if hint == "random":
        overlap = np.count_nonzero(instance.x[hidden])
        hidden = np.concatenate((instance.order[:overlap], instance.order[k : 2 * k - overlap]))
    weights = weights.copy()
    weights[hidden] = 0.0
    second = basis_pursuit(A, y, weights, None, backend)
    return Recovery(second.x, (*first.iterations, *second.iterations))


METHODS: dict[str, Callable[..., Recovery]] = {
    function.__name__: function
    for function in (
        *(lasso, basis_pursuit, two_stage, solvers.omp, solvers.htp),
        *(solvers.bpdn, solvers.irl1, solvers.sdrl1, solvers.isd),
        *(solvers.cbir, solvers.bprl1, solvers.box_l1, solvers.ep),
    )
}
BINARY_ONLY = ("cbir", "bprl1", "box_l1", "ep")
PARAMETERS = {name: dict(list(signature(f).parameters.items())[2:]) for name, f in METHODS.items()}
