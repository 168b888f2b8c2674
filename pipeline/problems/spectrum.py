"""Zhang et al.'s spectrum occupancy problem: one instance, and the same for many seeds at once."""

from math import sqrt

import numpy as np
from numpy.random import Generator

from wl1lab.solvers.internal import exact_kernel

from ..user.inputs import Inputs
from .cells import Cell
from .instances import Floats, Instance, Pile, checksum, support_first
from .sensing import measured, signal_stream, sparse_product
from .streams import spectrum_numbers


@exact_kernel
def _occupy(uniforms: Floats, scales: Floats, tau: float) -> None:
    """Turn each instance's rows (prior, luck, spread) into (prior, signal, belief)."""
    for t in range(len(uniforms)):
        for j in range(uniforms.shape[2]):
            occupied = uniforms[t, 1, j] < uniforms[t, 0, j] * scales[t]
            uniforms[t, 1, j] = occupied
            uniforms[t, 2, j] = (0.4 - tau if occupied else tau) + 0.6 * uniforms[t, 2, j]


def _signals_and_beliefs(uniforms: Floats, cell: Cell) -> tuple[Floats, Floats]:
    scales = cell["density"] * cell["n"] / np.add.reduce(uniforms[:, 0], 1)
    _occupy(uniforms, scales, float(cell["tau"]))
    return uniforms[:, 1], uniforms[:, 2]


def spectrum(rng: Generator, cell: Cell, inputs: Inputs) -> Instance:
    own = signal_stream(rng, cell)
    (x,), (belief,) = _signals_and_beliefs(own.random((1, 3, cell["n"])), cell)
    order = support_first(own, x)
    A, y, noise_std = measured(rng, cell, inputs, x)
    return Instance(A, y, x, order, belief, None, noise_std)


def spectrum_pile(key: bytes, seeds: list[int], cell: Cell) -> Pile | None:
    """Only for a new Gaussian matrix in each trial, which is the paper's."""
    usual = cell["matrix"] == "gaussian" and cell["scaling"] != "unit_columns"
    if not usual or cell["same_matrix"] or cell["same_signal"]:
        return None
    uniforms, columns, noise = spectrum_numbers(key, seeds, cell.n, cell.m)
    if cell["scaling"] == "sqrt_m":
        columns /= sqrt(cell.m)
    x, belief = _signals_and_beliefs(uniforms, cell)
    y = np.array(list(map(sparse_product, columns, x))) + cell.noise_std * noise
    samples = np.concatenate((columns[:, -1], x), 1, dtype="<f4")
    return Pile(columns, y, x, belief, np.array(list(map(checksum, samples))))
