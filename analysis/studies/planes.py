"""Studies on the plane of m/n and k/m: the algorithms' maps, and complex signals and blocks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from ..figures.legends import fit_legends
from ..figures.maps import planes, plot_fastest, plot_transitions
from ..figures.style import new_figure
from ..reading.dataset import cells, labels, select
from ..statistics.claims import (
    Claim,
    Quantity,
    agrees_with_prediction,
    beats,
    by_intervals,
    mean_difference,
)
from ..statistics.comparisons import shifts
from ..statistics.findings import Verdict
from .stojnic import AGREES, threshold_gaps
from .study import Study

L1, TOLD_K = "basis_pursuit", ("omp", "cosamp", "subspace_pursuit", "niht")
SIGN_TESTS = "Exact sign tests on the instances that only one of a pair recovers."


def _map_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, ((left, right),) = new_figure(1, 2, width=5.3, height=4.6)
    plot_transitions(data, ax=left).set_title("50% curves")
    plot_fastest(data, ax=right).set_title("The fastest that succeeds")
    fit_legends(figure)
    return {"": figure}


def _rises(data: xr.Dataset, name: str, **limits: float) -> Iterator[Quantity]:
    """How far an algorithm's curve lies above l1's, at each delta."""

    def rise(pair: xr.Dataset, level: float) -> tuple[float, float, float]:
        moved = shifts(pair, L1, along="rho", level=level)
        return moved["shift"].item(), moved["low"].item(), moved["high"].item()

    for delta in dict.fromkeys(data["delta"].values.tolist()):
        pair = select(data, delta=delta, algorithm=[name, L1])
        yield Quantity(f"delta = {delta:g}", partial(rise, pair), **limits)


def _time_saved(data: xr.Dataset) -> Iterator[Quantity]:
    easy = select(data, rho=slice(None, 0.15))
    timed = easy.assign(microseconds=1e6 * easy["seconds"])
    yield Quantity("microseconds saved", mean_difference(timed, L1, "omp", "microseconds"), 0)


MAPS = Study(
    "The 50% curves of seven algorithms for Gaussian amplitudes, and the fastest that succeeds in "
    "each region. Four of them are told k. The claims are our own.",
    _map_figures,
    [
        Claim(
            "l1-follows-its-threshold",
            "Plain l1 has its 50% curve at (9), across the plane.",
            AGREES,
            by_intervals(lambda data: threshold_gaps(select(data, algorithm=[L1]))),
            Verdict.HOLDS,
        ),
        Claim(
            "amp-follows-l1",
            "AMP's curve is that of l1.",
            "At each delta, the paired shift of the 50% point is within 0.05 in rho.",
            by_intervals(lambda data: _rises(data, "amp", least=-0.05, most=0.05)),
            Verdict.HOLDS,
        ),
        Claim(
            "greedy-wins-with-few-rows",
            "At delta = 0.1, OMP and subspace pursuit, told k, recover more signals than l1.",
            SIGN_TESTS,
            by_intervals(
                lambda data: [
                    beats(select(data, delta=0.1), name, L1) for name in ("omp", "subspace_pursuit")
                ]
            ),
            Verdict.HOLDS,
        ),
        Claim(
            "l1-wins-with-many-rows",
            "At delta = 0.9, l1 recovers more signals than each method that is told k.",
            SIGN_TESTS,
            by_intervals(
                lambda data: [beats(select(data, delta=0.9), L1, name) for name in TOLD_K]
            ),
            Verdict.HOLDS,
        ),
        Claim(
            "vamp-lies-above-l1",
            "VAMP's curve lies above that of l1.",
            "At each delta, the paired shift of the 50% point is at least 0.05 in rho.",
            by_intervals(lambda data: _rises(data, "vamp", least=0.05)),
            Verdict.HOLDS,
        ),
        Claim(
            "vamp-recovers-most",
            "Over the whole plane, VAMP recovers more signals than each other algorithm.",
            SIGN_TESTS,
            by_intervals(
                lambda data: [beats(data, "vamp", name) for name in labels(data) if name != "vamp"]
            ),
            Verdict.HOLDS,
        ),
        Claim(
            "omp-is-faster-when-sparse",
            "Up to rho = 0.15, OMP takes less time than l1. This depends on the machine.",
            "The mean paired saving, over those cells, is positive.",
            by_intervals(_time_saved),
            None,
        ),
    ],
)

STRUCTURES: dict[str, dict[str, Any]] = {
    "complex": {"complex": True},
    "real blocks of 4": {"block": 4},
    "4 vectors": {"vectors": 4},
}


def _known_set(cell: dict[str, Any]) -> str:
    share = cell["known_fraction"]
    return f"{share:.0%} {'hidden' if cell['hidden'] else 'known'}" if share else "no known set"


def _structure_figures(data: xr.Dataset) -> dict[str, Figure]:
    figure, (axes,) = new_figure(1, len(STRUCTURES), width=4.6, height=4.2)
    for ax, (title, keys) in zip(axes, STRUCTURES.items(), strict=True):
        part = select(data, **keys)
        firsts = (cells(plane)[0] for plane in planes(part).values())
        names = [f"{cell['matrix'].title()}, {_known_set(cell)}" for cell in firsts]
        plot_transitions(part, names=names, ax=ax).set_title(title)
    fit_legends(figure)
    return {"": figure}


def _at_threshold(name: str, statement: str, **keys: Any) -> Claim:
    def measure(data: xr.Dataset) -> Iterator[Quantity]:
        for plane in planes(select(data, **keys)).values():
            for gap in threshold_gaps(plane):
                yield replace(gap, name=f"{_known_set(cells(plane)[0])}, {gap.name}")

    return Claim(name, statement, AGREES, by_intervals(measure), Verdict.HOLDS)


COMPLEX_AND_BLOCKS = Study(
    "Stojnic's thresholds carried over to complex signals, blocks and several vectors: with no "
    "known set, with half of the support known, and with three quarters hidden in a set of size k.",
    _structure_figures,
    [
        _at_threshold(
            "complex-thresholds",
            "Complex l1 with a complex Gaussian matrix has the thresholds of blocks of 2.",
            complex=True,
            matrix="gaussian",
        ),
        _at_threshold(
            "fourier-thresholds", "Partial Fourier has those thresholds too.", matrix="fourier"
        ),
        _at_threshold("block-thresholds", "Real blocks of 4 have their thresholds.", block=4),
        _at_threshold(
            "vector-threshold",
            "Four vectors of independent signs, with one matrix, have that of blocks of 4.",
            vectors=4,
        ),
        agrees_with_prediction("complex-and-blocks"),
    ],
)
