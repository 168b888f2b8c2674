"""Tiny binary trials, drawn, solved and judged many at a time: alone, each costs mostly Python."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wl1lab.solvers.internal import Series

from ..problems.instances import Floats, Ints, Pile
from .scores.stacks import Stack
from .trial import Setting

LONGEST_SERIES = 96  # instances, whose solves then still fit the processor's cache


def _pile(setting: Setting, seeds: list[int]) -> Pile:
    kind, cell = setting.kind, setting.cell
    if kind.pile and (pile := kind.pile(setting.stream, seeds, cell)):
        return pile
    drawn = list(setting.draw(seeds).values())
    parts = ((d.instance.A.T, d.instance.y, d.instance.x, d.instance.belief) for d in drawn)
    arrays: list[Floats] = [np.array(part) for part in zip(*parts, strict=True)]
    return Pile(
        arrays[0], arrays[1], arrays[2], arrays[3], np.array([d.fingerprint for d in drawn])
    )


def run_series(
    settings: Mapping[int, Setting], algorithms: Ints, seeds: Ints
) -> Iterator[tuple[Ints, dict[str, Any]]]:
    """Run trials of one cell, whose algorithms each have a recipe and the setting of that number.

    Give the positions of some of them with their values. Those left out need `Setting.recover`.
    """
    distinct, instance = np.unique(seeds, return_inverse=True)
    pile = _pile(next(iter(settings.values())), distinct.tolist())
    recipes = [setting.recipe for setting in settings.values() if setting.recipe]
    outcomes = Series(pile.columns, pile.y, pile.belief).outcomes(recipes)
    for (number, setting), recipe, found in zip(settings.items(), recipes, outcomes, strict=True):
        (positions,) = ((algorithms == number) & found.settled[instance]).nonzero()
        if not (count := len(positions)):
            continue
        ours = instance[positions]
        rows = found.settled.cumsum()[ours] - 1
        stack = Stack(
            truth=pile.x[ours],
            x=found.x[rows],
            weights=found.ends[rows, 1, 0],
            steps=found.ends[rows],
            solves=found.solves[rows],
            penalty=np.full(count, recipe.variance),
            tied=np.zeros(count, bool),
            seconds=found.seconds[rows],
            fingerprint=pile.fingerprint[ours],
            binary=True,
        )
        yield positions, setting.judge(stack)
